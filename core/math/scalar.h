#pragma once

// The operations that the maths uses on `Lanes`, for backends whose lane is one float or double.

#include <array>
#include <cmath>
#include <concepts>
#include <limits>

#include "core/math/portable.h"

namespace beadtrack::inline BT_ISA {

template <class T>
concept Scalar = std::is_arithmetic_v<T>;

template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class T>
BT_INLINE T square(T value) {
  return value * value;
}

/// `a` may be NaN, which gives `b`.
template <Scalar T>
BT_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

/// `a` may be NaN, which gives `b`.
template <Scalar T>
BT_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
BT_INLINE T clamp(T value, T lowest, T highest) {
  return min(max(value, lowest), highest);
}

template <Scalar T>
BT_INLINE T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

template <std::floating_point T>
BT_INLINE bool is_number(T value) {
  return !std::isnan(value);
}

template <std::floating_point T>
BT_INLINE T abs(T value) {
  return std::abs(value);
}

template <std::floating_point T>
BT_INLINE T floor(T value) {
  return std::floor(value);
}

template <std::floating_point T>
BT_INLINE T rsqrt(T value) {
#ifdef __CUDA_ARCH__
  return rsqrtf(value);
#else
  return 1 / std::sqrt(value);
#endif
}

/// A whole-numbered index, in the form that `gather4` takes.
template <std::floating_point T>
BT_INLINE T to_record_key(T index) {
  return index;
}

/// `coefficients` start with the constant.
template <class T>
BT_INLINE T cubic(const std::array<T, 4>& coefficients, T t) {
  return coefficients[0] + t * (coefficients[1] + t * (coefficients[2] + t * coefficients[3]));
}

}  // namespace beadtrack::inline BT_ISA
