#pragma once

// Resampling by a pose: bilinear, with reflected borders. All throw if the pose is not finite.

#include <span>
#include <vector>

#include "core/image.h"
#include "stages/align/aligner.h"

namespace beadtrack {

/// The reference, carried onto the image. It keeps its pixel type, so integers are rounded.
Image warp(const ImageView& reference, const Pose& pose);
/// The image, carried back onto the reference: the aligned image. It keeps its pixel type.
Image unwarp(const ImageView& image, const Pose& pose);

/// For each reference, the mean of the images that matched it, carried back onto it and weighted by their scores.
class ClassAverages {
 public:
  ClassAverages(int references, int width, int height);

  /// Adds `images[match.image]` for each match that is ok and has a positive score.
  void add(std::span<const ImageView> images, std::span<const Match> matches, int threads = 0);
  /// How many matches went into a class.
  [[nodiscard]] std::size_t get_members(int reference) const { return classes_.at(reference).members; }
  /// Floats, which are NaN where no image reached: reflected borders do not count here.
  [[nodiscard]] Image get_average(int reference) const;

 private:
  struct Class {
    std::size_t members = 0;
    std::vector<double> sums;
    std::vector<double> weights;
  };

  ImageFormat format_;
  std::vector<Class> classes_;
};

}  // namespace beadtrack
