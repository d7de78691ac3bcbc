#pragma once

#include "core/math/measure.h"
#include "cudatrack/block_group.cuh"

namespace beadtrack::inline BT_ISA {

/// Copies between device-visible memory and shared memory in one transfer, which matters across the bus.
template <class Record>
__device__ __forceinline__ void copy_record(const Record& from, Record& to) {
  static_assert(sizeof(Record) % sizeof(unsigned) == 0);
  if (threadIdx.x < sizeof(Record) / sizeof(unsigned)) {
    reinterpret_cast<unsigned*>(&to)[threadIdx.x] = reinterpret_cast<const unsigned*>(&from)[threadIdx.x];
  }
}

template <bool WithClassic, bool InSharedMemory>
__global__ void __launch_bounds__(max_block_threads)
    measure_regions(const __grid_constant__ KernelArguments arguments) {
  extern __shared__ float4 shared_workspace[];
  __shared__ BlockGroup::Exchange exchange;
  __shared__ RegionJob job;
  __shared__ Measurement measurement;

  const int roi = arguments.setup.settings.roi_px;
  float* memory = reinterpret_cast<float*>(shared_workspace);
  if constexpr (!InSharedMemory) {
    memory = arguments.scratch + std::size_t{blockIdx.x} * Workspace<float>(nullptr, roi, tile_columns).length;
  }
  __builtin_assume(memory != nullptr);
  const Workspace<float> space(memory, roi, tile_columns);
  BlockGroup group(exchange);
  for (int index = static_cast<int>(blockIdx.x); index < arguments.count; index += static_cast<int>(gridDim.x)) {
    copy_record(arguments.jobs[index], job);
    __syncthreads();
    const Measurement result = measure_region<WithClassic>(group, space, arguments.setup, job, nullptr);
    if (threadIdx.x == 0) {
      measurement = result;
    }
    __syncthreads();
    copy_record(measurement, arguments.measurements[index]);
    if constexpr (InSharedMemory) {
      break;  // there is a block for every job
    }
  }
}

template <bool WithClassic>
const void* choose_kernel(bool in_shared_memory) {
  return reinterpret_cast<const void*>(in_shared_memory ? measure_regions<WithClassic, true>
                                                        : measure_regions<WithClassic, false>);
}

}  // namespace beadtrack::inline BT_ISA
