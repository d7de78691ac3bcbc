#pragma once

// Owners and checks for the CUDA runtime. Everything is made on the calling thread's current device.

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

namespace beadtrack {

/// Throws an Error that reads "ACTION: CAUSE".
void check(cudaError_t status, std::string_view action);

/// Makes a device current, and gives the calling thread its own back afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int ordinal_;
  int previous_ = 0;
};

/// Releasing cannot fail usefully: a device that has failed gives everything back when the program ends.
template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    static_cast<void>(Release(handle));
  }
};

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;
using DeviceMemory = std::unique_ptr<std::byte, Releaser<cudaFree>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;

/// It does not wait for the default stream.
Stream make_stream();
/// A thread that waits for it sleeps.
Event make_blocking_event();
DeviceMemory allocate_on_device(std::size_t bytes);
/// Every GPU can use it, at the host's address.
PinnedMemory allocate_pinned(std::size_t bytes);
/// The copy is complete on return.
DeviceMemory upload(const void* data, std::size_t bytes);

/// The type is `cudaMemoryTypeUnregistered` if CUDA does not know the address, or has failed.
cudaPointerAttributes get_attributes(const void* address);

}  // namespace beadtrack
