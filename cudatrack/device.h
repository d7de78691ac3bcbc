#pragma once

#include <exception>

#include "core/backend.h"
#include "cudatrack/kernel.h"
#include "cudatrack/runtime.h"

namespace beadtrack {

/// A Snapshot in one device's memory. Parts that did not change are shared with the one before.
struct DeviceSnapshot {
  using Part = std::shared_ptr<const std::byte>;
  Part headers;
  Part table_data;
  Part gain;
  Part offset;
  Part radial_weights;
  std::exception_ptr failure;  ///< of the upload
};

/// What `Snapshot::uploaded` points to: an entry for each Device.
using DeviceSnapshots = std::vector<DeviceSnapshot>;

/// One GPU, set up for one region size and method. Two Devices share nothing, even on the same card.
class Device {
 public:
  /// `index` is its index in DeviceSnapshots. Throws if the GPU cannot run the kernel.
  Device(int ordinal, std::size_t index, std::string name, const MethodSettings& settings);

  [[nodiscard]] int get_ordinal() const { return ordinal_; }
  [[nodiscard]] const std::string& get_display_name() const { return name_; }
  [[nodiscard]] const std::string& get_model() const { return model_; }
  /// For `KernelArguments::scratch`; zero where the workspace fits in shared memory.
  [[nodiscard]] std::size_t get_scratch_bytes() const { return scratch_blocks_ * workspace_bytes_; }

  [[nodiscard]] DeviceSnapshot upload(const Snapshot& snapshot, const Snapshot& previous) const;
  /// Throws what the upload threw.
  [[nodiscard]] KernelSetup get_setup(const Snapshot& snapshot) const;
  /// The device must be current.
  void launch(KernelArguments arguments, cudaStream_t stream) const;

 private:
  [[nodiscard]] DeviceSnapshot get_uploaded(const Snapshot& snapshot) const;

  int ordinal_;
  std::size_t index_;
  std::string name_;
  std::string model_;
  MethodSettings settings_;
  const void* kernel_ = nullptr;
  int block_threads_;
  std::size_t workspace_bytes_;
  int scratch_blocks_ = 0;
};

}  // namespace beadtrack
