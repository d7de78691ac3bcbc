#pragma once

#include "devices/cameras/frame_sequence.h"

namespace beadtrack {

/// A frame counter that the camera writes over the first bytes of each frame.
struct StampedCounter {
  int bytes = 0;  ///< 0 if there is none
  bool big_endian = false;

  [[nodiscard]] IdRange get_range() const;
  /// Reads the counter from the frame as it was sent, and hides it in the unpacked `pixels` under the value of the
  /// next pixel. The two may be the same memory.
  std::uint64_t take(const std::byte* sent, int sent_bits_per_pixel, PixelType type, std::byte* pixels) const;
};

/// Throws unless the counter has at most 8 bytes, and frames of this format have space for it.
void validate(const StampedCounter& counter, const ImageFormat& format);

}  // namespace beadtrack
