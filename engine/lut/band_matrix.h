#pragma once

#include <span>
#include <vector>

namespace beadtrack {

/// A symmetric positive definite matrix whose entries lie within `half_width` of the diagonal.
class BandMatrix {
 public:
  BandMatrix(int size, int half_width)
      : size_(size), half_width_(half_width), entries_(static_cast<std::size_t>(size) * (half_width + 1)) {}

  /// `column` is from `row - half_width` to `row`.
  double& at(int row, int column) { return entries_[get_index(row, column)]; }
  [[nodiscard]] double at(int row, int column) const { return entries_[get_index(row, column)]; }

  /// Replaces `right` with the solution, and the matrix with its Cholesky factor. An unknown that the equations do
  /// not determine comes out as zero.
  void solve(std::span<double> right);

 private:
  [[nodiscard]] std::size_t get_index(int row, int column) const {
    return static_cast<std::size_t>(row + 1) * half_width_ + column;
  }

  int size_;
  int half_width_;
  std::vector<double> entries_;
};

}  // namespace beadtrack
