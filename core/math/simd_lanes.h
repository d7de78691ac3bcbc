#pragma once

// The operations of scalar.h on Highway's vectors. Include it after <hwy/highway.h> and HWY_BEFORE_NAMESPACE, in a
// source that `beadtrack_simd_source` compiles for one instruction set.

#include "core/kernel_data.h"
#include "core/math/scalar.h"
#include "core/pixel_type.h"

namespace beadtrack::inline BT_ISA {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, max_lanes>;
using Integers = hn::RebindToSigned<Floats>;
inline constexpr int simd_width = static_cast<int>(hn::MaxLanes(Floats()));

struct SimdMask {
  hn::Mask<Floats> raw;
};

struct SimdLanes {
  hn::Vec<Floats> raw;

  SimdLanes() = default;
  BT_INLINE explicit SimdLanes(hn::Vec<Floats> vector) : raw(vector) {}
  BT_INLINE explicit SimdLanes(Scalar auto value) : raw(hn::Set(Floats(), static_cast<float>(value))) {}
};

BT_INLINE SimdLanes operator+(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Add(a.raw, b.raw)); }
BT_INLINE SimdLanes operator-(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Sub(a.raw, b.raw)); }
BT_INLINE SimdLanes operator*(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Mul(a.raw, b.raw)); }
BT_INLINE SimdLanes operator/(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Div(a.raw, b.raw)); }
BT_INLINE SimdLanes operator-(SimdLanes a) { return SimdLanes(hn::Neg(a.raw)); }
BT_INLINE SimdLanes operator+(SimdLanes a, float b) { return a + SimdLanes(b); }
BT_INLINE SimdLanes operator+(float a, SimdLanes b) { return SimdLanes(a) + b; }
BT_INLINE SimdLanes operator-(SimdLanes a, float b) { return a - SimdLanes(b); }
BT_INLINE SimdLanes operator-(float a, SimdLanes b) { return SimdLanes(a) - b; }
BT_INLINE SimdLanes operator*(SimdLanes a, float b) { return a * SimdLanes(b); }
BT_INLINE SimdLanes operator*(float a, SimdLanes b) { return SimdLanes(a) * b; }
BT_INLINE void operator+=(SimdLanes& a, SimdLanes b) { a = a + b; }
BT_INLINE void operator*=(SimdLanes& a, SimdLanes b) { a = a * b; }
BT_INLINE SimdMask operator<(SimdLanes a, SimdLanes b) { return {hn::Lt(a.raw, b.raw)}; }
BT_INLINE SimdMask operator>(SimdLanes a, SimdLanes b) { return {hn::Gt(a.raw, b.raw)}; }
BT_INLINE SimdMask operator>=(SimdLanes a, SimdLanes b) { return {hn::Ge(a.raw, b.raw)}; }
BT_INLINE SimdMask is_number(SimdLanes a) { return {hn::Eq(a.raw, a.raw)}; }
BT_INLINE SimdLanes abs(SimdLanes a) { return SimdLanes(hn::Abs(a.raw)); }
BT_INLINE SimdLanes floor(SimdLanes a) { return SimdLanes(hn::Floor(a.raw)); }
BT_INLINE SimdLanes select(SimdMask mask, SimdLanes yes, SimdLanes no) {
  return SimdLanes(hn::IfThenElse(mask.raw, yes.raw, no.raw));
}

// On x86 these instructions give their second operand for NaN, as the scalar versions do.
BT_INLINE SimdLanes min(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Min(a.raw, b.raw)); }
BT_INLINE SimdLanes max(SimdLanes a, SimdLanes b) { return SimdLanes(hn::Max(a.raw, b.raw)); }

/// The processor's estimate and one Newton step.
BT_INLINE SimdLanes rsqrt(SimdLanes a) {
  const SimdLanes estimate(hn::ApproximateReciprocalSqrt(a.raw));
  return estimate * (SimdLanes(1.5) - (SimdLanes(0.5) * a) * (estimate * estimate));
}

/// Indices are small, so adding 1.5 * 2^23 leaves them in the low bits, with no check for overflow.
BT_INLINE hn::Vec<Integers> to_integers(SimdLanes index) {
  const SimdLanes shift(12582912.0F);
  return hn::Sub(hn::BitCast(Integers(), (index + shift).raw), hn::BitCast(Integers(), shift.raw));
}

/// The bits of each lane are its record's offset in floats.
BT_INLINE SimdLanes to_record_key(SimdLanes index) {
  return SimdLanes(hn::BitCast(Floats(), hn::ShiftLeft<2>(to_integers(index))));
}

BT_INLINE SimdLanes load_lanes(const float* source) { return SimdLanes(hn::LoadU(Floats(), source)); }
BT_INLINE void store_lanes(float* destination, SimdLanes value) { hn::StoreU(value.raw, Floats(), destination); }

/// `first`, `first` + 1, and so on.
BT_INLINE SimdLanes make_ramp(int first) {
  alignas(64) static constexpr std::array<float, max_lanes> steps{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_lanes(steps.data()) + SimdLanes(hn::ConvertTo(Floats(), hn::Set(Integers(), first)));
}

/// The records of lanes `lane`, `lane` + 4, ..., one in each 128-bit block.
template <class Tag>
BT_INLINE hn::Vec<Tag> load_records(Tag tag, const float* base, const std::byte* offsets, int lane) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, base + read_pixel<std::int32_t>(offsets, lane));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_records(half, base, offsets, lane + hn::MaxLanes(half)),
                       load_records(half, base, offsets, lane));
  }
}

/// Four consecutive floats for each lane, whose bits in `key` are its offset from `base`. Loading whole records and
/// transposing them is several times as fast as four gathers.
BT_INLINE std::array<SimdLanes, 4> gather_records(const float* base, const SimdLanes& key) {
  const auto* offsets = reinterpret_cast<const std::byte*>(&key);
  const Floats d;
  const auto r0 = load_records(d, base, offsets, 0);
  const auto r1 = load_records(d, base, offsets, 1);
  const auto r2 = load_records(d, base, offsets, 2);
  const auto r3 = load_records(d, base, offsets, 3);
  const auto low02 = hn::InterleaveLower(d, r0, r2);
  const auto low13 = hn::InterleaveLower(d, r1, r3);
  const auto high02 = hn::InterleaveUpper(d, r0, r2);
  const auto high13 = hn::InterleaveUpper(d, r1, r3);
  return {SimdLanes(hn::InterleaveLower(d, low02, low13)), SimdLanes(hn::InterleaveUpper(d, low02, low13)),
          SimdLanes(hn::InterleaveLower(d, high02, high13)), SimdLanes(hn::InterleaveUpper(d, high02, high13))};
}

}  // namespace beadtrack::inline BT_ISA
