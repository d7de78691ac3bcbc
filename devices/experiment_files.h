#pragma once

#include <filesystem>

#include "core/progress.h"
#include "devices/simulated_experiment.h"
#include "io/output_file.h"

namespace beadtrack {

struct ExperimentFiles {
  std::filesystem::path directory;  ///< made if it is missing
  IfExists if_exists = IfExists::refuse;
  bool raw = false;     ///< .raw frames instead of .tif
  int flat_frames = 0;  ///< with any, flat.tif is written too
};

/// Writes stack.tif, stack_z.csv, beads.csv, movie.tif and truth.csv, a frame at a time. None appears before all are
/// written. `progress` counts frames.
void write_experiment(SimulatedExperiment& experiment, const ExperimentFiles& files, const ProgressCallback& progress);

}  // namespace beadtrack
