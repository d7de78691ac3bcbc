#pragma once

// Frames and bead lists, as C callers pass them.

#include <span>
#include <vector>

#include "bindings/c/beadtrack.h"
#include "core/pixel_format.h"
#include "core/queued_tracker.h"

namespace beadtrack::capi {

/// A frame whose description has been checked against the length of its pixels.
class InputFrame {
 public:
  InputFrame(const bt_frame* frame, const void* pixels, std::int64_t pixel_bytes);

  [[nodiscard]] const bt_frame& get_description() const { return description_; }
  [[nodiscard]] bool is_missing() const { return description_.missing != 0; }
  /// Packed pixels never are, since they are unpacked at once.
  [[nodiscard]] bool is_borrowed() const { return description_.borrowed != 0 && !packed_ && !is_missing(); }
  [[nodiscard]] const std::byte* get_address() const { return sent_.data(); }

  /// Packed pixels are unpacked into `scratch`. Throws if the frame is missing.
  [[nodiscard]] ImageView view(Image& scratch) const;

 private:
  bt_frame description_;
  ImageFormat format_;
  const PixelFormat* packed_ = nullptr;
  std::span<const std::byte> sent_;
};

/// In the pixels of an image whose first one lies at (left, top).
std::vector<Bead> to_image_coordinates(int left, int top, std::vector<Bead> beads);

/// Null `ids` count from zero. Throws unless the ids are distinct and in range, and the positions finite.
std::vector<Bead> read_beads(const std::int32_t* ids, const double* xy_px, std::int32_t count);
/// `count` is set even if the beads do not fit.
void write_beads(std::span<const Bead> beads, std::int32_t* ids, double* xy_px, std::int32_t capacity,
                 std::int32_t* count);

}  // namespace beadtrack::capi
