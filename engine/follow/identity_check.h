#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/lookup_table.h"
#include "core/point_grid.h"
#include "engine/follow/frame_observation.h"

namespace beadtrack {

/// Decides whether each result is of the bead whose id it carries, and makes it `lost` if not. A bead's identity rests
/// on its anchor within the constellation of beads, its usual range of motion, and how well its table usually fits. It
/// sees only results, so `retrack` decides as the live run did. docs/finding-beads.md has the rules.
class IdentityCheck {
 public:
  /// The longest time for which a disturbance withholds results that agree with their anchors.
  static constexpr int hold_frames = 32;

  explicit IdentityCheck(int roi_px) : roi_px_(roi_px) {}

  /// A bead with an index into the previous list keeps that bead's state.
  void set_beads(std::span<const Bead> beads, std::span<const std::optional<std::size_t>> previous_indices);
  /// The results of each tracked frame, in order. The observation is in their coordinates.
  FrameObservation check_results(std::span<Result> results);

 private:
  /// Positions are relative to the constellation: less `drift_`.
  struct Identity {
    PointPx anchor;         ///< the mean position
    PointPx last;           ///< the last accepted position
    PointPx velocity{};     ///< per frame
    double range_px2 = 0;   ///< the mean square distance from the anchor
    double step_px2 = 0;    ///< the mean square step
    double residual = 0;    ///< the mean of Result::residual
    int sample_count = 0;   ///< of those means; zero until the bead is first seen
    bool trusted = false;   ///< accepted in the last frame that was not withheld
    bool intruded = false;  ///< something else was in its region in the last accepted frame, or since
    // Since the last accepted frame.
    int absent_frames = 0;
    bool met_listed_bead = false;
    PointPx carried{};    ///< the motion of the only other bead in view
    double slack_px = 0;  ///< allows for drift while no bead is in view
  };
  struct Census {
    int detected = 0;
    int agreeing = 0;  ///< detected near where they belong
    int trusted = 0;
    int trusted_agreeing = 0;
    int vanished = 0;  ///< trusted, but not detected
    int stepped = 0;   ///< trusted, and detected after an unusual step or with an unusual residual
  };
  enum class Verdict : std::uint8_t { absent, continuous, returned, overlapped, rejected, duplicate };

  [[nodiscard]] PointPx estimate_drift(std::span<const PointPx> positions);
  [[nodiscard]] Census take_census(std::span<const Result> results, PointPx drift) const;
  bool update_hold(const Census& census);
  [[nodiscard]] Verdict classify_position(const Identity& bead, PointPx position, float residual) const;
  [[nodiscard]] PointGrid map_last_positions() const;
  void find_overlaps(std::span<const Result> results, std::span<Verdict> verdicts) const;
  void find_encounters();
  void resolve_claims(std::span<const PointPx> positions, std::span<Verdict> verdicts);
  void update_identities(std::span<const Result> results, std::span<const Verdict> verdicts, bool withheld);

  int roi_px_;
  std::vector<Identity> beads_;
  PointPx drift_;
  int held_frames_ = 0;
  std::uint64_t frame_count_ = 0;
  /// Where the beads were when all pairs were last compared; empty if some were close then.
  std::vector<PointPx> separated_at_;
  std::vector<double> x_votes_;
  std::vector<double> y_votes_;
};

}  // namespace beadtrack
