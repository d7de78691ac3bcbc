#include "io/interop/beadtracker_settings.h"

#include <pugixml.hpp>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "io/input_file.h"
#include "io/text/text_lines.h"

namespace beadtrack {
namespace {

/// The file may hold the lookup tables too, and its tree takes several times its size.
constexpr std::uint64_t max_xml_bytes = 48U << 20U;

/// LabVIEW's XML: nested elements, each with a Name, and a Val unless it holds others.
class LabviewXml {
 public:
  explicit LabviewXml(const std::filesystem::path& path) : path_(path), text_(InputFile(path).read_all(max_xml_bytes)) {
    if (const pugi::xml_parse_result parsed = document_.load_buffer(text_.data(), text_.size()); !parsed) {
      const auto line = std::ranges::count(std::string_view(text_).substr(0, parsed.offset), '\n') + 1;
      throw Error("{}: line {}: not XML: {}", path.string(), line, parsed.description());
    }
    // Outer names win over inner ones.
    for (std::vector<pugi::xml_node> level{document_.root()}; !level.empty();) {
      std::vector<pugi::xml_node> next;
      for (const pugi::xml_node& parent : level) {
        for (const pugi::xml_node& node : parent.children()) {
          named_.try_emplace(get_name_key(node.child_value("Name")), node);
          if (std::string_view(node.name()) != "Array") {
            next.push_back(node);
          }
        }
      }
      level = std::move(next);
    }
  }

  /// Empty if there is none.
  [[nodiscard]] pugi::xml_node find(std::string_view name) const {
    const auto found = named_.find(get_name_key(name));
    return found != named_.end() ? found->second : pugi::xml_node();
  }

  template <class Number>
  [[nodiscard]] std::optional<Number> get_number(std::string_view name, double lowest, double highest) const {
    const std::optional<double> value = get_value_of(find(name), name, lowest, highest);
    return value ? std::optional(static_cast<Number>(*value)) : std::nullopt;
  }

  /// LabVIEW leaves a number that was never set at zero.
  template <class Number>
  [[nodiscard]] std::optional<Number> get_positive_number(std::string_view name, double lowest, double highest) const {
    return get_number<double>(name, -1e30, 1e30).value_or(0) > 0 ? get_number<Number>(name, lowest, highest)
                                                                 : std::nullopt;
  }

  [[nodiscard]] std::optional<double> get_value_of(const pugi::xml_node& node, std::string_view name, double lowest,
                                                   double highest) const {
    const std::string_view text = trim_whitespace(node.child_value("Val"), " \t\r\n");
    const std::optional<double> value = parse_decimal(text);
    if (!text.empty() && !(value && *value >= lowest && *value <= highest)) {
      throw Error("{}: {} is '{}', which is not a number from {:g} to {:g}", path_.string(), name,
                  text.substr(0, std::min<std::size_t>(text.find_first_of("\r\n"), 40)), lowest, highest);
    }
    return value;
  }

 private:
  std::filesystem::path path_;
  std::string text_;
  pugi::xml_document document_;
  std::map<std::string, pugi::xml_node> named_;
};

std::vector<Bead> get_bead_locations(const LabviewXml& xml) {
  std::vector<Bead> beads;
  const pugi::xml_node array = xml.find("Bead locations");
  // An empty array still shows one element.
  const std::size_t count = std::min<std::size_t>(array.child("Dimsize").text().as_uint(), max_beads);
  for (const pugi::xml_node& cluster : array.children("Cluster")) {
    std::vector<double> position;
    for (const pugi::xml_node& node : cluster.children()) {
      if (const auto value = xml.get_value_of(node, "a bead's location", -max_frame_side_px, max_frame_side_px)) {
        position.push_back(*value);
      }
    }
    if (position.size() == 2 && beads.size() < count) {
      beads.push_back({static_cast<std::int32_t>(beads.size()), position[0], position[1]});
    }
  }
  return beads;
}

}  // namespace

BeadTrackerSettings read_beadtracker_settings(const std::filesystem::path& path) {
  const LabviewXml xml(path);
  if (!xml.find("ROI") && !xml.find("QTrk Settings") && !xml.find("Tracking Config")) {
    throw Error("{}: these are not BeadTracker's settings: there is no ROI, QTrk Settings or Tracking Config",
                path.string());
  }
  BeadTrackerSettings settings{
      .roi_px = xml.get_positive_number<int>("ROI", 1, max_frame_side_px),
      .pixel_nm = xml.get_positive_number<double>("Pixel size (nm)", 1, 1e6),
      .fps = xml.get_positive_number<double>("Framerate (Hz)", 1e-3, 1e7),
      .planes = xml.get_positive_number<int>("Number of steps", 1, 1e6),
      .frames_per_plane = xml.get_positive_number<int>("ZLUT Building images per frame", 1, 1e6),
      .z_start_um = xml.get_number<double>("Start piezo Z (um)", -1e6, 1e6),
      .z_step_um = xml.get_number<double>("ZLUT stepsize (um)", -1e3, 1e3),
      .z_scale = xml.get_number<double>("Z correction factor", -10, 10),
      .min_radius_px = xml.get_number<double>("ZLUT MinRadius", 0, max_frame_side_px),
      .radii_per_px = xml.get_positive_number<double>("ZLUT Radial sample density", 0.01, 100),
      .coverage = xml.get_positive_number<double>("ZLUT ROI Coverage", 0.01, 2),
      .qi_iterations = xml.get_positive_number<int>("QI Iterations", 1, 1e6),
      .uses_calibration = xml.get_positive_number<int>("Use pixel calibration images", 1, 1).has_value(),
      .beads = get_bead_locations(xml),
      .script = xml.find("Experiment Script").child_value("Val")};
  if (const auto exposure_us = xml.get_positive_number<double>("Exposure time (us)", 1e-3, 1e9)) {
    settings.exposure_s = *exposure_us / 1e6;
  }
  constexpr std::array methods{Method::com,      Method::xcor,     Method::qi, Method::gauss,
                               Method::qi_align, Method::qi_align, Method::qi};
  if (const auto index = xml.get_number<std::size_t>("2D Localization Type", 0, 1000);
      index && *index < methods.size()) {
    settings.method = methods.at(*index);
  }
  return settings;
}

Translation to_toml(const BeadTrackerSettings& settings) {
  Translation toml{"# From BeadTracker's settings.\n", {}};
  const auto add = [&](std::string_view key, const auto& value) {
    if (value) {
      toml.text += fmt::format("{} = {:.9g}\n", key, static_cast<double>(*value));
    }
  };
  const auto limited = [&](std::string_view what, std::optional<int> value, int lowest, int highest) {
    if (value && (*value < lowest || *value > highest)) {
      toml.warnings.push_back(fmt::format("{} was {}; ours is from {} to {}", what, *value, lowest, highest));
      value = std::clamp(*value, lowest, highest);
    }
    return value;
  };
  add("roi", limited("the region's size", settings.roi_px, min_roi_px, max_roi_px));
  add("nm_per_px", settings.pixel_nm);

  toml.text += "\n[lut]\n";
  add("z_start", settings.z_start_um);
  add("z_step", settings.z_step_um);
  add("z_scale", settings.z_scale);
  add("frames_per_plane", settings.frames_per_plane);

  toml.text += "\n[track]\n";
  if (settings.method) {
    toml.text += fmt::format("# BeadTracker's method; the default, fit, is more precise.\n# method = \"{}\"\n",
                             get_name(*settings.method));
  }
  add("qi_iterations", limited("the number of QI iterations", settings.qi_iterations, 1, 20));

  toml.text += "\n[acquire]\n";
  add("fps", settings.fps);
  add("exposure_s", settings.exposure_s);
  if (settings.z_step_um && settings.planes) {
    add("sweep_um", std::optional(std::abs(*settings.z_step_um) * (*settings.planes - 1)));
    add("sweep_step_um", std::optional(std::abs(*settings.z_step_um)));
  }
  add("z_scale", settings.z_scale);
  add("frames_per_plane", settings.frames_per_plane);
  if (settings.uses_calibration) {
    toml.warnings.emplace_back(
        "the pixel calibration is not carried over: take dark and flat frames with `beadtrack capture`");
  }
  return toml;
}

}  // namespace beadtrack
