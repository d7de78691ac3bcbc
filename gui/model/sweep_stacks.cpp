#include "gui/model/sweep_stacks.h"

#include <algorithm>
#include <cmath>

#include "gui/model/frame_display.h"
#include "stages/deconvolve.h"
#include "stages/stack_restoration.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_stack_bytes = std::size_t{64} << 20U;

double compute_rms_difference(const Volume<float>& a, const Volume<float>& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.voxels.size(); ++i) {
    squares += std::pow(a.voxels[i] - b.voxels[i], 2);
  }
  return std::sqrt(squares / static_cast<double>(a.voxels.size()));
}

}  // namespace

void SweepStacks::add(const ImageView& frame, double stage_z_um, std::span<const Bead> swept, int roi_px,
                      std::size_t frames) {
  z_um.push_back(stage_z_um);
  const std::size_t voxels = frames * roi_px * roi_px;
  for (const Bead& bead : swept.first(std::min(swept.size(), max_stack_bytes / (voxels * sizeof(float))))) {
    Volume<float>& stack = beads[bead.id];
    stack.size = {static_cast<int>(z_um.size()), roi_px, roi_px};
    stack.voxels.reserve(voxels);
    const int left = get_region_start(bead.x_px, roi_px);
    const int top = get_region_start(bead.y_px, roi_px);
    for (int y = top; y < top + roi_px; ++y) {
      for (int x = left; x < left + roi_px; ++x) {
        stack.voxels.push_back(
            get_value_at(frame, nullptr, std::clamp(x, 0, frame.width - 1), std::clamp(y, 0, frame.height - 1)));
      }
    }
  }
}

TreatedStack treat_stack(const Volume<float>& stack, const StackTreatment& treatment,
                         const ProgressCallback& progress) {
  // One thread of the CPU, which leaves the rest to the tracker.
  Compute compute({.backend = BackendKind::cpu, .threads = 1});
  TreatedStack treated{Volume<float>(stack.size), {}};
  if (treatment.kind == StackTreatment::Kind::restore) {
    treated.frames = restore_stack(compute, stack.view(), get_default_stack_settings(), progress).frames;
    treated.warning = "Restored from its odd and even frames";
  } else {
    const auto psf =
        make_gaussian_psf(treatment.sigma_xy_px, treatment.sigma_xy_px, treatment.sigma_z_frames, stack.size);
    const DeconvolveReport report =
        deconvolve(compute, stack.view(), psf.view(), {}, treated.frames.voxels.data(), progress);
    treated.warning =
        fmt::format("{} after {} iterations",
                    report.convergence == Convergence::converged ? "Converged" : "Not converged", report.iterations);
  }
  treated.warning += fmt::format("; the pixels changed by {:.3g} RMS.", compute_rms_difference(stack, treated.frames));
  return treated;
}

}  // namespace beadtrack
