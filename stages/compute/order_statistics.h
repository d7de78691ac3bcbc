#pragma once

// A few hundred order statistics of millions of values, exactly, in two passes over them. The first counts the values
// in fine bins. The second collects those in the bins that hold a wanted rank, a few per cent, and each rank is then
// found in its own short list. For dual sources.

#include <cstdint>
#include <cstring>
#include <limits>

#include "stages/compute/launch.h"

namespace beadtrack::inline BT_ISA {

/// Magnitudes sort as these do, and NaN comes last.
template <class Real>
BT_INLINE auto sort_key(Real value) {
  std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t> key;
  std::memcpy(&key, &value, sizeof(key));
  return key << 1U >> 1U;
}

/// The leading bits of the key: about the logarithm.
template <class Real>
BT_INLINE unsigned get_coarse_key(Real value) {
  return static_cast<unsigned>(sort_key(value) >> (8 * sizeof(Real) - 32));
}

namespace selection {

inline constexpr int bins = 8192;
inline constexpr int bins_per_group = 64;
inline constexpr int narrowing_bins = 64;
inline constexpr int max_ranks = 255;

/// Bins of equal width in the coarse key. The first and the last take all beyond them.
struct Binning {
  unsigned lowest;
  unsigned bins_per_key;  ///< times 2^32

  template <class Real>
  BT_INLINE int operator()(Real value) const {
    const unsigned above = MaxReduction{}(get_coarse_key(value), lowest) - lowest;
    const auto bin = static_cast<unsigned>(std::uint64_t{above} * bins_per_key >> 32U);
    return bin < bins ? static_cast<int>(bin) : bins - 1;
  }
};

struct Target {
  int bin;
  int first;  ///< the first target in that bin, whose list it shares
  unsigned rank_in_bin;
  unsigned start;  ///< of the list
  unsigned filled;
};

struct State {
  Binning binning;
  unsigned candidates;
  std::array<Target, max_ranks> targets;
  std::array<unsigned, bins> totals;
};

/// Which of `counts` holds `rank`, which becomes the rank within that one.
BT_INLINE int descend(const unsigned* counts, int size, unsigned& rank) {
  int i = 0;
  for (; i + 1 < size && rank >= counts[i]; ++i) {
    rank -= counts[i];
  }
  return i;
}

/// Spreads the bins over the range of a sample. A poor sample costs only time.
template <class Term>
void choose_bins(Compute& compute, std::size_t count, const Term& term, State* state) {
  for_each_block(compute, {1, 512}, [=] BT_KERNEL(const Block& block) {
    // The minimum key is the complement of the largest complement.
    std::array<unsigned, 2> largest{};
    block.for_each(count < 4096 ? static_cast<int>(count) : 4096, [&](int i) {
      const std::uint64_t scattered = 0x9E3779B9U * static_cast<unsigned>(i);
      if (const auto value = term(scattered * count >> 32U); value > 0) {
        largest = MaxReduction{}(largest, std::array{get_coarse_key(value), ~get_coarse_key(value)});
      }
    });
    largest = block.reduce(largest, MaxReduction{});
    block.for_each(bins, [&](int bin) { state->totals[bin] = 0; });
    if (block.is_first_thread()) {
      const unsigned lowest = largest[1] == 0 ? 0 : ~largest[1];
      const std::uint64_t span = std::uint64_t{largest[0] - lowest} + bins + 1;
      state->binning = {lowest, static_cast<unsigned>((std::uint64_t{bins} << 32U) / span)};
      state->candidates = 0;
    }
  });
}

template <class Term>
void count_bins(Compute& compute, Blocks blocks, std::size_t count, const Term& term, State* state,
                unsigned* counts_by_block) {
  blocks.scratch_bytes = bins * sizeof(unsigned);
  for_each_block(compute, blocks, [=] BT_KERNEL(const Block& block) {
    auto* counts = block.get_scratch<unsigned>();
    block.for_each(bins, [&](int bin) { counts[bin] = 0; });
    block.sync();
    const Binning binning = state->binning;
    const auto bin_at = [&](std::size_t i) BT_LAMBDA {
      const auto value = term(i);
      return value < 0 ? -1 : binning(value);
    };
    block.for_partition(count, bin_at, [&](std::size_t /*i*/, int bin) BT_LAMBDA {
      if (bin >= 0) {
        block.add_in_scratch(counts + bin, 1U);
      }
    });
    block.sync();
    block.for_each(bins, [&](int bin) {
      counts_by_block[block.get_index() * bins + bin] = counts[bin];
      if (counts[bin] > 0) {
        add_atomically(&state->totals[bin], counts[bin]);
      }
    });
  });
}

template <std::size_t Count>
void position_targets(Compute& compute, const std::array<unsigned, Count>& ranks, State* state) {
  constexpr int groups = bins / bins_per_group;
  for_each_block(compute, {1, 512, (bins + groups + Count) * sizeof(unsigned)}, [=] BT_KERNEL(const Block& block) {
    auto* totals = block.get_scratch<unsigned>();
    unsigned* group_totals = totals + bins;
    unsigned* bin_of = group_totals + groups;
    block.for_each(bins, [&](int bin) { totals[bin] = state->totals[bin]; });
    block.sync();
    block.for_each(groups, [&](int group) {
      unsigned total = 0;
      // Each starts at another bank of shared memory.
      for (int i = 0; i < bins_per_group; ++i) {
        total += totals[group * bins_per_group + (i + group) % bins_per_group];
      }
      group_totals[group] = total;
    });
    block.sync();
    block.for_each(Count, [&](int target) {
      unsigned rank = ranks[target];
      const int start = bins_per_group * descend(group_totals, groups, rank);
      bin_of[target] = start + descend(totals + start, bins_per_group, rank);
      state->targets[target].rank_in_bin = rank;
    });
    block.sync();
    block.for_each(Count, [&](int index) {
      Target& target = state->targets[index];
      int first = index;
      while (first > 0 && bin_of[first - 1] == bin_of[index]) {
        --first;
      }
      target.bin = static_cast<int>(bin_of[index]);
      target.first = first;
      target.start = first == index ? add_atomically(&state->candidates, totals[bin_of[index]]) : 0;
      target.filled = 0;
    });
  });
}

/// With the blocks of `count_bins`, so that each knows how much of each list is its own.
template <class Real, class Term>
void collect(Compute& compute, Blocks blocks, std::size_t count, const Term& term, int targets, State* state,
             const unsigned* counts_by_block, Real* candidates) {
  blocks.scratch_bytes = max_ranks * sizeof(unsigned) + bins;
  for_each_block(compute, blocks, [=] BT_KERNEL(const Block& block) {
    auto* next = block.get_scratch<unsigned>();
    auto* list_of = reinterpret_cast<std::uint8_t*>(next + max_ranks);
    block.for_each(bins, [&](int bin) { list_of[bin] = max_ranks; });
    block.sync();
    block.for_each(targets, [&](int index) {
      if (Target& target = state->targets[index]; target.first == index) {
        list_of[target.bin] = static_cast<std::uint8_t>(index);
        next[index] =
            target.start + add_atomically(&target.filled, counts_by_block[block.get_index() * bins + target.bin]);
      }
    });
    block.sync();
    const Binning binning = state->binning;
    block.for_partition(count, term, [&](std::size_t /*i*/, Real value) BT_LAMBDA {
      if (const int list = list_of[binning(value)]; list != max_ranks && !(value < 0)) {
        candidates[block.add_in_scratch(next + list, 1U)] = value;
      }
    });
  });
}

/// Each block narrows a range of keys round its rank, until all within the range are equal.
template <class Real>
void narrow(Compute& compute, std::size_t targets, const State* state, const Real* candidates, Real* results) {
  for_each_block(compute, {targets, 512, narrowing_bins * sizeof(unsigned)}, [=] BT_KERNEL(const Block& block) {
    using Key = decltype(sort_key(Real{}));
    auto* counts = block.get_scratch<unsigned>();
    const Target target = state->targets[block.get_index()];
    const Real* list = candidates + state->targets[target.first].start;
    const auto size = static_cast<int>(state->totals[target.bin]);
    unsigned rank = target.rank_in_bin;
    Key low = 0;
    Key span = std::numeric_limits<Key>::max();
    for (;;) {
      std::array<Key, 2> largest{};
      block.for_each(size, [&](int i) {
        if (const Key key = sort_key(list[i]); key - low <= span) {
          largest = MaxReduction{}(largest, std::array<Key, 2>{key, ~key});
        }
      });
      largest = block.reduce(largest, MaxReduction{});
      low = ~largest[1];
      if (low >= largest[0]) {
        break;
      }
      span = largest[0] - low;
      unsigned shift = 0;
      while (span >> shift >= narrowing_bins) {
        ++shift;
      }
      block.for_each(narrowing_bins, [&](int bin) { counts[bin] = 0; });
      block.sync();
      block.for_each(size, [&](int i) {
        if (const Key above = sort_key(list[i]) - low; above <= span) {
          block.add_in_scratch(counts + (above >> shift), 1U);
        }
      });
      block.sync();
      const Key skipped = static_cast<Key>(descend(counts, narrowing_bins, rank)) << shift;
      low += skipped;
      span = std::min<Key>(span - skipped, (Key{1} << shift) - 1);
    }
    if (block.is_first_thread()) {
      std::memcpy(results + block.get_index(), &low, sizeof(Real));
    }
  });
}

}  // namespace selection

/// Puts into `results`, in the Compute's memory and without waiting, the values at the ascending `ranks` among
/// `term(0)` to `term(count - 1)`. Negative terms are left out. A term must give the same bits at each call.
template <class Real, std::size_t Count, class Term>
void select_ranks(Compute& compute, std::size_t count, const Term& term, const std::array<unsigned, Count>& ranks,
                  Real* results) {
  static_assert(Count <= selection::max_ranks);
  const Blocks blocks = get_large_blocks(count, 0);
  const Buffer<selection::State> state(compute, 1);
  const Buffer<unsigned> counts_by_block(compute, blocks.count * selection::bins);
  // Equal values share a bin, so all may be candidates.
  const Buffer<Real> candidates(compute, count);
  selection::choose_bins(compute, count, term, state.data());
  selection::count_bins(compute, blocks, count, term, state.data(), counts_by_block.data());
  selection::position_targets(compute, ranks, state.data());
  selection::collect(compute, blocks, count, term, Count, state.data(), counts_by_block.data(), candidates.data());
  selection::narrow(compute, Count, state.data(), candidates.data(), results);
}

}  // namespace beadtrack::inline BT_ISA
