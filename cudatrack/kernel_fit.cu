#include "cudatrack/kernel.cuh"

namespace beadtrack {

const void* fit_kernel(bool in_shared_memory) { return choose_kernel<false>(in_shared_memory); }

}  // namespace beadtrack
