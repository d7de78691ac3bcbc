#pragma once

// The Group of core/math/workspace.h as one thread block.

#include "core/math/workspace.h"
#include "cudatrack/kernel.h"

namespace beadtrack::inline BT_ISA {

class BlockGroup {
 public:
  using Real = float;
  using Lanes = float;
  static constexpr int warp_threads = 32;
  static constexpr int max_sums = 48;

  /// Shared memory for reductions.
  struct Exchange {
    alignas(16) float totals[max_sums];
    float per_warp[max_block_threads / warp_threads][max_sums];
  };

  __device__ explicit BlockGroup(Exchange& exchange) : exchange_(exchange) {}

  template <class Body>
  __device__ __forceinline__ void for_each(int count, const Body& body) const {
#pragma unroll 1
    for (int i = thread(); i < count; i += threads()) {
      body(i);
    }
  }

  template <class Body>
  __device__ __forceinline__ void for_lanes(int count, const Body& body) const {
    for_each(count, body);
  }

  /// A warp is a tile of 8 x 4 pixels, whose radii are alike, so that it reads few distinct cubics. Warps share out
  /// the rows, or the columns if there is only one tile's worth of rows.
  template <class Body>
  __device__ __forceinline__ void for_grid(int columns, Rows rows, const Body& body) const {
    constexpr int tile_rows = warp_threads / tile_columns;
    const bool flat = rows.end - rows.first <= tile_rows;
    const int first_x = thread() % tile_columns + (flat ? thread() / warp_threads * tile_columns : 0);
    const int step_x = flat ? threads() / tile_rows : tile_columns;
    const int first_y = rows.first + (flat ? lane() : thread()) / tile_columns * rows.step;
#pragma unroll 1
    for (int y = first_y; y < rows.end; y += threads() / tile_columns * rows.step) {
#pragma unroll 1
      for (int x = first_x; x < columns; x += step_x) {
        body(x, y);
      }
    }
  }

  __device__ static float ramp(int index) { return static_cast<float>(index); }
  __device__ static float load(const float* address) { return *address; }
  __device__ static void store(float* address, float value) { *address = value; }
  __device__ static float gather(const float* base, float index) { return base[static_cast<int>(index)]; }
  __device__ static std::array<float, 4> gather4(const float* base, float index) {
    const float4 values = reinterpret_cast<const float4*>(base)[static_cast<int>(index)];
    return {values.x, values.y, values.z, values.w};
  }
  __device__ static void sync() { __syncthreads(); }

  /// In a fixed order, so the result depends on the block size alone.
  template <std::size_t Count>
  __device__ __forceinline__ std::array<float, Count> sum(const std::array<float, Count>& values) const {
    static_assert(Count <= max_sums);
    fold<warp_threads / 2>(values, 0, Count);
    combine_warps(Count, [](float a, float b) { return a + b; });
    std::array<float, Count> totals;
#pragma unroll
    for (std::size_t i = 0; i < Count; ++i) {
      totals[i] = exchange_.totals[i];
    }
    return totals;
  }

  __device__ __forceinline__ float reduce_max(float value) const {
#pragma unroll
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      value = fmaxf(value, __shfl_xor_sync(whole_warp, value, distance));
    }
    if (lane() == 0) {
      exchange_.per_warp[thread() / warp_threads][0] = value;
    }
    combine_warps(1, [](float a, float b) { return fmaxf(a, b); });
    return exchange_.totals[0];
  }

  __device__ __forceinline__ float read_pixels(const RegionJob& job, const Workspace<float>& space) const {
    constexpr float unknown = not_a_number<float>;
    auto* guarded = reinterpret_cast<float4*>(space.pixels - space.stride - 8);
    for_each(((space.roi + 2) * space.stride + 16) / 4,
             [&](int i) { guarded[i] = make_float4(unknown, unknown, unknown, unknown); });
    sync();
    float brightest = -std::numeric_limits<float>::max();
    with_pixel_type(job.type, [&](auto zero) { brightest = read_rectangle<decltype(zero)>(job, space); });
    return reduce_max(brightest);
  }

 private:
  static constexpr unsigned whole_warp = 0xFFFFFFFFU;
  static constexpr int chunk_bytes = sizeof(uint4);

  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int threads() { return static_cast<int>(blockDim.x); }
  __device__ static int lane() { return thread() % warp_threads; }

  /// Sums across the warp with about one shuffle a value: at each step a thread gives half of its values to its
  /// partner, and takes the partner's half of the rest. `values` are those from `first` on; from `end` on, padding.
  template <int Distance, std::size_t Count>
  __device__ __forceinline__ void fold(const std::array<float, Count>& values, int first, int end) const {
    if constexpr (Distance == 0) {
#pragma unroll
      for (int i = 0; i < static_cast<int>(Count); ++i) {
        if (first + i < end) {
          exchange_.per_warp[thread() / warp_threads][first + i] = values[i];
        }
      }
    } else if constexpr (Count == 1) {
      const std::array<float, 1> both{values[0] + __shfl_xor_sync(whole_warp, values[0], Distance)};
      fold<Distance / 2>(both, first, (lane() & Distance) != 0 ? 0 : end);
    } else {
      constexpr int half = (Count + 1) / 2;
      const bool upper = (lane() & Distance) != 0;
      std::array<float, half> kept;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const float high = i + half < static_cast<int>(Count) ? values[i + half] : 0.0F;
        kept[i] = (upper ? high : values[i]) + __shfl_xor_sync(whole_warp, upper ? values[i] : high, Distance);
      }
      fold<Distance / 2>(kept, upper ? first + half : first, upper ? end : min(end, first + half));
    }
  }

  /// The two barriers also keep one reduction's writes apart from the reads of the one before.
  template <class Combine>
  __device__ __forceinline__ void combine_warps(int count, const Combine& combine) const {
    sync();
    for_each(count, [&](int i) {
      float total = exchange_.per_warp[0][i];
#pragma unroll 1
      for (int warp = 1; warp < threads() / warp_threads; ++warp) {
        total = combine(total, exchange_.per_warp[warp][i]);
      }
      exchange_.totals[i] = total;
    });
    sync();
  }

  template <class Pixel>
  __device__ static float to_float(Pixel pixel) {
    if constexpr (std::is_floating_point_v<Pixel>) {
      return isfinite(pixel) ? pixel : not_a_number<float>;
    } else {
      return static_cast<float>(static_cast<unsigned>(pixel));
    }
  }

  /// Stores those pixels of a chunk that lie in columns 0 to `columns - 1`; its first is in column `x`.
  template <class Pixel>
  __device__ __forceinline__ static float store_chunk(uint4 chunk, float* row, int x, int columns, float brightest) {
    constexpr int count = chunk_bytes / sizeof(Pixel);
    constexpr int per_word = count / 4;
    const std::array<unsigned, 4> words{chunk.x, chunk.y, chunk.z, chunk.w};
    std::array<float, count> values;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if constexpr (std::is_floating_point_v<Pixel>) {
        values[i] = to_float(__uint_as_float(words[i]));
      } else {
        // The pixel becomes the low bits of 2^23, which is quicker than a conversion.
        const unsigned selector = sizeof(Pixel) == 1 ? 0x7440 + i % 4 : 0x7410 + i % 2 * 0x22;
        values[i] = __uint_as_float(__byte_perm(words[i / per_word], 0x4B000000, selector)) - 0x1p23F;
      }
    }
    if (x >= 0 && x + count <= columns && reinterpret_cast<std::uintptr_t>(row + x) % sizeof(float4) == 0) {
#pragma unroll
      for (int i = 0; i < count; i += 4) {
        *reinterpret_cast<float4*>(row + x + i) = make_float4(values[i], values[i + 1], values[i + 2], values[i + 3]);
        brightest = fmaxf(fmaxf(brightest, fmaxf(values[i], values[i + 1])), fmaxf(values[i + 2], values[i + 3]));
      }
    } else {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (static_cast<unsigned>(x + i) < static_cast<unsigned>(columns)) {
          row[x + i] = values[i];
          brightest = fmaxf(brightest, values[i]);
        }
      }
    }
    return brightest;
  }

  /// Reads aligned 16-byte chunks, which the bus moves best. One that holds a pixel cannot leave that pixel's page.
  template <class Pixel>
  __device__ __forceinline__ float read_rectangle(const RegionJob& job, const Workspace<float>& space) const {
    constexpr int pixel_bytes = sizeof(Pixel);
    const std::byte* pixels = job.pixels;
    const std::size_t pitch = job.pitch_bytes;
    const int columns = job.columns;
    const int rows = job.rows;
    float* corner = space.get_pixel(job.skip_x, job.skip_y);
    float brightest = -std::numeric_limits<float>::max();
    const auto address = reinterpret_cast<std::uintptr_t>(pixels);
    if ((address | pitch) % pixel_bytes != 0) {
      for_grid(columns, {0, rows}, [&](int x, int y) {
        const float value = to_float(read_pixel<Pixel>(pixels + y * pitch, x));
        corner[y * space.stride + x] = value;
        brightest = fmaxf(brightest, value);
      });
      return brightest;
    }

    const int max_lead = pitch % chunk_bytes == 0 ? static_cast<int>(address % chunk_bytes) : chunk_bytes - 1;
    const int per_row = (max_lead + columns * pixel_bytes + chunk_bytes - 1) / chunk_bytes;
    const float rows_per_chunk = 1.0F / static_cast<float>(per_row);
    struct Chunk {
      uint4 bytes;
      int x;
      int y;
    };
    const auto fetch = [&](int index) {
      const int y = static_cast<int>((static_cast<float>(index) + 0.5F) * rows_per_chunk);
      const std::byte* row = pixels + y * pitch;
      const int offset =
          (index - y * per_row) * chunk_bytes - static_cast<int>(reinterpret_cast<std::uintptr_t>(row) % chunk_bytes);
      const bool exists = y < rows && offset < columns * pixel_bytes;
      return Chunk{exists ? __ldcs(reinterpret_cast<const uint4*>(row + offset)) : uint4{}, offset / pixel_bytes, y};
    };
    // The next chunk travels while this one is stored.
    Chunk next = fetch(thread());
#pragma unroll 1
    for (int index = thread() + threads(); next.y < rows; index += threads()) {
      const Chunk chunk = next;
      next = fetch(index);
      brightest = store_chunk<Pixel>(chunk.bytes, corner + chunk.y * space.stride, chunk.x, columns, brightest);
    }
    return brightest;
  }

  Exchange& exchange_;
};

}  // namespace beadtrack::inline BT_ISA
