#pragma once

// Between io and the plugin that links OpenCV, whose libraries take too long to load for every start of the program.

#include <cstddef>
#include <cstdint>

namespace beadtrack {

struct VideoMetadata {
  int width = 0;
  int height = 0;
  bool deep = false;               ///< more than the 8 bits that OpenCV would keep
  std::uint64_t stored_count = 0;  ///< of the frames that are there, the last perhaps in part
  double stated_count = 0;         ///< by the header; in some containers an estimate from the duration
  double rate_hz = 0;
};

/// Throws nothing.
class VideoDecoder {
 public:
  VideoDecoder() = default;
  VideoDecoder(const VideoDecoder&) = delete;
  VideoDecoder& operator=(const VideoDecoder&) = delete;
  virtual ~VideoDecoder() = default;

  [[nodiscard]] virtual VideoMetadata get_metadata() const = 0;
  /// Blue, green and red in rows without padding, valid until the next call; null on failure. `steady` allows
  /// seeking by time.
  virtual const std::byte* decode(std::uint64_t index, bool steady) = 0;
};

/// The caller owns the result, which is null if the file is no video. The number changes with this header.
extern "C" VideoDecoder* beadtrack_open_video_1(const char* path);

}  // namespace beadtrack
