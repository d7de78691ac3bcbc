#include "tests/apps/experiment.h"

#include <fmt/core.h>

#include <cmath>

#include "io/frame_writer.h"

namespace beadtrack {
namespace {

Optics get_optics_for(double bead_radius_um) {
  return {.bead_radius_um = bead_radius_um, .z_min_um = 1, .z_max_um = 6, .radius_um = 3.6};
}

double get_stack_z_um(int frame) {
  const int plane = frame / 2;
  return 2 + 0.1 * plane;
}

}  // namespace

Experiment::Experiment(const Sensor& sensor)
    : large_rings_(get_optics_for(0.7)),
      simulator_({.width = 192, .height = 64, .optics = get_optics_for(0.5), .sensor = sensor}) {
  record("stack.tif", stack_frames, [&](int frame) { return get_beads_at(get_stack_z_um(frame)); });
  record("movie.tif", movie_frames, [&](int frame) { return get_movie_truth(frame); });
  std::string z_list = "z_um\n";
  for (int frame = 0; frame < stack_frames; ++frame) {
    z_list += fmt::format("{}\n", get_stack_z_um(frame));
  }
  write("z.csv", z_list);
  write("beads.csv", "x_px,y_px\n32,32\n96,31\n160,33\n");
}

void Experiment::record(const std::string& name, int frames, const Scene& scene) {
  const auto writer = make_frame_writer({get_path(name), IfExists::overwrite}, simulator_.format(), frames);
  for (int frame = 0; frame < frames; ++frame) {
    writer->write(simulator_.render(scene(frame), frames_rendered_++).view());
  }
  writer->close();
}

std::vector<SimulatedBead> Experiment::get_beads_at(double z_um) const {
  return {{.x_px = 31.7, .y_px = 32.2, .z_um = z_um},
          {.x_px = 96.4, .y_px = 30.9, .z_um = z_um, .rings = &large_rings_},
          {.x_px = 159.8, .y_px = 32.6, .z_um = z_um, .contrast = 0.8}};
}

std::vector<SimulatedBead> Experiment::get_movie_truth(int frame) const {
  std::vector<SimulatedBead> beads = get_beads_at(3.5);
  double phase = frame;
  for (SimulatedBead& bead : beads) {
    bead.x_px += 1.5 * std::sin(phase);
    bead.y_px += 1.5 * std::cos(1.7 * phase);
    bead.z_um += std::sin(0.6 * phase);
    phase += 2;
  }
  return beads;
}

Experiment::Errors Experiment::get_errors(const std::string& name, double z_scale) const {
  const std::vector<CsvRow> rows = read_csv(name);
  Errors squared{};
  for (const CsvRow& row : rows) {
    EXPECT_EQ(row.at("status"), "ok") << name << ", frame " << row.at("frame") << ", bead " << row.at("bead");
    const SimulatedBead truth = get_movie_truth(std::stoi(row.at("frame"))).at(std::stoi(row.at("bead")));
    squared.xy_px +=
        (std::pow(row.get_number("x_px") - truth.x_px, 2) + std::pow(row.get_number("y_px") - truth.y_px, 2)) / 2;
    squared.z_um += std::pow(row.get_number("z_um") - z_scale * truth.z_um, 2);
  }
  return {std::sqrt(squared.xy_px / rows.size()), std::sqrt(squared.z_um / rows.size())};
}

void Experiment::expect_precise(const std::string& name, double z_scale) const {
  // The bound of the faintest bead at its farthest from focus, and half as much again for a sample this small.
  const PrecisionBound bound = simulator_.compute_bound(get_beads_at(4.5).back(), 48);
  const Errors errors = get_errors(name, z_scale);
  EXPECT_LT(errors.xy_px, 1.5 * bound.x_px) << name;
  EXPECT_LT(errors.z_um, 1.5 * bound.z_um) << name;
}

}  // namespace beadtrack
