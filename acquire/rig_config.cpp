#include "acquire/rig_config.h"

#include <fmt/ranges.h>

#include "io/config_file.h"

namespace beadtrack {
namespace {

constexpr std::string_view rig_command = "acquire";

// The live view shares its file with the commands, but cannot see their declarations. These names let it tell their
// keys from misspelt ones; tests/apps/config_test.cpp checks that none is missing.
constexpr std::string_view commands =
    "acquire align bench capture convert deconvolve find force info lut merge recover repair restore retrack simulate "
    "track";
constexpr std::string_view other_options =
    "aligned as averages axis bandwidth bead bead-radius beads bits boundary chain chain-max-pn channel columns "
    "count deconvolve denoise device difference drag-pn-s-per-um drift-x drift-y drop-disputed ellipticity example "
    "filter-bank flags flat-frames focus-lock focus-stack folder frames from-s full-well gain-spread gaussian "
    "gradient-x "
    "gradient-y height hot-pixels iterations jitter json kappa keep-best layout level live-seconds lopsidedness lut "
    "mask max-radius max-shift min-overlap min-radius min-roundness min-strength mirror na no-noise noise-nm note "
    "original output overlap oversample overwrite part partial parts picture pixel-size pixels planes plots "
    "position power precision protocol psf quiet radius read-noise reference reference-frame references "
    "regularisation regulariser run-up search-binning seconds section seed settings settle-s sigma signed spacing "
    "stack start-sigma stats subtract-drift surface-magnet-mm surface-section surface-z-um table-of temperature-c "
    "threshold time time-unit to-s tolerance unit vignetting wavelength weight width xy-unit z z-end z-start z-step "
    "z-unit";

template <class Read>
RigConfig apply_config(RigConfig config, const Read& read_values) {
  Options options;
  declare_rig_options(options, config);
  std::set<std::string> names;
  for (const Option& option : options.get_options()) {
    names.insert(option.get_long_name());
  }
  for (const std::string_view name : split(other_options, ' ')) {
    names.insert(fmt::format("--{}", name));
  }
  ConfigSchema schema;
  for (const std::string_view command : split(commands, ' ')) {
    schema.emplace(command, names);
  }
  const ConfigValues values = read_values(schema);
  for (const Option& option : options.get_options()) {
    apply_config_value(option, values);
  }
  return config;
}

}  // namespace

void declare_camera(Options& options, DeviceSpecs& specs) {
  CameraSettings& camera = specs.camera_settings;
  options.group("Camera");
  options.add("--camera", specs.camera, "sim, file:PATH or genicam:ID, with their options").required().with_check([&] {
    validate_camera_kind(specs.camera);
  });
  options.add("--exposure-s", camera.exposure_s, "Exposure time").with_check([&] {
    require_positive(*camera.exposure_s);
  });
  options.add("--fps", camera.rate_hz, "Frames per second").with_check([&] { require_positive(*camera.rate_hz); });
  options.add("--gain-db", camera.gain_db, "The camera's gain");
  options.add("--pixel-format", camera.pixel_format, "Such as Mono8 or Mono12p").with_value_name("NAME");
  options
      .add_parsed("--crop", "X,Y,W,H", "The part of the sensor to read",
                  [&](const std::string& text) {
                    const std::vector<std::string_view> parts = split(text, ',');
                    if (parts.size() != 4) {
                      throw Error("'{}' is not of the form X,Y,W,H", text);
                    }
                    const auto part = [&](std::size_t i) {
                      return static_cast<int>(parse_integer(parts[i], 0, max_frame_side_px));
                    };
                    camera.crop = {part(0), part(1), part(2), part(3)};
                  })
      .get = [&]() -> OptionValue {
    return camera.crop ? std::vector{camera.crop->left, camera.crop->top, camera.crop->width, camera.crop->height}
                       : OptionValue();
  };
  options.add("--raw", specs.raw_layout, "file: is raw: WxH:u8|u16|f32[:FRAME_HEADER_BYTES]").with_value_name("LAYOUT");
}

void declare_rig_options(Options& options, RigConfig& config) {
  DeviceSpecs& specs = config.devices;
  declare_camera(options, specs);
  options.add("--nm-per-px", config.nm_per_px, "The pixel's size in the sample, for `force` and `convert`")
      .with_check([&] {
        require_positive(*config.nm_per_px);
        config.sweep.nm_per_px = *config.nm_per_px;
      });

  options.group("Stages: gcs:PORT, sim or none [sim with the simulated camera, else none]");
  options.add("--focus", specs.focus, "The focus");
  options.add("--magnet", specs.magnet_height, "The magnet's height");
  options.add("--rotation", specs.magnet_rotation, "The magnet's rotation");

  options.group("The focus sweep that builds lookup tables, without --lut");
  options.add("--sweep-um", config.sweep.range_um, "Its range, centred on the present focus");
  options.add("--sweep-step-um", config.sweep.step_um, "Between its planes");
  options.add("--frames-per-plane", config.sweep.frames_per_plane, "Frames at each plane");
  options.add("--z-scale", config.sweep.z_scale, "Multiplies the stage's z; about 0.88 for an oil objective");

  declare_tracking_options(options, config);
  options.get("--roi").default_text += ", or 64";
}

RigConfig read_rig_config(const std::filesystem::path& path) {
  return apply_config({}, [&](const ConfigSchema& schema) { return read_config_file(path, rig_command, schema); });
}

RigConfig with_settings(RigConfig config, std::string_view toml_text) {
  return apply_config(std::move(config), [&](const ConfigSchema& schema) {
    return parse_config(toml_text, "the settings", rig_command, schema);
  });
}

void write_rig_config(const std::filesystem::path& path, RigConfig config) {
  config.radial_weights_path.clear();
  if (!config.radial_weights.empty()) {
    config.radial_weights_path = std::filesystem::path(path).replace_extension(".weights.txt");
    OutputFile file(config.radial_weights_path, IfExists::overwrite);
    file.write(fmt::format("{}\n", fmt::join(config.radial_weights, "\n")));
    file.commit();
  }
  Options options;
  declare_rig_options(options, config);
  write_config_file(path, rig_command, options);
}

}  // namespace beadtrack
