#include "stages/restore/denoise.h"
#include "stages/restore/difference.h"
#include "stages/restore/filter_bank.h"
#include "stages/restore/kernels.h"
#include "stages/restore/sharpen.h"

namespace beadtrack {
namespace {

template <class Real>
std::size_t get_restoration_bytes(const Compute& compute, const HalfMaps<Real>& input, const RestoreSettings& settings,
                                  const RestoredMaps<Real>& output) {
  const auto stand_ins = [&](const void* map) {
    return map != nullptr && Staged<Real>::needs_stand_in(compute, map) ? 1 : 0;
  };
  // In volumes. A transform's work area on a GPU, and the candidates of a selection, are each the size of their data.
  const int work = compute.is_on_gpu() ? 1 : 0;
  const int by_stage =
      std::max({stand_ins(input.half1.voxels) + stand_ins(input.half2.voxels), settings.denoise_iterations > 0 ? 3 : 0,
                settings.deconvolve_iterations > 0 ? 3 + 2 * work : 0,
                settings.band_step > 0 ? 5 + work + stand_ins(output.filter_bank) : 0, stand_ins(output.mean)});
  const std::size_t volume_bytes = get_spectrum_size(input.half1.size).count() * sizeof(Complex<Real>);
  return (by_stage + stand_ins(output.half1) + stand_ins(output.half2)) * volume_bytes +
         stand_ins(input.mask.voxels) * input.half1.size.count();
}

std::size_t count_in_mask(Compute& compute, const std::uint8_t* mask, std::size_t count) {
  if (mask == nullptr) {
    return count;
  }
  const auto inside = sum<unsigned>(compute, count, [=] BT_KERNEL(std::size_t i) { return mask[i] != 0 ? 1U : 0U; });
  if (inside < 2) {
    throw Error("the mask {}; it needs at least two that are not zero",
                inside == 0 ? "is empty, with all its voxels zero" : "has one voxel");
  }
  return inside;
}

/// Checks the halves and copies them into `pair`. Returns its unit.
template <class Real>
Real load_halves(Compute& compute, const HalfMaps<Real>& input, const HalfPair<Real>& pair) {
  const std::size_t count = pair.size.count();
  const Staged staged_first(compute, input.half1.voxels, count);
  const Staged staged_second(compute, input.half2.voxels, count);
  const Real* first = staged_first.data();
  const Real* second = staged_second.data();
  const double first_peak = survey_finite_voxels(compute, first, count, "the first half").peak;
  const double peak = std::max(first_peak, survey_finite_voxels(compute, second, count, "the second half").peak);
  // Ordinary grey levels are left as they are, which saves a pass over each map.
  const Real scale = peak > 1e-4 && peak < 1e5 ? 1 : get_unit_scale<Real>(peak);
  for_each(compute, count, [=] BT_KERNEL(std::size_t i) {
    const std::array values{first[i], second[i]};
    pair.first[i] = scale * values[0];
    pair.second[i] = scale * values[1];
  });
  return 1 / scale;
}

template <class Real>
void write_mean(Compute& compute, const HalfPair<Real>& pair, Real* map) {
  const Staged staged(compute, map, pair.size.count());
  Real* mean = staged.data();
  for_each(compute, pair.size.count(),
           [=] BT_KERNEL(std::size_t i) { mean[i] = (pair.first[i] + pair.second[i]) / 2 * pair.unit; });
  staged.deliver();
}

}  // namespace

template <class Side, class Real>
RestoreReport restore_on(Side /*side*/, Compute& compute, const HalfMaps<Real>& input, const RestoreSettings& settings,
                         const RestoredMaps<Real>& output, const ProgressCallback& progress) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  const Grid size = input.half1.size;
  const std::size_t count = size.count();
  compute.require_bytes(get_restoration_bytes(compute, input, settings, output),
                        "restoring " + to_string(size) + " voxels");
  const Staged mask(compute, input.mask.voxels, count);
  const Staged first(compute, output.half1, count);
  const Staged second(compute, output.half2, count);
  const AxisTables<double> squared_frequency(compute, size, [](int index, int length) {
    const double frequency = static_cast<double>(std::min(index, length - index)) / length;
    return frequency * frequency;
  });
  HalfPair<Real> pair{size,
                      first.data(),
                      second.data(),
                      mask.data(),
                      count_in_mask(compute, mask.data(), count),
                      settings.signed_signal,
                      1,
                      squared_frequency.view()};
  pair.unit = load_halves(compute, input, pair);

  const auto steps = static_cast<std::uint64_t>(settings.denoise_iterations + settings.deconvolve_iterations +
                                                get_band_starts(settings).size() + settings.difference_iterations + 1);
  const std::function<void()> step = [&, done = 0]() mutable {
    if (progress) {
      compute.wait();
      progress(++done, steps);
    }
  };
  RestoreReport report;
  if (settings.denoise_iterations > 0) {
    denoise_halves(compute, pair, settings.denoise_iterations, step);
  }
  if (settings.deconvolve_iterations > 0) {
    report.sigmas = sharpen_halves(compute, pair, settings, output, step);
  }
  if (settings.band_step > 0) {
    filter_halves(compute, pair, settings, output.filter_bank, step);
  }
  if (settings.difference_iterations > 0) {
    shrink_differences(compute, pair, settings, step);
  }
  if (output.mean != nullptr) {
    write_mean(compute, pair, output.mean);
  }
  for (const Staged<Real>* half : {&first, &second}) {
    scale_values(compute, half->data(), count, pair.unit);
    half->deliver();
  }
  compute.wait();
  step();
  return report;
}

template RestoreReport restore_on(CurrentBackend, Compute&, const HalfMaps<float>&, const RestoreSettings&,
                                  const RestoredMaps<float>&, const ProgressCallback&);
template RestoreReport restore_on(CurrentBackend, Compute&, const HalfMaps<double>&, const RestoreSettings&,
                                  const RestoredMaps<double>&, const ProgressCallback&);

}  // namespace beadtrack
