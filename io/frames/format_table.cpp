#include "io/format_table.h"

#include <algorithm>
#include <array>

#include "io/frame_source.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr auto format_names = std::to_array<FormatName>({
    {".tif", FileFormat::tiff},
    {".tiff", FileFormat::tiff},
    {".btf", FileFormat::tiff},
    {".tf8", FileFormat::tiff},
    {".tf2", FileFormat::tiff},
    {".png", FileFormat::png},
    {".jpg", FileFormat::jpeg},
    {".jpeg", FileFormat::jpeg},
    {".bmp", FileFormat::bmp},
    {".mrc", FileFormat::mrc},
    {".mrcs", FileFormat::mrc, FileShape::stack},
    {".st", FileFormat::mrc, FileShape::stack},
    {".map", FileFormat::mrc, FileShape::volume},
    {".rec", FileFormat::mrc, FileShape::volume},
    {".ccp4", FileFormat::mrc, FileShape::volume},
    {".spi", FileFormat::spider},
    {".xmp", FileFormat::spider},
    {".stk", FileFormat::spider, FileShape::stack},
    {".vol", FileFormat::spider, FileShape::volume},
    {".seq", FileFormat::norpix},
    {".bin", FileFormat::labview},
    {".avi", FileFormat::video},
    {".mp4", FileFormat::video},
    {".m4v", FileFormat::video},
    {".mov", FileFormat::video},
    {".mkv", FileFormat::video},
    {".webm", FileFormat::video},
    {".wmv", FileFormat::video},
    {".mpg", FileFormat::video},
    {".mpeg", FileFormat::video},
});

}  // namespace

FormatName format_named(const std::filesystem::path& path) {
  const auto name = std::ranges::find(format_names, get_extension(path), &FormatName::extension);
  return name != format_names.end() ? *name : FormatName{};
}

bool is_named_as_raw(const std::filesystem::path& path) {
  const std::string extension = get_extension(path);
  return extension == ".raw" || extension == ".bin";
}

std::vector<std::string_view> get_frame_extensions() {
  std::vector<std::string_view> extensions(format_names.size());
  std::ranges::transform(format_names, extensions.begin(), &FormatName::extension);
  return extensions;
}

bool is_named_as_frames(const std::filesystem::path& path) { return format_named(path).format != FileFormat::unknown; }

}  // namespace beadtrack
