#include "stages/compute/gpu.h"
#include "stages/fft/fft_engine.h"

namespace beadtrack {

void require_cufft() { throw Error("CUDA cannot be used: this build of beadtrack was made without it"); }

std::unique_ptr<Gpu> open_gpu(int /*ordinal*/, bool /*needs_fft*/) {
  require_cufft();
  return nullptr;
}

std::unique_ptr<FftEngine> make_cufft_engine(Compute& /*compute*/, const FftLayout& /*layout*/) {
  require_cufft();
  return nullptr;
}

}  // namespace beadtrack
