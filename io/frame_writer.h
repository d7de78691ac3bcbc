#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/image.h"
#include "io/geometry.h"
#include "io/output_file.h"

namespace beadtrack {

/// Nothing appears under the file's name until `close` succeeds.
class FrameWriter {
 public:
  FrameWriter() = default;
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;
  virtual ~FrameWriter() = default;

  virtual void write(const ImageView& frame) = 0;
  virtual void close() = 0;
};

/// By the file's extension: TIFF, MRC, SPIDER, raw, or PNG for one frame of integers. TIFF becomes BigTIFF if
/// `frame_count` frames need it, and SPIDER turns all pixels into floats. TIFF, MRC and SPIDER keep the geometry,
/// except that .mrcs and .stk are always stacks and .vol is always a volume.
std::unique_ptr<FrameWriter> make_frame_writer(OutputFile file, const ImageFormat& format, std::uint64_t frame_count,
                                               const Geometry& geometry = {});

/// Like FrameWriter, for colour.
class RgbWriter {
 public:
  RgbWriter() = default;
  RgbWriter(const RgbWriter&) = delete;
  RgbWriter& operator=(const RgbWriter&) = delete;
  virtual ~RgbWriter() = default;

  /// Takes what FrameSource::read_rgb gives: `3 * format.bytes()` bytes.
  virtual void write_rgb(std::span<const std::byte> rgb) = 0;
  virtual void close() = 0;
};

/// TIFF, or PNG for one frame of integers.
std::unique_ptr<RgbWriter> make_rgb_writer(OutputFile file, const ImageFormat& format, std::uint64_t frame_count,
                                           const Geometry& geometry = {});

/// Writes and commits an image. `rgb` has three bytes a pixel, in rows without padding.
void write_rgb_png(OutputFile file, int width, int height, std::span<const std::uint8_t> rgb);

}  // namespace beadtrack
