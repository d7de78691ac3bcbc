#include "engine/lut/band_matrix.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace beadtrack {

void BandMatrix::solve(std::span<double> right) {
  using Run = Eigen::Map<Eigen::VectorXd>;
  // The factor keeps the inverse of its diagonal.
  for (int row = 0; row < size_; ++row) {
    const int first = std::max(row - half_width_, 0);
    double* entries = &at(row, first);
    for (int column = first; column < row; ++column) {
      const int length = column - first;
      entries[length] =
          (entries[length] - Run(entries, length).dot(Run(&at(column, first), length))) * at(column, column);
    }
    const Run before(entries, row - first);
    const double pivot = at(row, row) - before.squaredNorm();
    at(row, row) = pivot > 1e-14 * at(row, row) ? 1 / std::sqrt(pivot) : 0;
    right[row] = (right[row] - before.dot(Run(&right[first], row - first))) * at(row, row);
  }
  for (int row = size_ - 1; row >= 0; --row) {
    const int first = std::max(row - half_width_, 0);
    right[row] *= at(row, row);
    Run(&right[first], row - first) -= right[row] * Run(&at(row, first), row - first);
  }
}

}  // namespace beadtrack
