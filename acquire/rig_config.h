#pragma once

#include "acquire/procedures.h"
#include "engine/tracking_options.h"

namespace beadtrack {

/// What stays the same on a rig from one sample to the next: options of `beadtrack acquire`, and of the live view.
struct RigConfig : TrackingOptions {
  DeviceSpecs devices{.camera = "sim:beads=15,width=416,rate_hz=50"};
  SweepSettings sweep{};  ///< without beads and callbacks
  std::optional<double> nm_per_px{};
};

void declare_camera(Options& options, DeviceSpecs& specs);
void declare_rig_options(Options& options, RigConfig& config);

/// The values that a settings file has for `acquire`. Throws for a key that no command has.
RigConfig read_rig_config(const std::filesystem::path& path);
/// Changes only what the text of a settings file names.
RigConfig with_settings(RigConfig config, std::string_view toml_text);
/// Keeps the other keys of an existing file. Radial weights go beside it, in NAME.weights.txt.
void write_rig_config(const std::filesystem::path& path, RigConfig config);

}  // namespace beadtrack
