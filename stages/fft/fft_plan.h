#pragma once

// Batched transforms of one to three axes, in float or double: FFTW on the CPU and cuFFT on a GPU. Sizes are listed
// slowest first. The forward exponent is negative, and neither direction is scaled. A plan is cheap to make again,
// since the Compute remembers it. Making one throws if its library is missing. On the CPU, several threads may
// run one plan at once, also from within a launch.

#include <memory>
#include <vector>

#include "stages/compute.h"
#include "stages/fft/complex.h"

namespace beadtrack {

class FftEngine;

/// The smallest even size from `size` up with no prime factor above 7.
int get_fast_fft_size(int size);

/// Between `batch` dense real arrays and their half spectra, whose last axis has `sizes.back() / 2 + 1` values. The
/// arrays must not overlap, and on a GPU the reals must be aligned as a Complex is.
template <class Real>
class RealFft {
 public:
  RealFft(Compute& compute, const std::vector<int>& sizes, std::size_t batch = 1);

  /// Of one array.
  [[nodiscard]] std::size_t get_real_count() const { return real_count_; }
  [[nodiscard]] std::size_t get_spectrum_count() const { return spectrum_count_; }

  void run_forward(const Real* values, Complex<Real>* spectrum) const;
  /// Destroys `spectrum`.
  void run_inverse(Complex<Real>* spectrum, Real* values) const;

 private:
  std::shared_ptr<FftEngine> engine_;
  std::size_t real_count_;
  std::size_t spectrum_count_;
};

/// Of an array laid out as [batch][sizes...][inner]; `from` and `to` may be the same. On a GPU it is one launch if
/// `batch` or `inner` is 1, and otherwise one for each of the batch.
template <class Real>
class ComplexFft {
 public:
  ComplexFft(Compute& compute, const std::vector<int>& sizes, std::size_t batch = 1, std::size_t inner = 1);

  void run_forward(const Complex<Real>* from, Complex<Real>* to) const;
  void run_inverse(const Complex<Real>* from, Complex<Real>* to) const;

 private:
  std::shared_ptr<FftEngine> engine_;
};

}  // namespace beadtrack
