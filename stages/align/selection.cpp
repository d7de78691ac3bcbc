#include "stages/align/selection.h"

#include <cmath>
#include <numbers>

namespace beadtrack {
namespace {

/// What refinement can add to a search's score, beyond what it adds to its competing peaks'.
constexpr double search_score_margin = 0.1;

bool is_same_angle(const AlignLayout& layout, const Candidate& a, const Candidate& b) {
  return compute_angle_between(a.angle_rad, b.angle_rad) * layout.radius_px < 1.5 * layout.search().binning;
}

bool is_same_pose(const AlignLayout& layout, const Candidate& a, const Candidate& b) {
  return is_same_angle(layout, a, b) && std::hypot(a.x_px - b.x_px, a.y_px - b.y_px) < layout.search().binning;
}

void sort_by_score(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, std::ranges::greater(), &Candidate::score);
}

void group_by_reference(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, [](const Candidate& a, const Candidate& b) {
    return a.reference != b.reference ? a.reference < b.reference : a.score > b.score;
  });
}

/// A periodic image fits several shifts, whose scores differ only by their noise. The shortest is then the likeliest.
bool is_shorter_and_as_good(const AlignLayout& layout, const Candidate& competitor, const Candidate& best) {
  const double noise = 0.002 + 0.15 * best.score * (1 - best.score);
  return competitor.score > best.score - noise && is_same_angle(layout, competitor, best) &&
         !is_same_pose(layout, competitor, best) &&
         std::hypot(competitor.x_px, competitor.y_px) < std::hypot(best.x_px, best.y_px);
}

}  // namespace

double compute_angle_between(double a_rad, double b_rad) {
  return std::abs(std::remainder(a_rad - b_rad, 2 * std::numbers::pi));
}

std::size_t select_candidates(const AlignLayout& layout, std::vector<Candidate>& candidates) {
  std::erase_if(candidates, [](const Candidate& candidate) { return std::isnan(candidate.score); });
  group_by_reference(candidates);
  std::vector<Candidate> distinct;
  std::vector<double> bests;
  std::size_t group = 0;
  for (const Candidate& candidate : candidates) {
    if (distinct.empty() || distinct[group].reference != candidate.reference) {
      group = distinct.size();
      bests.push_back(candidate.score);
    }
    if (candidate.score >= bests.back() - search_score_margin &&
        std::ranges::none_of(std::span(distinct).subspan(group),
                             [&](const Candidate& kept) { return is_same_pose(layout, kept, candidate); })) {
      distinct.push_back(candidate);
    }
  }
  candidates = std::move(distinct);
  sort_by_score(candidates);
  const std::size_t keep = layout.settings.keep_best;
  if (bests.size() <= keep) {
    return candidates.size();
  }
  std::ranges::sort(bests, std::ranges::greater());
  return std::ranges::count_if(candidates, [minimum = bests[keep - 1] - search_score_margin](
                                               const Candidate& candidate) { return candidate.score >= minimum; });
}

std::vector<Candidate> select_best_candidates(const AlignLayout& layout, std::vector<Candidate> refined) {
  std::erase_if(refined, [](const Candidate& candidate) { return std::isnan(candidate.score); });
  group_by_reference(refined);
  std::vector<Candidate> kept;
  for (const Candidate& candidate : refined) {
    if (kept.empty() || kept.back().reference != candidate.reference) {
      kept.push_back(candidate);
    } else if (is_shorter_and_as_good(layout, candidate, kept.back())) {
      kept.back() = candidate;
    }
  }
  // A true shift of just the longest is measured as a little more half of the time.
  std::erase_if(kept,
                [&](const Candidate& pose) { return std::hypot(pose.x_px, pose.y_px) > layout.max_shift_px + 0.5; });
  sort_by_score(kept);
  kept.resize(std::min<std::size_t>(kept.size(), layout.settings.keep_best));
  return kept;
}

}  // namespace beadtrack
