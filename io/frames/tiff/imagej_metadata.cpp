// ImageJ describes a stack in lines of "key=value". Its pages run through channels, then slices, then time points.

#include <algorithm>

#include "io/frames/tiff/tiff_metadata.h"

namespace beadtrack {
namespace {

class ImagejDescription {
 public:
  explicit ImagejDescription(std::string_view lines) : lines_(lines) {}

  [[nodiscard]] std::string_view get_text(std::string_view key, std::string_view otherwise = {}) const {
    const std::size_t at = lines_.find("\n" + std::string(key) + "=");
    if (at == std::string_view::npos) {
      return otherwise;
    }
    const std::string_view remaining = lines_.substr(at + key.size() + 2);
    return remaining.substr(0, remaining.find_first_of("\r\n"));
  }

  [[nodiscard]] double get_number(std::string_view key) const { return parse_number_or_nan(get_text(key)); }

  /// At least 1.
  [[nodiscard]] std::uint64_t count(std::string_view key) const {
    const double value = get_number(key);
    return value >= 1 && value <= INT32_MAX ? static_cast<std::uint64_t>(value) : 1;
  }

 private:
  std::string_view lines_;
};

/// MagScope labels each time point with its seconds since 1970. Empty for other labels.
std::vector<double> get_labelled_clock_s(TiffChain& chain) {
  constexpr double year_2001_s = 1e9;
  constexpr double year_2096_s = 4e9;
  std::vector<double> clock_s;
  for (const std::string& label : make_imagej_texts(chain, "labl")) {
    const double value = parse_number_or_nan(label);
    if (!(value > year_2001_s && value < year_2096_s) || label.find('.') == std::string::npos) {
      return {};
    }
    clock_s.push_back(value);
  }
  return clock_s;
}

}  // namespace

std::vector<std::string> make_imagej_texts(TiffChain& chain, std::string_view kind) {
  constexpr int sizes_tag = 50838;
  constexpr int content_tag = 50839;
  const std::string sizes = chain.get_tag_bytes(0, sizes_tag);
  const std::string content = sizes.empty() ? "" : chain.get_tag_bytes(0, content_tag);
  std::string_view remaining = content;
  std::size_t entry = 0;
  const auto take_entry = [&] {
    const std::string_view taken = remaining.substr(0, chain.decode(std::string_view(sizes).substr(4 * entry++, 4)));
    remaining.remove_prefix(taken.size());
    return taken;
  };
  // The first entry is a signature, and then the kind and number of each run of entries.
  const std::string_view header = take_entry();
  std::string requested(kind);
  if (!chain.is_big_endian()) {
    std::ranges::reverse(requested);
  }
  std::vector<std::string> texts;
  for (std::size_t at = 4; at + 8 <= header.size(); at += 8) {
    for (auto left = chain.decode(header.substr(at + 4, 4)); left > 0 && entry < sizes.size() / 4; --left) {
      const std::string_view utf16 = take_entry();
      if (header.substr(at, 4) == requested && texts.size() < max_listed_planes) {
        std::string& text = texts.emplace_back();
        for (std::size_t i = 0; i + 2 <= utf16.size(); i += 2) {
          const std::uint64_t letter = chain.decode(utf16.substr(i, 2));
          text += letter < 128 ? static_cast<char>(letter) : '?';
        }
      }
    }
  }
  return texts;
}

std::optional<StackMetadata> read_imagej_metadata(TiffPages& pages, std::string_view description) {
  if (!description.starts_with("ImageJ=") && !description.starts_with("SCIFIO=")) {
    return std::nullopt;
  }
  const ImagejDescription stated(description);
  std::uint64_t images = stated.count("images");
  std::uint64_t channels = std::min<std::uint64_t>(stated.count("channels"), max_choices);
  // Bio-Formats counts the colours of RGB pages as channels.
  if (pages.is_colour() && channels == 3 && pages.count() == stated.count("slices") * stated.count("frames")) {
    images = pages.count();
    channels = 1;
  }
  pages.expect(images);
  std::uint64_t slices = stated.count("slices");
  const std::uint64_t time_points = stated.count("frames");
  const std::vector<double> clock_s = get_labelled_clock_s(pages.get_chain());

  StackMetadata stack;
  stack.declared_frames = std::max(images / channels, slices * time_points);
  const std::string_view unit = stated.get_text("unit");
  Geometry& geometry = stack.geometries.emplace_back();
  geometry.pixel_x_um = get_pixel_side(pages.get_chain(), TIFFTAG_XRESOLUTION) * get_length_unit_um(unit);
  geometry.pixel_y_um =
      get_pixel_side(pages.get_chain(), TIFFTAG_YRESOLUTION) * get_length_unit_um(stated.get_text("yunit", unit));
  const double spacing_um = stated.get_number("spacing") * get_length_unit_um(stated.get_text("zunit", unit));
  const double interval_s = stated.get_number("finterval") * get_time_unit_s(stated.get_text("tunit", "sec"));
  // A plain stack is "slices" whatever it holds.
  if (time_points == 1 && interval_s > 0 && std::isnan(spacing_um)) {
    slices = 1;
  }
  geometry.volume = slices > 1 && time_points == 1;
  geometry.z_step_um = slices > 1 ? spacing_um : 0;
  stack.interval_s = slices == 1 && interval_s > 0 ? interval_s : 0;

  if (channels > 1 || !clock_s.empty() || std::isnormal(geometry.z_step_um)) {
    stack.planes = list_planes(pages);
    stack.shared_clock = true;
    const std::uint64_t pages_per_label = clock_s.size() == images ? 1 : channels * slices;
    for (StackPlane& plane : stack.planes) {
      plane.channel = static_cast<int>(plane.page % channels);
      plane.slice = static_cast<int>(plane.page / channels % slices);
      if (plane.page / pages_per_label < clock_s.size()) {
        plane.clock_s = clock_s[plane.page / pages_per_label];
      }
    }
  }
  return stack;
}

}  // namespace beadtrack
