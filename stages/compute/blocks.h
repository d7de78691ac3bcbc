#pragma once

#include <array>
#include <cstddef>

#include "core/math/portable.h"

namespace beadtrack {

/// The shape of a `for_each_block`.
struct Blocks {
  std::size_t count = 0;
  int threads = 256;              ///< of each on a GPU: a multiple of 32, up to 1024
  std::size_t scratch_bytes = 0;  ///< of each; at most `Compute::get_max_scratch_bytes`
};

/// Fewer than 2^32 cells.
struct Grid {
  int depth = 1;
  int height = 1;
  int width = 1;

  [[nodiscard]] BT_INLINE std::size_t count() const { return static_cast<std::size_t>(depth) * height * width; }
  bool operator==(const Grid&) const = default;
};

struct MaxReduction {
  template <class Value>
  BT_INLINE Value operator()(Value a, Value b) const {
    return a < b ? b : a;
  }
  template <class Value, std::size_t Count>
  BT_INLINE std::array<Value, Count> operator()(std::array<Value, Count> a, const std::array<Value, Count>& b) const {
    BT_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      a[i] = (*this)(a[i], b[i]);
    }
    return a;
  }
};

struct Add {
  template <class Value>
  BT_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }
  template <class Value, std::size_t Count>
  BT_INLINE std::array<Value, Count> operator()(std::array<Value, Count> a, const std::array<Value, Count>& b) const {
    BT_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      a[i] += b[i];
    }
    return a;
  }
};

}  // namespace beadtrack
