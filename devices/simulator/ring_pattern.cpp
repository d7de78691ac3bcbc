#include "devices/simulator/ring_pattern.h"

#include <Eigen/Core>
#include <cmath>
#include <complex>
#include <numbers>

#include "core/require_range.h"

namespace beadtrack {
namespace {

using std::numbers::pi;
using Matrix = Eigen::MatrixXf;

constexpr int margin_planes = 2;
constexpr double max_table_products = 2e10;

/// Evenly spaced samples from zero.
struct SampledRange {
  int count;
  double step;

  [[nodiscard]] double operator[](int i) const { return i * step; }
  /// For the integral of f(x) x dx: the trapezoid rule with the Euler-Maclaurin term at zero.
  [[nodiscard]] double get_weight(int i) const { return step * step * (i == 0 ? 1.0 / 12 : i); }
};

/// The Hankel transform of order zero, which is its own inverse.
Matrix compute_hankel(const SampledRange& from, const SampledRange& to) {
  Matrix transform(to.count, from.count);
  for (int j = 0; j < from.count; ++j) {
    for (int i = 0; i < to.count; ++i) {
      transform(i, j) = static_cast<float>(::j0(to[i] * from[j]) * from.get_weight(j));
    }
  }
  return transform;
}

/// 1 up to `start`, 0 from `end` on, and smooth.
double fade(double x, double start, double end) {
  return 0.5 + 0.5 * std::cos(pi * std::clamp((x - start) / (end - start), 0.0, 1.0));
}

/// The spectrum of what the sphere, as a thin screen, adds to a plane wave of vacuum wavenumber `k`.
std::complex<double> make_scattered_spectrum(const Optics& optics, double k, double q) {
  const double radius = optics.bead_radius_um;
  const std::complex<double> per_um(-optics.absorption_per_um, k * (optics.bead_index - optics.medium_index));
  // Stepping in the polar angle keeps the integrand smooth at the rim.
  const int steps = 24 + static_cast<int>(2 * radius * (q + 2 * std::abs(per_um)));
  const double step = pi / 2 / steps;
  std::complex<double> sum;
  for (int i = 0; i < steps; ++i) {
    const double r = radius * std::sin((i + 0.5) * step);
    const double half_chord = radius * std::cos((i + 0.5) * step);
    sum += (std::exp(2 * half_chord * per_um) - 1.0) * ::j0(q * r) * r * half_chord;
  }
  return sum * step;
}

/// Intensity less 1, [radius, plane], summed over the lamp's spectrum, for light along the axis.
Matrix compute_axial_contrast(const Optics& optics, const SampledRange& radii, const SampledRange& frequencies,
                              const Eigen::VectorXd& z_um) {
  // Gauss-Hermite nodes and weights for a normal distribution.
  constexpr std::array<std::array<double, 2>, 5> lines{
      {{-2.856970, 0.011257}, {-1.355626, 0.222076}, {0, 0.533334}, {1.355626, 0.222076}, {2.856970, 0.011257}}};
  const Matrix to_space = compute_hankel(frequencies, radii);
  Matrix contrast = Matrix::Zero(radii.count, z_um.size());
  Matrix real(frequencies.count, z_um.size());
  Matrix imaginary(frequencies.count, z_um.size());
  for (const auto& [node, fraction] : lines) {
    const double k = 2 * pi / (optics.wavelength_um + node * optics.bandwidth_um / 2.3548);
    const double k_medium = k * optics.medium_index;
    const double cutoff = k * optics.numerical_aperture;
    for (int j = 0; j < frequencies.count; ++j) {
      const double q = std::min(frequencies[j], cutoff);
      const double rate = std::sqrt(k_medium * k_medium - q * q) - k_medium;
      const std::complex<double> turn = std::polar(1.0, rate * (z_um[1] - z_um[0]));
      std::complex<double> wave =
          make_scattered_spectrum(optics, k, q) * std::polar(fade(q, 0.8 * cutoff, cutoff), rate * z_um[0]);
      for (int plane = 0; plane < z_um.size(); ++plane, wave *= turn) {
        real(j, plane) = static_cast<float>(wave.real());
        imaginary(j, plane) = static_cast<float>(wave.imag());
      }
    }
    const Matrix in_phase = to_space * real;
    const Matrix quadrature = to_space * imaginary;
    contrast.array() +=
        static_cast<float>(fraction) * (2 * in_phase.array() + in_phase.array().square() + quadrature.array().square());
  }
  return contrast;
}

/// A square pixel's transfer function, averaged over direction.
double compute_pixel_transfer(double radians_per_px) {
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(x) / x; };
  constexpr int directions = 4;
  double sum = 0;
  for (int i = 0; i < directions; ++i) {
    const double angle = (i + 0.5) * pi / 4 / directions;
    sum += sinc(radians_per_px * std::cos(angle) / 2) * sinc(radians_per_px * std::sin(angle) / 2);
  }
  return sum / directions;
}

/// Tilted light shifts the image by z times its angle, so a wide source blurs it. So does the pixel.
Matrix blur(const Optics& optics, const Matrix& contrast, const SampledRange& radii, const SampledRange& frequencies,
            const Eigen::VectorXd& z_um) {
  Matrix spectrum = compute_hankel(radii, frequencies) * contrast;
  for (int j = 0; j < frequencies.count; ++j) {
    const double pixel = compute_pixel_transfer(frequencies[j] * optics.pixel_um);
    for (int plane = 0; plane < z_um.size(); ++plane) {
      const double spread = frequencies[j] * z_um[plane] * optics.source_angle_rad;
      spectrum(j, plane) *= static_cast<float>(pixel * std::exp(-std::min(spread * spread / 2, 30.0)));
    }
  }
  return compute_hankel(frequencies, radii) * spectrum;
}

void fade_rings(Matrix& contrast, const SampledRange& radii, double start_um, double end_um) {
  for (int i = 0; i < radii.count; ++i) {
    contrast.row(i) *= static_cast<float>(fade(radii[i], start_um, end_um));
  }
}

/// The cubic through four evenly spaced values, with t = 0 at the second and t = 1 at the third.
std::array<float, 4> get_cubic_through(float a, float b, float c, float d) {
  return {b, c - a / 3 - b / 2 - d / 6, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2};
}

double get_farthest_z_um(const Optics& optics) {
  return std::max(std::abs(optics.z_min_um), std::abs(optics.z_max_um));
}

Optics validate_and_return(Optics optics) {
  require_range("bead_radius_um", optics.bead_radius_um, 0.01, 20);
  require_range("pixel_um", optics.pixel_um, 0.005, 5);
  require_range("wavelength_um", optics.wavelength_um, 0.2, 2);
  require_range("bandwidth_um", optics.bandwidth_um, 0, 0.1 * optics.wavelength_um);
  require_range("source_angle_rad", optics.source_angle_rad, 0, 0.2);
  require_range("medium_index", optics.medium_index, 1, 2);
  require_range("numerical_aperture", optics.numerical_aperture, 0.05, 0.98 * optics.medium_index);
  require_range("bead_index", optics.bead_index, 1, 3);
  require_range("absorption_per_um", optics.absorption_per_um, 0, 100);
  require_range("z_min_um", optics.z_min_um, -500, 500);
  require_range("z_max_um", optics.z_max_um, optics.z_min_um, 500);
  if (optics.radius_um == 0) {
    optics.radius_um = 1.5 * optics.wavelength_um / optics.numerical_aperture + 2 * optics.bead_radius_um +
                       0.5 * get_farthest_z_um(optics);
  }
  require_range("reach_um", optics.radius_um, optics.bead_radius_um, 500);
  return optics;
}

}  // namespace

RingPattern::RingPattern(const Optics& optics) : optics_(validate_and_return(optics)) {
  const double k = 2 * pi / (optics_.wavelength_um - 1.25 * optics_.bandwidth_um);
  const double cutoff = k * optics_.numerical_aperture;
  const double sine = optics_.numerical_aperture / optics_.medium_index;
  const double cosine = std::sqrt(1 - sine * sine);
  // The field's fastest part turns by a third of a radian per step, in radius and in z.
  radial_step_um_ = 1 / (3 * cutoff);
  z_step_um_ = std::min(1 / (3 * k * optics_.medium_index * (1 - cosine)), 0.25);
  const double outer_um = 1.15 * optics_.radius_um;
  radii_ = static_cast<int>(outer_um / radial_step_um_) + 4;
  planes_ = static_cast<int>((optics_.z_max_um - optics_.z_min_um) / z_step_um_) + 2 * margin_planes + 2;

  const SampledRange radii{radii_, radial_step_um_};
  const double field_step = 1 / (2 * outer_um + get_farthest_z_um(optics_) * sine / cosine);
  const SampledRange field_frequencies{static_cast<int>(cutoff / field_step) + 2, field_step};
  const SampledRange image_frequencies{static_cast<int>(4 * cutoff * outer_um) + 2, 1 / (2 * outer_um)};
  if (static_cast<double>(radii_) * (planes_ + 100) * (field_frequencies.count + image_frequencies.count) >
      max_table_products) {
    throw Error("rings that reach {:g} um, for z from {:g} to {:g} um, are too many to simulate; narrow the range of z",
                optics_.radius_um, optics_.z_min_um, optics_.z_max_um);
  }
  const double first_z_um = optics_.z_min_um - margin_planes * z_step_um_;
  const Eigen::VectorXd z_um = Eigen::VectorXd::LinSpaced(planes_, first_z_um, first_z_um + (planes_ - 1) * z_step_um_);

  Matrix contrast = compute_axial_contrast(optics_, radii, field_frequencies, z_um);
  fade_rings(contrast, radii, optics_.radius_um, outer_um);
  contrast = blur(optics_, contrast, radii, image_frequencies, z_um);
  fade_rings(contrast, radii, 0.7 * optics_.radius_um, optics_.radius_um);
  contrast_.assign(contrast.data(), contrast.data() + contrast.size());
}

RingProfile RingPattern::at(double z_um) const {
  // Half a step of slack lets a derivative be taken at either end.
  const double position = (z_um - optics_.z_min_um) / z_step_um_ + margin_planes;
  const bool tabulated = z_um >= optics_.z_min_um - z_step_um_ / 2 && z_um <= optics_.z_max_um + z_step_um_ / 2;
  if (!tabulated) {
    throw Error("a bead at z = {:g} um is outside the simulated range, {:g} to {:g} um", z_um, optics_.z_min_um,
                optics_.z_max_um);
  }
  const int plane = static_cast<int>(position);
  const auto t = static_cast<float>(position - plane);
  const std::size_t stride = radii_;
  std::vector<float> values(radii_);
  for (int i = 0; i < radii_; ++i) {
    const float* column = &contrast_[(plane - 1) * stride + i];
    const auto cubic = get_cubic_through(column[0], column[stride], column[2 * stride], column[3 * stride]);
    values[i] = cubic[0] + t * (cubic[1] + t * (cubic[2] + t * cubic[3]));
  }

  RingProfile profile;
  const int intervals = static_cast<int>(optics_.radius_um / radial_step_um_) + 1;
  profile.cubics_.resize(intervals + 1);
  for (int i = 0; i < intervals; ++i) {
    profile.cubics_[i] = get_cubic_through(values[std::abs(i - 1)], values[i], values[i + 1], values[i + 2]);
  }
  profile.samples_per_px_ = static_cast<float>(optics_.pixel_um / radial_step_um_);
  profile.last_ = static_cast<float>(intervals);
  return profile;
}

}  // namespace beadtrack
