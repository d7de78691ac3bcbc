#include "cudatrack/kernel.cuh"

namespace beadtrack {

const void* get_classic_kernel(bool in_shared_memory) { return choose_kernel<true>(in_shared_memory); }

}  // namespace beadtrack
