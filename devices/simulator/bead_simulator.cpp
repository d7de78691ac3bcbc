#include "devices/bead_simulator.h"

#include <Eigen/Cholesky>
#include <limits>
#include <utility>

#include "core/require_range.h"
#include "core/settings.h"
#include "core/thread_pool.h"

namespace beadtrack {
namespace {

constexpr int band_rows = 64;
constexpr std::size_t min_threaded_pixels = 1 << 18;
enum Stream : std::uint8_t { defect_stream, noise_stream };

/// One bead's change in brightness, against the offset from its centre.
class BeadShape {
 public:
  BeadShape(const SimulatedBead& bead, const RingPattern& rings, double z_um)
      : profile_(rings.at(z_um)),
        contrast_(static_cast<float>(bead.contrast)),
        stretch_xx_(static_cast<float>(bead.ellipticity * std::cos(2 * bead.ellipse_angle_rad))),
        stretch_xy_(static_cast<float>(bead.ellipticity * std::sin(2 * bead.ellipse_angle_rad))),
        lean_x_(static_cast<float>(bead.contrast * bead.lopsidedness * std::cos(bead.lopsided_angle_rad))),
        lean_y_(static_cast<float>(bead.contrast * bead.lopsidedness * std::sin(bead.lopsided_angle_rad))),
        core_px_(static_cast<float>(rings.get_optics().bead_radius_um / rings.get_optics().pixel_um)) {}

  [[nodiscard]] float operator()(float dx, float dy) const {
    const float u = dx - stretch_xx_ * dx - stretch_xy_ * dy;
    const float v = dy + stretch_xx_ * dy - stretch_xy_ * dx;
    const float square = u * u + v * v;
    const float lean = lean_x_ * dx + lean_y_ * dy;
    // The lopsidedness grows over the bead's own radius, which keeps the centre smooth.
    const float strength = lean == 0 ? contrast_ : contrast_ + lean / std::sqrt(square + core_px_ * core_px_);
    return strength * profile_(std::sqrt(square));
  }

 private:
  RingProfile profile_;
  float contrast_, stretch_xx_, stretch_xy_, lean_x_, lean_y_, core_px_;
};

void validate(const SimulatedBead& bead) {
  require_range("a bead's x_px", bead.x_px, -1e9, 1e9);
  require_range("a bead's y_px", bead.y_px, -1e9, 1e9);
  require_range("a bead's contrast", bead.contrast, -10, 10);
  require_range("ellipticity", bead.ellipticity, -0.5, 0.5);
  require_range("ellipse_angle_rad", bead.ellipse_angle_rad, -1e9, 1e9);
  require_range("lopsidedness", bead.lopsidedness, -1, 1);
  require_range("lopsided_angle_rad", bead.lopsided_angle_rad, -1e9, 1e9);
}

/// In full wells.
class LightField {
 public:
  explicit LightField(const SimulatorSettings& settings)
      : level_(static_cast<float>(settings.light.level)),
        centre_x_(static_cast<float>(settings.width - 1) / 2),
        centre_y_(static_cast<float>(settings.height - 1) / 2),
        slope_x_(static_cast<float>(settings.light.gradient_x / settings.width)),
        slope_y_(static_cast<float>(settings.light.gradient_y / settings.height)),
        fall_(static_cast<float>(settings.light.vignetting /
                                 std::pow(std::hypot(settings.width, settings.height) / 2, 2))) {}

  [[nodiscard]] float operator()(int x, int y) const {
    const float dx = static_cast<float>(x) - centre_x_;
    const float dy = static_cast<float>(y) - centre_y_;
    return level_ * (1 + slope_x_ * dx + slope_y_ * dy) * (1 - fall_ * (dx * dx + dy * dy));
  }

 private:
  float level_, centre_x_, centre_y_, slope_x_, slope_y_, fall_;
};

/// The whole numbers within `radius` of `centre` that lie in [low, high), as such a range.
std::pair<int, int> get_span_around(double centre, double radius, int low, int high) {
  return {static_cast<int>(std::clamp<double>(std::ceil(centre - radius), low, high)),
          static_cast<int>(std::clamp<double>(std::ceil(centre + radius), low, high))};
}

}  // namespace

BeadSimulator::BeadSimulator(const SimulatorSettings& settings)
    : BeadSimulator(settings, RingPattern(settings.optics)) {}

BeadSimulator::BeadSimulator(const SimulatorSettings& settings, RingPattern rings)
    : rings_(std::move(rings)), settings_(settings) {
  settings_.optics = rings_.get_optics();
  validate(settings_.sensor);
  validate(format());
  require_range("the light's level", settings_.light.level, 0, 100);
  require_range("gradient_x", settings_.light.gradient_x, -1, 1);
  require_range("gradient_y", settings_.light.gradient_y, -1, 1);
  require_range("vignetting", settings_.light.vignetting, 0, 1);
  require_range("threads", settings_.threads, 0, 4096);
}

Image BeadSimulator::render(std::span<const SimulatedBead> beads, std::uint64_t frame) const {
  Image image(format());
  render_into(beads, frame, image.data());
  return image;
}

void BeadSimulator::render_into(std::span<const SimulatedBead> beads, std::uint64_t frame, std::byte* pixels) const {
  for (const SimulatedBead& bead : beads) {
    validate(bead);
  }
  const int bands = (settings_.height + band_rows - 1) / band_rows;
  const int threads = format().pixel_count() < min_threaded_pixels ? 1 : get_thread_count(settings_.threads);
  parallel_for(bands, threads, [&](int band) {
    render_rows(beads, frame, band * band_rows, std::min((band + 1) * band_rows, settings_.height), pixels);
  });
}

void BeadSimulator::render_rows(std::span<const SimulatedBead> beads, std::uint64_t frame, int top, int bottom,
                                std::byte* pixels) const {
  const int width = settings_.width;
  std::vector<float> band(static_cast<std::size_t>(bottom - top) * width);
  const auto row_at = [&](int y) { return std::span(band).subspan(static_cast<std::size_t>(y - top) * width, width); };
  const LightField light(settings_);
  for (int y = top; y < bottom; ++y) {
    const std::span<float> row = row_at(y);
    for (int x = 0; x < width; ++x) {
      row[x] = light(x, y);
    }
  }

  for (const SimulatedBead& bead : beads) {
    const RingPattern& rings = bead.rings != nullptr ? *bead.rings : rings_;
    const double radius_px = rings.get_radius_px() / (1 - std::abs(bead.ellipticity)) + 1;
    const auto [first_row, end_row] = get_span_around(bead.y_px, radius_px, top, bottom);
    if (first_row == end_row || bead.contrast == 0) {
      continue;
    }
    const BeadShape shape(bead, rings, bead.z_um);
    for (int y = first_row; y < end_row; ++y) {
      const double dy = y - bead.y_px;
      const double half_chord = std::sqrt(std::max(radius_px * radius_px - dy * dy, 0.0));
      const auto [first, end] = get_span_around(bead.x_px, half_chord, 0, width);
      const std::span<float> row = row_at(y);
      for (int x = first; x < end; ++x) {
        row[x] *= 1 + shape(static_cast<float>(x - bead.x_px), static_cast<float>(dy));
      }
    }
  }

  const RandomStream defects = RandomStream(settings_.seed).fork(defect_stream);
  const RandomStream noise = RandomStream(settings_.seed).fork(noise_stream).fork(frame);
  for (int y = top; y < bottom; ++y) {
    expose_row(settings_.sensor, row_at(y), defects.fork(y), noise.fork(y), pixels + y * format().row_bytes());
  }
}

PrecisionBound BeadSimulator::compute_bound(const SimulatedBead& bead, int roi_px) const {
  validate(bead);
  validate_roi(roi_px);
  constexpr float step_px = 0.02F;
  constexpr float step_um = 0.004F;
  const RingPattern& rings = bead.rings != nullptr ? *bead.rings : rings_;
  const BeadShape shape(bead, rings, bead.z_um);
  const BeadShape above(bead, rings, bead.z_um + step_um);
  const BeadShape below(bead, rings, bead.z_um - step_um);
  const LightField light(settings_);
  const Sensor& sensor = settings_.sensor;
  const bool clips = sensor.get_pixel_type() != PixelType::f32;

  using Vector = Eigen::Matrix<double, 5, 1>;  // x, y, z, contrast, background
  using Matrix = Eigen::Matrix<double, 5, 5>;
  Matrix information = Matrix::Zero();
  const auto [top, bottom] = get_span_around(bead.y_px, roi_px / 2.0, 0, settings_.height);
  const auto [left, right] = get_span_around(bead.x_px, roi_px / 2.0, 0, settings_.width);
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const auto dx = static_cast<float>(x - bead.x_px);
      const auto dy = static_cast<float>(y - bead.y_px);
      const double background_e = light(x, y) * sensor.full_well_e;
      const double change = shape(dx, dy);
      const double electrons = background_e * (1 + change);
      if (electrons <= 0 || (clips && electrons >= sensor.full_well_e)) {
        continue;
      }
      const Vector slopes((shape(dx + step_px, dy) - shape(dx - step_px, dy)) / (2 * step_px),
                          (shape(dx, dy + step_px) - shape(dx, dy - step_px)) / (2 * step_px),
                          (above(dx, dy) - below(dx, dy)) / (2 * step_um), change, 1);
      information += (background_e * background_e / sensor.get_variance_e2(electrons)) * slopes * slopes.transpose();
    }
  }
  const Eigen::LLT<Matrix> factors(information);
  if (factors.info() != Eigen::Success) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return {infinity, infinity, infinity};
  }
  const Matrix covariance = factors.solve(Matrix::Identity());
  return {std::sqrt(covariance(0, 0)), std::sqrt(covariance(1, 1)), std::sqrt(covariance(2, 2))};
}

PrecisionBound BeadSimulator::compute_bound(double z_um, int roi_px) const {
  return compute_bound({.x_px = (settings_.width - 1) / 2.0, .y_px = (settings_.height - 1) / 2.0, .z_um = z_um},
                       roi_px);
}

std::vector<SimulatedBead> make_bead_grid(int count, int columns, double pitch_px, double z_um) {
  require_range("the number of beads", count, 0, 1e7);
  require_range("the number of columns", columns, 1, 1e7);
  std::vector<SimulatedBead> beads(count);
  for (int i = 0; i < count; ++i) {
    const int row = i / columns;
    beads[i] = {.x_px = (i % columns + 0.5) * pitch_px - 0.5, .y_px = (row + 0.5) * pitch_px - 0.5, .z_um = z_um};
  }
  return beads;
}

}  // namespace beadtrack
