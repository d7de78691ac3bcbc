#pragma once

#include "core/math/portable.h"

namespace beadtrack {

/// Laid out as std::complex, and usable in launches.
template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re;
  Real im;

  friend BT_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend BT_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend BT_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend BT_INLINE Complex operator*(Complex a, Real b) { return {a.re * b, a.im * b}; }
  friend BT_INLINE Complex operator*(Real a, Complex b) { return b * a; }
  friend BT_INLINE Complex conj(Complex a) { return {a.re, -a.im}; }
  /// The squared modulus.
  friend BT_INLINE Real norm(Complex a) { return a.re * a.re + a.im * a.im; }
};

}  // namespace beadtrack
