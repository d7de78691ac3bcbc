#include "cudatrack/device.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/math/workspace.h"

namespace beadtrack {
namespace {

/// It sets the order of the sums, so it depends on the region alone and never on the card or the batch. Every warp
/// repeats the scalar work, so few are best until shared memory leaves space for few blocks.
int get_block_threads(int roi_px) {
  constexpr std::array<std::pair<int, int>, 5> up_to{{{32, 32}, {48, 64}, {64, 96}, {88, 128}, {136, 256}}};
  for (const auto& [largest_roi_px, threads] : up_to) {
    if (roi_px <= largest_roi_px) {
      return threads;
    }
  }
  return max_block_threads;
}

template <class Value>
DeviceSnapshot::Part upload_all(std::span<const Value> values) {
  return upload(values.data(), values.size_bytes());
}

template <class Value>
const Value* start_of(const DeviceSnapshot::Part& part, int skipped = 0) {
  return part ? reinterpret_cast<const Value*>(part.get()) + skipped : nullptr;
}

DeviceSnapshot::Part upload_padded(const PixelCalibration& calibration, const float* pixels) {
  const std::size_t count = static_cast<std::size_t>(calibration.get_width()) * calibration.get_height();
  return upload_all<float>({pixels - PixelCalibration::padding, count + 2 * PixelCalibration::padding});
}

}  // namespace

Device::Device(int ordinal, std::size_t index, std::string name, const MethodSettings& settings)
    : ordinal_(ordinal),
      index_(index),
      name_(std::move(name)),
      settings_(settings),
      block_threads_(get_block_threads(settings.roi_px)),
      workspace_bytes_(sizeof(float) * Workspace<float>(nullptr, settings.roi_px, tile_columns).length) {
  const DeviceScope scope(ordinal);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "reading its properties");
  model_ = static_cast<const char*>(properties.name);

  const auto kernel = settings.method == Method::fit ? fit_kernel : get_classic_kernel;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel(true)),
        fmt::format("loading the kernel for compute capability {}.{}", properties.major, properties.minor));
  const std::size_t shared_bytes = properties.sharedMemPerBlockOptin - attributes.sharedSizeBytes;
  kernel_ = kernel(workspace_bytes_ <= shared_bytes);
  if (workspace_bytes_ <= shared_bytes) {
    // The limit belongs to the kernel, which trackers of other sizes share, so it is always the device's maximum.
    check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
          "reserving shared memory");
  } else {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel_, block_threads_, 0), "sizing the launch");
    scratch_blocks_ = std::max(blocks, 1) * properties.multiProcessorCount;
  }
}

DeviceSnapshot Device::get_uploaded(const Snapshot& snapshot) const {
  return snapshot.uploaded ? static_cast<const DeviceSnapshots*>(snapshot.uploaded.get())->at(index_)
                           : DeviceSnapshot{};
}

DeviceSnapshot Device::upload(const Snapshot& snapshot, const Snapshot& previous) const {
  DeviceSnapshot copy = get_uploaded(previous);
  const bool all = std::exchange(copy.failure, nullptr) != nullptr;
  try {
    const DeviceScope scope(ordinal_);
    if (const auto& tables = snapshot.tables; all || tables != previous.tables) {
      copy.headers = tables ? upload_all<TableHeader>(tables->get_headers()) : nullptr;
      copy.table_data = tables ? upload_all<float>(tables->data()) : nullptr;
    }
    if (const auto& calibration = snapshot.calibration; all || calibration != previous.calibration) {
      copy.gain = calibration ? upload_padded(*calibration, calibration->get_gain()) : nullptr;
      copy.offset = calibration ? upload_padded(*calibration, calibration->get_offset()) : nullptr;
    }
    if (const auto& weights = snapshot.radial_weights; all || weights != previous.radial_weights) {
      copy.radial_weights = weights ? upload_all<float>(*weights) : nullptr;
    }
  } catch (const Error&) {
    copy = {};
    copy.failure = std::current_exception();
  }
  return copy;
}

KernelSetup Device::get_setup(const Snapshot& snapshot) const {
  const DeviceSnapshot copy = get_uploaded(snapshot);
  if (copy.failure) {
    std::rethrow_exception(copy.failure);
  }
  KernelSetup setup = snapshot.get_host_setup(settings_);
  if (setup.gain_map != nullptr) {
    setup.gain_map = start_of<float>(copy.table_data) + (setup.gain_map - setup.table_data);
  }
  setup.tables = start_of<TableHeader>(copy.headers);
  setup.table_data = start_of<float>(copy.table_data);
  setup.gain = start_of<float>(copy.gain, PixelCalibration::padding);
  setup.offset = start_of<float>(copy.offset, PixelCalibration::padding);
  setup.radial_weights = start_of<float>(copy.radial_weights);
  return setup;
}

void Device::launch(KernelArguments arguments, cudaStream_t stream) const {
  const bool shared = scratch_blocks_ == 0;
  void* parameter = &arguments;
  check(cudaLaunchKernel(kernel_, dim3(shared ? arguments.count : std::min(arguments.count, scratch_blocks_)),
                         dim3(block_threads_), &parameter, shared ? workspace_bytes_ : 0, stream),
        "launching the kernel");
}

}  // namespace beadtrack
