// FFTW transforms only tiles of a few lines, in a thread's scratch memory. That keeps the work in the cache, frees the
// arrays from its rules on alignment, and makes its untimed plans good ones, so results never depend on timing.

#include <fftw3.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <numeric>

#include "stages/fft/complex.h"
#include "stages/fft/fft_engine.h"

namespace beadtrack {
namespace {

template <class Real>
struct Fftw;

template <>
struct Fftw<float> {
  using Plan = fftwf_plan_s;
  using Value = fftwf_complex;
  static constexpr auto plan_complex = fftwf_plan_many_dft;
  static constexpr auto plan_from_real = fftwf_plan_many_dft_r2c;
  static constexpr auto plan_to_real = fftwf_plan_many_dft_c2r;
  static constexpr auto run_complex = fftwf_execute_dft;
  static constexpr auto run_from_real = fftwf_execute_dft_r2c;
  static constexpr auto run_to_real = fftwf_execute_dft_c2r;
  static constexpr auto destroy = fftwf_destroy_plan;
};

template <>
struct Fftw<double> {
  using Plan = fftw_plan_s;
  using Value = fftw_complex;
  static constexpr auto plan_complex = fftw_plan_many_dft;
  static constexpr auto plan_from_real = fftw_plan_many_dft_r2c;
  static constexpr auto plan_to_real = fftw_plan_many_dft_c2r;
  static constexpr auto run_complex = fftw_execute_dft;
  static constexpr auto run_from_real = fftw_execute_dft_r2c;
  static constexpr auto run_to_real = fftw_execute_dft_c2r;
  static constexpr auto destroy = fftw_destroy_plan;
};

/// FFTW's planner is not thread-safe.
std::mutex planner_mutex;

std::size_t get_pieces(std::size_t count, std::size_t each) { return (count + each - 1) / each; }

/// The transform along the middle axis of [slabs][length][lines], or along the last of [slabs][lines][length].
template <class Real>
class AxisPass {
 public:
  enum class Kind : std::uint8_t { columns, rows, real_rows };

  AxisPass(Compute& compute, Kind kind, std::size_t slabs, int length, std::size_t lines)
      : kind_(kind), slabs_(slabs), length_(length), lines_(lines), tile_lines_(get_tile_lines(kind, length, lines)) {
    const Buffer<std::byte> scratch(compute, get_scratch_bytes());
    auto* in = reinterpret_cast<typename Api::Value*>(scratch.data());
    auto* out = reinterpret_cast<typename Api::Value*>(scratch.data() + get_scratch_bytes() / 2);
    const int count = tile_lines_;
    const int half = length / 2 + 1;
    const int stride = kind == Kind::columns ? count : 1;
    const int distance = kind == Kind::columns ? 1 : length;
    constexpr unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
    std::unique_lock lock(planner_mutex);
    if (kind == Kind::real_rows) {
      plans_[0].reset(Api::plan_from_real(1, &length, count, *in, nullptr, 1, length, out, nullptr, 1, half, flags));
      plans_[1].reset(Api::plan_to_real(1, &length, count, in, nullptr, 1, half, *out, nullptr, 1, length, flags));
    } else {
      for (const int sign : {FFTW_FORWARD, FFTW_BACKWARD}) {
        plans_[sign == FFTW_BACKWARD].reset(
            Api::plan_complex(1, &length, count, in, nullptr, stride, distance, out, nullptr, 1, length, sign, flags));
      }
    }
    lock.unlock();
    if (!plans_[0] || !plans_[1]) {
      throw Error("FFTW cannot transform an axis of {} values", length);
    }
  }

  [[nodiscard]] std::size_t get_slabs() const { return slabs_; }
  [[nodiscard]] std::size_t get_tiles_per_slab() const { return get_pieces(lines_, tile_lines_); }
  [[nodiscard]] std::size_t get_tile_values() const { return static_cast<std::size_t>(length_) * tile_lines_; }
  [[nodiscard]] std::size_t get_scratch_bytes() const {
    return 2 * 64 * get_pieces(get_tile_values() * sizeof(Value), 64);
  }

  /// Tiles count through the slabs.
  void run(bool inverse, std::size_t tile, const void* from, void* to, std::byte* scratch) const {
    const std::size_t slab = tile / get_tiles_per_slab();
    const std::size_t first = tile % get_tiles_per_slab() * tile_lines_;
    const auto count = static_cast<int>(std::min<std::size_t>(tile_lines_, lines_ - first));
    std::byte* transformed = scratch + get_scratch_bytes() / 2;
    if (count < tile_lines_) {
      std::memset(scratch, 0, get_scratch_bytes() / 2);
    }
    if (kind_ == Kind::columns) {
      const std::size_t start = slab * length_ * lines_ + first;
      run_columns(inverse, static_cast<const Value*>(from) + start, static_cast<Value*>(to) + start, count,
                  reinterpret_cast<Value*>(scratch), reinterpret_cast<Value*>(transformed));
      return;
    }
    const bool real = kind_ == Kind::real_rows;
    const std::size_t signal_bytes = length_ * (real ? sizeof(Real) : sizeof(Value));
    const std::size_t spectrum_bytes = (real ? length_ / 2 + 1 : length_) * sizeof(Value);
    const std::size_t from_bytes = inverse ? spectrum_bytes : signal_bytes;
    const std::size_t to_bytes = inverse ? signal_bytes : spectrum_bytes;
    const std::size_t row = slab * lines_ + first;
    std::memcpy(scratch, static_cast<const std::byte*>(from) + row * from_bytes, count * from_bytes);
    execute(inverse, scratch, transformed);
    std::memcpy(static_cast<std::byte*>(to) + row * to_bytes, transformed, count * to_bytes);
  }

 private:
  using Api = Fftw<Real>;
  using Value = Complex<Real>;
  static constexpr int column_tile_lines = 128 / sizeof(Value);

  struct Destroy {
    void operator()(typename Api::Plan* plan) const {
      const std::lock_guard lock(planner_mutex);
      Api::destroy(plan);
    }
  };

  static int get_tile_lines(Kind kind, int length, std::size_t lines) {
    const std::size_t maximum = kind == Kind::columns ? column_tile_lines : get_pieces(16384 / sizeof(Value), length);
    return static_cast<int>(kind == Kind::columns ? std::min(maximum, lines)
                                                  : get_pieces(lines, get_pieces(lines, maximum)));
  }

  void execute(bool inverse, void* from, void* to) const {
    using Pair = typename Api::Value;
    if (kind_ != Kind::real_rows) {
      Api::run_complex(plans_[inverse].get(), static_cast<Pair*>(from), static_cast<Pair*>(to));
    } else if (inverse) {
      Api::run_to_real(plans_[1].get(), static_cast<Pair*>(from), static_cast<Real*>(to));
    } else {
      Api::run_from_real(plans_[0].get(), static_cast<Real*>(from), static_cast<Pair*>(to));
    }
  }

  void run_columns(bool inverse, const Value* from, Value* to, int count, Value* gathered, Value* transformed) const {
    const std::size_t length = length_;
    const std::size_t lines = lines_;
    for (std::size_t i = 0; i < length; ++i) {
      // A fixed size is copied without a call.
      if (count == column_tile_lines) {
        std::memcpy(gathered + i * column_tile_lines, from + i * lines, column_tile_lines * sizeof(Value));
      } else {
        std::memcpy(gathered + i * tile_lines_, from + i * lines, count * sizeof(Value));
      }
    }
    // Most columns of a narrow band are empty.
    const auto* bytes = reinterpret_cast<const unsigned char*>(gathered);
    if (from == to && bytes[0] == 0 && std::memcmp(bytes, bytes + 1, get_tile_values() * sizeof(Value) - 1) == 0) {
      return;
    }
    execute(inverse, gathered, transformed);
    for (std::size_t i = 0; i < length; ++i) {
      for (int line = 0; line < count; ++line) {
        std::memcpy(to + i * lines + line, transformed + line * length + i, sizeof(Value));
      }
    }
  }

  Kind kind_;
  std::size_t slabs_;
  int length_;
  std::size_t lines_;
  int tile_lines_;
  std::array<std::unique_ptr<typename Api::Plan, Destroy>, 2> plans_;  ///< forward and inverse
};

template <class Real>
class FftwEngine final : public FftEngine {
 public:
  FftwEngine(Compute& compute, const FftLayout& layout) : compute_(compute), real_(layout.real) {
    using Kind = typename Pass::Kind;
    const std::vector<int>& sizes = layout.sizes;
    std::size_t slabs = std::accumulate(sizes.begin(), sizes.end(), layout.batch, std::multiplies());
    std::size_t inner = layout.inner;
    for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0; --axis) {
      slabs /= sizes[axis];
      if (!passes_.empty() || inner > 1) {
        passes_.emplace_back(compute, Kind::columns, slabs, sizes[axis], inner);
        inner *= sizes[axis];
      } else {
        const std::size_t rows = axis > 0 ? sizes[axis - 1] : slabs;
        passes_.emplace_back(compute, real_ ? Kind::real_rows : Kind::rows, slabs / rows, sizes[axis], rows);
        inner = real_ ? sizes[axis] / 2 + 1 : sizes[axis];
      }
      scratch_bytes_ = std::max(scratch_bytes_, passes_.back().get_scratch_bytes());
    }
    by_plane_ = passes_.size() > 1 && passes_[0].get_slabs() == passes_[1].get_slabs() &&
                passes_[0].get_slabs() >= 4 * static_cast<std::size_t>(compute.threads() - 1);
  }

  void run(bool inverse, void* from, void* to) override {
    // The last axis goes first, except on the way back to reals, where the others work in the spectrum.
    const bool backwards = real_ && inverse;
    std::vector<Step> steps;
    for (const Pass& pass : passes_) {
      void* spectrum = backwards ? from : to;
      steps.push_back(steps.empty() ? Step{&pass, from, to} : Step{&pass, spectrum, spectrum});
    }
    if (backwards) {
      std::reverse(steps.begin(), steps.end());
    }
    const std::size_t first_of_plane = backwards ? steps.size() - 2 : 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (by_plane_ && i == first_of_plane) {
        run_by_plane(inverse, {&steps[i], 2});
        ++i;
      } else {
        run_alone(inverse, steps[i]);
      }
    }
  }

 private:
  using Pass = AxisPass<Real>;
  struct Step {
    const Pass* pass;
    const void* from;
    void* to;
  };

  void run_alone(bool inverse, const Step& step) const {
    const std::size_t tiles = step.pass->get_slabs() * step.pass->get_tiles_per_slab();
    const std::size_t each = get_pieces(32768, step.pass->get_tile_values());
    compute_.run_on_host(get_pieces(tiles, each), scratch_bytes_, [&](std::size_t piece, std::byte* scratch) {
      for (std::size_t tile = piece * each; tile < std::min(tiles, (piece + 1) * each); ++tile) {
        step.pass->run(inverse, tile, step.from, step.to, scratch);
      }
    });
  }

  /// Both axes of a plane, while it is in one core's cache.
  void run_by_plane(bool inverse, std::span<const Step> steps) const {
    compute_.run_on_host(passes_[0].get_slabs(), scratch_bytes_, [&](std::size_t plane, std::byte* scratch) {
      for (const Step& step : steps) {
        const std::size_t tiles = step.pass->get_tiles_per_slab();
        for (std::size_t tile = plane * tiles; tile < (plane + 1) * tiles; ++tile) {
          step.pass->run(inverse, tile, step.from, step.to, scratch);
        }
      }
    });
  }

  Compute& compute_;
  bool real_;
  bool by_plane_ = false;
  std::size_t scratch_bytes_ = 0;
  std::vector<Pass> passes_;  ///< from the last axis to the first
};

}  // namespace

std::unique_ptr<FftEngine> make_cpu_fft_engine(Compute& compute, const FftLayout& layout) {
  if (layout.doubles) {
    return std::make_unique<FftwEngine<double>>(compute, layout);
  }
  return std::make_unique<FftwEngine<float>>(compute, layout);
}

}  // namespace beadtrack
