#pragma once

// The options of tracking that `track`, `acquire` and the live view share.

#include "engine/calibration_files.h"
#include "engine/tracking_pipeline.h"
#include "io/options.h"

namespace beadtrack {

struct TrackingOptions {
  TrackingSettings tracker{};
  bool roi_is_set = false;  ///< whether `tracker.roi_px` came from an option
  CalibrationFiles calibration{};
  std::filesystem::path radial_weights_path{};
  std::vector<float> radial_weights{};  ///< read when the path is set; empty for uniform ones
};

void declare_tracking_options(Options& options, TrackingOptions& tracking);
void declare_calibration(Options& options, CalibrationFiles& files);

/// --lut, --beads and --table-of.
struct BeadFiles {
  std::filesystem::path tables{};
  std::filesystem::path beads{};
  std::optional<std::int32_t> lender{};
};

void declare_bead_files(Options& options, BeadFiles& files);

/// Reads the tables, the beads and the calibration, and takes the region size from the tables. The beads are empty if
/// no file lists them. The stages are left to the caller, since they may bring in FFTW.
TrackingSetup load_tracking_setup(TrackingOptions& tracking, const BeadFiles& files, const ImageFormat& format,
                                  std::string_view raw_layout = {}, const FrameChoice& choice = {});

}  // namespace beadtrack
