#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/math/workspace.h"

namespace beadtrack::inline BT_ISA {

/// The loops of a Group that is one thread, `Width` lanes at a time.
template <class RealType, int Width>
struct SerialLoops {
  using Real = RealType;

  static BT_INLINE void sync() {}

  template <class Function>
  static BT_INLINE void for_each(int count, const Function& function) {
    for (int i = 0; i < count; ++i) {
      function(i);
    }
  }

  template <class Function>
  static BT_INLINE void for_lanes(int count, const Function& function) {
    for (int i = 0; i < count; i += Width) {
      function(i);
    }
  }

  template <class Function>
  static BT_INLINE void for_grid(int columns, Rows rows, const Function& function) {
    for (int y = rows.first; y < rows.end; y += rows.step) {
      for (int x = 0; x < columns; x += Width) {
        function(x, y);
      }
    }
  }

  /// The border around the region is NaN from the start, and stays so.
  static Real read_pixels(const RegionJob& job, const Workspace<Real>& space) {
    if (job.columns < space.roi || job.rows < space.roi) {
      std::fill_n(space.pixels, space.roi * space.stride, not_a_number<Real>);
    }
    Real brightest = 0;
    with_pixel_type(job.type, [&]<class Pixel>(Pixel largest) {
      const int columns = job.columns;
      for (int y = 0; y < job.rows; ++y) {
        const std::byte* __restrict row = job.pixels + static_cast<std::size_t>(y) * job.pitch_bytes;
        Real* __restrict out = space.get_pixel(job.skip_x, job.skip_y + y);
        if constexpr (std::is_integral_v<Pixel>) {
          for (int x = 0; x < columns; ++x) {
            const auto pixel = read_pixel<Pixel>(row, x);
            out[x] = pixel;
            largest = max(pixel, largest);
          }
        } else {
          // Floats from zero up sort as their bits do, and a maximum of integers vectorises.
          auto bits = std::bit_cast<std::int32_t>(largest);
          for (int x = 0; x < columns; ++x) {
            const auto pixel = read_pixel<std::int32_t>(row, x);
            const bool finite = (pixel & 0x7f800000) != 0x7f800000;
            out[x] = std::bit_cast<float>(finite ? pixel : 0x7fc00000);
            bits = max(finite ? pixel : 0, bits);
          }
          largest = std::bit_cast<float>(bits);
        }
      }
      brightest = largest;
    });
    return brightest;
  }
};

/// A Group of one thread and one lane.
template <class Real>
struct ScalarGroup : SerialLoops<Real, 1> {
  using Lanes = Real;

  static Real ramp(int first) { return static_cast<Real>(first); }
  static Real load(const auto* source) { return *source; }
  static void store(Real* destination, Real value) { *destination = value; }
  static Real gather(const auto* base, Real index) { return base[static_cast<int>(index)]; }
  static std::array<Real, 4> gather4(const Real* base, Real index) {
    const Real* p = base + 4 * static_cast<int>(index);
    return {p[0], p[1], p[2], p[3]};
  }
  template <std::size_t Count>
  static std::array<Real, Count> sum(const std::array<Real, Count>& values) {
    return values;
  }
  static Real reduce_max(Real value) { return value; }
};

/// A Workspace with its memory.
template <class Real>
class OwnedWorkspace {
 public:
  explicit OwnedWorkspace(int roi_px)
      : memory_(Workspace<Real>(nullptr, roi_px, max_lanes).length + max_lanes, not_a_number<Real>),
        space_(align_pointer(memory_.data()), roi_px, max_lanes) {}
  OwnedWorkspace(const OwnedWorkspace&) = delete;
  OwnedWorkspace& operator=(const OwnedWorkspace&) = delete;
  ~OwnedWorkspace() = default;

  [[nodiscard]] const Workspace<Real>& get() const { return space_; }

 private:
  static Real* align_pointer(Real* memory) {
    const std::size_t padding_count = (0 - reinterpret_cast<std::uintptr_t>(memory)) % 64 / sizeof(Real);
    return memory + padding_count;
  }

  std::vector<Real> memory_;
  Workspace<Real> space_;
};

}  // namespace beadtrack::inline BT_ISA
