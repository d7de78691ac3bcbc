#include "stages/stack_restoration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stages/fft/fft_plan.h"

namespace beadtrack {
namespace {

constexpr int mirrored_pairs = 12;

}  // namespace

RestoreSettings get_default_stack_settings() { return {.band_step = 0.02F}; }

RestoredStack restore_stack(Compute& compute, const VolumeView<float>& stack, const RestoreSettings& settings,
                            const ProgressCallback& progress) {
  validate(stack.size);
  const int frames = stack.size.depth;
  if (frames < 2) {
    throw Error("a stack of one frame has no even and odd halves");
  }
  const std::span voxels(stack.voxels, stack.size.count());
  const auto level = static_cast<float>(std::accumulate(voxels.begin(), voxels.end(), 0.0) / voxels.size());
  if (!std::isfinite(level)) {
    throw Error("the stack is NaN or infinite at {} of its {} pixels",
                std::ranges::count_if(voxels, [](float value) { return !std::isfinite(value); }), voxels.size());
  }

  // The transforms wrap round, so each end is mirrored to keep the other end's rings off it.
  const int pairs = (frames + 1) / 2;
  const int lead = std::min(pairs / 2, mirrored_pairs);
  const Grid size{get_fast_fft_size(pairs + 2 * lead), stack.size.height, stack.size.width};
  validate(size);
  Compute({.backend = BackendKind::cpu})
      .require_bytes(2 * size.count() * sizeof(float) + voxels.size_bytes(), "holding the halves and the result");
  const std::size_t pixels = stack.size.count() / frames;
  std::array halves{Volume<float>(size), Volume<float>(size)};
  for (int slice = 0; slice < size.depth; ++slice) {
    const int folded = (slice - lead + 2 * pairs) % (2 * pairs);
    for (const int half : {0, 1}) {
      const int frame = 2 * std::min(folded, 2 * pairs - 1 - folded) + half;
      // A last frame without a partner takes the one before it.
      std::ranges::transform(voxels.subspan((frame < frames ? frame : frame - 2) * pixels, pixels),
                             halves[half].voxels.data() + slice * pixels,
                             [level](float value) { return value - level; });
    }
  }

  RestoreSettings for_rings = settings;
  for_rings.signed_signal = true;
  RestoredStack restored;
  restored.report = restore<float>(compute, {halves[0].view(), halves[1].view()}, for_rings,
                                   {halves[0].voxels.data(), halves[1].voxels.data()}, progress);
  restored.frames = Volume<float>(stack.size);
  for (int frame = 0; frame < frames; ++frame) {
    const float* slice = halves[frame % 2].voxels.data() + (lead + frame / 2) * pixels;
    std::ranges::transform(std::span(slice, pixels), restored.frames.voxels.data() + frame * pixels,
                           [level](float value) { return value + level; });
  }
  return restored;
}

}  // namespace beadtrack
