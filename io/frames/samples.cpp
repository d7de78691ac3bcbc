#include "io/frames/samples.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace beadtrack {
namespace {

unsigned read_packed(const std::byte* row, int index, int bits) {
  const int start = index * bits;
  const int last = start + bits - 1;
  // Up to three bytes hold the sample. Where there are fewer, the repeats are shifted beyond the mask.
  const auto byte = [&](int back) { return std::to_integer<unsigned>(row[std::max(last / 8 - back, start / 8)]); };
  return (byte(2) << 16U | byte(1) << 8U | byte(0)) >> (7 - last % 8) & ((1U << bits) - 1);
}

float read_half_float(const std::byte* row, int index) {
  const unsigned bits = read_pixel<std::uint16_t>(row, index);
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<float>(bits & 1023U);
  const float size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                     : exponent == 0 ? std::ldexp(fraction, -24)
                                     : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15U != 0 ? -size : size;
}

template <class Pixel, class Read>
void combine(std::span<const Channel> channels, int width, std::byte* destination, Colours colours, const Read& read) {
  const auto store = [&](int x, auto value) {
    const auto pixel = static_cast<Pixel>(value);
    std::memcpy(destination + x * sizeof(Pixel), &pixel, sizeof(Pixel));
  };
  const auto sample = [&](const Channel& channel, int x) {
    return read(channel.row, channel.first + x * channel.stride);
  };
  if (colours == Colours::rgb) {
    for (int i = 0; i < 3 * width; ++i) {
      store(i, sample(channels[i % 3], i / 3));
    }
    return;
  }
  if (channels.size() == 1) {
    const Channel only = channels.front();
    for (int x = 0; x < width; ++x) {
      store(x, sample(only, x));
    }
    return;
  }
  using Sum = std::conditional_t<std::is_integral_v<Pixel>, unsigned, double>;
  const Channel red = channels[0];
  const Channel green = channels[1];
  const Channel blue = channels[2];
  for (int x = 0; x < width; ++x) {
    const Sum rounding = std::is_integral_v<Pixel> ? 1 : 0;
    store(x, (rounding + sample(red, x) + sample(green, x) + sample(blue, x)) / 3);
  }
}

}  // namespace

bool SampleCoding::is_supported() const {
  if (kind == SampleKind::floating_point) {
    return bits == 16 || bits == 32 || bits == 64;
  }
  return bits == 32 || (kind == SampleKind::signed_integer ? bits == 8 || bits == 16 : bits >= 1 && bits <= 16);
}

PixelType SampleCoding::get_pixel_type() const {
  if (kind != SampleKind::unsigned_integer || bits > 16) {
    return PixelType::f32;
  }
  return bits > 8 ? PixelType::u16 : PixelType::u8;
}

bool SampleCoding::is_native() const {
  return kind == SampleKind::floating_point ? bits == 32
                                            : kind == SampleKind::unsigned_integer && (bits == 8 || bits == 16);
}

void reverse_byte_order(std::span<std::byte> samples, int sample_bytes) {
  const auto reverse = [data = samples.data(), size = samples.size()]<class Word>(Word) {
    for (std::size_t at = 0; at + sizeof(Word) <= size; at += sizeof(Word)) {
      auto word = read_pixel<Word>(data + at, 0);
      if constexpr (sizeof(Word) == 2) {
        word = std::rotl(word, 8);
      } else {
        word = std::rotl(word & 0xFF00FF00U, 8) | std::rotr(word & 0x00FF00FFU, 8);
      }
      std::memcpy(data + at, &word, sizeof(Word));
    }
  };
  if (sample_bytes == 2) {
    reverse(std::uint16_t{});
  } else if (sample_bytes == 4) {
    reverse(std::uint32_t{});
  }
}

void convert_row(SampleCoding coding, std::span<const Channel> channels, int width, std::byte* destination,
                 Colours colours) {
  if (coding.is_native() && channels.size() == 1 && channels.front().stride == 1 && channels.front().first == 0) {
    std::memcpy(destination, channels.front().row, static_cast<std::size_t>(width) * coding.bits / 8);
    return;
  }
  with_pixel_type(coding.get_pixel_type(), [&]<class Pixel>(Pixel) {
    const auto from = [&]<class Sample>(Sample) {
      combine<Pixel>(channels, width, destination, colours,
                     [](const std::byte* row, int i) { return read_pixel<Sample>(row, i); });
    };
    if (coding.is_native()) {
      from(Pixel{});
    } else if constexpr (std::is_integral_v<Pixel>) {
      combine<Pixel>(channels, width, destination, colours,
                     [bits = coding.bits](const std::byte* row, int i) { return read_packed(row, i, bits); });
    } else if (coding.kind == SampleKind::floating_point && coding.bits == 16) {
      combine<Pixel>(channels, width, destination, colours, read_half_float);
    } else if (coding.kind == SampleKind::floating_point) {
      from(double{});
    } else if (coding.kind == SampleKind::unsigned_integer) {
      from(std::uint32_t{});
    } else if (coding.bits == 8) {
      from(std::int8_t{});
    } else if (coding.bits == 16) {
      from(std::int16_t{});
    } else {
      from(std::int32_t{});
    }
  });
}

}  // namespace beadtrack
