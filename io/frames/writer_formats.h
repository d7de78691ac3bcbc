#pragma once

// One maker per file format; make_frame_writer and make_rgb_writer choose among them.

#include "io/frame_writer.h"
#include "io/frames/samples.h"

namespace beadtrack {

/// What a file is to hold.
struct FramePlan {
  ImageFormat format;
  Colours colours = Colours::grey;
  std::uint64_t frame_count = 0;  ///< at most
  Geometry geometry;
};

/// Takes frames that are checked against the plan, in rows without padding.
class FrameEncoder {
 public:
  FrameEncoder() = default;
  FrameEncoder(const FrameEncoder&) = delete;
  FrameEncoder& operator=(const FrameEncoder&) = delete;
  virtual ~FrameEncoder() = default;

  virtual void add(std::span<const std::byte> pixels) = 0;
  /// Commits the file.
  virtual void finish() = 0;
};

std::unique_ptr<FrameEncoder> make_tiff_encoder(OutputFile file, const FramePlan& plan);
std::unique_ptr<FrameEncoder> make_png_encoder(OutputFile file, const FramePlan& plan);
std::unique_ptr<FrameEncoder> make_mrc_encoder(OutputFile file, const FramePlan& plan);
std::unique_ptr<FrameEncoder> make_spider_encoder(OutputFile file, const FramePlan& plan);

}  // namespace beadtrack
