#include "tests/stages/restore/reference_restoration.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace beadtrack {
namespace {

double get_squared_frequency_at(const Grid& size, std::size_t i) {
  const auto along = [](std::size_t index, int length) {
    const auto k = static_cast<int>(index % length);
    const double frequency = static_cast<double>(k <= length / 2 ? k : k - length) / length;
    // Rounded before it is added, on any processor.
    const volatile double squared = frequency * frequency;
    return squared;
  };
  return (along(i, size.width) + along(i / size.width, size.height)) + along(i / size.width / size.height, size.depth);
}

Spectrum get_spectrum(const Grid& size, const Doubles& values) {
  return compute_slow_dft({values.begin(), values.end()}, {size.depth, size.height, size.width}, false);
}

Doubles for_each_item(const Doubles& first, const Doubles& second,
                      const std::function<double(double, double)>& function) {
  Doubles result(first.size());
  std::ranges::transform(first, second, result.begin(), function);
  return result;
}

double get_midpoint(double a, double b) { return (a + b) / 2; }
double get_transfer_at(double q, double sigma) { return std::exp(-q / (2 * sigma * sigma)); }

Doubles select_inside_mask(const SlowRestoration& job, const Doubles& values) {
  Doubles inside;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (job.mask.empty() || job.mask[i] != 0) {
      inside.push_back(values[i]);
    }
  }
  return inside;
}

Doubles compute_slow_signal(const SlowRestoration& job, const Doubles& first, const Doubles& second, bool is_signed) {
  Doubles signal = for_each_item(first, second, get_midpoint);
  for (std::size_t i = 0; i < signal.size(); ++i) {
    signal[i] = (job.mask.empty() || job.mask[i] != 0) && (is_signed || signal[i] > 0) ? signal[i] : 0;
  }
  return job.apply_filter(signal, [](double q) { return q <= 0.25 ? 1 : 0; });
}

void compute_slow_denoise(const SlowRestoration& job, const RestoreSettings& settings, AllMaps& maps) {
  const Doubles signal = compute_slow_signal(job, maps.half1, maps.half2, settings.signed_signal);
  const SortedCdf of_signal(select_inside_mask(job, for_each_item(signal, signal, std::multiplies())));
  for (Doubles* half : {&maps.half1, &maps.half2}) {
    const SortedCdf of_noise(for_each_item(*half, signal, [](double v, double s) { return (v - s) * (v - s); }));
    for (double& v : *half) {
      v *= of_noise(v * v) < 1 ? of_noise(v * v) * of_signal(v * v) : 1;
    }
  }
}

void compute_slow_sharpen(const SlowRestoration& job, const RestoreSettings& settings, SigmaPair sigmas,
                          AllMaps& maps) {
  maps.signal = compute_slow_signal(job, maps.half1, maps.half2, settings.signed_signal);
  maps.deconvolved.assign(maps.signal.size(), 0);
  for (const int index : {0, 1}) {
    Doubles& half = index == 0 ? maps.half1 : maps.half2;
    const auto fraction = [&](double q) {
      const double total = std::pow(get_transfer_at(q, sigmas[0]), 2) + std::pow(get_transfer_at(q, sigmas[1]), 2);
      return q <= 0.25 ? get_transfer_at(q, sigmas[index]) / (total + settings.regularisation * q) : 0;
    };
    maps.deconvolved = for_each_item(maps.deconvolved, job.apply_filter(half, fraction), std::plus());
    half = job.apply_filter(half, [&](double q) { return q <= 0.25 ? 1 / get_transfer_at(q, sigmas[index]) : 1; });
  }
  maps.convolved =
      job.apply_filter(maps.deconvolved, [&](double q) { return get_transfer_at(q, (sigmas[0] + sigmas[1]) / 2); });
}

void compute_slow_filter_bank(const SlowRestoration& job, const RestoreSettings& settings, AllMaps& maps) {
  const std::size_t count = maps.half1.size();
  const Doubles first = std::exchange(maps.half1, Doubles(count));
  const Doubles second = std::exchange(maps.half2, Doubles(count));
  const double kept = 1.0 - settings.band_overlap;
  const double spacing = settings.band_step * kept;
  for (double low = 0; low < 0.5;) {
    const double high = low + settings.band_step;
    const auto band = [=](double q) { return q >= low * low && q < high * high ? 1 : 0; };
    const Doubles u = job.apply_filter(first, band);
    const Doubles v = job.apply_filter(second, band);
    const SortedCdf cdf(for_each_item(u, v, [](double a, double b) { return (a - b) * (a - b) / 2; }));
    for (std::size_t i = 0; i < count; ++i) {
      const double a = cdf(u[i] * u[i]);
      const double b = cdf(v[i] * v[i]);
      const double base = settings.band_weight == BandWeight::mean ? (a + b) / 2 : std::min(a, b);
      const double weight = kept * std::pow(base, settings.band_power);
      maps.half1[i] += weight * u[i];
      maps.half2[i] += weight * v[i];
      maps.filter_bank[i] += weight * (std::abs(u[i]) > std::abs(v[i]) ? u[i] : v[i]);
    }
    low += spacing;
  }
}

void compute_slow_difference(const SlowRestoration& job, const RestoreSettings& settings, AllMaps& maps) {
  const Doubles inside = select_inside_mask(job, for_each_item(maps.half1, maps.half2, std::minus()));
  const double centre = std::accumulate(inside.begin(), inside.end(), 0.0) / inside.size();
  double variance = 0;
  for (const double difference : inside) {
    variance += std::pow(difference - centre, 2) / (inside.size() - (job.mask.empty() ? 0 : 1));
  }
  const double width = settings.difference_width * std::sqrt(variance);
  const auto pulled = [=](double own, double other) {
    return (own + other) / 2 + (own - other) / 2 * std::exp(-0.5 * std::pow((own - other) / width, 2));
  };
  maps.half2 =
      for_each_item(maps.half2, std::exchange(maps.half1, for_each_item(maps.half1, maps.half2, pulled)), pulled);
}

}  // namespace

SortedCdf::SortedCdf(Doubles samples) {
  std::ranges::sort(samples);
  knots_ = {samples.front()};
  levels_ = {0};
  for (double level = 0.0025; knots_.size() <= 200;) {
    knots_.push_back(samples[std::min<std::size_t>(std::llround(level * samples.size()), samples.size() - 1)]);
    levels_.push_back(level);
    level += 0.005;
  }
  knots_.push_back(samples.back());
  levels_.push_back(1);
}

double SortedCdf::operator()(double value) const {
  const std::size_t above = std::ranges::upper_bound(knots_, value) - knots_.begin();
  if (above == 0 || above == knots_.size()) {
    return above == 0 ? 0 : 1;
  }
  return std::lerp(levels_[above - 1], levels_[above],
                   (value - knots_[above - 1]) / (knots_[above] - knots_[above - 1]));
}

Doubles SlowRestoration::apply_filter(const Doubles& values, const std::function<double(double)>& gain) const {
  Spectrum spectrum = get_spectrum(size, values);
  for (std::size_t i = 0; i < spectrum.size(); ++i) {
    spectrum[i] *= gain(get_squared_frequency_at(size, i)) / spectrum.size();
  }
  Doubles result;
  for (const auto value : compute_slow_dft(spectrum, {size.depth, size.height, size.width}, true)) {
    result.push_back(value.real());
  }
  return result;
}

double SlowRestoration::compute_misfit(const Doubles& half, const Doubles& other, double sigma) const {
  const Spectrum signal = get_spectrum(size, compute_slow_signal(*this, half, other, false));
  const Spectrum measured = get_spectrum(size, half);
  double total = 0;
  for (std::size_t i = 0; i < signal.size(); ++i) {
    if (const double q = get_squared_frequency_at(size, i);
        q <= 0.25 && static_cast<int>(i % size.width) <= size.width / 2) {
      total += std::abs(get_transfer_at(q, sigma) * signal[i] - measured[i]);
    }
  }
  return total;
}

AllMaps SlowRestoration::run(Doubles first, Doubles second, const RestoreSettings& settings) const {
  const Doubles zeros(size.count());
  AllMaps maps{std::move(first), std::move(second), zeros, zeros, zeros, zeros, zeros};
  for (int i = 0; i < settings.denoise_iterations; ++i) {
    compute_slow_denoise(*this, settings, maps);
  }
  for (int i = 0; i < settings.deconvolve_iterations; ++i) {
    compute_slow_sharpen(*this, settings, settings.fixed_sigmas.at(i), maps);
  }
  if (settings.band_step > 0) {
    compute_slow_filter_bank(*this, settings, maps);
  }
  for (int i = 0; i < settings.difference_iterations; ++i) {
    compute_slow_difference(*this, settings, maps);
  }
  maps.mean = for_each_item(maps.half1, maps.half2, get_midpoint);
  return maps;
}

}  // namespace beadtrack
