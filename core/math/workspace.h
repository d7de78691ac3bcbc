#pragma once

// The maths is written once, for a Group: the threads or vector lanes that work on one region together. Every
// thread of a group runs the same control flow on the same scalars. A Group offers:
//
//   Real, Lanes                   a number, and as many of them as one step of a loop handles
//   for_each(n, f(i))             shares out scalar work
//   for_lanes(n, f(i))            the same in Lanes starting at i; it may run on to a multiple of max_lanes
//   for_grid(columns, rows, f(x, y))   Lanes starting at column x; it may run on to a multiple of column_multiple
//   ramp(i), load, store, gather(base, index), gather4(base, to_record_key(index))
//   sum(array of Lanes), reduce_max(Lanes)   across the group, known to every thread afterwards
//   sync()                        makes what the loops stored visible to the group
//   read_pixels(job, workspace)   loads the raw region, with NaN outside the frame; returns the largest value

#include "core/kernel_data.h"
#include "core/math/scalar.h"

namespace beadtrack::inline BT_ISA {

template <class Group>
using RealOf = typename Group::Real;
template <class Group>
using LanesOf = typename Group::Lanes;

/// Rows first, first + step, ... before end.
struct Rows {
  int first;
  int end;
  int step = 1;
};

/// Like `for_grid`, for work in stages f(x, y, State&). Vector lanes take a whole row through each stage in turn: a
/// processor overlaps the steps of a short loop, but not those of one long chain of dependent instructions.
template <class State, class Group, class... Stages>
BT_INLINE void for_grid_in_stages(Group& group, int columns, Rows rows, const Stages&... stages) {
  if constexpr (Scalar<LanesOf<Group>>) {
    group.for_grid(columns, rows, [&](int x, int y) BT_LAMBDA {
      State state;
      (stages(x, y, state), ...);
    });
  } else {
    constexpr unsigned width = sizeof(LanesOf<Group>) / sizeof(RealOf<Group>);
    std::array<State, max_roi_px / width> row;
    for (int y = rows.first; y < rows.end; y += rows.step) {
      const auto run = [&](const auto& stage) BT_LAMBDA {
        State* state = row.data();
        group.for_lanes(columns, [&](int x) BT_LAMBDA { stage(x, y, *state++); });
      };
      (run(stages), ...);
    }
  }
}

/// A group's scratch memory. Pixels that must not count are NaN, as is a border around the region.
template <class Real>
struct Workspace {
  int roi;
  int stride;
  int cells;
  int radii;           ///< the length of a radial array
  int length;          ///< of the whole, in Reals
  Real* pixels;        ///< [roi][stride]
  Real* ring_cubics;   ///< [radii][4] the ring pattern at the current z, per radial interval; a neighbour's runs on
  Real* ring_extras;   ///< [radii][4] its change with z as a quadratic, and the pixels' weight
  Real* profiles;      ///< [8][radii]
  Real* scores;        ///< [max_profile_planes]
  Real* bands;         ///< [cells][stride] cell weights, interpolated along x
  Real* cell_weights;  ///< [cells][cells]
  Real* cell_values;   ///< [cells][cells], and a few more
  Real* shape_change;  ///< [asymmetry_terms] as in BeadPose

  /// With null `memory` only `length` is of use.
  BT_INLINE Workspace(Real* memory, int roi_px, int column_multiple)
      : roi(roi_px),
        stride(round_up(roi_px, column_multiple) + 8),
        cells(get_cells_per_side(roi_px)),
        radii(round_up(get_max_radial_intervals(roi_px) + 4, max_lanes)),
        length(0) {
    // Four rows of eight threads then fall into different shared-memory banks.
    stride += stride % 16 == 0 ? 8 : 0;
    take(memory, stride + 8);
    pixels = take(memory, (roi + 1) * stride + 8);
    ring_cubics = take(memory, 4 * radii);
    ring_extras = take(memory, 4 * radii);
    profiles = take(memory, 8 * radii);
    scores = take(memory, max_profile_planes);
    bands = take(memory, cells * stride);
    cell_weights = take(memory, cells * cells);
    cell_values = take(memory, cells * cells + 2 * cells);
    shape_change = take(memory, asymmetry_terms);
  }

  [[nodiscard]] BT_INLINE Real* get_pixel(int x, int y) const { return pixels + y * stride + x; }
  [[nodiscard]] BT_INLINE Real* get_profile(int index) const { return profiles + index * radii; }
  [[nodiscard]] BT_INLINE Real get_middle() const { return Real(roi - 1) / 2; }
  /// Coarse passes visit every so many rows.
  [[nodiscard]] BT_INLINE int get_coarse_row_step() const { return roi < 40 ? 1 : roi < 60 ? 2 : 3; }

 private:
  BT_INLINE Real* take(Real* memory, int count) {
    Real* part = memory == nullptr ? nullptr : memory + length;
    length += round_up(count, 8);
    return part;
  }
};

/// Everything that the maths knows about the region in hand.
template <class Group>
struct Context {
  Group& group;
  const Workspace<RealOf<Group>>& space;
  const KernelSetup& setup;
  const RegionJob& job;
  const TableHeader* table;                 ///< may be null
  bool has_bands = false;                   ///< `space.bands` holds weights
  RealOf<Group> interference_variance = 0;  ///< the most that subtracting the neighbours may have left
  bool has_shape_change = false;            ///< `space.shape_change` applies
  bool gain_map_stale = false;              ///< as in Measurement

  [[nodiscard]] BT_INLINE const float* get_table_array(std::size_t offset) const { return setup.table_data + offset; }

  /// The user's weight at a distance from the bead's centre.
  template <class T>
  [[nodiscard]] BT_INLINE T get_radial_weight(T radius_px) const {
    if (setup.radial_weights == nullptr) {
      return T(1);
    }
    const T index = floor(radius_px * T(radial_weight_samples_per_px) + T(0.5));
    if constexpr (Scalar<T>) {
      return setup.radial_weights[static_cast<int>(index)];
    } else {
      return group.gather(setup.radial_weights, index);
    }
  }
};

template <class Real>
struct Point {
  Real x;
  Real y;
};

}  // namespace beadtrack::inline BT_ISA
