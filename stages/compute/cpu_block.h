#pragma once

// The CPU's half of stages/compute/launch.h.

#include <algorithm>
#include <atomic>

#include "stages/compute.h"
#include "stages/compute/blocks.h"

#define BT_KERNEL

namespace beadtrack::inline BT_ISA {

#ifdef BT_SIMD
using CurrentBackend = OnAvx2;
#else
using CurrentBackend = OnCpu;
#endif

/// Threads that work together on one piece: a thread block on a GPU, and one thread on the CPU. Every thread must
/// reach each `sync`, `reduce` and `sum`.
class Block {
 public:
  Block(std::size_t index, std::size_t count, std::byte* scratch) : index_(index), count_(count), scratch_(scratch) {}

  [[nodiscard]] BT_INLINE std::size_t get_index() const { return index_; }
  [[nodiscard]] static BT_INLINE int thread() { return 0; }
  [[nodiscard]] static BT_INLINE int threads() { return 1; }
  /// True for one of its threads.
  [[nodiscard]] static BT_INLINE bool is_first_thread() { return true; }
  /// Uninitialised memory that its threads share, aligned to 16 bytes.
  template <class Value>
  [[nodiscard]] BT_INLINE Value* get_scratch() const {
    return reinterpret_cast<Value*>(scratch_);
  }
  static BT_INLINE void sync() {}

  /// Divides `body(0)` to `body(count - 1)` among its threads.
  template <class Body>
  static BT_INLINE void for_each(int count, const Body& body) {
    for (int i = 0; i < count; ++i) {
      body(i);
    }
  }

  /// Divides a range among all threads of all blocks.
  template <class Body>
  BT_INLINE void for_partition(std::size_t count, const Body& body) const {
    const std::size_t end = count * (index_ + 1) / count_;
    for (std::size_t i = count * index_ / count_; i < end; ++i) {
      body(i);
    }
  }

  template <class Body>
  BT_INLINE void for_partition(Grid grid, const Body& body) const {
    const std::size_t end = grid.count() * (index_ + 1) / count_;
    for (std::size_t i = grid.count() * index_ / count_; i < end;) {
      const std::size_t row = i / grid.width;
      const std::size_t start = row * grid.width;
      const auto z = static_cast<int>(row / grid.height);
      const auto y = static_cast<int>(row % grid.height);
      const auto end_x = static_cast<int>(std::min<std::size_t>(grid.width, end - start));
      for (auto x = static_cast<int>(i - start); x < end_x; ++x) {
        body(z, y, x, start + x);
      }
      i = start + end_x;
    }
  }

  /// Calls `use(i, fetch(i))` likewise, but fetches several values before it uses the first. That keeps memory busy,
  /// and lets the fetches vectorise, where `use` is too irregular for the compiler to do so.
  template <class Fetch, class Use>
  BT_INLINE void for_partition(std::size_t count, const Fetch& fetch, const Use& use) const {
    constexpr std::size_t ahead = 256;
    std::array<decltype(fetch(count)), ahead> values;
    const std::size_t end = count * (index_ + 1) / count_;
    for (std::size_t first = count * index_ / count_; first < end; first += ahead) {
      const std::size_t run = std::min(ahead, end - first);
      for (std::size_t i = 0; i < run; ++i) {
        values[i] = fetch(first + i);
      }
      for (std::size_t i = 0; i < run; ++i) {
        use(first + i, values[i]);
      }
    }
  }

  /// Combines one value of each thread, and gives every thread the result. It includes a `sync`.
  template <class Value, class Combine>
  static BT_INLINE Value reduce(Value value, const Combine& /*combine*/) {
    return value;
  }
  template <class Value>
  static BT_INLINE Value sum(Value value) {
    return value;
  }

  /// Adds to a counter in the block's scratch memory, and returns what it held.
  template <class Value>
  static BT_INLINE Value add_in_scratch(Value* counter, Value amount) {
    const Value before = *counter;
    *counter += amount;
    return before;
  }

 private:
  std::size_t index_;
  std::size_t count_;
  std::byte* scratch_;
};

/// Adds to a counter that all blocks share, and returns what it held. For `unsigned` and `unsigned long long`.
template <class Value>
BT_INLINE Value add_atomically(Value* counter, Value amount) {
  return std::atomic_ref(*counter).fetch_add(amount, std::memory_order_relaxed);
}

/// Blocks that suit `Block::for_partition` of so many elements; at least one.
inline Blocks get_blocks(std::size_t count) { return {std::clamp<std::size_t>(count / 8192, 1, 1024)}; }

/// As few as keep the backend busy, for blocks that must first fill or afterwards empty their scratch memory.
inline Blocks get_large_blocks(std::size_t count, std::size_t scratch_bytes) {
  return {std::clamp<std::size_t>(count / 65536, 1, 64), 512, scratch_bytes};
}

namespace launch_detail {

// The body is a copy, so that the compiler knows that no array overlaps it.
#if defined(__x86_64__) && !defined(BT_SIMD)
/// For the loops that the compiler vectorizes. Without fused multiplication, so that every processor gives the same
/// result.
template <class Body>
__attribute__((target("avx2"), flatten)) void run_with_avx2(const Body& shared, Block block) {
  const Body body = shared;
  body(block);
}

/// Few processors take this path, so it is compiled for size, which is much quicker.
template <class Body>
__attribute__((cold, noinline)) void run_without_avx2(const Body& body, Block block) {
  body(block);
}
#endif

template <class Body>
void run(const Body& shared, Block block) {
#if defined(__x86_64__) && !defined(BT_SIMD)
  has_avx2() ? run_with_avx2(shared, block) : run_without_avx2(shared, block);
#else
  const Body body = shared;
  body(block);
#endif
}

}  // namespace launch_detail

/// Calls `body(const Block&)` for each block, in any order.
template <class Body>
void for_each_block(Compute& compute, const Blocks& blocks, const Body& body) {
  compute.run_on_host(blocks.count, blocks.scratch_bytes, [&](std::size_t index, std::byte* scratch) {
    launch_detail::run(body, Block(index, blocks.count, scratch));
  });
}

}  // namespace beadtrack::inline BT_ISA
