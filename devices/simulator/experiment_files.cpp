#include "devices/experiment_files.h"

#include <string>

#include "core/error.h"
#include "io/frame_writer.h"

namespace beadtrack {

void write_experiment(SimulatedExperiment& experiment, const ExperimentFiles& files, const ProgressCallback& progress) {
  std::error_code error;
  std::filesystem::create_directories(files.directory, error);
  if (error) {
    throw Error("{}: cannot make the directory: {}", files.directory.string(), error.message());
  }
  const auto create = [&](const std::string& name) { return OutputFile(files.directory / name, files.if_exists); };
  const auto create_frames = [&](const std::string& stem, std::uint64_t count) {
    return make_frame_writer(create(stem + (files.raw ? ".raw" : ".tif")), experiment.get_simulator().format(), count);
  };
  const std::int64_t movie_frames = experiment.get_settings().frames;
  const auto stack = create_frames("stack", experiment.get_stack_frames());
  const auto movie = create_frames("movie", movie_frames);
  const auto flat = files.flat_frames > 0 ? create_frames("flat", files.flat_frames) : nullptr;
  OutputFile stack_z = create("stack_z.csv");
  OutputFile beads = create("beads.csv");
  OutputFile truth = create("truth.csv");

  beads.write("x_px,y_px\n");
  for (const SimulatedBead& bead : experiment.make_stack_beads(0)) {
    beads.write(fmt::format("{:.6f},{:.6f}\n", bead.x_px, bead.y_px));
  }
  const std::uint64_t total = experiment.get_stack_frames() + files.flat_frames + experiment.get_settings().frames;
  std::uint64_t done = 0;
  stack_z.write("z_um\n");
  for (int frame = 0; frame < experiment.get_stack_frames(); ++frame) {
    stack->write(experiment.make_stack_frame(frame).view());
    stack_z.write(fmt::format("{:.6f}\n", experiment.make_stack_beads(frame).front().z_um));
    report_progress(progress, ++done, total);
  }
  for (int frame = 0; frame < files.flat_frames; ++frame) {
    flat->write(experiment.make_flat_frame(frame).view());
    report_progress(progress, ++done, total);
  }
  truth.write("frame,bead,x_px,y_px,z_um,bound_x_px,bound_y_px,bound_z_um\n");
  for (std::int64_t frame = 0; frame < movie_frames; ++frame) {
    movie->write(experiment.make_movie_frame(frame).view());
    int id = 0;
    for (const SimulatedBead& bead : experiment.make_movie_beads(frame)) {
      const PrecisionBound bound = experiment.compute_bound(id, bead.z_um);
      truth.write(fmt::format("{},{},{:.6f},{:.6f},{:.6f},{:.4g},{:.4g},{:.4g}\n", frame, id++, bead.x_px, bead.y_px,
                              bead.z_um, bound.x_px, bound.y_px, bound.z_um));
    }
    report_progress(progress, ++done, total);
  }

  movie->close();
  stack->close();
  if (flat) {
    flat->close();
  }
  truth.commit();
  stack_z.commit();
  beads.commit();
}

}  // namespace beadtrack
