#pragma once

// What the host needs to launch the tracking kernel.

#include "core/kernel_data.h"

namespace beadtrack {

inline constexpr int max_block_threads = 512;
/// The workspace's `column_multiple`.
inline constexpr int tile_columns = 8;

/// The kernel's one parameter. With a workspace in shared memory each job needs a block; else blocks take turns.
struct KernelArguments {
  KernelSetup setup;
  const RegionJob* jobs;
  Measurement* measurements;
  int count;
  float* scratch;  ///< a workspace per block, for the kernels that have none in shared memory
};

/// For cudaLaunchKernel. With `in_shared_memory` the workspace is the block's dynamic shared memory.
const void* fit_kernel(bool in_shared_memory);
/// For the other methods.
const void* get_classic_kernel(bool in_shared_memory);

}  // namespace beadtrack
