#include "core/pixel_format.h"

#include <array>
#include <string>

#include "core/error.h"

namespace beadtrack {
namespace {

constexpr std::array<PixelFormat, 8> formats{{{"Mono8", 8, Packing::none},
                                              {"Mono10", 10, Packing::none},
                                              {"Mono12", 12, Packing::none},
                                              {"Mono14", 14, Packing::none},
                                              {"Mono16", 16, Packing::none},
                                              {"Mono10p", 10, Packing::lowest_first},
                                              {"Mono12p", 12, Packing::lowest_first},
                                              {"Mono12Packed", 12, Packing::shared_nibbles}}};

void unpack_run(const PixelFormat& format, const std::byte* sent, std::size_t count, std::byte* pixels) {
  const auto byte_at = [sent](std::size_t index) { return std::to_integer<unsigned>(sent[index]); };
  const auto store = [pixels](std::size_t index, unsigned value) {
    const auto pixel = static_cast<std::uint16_t>(value);
    std::memcpy(pixels + index * sizeof pixel, &pixel, sizeof pixel);
  };
  if (format.packing == Packing::none) {
    std::memcpy(pixels, sent, count * get_bytes_per_pixel(format.get_type()));
  } else if (format.packing == Packing::lowest_first) {
    // A pixel of 10 or 12 bits always lies in exactly two bytes.
    const std::size_t bits = format.bits;
    const unsigned mask = (1U << bits) - 1;
    for (std::size_t i = 0, bit = 0; i < count; ++i, bit += bits) {
      store(i, (byte_at(bit / 8) | byte_at(bit / 8 + 1) << 8) >> bit % 8 & mask);
    }
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t pair = i / 2 * 3;
      const std::size_t second = i % 2;
      store(i, byte_at(pair + 2 * second) << 4 | (byte_at(pair + 1) >> 4 * second & 0xF));
    }
  }
}

}  // namespace

PixelFormat get_pixel_format_named(std::string_view name) {
  std::string known;
  for (const PixelFormat& format : formats) {
    if (format.name == name) {
      return format;
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", format.name);
  }
  throw Error("the pixel format {:?} is not one of {}", name, known);
}

bool unpack_frame(const PixelFormat& format, int width, int height, std::size_t row_padding_bytes,
                  std::span<const std::byte> sent, std::byte* pixels) {
  const std::size_t runs = row_padding_bytes == 0 ? 1 : height;
  const std::size_t run_pixels = static_cast<std::size_t>(width) * height / runs;
  const std::size_t run_bytes = (run_pixels * format.get_bits_per_pixel() + 7) / 8;
  const std::size_t pitch_bytes = run_bytes + row_padding_bytes;
  if (sent.size() < (runs - 1) * pitch_bytes + run_bytes) {
    return false;
  }
  for (std::size_t run = 0; run < runs; ++run) {
    unpack_run(format, sent.data() + run * pitch_bytes, run_pixels,
               pixels + run * run_pixels * get_bytes_per_pixel(format.get_type()));
  }
  return true;
}

}  // namespace beadtrack
