#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "core/progress.h"
#include "stages/compute/blocks.h"

namespace beadtrack {

/// Borrowed voxels without padding, x fastest, in the host's memory or that of the Compute's GPU.
template <class Real>
struct VolumeView {
  Grid size;
  const Real* voxels = nullptr;
};

/// Owned voxels on the host. A stack's frames are its z slices.
template <class Real = float>
struct Volume {
  Grid size;
  std::vector<Real> voxels;

  Volume() = default;
  explicit Volume(const Grid& grid) : size(grid), voxels(grid.count()) {}
  [[nodiscard]] VolumeView<Real> view() const { return {size, voxels.empty() ? nullptr : voxels.data()}; }
};

template <class To, class From>
Volume<To> run_in_precision(Volume<From> volume) {
  if constexpr (std::is_same_v<To, From>) {
    return volume;
  } else {
    Volume<To> converted;
    converted.size = volume.size;
    converted.voxels.assign(volume.voxels.begin(), volume.voxels.end());
    return converted;
  }
}

/// One where a value is not zero. Throws for NaN.
Volume<std::uint8_t> make_mask_from(const Volume<float>& values);

/// 1280 cubed fits.
inline constexpr std::size_t max_voxels = (std::size_t{1} << 31U) - 1;

/// "WIDTH x HEIGHT x DEPTH".
std::string to_string(const Grid& size);
/// Throws if it is empty or has more than `max_voxels`.
void validate(const Grid& size);

}  // namespace beadtrack
