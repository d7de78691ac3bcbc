#pragma once

#include <span>

#include "stages/align/pyramids.h"

namespace beadtrack {

/// A pose that may carry a reference onto an image. A mirror image is a reference of its own here.
struct Candidate {
  int image = 0;
  int reference = 0;
  double angle_rad = 0;
  double x_px = 0;
  double y_px = 0;
  double score = 0;
};

/// Gauss-Newton on each level from the search's down, and then the score on all pixels, which is NaN if too few
/// overlap.
void refine(Compute& compute, const AlignLayout& layout, const Pyramids& images, const Pyramids& references,
            std::span<Candidate> candidates);

}  // namespace beadtrack
