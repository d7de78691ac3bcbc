#pragma once

#include <span>
#include <vector>

#include "stages/align/layout.h"

namespace beadtrack {

/// Images at each level of a layout, masked, with a mean of zero and a range of one.
class Pyramids {
 public:
  Pyramids(Compute& compute, const AlignLayout& layout, std::size_t capacity);

  /// Fills the pyramids from `first` on. `mask` is an `AlignLayout::mask_level` in the Compute's memory. Returns for
  /// each image whether it varies within the mask.
  std::vector<bool> load(std::span<const ImageView> images, const float* mask, std::size_t first = 0);
  [[nodiscard]] const float* operator[](std::size_t index) const {
    return floats_.data() + index * layout_.pyramid_floats;
  }

 private:
  /// Copies to `raw` those that the Compute cannot access.
  std::vector<LoadTask::Job> get_stage(std::span<const ImageView> images, const float* mask, Buffer<std::byte>& raw);

  Compute& compute_;
  const AlignLayout& layout_;
  Buffer<float> floats_;
};

}  // namespace beadtrack
