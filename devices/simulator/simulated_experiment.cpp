#include "devices/simulated_experiment.h"

#include <utility>

#include "core/lookup_table.h"
#include "core/require_range.h"

namespace beadtrack {
namespace {

using std::numbers::pi;

constexpr double swing_period_frames = 200;
constexpr int bound_intervals = 40;
// The keys of the random streams, and the first frame numbers that keep each recording's noise apart.
enum ExperimentStream : std::uint8_t { home_stream = 16, swing_stream, jitter_stream };
constexpr std::uint64_t stack_noise = 1ULL << 62;
constexpr std::uint64_t flat_noise = 1ULL << 63;

ExperimentSettings validate_and_return(const ExperimentSettings& settings) {
  validate_roi(settings.roi_px);
  require_range("beads", settings.beads, 1, max_beads);
  require_range("spacing_px", settings.spacing_px, 0, max_frame_side_px);
  require_range("ellipticity", settings.ellipticity, 0, 0.5);
  require_range("lopsidedness", settings.lopsidedness, 0, 1);
  require_range("z_first_um", settings.z_first_um, -500, 500);
  require_range("z_last_um", settings.z_last_um, -500, 500);
  if (settings.z_first_um == settings.z_last_um) {
    throw Error("the focus stack starts and ends at z = {:g} um; it needs a range", settings.z_first_um);
  }
  require_range("planes", settings.planes, 2, 100'000);
  require_range("frames_per_plane", settings.frames_per_plane, 1, 1000);
  require_range("frames", static_cast<double>(settings.frames), 1, 1e12);
  require_range("jitter_px", settings.jitter_px, 0, 1000);
  require_range("drift_x_px", settings.drift_x_px, -1000, 1000);
  require_range("drift_y_px", settings.drift_y_px, -1000, 1000);
  require_range("width", settings.simulator.width, 0, max_frame_side_px);
  require_range("height", settings.simulator.height, 0, max_frame_side_px);
  return settings;
}

/// Where the grid of beads lies.
struct Layout {
  int columns;
  double spacing_px;
  std::array<double, 2> first_px{};
  std::array<int, 2> frame_px{};

  Layout(const ExperimentSettings& settings, const RingPattern& rings)
      : spacing_px(settings.spacing_px > 0
                       ? settings.spacing_px
                       : std::ceil(std::max(1.5 * settings.roi_px, rings.get_radius_px() + settings.roi_px / 2.0))) {
    const std::array<int, 2> supplied_px{settings.simulator.width, settings.simulator.height};
    const double aspect =
        supplied_px[0] > 0 && supplied_px[1] > 0 ? static_cast<double>(supplied_px[0]) / supplied_px[1] : 1;
    columns = std::min(static_cast<int>(std::ceil(std::sqrt(settings.beads * aspect))), settings.beads);
    const std::array<int, 2> counts{columns, (settings.beads + columns - 1) / columns};
    const std::array<double, 2> drift_px{settings.drift_x_px, settings.drift_y_px};
    for (int axis = 0; axis < 2; ++axis) {
      const double grid_px = (counts[axis] - 1) * spacing_px;
      const double travel_px = drift_px[axis] * static_cast<double>(settings.frames - 1);
      const double needed_px = grid_px + (supplied_px[axis] > 0 ? 1 : 1.5 * settings.roi_px + std::abs(travel_px));
      const int max_px = supplied_px[axis] > 0 ? supplied_px[axis] : max_frame_side_px;
      if (needed_px > max_px) {
        throw Error("{} beads, {:g} px apart, need a {} of {:.0f} px, which is more than {}", settings.beads,
                    spacing_px, axis == 0 ? "width" : "height", std::ceil(needed_px), max_px);
      }
      frame_px[axis] = supplied_px[axis] > 0 ? supplied_px[axis] : static_cast<int>(std::ceil(needed_px));
      first_px[axis] = (frame_px[axis] - 1 - grid_px - (supplied_px[axis] > 0 ? 0 : travel_px)) / 2;
    }
  }
};

BeadSimulator make_simulator(const ExperimentSettings& experiment) {
  SimulatorSettings settings = experiment.simulator;
  settings.optics.z_min_um = std::min(experiment.z_first_um, experiment.z_last_um);
  settings.optics.z_max_um = std::max(experiment.z_first_um, experiment.z_last_um);
  RingPattern rings(settings.optics);
  const Layout layout(experiment, rings);
  settings.width = layout.frame_px[0];
  settings.height = layout.frame_px[1];
  return {settings, std::move(rings)};
}

}  // namespace

SimulatedExperiment::SimulatedExperiment(const ExperimentSettings& settings)
    : settings_(validate_and_return(settings)), simulator_(make_simulator(settings)), bounds_(settings.beads) {
  const Layout layout(settings_, simulator_.get_rings());
  homes_ = make_bead_grid(settings_.beads, layout.columns, layout.spacing_px);
  const SimulatedBead corner = homes_.front();
  RandomStream random = RandomStream(settings_.simulator.seed).fork(home_stream);
  for (SimulatedBead& bead : homes_) {
    bead.x_px += layout.first_px[0] - corner.x_px + random.draw_uniform(-0.5, 0.5);
    bead.y_px += layout.first_px[1] - corner.y_px + random.draw_uniform(-0.5, 0.5);
    bead.ellipticity = settings_.ellipticity;
    bead.ellipse_angle_rad = random.draw_uniform(0, pi);
    bead.lopsidedness = settings_.lopsidedness;
    bead.lopsided_angle_rad = random.draw_uniform(0, 2 * pi);
  }
}

std::vector<SimulatedBead> SimulatedExperiment::make_stack_beads(int frame) const {
  const int plane = frame / settings_.frames_per_plane;
  std::vector<SimulatedBead> beads = homes_;
  for (SimulatedBead& bead : beads) {
    bead.z_um = std::lerp(settings_.z_first_um, settings_.z_last_um, plane / (settings_.planes - 1.0));
  }
  return beads;
}

std::vector<SimulatedBead> SimulatedExperiment::make_movie_beads(std::int64_t frame) const {
  RandomStream phases = RandomStream(settings_.simulator.seed).fork(swing_stream);
  RandomStream jitter = RandomStream(settings_.simulator.seed).fork(jitter_stream).fork(frame);
  const auto time = static_cast<double>(frame);
  std::vector<SimulatedBead> beads = homes_;
  for (SimulatedBead& bead : beads) {
    bead.x_px += settings_.drift_x_px * time + settings_.jitter_px * jitter.draw_normal();
    bead.y_px += settings_.drift_y_px * time + settings_.jitter_px * jitter.draw_normal();
    const double swing = std::sin(2 * pi * (time / swing_period_frames + phases.draw_uniform()));
    bead.z_um = std::lerp(settings_.z_first_um, settings_.z_last_um, 0.5 + 0.4 * swing);
  }
  return beads;
}

Image SimulatedExperiment::make_stack_frame(int frame) const {
  return simulator_.render(make_stack_beads(frame), stack_noise + frame);
}

Image SimulatedExperiment::make_movie_frame(std::int64_t frame) const {
  return simulator_.render(make_movie_beads(frame), frame);
}

Image SimulatedExperiment::make_flat_frame(int frame) const {
  return simulator_.render(std::span<const SimulatedBead>(), flat_noise + frame);
}

PrecisionBound SimulatedExperiment::compute_bound(int bead, double z_um) {
  std::vector<PrecisionBound>& knots = bounds_.at(bead);
  knots.resize(bound_intervals + 1);
  const double position =
      bound_intervals * (z_um - settings_.z_first_um) / (settings_.z_last_um - settings_.z_first_um);
  const int first = static_cast<int>(std::clamp(position, 0.0, bound_intervals - 1.0));
  for (const int knot : {first, first + 1}) {
    if (knots[knot].x_px == 0) {
      SimulatedBead probe = homes_[bead];
      probe.z_um = std::lerp(settings_.z_first_um, settings_.z_last_um, static_cast<double>(knot) / bound_intervals);
      knots[knot] = simulator_.compute_bound(probe, settings_.roi_px);
    }
  }
  const auto between = [&](double PrecisionBound::* field) {
    return std::lerp(knots[first].*field, knots[first + 1].*field, position - first);
  };
  return {between(&PrecisionBound::x_px), between(&PrecisionBound::y_px), between(&PrecisionBound::z_um)};
}

}  // namespace beadtrack
