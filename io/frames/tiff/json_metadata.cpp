// The conventions that use JSON: Micro-Manager's, and the shape that tifffile records.

#include <simdjson.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "io/frames/header_fields.h"
#include "io/frames/tiff/tiff_metadata.h"

namespace beadtrack {
namespace {

using JsonValue = simdjson::simdjson_result<simdjson::dom::element>;

std::string_view get_json_text(const JsonValue& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : "";
}

/// Micro-Manager quotes some numbers. NaN if there is none.
double get_json_real(const JsonValue& value) {
  double number = NAN;
  return value.get(number) == simdjson::SUCCESS ? number : parse_number_or_nan(get_json_text(value));
}

/// Zero unless it is from 0 up to but not including `end`.
int get_json_index(const JsonValue& value, int end) {
  const double number = get_json_real(value);
  return number >= 0 && number < end ? static_cast<int>(number) : 0;
}

JsonValue get_member_by_either_key(const JsonValue& object, const char* first, const char* second) {
  const JsonValue value = object[first];
  return value.error() == simdjson::SUCCESS ? value : object[second];
}

/// The acquisition's settings, which follow the TIFF header and one of several headers of Micro-Manager's own.
std::string make_micro_manager_summary(TiffPages& pages) {
  constexpr std::uint32_t signature = 2355492;
  constexpr std::uint32_t max_bytes = 1U << 26U;
  if (!pages.get_chain().holds(0, 48)) {
    return {};
  }
  HeaderFields header(pages.get_file(), 0, 48);
  header.big_endian = pages.get_chain().is_big_endian();
  for (const std::size_t at : {32, 20, 16}) {
    const auto bytes = header.get<std::uint32_t>(at + 4);
    if (header.get<std::uint32_t>(at) == signature && bytes < max_bytes && pages.get_chain().holds(at + 8, bytes)) {
      std::string text(bytes, '\0');
      pages.get_file().read(at + 8, std::as_writable_bytes(std::span(text)));
      return text;
    }
  }
  return {};
}

/// At 4 GB, NAME.ome.tif goes on in NAME_1.ome.tif.
bool has_continuation(const std::filesystem::path& path) {
  std::string name = path.filename().string();
  const std::size_t end = std::min({name.rfind(".ome."), name.rfind('.'), name.size()});
  std::error_code ignored;
  return std::filesystem::exists(path.parent_path() / name.insert(end, "_1"), ignored);
}

/// Numbers the channels or the positions, and gathers their names.
class ChoiceNames {
 public:
  explicit ChoiceNames(std::vector<std::string>& names) : names_(&names) {}

  /// NDTiff's index may itself be a name.
  int note(const JsonValue& index, std::string_view name) {
    int number = get_json_index(index, max_choices);
    if (const std::string_view text = get_json_text(index); !text.empty() && std::isnan(parse_number_or_nan(text))) {
      name = text;
      number = detected_.try_emplace(std::string(text), detected_.size()).first->second % max_choices;
    }
    names_->resize(std::max<std::size_t>(names_->size(), number + 1));
    if ((*names_)[number].empty()) {
      (*names_)[number] = name;
    }
    return number;
  }

 private:
  std::vector<std::string>* names_;
  std::map<std::string, int> detected_;
};

}  // namespace

/// Each page has its own JSON, so these survive a crash, unlike the OME-XML that is added on closing.
std::optional<StackMetadata> read_micro_manager_metadata(TiffPages& pages) {
  constexpr int page_tag = 51123;
  TiffChain& chain = pages.get_chain();
  std::string first = chain.get_tag_text(0, page_tag);
  if (first.empty() && chain.get_page_count() == 1) {
    // Saved as separate image files.
    const std::vector<std::string> info = make_imagej_texts(chain, "info");
    const bool stack = chain.get_tag_text(0, TIFFTAG_IMAGEDESCRIPTION).find("\nimages=") != std::string::npos;
    first = info.empty() || stack ? "" : info.front();
  }
  if (first.find("\"ElapsedTime-ms\"") == std::string::npos && first.find("\"ChannelIndex\"") == std::string::npos) {
    return std::nullopt;
  }
  simdjson::dom::parser parser;
  if (parser.parse(first).error() != simdjson::SUCCESS) {
    return std::nullopt;
  }

  StackMetadata stack;
  stack.shared_clock = true;
  stack.continued = has_continuation(pages.get_file().get_path());
  Geometry& geometry = stack.geometries.emplace_back();
  std::vector<std::string>& channel_names = stack.channel_names.emplace_back();
  const std::string summary_text = make_micro_manager_summary(pages);
  const JsonValue summary = parser.parse(summary_text);
  geometry.z_step_um = get_json_real(summary["z-step_um"]);
  geometry.pixel_x_um = get_json_real(summary["PixelSize_um"]);
  if (simdjson::dom::array names; summary["ChNames"].get(names) == simdjson::SUCCESS) {
    for (const simdjson::dom::element name : names) {
      channel_names.emplace_back(get_json_text(JsonValue(simdjson::dom::element{name})));
    }
  }

  ChoiceNames channels(channel_names);
  ChoiceNames positions(stack.position_names);
  std::vector<std::pair<int, StackPlane>> timed;
  for (StackPlane plane : list_planes(pages)) {
    const std::string text = plane.page == 0 ? first : chain.get_tag_text(plane.page, page_tag);
    const JsonValue note = parser.parse(text);
    if (note.error() != simdjson::SUCCESS) {
      // The JSON follows the pixels, so a cut may take it alone.
      if (plane.page + 1 == pages.count()) {
        pages.drop_last();
        break;
      }
      throw Error("{}: page {}: its Micro-Manager metadata are damaged", pages.get_file().get_path().string(),
                  plane.page);
    }
    const JsonValue axes = note["Axes"];
    const auto index = [&](const char* axis, const char* key) {
      return axes.error() == simdjson::SUCCESS ? axes[axis] : note[key];
    };
    plane.channel = channels.note(index("channel", "ChannelIndex"), get_json_text(note["Channel"]));
    plane.position = positions.note(index("position", "PositionIndex"), get_json_text(note["PositionName"]));
    plane.slice = get_json_index(index("z", "SliceIndex"), INT32_MAX);
    plane.clock_s = get_json_real(note["ElapsedTime-ms"]) / 1000;
    plane.z_um = get_json_real(get_member_by_either_key(note, "ZPositionUm", "ZPosition_um_Intended"));
    if (const double pixel_um = get_json_real(note["PixelSizeUm"]); plane.page == 0 && pixel_um > 0) {
      geometry.pixel_x_um = pixel_um;
    }
    timed.emplace_back(get_json_index(index("time", "FrameIndex"), INT32_MAX), plane);
  }
  // Pages are written in the order that they arrive.
  std::ranges::stable_sort(timed, {}, &std::pair<int, StackPlane>::first);
  stack.planes.resize(timed.size());
  std::ranges::transform(timed, stack.planes.begin(), &std::pair<int, StackPlane>::second);
  const bool sliced = std::ranges::any_of(stack.planes, [](const StackPlane& plane) { return plane.slice > 0; });
  geometry.pixel_y_um = geometry.pixel_x_um;
  geometry.z_step_um = sliced ? geometry.z_step_um : 0;
  geometry.volume = sliced && timed.front().first == timed.back().first;
  return stack;
}

/// Such as {"shape": [100, 2, 64, 64], "axes": "TCYX"}.
std::optional<StackMetadata> read_tifffile_metadata(TiffPages& pages, const std::string& description) {
  if (!description.starts_with('{')) {
    return std::nullopt;
  }
  simdjson::dom::parser parser;
  const JsonValue stated = parser.parse(description);
  simdjson::dom::array shape;
  if (stated["shape"].get(shape) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  std::vector<double> sizes;
  double samples = 1;
  for (const simdjson::dom::element size : shape) {
    samples *= sizes.emplace_back(std::max(get_json_index(JsonValue(simdjson::dom::element{size}), INT32_MAX), 1));
  }
  const double page_samples = static_cast<double>(pages.format().pixel_count()) * pages.get_samples_per_pixel();
  if (samples / page_samples > UINT32_MAX) {
    return std::nullopt;
  }
  StackMetadata stack;
  stack.declared_frames = static_cast<std::uint64_t>(samples / page_samples);
  pages.expect(stack.declared_frames);
  // By default, tifffile saves three or four grey frames as the planes of one RGB page.
  stack.samples_are_frames = sizes.size() == 3 && stack.declared_frames == 1 && pages.count() == 1 &&
                             !get_json_text(stated["axes"]).contains('S') && pages.split_colour_planes();
  if (const std::size_t axis = get_json_text(stated["axes"]).find('C'); axis < sizes.size()) {
    double stride = 1;
    std::for_each(sizes.begin() + axis + 1, sizes.end(), [&](double size) { stride *= size; });
    if (const auto channels = static_cast<std::uint64_t>(sizes[axis]);
        stride >= page_samples && channels < max_choices) {
      stack.declared_frames /= channels;
      stack.planes = list_planes(pages);
      for (StackPlane& plane : stack.planes) {
        plane.channel = static_cast<int>(plane.page / static_cast<std::uint64_t>(stride / page_samples) % channels);
      }
    }
  }
  return stack;
}

}  // namespace beadtrack
