#pragma once

// The transform of an array of any number of axes, as NumPy and MATLAB define it. Each array is on the host or on the
// Compute's GPU, `from` and `to` may be the same, and the result is there on return.

#include <cstdint>
#include <vector>

#include "stages/compute.h"
#include "stages/fft/complex.h"

namespace beadtrack {

enum class AxisOrder : std::uint8_t {
  last_fastest,   ///< C and NumPy
  first_fastest,  ///< MATLAB and Fortran
};

/// Of a dense array of fewer than 2^31 values.
struct ArrayShape {
  std::vector<int> sizes;
  AxisOrder order = AxisOrder::last_fastest;
};

/// X[k] = sum of x[j] exp(-2 pi i sum(j k / n)), for float and double.
template <class Real>
void fftn(Compute& compute, const ArrayShape& shape, const Complex<Real>* from, Complex<Real>* to);
/// Its inverse, which divides by the number of values.
template <class Real>
void ifftn(Compute& compute, const ArrayShape& shape, const Complex<Real>* from, Complex<Real>* to);

/// Moves index 0 of each axis to n / 2, rounded down. For float, double and their Complex.
template <class Value>
void fftshift(Compute& compute, const ArrayShape& shape, const Value* from, Value* to);
/// Moves it back.
template <class Value>
void ifftshift(Compute& compute, const ArrayShape& shape, const Value* from, Value* to);

}  // namespace beadtrack
