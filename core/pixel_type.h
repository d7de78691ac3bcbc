#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/math/portable.h"

namespace beadtrack {

enum class PixelType : std::uint8_t { u8, u16, f32 };

BT_INLINE constexpr int get_bytes_per_pixel(PixelType type) { return 1 << static_cast<int>(type); }

/// Calls `function` with a zero of the C++ type behind `type`.
template <class Function>
BT_INLINE void with_pixel_type(PixelType type, const Function& function) {
  if (type == PixelType::u8) {
    function(std::uint8_t{});
  } else if (type == PixelType::u16) {
    function(std::uint16_t{});
  } else {
    function(float{});
  }
}

/// Rows may start at any address.
template <class Pixel>
BT_INLINE Pixel read_pixel(const std::byte* row, int x) {
  Pixel pixel;
  std::memcpy(&pixel, row + x * sizeof(Pixel), sizeof(Pixel));
  return pixel;
}

}  // namespace beadtrack
