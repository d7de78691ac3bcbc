#pragma once

// Numbers at fixed offsets in a binary header.

#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "io/input_file.h"

namespace beadtrack {

static_assert(std::endian::native == std::endian::little, "the frame formats assume a little-endian host");

struct HeaderFields {
  std::vector<std::byte> bytes;
  bool big_endian = false;

  /// All zero.
  explicit HeaderFields(std::size_t size) : bytes(size) {}
  HeaderFields(InputFile& file, std::uint64_t offset, std::size_t size) {
    file.require(offset, size);
    bytes.resize(size);
    file.read(offset, bytes);
  }

  template <class Number>
  [[nodiscard]] Number get(std::size_t offset) const {
    std::array<std::byte, sizeof(Number)> digits{};
    for (std::size_t i = 0; i < digits.size(); ++i) {
      digits[i] = bytes.at(offset + (big_endian ? digits.size() - 1 - i : i));
    }
    return std::bit_cast<Number>(digits);
  }

  /// Little-endian.
  template <class Number>
  void put(std::size_t offset, Number value) {
    for (const std::byte digit : std::bit_cast<std::array<std::byte, sizeof(Number)>>(value)) {
      bytes.at(offset++) = digit;
    }
  }
};

}  // namespace beadtrack
