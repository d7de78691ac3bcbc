#pragma once

#include <functional>
#include <memory>
#include <string>

#include "stages/compute/blocks.h"

namespace beadtrack {

/// The CUDA side of a Compute, which says what the calls do. Each makes its device current only while it runs.
class Gpu {
 public:
  using HostCopy = std::function<void(std::byte*, const std::byte*, std::size_t)>;

  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  [[nodiscard]] virtual int get_ordinal() const = 0;
  [[nodiscard]] virtual std::string get_model() const = 0;
  [[nodiscard]] virtual void* get_stream() const = 0;
  [[nodiscard]] virtual std::size_t get_max_scratch_bytes() const = 0;
  [[nodiscard]] virtual std::size_t get_available_bytes() const = 0;
  [[nodiscard]] virtual bool reaches(const void* address) const = 0;

  /// Null if memory is exhausted.
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  /// `on_host` is a faster memcpy, for the large blocks that pass through pinned memory.
  virtual void copy(void* destination, const void* source, std::size_t bytes, const HostCopy& on_host) = 0;
  virtual void zero(void* destination, std::size_t bytes) = 0;
  virtual void wait() = 0;
  /// Calls `start` with the stream, and checks the launch that it makes.
  virtual void launch(const void* kernel, const Blocks& blocks, const std::function<void(void*)>& start) = 0;
};

/// Throws if it cannot be used. With `needs_fft`, that includes a missing cuFFT.
std::unique_ptr<Gpu> open_gpu(int ordinal, bool needs_fft);

}  // namespace beadtrack
