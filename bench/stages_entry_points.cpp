// For bench/restore_support.py, so that the stages are timed in the peer's process and on the peer's arrays. A call
// returns null, or the text of its error.

#include <algorithm>
#include <string>

#include "stages/deconvolve.h"
#include "stages/fftn.h"
#include "stages/restore.h"

namespace beadtrack {

struct BenchArray {
  void* data;
  Grid size;
  int is_double;

  template <class Real>
  [[nodiscard]] VolumeView<Real> view() const {
    return {size, static_cast<const Real*>(data)};
  }
};

namespace {

const char* capture_error(const std::function<void()>& action) {
  static std::string text;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    text = error.what();
    return text.c_str();
  }
}

/// Calls `job` with a zero of the array's type.
template <class Job>
const char* with_precision_of(const BenchArray& array, const Job& job) {
  return capture_error([&] { array.is_double != 0 ? job(0.0) : job(0.0F); });
}

}  // namespace

extern "C" {

const char* bench_open(int on_gpu, Compute** compute) {
  return capture_error(
      [&] { *compute = new Compute({.backend = on_gpu != 0 ? BackendKind::cuda : BackendKind::cpu}); });
}

void bench_close(Compute* compute) { delete compute; }

/// `arrays` are the halves, the mask, and the maps in the order of RestoredMaps. `sigmas` are fixed unless zero.
const char* bench_restore(Compute* compute, const BenchArray* arrays, int denoise, int deconvolve, float band_step,
                          int difference, SigmaPair* sigmas) {
  return with_precision_of(*arrays, [&]<class Real>(Real /*zero*/) {
    RestoreSettings settings{.denoise_iterations = denoise,
                             .deconvolve_iterations = deconvolve,
                             .band_step = band_step,
                             .difference_iterations = difference};
    if (deconvolve > 0 && sigmas[0][0] > 0) {
      settings.fixed_sigmas.assign(sigmas, sigmas + deconvolve);
    }
    const auto map = [&](int index) { return static_cast<Real*>(arrays[3 + index].data); };
    const RestoreReport report =
        restore<Real>(*compute, {arrays[0].view<Real>(), arrays[1].view<Real>(), arrays[2].view<std::uint8_t>()},
                      settings, {map(0), map(1), map(2), map(3), map(4), map(5), map(6)});
    std::ranges::copy(report.sigmas, sigmas);
  });
}

/// `arrays` are the volume, the PSF and the result. A negative lambda is chosen from the data.
const char* bench_deconvolve(Compute* compute, const BenchArray* arrays, double lambda, int periodic,
                             std::array<double, 6>* outcome) {
  return with_precision_of(*arrays, [&]<class Real>(Real /*zero*/) {
    const DeconvolveSettings settings{.regularisation = lambda < 0 ? std::nullopt : std::optional(lambda),
                                      .boundary = periodic != 0 ? Boundary::periodic : Boundary::open};
    const DeconvolveReport report = deconvolve(*compute, arrays[0].view<Real>(), arrays[1].view<Real>(), settings,
                                               static_cast<Real*>(arrays[2].data));
    const Grid& size = report.solved_size;
    *outcome = {1.0 * report.iterations, report.residual,   report.regularisation,
                1.0 * size.depth,        1.0 * size.height, 1.0 * size.width};
  });
}

/// fftshift(fftn(first)), into the third by way of the second.
const char* bench_centred_fft(Compute* compute, const BenchArray* arrays) {
  return with_precision_of(*arrays, [&]<class Real>(Real /*zero*/) {
    const ArrayShape shape{{arrays->size.depth, arrays->size.height, arrays->size.width}};
    const auto array = [&](int index) { return static_cast<Complex<Real>*>(arrays[index].data); };
    fftn(*compute, shape, array(0), array(1));
    fftshift(*compute, shape, array(1), array(2));
  });
}

}  // extern "C"

}  // namespace beadtrack
