#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/image.h"

namespace beadtrack {

enum class Packing : std::uint8_t {
  none,            ///< whole bytes, little-endian
  lowest_first,    ///< a stream of bits: 0xABC, 0x123 are BC 3A 12
  shared_nibbles,  ///< the high bytes of two pixels lie about their low nibbles: 0xABC, 0x123 are AB 3C 12
};

/// How a camera sends its pixels.
struct PixelFormat {
  std::string_view name;
  int bits;
  Packing packing;

  /// After unpacking.
  [[nodiscard]] PixelType get_type() const { return bits == 8 ? PixelType::u8 : PixelType::u16; }
  /// As sent.
  [[nodiscard]] int get_bits_per_pixel() const {
    return packing == Packing::none ? 8 * get_bytes_per_pixel(get_type()) : bits;
  }
};

/// By its GenICam name. Throws with the names that are known.
PixelFormat get_pixel_format_named(std::string_view name);

/// Writes rows without padding, and keeps the values. Packed rows follow each other bit by bit, unless they are
/// padded. False if `sent` is too short.
bool unpack_frame(const PixelFormat& format, int width, int height, std::size_t row_padding_bytes,
                  std::span<const std::byte> sent, std::byte* pixels);

}  // namespace beadtrack
