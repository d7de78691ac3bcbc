#include "io/frames/tiff/tiff_metadata.h"

#include <algorithm>

#include "core/error.h"
#include "core/parse_number.h"

namespace beadtrack {
namespace {

using UnitNames = std::initializer_list<std::pair<std::string_view, double>>;

double get_unit_among(UnitNames names, std::string_view unit) {
  const auto* name = std::ranges::find(names, unit, &UnitNames::value_type::first);
  return name != names.end() ? name->second : NAN;
}

}  // namespace

double get_length_unit_um(std::string_view unit) {
  // The micro sign comes as itself or as mu in UTF-8, in Latin-1, and in ImageJ's escape.
  return get_unit_among({{"um", 1},
                         {"micron", 1},
                         {"microns", 1},
                         {"micrometer", 1},
                         {"micrometre", 1},
                         {"\xC2\xB5m", 1},
                         {"\xCE\xBCm", 1},
                         {"\xB5m", 1},
                         {"\\u00B5m", 1},
                         {"\\u00b5m", 1},
                         {"nm", 1e-3},
                         {"nanometer", 1e-3},
                         {"pm", 1e-6},
                         {"\xC3\x85", 1e-4},
                         {"\\u00C5", 1e-4},
                         {"mm", 1e3},
                         {"cm", 1e4},
                         {"m", 1e6},
                         {"meter", 1e6}},
                        unit);
}

double get_time_unit_s(std::string_view unit) {
  return get_unit_among({{"s", 1},
                         {"sec", 1},
                         {"second", 1},
                         {"seconds", 1},
                         {"ms", 1e-3},
                         {"msec", 1e-3},
                         {"us", 1e-6},
                         {"usec", 1e-6},
                         {"\xC2\xB5s", 1e-6},
                         {"\\u00B5s", 1e-6},
                         {"ns", 1e-9},
                         {"min", 60},
                         {"h", 3600},
                         {"hr", 3600},
                         {"hour", 3600}},
                        unit);
}

double parse_number_or_nan(std::string_view text) { return parse_finite_number(text).value_or(NAN); }

double get_pixel_side(TiffChain& chain, int resolution_tag) {
  const std::string fraction = chain.get_tag_bytes(0, resolution_tag);
  if (fraction.size() != 8) {
    return 0;
  }
  const auto pixels = static_cast<double>(chain.decode(fraction.substr(0, 4)));
  return pixels > 0 ? static_cast<double>(chain.decode(fraction.substr(4))) / pixels : 0;
}

std::vector<StackPlane> list_planes(TiffPages& pages) {
  if (pages.count() > max_listed_planes) {
    throw Error("{}: {} pages are more than the {} that a file with channels, z or times for each may have",
                pages.get_file().get_path().string(), pages.count(), max_listed_planes);
  }
  std::vector<StackPlane> planes(pages.count());
  for (std::uint64_t page = 0; page < planes.size(); ++page) {
    planes[page].page = page;
  }
  return planes;
}

/// MetaMorph's STK has one directory. Its second private tag has six numbers a plane: the distance to the next plane
/// as a fraction, the Julian day and millisecond at which it was taken, and those of its last change.
std::optional<StackMetadata> read_metamorph_metadata(TiffPages& pages) {
  constexpr int plane_tag = 33629;
  constexpr int record_bytes = 24;
  const std::string records = pages.get_chain().get_tag_bytes(0, plane_tag, record_bytes);
  if (records.size() < record_bytes || pages.get_chain().get_page_count() > 1) {
    return std::nullopt;
  }
  StackMetadata stack;
  stack.declared_frames = records.size() / record_bytes;
  pages.expect(stack.declared_frames);
  stack.planes = list_planes(pages);
  stack.shared_clock = true;
  for (StackPlane& plane :
       std::span(stack.planes).first(std::min<std::size_t>(stack.planes.size(), stack.declared_frames))) {
    const auto word = [&](int index) {
      const std::string_view digits = std::string_view(records).substr(plane.page * record_bytes + 4 * index, 4);
      return static_cast<double>(pages.get_chain().decode(digits));
    };
    constexpr double julian_1970 = 2440588;
    plane.clock_s = (word(2) - julian_1970) * 86400 + word(3) / 1000;
  }
  return stack;
}

}  // namespace beadtrack
