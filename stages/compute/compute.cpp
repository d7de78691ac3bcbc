#include "stages/compute.h"

#include <hwy/targets.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <limits>
#include <list>
#include <mutex>
#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "core/thread_pool.h"
#include "stages/compute/gpu.h"

namespace beadtrack {
namespace {

constexpr std::align_val_t host_alignment{64};
constexpr std::size_t max_cached = 48;

struct FreeOnHost {
  void operator()(void* memory) const { ::operator delete(memory, host_alignment); }
};

/// Null if memory is exhausted.
void* allocate_on_host(std::size_t bytes) {
  void* memory = ::operator new(bytes, host_alignment, std::nothrow);
#ifdef __linux__
  // Small pages would cost more in faults than a pass over the array does.
  if (constexpr std::size_t page = 4096; memory != nullptr && bytes >= 1024 * page) {
    const std::size_t skipped = page - reinterpret_cast<std::uintptr_t>(memory) % page;
    madvise(static_cast<std::byte*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
  }
#endif
  return memory;
}

/// Linux grants more than it has, and then kills the program. Other systems refuse the allocation itself.
std::size_t get_available_on_host() {
  std::ifstream report("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string word; report >> word;) {
    if (word == "MemAvailable:" && report >> kibibytes) {
      return 1024 * kibibytes;
    }
  }
  return std::numeric_limits<std::size_t>::max();
}

std::unique_ptr<Gpu> get_chosen_gpu(const ComputeSettings& settings) {
  if (settings.backend == BackendKind::cpu || settings.backend == BackendKind::reference) {
    return nullptr;
  }
  try {
    return open_gpu(settings.device, settings.needs_fft);
  } catch (const Error&) {
    if (settings.backend == BackendKind::cuda || settings.device != 0) {
      throw;
    }
    return nullptr;
  }
}

int get_checked_threads(int threads) {
  TrackerSettings limits;
  limits.threads = threads;
  validate(limits);
  return get_thread_count(threads);
}

}  // namespace

bool has_avx2() {
  static const bool supported = (hwy::SupportedTargets() & HWY_AVX2) != 0;
  return supported;
}

struct Compute::Host {
  explicit Host(int count) : threads(count), pool(count) {}

  int threads;
  ThreadPool pool;
  std::atomic<std::size_t> held_bytes = 0;
  std::atomic<std::size_t> peak_bytes = 0;
  std::mutex cache_mutex;
  std::list<std::pair<std::string, std::shared_ptr<void>>> cache;  ///< the last used is first
};

Compute::Compute(const ComputeSettings& settings)
    : gpu_(get_chosen_gpu(settings)), host_(std::make_unique<Host>(get_checked_threads(settings.threads))) {}

Compute::~Compute() = default;

std::string Compute::description() const {
  return gpu_ ? gpu_->get_model() : fmt::format("CPU, {} thread{}", threads(), threads() == 1 ? "" : "s");
}

int Compute::threads() const { return host_->threads; }

void* Compute::get_stream() const { return gpu_ ? gpu_->get_stream() : nullptr; }

std::size_t Compute::get_max_scratch_bytes() const {
  return gpu_ ? gpu_->get_max_scratch_bytes() : std::numeric_limits<std::size_t>::max();
}

std::size_t Compute::get_available_bytes() const {
  return gpu_ ? gpu_->get_available_bytes() : get_available_on_host();
}

void Compute::require_bytes(std::size_t bytes, std::string_view job) const {
  // Asking the driver takes longer than a small job, and memory that was there before will nearly always be there
  // again.
  if (host_->held_bytes + bytes <= host_->peak_bytes) {
    return;
  }
  if (const std::size_t available = get_available_bytes(); bytes > available) {
    throw OutOfMemoryError("{} needs {:.1f} GB of memory, but {} has {:.1f} GB free", job, 1e-9 * bytes,
                           gpu_ ? "the " + gpu_->get_model() : "this computer", 1e-9 * available);
  }
}

std::size_t Compute::get_peak_bytes() const { return host_->peak_bytes; }

void* Compute::allocate(std::size_t bytes) {
  // Never empty, so that a Buffer always knows its Compute.
  const std::size_t asked = std::max<std::size_t>(bytes, 1);
  void* memory = gpu_ ? gpu_->allocate(asked) : allocate_on_host(asked);
  if (memory == nullptr) {
    throw OutOfMemoryError("{} has no memory for another {:.2f} GB, beyond the {:.2f} GB in use",
                           gpu_ ? "the " + gpu_->get_model() : "this computer", 1e-9 * bytes, 1e-9 * host_->held_bytes);
  }
  host_->peak_bytes = std::max<std::size_t>(host_->peak_bytes, host_->held_bytes += bytes);
  return memory;
}

void Compute::release(void* memory, std::size_t bytes) noexcept {
  host_->held_bytes -= bytes;
  if (gpu_) {
    gpu_->release(memory);
  } else {
    FreeOnHost{}(memory);
  }
}

bool Compute::reaches(const void* address) const { return !gpu_ || gpu_->reaches(address); }

void Compute::copy(void* destination, const void* source, std::size_t bytes) {
  if (bytes == 0 || destination == source) {
    return;
  }
  const auto on_host = [this](std::byte* to, const std::byte* from, std::size_t count) {
    constexpr std::size_t piece = std::size_t{1} << 19U;
    run_on_host((count + piece - 1) / piece, 0, [=](std::size_t i, std::byte* /*scratch*/) {
      std::memcpy(to + i * piece, from + i * piece, std::min(piece, count - i * piece));
    });
  };
  if (gpu_) {
    gpu_->copy(destination, source, bytes, on_host);
  } else {
    on_host(static_cast<std::byte*>(destination), static_cast<const std::byte*>(source), bytes);
  }
}

void Compute::zero(void* destination, std::size_t bytes) {
  if (gpu_) {
    gpu_->zero(destination, bytes);
    return;
  }
  constexpr std::size_t piece = std::size_t{1} << 21U;
  run_on_host((bytes + piece - 1) / piece, 0, [=](std::size_t i, std::byte* /*scratch*/) {
    std::memset(static_cast<std::byte*>(destination) + i * piece, 0, std::min(piece, bytes - i * piece));
  });
}

void Compute::wait() {
  if (gpu_) {
    gpu_->wait();
  }
}

void Compute::run_on_host(std::size_t count, std::size_t scratch_bytes,
                          const std::function<void(std::size_t, std::byte*)>& work) {
  thread_local bool working = false;
  std::atomic<std::size_t> next = 0;
  const auto take_part = [&](std::size_t /*worker*/) {
    if (next >= count) {
      return;
    }
    const std::unique_ptr<void, FreeOnHost> scratch(scratch_bytes == 0 ? nullptr : allocate_on_host(scratch_bytes));
    if (scratch || scratch_bytes == 0) {
      const bool was_working = std::exchange(working, true);
      for (std::size_t index = next++; index < count; index = next++) {
        work(index, static_cast<std::byte*>(scratch.get()));
      }
      working = was_working;
    }
  };
  if (count < 2 || working) {
    take_part(0);
  } else {
    host_->pool.run(threads(), take_part);
  }
  if (next < count) {
    throw OutOfMemoryError("this computer has no memory for another {:.2f} GB", 1e-9 * scratch_bytes);
  }
}

std::shared_ptr<void> Compute::cached(const std::string& key, const std::function<std::shared_ptr<void>()>& make) {
  const std::lock_guard lock(host_->cache_mutex);
  auto& cache = host_->cache;
  const auto found = std::find_if(cache.begin(), cache.end(), [&](const auto& entry) { return entry.first == key; });
  if (found != cache.end()) {
    cache.splice(cache.begin(), cache, found);
  } else {
    cache.emplace_front(key, make());
    if (cache.size() > max_cached) {
      cache.pop_back();
    }
  }
  return cache.front().second;
}

}  // namespace beadtrack
