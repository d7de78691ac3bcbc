#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "core/image.h"
#include "io/frames/samples.h"

namespace beadtrack {

/// For JPEG images in memory. Errors name `path`.
class JpegDecoder {
 public:
  struct Header {
    ImageFormat format;
    bool colour = false;
  };

  explicit JpegDecoder(std::filesystem::path path);

  /// Throws if the bytes are too few for the size that they claim.
  Header read_header(std::span<const std::byte> jpeg);
  /// Throws unless the image has this format. Grey is the luminance.
  void read_pixels(std::span<const std::byte> jpeg, const ImageFormat& format, Colours colours, std::byte* destination);

 private:
  void check(int result) const;

  std::filesystem::path path_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace beadtrack
