#pragma once

#include <optional>

#include "stages/align/angle_search.h"
#include "stages/align/refine.h"
#include "stages/align/shift_search.h"

namespace beadtrack {

/// The references and then, if wanted, their mirror images, prepared once for all Matchers.
struct ReferenceSet {
  int originals;
  int count;
  Buffer<float> mask;
  Pyramids pyramids;
  ShiftSearch::Prepared shifts{};
  AngleSearch::Rings rings{};
  AngleSearch::Rings grid_rings{};
};

/// Takes batches of images through the search and the refinement, on a Compute of its own.
class Matcher {
 public:
  Matcher(const ComputeSettings& settings, const AlignLayout& layout);

  /// Of the Compute's memory, for each image of a batch.
  [[nodiscard]] static std::size_t get_bytes_per_image(const AlignLayout& layout);
  [[nodiscard]] const Compute& compute() const { return compute_; }
  /// It must not outlive this Matcher. Throws if a reference is constant.
  [[nodiscard]] ReferenceSet prepare(std::span<const ImageView> references);
  /// The matches' `image` counts from `first`.
  std::vector<Match> match(std::span<const ImageView> images, std::size_t first, const ReferenceSet& references);

 private:
  /// A candidate, and the shift nearest to zero that suits its angle almost as well.
  struct Chain {
    Candidate best;
    ShiftPeak nearest{};
  };

  std::vector<Chain> search(std::span<const int> images, std::size_t loaded, const ReferenceSet& references);
  /// Gives each the best shift for its angle.
  void find_shifts(std::span<Chain> chains, const ReferenceSet& references);
  void alternate_searches(std::span<Chain> chains, const ReferenceSet& references);

  const AlignLayout& layout_;
  Compute compute_;
  ShiftSearch shifts_;
  std::optional<AngleSearch> angles_;
  std::optional<AngleSearch> grid_;
  std::size_t capacity_ = 0;
  std::optional<Pyramids> pyramids_;
  ShiftSearch::Prepared prepared_;
};

}  // namespace beadtrack
