#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/settings.h"

namespace beadtrack {

struct ComputeSettings {
  BackendKind backend = BackendKind::automatic;  ///< `automatic` takes the GPU if it can be used
  int device = 0;                                ///< the GPU's ordinal
  int threads = 0;                               ///< on the CPU; zero for one a core
  bool needs_fft = true;                         ///< whether a GPU is of no use without cuFFT
};

/// The job may still fit on another backend, or in float.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

class Gpu;

/// Where a stage runs: the CPU's threads, or one stream of one GPU. On a GPU, work is queued in order, and only the
/// calls that say so wait for it. One thread uses it at a time, and it outlives its buffers and plans. It keeps freed
/// GPU memory and FFT plans for the next job, so keep it between jobs.
class Compute {
 public:
  /// Throws if a GPU was asked for and cannot be used.
  explicit Compute(const ComputeSettings& settings = {});
  ~Compute();

  [[nodiscard]] bool is_on_gpu() const { return gpu_ != nullptr; }
  /// Only if `is_on_gpu()`.
  [[nodiscard]] Gpu& get_gpu() const { return *gpu_; }
  /// The GPU's model, or "CPU, 8 threads".
  [[nodiscard]] std::string description() const;
  [[nodiscard]] int threads() const;
  /// The `cudaStream_t`, or null on the CPU.
  [[nodiscard]] void* get_stream() const;
  /// The maximum for a block (stages/compute/launch.h): the GPU's shared memory, and no limit on the CPU.
  [[nodiscard]] std::size_t get_max_scratch_bytes() const;

  /// How much more can be allocated.
  [[nodiscard]] std::size_t get_available_bytes() const;
  /// Throws OutOfMemoryError, as "JOB needs 14.2 GB, but ... has 11.0 GB free", unless it fits.
  void require_bytes(std::size_t bytes, std::string_view job) const;
  /// The peak that its buffers and transforms have held at once.
  [[nodiscard]] std::size_t get_peak_bytes() const;
  /// For Buffer. Aligned to 64 bytes.
  [[nodiscard]] void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;

  /// Whether launches can use the address: any on the CPU, and the card's own memory on a GPU.
  [[nodiscard]] bool reaches(const void* address) const;
  /// Each side may be the host's or the GPU's memory. A side on the host is finished with on return.
  void copy(void* destination, const void* source, std::size_t bytes);
  void zero(void* destination, std::size_t bytes);
  /// Waits for the queued work, and throws if any failed.
  void wait();

  /// Calls `work(index, scratch)` for each index below `count` on the host's threads, each with scratch memory of its
  /// own, aligned to 64 bytes. `work` must not throw. A call from within `work` stays on its thread.
  void run_on_host(std::size_t count, std::size_t scratch_bytes,
                   const std::function<void(std::size_t, std::byte*)>& work);
  /// What `make` returned for this key, if that is among the last few dozen keys.
  std::shared_ptr<void> cached(const std::string& key, const std::function<std::shared_ptr<void>()>& make);

 private:
  struct Host;
  std::unique_ptr<Gpu> gpu_;
  std::unique_ptr<Host> host_;
};

/// An uninitialised array in the memory of a Compute. It may be destroyed while work on it is still queued.
template <class Value>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Compute& compute, std::size_t size)
      : values_(static_cast<Value*>(compute.allocate(size * sizeof(Value))), Release{&compute, size}) {}
  Buffer(Compute& compute, std::span<const Value> values) : Buffer(compute, values.size()) { upload(values); }

  /// Only launches and transforms may read or write through it.
  [[nodiscard]] Value* data() const { return values_.get(); }
  [[nodiscard]] std::size_t size() const { return values_ ? values_.get_deleter().size : 0; }

  void zero() const { compute().zero(data(), size() * sizeof(Value)); }
  void upload(std::span<const Value> values, std::size_t first = 0) const {
    compute().copy(data() + first, values.data(), values.size_bytes());
  }
  void download(std::span<Value> values, std::size_t first = 0) const {
    compute().copy(values.data(), data() + first, values.size_bytes());
  }
  [[nodiscard]] std::vector<Value> download() const {
    std::vector<Value> values(size());
    download(values);
    return values;
  }

 private:
  struct Release {
    Compute* compute;
    std::size_t size;
    void operator()(Value* values) const { compute->release(values, size * sizeof(Value)); }
  };
  [[nodiscard]] Compute& compute() const { return *values_.get_deleter().compute; }

  std::unique_ptr<Value, Release> values_;
};

/// A source listed in `beadtrack_dual_sources` is compiled for each of these, which it knows as `CurrentBackend`. Its
/// header declares `template <class Side> Result job(Side, Compute&, ...);` and it defines `template <> Result
/// job(Here,
/// ...)`, or instantiates a template for `CurrentBackend`. All else in it goes in an anonymous namespace or in `inline
/// BT_ISA`.
struct OnCpu {};
struct OnGpu {};
/// For a source that `beadtrack_simd_source` compiles once more.
struct OnAvx2 {};

bool has_avx2();

/// Calls `job(OnCpu{})` or `job(OnGpu{})`.
template <class Job>
decltype(auto) on_backend([[maybe_unused]] const Compute& compute, const Job& job) {
#ifdef BEADTRACK_STAGES_CUDA
  if (compute.is_on_gpu()) {
    return job(OnGpu{});
  }
#endif
  return job(OnCpu{});
}

}  // namespace beadtrack
