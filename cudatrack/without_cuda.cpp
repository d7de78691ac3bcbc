#include "core/error.h"
#include "cudatrack/cuda_backend.h"

namespace beadtrack {
namespace {

[[noreturn]] void refuse() { throw Error("CUDA cannot be used: this build of beadtrack was made without it"); }

}  // namespace

int get_cuda_device_count() { return 0; }

std::unique_ptr<Backend> make_cuda_backend(const TrackerSettings& /*settings*/, std::vector<std::string>& /*notices*/) {
  refuse();
}

std::shared_ptr<const std::byte> copy_to_device(std::span<const std::byte> /*bytes*/, int /*device*/) { refuse(); }

double measure_bus_bytes_per_s(int /*device*/) { refuse(); }

}  // namespace beadtrack
