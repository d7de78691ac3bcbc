#pragma once

// From the samples that image files store to the three pixel types.

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/pixel_type.h"

namespace beadtrack {

enum class SampleKind : std::uint8_t { unsigned_integer, signed_integer, floating_point };

/// Samples of 8, 16, 32 and 64 bits are in the host's byte order. Others are packed, highest bit first.
struct SampleCoding {
  SampleKind kind = SampleKind::unsigned_integer;
  int bits = 8;

  [[nodiscard]] bool is_supported() const;
  /// The smallest type that keeps the values.
  [[nodiscard]] PixelType get_pixel_type() const;
  /// Whether the samples are pixels as they stand.
  [[nodiscard]] bool is_native() const;
};

/// The coding that is native for this type.
inline SampleCoding get_coding_of(PixelType type) {
  return {type == PixelType::f32 ? SampleKind::floating_point : SampleKind::unsigned_integer,
          8 * get_bytes_per_pixel(type)};
}

/// Pixel x has its sample at number `first + x * stride` of `row`.
struct Channel {
  const std::byte* row = nullptr;
  int first = 0;
  int stride = 1;
};

/// Of each sample of 1, 2 or 4 bytes.
void reverse_byte_order(std::span<std::byte> samples, int sample_bytes);

/// The value is the number of samples in a pixel.
enum class Colours : std::uint8_t { grey = 1, rgb = 3 };

/// Writes `width` pixels: in grey the mean of one or three channels, and in RGB the three channels side by side.
void convert_row(SampleCoding coding, std::span<const Channel> channels, int width, std::byte* destination,
                 Colours colours = Colours::grey);

}  // namespace beadtrack
