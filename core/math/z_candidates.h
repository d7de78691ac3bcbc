#pragma once

// Rings may look alike at several z. Each peak of the planes' scores that comes near the best is refined.

#include "core/math/classify.h"

namespace beadtrack::inline BT_ISA {

namespace candidate_limits {

inline constexpr double min_score_fraction = 0.75;       ///< of the best plane's
inline constexpr double min_later_score_fraction = 0.5;  ///< once the rings are known to repeat
inline constexpr int max_count = 6;
inline constexpr double min_separation_sigmas = 5;
inline constexpr double min_separation_intervals = 0.5;
/// By which the best z must beat the next. Noise then prefers the wrong one less often than a 7-sigma event.
inline constexpr double min_chi_square_gap = 50;

}  // namespace candidate_limits

/// The plane of the highest local maximum of `space.scores` below that of plane `previous`; -1 if none reaches `floor`.
template <class Group>
BT_FUNCTION int find_next_peak(Context<Group>& c, int previous, RealOf<Group> floor) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const Real* scores = c.space.scores;
  const Lanes last(Real(c.table->planes - 1));
  const Lanes ceiling(scores[previous]);
  const auto get_peak_score = [&](int plane) BT_LAMBDA {
    const Lanes index = c.group.ramp(plane);
    const Lanes score = c.group.load(scores + plane);
    // The workspace continues on both sides of the scores.
    const Lanes beside = max(select(index > Lanes(0), c.group.load(scores + plane - 1), score),
                             select(index < last, c.group.load(scores + plane + 1), score));
    return select(score >= beside, select(score < ceiling, score, Lanes(Real(-1e30))), Lanes(Real(-1e30)));
  };
  Lanes best(Real(-1e30));
  c.group.for_lanes(c.table->planes, [&](int plane) BT_LAMBDA { best = max(get_peak_score(plane), best); });
  const Real peak = c.group.reduce_max(best);
  if (!(peak > floor)) {
    return -1;
  }
  Lanes where(0);
  c.group.for_lanes(c.table->planes, [&](int plane) BT_LAMBDA {
    where = max(select(get_peak_score(plane) >= Lanes(peak), c.group.ramp(plane), Lanes(0)), where);
  });
  return static_cast<int>(c.group.reduce_max(where));
}

/// Compares the fits from successive peaks. It keeps no fit, which would cost GPU registers: the best is repeated.
template <class Real>
struct ZCandidates {
  // Packed, since the GPU keeps them in registers throughout each fit.
  std::int64_t plane : 16 = -1;       ///< to start from; -1 for the best-scoring one
  std::int64_t next_plane : 16 = -1;  ///< the peak after `plane`, or -1
  std::int64_t count : 16 = 0;
  std::int64_t best_plane : 16 = -1;
  Real best_z = 0;
  Real best_variance = Real(1e30);
  Real second_best_variance = Real(1e30);  ///< the lowest at another z

  /// Takes the fit from `plane`. Returns whether another fit is needed, from the new `plane`.
  BT_INLINE bool advance(const ClassifiedFit<Real>& classified) {
    using namespace candidate_limits;
    if (count < 0 || (count == 0 && next_plane < 0)) {
      return false;
    }
    const Real z = classified.fit.parameters[at_z];
    const Real variance = classified.first_variance;
    const bool distinct =
        abs(z - best_z) > max(Real(min_separation_sigmas) * classified.fit.sigma[at_z], Real(min_separation_intervals));
    if (distinct) {
      second_best_variance = min(max(variance, best_variance), second_best_variance);
    }
    if (count == 0 || (distinct && variance < best_variance)) {
      best_plane = plane;
      best_z = z;
      best_variance = variance;
    }
    if (++count < max_count && next_plane >= 0) {
      plane = next_plane;
      return true;
    }
    count = -1;
    const bool repeats = plane != best_plane;
    plane = best_plane;
    return repeats;
  }

  /// What the model leaves unexplained is correlated, and so can favour either z by more than noise can.
  [[nodiscard]] BT_INLINE bool is_ambiguous(const ClassifiedFit<Real>& best) const {
    const Real noise = Real(fit_limits::noise_variance_ratio) * best.noise_variance;
    const Real excess = max(best.fit.variance - noise, Real(0));
    return count < 0 && second_best_variance - best_variance <
                            Real(candidate_limits::min_chi_square_gap) *
                                (best.fit.variance + Real(status_limits::correlated_pixel_count) * excess) /
                                best.fit.pixel_count;
  }
};

}  // namespace beadtrack::inline BT_ISA
