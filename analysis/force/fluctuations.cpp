#include "analysis/force/fluctuations.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>
#include <utility>

namespace beadtrack {
namespace {

using Run = std::span<const double>;

constexpr std::size_t min_block_samples = 8;
constexpr std::size_t max_block_samples = std::size_t{1} << 18U;

std::vector<Run> find_runs_without_gaps(std::span<const double> values) {
  const auto present = [](double value) { return std::isfinite(value); };
  std::vector<Run> runs;
  for (auto end = values.begin();;) {
    const auto begin = std::find_if(end, values.end(), present);
    if (begin == values.end()) {
      return runs;
    }
    end = std::find_if_not(begin, values.end(), present);
    runs.emplace_back(begin, end);
  }
}

std::size_t get_samples_in(std::span<const Run> runs) {
  return std::transform_reduce(runs.begin(), runs.end(), std::size_t{0}, std::plus{}, std::ranges::size);
}

/// The longest block that transforms quickly and leaves at most a fifth of the samples unused; zero if there is none.
std::size_t get_block_length(std::span<const Run> runs, std::size_t maximum) {
  std::vector<std::size_t> lengths;
  for (const std::size_t odd : {1, 3, 5, 9, 15, 25, 27, 45, 75, 81, 125}) {
    for (std::size_t length = 4 * odd; length <= std::min(maximum, max_block_samples); length *= 2) {
      lengths.push_back(length);
    }
  }
  std::ranges::sort(lengths, std::greater{});
  const std::size_t total = get_samples_in(runs);
  for (const std::size_t length : lengths) {
    std::size_t used = 0;
    for (const Run run : runs) {
      used += run.size() - run.size() % length;
    }
    if (length >= min_block_samples && used * 5 >= total * (length == min_block_samples ? 1 : 4)) {
      return length;
    }
  }
  return 0;
}

/// Planning takes as long as a transform, and a step's beads mostly share one length. Only the last plan is kept.
Eigen::FFT<double>& transform_for(std::size_t length) {
  thread_local Eigen::FFT<double> fft({}, Eigen::FFT<double>::HalfSpectrum);
  thread_local std::size_t planned = 0;
  if (std::exchange(planned, length) != length) {
    fft.impl().clear();
  }
  return fft;
}

}  // namespace

std::vector<AllanPoint> compute_allan_variance(std::span<const double> values, int points_per_octave) {
  const std::vector<Run> runs = find_runs_without_gaps(values);
  const std::size_t total = get_samples_in(runs);
  std::vector<double> sums(total + runs.size());  // each run's running sum, from zero
  for (auto next = sums.begin(); const Run run : runs) {
    next = std::transform_inclusive_scan(run.begin(), run.end(), next + 1, std::plus{},
                                         [first = run.front()](double value) { return value - first; });
  }
  std::vector<AllanPoint> points;
  for (int step = 0;; ++step) {
    AllanPoint point{.samples = static_cast<std::size_t>(std::lround(std::exp2(1.0 * step / points_per_octave)))};
    const std::size_t length = point.samples;
    if (!points.empty() && length == points.back().samples) {
      continue;
    }
    const double* sum = sums.data();
    for (const Run run : runs) {
      const std::size_t pairs = run.size() + 1 - std::min(run.size() + 1, 2 * length);
      if (pairs > 0) {
        const auto from = [&](std::size_t start) {
          return Eigen::VectorXd::Map(sum + start, static_cast<Eigen::Index>(pairs));
        };
        point.variance += (from(2 * length) - 2 * from(length) + from(0)).squaredNorm();
      }
      point.pairs += pairs;
      sum += run.size() + 1;
    }
    if (8 * length > total || point.pairs < 4 * length) {
      return points;
    }
    point.variance /= 2.0 * static_cast<double>(point.pairs) * static_cast<double>(length * length);
    points.push_back(point);
  }
}

PowerSpectrum compute_power_spectrum(std::span<const double> values, Taper taper) {
  const std::vector<Run> runs = find_runs_without_gaps(values);
  const bool tapered = taper == Taper::hann;
  const std::size_t length = get_block_length(runs, get_samples_in(runs) / (tapered ? 4 : 1));
  PowerSpectrum spectrum{.block_samples = length};
  if (length == 0) {
    return spectrum;
  }
  std::vector<double> window(length, 1);
  for (std::size_t index = 0; tapered && index < length; ++index) {
    window[index] = 1 - std::cos(2 * std::numbers::pi * static_cast<double>(index) / static_cast<double>(length));
  }
  Eigen::FFT<double>& fft = transform_for(length);
  std::vector<double> block(length);
  std::vector<std::complex<double>> amplitudes(length / 2 + 1);
  std::vector<double> power(length / 2);
  for (const Run run : runs) {
    for (std::size_t start = 0; start + length <= run.size(); start += tapered ? length / 2 : length) {
      const Run piece = run.subspan(start, length);
      const double mean = std::reduce(piece.begin(), piece.end()) / static_cast<double>(length);
      std::ranges::transform(piece, window, block.begin(), [mean](double x, double w) { return (x - mean) * w; });
      fft.fwd(amplitudes.data(), block.data(), static_cast<Eigen::Index>(length));
      std::ranges::transform(power, amplitudes, power.begin(), [](double sum, std::complex<double> amplitude) {
        return sum + amplitude.real() * amplitude.real() + amplitude.imag() * amplitude.imag();
      });
      ++spectrum.blocks;
    }
  }
  const double scale = std::inner_product(window.begin(), window.end(), window.begin(), 0.0) * spectrum.blocks;
  // Under a taper, taking out the mean also takes from the first frequency.
  for (int first = tapered ? 2 : 1; first < std::ssize(power);) {
    const int end = std::min(first + 1 + first / 10, static_cast<int>(power.size()));
    const double sum = std::reduce(power.begin() + first, power.begin() + end);
    spectrum.bands.push_back({first, end - 1, sum / (end - first) / scale});
    first = end;
  }
  return spectrum;
}

}  // namespace beadtrack
