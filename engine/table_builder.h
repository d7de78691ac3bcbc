#pragma once

#include <memory>
#include <vector>

#include "core/calibration.h"
#include "core/lookup_table.h"
#include "core/progress.h"

namespace beadtrack {

class StackSpool;

inline constexpr int max_stack_frames = 100'000;

struct BuildSettings {
  int roi_px = 64;
  double z_scale = 1;
  float saturation_level = 0;  ///< as in MethodSettings
  int threads = 0;             ///< zero uses every core
  std::shared_ptr<const PixelCalibration> calibration;
  // Only for the tables' provenance.
  std::string calibration_description{};
  double nm_per_px = 0;
  std::optional<std::array<int, 2>> crop_origin_px{};
};

/// Builds lookup tables from a focus stack that it sees once, frame by frame. It keeps only the pixels near the beads,
/// and moves them to a temporary file when they grow large.
class TableBuilder {
 public:
  TableBuilder(std::vector<Bead> beads, BuildSettings settings);
  ~TableBuilder();

  /// `stage_z_um` may come in any order, and repeat. Throws if a bead's centre is outside the frame.
  void add_frame(const ImageView& frame, double stage_z_um);

  /// The pixel size that the frames' file states. That of the settings overrides it.
  void set_stated_nm_per_px(double nm_per_px) {
    settings_.nm_per_px = settings_.nm_per_px > 0 ? settings_.nm_per_px : nm_per_px;
  }

  /// A bead whose table cannot be built gets a `failure`, and the others go on. `progress` receives the work that is
  /// done, in beads, by one thread at a time; an exception from it cancels the build.
  LookupTables finish(const ProgressCallback& progress = {});

 private:
  std::vector<Bead> beads_;
  BuildSettings settings_;
  std::vector<double> z_um_;
  std::unique_ptr<StackSpool> spool_;
};

}  // namespace beadtrack
