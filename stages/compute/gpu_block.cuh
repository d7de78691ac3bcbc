#pragma once

// The GPU's half of stages/compute/launch.h. stages/compute/cpu_block.h says what each part does.

#include <algorithm>
#include <cstring>

#include "stages/compute.h"
#include "stages/compute/blocks.h"
#include "stages/compute/gpu.h"

#define BT_KERNEL __host__ __device__

// Bodies are compiled for the host as well, where they never run.
#ifdef __CUDA_ARCH__
#define BT_ON_DEVICE(on_device, on_host) on_device
#else
#define BT_ON_DEVICE(on_device, on_host) on_host
#endif

namespace beadtrack::inline BT_ISA {

using CurrentBackend = OnGpu;

/// Not a constant, since the host's compiler would warn of the writes to it.
inline void* no_scratch_on_host = nullptr;

class Block {
 public:
  [[nodiscard]] static BT_INLINE std::size_t get_index() { return BT_ON_DEVICE(blockIdx.x, 0); }
  [[nodiscard]] static BT_INLINE int thread() { return BT_ON_DEVICE(static_cast<int>(threadIdx.x), 0); }
  [[nodiscard]] static BT_INLINE int threads() { return BT_ON_DEVICE(static_cast<int>(blockDim.x), 1); }
  [[nodiscard]] static BT_INLINE bool is_first_thread() { return thread() == 0; }
  template <class Value>
  [[nodiscard]] static BT_INLINE Value* get_scratch() {
    return reinterpret_cast<Value*>(BT_ON_DEVICE(shared_memory(), no_scratch_on_host));
  }
  static BT_INLINE void sync() { BT_ON_DEVICE(__syncthreads(), ); }

  template <class Body>
  static BT_INLINE void for_each(int count, const Body& body) {
    for (int i = thread(); i < count; i += threads()) {
      body(i);
    }
  }

  template <class Body>
  static BT_INLINE void for_partition(std::size_t count, const Body& body) {
    const std::size_t step = BT_ON_DEVICE(static_cast<std::size_t>(gridDim.x), 1) * threads();
    for (std::size_t i = get_index() * threads() + thread(); i < count; i += step) {
      body(i);
    }
  }

  template <class Body>
  static BT_INLINE void for_partition(Grid grid, const Body& body) {
    for_partition(grid.count(), [&](std::size_t i) {
      const unsigned row = static_cast<unsigned>(i) / static_cast<unsigned>(grid.width);
      const unsigned z = row / static_cast<unsigned>(grid.height);
      body(static_cast<int>(z), static_cast<int>(row - z * grid.height),
           static_cast<int>(static_cast<unsigned>(i) - row * grid.width), i);
    });
  }

  template <class Fetch, class Use>
  static BT_INLINE void for_partition(std::size_t count, const Fetch& fetch, const Use& use) {
    constexpr int ahead = 4;
    const std::size_t step = BT_ON_DEVICE(static_cast<std::size_t>(gridDim.x), 1) * threads();
    std::size_t i = get_index() * threads() + thread();
    for (; i + (ahead - 1) * step < count; i += ahead * step) {
      std::array<decltype(fetch(count)), ahead> values;
      BT_UNROLL
      for (int k = 0; k < ahead; ++k) {
        values[k] = fetch(i + k * step);
      }
      BT_UNROLL
      for (int k = 0; k < ahead; ++k) {
        use(i + k * step, values[k]);
      }
    }
    for (; i < count; i += step) {
      use(i, fetch(i));
    }
  }

  template <class Value, class Combine>
  static BT_INLINE Value reduce(Value value, [[maybe_unused]] const Combine& combine) {
    return BT_ON_DEVICE(reduce_on_device(value, combine), value);
  }
  template <class Value>
  static BT_INLINE Value sum(Value value) {
    return reduce(value, Add{});
  }

  template <class Value>
  static BT_INLINE Value add_in_scratch(Value* counter, Value amount) {
    return BT_ON_DEVICE(atomicAdd(counter, amount), *counter + amount);
  }

 private:
  static constexpr int warp_threads = 32;

  static __device__ __forceinline__ void* shared_memory() {
    extern __shared__ uint4 block_scratch[];
    return block_scratch;
  }

  /// CUB's reduction needs the block's size when compiling, and leaves the result with one thread.
  template <class Value, class Combine>
  static __device__ __forceinline__ Value reduce_on_device(Value value, const Combine& combine) {
    constexpr int words = (sizeof(Value) + sizeof(unsigned) - 1) / sizeof(unsigned);
    __shared__ unsigned per_warp[warp_threads][words];
#pragma unroll
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      unsigned bits[words] = {};
      std::memcpy(bits, &value, sizeof(Value));
#pragma unroll
      for (unsigned& word : bits) {
        word = __shfl_down_sync(0xFFFFFFFFU, word, distance);
      }
      Value other = value;
      std::memcpy(&other, bits, sizeof(Value));
      value = combine(value, other);
    }
    // An earlier reduction may still be reading.
    __syncthreads();
    if (thread() % warp_threads == 0) {
      std::memcpy(per_warp[thread() / warp_threads], &value, sizeof(Value));
    }
    __syncthreads();
    std::memcpy(&value, per_warp[0], sizeof(Value));
#pragma unroll 1
    for (int warp = 1; warp < threads() / warp_threads; ++warp) {
      Value other = value;
      std::memcpy(&other, per_warp[warp], sizeof(Value));
      value = combine(value, other);
    }
    return value;
  }
};

template <class Value>
BT_INLINE Value add_atomically(Value* counter, Value amount) {
  return BT_ON_DEVICE(atomicAdd(counter, amount), *counter + amount);
}

inline Blocks get_blocks(std::size_t count) { return {std::clamp<std::size_t>(count / 512, 1, 2048)}; }

inline Blocks get_large_blocks(std::size_t count, std::size_t scratch_bytes) {
  return {std::clamp<std::size_t>(count / 16384, 1, 256), 512, scratch_bytes};
}

namespace launch_detail {

template <class Body>
__global__ void run(const __grid_constant__ Body body) {
  body(Block{});
}

}  // namespace launch_detail

template <class Body>
void for_each_block(Compute& compute, const Blocks& blocks, const Body& body) {
  const auto kernel = launch_detail::run<Body>;
  compute.get_gpu().launch(reinterpret_cast<const void*>(kernel), blocks, [&](void* stream) {
    launch_detail::run<<<static_cast<unsigned>(blocks.count), blocks.threads, blocks.scratch_bytes,
                         static_cast<cudaStream_t>(stream)>>>(body);
  });
}

}  // namespace beadtrack::inline BT_ISA
