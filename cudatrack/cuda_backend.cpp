#include "cudatrack/cuda_backend.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/error.h"
#include "core/thread_pool.h"
#include "cudatrack/cuda_executor.h"

namespace beadtrack {
namespace {

/// One copies, one computes, and the others are being filled or emptied by the host.
constexpr std::size_t lanes_per_device = 4;

std::size_t get_regions_in(int pixels, int roi_px, int maximum) {
  return std::min(pixels / (roi_px * roi_px), maximum);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const TrackerSettings& settings)
      : settings_(settings),
        traits_{.description = "",
                .small_batch_regions = get_regions_in(16'000'000, settings.roi_px, 4096),
                .large_batch_regions = get_regions_in(48'000'000, settings.roi_px, 16'384),
                .asynchronous = true,
                .copy_threads = std::clamp(get_thread_count(settings.threads) / 2, 1, 8)} {}

  /// Throws if the device does not work, and is then as before.
  void add_device(int ordinal) {
    const auto duplicates = std::ranges::count(devices_, ordinal, &Device::get_ordinal);
    const std::string name =
        duplicates == 0 ? fmt::format("GPU {}", ordinal) : fmt::format("GPU {} (instance {})", ordinal, duplicates + 1);
    try {
      auto device = std::make_unique<Device>(ordinal, devices_.size(), name, settings_);
      std::vector<std::unique_ptr<BatchExecutor>> lanes(lanes_per_device);
      std::ranges::generate(lanes,
                            [&] { return std::make_unique<CudaExecutor>(*device, traits_.large_batch_regions); });
      models_ += fmt::format("{}{}: {}", devices_.empty() ? "" : "; ", name, device->get_model());
      devices_.push_back(std::move(device));
      lanes_.push_back(std::move(lanes));
    } catch (const Error& error) {
      throw Error("cuda: {} cannot be used: {}", name, error.what());
    }
  }

  [[nodiscard]] bool empty() const { return devices_.empty(); }

  [[nodiscard]] BackendTraits get_traits() const override {
    BackendTraits traits = traits_;
    traits.description = fmt::format("cuda ({})", models_);
    return traits;
  }

  /// The devices alternate, because the queue prefers the first idle lane.
  std::vector<std::unique_ptr<BatchExecutor>> make_executors() override {
    std::vector<std::unique_ptr<BatchExecutor>> lanes;
    for (std::size_t i = 0; i < lanes_per_device; ++i) {
      for (auto& of_device : lanes_) {
        lanes.push_back(std::move(of_device[i]));
      }
    }
    return lanes;
  }

  [[nodiscard]] bool reads_in_place(const Frame& frame) const override {
    const ImageView& image = frame.image;
    const cudaPointerAttributes first = get_attributes(image.data);
    const cudaPointerAttributes last = get_attributes(image.address(image.width, image.height - 1) - 1);
    const auto on_device = [&](const cudaPointerAttributes& memory) {
      return memory.type == cudaMemoryTypeManaged ||
             (memory.type == cudaMemoryTypeDevice && memory.device == frame.device);
    };
    if (frame.device >= 0 ? !on_device(first) || !on_device(last) : first.type == cudaMemoryTypeDevice) {
      throw Error("the pixels of frame {} are not in the memory of {}, as it says", frame.number,
                  frame.device >= 0 ? fmt::format("GPU {}", frame.device) : "the host");
    }
    return frame.device >= 0 || (first.type == cudaMemoryTypeHost && last.type == cudaMemoryTypeHost);
  }

  std::shared_ptr<const void> upload(const Snapshot& snapshot, const Snapshot& previous) override {
    auto copies = std::make_shared<DeviceSnapshots>();
    for (const auto& device : devices_) {
      copies->push_back(device->upload(snapshot, previous));
    }
    return copies;
  }

  // Ordinary memory is slower but works, so a system that will not pin any more is no reason to stop.

  std::shared_ptr<std::byte> allocate(std::size_t bytes) override {
    try {
      const DeviceScope scope(devices_.front()->get_ordinal());
      return allocate_pinned(bytes);
    } catch (const Error&) {
      return Backend::allocate(bytes);
    }
  }

  std::shared_ptr<void> register_memory(std::span<std::byte> memory) override {
    try {
      const DeviceScope scope(devices_.front()->get_ordinal());
      check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable | cudaHostRegisterMapped),
            "pinning memory");
      return {memory.data(), Releaser<cudaHostUnregister>()};
    } catch (const Error&) {
      return Backend::register_memory(memory);
    }
  }

 private:
  MethodSettings settings_;
  BackendTraits traits_;
  std::string models_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::vector<std::unique_ptr<BatchExecutor>>> lanes_;  ///< per device, until the queue takes them
};

void require_device(int ordinal) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (int version = 0; cudaDriverGetVersion(&version) == cudaSuccess && version == 0) {
    throw Error("CUDA cannot be used: this machine has no NVIDIA driver");
  }
  check(status, "CUDA cannot be used");
  if (ordinal < 0 || ordinal >= count) {
    throw Error("devices: there is no CUDA GPU {}; this machine has {}, numbered from 0", ordinal, count);
  }
}

}  // namespace

int get_cuda_device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::unique_ptr<Backend> make_cuda_backend(const TrackerSettings& settings, std::vector<std::string>& notices) {
  require_device(0);
  std::ranges::for_each(settings.devices, require_device);
  auto backend = std::make_unique<CudaBackend>(settings);
  for (const int ordinal : settings.devices) {
    backend->add_device(ordinal);
  }
  const int count = settings.devices.empty() ? get_cuda_device_count() : 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      backend->add_device(ordinal);
    } catch (const Error& error) {
      if (ordinal == count - 1 && backend->empty()) {
        throw;
      }
      notices.emplace_back(error.what());
    }
  }
  return backend;
}

std::shared_ptr<const std::byte> copy_to_device(std::span<const std::byte> bytes, int device) {
  require_device(device);
  const DeviceScope scope(device);
  return upload(bytes.data(), bytes.size());
}

double measure_bus_bytes_per_s(int device) {
  constexpr std::size_t bytes = std::size_t{256} << 20U;
  constexpr int copies = 20;
  require_device(device);
  const DeviceScope scope(device);
  const PinnedMemory source = allocate_pinned(bytes);
  std::memset(source.get(), 1, bytes);
  const DeviceMemory destination = upload(source.get(), bytes);
  const Stream stream = make_stream();
  double best = 0;
  for (int i = 0; i < copies; ++i) {
    const auto begin = std::chrono::steady_clock::now();
    check(cudaMemcpyAsync(destination.get(), source.get(), bytes, cudaMemcpyHostToDevice, stream.get()),
          "timing the bus");
    check(cudaStreamSynchronize(stream.get()), "timing the bus");
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - begin;
    best = std::max(best, static_cast<double>(bytes) / elapsed.count());
  }
  return best;
}

}  // namespace beadtrack
