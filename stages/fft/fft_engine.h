#pragma once

// What stages/fft/fft_plan.h needs of a library.

#include <memory>
#include <vector>

#include "stages/compute.h"

namespace beadtrack {

/// Arrays laid out as [batch][sizes...][inner]. A real transform has an `inner` of 1.
struct FftLayout {
  std::vector<int> sizes;
  std::size_t batch = 1;
  std::size_t inner = 1;
  bool real = false;
  bool doubles = false;
};

class FftEngine {
 public:
  FftEngine() = default;
  FftEngine(const FftEngine&) = delete;
  FftEngine& operator=(const FftEngine&) = delete;
  virtual ~FftEngine() = default;

  /// Only the inverse of a real transform writes to `from`.
  virtual void run(bool inverse, void* from, void* to) = 0;
};

/// Defined by fftw_engine.cpp or eigen_engine.cpp; stages/CMakeLists.txt chooses.
std::unique_ptr<FftEngine> make_cpu_fft_engine(Compute& compute, const FftLayout& layout);
// These throw if cuFFT is missing.
std::unique_ptr<FftEngine> make_cufft_engine(Compute& compute, const FftLayout& layout);
void require_cufft();

}  // namespace beadtrack
