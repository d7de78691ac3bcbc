#include "stages/fft/fft_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "stages/fft/fft_engine.h"

namespace beadtrack {
namespace {

std::shared_ptr<FftEngine> get_engine(Compute& compute, FftLayout layout) {
  std::vector<int>& sizes = layout.sizes;
  if (sizes.empty() || sizes.size() > 3 || std::ranges::min(sizes) < 1 || layout.batch < 1 || layout.inner < 1) {
    throw Error("a transform needs one to three axes, none of them empty, and at least one array");
  }
  // An axis of one value changes nothing. The last stays, since a real transform halves it.
  sizes.erase(std::remove(sizes.begin(), sizes.end() - 1, 1), sizes.end() - 1);
  const std::string key =
      fmt::format("fft {} {} {} {} {}", fmt::join(sizes, "x"), layout.batch, layout.inner, layout.real, layout.doubles);
  return std::static_pointer_cast<FftEngine>(compute.cached(key, [&]() -> std::shared_ptr<void> {
    return std::shared_ptr(compute.is_on_gpu() ? make_cufft_engine(compute, layout)
                                               : make_cpu_fft_engine(compute, layout));
  }));
}

}  // namespace

int get_fast_fft_size(int size) {
  for (int even = std::max(size + size % 2, 2);; even += 2) {
    int remaining = even;
    for (const int prime : {2, 3, 5, 7}) {
      while (remaining % prime == 0) {
        remaining /= prime;
      }
    }
    if (remaining == 1) {
      return even;
    }
  }
}

template <class Real>
RealFft<Real>::RealFft(Compute& compute, const std::vector<int>& sizes, std::size_t batch)
    : engine_(get_engine(compute, {sizes, batch, 1, true, std::is_same_v<Real, double>})),
      real_count_(std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies())),
      spectrum_count_(real_count_ / sizes.back() * (sizes.back() / 2 + 1)) {}

template <class Real>
void RealFft<Real>::run_forward(const Real* values, Complex<Real>* spectrum) const {
  engine_->run(false, const_cast<Real*>(values), spectrum);
}

template <class Real>
void RealFft<Real>::run_inverse(Complex<Real>* spectrum, Real* values) const {
  engine_->run(true, spectrum, values);
}

template <class Real>
ComplexFft<Real>::ComplexFft(Compute& compute, const std::vector<int>& sizes, std::size_t batch, std::size_t inner)
    : engine_(get_engine(compute, {sizes, batch, inner, false, std::is_same_v<Real, double>})) {}

template <class Real>
void ComplexFft<Real>::run_forward(const Complex<Real>* from, Complex<Real>* to) const {
  engine_->run(false, const_cast<Complex<Real>*>(from), to);
}

template <class Real>
void ComplexFft<Real>::run_inverse(const Complex<Real>* from, Complex<Real>* to) const {
  engine_->run(true, const_cast<Complex<Real>*>(from), to);
}

template class RealFft<float>;
template class RealFft<double>;
template class ComplexFft<float>;
template class ComplexFft<double>;

}  // namespace beadtrack
