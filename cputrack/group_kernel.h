#pragma once

#include "core/math/measure.h"
#include "cputrack/region_kernel.h"
#include "cputrack/serial_group.h"

namespace beadtrack::inline BT_ISA {

template <class Group>
class GroupKernel final : public RegionKernel {
 public:
  explicit GroupKernel(int roi_px) : workspace_(roi_px) {}

  Measurement measure(const KernelSetup& setup, const RegionJob& job, FitDetail* detail) override {
    Group group;
    return measure_region<true>(group, workspace_.get(), setup, job, detail);
  }

  void export_region(const KernelSetup& setup, const RegionJob& job, int first_row, int row_step, float* before,
                     float* after) override {
    Group group;
    Context<Group> c{group, workspace_.get(), setup, job, nullptr};
    prepare_pixels(c);
    apply_gain_map(c);
    export_pixels(c.space, before);
    subtract_neighbours(c, {first_row, c.space.roi, row_step});
    export_pixels(c.space, after);
  }

 private:
  OwnedWorkspace<RealOf<Group>> workspace_;
};

}  // namespace beadtrack::inline BT_ISA
