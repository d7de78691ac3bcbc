// Transforms on one thread, without FFTW: for the C library, which links nothing under the GPL.

#include <complex>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "stages/fft/fft_engine.h"

namespace beadtrack {
namespace {

template <class Real>
class EigenEngine final : public FftEngine {
 public:
  explicit EigenEngine(FftLayout layout) : layout_(std::move(layout)), sizes_(layout_.sizes) {
    sizes_.back() = layout_.real ? sizes_.back() / 2 + 1 : sizes_.back();
    count_ =
        std::accumulate(sizes_.begin(), sizes_.end(), layout_.batch * layout_.inner, std::multiplies<std::size_t>());
  }

  void run(bool inverse, void* from, void* to) override {
    const std::size_t length = layout_.sizes.back();
    const std::size_t bins = sizes_.back();
    auto* spectrum = static_cast<Value*>(layout_.real && inverse ? from : to);
    if (!layout_.real && from != to) {
      std::copy_n(static_cast<const Value*>(from), count_, spectrum);
    }
    // Eigen cannot transform a single value.
    for (std::size_t row = 0; layout_.real && !inverse && row < count_ / bins; ++row) {
      const Real* values = static_cast<const Real*>(from) + row * length;
      length > 1 ? get_fft().fwd(spectrum + row * bins, values, length) : void(spectrum[row] = *values);
    }
    std::size_t stride = layout_.real ? bins : layout_.inner;
    for (std::size_t axis = sizes_.size() - (layout_.real ? 1 : 0); axis-- > 0; stride *= sizes_[axis]) {
      transform_axis(inverse, spectrum, sizes_[axis], stride);
    }
    for (std::size_t row = 0; layout_.real && inverse && row < count_ / bins; ++row) {
      Real* values = static_cast<Real*>(to) + row * length;
      length > 1 ? get_fft().inv(values, spectrum + row * bins, length) : void(*values = spectrum[row].real());
    }
  }

 private:
  using Value = std::complex<Real>;
  using Fft = Eigen::FFT<Real>;

  /// It caches plans and scratch memory, and several threads may run one engine.
  static Fft& get_fft() {
    thread_local Fft fft({}, static_cast<typename Fft::Flag>(Fft::Unscaled | Fft::HalfSpectrum));
    return fft;
  }

  void transform_axis(bool inverse, Value* values, std::size_t length, std::size_t stride) const {
    std::vector<Value> line(length);
    std::vector<Value> transformed(length);
    for (std::size_t index = 0; length > 1 && index < count_ / length; ++index) {
      Value* first = values + index / stride * stride * length + index % stride;
      for (std::size_t i = 0; i < length; ++i) {
        line[i] = first[i * stride];
      }
      inverse ? get_fft().inv(transformed.data(), line.data(), length)
              : get_fft().fwd(transformed.data(), line.data(), length);
      for (std::size_t i = 0; i < length; ++i) {
        first[i * stride] = transformed[i];
      }
    }
  }

  FftLayout layout_;
  std::vector<int> sizes_;  ///< of the spectrum
  std::size_t count_;       ///< of its values, in the whole batch
};

}  // namespace

std::unique_ptr<FftEngine> make_cpu_fft_engine(Compute& /*compute*/, const FftLayout& layout) {
  if (layout.doubles) {
    return std::make_unique<EigenEngine<double>>(layout);
  }
  return std::make_unique<EigenEngine<float>>(layout);
}

}  // namespace beadtrack
