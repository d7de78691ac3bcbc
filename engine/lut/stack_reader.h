#pragma once

#include <optional>

#include "core/packed_tables.h"
#include "cputrack/region_kernel.h"
#include "engine/lut/bead_model.h"

namespace beadtrack {

/// A focus stack that has been read.
struct StackData {
  const StackSpool& spool;
  std::span<const double> z_um;  ///< per frame
  KernelSetup setup;             ///< without tables

  [[nodiscard]] int get_roi_px() const { return setup.settings.roi_px; }
};

/// Gives one thread the regions of a focus stack, with the rings of some beads subtracted.
class StackReader {
 public:
  /// Each of `subtracted` has poses, and outlives the reader.
  StackReader(const StackData& stack, std::vector<const BeadModel*> subtracted);

  /// The table to fit, or null for none. Throws if it is not valid.
  void set_table(const BeadTable* table);
  /// Its first table is that of `set_table`.
  [[nodiscard]] const KernelSetup& get_setup() const { return setup_; }

  /// Fits one region of each frame that `select` picks, and gives `visit` the result. The region stays the same.
  void measure(SquarePx region, const std::function<FitDetail*(int frame)>& select,
               const std::function<void(int frame, const Measurement&)>& visit);
  /// As RegionKernel::export_region, with `frame % row_step` as the first row.
  void export_region(int frame, const StackSpool::Part& part, int left, int top, float* before, float* after,
                     int row_step = 1);

 private:
  RegionJob make_job(int frame, const StackSpool::Part& part, int left, int top);

  const StackData& stack_;
  KernelSetup setup_;
  std::vector<const BeadModel*> subtracted_;
  std::unique_ptr<RegionKernel> kernel_;
  std::optional<PackedTables> tables_;
  bool has_table_ = false;
  std::vector<BeadPose> poses_;
  std::vector<float> cache_;  ///< the measured region of each frame, with the beads subtracted
};

}  // namespace beadtrack
