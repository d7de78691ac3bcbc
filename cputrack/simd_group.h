#pragma once

// A Group on Highway's vectors. Only simd_kernel.cpp includes this, with its instruction set switched on.

#include "core/math/simd_lanes.h"
#include "cputrack/serial_group.h"

namespace beadtrack::inline BT_ISA {

struct SimdGroup : SerialLoops<float, simd_width> {
  using Lanes = SimdLanes;

  static BT_INLINE Lanes ramp(int first) { return make_ramp(first); }
  static BT_INLINE Lanes load(const float* source) { return load_lanes(source); }
  static BT_INLINE void store(float* destination, Lanes value) { store_lanes(destination, value); }
  static BT_INLINE Lanes gather(const float* base, Lanes index) {
    return Lanes(hn::GatherIndex(Floats(), base, to_integers(index)));
  }

  static BT_INLINE std::array<Lanes, 4> gather4(const float* base, const Lanes& key) {
    return gather_records(base, key);
  }

  template <std::size_t Count>
  static BT_INLINE std::array<float, Count> sum(const std::array<Lanes, Count>& values) {
    std::array<float, Count> sums;
    BT_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      sums[i] = hn::GetLane(hn::SumOfLanes(Floats(), values[i].raw));
    }
    return sums;
  }
  static BT_INLINE float reduce_max(Lanes value) { return hn::GetLane(hn::MaxOfLanes(Floats(), value.raw)); }
};

}  // namespace beadtrack::inline BT_ISA
