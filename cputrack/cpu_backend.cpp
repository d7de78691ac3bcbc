#include "cputrack/cpu_backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/thread_pool.h"

namespace beadtrack {
namespace {

class CpuExecutor final : public BatchExecutor {
 public:
  CpuExecutor(const MethodSettings& settings, const KernelChoice& kernel)
      : settings_(settings), kernel_(kernel.make(settings.roi_px)) {}

  [[nodiscard]] std::string get_device_name() const override { return "the CPU"; }

  void finish(const Batch& batch) override {
    const KernelSetup setup = batch.get_snapshot().get_host_setup(settings_);
    for (const Slice& slice : batch.slices) {
      if (slice.work->frame.device >= 0) {
        // Its pixels went with the GPU that this lane stands in for.
        slice.set_missing();
        continue;
      }
      std::ranges::transform(slice.get_jobs(), slice.get_measurements().begin(),
                             [&](const RegionJob& job) { return kernel_->measure(setup, job, nullptr); });
    }
  }

 private:
  MethodSettings settings_;
  std::unique_ptr<RegionKernel> kernel_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const TrackerSettings& settings, const KernelChoice& kernel)
      : settings_(settings), kernel_(kernel), threads_(get_thread_count(settings.threads)) {}

  [[nodiscard]] BackendTraits get_traits() const override {
    const auto regions_in = [this](int pixels) {
      return static_cast<std::size_t>(std::max(1, pixels / (settings_.roi_px * settings_.roi_px)));
    };
    // From about the time it takes to wake a thread, to a millisecond or two.
    return {.description =
                fmt::format("{} ({}, {} thread{})", settings_.backend == BackendKind::reference ? "reference" : "cpu",
                            kernel_.name, threads_, threads_ == 1 ? "" : "s"),
            .small_batch_regions = regions_in(16'384),
            .large_batch_regions = regions_in(262'144),
            .copy_threads = 1 + threads_ / 16};
  }

  std::vector<std::unique_ptr<BatchExecutor>> make_executors() override {
    std::vector<std::unique_ptr<BatchExecutor>> executors(threads_);
    std::ranges::generate(executors, [this] { return std::make_unique<CpuExecutor>(settings_, kernel_); });
    return executors;
  }

 private:
  TrackerSettings settings_;
  KernelChoice kernel_;
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const TrackerSettings& settings, const KernelChoice& kernel) {
  return std::make_unique<CpuBackend>(settings, kernel);
}

}  // namespace beadtrack
