#include "cudatrack/runtime.h"

#include <algorithm>

#include "core/error.h"

namespace beadtrack {
namespace {

/// The kernel reads whole aligned chunks.
std::size_t pad_values(std::size_t bytes) { return std::max(bytes, (bytes | 15U) + 1); }

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status != cudaSuccess) {
    // Else the host program's next check of its own would find this error.
    static_cast<void>(cudaGetLastError());
    throw Error("{}: {}", action, cudaGetErrorString(status));
  }
}

DeviceScope::DeviceScope(int ordinal) : ordinal_(ordinal) {
  check(cudaGetDevice(&previous_), "finding the current GPU");
  check(cudaSetDevice(ordinal), "selecting the GPU");
}

DeviceScope::~DeviceScope() {
  if (previous_ != ordinal_) {
    static_cast<void>(cudaSetDevice(previous_));
  }
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_blocking_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming), "creating an event");
  return Event(event);
}

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, pad_values(bytes)), fmt::format("allocating {} bytes of GPU memory", bytes));
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, pad_values(bytes), cudaHostAllocPortable | cudaHostAllocMapped),
        fmt::format("allocating {} bytes of pinned memory", bytes));
  return PinnedMemory(static_cast<std::byte*>(memory));
}

DeviceMemory upload(const void* data, std::size_t bytes) {
  DeviceMemory memory = allocate_on_device(bytes);
  check(cudaMemcpyAsync(memory.get(), data, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread), "copying to the GPU");
  check(cudaStreamSynchronize(cudaStreamPerThread), "copying to the GPU");
  return memory;
}

cudaPointerAttributes get_attributes(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return {};
  }
  return attributes;
}

}  // namespace beadtrack
