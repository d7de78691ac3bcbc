#pragma once

// Finds and repairs contaminated pixels. docs/alignment.md has the rules. Every array is dense, and may lie on the
// host or on the Compute's GPU. The calls wait for their work.

#include <cstdint>
#include <optional>

#include "core/image.h"
#include "stages/compute.h"

namespace beadtrack {

inline constexpr int max_repair_radius_px = 16;

struct StillImageFormat {
  ImageFormat plane{};
  int channels = 1;  ///< 1, or 3 for interleaved red, green and blue

  [[nodiscard]] std::size_t get_byte_count() const { return plane.bytes() * channels; }
};

struct RepairSettings {
  /// Windows are 2 * radius + 1 pixels wide. A border of this width is neither tested nor changed.
  int radius_px = 1;
  /// A pixel is flagged unless two others in its window lie at a squared colour distance below this. By default it
  /// comes from the image's noise, and pixels that fit the shape of their surroundings are spared.
  std::optional<double> threshold{};
};

/// Throws an Error that names the field and its range.
void validate(const RepairSettings& settings);

struct RepairReport {
  std::uint64_t flagged = 0;
  std::uint64_t repaired = 0;  ///< the flagged pixels with an unflagged one in their window
  double threshold = 0;        ///< the one that was used
};

/// Sets a byte of `flags` for each pixel: 1 if it is contaminated, and otherwise 0.
RepairReport find_contaminated_pixels(Compute& compute, const StillImageFormat& format, const void* pixels,
                                      std::uint8_t* flags, const RepairSettings& settings = {});

/// Replaces each contaminated pixel, in place, by the mean of the others in its window. `flags` may be null.
RepairReport repair_pixels(Compute& compute, const StillImageFormat& format, void* pixels,
                           const RepairSettings& settings = {}, std::uint8_t* flags = nullptr);

/// Over all channels, without a border of `border_px`. Throws if that leaves nothing.
double mean_squared_error(Compute& compute, const StillImageFormat& format, const void* first, const void* second,
                          int border_px = 0);

}  // namespace beadtrack
