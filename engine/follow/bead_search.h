#pragma once

#include <optional>
#include <vector>

#include "core/image.h"
#include "core/point_px.h"

namespace beadtrack {

/// Looks for one lost bead. Beads look alike, so it knows its own by elimination: it keeps count of the others
/// nearby, and only one that none of them accounts for can be its own.
class BeadSearch {
 public:
  /// How far from the expected position a bead is taken back, in regions.
  static constexpr double radius_regions = 1.5;

  /// The bead was at `position` in the `reference` frame.
  BeadSearch(const ImageView& reference, PointPx position, int roi_px);

  struct Outcome {
    std::optional<PointPx> found;
    /// How far the other beads have moved together, beyond what was expected.
    PointPx shift;
    /// Every bead nearby but the one that was found.
    std::vector<PointPx> others;
  };

  /// Only a bead within `radius_px` of where it belongs among the others is taken back. `contested` says that
  /// another bead has been seen approaching that position.
  Outcome search_near(const ImageView& frame, PointPx expected, double radius_px, bool contested);

 private:
  /// A way to read a frame: the other beads have moved by `shift`.
  struct Reading {
    PointPx shift;
    int matches = 0;                   ///< known beads that are where the shift puts them
    std::vector<PointPx> missing;      ///< known beads that should be in view but are not
    std::vector<PointPx> new_objects;  ///< beads whose position was in view and empty
    std::optional<PointPx> own;        ///< the bead at the lost one's position

    [[nodiscard]] int get_faults() const { return static_cast<int>(missing.size() + new_objects.size()); }
  };

  [[nodiscard]] bool is_in_view(PointPx position, PointPx view_centre) const;
  [[nodiscard]] Reading read(const std::vector<PointPx>& beads, PointPx expected, PointPx shift) const;
  [[nodiscard]] std::optional<Reading> get_best_reading(const std::vector<PointPx>& beads, PointPx expected) const;

  /// Takes the beads as the others from now on, but for any that may yet prove to be the lost one.
  void recount(std::vector<PointPx> beads, std::vector<PointPx> missing, const std::vector<PointPx>& suspects);

  int roi_px_;
  ImageFormat format_;
  double tolerance_px_;
  double strength_px_ = 0;       ///< the bead's own; zero if it could not be made out
  PointPx position_;             ///< where the bead belonged when the others were last counted
  PointPx view_centre_;          ///< of that count
  std::vector<PointPx> others_;  ///< where they were
};

}  // namespace beadtrack
