#pragma once

#include "core/math/scalar.h"

namespace beadtrack::inline BT_ISA {

/// Where element (row, column) of a packed lower triangle lies.
BT_INLINE constexpr int get_triangle_index(int row, int column) { return row * (row + 1) / 2 + column; }

/// Solves small normal equations in registers. An unknown that the data do not determine comes out as zero.
template <class Real, int Size>
class Cholesky {
 public:
  using Vector = std::array<Real, Size>;

  BT_INLINE void factorize(const Real* lower_triangle) {
    BT_UNROLL
    for (int row = 0; row < Size; ++row) {
      BT_UNROLL
      for (int column = 0; column <= row; ++column) {
        const Real entry = lower_triangle[get_triangle_index(row, column)];
        Real remaining = entry;
        BT_UNROLL
        for (int k = 0; k < column; ++k) {
          remaining -= factor_[get_triangle_index(row, k)] * factor_[get_triangle_index(column, k)];
        }
        if (column < row) {
          factor_[get_triangle_index(row, column)] = remaining * compute_inverse_pivot(column);
        } else {
          factor_[get_triangle_index(row, row)] = remaining > entry * Real(1e-6) ? rsqrt(remaining) : Real(0);
        }
      }
    }
  }

  [[nodiscard]] BT_INLINE Vector solve(const Vector& right) const {
    Vector x = run_forward(right);
    BT_UNROLL
    for (int row = Size - 1; row >= 0; --row) {
      BT_UNROLL
      for (int k = row + 1; k < Size; ++k) {
        x[row] -= factor_[get_triangle_index(k, row)] * x[k];
      }
      x[row] *= compute_inverse_pivot(row);
    }
    return x;
  }

  /// Element (index, index) of the inverse.
  [[nodiscard]] BT_INLINE Real compute_inverse_diagonal(int index) const {
    Vector unit{};
    unit[index] = 1;
    const Vector x = run_forward(unit);
    Real sum = 0;
    BT_UNROLL
    for (int k = 0; k < Size; ++k) {
      sum += square(x[k]);
    }
    return sum;
  }

 private:
  [[nodiscard]] BT_INLINE Real compute_inverse_pivot(int index) const {
    return factor_[get_triangle_index(index, index)];
  }

  [[nodiscard]] BT_INLINE Vector run_forward(Vector x) const {
    BT_UNROLL
    for (int row = 0; row < Size; ++row) {
      BT_UNROLL
      for (int k = 0; k < row; ++k) {
        x[row] -= factor_[get_triangle_index(row, k)] * x[k];
      }
      x[row] *= compute_inverse_pivot(row);
    }
    return x;
  }

  std::array<Real, get_triangle_index(Size, 0)> factor_{};
};

}  // namespace beadtrack::inline BT_ISA
