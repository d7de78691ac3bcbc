#include "devices/simulator/simulated_sample.h"

#include "core/lookup_table.h"
#include "core/require_range.h"
#include "devices/bead_simulator.h"

namespace beadtrack {
namespace {

constexpr double slack_force_pn = 0.1;
constexpr double min_force_pn = 1e-6;
constexpr double max_orbit_um = 0.1;
constexpr double margin_px = 16;
constexpr std::uint64_t sample_stream = 32;
constexpr double turn_rad = 2 * std::numbers::pi;

RigSettings validate_and_return(const RigSettings& settings) {
  require_range("beads", settings.beads, 0, max_beads);
  require_range("references", settings.references, 0, max_beads);
  require_range("spacing_px", settings.spacing_px, 1, max_frame_side_px);
  require_range("width", settings.width, 0, max_frame_side_px);
  require_range("height", settings.height, 0, max_frame_side_px);
  require_range("contour_length_um", settings.contour_length_um, 0.01, 20);
  require_range("persistence_length_um", settings.persistence_length_um, 1e-4, 10);
  require_range("max_force_pn", settings.max_force_pn, 0, 1000);
  require_range("force_decay_mm", settings.force_decay_mm, 0.01, 1000);
  require_range("drift_x_um_per_s", settings.drift_x_um_per_s, -100, 100);
  require_range("drift_y_um_per_s", settings.drift_y_um_per_s, -100, 100);
  require_range("drift_z_um_per_s", settings.drift_z_um_per_s, -100, 100);
  return settings;
}

/// The side of the frame that holds `cells` beads, if none is given.
int get_frame_side_px(int supplied_px, int cells, double spacing_px, std::string_view name) {
  const double grid_px = cells * spacing_px;
  const double needed_px = supplied_px > 0 ? grid_px : 8 * std::ceil((grid_px + margin_px) / 8);
  const int max_px = supplied_px > 0 ? supplied_px : max_frame_side_px;
  if (needed_px > max_px) {
    throw Error("{} beads side by side, {:g} px apart, need a {} of {:.0f} px, which is more than {}", cells,
                spacing_px, name, std::ceil(needed_px), max_px);
  }
  return supplied_px > 0 ? supplied_px : static_cast<int>(needed_px);
}

}  // namespace

SimulatedSample::SimulatedSample(const RigSettings& settings)
    : settings_(validate_and_return(settings)),
      tether_{settings.contour_length_um, settings.persistence_length_um, settings.bead_radius_um} {
  const int count = std::max(settings.beads, 1);
  const double fitting = settings.width > 0 ? settings.width / settings.spacing_px : std::ceil(std::sqrt(count));
  const int columns = std::clamp(static_cast<int>(fitting), 1, count);
  const int rows = (count + columns - 1) / columns;
  settings_.width = get_frame_side_px(settings.width, columns, settings.spacing_px, "width");
  settings_.height = get_frame_side_px(settings.height, rows, settings.spacing_px, "height");
  const double left_px = (get_width() - columns * settings.spacing_px) / 2;
  const double top_px = (get_height() - rows * settings.spacing_px) / 2;

  const RandomStream streams = RandomStream(settings.seed).fork(sample_stream);
  for (const SimulatedBead& cell : make_bead_grid(settings.beads, columns, settings.spacing_px)) {
    RandomStream random = streams.fork(beads_.size());
    beads_.push_back({.anchor_x_px = left_px + cell.x_px + random.draw_uniform(-1, 1),
                      .anchor_y_px = top_px + cell.y_px + random.draw_uniform(-1, 1),
                      .orbit_um = random.draw_uniform(0, max_orbit_um),
                      .orbit_phase_rad = random.draw_uniform(0, turn_rad),
                      .hold = std::ssize(beads_) < settings.references ? Hold::stuck : Hold::tethered,
                      .motion = BrownianBead(0, random.fork(0))});
  }
}

void SimulatedSample::expose(double start_s, double exposure_s, RigTruth& truth) {
  truth.force_pn = settings_.max_force_pn * std::exp(-truth.magnet_height_mm / settings_.force_decay_mm);
  const TetherWell taut = compute_tether_well(tether_, std::max(truth.force_pn, min_force_pn));
  const TetherWell slack = compute_tether_well(tether_, slack_force_pn);
  const double middle_s = start_s + exposure_s / 2;
  // The tethers have been in their wells for long before the first frame.
  const double unseen_s = truth.beads.empty() ? 1000 : start_s - time_s_;
  truth.beads.clear();
  for (Bead& bead : beads_) {
    std::array<double, 3> offset_um{};
    if (bead.hold != Hold::stuck) {
      const TetherWell& well = bead.hold == Hold::tethered ? taut : slack;
      bead.motion.advance(well, unseen_s);
      offset_um = bead.motion.advance(well, exposure_s);
      const double angle_rad = bead.orbit_phase_rad + turn_rad * truth.magnet_turns;
      offset_um[0] += bead.orbit_um * std::cos(angle_rad);
      offset_um[1] += bead.orbit_um * std::sin(angle_rad);
    }
    const double height_um = std::abs(offset_um[2]);  // the coverslip reflects the bead
    truth.beads.push_back(
        {.x_px = bead.anchor_x_px + (offset_um[0] + settings_.drift_x_um_per_s * middle_s) / settings_.pixel_um,
         .y_px = bead.anchor_y_px + (offset_um[1] + settings_.drift_y_um_per_s * middle_s) / settings_.pixel_um,
         .z_um = truth.focus_um + height_um + settings_.drift_z_um_per_s * middle_s,
         .height_um = height_um,
         .stuck = bead.hold == Hold::stuck});
  }
  time_s_ = start_s + exposure_s;
}

void SimulatedSample::loosen(int bead) {
  if (bead < 0 || bead >= std::ssize(beads_) || beads_[bead].hold != Hold::stuck) {
    throw Error("the simulated rig has no stuck bead {}", bead);
  }
  beads_[bead].hold = Hold::loose;
}

}  // namespace beadtrack
