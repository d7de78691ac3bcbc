#pragma once

// Debris, and neighbours that have no table, are discounted with a coarse map of weights, interpolated between the
// centres of its cells.

#include "core/math/workspace.h"

namespace beadtrack::inline BT_ISA {

/// The first pixel of a cell, along either axis.
BT_INLINE int get_cell_start(int cell, int cells, int roi) { return cell * roi / cells; }

/// A pixel coordinate as a cell and the fraction of the way to the next cell's centre.
template <class Real>
struct CellPosition {
  int cell;
  Real fraction;

  BT_INLINE CellPosition(Real pixel, int cells, int roi) {
    const Real position = clamp((pixel + Real(0.5)) * (Real(cells) / Real(roi)) - Real(0.5), Real(0), Real(cells - 1));
    cell = min(static_cast<int>(position), cells - 2);
    fraction = position - Real(cell);
  }
};

template <class Real, class Stored>
BT_INLINE Real interpolate_cells(const Stored* map, int cells, int roi, Real x_px, Real y_px) {
  const CellPosition<Real> x(x_px, cells, roi);
  const CellPosition<Real> y(y_px, cells, roi);
  const Stored* corner = map + y.cell * cells + x.cell;
  const Real upper = corner[0] + (corner[1] - corner[0]) * x.fraction;
  const Real lower = corner[cells] + (corner[cells + 1] - corner[cells]) * x.fraction;
  return upper + (lower - upper) * y.fraction;
}

/// Evaluates cells by their residual variance. A model that is slightly wrong misses all round a ring, while an
/// intruder comes from one side, so a cell is compared with the quiet cells at the same distance from the bead.
template <class Real>
struct CellClassifier {
  const Real* variances;  ///< [cells][cells], NaN where there are no pixels
  int cells;
  int roi;
  Point<Real> centre;

  [[nodiscard]] BT_INLINE int get_rings() const { return cells / 2 + 1; }

  [[nodiscard]] BT_INLINE int get_ring(int column, int row) const {
    const Real scale = Real(cells) / Real(roi);
    const Real distance = std::sqrt(square(Real(column) + Real(0.5) - (centre.x + Real(0.5)) * scale) +
                                    square(Real(row) + Real(0.5) - (centre.y + Real(0.5)) * scale));
    return min(static_cast<int>(distance), get_rings() - 1);
  }

  /// The typical variance of a ring's undisturbed cells; `scatter` is the relative noise of one cell's variance.
  [[nodiscard]] BT_FUNCTION Real get_quiet_level(int ring, Real scatter) const {
    Real level = Real(1e30);
    for (int round = 0; round < 3; ++round) {
      Real inverse_sum = 0;
      Real count = 0;
      for (int row = 0; row < cells; ++row) {
        for (int column = 0; column < cells; ++column) {
          const Real variance = variances[row * cells + column];
          if (variance > 0 && variance < level * (1 + 2 * scatter) && get_ring(column, row) == ring) {
            inverse_sum += 1 / variance;
            count += 1;
          }
        }
      }
      level = count > 0 ? count / inverse_sum : level;
    }
    return level;
  }

  /// Rings add up over many pixels, so their variance does `coherence` times the harm of as much white noise.
  /// `allowance` is variance that the bead's own defects may add to any cell.
  [[nodiscard]] BT_INLINE Real get_weight(int cell, const Real* quiet_levels, Real scatter, Real coherence,
                                          Real allowance) const {
    Real floor = quiet_levels[get_rings() - 1];
    for (int ring = 0; ring < get_rings(); ++ring) {
      floor = min(floor, quiet_levels[ring]);
    }
    const Real level = quiet_levels[get_ring(cell % cells, cell / cells)];
    const Real excess = (variances[cell] - 2 * (level - floor)) / (level + allowance) - 1 - 3 * scatter;
    return 1 / (1 + coherence * max(excess, Real(0)));
  }
};

/// Fills `space.bands` from `space.cell_weights`.
template <class Group>
BT_FUNCTION void spread_cell_weights(Context<Group>& c) {
  using Real = RealOf<Group>;
  const auto& space = c.space;
  c.group.sync();
  c.group.for_each(space.stride, [&](int column) BT_LAMBDA {
    const CellPosition<Real> x(Real(column), space.cells, space.roi);
    for (int row = 0; row < space.cells; ++row) {
      const Real* left = space.cell_weights + row * space.cells + x.cell;
      space.bands[row * space.stride + column] = left[0] + (left[1] - left[0]) * x.fraction;
    }
  });
  c.group.sync();
  c.has_bands = true;
}

/// Starts from the neighbours that the focus stack showed, which move with a bead at `centre`.
template <class Group>
BT_FUNCTION void position_known_neighbours(Context<Group>& c, Point<RealOf<Group>> centre) {
  using Real = RealOf<Group>;
  const auto& space = c.space;
  c.has_bands = false;
  if (c.table == nullptr || !c.table->has_neighbours || c.job.borrowed_table) {
    return;
  }
  const Real cell_px = Real(space.roi) / Real(space.cells);
  c.group.sync();
  c.group.for_each(space.cells * space.cells, [&](int cell) BT_LAMBDA {
    const Real x = (Real(cell % space.cells) + Real(0.5)) * cell_px - Real(0.5) - centre.x + c.table->centre_px[0];
    const int row = cell / space.cells;
    const Real y = (Real(row) + Real(0.5)) * cell_px - Real(0.5) - centre.y + c.table->centre_px[1];
    space.cell_weights[cell] = interpolate_cells(c.get_table_array(c.table->neighbours), space.cells, space.roi, x, y);
  });
  spread_cell_weights(c);
}

/// The weight at any position, from the nearest band. Only while `c.has_bands`.
template <class Group>
BT_INLINE LanesOf<Group> get_band_weight_near(const Context<Group>& c, LanesOf<Group> x, LanesOf<Group> y) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Lanes band = clamp(floor((y + Lanes(0.5)) * Lanes(Real(space.cells) / Real(space.roi))), Lanes(0),
                           Lanes(Real(space.cells - 1)));
  return c.group.gather(space.bands, band * Lanes(Real(space.stride)) +
                                         clamp(floor(x + Lanes(0.5)), Lanes(0), Lanes(Real(space.roi - 1))));
}

/// Only while `c.has_bands`.
template <class Group>
BT_INLINE LanesOf<Group> compute_band_weight(const Context<Group>& c, int x, int y) {
  using Real = RealOf<Group>;
  const CellPosition<Real> row(Real(y), c.space.cells, c.space.roi);
  const Real* upper = c.space.bands + row.cell * c.space.stride + x;
  const LanesOf<Group> weight = c.group.load(upper);
  return weight + (c.group.load(upper + c.space.stride) - weight) * LanesOf<Group>(row.fraction);
}

}  // namespace beadtrack::inline BT_ISA
