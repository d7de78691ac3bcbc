#include "stages/volume.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace beadtrack {

Volume<std::uint8_t> make_mask_from(const Volume<float>& values) {
  if (std::ranges::any_of(values.voxels, [](float value) { return std::isnan(value); })) {
    throw Error("the mask holds NaN, which is neither inside nor outside");
  }
  Volume<std::uint8_t> mask(values.size);
  std::ranges::transform(values.voxels, mask.voxels.begin(), [](float value) { return value != 0; });
  return mask;
}

std::string to_string(const Grid& size) { return fmt::format("{} x {} x {}", size.width, size.height, size.depth); }

void validate(const Grid& size) {
  if (size.depth < 1 || size.height < 1 || size.width < 1) {
    throw Error("a volume of {} is empty", to_string(size));
  }
  if (1.0 * size.depth * size.height * size.width > max_voxels) {
    throw Error("a volume of {} has more than the {} voxels that one may have", to_string(size), max_voxels);
  }
}

}  // namespace beadtrack
