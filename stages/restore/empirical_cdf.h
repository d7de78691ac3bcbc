#pragma once

// For dual sources.

#include <cmath>

#include "stages/compute/order_statistics.h"

namespace beadtrack::inline BT_ISA {

/// The distribution of values from zero up: straight lines through the least, 200 quantiles and the greatest.
template <class Real>
struct EmpiricalCdf {
  static constexpr int levels = 200;
  static constexpr int knot_count = levels + 2;
  static constexpr int cells = 2048;

  std::array<Real, knot_count + 1> knots;  ///< ends in NaN, which stops a search
  unsigned lowest_key;
  unsigned key_shift;
  std::array<std::uint8_t, cells> knots_passed;  ///< by any value in the cell; few cells hold more than one more

  [[nodiscard]] BT_INLINE Real get_maximum() const { return knots[knot_count - 1]; }

  [[nodiscard]] BT_INLINE int get_cell_of(Real value) const {
    const unsigned cell = (MaxReduction{}(get_coarse_key(value), lowest_key) - lowest_key) >> key_shift;
    return cell < cells ? static_cast<int>(cell) : cells - 1;
  }

  /// On a repeated knot, it is the highest of their levels.
  BT_INLINE Real operator()(Real value) const {
    int passed = knots_passed[get_cell_of(value)];
    passed += knots[passed] <= value ? 1 : 0;
    while (knots[passed] <= value) {
      ++passed;
    }
    if (passed == 0 || passed == knot_count) {
      return passed == 0 ? 0 : 1;
    }
    // The first and the last line rise by half a level.
    const Real start = passed == 1 ? 0 : static_cast<Real>(passed) - Real{1.5};
    const Real rise = passed == 1 || passed == knot_count - 1 ? Real{0.5} : 1;
    const Real along = (value - knots[passed - 1]) / (knots[passed] - knots[passed - 1]);
    return (start + rise * along) * (Real{1} / levels);
  }
};

template <class Real>
void index_knots(Compute& compute, EmpiricalCdf<Real>* cdf) {
  for_each_block(compute, {1, 512}, [=] BT_KERNEL(const Block& block) {
    using Cdf = EmpiricalCdf<Real>;
    if (block.is_first_thread()) {
      cdf->knots[Cdf::knot_count] = std::numeric_limits<Real>::quiet_NaN();
      cdf->lowest_key = get_coarse_key(cdf->knots[1]);
      unsigned shift = 0;
      while ((get_coarse_key(cdf->knots[Cdf::levels]) - cdf->lowest_key) >> shift >= Cdf::cells - 1) {
        ++shift;
      }
      cdf->key_shift = shift;
    }
    block.sync();
    block.for_each(Cdf::cells, [&](int cell) {
      int passed = 0;
      for (int step = 128; step > 0; step /= 2) {
        const int knot = passed + step - 1;
        passed +=
            knot < Cdf::knot_count && (cdf->get_cell_of(cdf->knots[knot]) < cell || cdf->knots[knot] == 0) ? step : 0;
      }
      cdf->knots_passed[cell] = static_cast<std::uint8_t>(passed);
    });
  });
}

/// Fills `*cdf`, in the Compute's memory, from the `included` terms that are not negative among `count`.
template <class Real, class Term>
void build_cdf(Compute& compute, std::size_t count, std::size_t included, const Term& term, EmpiricalCdf<Real>* cdf) {
  using Cdf = EmpiricalCdf<Real>;
  std::array<unsigned, Cdf::knot_count> ranks{};
  // Summed as Xmipp does, since the rounding decides ties.
  double level = 0.0025;
  for (int knot = 1; knot <= Cdf::levels; ++knot, level += 0.005) {
    ranks[knot] = static_cast<unsigned>(std::min<std::size_t>(std::llround(level * included), included - 1));
  }
  ranks.back() = static_cast<unsigned>(included - 1);
  static_assert(offsetof(Cdf, knots) == 0);
  select_ranks(compute, count, term, ranks, reinterpret_cast<Real*>(cdf));
  index_knots(compute, cdf);
}

/// Copies `count` of them into the block's scratch memory.
template <class Real>
BT_INLINE const EmpiricalCdf<Real>* fetch_cdfs(const Block& block, const EmpiricalCdf<Real>* cdfs, int count) {
  block.for_each(count * static_cast<int>(sizeof(*cdfs) / sizeof(unsigned)), [&](int i) {
    std::memcpy(block.get_scratch<unsigned>() + i, reinterpret_cast<const unsigned*>(cdfs) + i, sizeof(unsigned));
  });
  block.sync();
  return block.get_scratch<EmpiricalCdf<Real>>();
}

}  // namespace beadtrack::inline BT_ISA
