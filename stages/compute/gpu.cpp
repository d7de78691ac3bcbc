#include "stages/compute/gpu.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cudatrack/runtime.h"
#include "stages/fft/fft_engine.h"

namespace beadtrack {
namespace {

/// A kernel must ask for more dynamic shared memory than this, which leaves space for its reductions.
constexpr std::size_t plain_scratch_bytes = 32 << 10U;
constexpr std::size_t reduction_bytes = 8 << 10U;
/// Of the pieces in which large copies pass through pinned memory.
constexpr std::size_t relay_bytes = 8 << 20U;

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int ordinal) : ordinal_(ordinal) {
    const DeviceScope scope(ordinal);
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "reading the GPU's properties");
    model_ = static_cast<const char*>(properties.name);
    max_scratch_bytes_ = properties.sharedMemPerBlockOptin - reduction_bytes;

    // It takes turns with the default stream, where a caller's own arrays are usually made.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream), "creating a stream");
    stream_.reset(stream);

    cudaMemPoolProps where{};
    where.allocType = cudaMemAllocationTypePinned;
    where.location.type = cudaMemLocationTypeDevice;
    where.location.id = ordinal;
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &where), "creating a pool of GPU memory");
    pool_.reset(pool);
    std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes), "creating a pool of GPU memory");
  }

  ~CudaGpu() override { static_cast<void>(cudaStreamSynchronize(stream_.get())); }

  [[nodiscard]] int get_ordinal() const override { return ordinal_; }
  [[nodiscard]] std::string get_model() const override { return model_; }
  [[nodiscard]] void* get_stream() const override { return stream_.get(); }
  [[nodiscard]] std::size_t get_max_scratch_bytes() const override { return max_scratch_bytes_; }

  [[nodiscard]] std::size_t get_available_bytes() const override {
    const DeviceScope scope(ordinal_);
    constexpr std::string_view action = "measuring the GPU's free memory";
    std::size_t free = 0;
    std::size_t total = 0;
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    check(cudaMemGetInfo(&free, &total), action);
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &reserved), action);
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrUsedMemCurrent, &used), action);
    return free + reserved - used;
  }

  [[nodiscard]] bool reaches(const void* address) const override {
    const DeviceScope scope(ordinal_);
    const cudaPointerAttributes attributes = get_attributes(address);
    return attributes.type == cudaMemoryTypeDevice && attributes.device == ordinal_;
  }

  [[nodiscard]] void* allocate(std::size_t bytes) override {
    const DeviceScope scope(ordinal_);
    void* memory = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_.get());
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      return nullptr;
    }
    check(status, "allocating GPU memory");
    return memory;
  }

  void release(void* memory) noexcept override {
    try {
      const DeviceScope scope(ordinal_);
      check(cudaFreeAsync(memory, stream_.get()), "freeing GPU memory");
    } catch (const Error&) {
      // A GPU that has failed says so on the next call.
    }
  }

  void copy(void* destination, const void* source, std::size_t bytes, const HostCopy& on_host) override {
    const DeviceScope scope(ordinal_);
    const cudaMemoryType to = get_attributes(destination).type;
    const cudaMemoryType from = get_attributes(source).type;
    const bool large = bytes >= 2 * relay_bytes;
    if (large && to == cudaMemoryTypeDevice && from == cudaMemoryTypeUnregistered) {
      relay_up(static_cast<std::byte*>(destination), static_cast<const std::byte*>(source), bytes, on_host);
    } else if (large && to == cudaMemoryTypeUnregistered && from == cudaMemoryTypeDevice) {
      relay_down(static_cast<std::byte*>(destination), static_cast<const std::byte*>(source), bytes, on_host);
    } else {
      queue_copy(destination, source, bytes);
      // CUDA has taken a copy of an unregistered source by now.
      if (to != cudaMemoryTypeDevice || (from != cudaMemoryTypeDevice && from != cudaMemoryTypeUnregistered)) {
        wait();
      }
    }
  }

  void zero(void* destination, std::size_t bytes) override {
    const DeviceScope scope(ordinal_);
    check(cudaMemsetAsync(destination, 0, bytes, stream_.get()), "clearing GPU memory");
  }

  void wait() override { check(cudaStreamSynchronize(stream_.get()), "working on the GPU"); }

  void launch(const void* kernel, const Blocks& blocks, const std::function<void(void*)>& start) override {
    if (blocks.count == 0) {
      return;
    }
    const DeviceScope scope(ordinal_);
    if (blocks.scratch_bytes > plain_scratch_bytes) {
      // The limit belongs to the kernel, which other threads may launch too, so it is always the device's maximum.
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(max_scratch_bytes_)),
            "reserving shared memory");
    }
    start(stream_.get());
    check(cudaGetLastError(), "launching a kernel");
  }

 private:
  /// The bus carries one piece while the host's threads copy the next: several times CUDA's speed on pageable memory.
  struct Relay {
    PinnedMemory memory = allocate_pinned(relay_bytes);
    Event carried = make_event();

    static Event make_event() {
      cudaEvent_t event = nullptr;
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
      return Event(event);
    }
    [[nodiscard]] std::byte* when_idle() const {
      check(cudaEventSynchronize(carried.get()), "working on the GPU");
      return memory.get();
    }
  };

  Relay& relay_at(std::size_t offset) {
    if (!relays_) {
      relays_ = std::make_unique<std::array<Relay, 2>>();
    }
    return (*relays_)[offset / relay_bytes % 2];
  }

  void queue_copy(void* destination, const void* source, std::size_t bytes, const Relay* relay = nullptr) {
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream_.get()), "copying to or from the GPU");
    if (relay != nullptr) {
      check(cudaEventRecord(relay->carried.get(), stream_.get()), "copying to or from the GPU");
    }
  }

  void relay_up(std::byte* destination, const std::byte* source, std::size_t bytes, const HostCopy& on_host) {
    for (std::size_t offset = 0; offset < bytes; offset += relay_bytes) {
      const Relay& relay = relay_at(offset);
      const std::size_t count = std::min(relay_bytes, bytes - offset);
      on_host(relay.when_idle(), source + offset, count);
      queue_copy(destination + offset, relay.memory.get(), count, &relay);
    }
  }

  void relay_down(std::byte* destination, const std::byte* source, std::size_t bytes, const HostCopy& on_host) {
    const auto fetch = [&](std::size_t offset) {
      if (offset < bytes) {
        const Relay& relay = relay_at(offset);
        queue_copy(relay.memory.get(), source + offset, std::min(relay_bytes, bytes - offset), &relay);
      }
    };
    fetch(0);
    for (std::size_t offset = 0; offset < bytes; offset += relay_bytes) {
      fetch(offset + relay_bytes);
      on_host(destination + offset, relay_at(offset).when_idle(), std::min(relay_bytes, bytes - offset));
    }
  }

  int ordinal_;
  std::string model_;
  std::size_t max_scratch_bytes_ = 0;
  Stream stream_;
  std::unique_ptr<CUmemPoolHandle_st, Releaser<cudaMemPoolDestroy>> pool_;
  std::unique_ptr<std::array<Relay, 2>> relays_;
};

}  // namespace

std::unique_ptr<Gpu> open_gpu(int ordinal, bool needs_fft) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "CUDA cannot be used");
  if (ordinal < 0 || ordinal >= count) {
    throw Error("CUDA cannot be used: there is no GPU {}, since this computer has {}", ordinal, count);
  }
  if (needs_fft) {
    require_cufft();
  }
  return std::make_unique<CudaGpu>(ordinal);
}

}  // namespace beadtrack
