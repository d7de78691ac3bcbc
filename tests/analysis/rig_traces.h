#pragma once

#include "devices/simulator/simulated_sample.h"
#include "tests/analysis/synthetic_traces.h"

namespace beadtrack {

/// The simulated rig's true positions plus noise, without images. The first two beads are stuck. The magnet starts
/// far away, in a section named "Surface", and takes a second to get to each force.
struct RigTraces {
  static constexpr double exposure_s = 0.004;  ///< at 200 Hz
  static constexpr double surface_z_um = 5;

  RigSettings rig;
  double z_scale = 1;
  std::vector<FrameRecord> frames{};
  std::vector<Mark> marks{{MarkKind::section, 0, 0, "Surface"}};

  /// Each force has its number of frames.
  RigTraces(int tethers, const std::vector<std::pair<double, int>>& forces_pn, double noise_nm = 1.5,
            double rate_hz = 200, double surface_mm = 15)
      : rig{.beads = 2 + tethers, .references = 2, .rate_hz = rate_hz} {
    SimulatedSample sample(rig);
    RandomStream random(7);
    RigTruth truth{.focus_um = surface_z_um, .magnet_height_mm = surface_mm};
    const auto add_frame = [&] {
      const double time_s = static_cast<double>(frames.size()) / rig.rate_hz;
      sample.expose(time_s, exposure_s * 200 / rig.rate_hz, truth);
      FrameRecord frame{{frames.size(), time_s, FrameStatus::tracked, truth.focus_um, truth.magnet_height_mm, 0}};
      const auto sigma_px = static_cast<float>(noise_nm / 1000 / rig.pixel_um);
      for (const BeadTruth& bead : truth.beads) {
        frame.results.push_back({.frame = frames.size(),
                                 .x_px = bead.x_px + sigma_px * random.draw_normal(),
                                 .y_px = bead.y_px + sigma_px * random.draw_normal(),
                                 .z_um = bead.z_um + 0.002 * random.draw_normal(),
                                 .sigma_x_px = sigma_px,
                                 .sigma_y_px = sigma_px,
                                 .bead = static_cast<std::int32_t>(frame.results.size()),
                                 .status = Status::ok});
      }
      frames.push_back(std::move(frame));
    };
    while (frames.size() < 3000) {
      add_frame();
    }
    marks.push_back({MarkKind::section, frames.size(), 15, "=pull, slowly"});
    for (const auto& [force_pn, count] : forces_pn) {
      const double step_mm =
          (rig.force_decay_mm * std::log(rig.max_force_pn / force_pn) - truth.magnet_height_mm) / 200;
      for (int frame = -200; frame < count; ++frame) {
        truth.magnet_height_mm += frame < 0 ? step_mm : 0;
        add_frame();
      }
    }
  }

  /// They record neither the pixel size nor the exposure.
  [[nodiscard]] std::unique_ptr<TraceSource> open() const {
    TraceContents contents = get_contents_with(rig.beads, frames.size());
    contents.live = true;
    contents.z_scale = z_scale;
    contents.marks = marks;
    return std::make_unique<MadeTraces>(contents, [this](std::uint64_t row) { return frames[row]; });
  }
};

}  // namespace beadtrack
