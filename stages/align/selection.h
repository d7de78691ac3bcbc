#pragma once

// Which of an image's candidates are refined, and which are kept.

#include <vector>

#include "stages/align/refine.h"

namespace beadtrack {

/// The angle between two, 0 to pi.
double compute_angle_between(double a_rad, double b_rad);

/// Sorts them, the best first, and drops repeats, those without a score, and those far below their reference's best.
/// Returns how many at the front could be among the best after refinement.
std::size_t select_candidates(const AlignLayout& layout, std::vector<Candidate>& candidates);

/// Of refined candidates within the longest shift: the best of each reference, the best first, up to `keep_best`.
std::vector<Candidate> select_best_candidates(const AlignLayout& layout, std::vector<Candidate> refined);

}  // namespace beadtrack
