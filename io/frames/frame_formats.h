#pragma once

// One opener per file format; open_frames chooses among them.

#include "io/frame_source.h"

namespace beadtrack {

/// The file does not hold the channel or position that was chosen; another file of its series may.
class MissingSourceError : public Error {
 public:
  /// The file's own run from `first` to `last`.
  MissingSourceError(const std::filesystem::path& path, AmbiguousSourceError::Axis axis, int chosen, int first,
                     int last)
      : Error("{}: there is no {} {}; it has {}", path.string(),
              axis == AmbiguousSourceError::Axis::channel ? "channel" : "position", chosen,
              first == last ? fmt::format("only {}", first) : fmt::format("{} to {}", first, last)) {}
};

std::unique_ptr<FrameSource> open_tiff(const std::filesystem::path& path, const FrameChoice& choice);
std::unique_ptr<FrameSource> open_png(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_jpeg(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_bmp(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_mrc(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_spider(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_norpix(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_labview_array(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_video(const std::filesystem::path& path);
std::unique_ptr<FrameSource> open_raw(const std::filesystem::path& path, const RawLayout& layout);

}  // namespace beadtrack
