#pragma once

// Loops and reductions for sources listed in `beadtrack_dual_sources`. A body is a struct with a const BT_INLINE
// call operator, or a lambda `[=] BT_KERNEL(std::size_t i) {...}`. nvcc requires such a lambda in a free function or
// public member with a stated return type, with no `auto` parameter and no captured `this`. Lambdas inside a body are
// ordinary ones. Sums do not depend on the number of threads or on the card.

#ifdef __CUDACC__
#include "stages/compute/gpu_block.cuh"
#else
#include "stages/compute/cpu_block.h"
#endif

namespace beadtrack::inline BT_ISA {

namespace launch_detail {

inline std::size_t get_range_of(std::size_t count) { return count; }
inline Grid get_range_of(const Grid& grid) { return grid; }
inline std::size_t get_count_of(std::size_t count) { return count; }
inline std::size_t get_count_of(const Grid& grid) { return grid.count(); }

template <class Range, class Body>
struct Each {
  Range range;
  Body body;
  BT_INLINE void operator()(const Block& block) const { block.for_partition(range, body); }
};

template <class Range, class Value, class Term, class Combine>
struct Fold {
  Range range;
  Value identity;
  Term term;
  Combine combine;
  Value* results;
  BT_INLINE void operator()(const Block& block) const {
    Value total = identity;
    block.for_partition(range, [&](auto... position) BT_LAMBDA { total = combine(total, term(position...)); });
    total = block.reduce(total, combine);
    if (block.is_first_thread()) {
      results[block.get_index()] = total;
    }
  }
};

template <class Value>
struct Read {
  const Value* values;
  BT_INLINE Value operator()(std::size_t i) const { return values[i]; }
};

}  // namespace launch_detail

/// In any order, calls `body(std::size_t i)` for each `i` if `range` is a count, or for each cell of a Grid
/// `body(int z, int y, int x, std::size_t i)`, where `i` counts along x first.
template <class Range, class Body>
void for_each(Compute& compute, const Range& range, const Body& body) {
  using Each = launch_detail::Each<decltype(launch_detail::get_range_of(range)), Body>;
  for_each_block(compute, get_blocks(launch_detail::get_count_of(range)),
                 Each{launch_detail::get_range_of(range), body});
}

/// Combines what `term` returns into `*result`, in the Compute's memory, without waiting. The term is called as the
/// body of `for_each` is, so it may also write arrays.
template <class Range, class Value, class Term, class Combine>
void reduce_into(Compute& compute, const Range& range, Value identity, const Term& term, const Combine& combine,
                 Value* result) {
  using First = launch_detail::Fold<decltype(launch_detail::get_range_of(range)), Value, Term, Combine>;
  using Second = launch_detail::Fold<std::size_t, Value, launch_detail::Read<Value>, Combine>;
  const Blocks blocks = get_blocks(launch_detail::get_count_of(range));
  const Buffer<Value> parts(compute, blocks.count);
  for_each_block(compute, blocks, First{launch_detail::get_range_of(range), identity, term, combine, parts.data()});
  for_each_block(compute, {1}, Second{blocks.count, identity, {parts.data()}, combine, result});
}

/// Waits for the result.
template <class Range, class Value, class Term, class Combine>
Value reduce(Compute& compute, const Range& range, Value identity, const Term& term, const Combine& combine) {
  const Buffer<Value> result(compute, 1);
  reduce_into(compute, range, identity, term, combine, result.data());
  return result.download().front();
}

/// `Value` is double, an integer, or a std::array of them.
template <class Value = double, class Range, class Term>
void sum_into(Compute& compute, const Range& range, const Term& term, Value* result) {
  reduce_into(compute, range, Value{}, term, Add{}, result);
}

template <class Value = double, class Range, class Term>
Value sum(Compute& compute, const Range& range, const Term& term) {
  return reduce(compute, range, Value{}, term, Add{});
}

}  // namespace beadtrack::inline BT_ISA
