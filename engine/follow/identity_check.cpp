#include "engine/follow/identity_check.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr int anchor_memory_frames = 1024;
constexpr int step_memory_frames = 32;
constexpr std::size_t max_drift_votes = 31;

// A position is near an anchor within this many RMS ranges, and continues a trace within this many RMS steps.
constexpr double max_ranges = 3.5;
constexpr double max_steps = 5;
constexpr double min_tolerance_px = 3;
constexpr double min_unusual_step_px = 0.5;
constexpr double blind_drift_px_per_frame = 0.002;
// Multiples of a bead's usual residual.
constexpr double intruded_residual_ratio = 1.3;
constexpr double foreign_residual_ratio = 2;
/// The time that a search needs. Only so soon after it vanished may a bead turn up outside its range.
constexpr int max_search_frames = 16;
constexpr double encounter_regions = 0.6;
/// Two results this close are of one bead.
constexpr double same_bead_px = 2;

constexpr PointPx no_position{NAN, NAN};

PointPx get_result_position(const Result& result) { return {result.x_px, result.y_px}; }

bool is_within(PointPx offset, double floor_px, double factor, double mean_square_px2) {
  return offset.get_squared_length() <= std::max(floor_px * floor_px, factor * factor * mean_square_px2);
}

void withhold_result(Result& result, Status status) {
  result.x_px = result.y_px = result.z_um = NAN;
  result.sigma_x_px = result.sigma_y_px = result.sigma_z_um = NAN;
  result.status = status;
}

}  // namespace

void IdentityCheck::set_beads(std::span<const Bead> beads,
                              std::span<const std::optional<std::size_t>> previous_indices) {
  std::vector<Identity> identities;
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const PointPx listed = PointPx{beads[i].x_px, beads[i].y_px} - drift_;
    identities.push_back(previous_indices[i] ? beads_[*previous_indices[i]] : Identity{listed, listed});
  }
  beads_ = std::move(identities);
  separated_at_.clear();
}

FrameObservation IdentityCheck::check_results(std::span<Result> results) {
  FrameObservation observation{std::vector<PointPx>(results.size())};
  std::ranges::transform(results, observation.positions.begin(), get_result_position);
  PointPx drift = estimate_drift(observation.positions);
  Census census = take_census(results, drift);
  if (!drift.within(min_tolerance_px, drift_) && (census.agreeing < 2 || 2 * census.agreeing <= census.detected)) {
    drift = drift_;
    census = take_census(results, drift);
  }
  const bool withheld = update_hold(census);
  std::vector<Verdict> verdicts(results.size(), Verdict::absent);
  if (!withheld) {
    drift_ = drift;
    for (std::size_t i = 0; i < results.size(); ++i) {
      verdicts[i] = classify_position(beads_[i], observation.positions[i] - drift_, results[i].residual);
    }
    resolve_claims(observation.positions, verdicts);
    find_overlaps(results, verdicts);
  }
  update_identities(results, verdicts, withheld);

  const bool recalls_overdue = ++frame_count_ % max_search_frames == 0;
  if (recalls_overdue) {
    find_encounters();
  }

  for (std::size_t i = 0; i < results.size(); ++i) {
    const Identity& bead = beads_[i];
    if (bead.absent_frames > 0 && std::isfinite(results[i].x_px)) {
      withhold_result(results[i], verdicts[i] == Verdict::overlapped ? Status::poor_fit : Status::lost);
    }
    if (verdicts[i] >= Verdict::rejected ||
        (recalls_overdue && bead.met_listed_bead && bead.absent_frames >= max_search_frames)) {
      observation.recalls.push_back({i, bead.anchor + drift_, bead.met_listed_bead});
    }
    if (withheld || census.detected == 0) {
      observation.anchors.push_back(bead.anchor + drift_);
    }
  }
  return observation;
}

PointGrid IdentityCheck::map_last_positions() const {
  std::vector<PointPx> positions(beads_.size());
  std::ranges::transform(beads_, positions.begin(), [this](const Identity& bead) { return bead.last + drift_; });
  return {positions, 1.0 * roi_px_};
}

/// With a borrowed table or none, one frame cannot tell a neighbour's rings from the bead's own asymmetry.
void IdentityCheck::find_overlaps(std::span<const Result> results, std::span<Verdict> verdicts) const {
  std::optional<PointGrid> grid;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool accepted = verdicts[i] == Verdict::continuous || verdicts[i] == Verdict::returned;
    if (accepted && beads_[i].sample_count > 0 &&
        results[i].residual > foreign_residual_ratio * std::max(beads_[i].residual, 1.0)) {
      if (!grid) {
        grid = map_last_positions();
      }
      if (grid->has_point_near(get_result_position(results[i]), encounter_regions * roi_px_,
                               [i](std::size_t other) { return other != i; })) {
        verdicts[i] = Verdict::overlapped;
      }
    }
  }
}

/// Marks the beads that a search has not found in time, and that vanished beside another.
void IdentityCheck::find_encounters() {
  const auto is_overdue = [](const Identity& bead) {
    return bead.absent_frames >= max_search_frames && bead.absent_frames < 4 * max_search_frames &&
           bead.sample_count > 0;
  };
  if (std::ranges::none_of(beads_, is_overdue)) {
    return;
  }
  const PointGrid grid = map_last_positions();
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    beads_[i].met_listed_bead |=
        is_overdue(beads_[i]) && grid.has_point_near(beads_[i].last + drift_, encounter_regions * roi_px_,
                                                     [i](std::size_t other) { return other != i; });
  }
}

/// The median offset of the beads from their anchors. It takes two of them.
PointPx IdentityCheck::estimate_drift(std::span<const PointPx> positions) {
  const auto detected_count = static_cast<std::size_t>(
      std::ranges::count_if(positions, [](PointPx position) { return std::isfinite(position.x); }));
  if (detected_count < 2) {
    return drift_;
  }
  x_votes_.clear();
  y_votes_.clear();
  const std::size_t stride = (detected_count + max_drift_votes - 1) / max_drift_votes;
  for (std::size_t i = 0, skip = 0; i < positions.size(); ++i) {
    if (std::isfinite(positions[i].x) && skip-- == 0) {
      skip = stride - 1;
      x_votes_.push_back(positions[i].x - drift_.x - beads_[i].anchor.x);
      y_votes_.push_back(positions[i].y - drift_.y - beads_[i].anchor.y);
    }
  }
  return drift_ + PointPx{compute_median_vote(x_votes_), compute_median_vote(y_votes_)};
}

IdentityCheck::Census IdentityCheck::take_census(std::span<const Result> results, PointPx drift) const {
  Census census;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Identity& bead = beads_[i];
    const PointPx position = get_result_position(results[i]) - drift;
    const bool detected = std::isfinite(position.x);
    const double floor_px = roi_px_ / (bead.sample_count > 0 ? 8.0 : 4.0);
    const bool agrees = is_within(position - bead.last, floor_px, max_steps, bead.step_px2) ||
                        is_within(position - bead.anchor, floor_px, max_ranges, bead.range_px2);
    census.detected += detected ? 1 : 0;
    census.agreeing += agrees ? 1 : 0;
    if (bead.trusted) {
      const bool usual = is_within(position - bead.last, min_unusual_step_px, max_steps, bead.step_px2) &&
                         !(results[i].residual > foreign_residual_ratio * bead.residual);
      ++census.trusted;
      census.trusted_agreeing += agrees ? 1 : 0;
      census.vanished += detected ? 0 : 1;
      census.stepped += detected && !usual && bead.sample_count >= step_memory_frames / 2 ? 1 : 0;
    }
  }
  return census;
}

/// Whether the sample may have jumped, so that what the regions see may be neighbours.
bool IdentityCheck::update_hold(const Census& census) {
  const bool majority_gone = census.vanished > 0 && census.trusted - census.trusted_agreeing >= 2 &&
                             5 * census.trusted_agreeing <= 3 * census.trusted;
  const bool survivors_stepped = census.vanished > 0 && 2 * census.stepped > census.trusted - census.vanished;
  const int disagreeing = census.detected - census.agreeing;
  const bool other_field = disagreeing >= 4 && disagreeing > 2 * census.agreeing &&
                           10 * census.detected < 9 * (census.trusted > 0 ? census.trusted : std::ssize(beads_));
  const bool holds = other_field || held_frames_ < (majority_gone       ? hold_frames
                                                    : survivors_stepped ? max_search_frames
                                                                        : 0);
  // A dark frame tells nothing, and the follower's time starts when there is something to see.
  held_frames_ = holds ? std::min(held_frames_ + (census.detected > 0 ? 1 : 0), hold_frames) : 0;
  return holds;
}

IdentityCheck::Verdict IdentityCheck::classify_position(const Identity& bead, PointPx position, float residual) const {
  if (std::isnan(position.x)) {
    return Verdict::absent;
  }
  if (bead.sample_count == 0) {
    return Verdict::returned;
  }
  const bool undisturbed = !bead.intruded && !(residual > intruded_residual_ratio * bead.residual);
  if (bead.absent_frames == 0 && is_within(position - bead.last, min_tolerance_px, max_steps, bead.step_px2)) {
    return Verdict::continuous;
  }
  if (undisturbed && bead.absent_frames <= max_search_frames) {
    return Verdict::returned;
  }
  // A flow that stood out from the bead's steps may have gone on, or turned.
  const bool flows =
      bead.velocity.length() >
      0.02 + 3 * std::sqrt(std::max(bead.step_px2 - bead.velocity.get_squared_length(), 0.0) / step_memory_frames);
  const double floor_px = min_tolerance_px + bead.slack_px;
  const double max_step_px = floor_px + (flows ? 1.5 * bead.velocity.length() * (bead.absent_frames + 1) : 0);
  const auto is_in_range = [&](PointPx shifted) {
    return is_within(shifted - bead.anchor, floor_px, max_ranges, bead.range_px2) ||
           is_within(shifted - bead.last, max_step_px, max_steps, bead.step_px2);
  };
  const bool fits_table = !(residual > foreign_residual_ratio * std::max(bead.residual, 1.0));
  return fits_table && (is_in_range(position) || is_in_range(position - bead.carried)) ? Verdict::returned
                                                                                       : Verdict::rejected;
}

/// No two ids claim one bead, and a bead that returns does not take what another's anchor explains better.
void IdentityCheck::resolve_claims(std::span<const PointPx> positions, std::span<Verdict> verdicts) {
  const auto is_accepted = [&](std::size_t i) {
    return verdicts[i] == Verdict::continuous || verdicts[i] == Verdict::returned;
  };
  bool separated = separated_at_.size() == beads_.size() && std::ranges::count(verdicts, Verdict::rejected) == 0;
  for (std::size_t i = 0; separated && i < beads_.size(); ++i) {
    separated = !is_accepted(i) || (positions[i] - drift_).within(roi_px_ / 8.0, separated_at_[i]);
  }
  if (separated) {
    return;
  }
  std::vector<PointPx> claimed(beads_.size());
  std::vector<PointPx> anchors(beads_.size());
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    claimed[i] = is_accepted(i) ? positions[i] : no_position;
    anchors[i] = beads_[i].anchor + drift_;
  }
  // The negative log-likelihood of a position, for a normal distribution about the anchor.
  const auto get_cost = [&](std::size_t i, PointPx position) {
    const double range_px2 = std::max(beads_[i].range_px2, 1.0);
    return (position - anchors[i]).get_squared_length() / range_px2 + std::log(range_px2);
  };
  const PointGrid claims(claimed, roi_px_);
  const PointGrid homes(anchors, roi_px_);
  const std::vector<Verdict> before(verdicts.begin(), verdicts.end());
  bool crowded = false;
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    const auto is_other = [i](std::size_t other) { return other != i; };
    const auto outranks = [&](std::size_t other) {
      return std::tuple(before[other], get_cost(other, claimed[other]), other) <
             std::tuple(before[i], get_cost(i, claimed[i]), i);
    };
    const auto explains_better = [&](std::size_t other) {
      return other != i && beads_[other].sample_count > 0 && get_cost(other, claimed[i]) < get_cost(i, claimed[i]);
    };
    if (before[i] == Verdict::rejected && claims.has_point_near(positions[i], same_bead_px)) {
      verdicts[i] = Verdict::duplicate;
    }
    if (std::isnan(claimed[i].x)) {
      continue;
    }
    if (claims.has_point_near(claimed[i], same_bead_px, outranks) ||
        (before[i] == Verdict::returned && beads_[i].sample_count > 0 &&
         homes.has_point_near(claimed[i], roi_px_ / 4.0, explains_better))) {
      verdicts[i] = Verdict::duplicate;
      crowded = true;
    } else {
      crowded = crowded || claims.has_point_near(claimed[i], roi_px_ / 3.0, is_other);
    }
  }
  std::ranges::transform(claimed, claimed.begin(), [this](PointPx position) { return position - drift_; });
  separated_at_ = crowded ? std::vector<PointPx>() : std::move(claimed);
}

void IdentityCheck::update_identities(std::span<const Result> results, std::span<const Verdict> verdicts,
                                      bool withheld) {
  int accepted_count = 0;
  PointPx last_step;
  for (std::size_t i = 0; i < results.size(); ++i) {
    Identity& bead = beads_[i];
    if (verdicts[i] != Verdict::continuous && verdicts[i] != Verdict::returned) {
      bead.absent_frames = std::min(bead.absent_frames, std::numeric_limits<int>::max() - 2) + 1;
      bead.trusted = bead.trusted && withheld;
      bead.met_listed_bead |= verdicts[i] == Verdict::overlapped || verdicts[i] == Verdict::duplicate;
      bead.intruded |= results[i].status == Status::poor_fit || verdicts[i] != Verdict::absent;
      continue;
    }
    ++accepted_count;
    const PointPx position = get_result_position(results[i]) - drift_;
    const double residual = std::isfinite(results[i].residual) ? results[i].residual : bead.residual;
    bead.intruded = bead.sample_count > 0 && residual > intruded_residual_ratio * bead.residual;
    bead.sample_count = std::min(bead.sample_count + 1, anchor_memory_frames);
    const double weight = 1.0 / bead.sample_count;
    const double step_weight = std::max(weight, 1.0 / step_memory_frames);
    last_step = bead.absent_frames == 0 && bead.sample_count > 1 ? position - bead.last : PointPx{};
    if (bead.absent_frames == 0) {
      bead.velocity += step_weight * (last_step - bead.velocity);
      bead.step_px2 += step_weight * (last_step.get_squared_length() - bead.step_px2);
    } else {
      bead.absent_frames = 0;
      bead.met_listed_bead = false;
      bead.carried = {};
      bead.slack_px = 0;
    }
    const PointPx offset = position - bead.anchor;
    bead.anchor += weight * offset;
    bead.range_px2 = (1 - weight) * (bead.range_px2 + weight * offset.get_squared_length());
    bead.residual += weight * (residual - bead.residual);
    bead.last = position;
    bead.trusted = true;
  }
  for (std::size_t i = 0; accepted_count < 2 && i < beads_.size(); ++i) {
    if (beads_[i].absent_frames > 0) {
      beads_[i].carried += last_step;
      beads_[i].slack_px += accepted_count == 0 ? blind_drift_px_per_frame : 0;
    }
  }
}

}  // namespace beadtrack
