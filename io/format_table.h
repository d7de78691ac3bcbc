#pragma once

// Which extension stands for which format of frames, for reading and writing alike.

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace beadtrack {

enum class FileFormat : std::uint8_t { unknown, tiff, png, jpeg, bmp, mrc, spider, norpix, labview, video };

enum class FileShape : std::uint8_t { either, stack, volume };

struct FormatName {
  std::string_view extension;
  FileFormat format = FileFormat::unknown;
  FileShape shape = FileShape::either;
};

FormatName format_named(const std::filesystem::path& path);
/// Whether the name ends in .raw or .bin.
bool is_named_as_raw(const std::filesystem::path& path);

/// Whether each file of this format is one frame.
inline bool is_single_frame(FileFormat format) {
  return format == FileFormat::png || format == FileFormat::jpeg || format == FileFormat::bmp;
}

}  // namespace beadtrack
