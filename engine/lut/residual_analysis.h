#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "core/lookup_table.h"
#include "core/math/rings.h"
#include "cputrack/serial_group.h"

namespace beadtrack {

/// Learns from what a table leaves unexplained in the focus stack: the bead's asymmetry, where its neighbours
/// intrude, and how noise grows with brightness.
class ResidualAnalysis {
 public:
  /// `joint` says that neighbours were subtracted from the pixels, which leaves traces.
  ResidualAnalysis(int roi_px, bool joint);

  /// One frame that was fitted with `setup`'s only table. `pixels` and `weights` are as for sum_radially.
  void add(const KernelSetup& setup, const FitDetail& fit, std::span<const float> pixels,
           std::span<const float> weights);
  void improve(BeadTable& table) const;

 private:
  static constexpr int unknowns = asymmetry_terms * asymmetry_orders;

  void add_to_cells(std::span<const float> residuals, int lag_px);
  void improve_asymmetry(BeadTable& table) const;
  void map_neighbours(BeadTable& table) const;
  void fit_noise_slope(BeadTable& table) const;

  int roi_px_;
  bool joint_;
  bool has_gain_map_ = false;
  double excess_sum_ = 0;  ///< over the frames, of the share of the residual variance that is not noise
  double pixel_count_ = 0;
  OwnedWorkspace<float> workspace_;
  int frames_ = 0;
  Point<double> centre_sum_{};
  /// For the asymmetry, with each frame's own parameters eliminated.
  Eigen::Matrix<double, unknowns, unknowns> normal_ = Eigen::Matrix<double, unknowns, unknowns>::Zero();
  Eigen::Vector<double, unknowns> right_ = Eigen::Vector<double, unknowns>::Zero();
  std::vector<double> cell_squares_;
  std::vector<double> cell_counts_;
  /// Weighted sums of 1, L, L^2, r^2 and L r^2.
  std::array<double, 5> noise_sums_{};
  float darkest_ = 0;
};

}  // namespace beadtrack
