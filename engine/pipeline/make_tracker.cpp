#include "engine/make_tracker.h"

#include "core/error.h"
#include "core/queue/tracker_queue.h"
#include "cputrack/cpu_backend.h"
#include "cudatrack/cuda_backend.h"

namespace beadtrack {

std::unique_ptr<QueuedTracker> make_tracker(const TrackerSettings& settings) {
  validate(settings);
  const auto make_cpu = [settings] {
    return make_cpu_backend(
        settings, settings.backend == BackendKind::reference ? get_reference_kernel() : get_simd_kernels().front());
  };
  const bool automatic = settings.backend == BackendKind::automatic;
  const bool needs_gpu = settings.backend == BackendKind::cuda || (automatic && !settings.devices.empty());
  std::vector<std::string> notices;
  if (needs_gpu || (automatic && get_cuda_device_count() > 0)) {
    try {
      auto backend = make_cuda_backend(settings, notices);
      return std::make_unique<TrackerQueue>(settings, std::move(backend), make_cpu, notices);
    } catch (const Error& error) {
      if (needs_gpu) {
        throw;
      }
      notices = {fmt::format("{}; tracking on the CPU", error.what())};
    }
  }
  return std::make_unique<TrackerQueue>(settings, make_cpu(), nullptr, notices);
}

}  // namespace beadtrack
