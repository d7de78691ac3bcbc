#include "engine/find/ring_object.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "core/point_grid.h"
#include "core/statistics.h"
#include "core/thread_pool.h"
#include "engine/find/symmetry_peaks.h"

namespace beadtrack {
namespace {

constexpr int min_radius_px = 6;
constexpr double energy_fraction = 0.85;
/// The fit covers this multiple of the radius that holds `energy_fraction`.
constexpr double fit_margin = 1.4;
constexpr double min_signal_to_noise = 12;
/// RMS, as a fraction of the background. The steps that rounding makes of smooth shading stay below it.
constexpr double min_contrast = 0.008;
constexpr double min_roundness = 0.25;

/// The pixels of a disc and their mean at each radius.
class Disc {
 public:
  Disc(const FloatPlane& plane, PointPx centre, int radius_px) : means_(radius_px + 1), counts_(radius_px + 1) {
    samples_.reserve(static_cast<std::size_t>(3.3 * radius_px * radius_px));
    std::vector<double> sums(means_.size());
    const int last_row = std::min(static_cast<int>(centre.y + radius_px), plane.height - 1);
    for (int y = std::max(static_cast<int>(std::ceil(centre.y - radius_px)), 0); y <= last_row; ++y) {
      const auto dy = static_cast<float>(y - centre.y);
      const double half_chord = std::sqrt(std::max<double>(radius_px * radius_px - dy * dy, 0));
      const int last = std::min(static_cast<int>(centre.x + half_chord), plane.width - 1);
      for (int x = std::max(static_cast<int>(std::ceil(centre.x - half_chord)), 0); x <= last; ++x) {
        Sample& sample = samples_.emplace_back();
        sample.dx = static_cast<float>(x - centre.x);
        sample.dy = dy;
        sample.radius = std::sqrt(sample.dx * sample.dx + dy * dy);
        sample.ring = std::min(static_cast<int>(sample.radius), radius_px - 1);
        sample.fraction = sample.radius - static_cast<float>(sample.ring);
        sample.value = plane[y][x];
        spread_sample(sample, 1, counts_);
        spread_sample(sample, sample.value, sums);
      }
    }
    add_to_means(sums);
    // Local means blur fine rings; the means of what they leave take most of the blur back.
    std::ranges::fill(sums, 0.0);
    for (const Sample& sample : samples_) {
      spread_sample(sample, get_residual(sample), sums);
    }
    add_to_means(sums);
    background_ = compute_weighted_mean(radius_px / 2);
  }

  /// The radius that holds `energy_fraction` of the rings' energy.
  [[nodiscard]] double compute_energy_radius_px(double noise_variance) const {
    double remaining = energy_fraction * compute_total_energy(noise_variance);
    for (std::size_t ring = 0; ring < means_.size(); ++ring) {
      const double energy = compute_ring_energy(ring, noise_variance);
      if (energy >= remaining && energy > 0) {
        return std::max(static_cast<double>(ring) - 0.5 + remaining / energy, 1.0);
      }
      remaining -= energy;
    }
    return static_cast<double>(means_.size());
  }

  [[nodiscard]] double compute_total_energy(double noise_variance) const {
    double sum = 0;
    for (std::size_t ring = 0; ring < means_.size(); ++ring) {
      sum += compute_ring_energy(ring, noise_variance);
    }
    return std::max(sum, 0.0);
  }

  /// Like the total energy, of the profile's slope.
  [[nodiscard]] double compute_slope_energy(double noise_variance) const {
    double sum = 0;
    for (std::size_t ring = 1; ring < means_.size() && counts_[ring] > 0; ++ring) {
      sum += counts_[ring - 1] * std::pow(means_[ring] - means_[ring - 1], 2) - 2 * noise_variance;
    }
    return std::max(sum, 0.0);
  }

  struct Fit {
    PointPx step;           ///< towards the centre that fits best
    double noise_variance;  ///< from the differences between neighbouring pixels
    double energy;          ///< of the rings
    double roundness;       ///< an even slope of the light does not count against it
  };

  [[nodiscard]] Fit fit() const {
    AxisFit along_x;
    AxisFit along_y;
    double squares = 0;
    double differences = 0;
    double previous = 0;
    for (const Sample& sample : samples_) {
      const double residual = get_residual(sample);
      const double slope = (means_[sample.ring + 1] - means_[sample.ring]) / std::max(sample.radius, 0.5F);
      along_x.add(-slope * sample.dx, sample.dx, residual);
      along_y.add(-slope * sample.dy, sample.dy, residual);
      squares += residual * residual;
      differences += (residual - previous) * (residual - previous);
      previous = residual;
    }
    const double pixels = std::max(static_cast<double>(samples_.size()), 1.0);
    const double noise_variance = std::max(differences / (2 * pixels), 1e-10 * background_ * background_ + 1e-60);
    const double energy = compute_total_energy(noise_variance);
    const double unexplained =
        squares - along_x.compute_ramp_energy() - along_y.compute_ramp_energy() - pixels * noise_variance;
    return {{along_x.get_shift_px(), along_y.get_shift_px()},
            noise_variance,
            energy,
            energy / (energy + std::max(unexplained, noise_variance))};
  }

  /// The fraction of the profile's variance that a parabola explains.
  [[nodiscard]] double get_parabola_fraction() const {
    const double mean = compute_weighted_mean(0);
    const double mean_square_px2 = std::pow(means_.size() - 1, 2) / 2;
    double both = 0;
    double profile = 0;
    double parabola = 0;
    for (std::size_t ring = 0; ring < means_.size(); ++ring) {
      const double term = static_cast<double>(ring * ring) - mean_square_px2;
      both += counts_[ring] * term * (means_[ring] - mean);
      profile += counts_[ring] * (means_[ring] - mean) * (means_[ring] - mean);
      parabola += counts_[ring] * term * term;
    }
    return both * both / (profile * parabola);
  }

  [[nodiscard]] double get_background() const { return background_; }
  [[nodiscard]] std::vector<float> get_profile() const {
    std::vector<float> profile(means_.size());
    for (std::size_t ring = 0; ring < means_.size(); ++ring) {
      profile[ring] = counts_[ring] > 0 ? static_cast<float>(means_[ring] - background_) : 0;
    }
    return profile;
  }

 private:
  struct Sample {
    float dx, dy, radius;
    int ring;
    float fraction, value;
  };

  /// Least squares for a shift of the rings and a ramp in the light, along one axis.
  struct AxisFit {
    double shift_shift = 0, shift_ramp = 0, ramp_ramp = 1e-9, shift_residual = 0, ramp_residual = 0;

    void add(double shift, double ramp, double residual) {
      shift_shift += shift * shift;
      shift_ramp += shift * ramp;
      ramp_ramp += ramp * ramp;
      shift_residual += shift * residual;
      ramp_residual += ramp * residual;
    }
    [[nodiscard]] double get_shift_px() const {
      const double determinant = shift_shift * ramp_ramp - shift_ramp * shift_ramp;
      return determinant > 0 ? (shift_residual * ramp_ramp - ramp_residual * shift_ramp) / determinant : 0;
    }
    [[nodiscard]] double compute_ramp_energy() const { return ramp_residual * ramp_residual / ramp_ramp; }
  };

  [[nodiscard]] double get_residual(const Sample& sample) const {
    return sample.value - means_[sample.ring] - sample.fraction * (means_[sample.ring + 1] - means_[sample.ring]);
  }

  static void spread_sample(const Sample& sample, double value, std::vector<double>& sums) {
    sums[sample.ring] += (1 - sample.fraction) * value;
    sums[sample.ring + 1] += sample.fraction * value;
  }

  void add_to_means(const std::vector<double>& sums) {
    for (std::size_t ring = 0; ring < means_.size(); ++ring) {
      means_[ring] += counts_[ring] > 0 ? sums[ring] / counts_[ring] : 0;
    }
  }

  [[nodiscard]] double compute_weighted_mean(std::size_t first_ring) const {
    double sum = 0;
    double count = 1e-9;
    for (std::size_t ring = first_ring; ring < means_.size(); ++ring) {
      sum += counts_[ring] * means_[ring];
      count += counts_[ring];
    }
    return sum / count;
  }

  /// Less what the noise adds to it.
  [[nodiscard]] double compute_ring_energy(std::size_t ring, double noise_variance) const {
    return counts_[ring] * (means_[ring] - background_) * (means_[ring] - background_) - noise_variance;
  }

  std::vector<Sample> samples_;
  std::vector<double> means_;
  std::vector<double> counts_;
  double background_ = 0;
};

/// The most symmetric first, from every scale that suits a region, without those that repeat a better one.
std::vector<SymmetryPeak> find_distinct_peaks(const FloatPlane& plane, const ImageFormat& format, int roi_px,
                                              int threads) {
  std::vector<SymmetryPeak> peaks = find_symmetry_peaks(plane, threads);
  std::optional<FloatPlane> coarse;
  for (int scale = 2; scale * symmetry_radius_px <= 0.75 * roi_px; scale *= 2) {
    coarse = halve_size(coarse ? *coarse : plane);
    const double first_px = (scale - 1) / 2.0;
    for (const SymmetryPeak& peak : find_symmetry_peaks(*coarse, threads)) {
      peaks.push_back({scale * peak.centre + PointPx{first_px, first_px}, peak.symmetry, scale * peak.radius_px});
    }
  }
  std::ranges::stable_sort(peaks, std::ranges::greater{}, &SymmetryPeak::symmetry);
  PointGrid taken(format, roi_px);
  std::erase_if(peaks, [&](const SymmetryPeak& peak) {
    const bool repeat = taken.has_point_near(peak.centre, min_radius_px);
    if (!repeat) {
      taken.add(peak.centre);
    }
    return repeat;
  });
  return peaks;
}

bool is_significant(const Disc::Fit& fit, double signal_to_noise) {
  return fit.energy > signal_to_noise * signal_to_noise * fit.noise_variance && fit.roundness >= min_roundness;
}

/// The median of a few pixels on a circle.
double get_level_around(const FloatPlane& plane, PointPx centre, int radius_px) {
  std::array<float, 15> values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / values.size();
    values[i] = plane[std::clamp(static_cast<int>(centre.y + radius_px * std::sin(angle)), 0, plane.height - 1)]
                     [std::clamp(static_cast<int>(centre.x + radius_px * std::cos(angle)), 0, plane.width - 1)];
  }
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

/// Widens a disc around the peak until it holds the rings. Leaves the roundness at zero.
std::optional<RingObject> measure_size(const FloatPlane& plane, const SymmetryPeak& peak, int max_radius_px) {
  std::optional<RingObject> object;
  PointPx centre = peak.centre;
  for (int radius_px = std::min(peak.radius_px, max_radius_px);; radius_px = std::min(2 * radius_px, max_radius_px)) {
    const Disc disc(plane, centre, radius_px);
    const Disc::Fit fit = disc.fit();
    centre += fit.step;
    if (!is_significant(fit, min_signal_to_noise / 2) || !centre.within(peak.radius_px / 3.0, peak.centre)) {
      return object;
    }
    const double energy_radius_px = disc.compute_energy_radius_px(fit.noise_variance);
    if (radius_px < max_radius_px && energy_radius_px > 0.5 * radius_px) {
      continue;
    }
    const double background = std::abs(disc.get_background());
    const double amplitude = std::sqrt(fit.energy / std::numbers::pi) / energy_radius_px;
    // The middle of a vignetted field is a parabola; a faint one has the steps of rounding on top.
    const bool shading = disc.get_parabola_fraction() > (amplitude < 4 * min_contrast * background ? 0.85 : 0.98);
    if (is_significant(fit, min_signal_to_noise) && amplitude >= min_contrast * background && !shading) {
      object = RingObject{
          .centre = centre,
          .radius_px = energy_radius_px,
          .strength_px = std::sqrt(fit.energy) / std::max(background, amplitude),
          .sharpness = std::sqrt(disc.compute_slope_energy(fit.noise_variance)) / std::max(background, amplitude),
          .signal_to_noise = std::sqrt(fit.energy / fit.noise_variance),
          .profile = disc.get_profile()};
    }
    // What seems to be the background may be the dark body of a large bead around its bright centre.
    if (radius_px == max_radius_px ||
        std::abs(get_level_around(plane, centre, max_radius_px) - disc.get_background()) < 0.1 * background) {
      return object;
    }
  }
}

/// The centre and the roundness come from the object's own pixels, so that neighbours count for little.
std::optional<RingObject> measure(const FloatPlane& plane, const SymmetryPeak& peak, int max_radius_px) {
  std::optional<RingObject> object = measure_size(plane, peak, max_radius_px);
  if (!object) {
    return std::nullopt;
  }
  const int radius_px = std::clamp(static_cast<int>(fit_margin * object->radius_px) + 1, min_radius_px, max_radius_px);
  for (int round = 0; round < 4; ++round) {
    const Disc::Fit fit = Disc(plane, object->centre, radius_px).fit();
    object->centre += fit.step;
    object->roundness = fit.roundness;
    if (fit.roundness < min_roundness || !object->centre.within(peak.radius_px / 3.0, peak.centre)) {
      return std::nullopt;
    }
    if (fit.step.length() < 0.2) {
      break;
    }
  }
  return object;
}

/// An arc of a ring can pass for a small object. A true one would have spoiled the roundness of the whole.
bool is_part_of(const RingObject& part, const RingObject& whole) {
  const double unexplained_px2 = (1 / whole.roundness - 1) * whole.strength_px * whole.strength_px;
  return part.centre.within(min_radius_px, whole.centre) || (part.centre.within(whole.radius_px, whole.centre) &&
                                                             part.strength_px * part.strength_px > 3 * unexplained_px2);
}

/// A camera's offset would make every object look faint. No sensor collects so much light that the background exceeds
/// this many times its noise, so the rest is offset.
void remove_black_level(FloatPlane& plane) {
  constexpr float max_level_per_noise = 300;
  std::vector<float> values;
  std::vector<float> steps;
  for (std::size_t i = 1; i < plane.values.size(); i += plane.values.size() / 20'000 | 1U) {
    values.push_back(plane.values[i]);
    steps.push_back(plane.values[i] - plane.values[i - 1]);
  }
  const float noise = std::max(compute_robust_deviation(steps, 0.0F) / std::numbers::sqrt2_v<float>, 1.0F);
  if (const float excess = compute_median(values) - max_level_per_noise * noise; excess > 0) {
    const auto [lowest, highest] = std::ranges::minmax(plane.values);
    const float black = std::clamp(2 * lowest - highest, 0.0F, excess);
    std::ranges::for_each(plane.values, [black](float& value) { value -= black; });
  }
}

}  // namespace

std::vector<RingObject> measure_rings_again(const ImageView& image, std::span<const RingObject> objects, int threads) {
  const FloatPlane plane = despeckle(image, threads);
  std::vector<RingObject> measured(objects.begin(), objects.end());
  parallel_for(static_cast<int>(measured.size()), threads, [&](int i) {
    const Disc disc(plane, measured[i].centre, static_cast<int>(measured[i].profile.size()) - 1);
    measured[i].profile = disc.get_profile();
    measured[i].roundness = disc.fit().roundness;
  });
  return measured;
}

std::vector<RingObject> detect_rings(const ImageView& image, int roi_px, int threads) {
  FloatPlane plane = despeckle(image, threads);
  remove_black_level(plane);
  const std::vector<SymmetryPeak> peaks = find_distinct_peaks(plane, image, roi_px, threads);
  std::vector<std::optional<RingObject>> measured(peaks.size());
  parallel_for(static_cast<int>(peaks.size()), threads,
               [&](int i) { measured[i] = measure(plane, peaks[i], roi_px / 2); });

  std::erase(measured, std::nullopt);
  std::ranges::stable_sort(measured, std::ranges::greater{}, [](const auto& object) { return object->strength_px; });
  std::vector<RingObject> objects;
  PointGrid taken(image, roi_px);
  for (std::optional<RingObject>& object : measured) {
    if (!taken.has_point_near(object->centre, roi_px / 2.0, [&](int i) { return is_part_of(*object, objects[i]); })) {
      taken.add(object->centre);
      objects.push_back(std::move(*object));
    }
  }
  return objects;
}

}  // namespace beadtrack
