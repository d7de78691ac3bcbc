#include <algorithm>
#include <array>

#include "core/error.h"
#include "io/format_table.h"
#include "io/frames/file_series.h"
#include "io/frames/frame_formats.h"
#include "io/frames/header_fields.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

/// SPIDER's stacks share .stk with MetaMorph's, which are TIFF files.
FileFormat format_of(const fs::path& path) {
  const FileFormat named = format_named(path).format;
  if (named != FileFormat::spider) {
    return named;
  }
  InputFile file(path);
  return HeaderFields(file, 0, 4).get<std::array<char, 4>>(0) == std::array{'I', 'I', '*', '\0'} ? FileFormat::tiff
                                                                                                 : named;
}

std::unique_ptr<FrameSource> open_as(FileFormat format, const fs::path& path, const FrameChoice& choice) {
  switch (format) {
    case FileFormat::tiff:
      return open_tiff(path, choice);
    case FileFormat::png:
      return open_png(path);
    case FileFormat::jpeg:
      return open_jpeg(path);
    case FileFormat::bmp:
      return open_bmp(path);
    case FileFormat::mrc:
      return open_mrc(path);
    case FileFormat::spider:
      return open_spider(path);
    case FileFormat::norpix:
      return open_norpix(path);
    case FileFormat::labview:
      return open_labview_array(path);
    case FileFormat::video:
      return open_video(path);
    default:
      throw Error(
          "{}: not a .tif, .png, .jpg, .bmp, .seq, .avi, .mrc or like file; for raw frames give --raw "
          "WxH:u8|u16|f32[:FRAME_HEADER_BYTES]",
          path.string());
  }
}

/// Raw files go by many names, so with a layout, a file that is not what its name says is raw, unless named as a
/// image.
std::unique_ptr<FrameSource> open_named_or_raw(const fs::path& path, const std::optional<RawLayout>& raw,
                                               const FrameChoice& choice) {
  const FileFormat named = format_named(path).format;
  if (raw && named == FileFormat::unknown) {
    return open_raw(path, *raw);
  }
  try {
    return open_as(format_of(path), path, choice);
  } catch (const Error&) {
    if (!raw || named == FileFormat::tiff || named == FileFormat::video || is_single_frame(named)) {
      throw;
    }
    return open_raw(path, *raw);
  }
}

std::unique_ptr<FrameSource> open_frame_file(const fs::path& path, const std::optional<RawLayout>& raw,
                                             const FrameChoice& choice) {
  std::unique_ptr<FrameSource> source = open_named_or_raw(path, raw, choice);
  if (const int held = source->get_part().channel; choice.channel.value_or(held) != held) {
    throw MissingSourceError(path, AmbiguousSourceError::Axis::channel, *choice.channel, held, held);
  }
  if (const int held = source->get_part().position; choice.position.value_or(held) != held) {
    throw MissingSourceError(path, AmbiguousSourceError::Axis::position, *choice.position, held, held);
  }
  return source;
}

std::vector<fs::path> get_frame_files_in(const fs::path& directory, bool raw) {
  std::vector<fs::path> files = list_files(directory, "*");
  if (raw && std::ranges::any_of(files, is_named_as_raw)) {
    std::erase_if(files, std::not_fn(is_named_as_raw));
    return files;
  }
  const auto format = [](const fs::path& file) { return format_named(file).format; };
  const auto is_image = [&](const fs::path& file) {
    const FileFormat named = format(file);
    return named == FileFormat::tiff || is_single_frame(named);
  };
  std::erase_if(files, std::not_fn(is_named_as_frames));
  // A preview video or a calibration may lie among the images.
  if (2 * std::ranges::count_if(files, is_image) >= std::ssize(files)) {
    std::erase_if(files, std::not_fn(is_image));
  }
  if (files.empty()) {
    throw Error("{}: the directory has no .tif, .png, .jpg, .bmp or like files (.raw files need --raw)",
                directory.string());
  }
  const auto other = std::ranges::adjacent_find(files, std::not_equal_to{}, format);
  if (other != files.end()) {
    throw Error("{}: the directory mixes {} and {} files; choose with a pattern such as '{}'", directory.string(),
                get_extension(other[0]), get_extension(other[1]),
                (directory / "*").concat(get_extension(*other)).string());
  }
  return files;
}

}  // namespace

std::unique_ptr<FrameSource> open_frames(const fs::path& path, std::string_view raw_layout, const FrameChoice& choice) {
  const std::optional<RawLayout> raw = raw_layout.empty() ? std::nullopt : std::optional(parse_raw_layout(raw_layout));
  const auto open = [raw, choice](const fs::path& file) { return open_frame_file(file, raw, choice); };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status)) {
    return join_files(path, get_frame_files_in(path, raw.has_value()), open);
  }
  if (fs::exists(status)) {
    return open(path);
  }
  const std::string pattern = path.filename().string();
  if (pattern.find_first_of("*?[") == std::string::npos) {
    throw Error("{}: cannot read: {}", path.string(), error.message());
  }
  const std::vector<fs::path> files = list_files(path.parent_path(), pattern);
  if (files.empty()) {
    throw Error("{}: no file matches the pattern", path.string());
  }
  return join_files(path, files, open);
}

}  // namespace beadtrack
