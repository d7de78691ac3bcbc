#pragma once

// The alignment maths is written for `Lanes`: eight adjacent floats with AVX2, and otherwise one.

#include "core/math/scalar.h"
#include "stages/compute/launch.h"
#include "stages/fft/complex.h"
#ifdef BT_SIMD
#include "core/math/simd_lanes.h"
#endif

namespace beadtrack::inline BT_ISA {

/// Rows `first` up to but not including `end`.
struct RowSpan {
  int first;
  int end;
};

/// Divides the cells `body(x, y)`, `Step` columns at a time, among a block's threads.
template <int Step, class Body>
BT_INLINE void for_cells([[maybe_unused]] const Block& block, int columns, RowSpan rows, const Body& body) {
#ifdef __CUDACC__
  constexpr int across = 16;
  for (int y = rows.first + block.thread() / across; y < rows.end; y += block.threads() / across) {
    for (int x = block.thread() % across; x < columns; x += across) {
      body(x, y);
    }
  }
#else
  for (int y = rows.first; y < rows.end; ++y) {
    for (int x = 0; x < columns; x += Step) {
      body(x, y);
    }
  }
#endif
}

/// The same for rows of any length, which the threads take as one sequence.
template <class Body>
BT_INLINE void for_flat_cells(const Block& block, int columns, int rows, const Body& body) {
#ifdef __CUDACC__
  block.for_each(columns * rows, [&](unsigned i) { body(i % columns, i / columns); });
#else
  for_cells<1>(block, columns, {0, rows}, body);
#endif
}

/// The integer part of each lane, and the rest.
template <class Whole, class Fraction>
struct SplitLanes {
  Whole whole;
  Fraction fraction;
};

#ifdef BT_SIMD

inline constexpr int lane_count = simd_width;
using Lanes = SimdLanes;
using WholeLanes = hn::Vec<Integers>;

BT_INLINE Lanes make_ramp_from(int x) { return make_ramp(x); }
BT_INLINE WholeLanes broadcast_integer(int value) { return hn::Set(Integers(), value); }
/// `value` is not negative.
BT_INLINE SplitLanes<WholeLanes, Lanes> split_lanes(Lanes value) {
  const Lanes whole = floor(value);
  return {to_integers(whole), value - whole};
}

/// Each lane takes two adjacent floats.
BT_INLINE std::array<Lanes, 2> load_pairs(const float* from) {
  const auto low = load_lanes(from).raw;
  const auto high = load_lanes(from + lane_count).raw;
  return {Lanes(hn::ConcatEven(Floats(), high, low)), Lanes(hn::ConcatOdd(Floats(), high, low))};
}

/// Four floats from each lane's own offset.
BT_INLINE std::array<Lanes, 4> load_fours(const float* base, WholeLanes offsets) {
  return gather_records(base, Lanes(hn::BitCast(Floats(), offsets)));
}

/// The lanes of interleaved complex numbers: the products of those of `a` with the conjugates of those of `b`.
inline constexpr int complex_lanes = lane_count / 2;
using ComplexLanes = Lanes;
BT_INLINE ComplexLanes multiply_conjugate(const Complex<float>* a, const Complex<float>* b) {
  const auto p = load_lanes(&a->re).raw;
  const auto q = load_lanes(&b->re).raw;
  const auto signs = hn::OddEven(Lanes(-1).raw, Lanes(1).raw);
  return Lanes(p * hn::DupEven(q) + hn::Reverse2(Floats(), p) * (hn::DupOdd(q) * signs));
}
BT_INLINE void store_complex(Complex<float>* to, ComplexLanes value) { store_lanes(&to->re, value); }

#else

inline constexpr int lane_count = 1;
using Lanes = float;
using WholeLanes = int;

BT_INLINE Lanes make_ramp_from(int x) { return static_cast<float>(x); }
BT_INLINE WholeLanes broadcast_integer(int value) { return value; }
BT_INLINE SplitLanes<WholeLanes, Lanes> split_lanes(Lanes value) {
  const int whole = static_cast<int>(value);
  return {whole, value - static_cast<float>(whole)};
}
BT_INLINE Lanes load_lanes(const float* from) { return *from; }
BT_INLINE void store_lanes(float* to, Lanes value) { *to = value; }
BT_INLINE std::array<Lanes, 2> load_pairs(const float* from) { return {from[0], from[1]}; }
BT_INLINE std::array<Lanes, 4> load_fours(const float* base, WholeLanes offset) {
  return {base[offset], base[offset + 1], base[offset + 2], base[offset + 3]};
}

inline constexpr int complex_lanes = 1;
using ComplexLanes = Complex<float>;
BT_INLINE ComplexLanes multiply_conjugate(const Complex<float>* a, const Complex<float>* b) { return *a * conj(*b); }
BT_INLINE void store_complex(Complex<float>* to, ComplexLanes value) { *to = value; }

#endif

BT_INLINE Lanes broadcast(float value) { return Lanes(value); }
/// `value` where `test` is a number, and zero where it is NaN.
BT_INLINE Lanes mask_unless_nan(Lanes test, Lanes value) { return select(is_number(test), value, Lanes{}); }
BT_INLINE Lanes zero_if_nan(Lanes value) { return mask_unless_nan(value, value); }

struct MinOperator {
  BT_INLINE float operator()(float a, float b) const { return min(a, b); }
};
struct MaxOperator {
  BT_INLINE float operator()(float a, float b) const { return max(a, b); }
};

template <class Combine>
BT_INLINE float fold_lanes(Lanes value, const Combine& combine) {
  std::array<float, lane_count> lanes;
  store_lanes(lanes.data(), value);
  float result = lanes[0];
  for (int lane = 1; lane < lane_count; ++lane) {
    result = combine(result, lanes[lane]);
  }
  return result;
}

/// Over all lanes of all threads; known to each afterwards.
template <std::size_t Count>
BT_INLINE std::array<float, Count> sum_lanes(const Block& block, const std::array<Lanes, Count>& values) {
  std::array<float, Count> sums;
  BT_UNROLL
  for (std::size_t i = 0; i < Count; ++i) {
    sums[i] = fold_lanes(values[i], Add{});
  }
  return block.sum(sums);
}

}  // namespace beadtrack::inline BT_ISA
