#include "cudatrack/cuda_executor.h"

#include <algorithm>
#include <cstring>

namespace beadtrack {
namespace {

/// A kernel that reads short rows across the bus gets a little over half of what a bulk copy does. So a copy wins
/// when the regions fill this much of it, and it is large enough to amortize the call.
constexpr double min_copied_density = 0.6;
constexpr std::size_t min_copied_bytes = std::size_t{256} * 1024;
/// Smaller batches are over before a sleeping thread would wake.
constexpr std::size_t min_sleeping_regions = 1500;
constexpr std::size_t copy_alignment = 256;

/// Space for a copy that keeps its source's alignment, and for the kernel's reads of whole chunks.
std::size_t get_padded_size(std::size_t bytes) { return (bytes / copy_alignment + 2) * copy_alignment; }

}  // namespace

CudaExecutor::CudaExecutor(const Device& device, std::size_t max_regions) : device_(device) {
  const DeviceScope scope(device.get_ordinal());
  stream_ = make_stream();
  finished_ = make_blocking_event();
  jobs_ = allocate_pinned(max_regions * sizeof(RegionJob));
  measurements_ = allocate_pinned(max_regions * sizeof(Measurement));
  device_jobs_ = allocate_on_device(max_regions * sizeof(RegionJob));
  scratch_ = allocate_on_device(device.get_scratch_bytes());
  // A first launch is slow, and shows whether the device works. A job without pixels reads nothing.
  auto* job = reinterpret_cast<RegionJob*>(jobs_.get());
  *job = {};
  device.launch({device.get_setup({}), job, reinterpret_cast<Measurement*>(measurements_.get()), 1,
                 reinterpret_cast<float*>(scratch_.get())},
                stream_.get());
  check(cudaStreamSynchronize(stream_.get()), "running the kernel");
}

CudaExecutor::Route CudaExecutor::choose_route(const Slice& slice, bool alone) const {
  const std::byte* first = nullptr;
  const std::byte* end = nullptr;
  std::size_t used_bytes = 0;
  for (const RegionJob& job : slice.get_jobs()) {
    if (job.columns > 0) {
      const std::size_t row_bytes = std::size_t{job.columns} * get_bytes_per_pixel(job.type);
      const std::byte* job_end = job.pixels + std::size_t{job.pitch_bytes} * (job.rows - 1) + row_bytes;
      first = used_bytes == 0 ? job.pixels : std::min(first, job.pixels);
      end = used_bytes == 0 ? job_end : std::max(end, job_end);
      used_bytes += row_bytes * job.rows;
    }
  }
  Route route{first, static_cast<std::size_t>(end - first)};
  if (used_bytes > 0) {
    const cudaPointerAttributes memory = get_attributes(first);
    const bool bulk = !alone && route.bytes >= min_copied_bytes &&
                      static_cast<double>(used_bytes) >= min_copied_density * static_cast<double>(route.bytes);
    if ((memory.type == cudaMemoryTypeHost && !bulk) ||
        (memory.type == cudaMemoryTypeDevice && memory.device == device_.get_ordinal())) {
      route.visible = static_cast<const std::byte*>(memory.devicePointer);
    }
  }
  return route;
}

void CudaExecutor::upload_poses(std::span<RegionJob> jobs) {
  if (pose_count_ > pose_capacity_) {
    poses_ = allocate_pinned(2 * pose_count_ * sizeof(BeadPose));
    device_poses_ = allocate_on_device(2 * pose_count_ * sizeof(BeadPose));
    pose_capacity_ = 2 * pose_count_;
  }
  std::size_t offset = 0;
  for (RegionJob& job : jobs) {
    if (job.poses != nullptr) {
      const std::size_t bytes = (job.neighbour_count + 1) * sizeof(BeadPose);
      std::memcpy(poses_.get() + offset, job.poses, bytes);
      job.poses = reinterpret_cast<BeadPose*>(device_poses_.get() + offset);
      offset += bytes;
    }
  }
  check(cudaMemcpyAsync(device_poses_.get(), poses_.get(), offset, cudaMemcpyHostToDevice, stream_.get()),
        "copying the neighbours' poses");
}

void CudaExecutor::enqueue(const Batch& batch) {
  const KernelSetup setup = device_.get_setup(batch.get_snapshot());
  routes_.clear();
  std::size_t copied_bytes = 0;
  for (const Slice& slice : batch.slices) {
    const Route& route = routes_.emplace_back(choose_route(slice, batch.alone));
    copied_bytes += route.visible == nullptr ? get_padded_size(route.bytes) : 0;
  }
  if (copied_bytes > pixel_capacity_bytes_) {
    pixels_.reset();
    pixels_ = allocate_on_device(2 * copied_bytes);
    pixel_capacity_bytes_ = 2 * copied_bytes;
  }

  auto* const jobs = reinterpret_cast<RegionJob*>(jobs_.get());
  RegionJob* next_job = jobs;
  pose_count_ = 0;
  std::byte* destination = pixels_.get();
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    Route& route = routes_[i];
    if (route.visible == nullptr && route.bytes > 0) {
      std::byte* copy = destination + reinterpret_cast<std::uintptr_t>(route.first) % copy_alignment;
      check(cudaMemcpyAsync(copy, route.first, route.bytes, cudaMemcpyDefault, stream_.get()), "copying a frame");
      route.visible = copy;
      destination += get_padded_size(route.bytes);
    }
    for (RegionJob job : batch.slices[i].get_jobs()) {
      job.pixels = job.columns > 0 ? route.visible + (job.pixels - route.first) : nullptr;
      pose_count_ += job.poses != nullptr ? job.neighbour_count + 1 : 0;
      *next_job++ = job;
    }
  }
  if (pose_count_ > 0) {
    upload_poses({jobs, batch.regions});
  }

  KernelArguments arguments{setup, jobs, reinterpret_cast<Measurement*>(measurements_.get()),
                            static_cast<int>(batch.regions), reinterpret_cast<float*>(scratch_.get())};
  blocking_sync_ = batch.regions >= min_sleeping_regions || copied_bytes > 0;
  if (blocking_sync_) {
    // Each block would otherwise wait its turn on a busy bus before it could begin.
    check(cudaMemcpyAsync(device_jobs_.get(), jobs, batch.regions * sizeof(RegionJob), cudaMemcpyHostToDevice,
                          stream_.get()),
          "copying the regions' positions");
    arguments.jobs = reinterpret_cast<const RegionJob*>(device_jobs_.get());
  }
  device_.launch(arguments, stream_.get());
  if (pose_count_ > 0) {
    check(cudaMemcpyAsync(poses_.get(), device_poses_.get(), pose_count_ * sizeof(BeadPose), cudaMemcpyDeviceToHost,
                          stream_.get()),
          "copying the beads' poses");
  }
  if (blocking_sync_) {
    check(cudaEventRecord(finished_.get(), stream_.get()), "recording an event");
  }
}

void CudaExecutor::start(const Batch& batch) {
  const DeviceScope scope(device_.get_ordinal());
  try {
    enqueue(batch);
  } catch (...) {
    // The frames go elsewhere, and no copy may still be reading them when their owners are let go.
    static_cast<void>(cudaStreamSynchronize(stream_.get()));
    throw;
  }
}

void CudaExecutor::finish(const Batch& batch) {
  check(blocking_sync_ ? cudaEventSynchronize(finished_.get()) : cudaStreamSynchronize(stream_.get()),
        "running the kernel");
  const std::byte* measured = measurements_.get();
  for (const Slice& slice : batch.slices) {
    const std::span<Measurement> measurements = slice.get_measurements();
    std::memcpy(measurements.data(), measured, measurements.size_bytes());
    measured += measurements.size_bytes();
  }
  const std::byte* pose = poses_.get();
  for (const Slice& slice : pose_count_ > 0 ? std::span(batch.slices) : std::span<const Slice>()) {
    for (const RegionJob& job : slice.get_jobs()) {
      if (job.poses != nullptr) {
        std::memcpy(job.poses, pose, sizeof(BeadPose));
        pose += (job.neighbour_count + 1) * sizeof(BeadPose);
      }
    }
  }
}

}  // namespace beadtrack
