#pragma once

#include "cudatrack/device.h"

namespace beadtrack {

/// One stream of a Device. While one lane's kernel runs, another's pixels cross the bus.
class CudaExecutor final : public BatchExecutor {
 public:
  CudaExecutor(const Device& device, std::size_t max_regions);

  [[nodiscard]] std::string get_device_name() const override { return device_.get_display_name(); }
  void start(const Batch& batch) override;
  void finish(const Batch& batch) override;

 private:
  /// How a slice's pixels reach the kernel.
  struct Route {
    const std::byte* first = nullptr;    ///< the lowest address that its jobs read
    std::size_t bytes = 0;               ///< from there to the highest
    const std::byte* visible = nullptr;  ///< `first` as the kernel sees it; null if the pixels are to be copied
  };

  [[nodiscard]] Route choose_route(const Slice& slice, bool alone) const;
  void enqueue(const Batch& batch);
  /// Copies the poses of the jobs to the device, and points the jobs there.
  void upload_poses(std::span<RegionJob> jobs);

  const Device& device_;
  Stream stream_;
  Event finished_;
  PinnedMemory jobs_;
  PinnedMemory measurements_;
  DeviceMemory device_jobs_;
  DeviceMemory scratch_;
  DeviceMemory pixels_;
  std::size_t pixel_capacity_bytes_ = 0;
  PinnedMemory poses_;
  DeviceMemory device_poses_;
  std::size_t pose_capacity_ = 0;
  std::size_t pose_count_ = 0;  ///< in the batch under way
  std::vector<Route> routes_;
  bool blocking_sync_ = false;
};

}  // namespace beadtrack
