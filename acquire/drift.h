#pragma once

#include <array>
#include <span>
#include <vector>

#include "io/recording.h"

namespace beadtrack {

/// The common movement of stuck beads since they were chosen. A reference that disagrees with the others is excluded
/// from that frame, and one that keeps disagreeing is dropped. Neither makes a step. docs/acquisition.md has the rules.
class DriftEstimator {
 public:
  /// The drift goes on from where it is.
  void set_references(std::span<const std::int32_t> beads);
  [[nodiscard]] std::vector<std::int32_t> get_references() const;
  /// For when new tables change what z means.
  void restart_z();

  /// `results` is one frame's, by rising bead id. An axis on which no reference is seen is NaN. References that
  /// are dropped are added to `loose`.
  Drift update(std::span<const Result> results, std::vector<std::int32_t>& loose);

 private:
  static constexpr std::size_t axes = 3;

  struct Coordinate {
    double detected = not_measured;
    double sigma = 0;
    double origin = not_measured;  ///< where it would be without drift
    double creep = 0;              ///< its recent mean distance from there, less the drift
    int frames = 0;

    [[nodiscard]] double get_vote() const { return detected - origin - creep; }
  };
  struct Reference {
    std::int32_t bead = 0;
    std::array<Coordinate, axes> at{};
    bool disagrees = false;
    double disagreement = 0;  ///< the fraction of recent frames
  };

  void read(std::span<const Result> results);
  void find_disagreement(std::size_t axis);
  double get_average(std::size_t axis);

  std::vector<Reference> references_;
  std::array<double, axes> last_{};
};

/// Up to ten beads that hold still against each other within the tracking noise, the stillest first. Every frame has
/// the same beads.
std::vector<std::int32_t> find_stuck_beads(std::span<const std::vector<Result>> frames);

}  // namespace beadtrack
