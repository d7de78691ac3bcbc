#pragma once

#include <optional>

#include "io/output_file.h"
#include "io/recording.h"

namespace beadtrack {

/// In the sample.
struct PixelSize {
  double x_nm = 0;
  double y_nm = 0;
};

/// How the traces were made. HDF5 files record all of it, CSV files none.
struct TraceDescription {
  std::vector<Bead> beads;  ///< with their starting positions, in the order of their results within a frame
  MethodSettings settings;
  std::string source;       ///< where the frames came from
  std::string backend;      ///< QueuedTracker::description
  std::string calibration;  ///< such as "dark: d.tif, flat: f.tif"; empty for none
  std::string command;      ///< the command line, if there is one
  std::vector<float> radial_weights;
  std::shared_ptr<const LookupTables> tables;
  FrameStageSettings stages{};
  double exposure_s = not_measured;
  std::optional<PixelSize> pixel{};
};

/// By the file's extension: .csv, or .h5 or .hdf5. Each FrameRecord must have a result for every bead of the
/// description, in its order.
std::unique_ptr<RecordSink> make_trace_sink(OutputFile file, const TraceDescription& description);

/// Whether the name ends in .h5 or .hdf5.
bool is_named_as_hdf5(const std::filesystem::path& path);
/// Whether the file begins as HDF5 does, or is named so.
bool is_hdf5_file(const std::filesystem::path& path);

}  // namespace beadtrack
