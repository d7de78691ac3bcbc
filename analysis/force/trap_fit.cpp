#include "analysis/force/trap_fit.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

namespace beadtrack {
namespace {

/// The logarithms of stiffness, drag and noise variance.
using TrapParameters = Eigen::Vector3d;

constexpr int max_fit_steps = 200;
constexpr double derivative_step = 1e-3;
constexpr double shortest_relaxation_frames = 1e-3;
constexpr double longest_relaxation_frames = 1e6;
// Without knowledge of the noise, the fit starts from this fraction of the change between frames, and is held loosely.
constexpr Estimate unknown_noise_fraction{0.02, 1.5};
constexpr double unknown_drag_error = 10;

/// Mean squares, each with a gamma distribution about what the model predicts.
struct Observations {
  std::vector<double> values{};
  std::vector<double> shapes{};
  std::function<double(const TrapModel&, std::size_t)> predict{};
};

class TrapLikelihood {
 public:
  TrapLikelihood(Observations observed, const Fluctuations& measured, const TrapPriors& known)
      : observed_(std::move(observed)), duty_(known.duty) {
    const double step_variance = measured.allan.front().variance;
    const Estimate noise = known.noise_variance.value_or(
        Estimate{unknown_noise_fraction.value * step_variance, unknown_noise_fraction.relative_error});
    const Estimate drag = known.drag.value_or(Estimate{(1 - duty_ / 3) / step_variance, unknown_drag_error});
    prior_ = {-std::log(measured.variance), std::log(drag.value), std::log(noise.value)};
    prior_weight_ = {0, std::pow(drag.relative_error, -2), std::pow(noise.relative_error, -2)};
    at_ = clamp_to_limits(prior_);
  }

  /// Fisher scoring, with steps shortened until they help.
  bool maximise() {
    double cost = get_cost_at(at_);
    for (int count = 0; count < max_fit_steps && std::isfinite(cost); ++count) {
      linearise();
      // The model is linear in the noise, not in its logarithm. Without this curvature the steps zigzag.
      Eigen::Matrix3d curvature = information_;
      curvature(2, 2) += std::max(0.0, gradient_[2] - (at_[2] - prior_[2]) * prior_weight_[2]);
      TrapParameters step = -curvature.inverse() * gradient_;
      if (-step.dot(gradient_) < 1e-4) {
        return true;
      }
      step /= std::max(1.0, step.cwiseAbs().maxCoeff());
      const double before = cost;
      for (int halving = 0; halving < 12 && !(cost < before); ++halving, step /= 2) {
        if (const double tried = get_cost_at(clamp_to_limits(at_ + step)); tried < cost) {
          cost = tried;
          at_ = clamp_to_limits(at_ + step);
        }
      }
      if (before - cost < 1e-5) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] TrapModel get_model() const { return get_model_at(at_); }
  [[nodiscard]] double compute_misfit() const {
    return 2 * get_data_cost_at(at_) / std::max(1.0, static_cast<double>(observed_.values.size()) - 2);
  }
  /// How the gradient of the cost falls with one observation.
  [[nodiscard]] const TrapParameters& compute_influence(std::size_t index) const { return influences_[index]; }

  /// `scatter` is the covariance of the observations' part of the gradient.
  [[nodiscard]] TrapFit get_result(const Eigen::Matrix3d& scatter) const {
    const Eigen::Matrix3d inverse = information_.inverse();
    const Eigen::Matrix3d covariance = inverse * (scatter + Eigen::Matrix3d(prior_weight_.asDiagonal())) * inverse;
    return {.stiffness = {std::exp(at_[0]), std::sqrt(covariance(0, 0))},
            .drag = {std::exp(at_[1]), std::sqrt(covariance(1, 1))},
            .noise_variance = std::exp(at_[2])};
  }
  [[nodiscard]] Eigen::Matrix3d compute_independent_scatter() const {
    return information_ - Eigen::Matrix3d(prior_weight_.asDiagonal());
  }

 private:
  static TrapParameters clamp_to_limits(TrapParameters at) {
    at[0] =
        std::clamp(at[0], at[1] - std::log(longest_relaxation_frames), at[1] - std::log(shortest_relaxation_frames));
    return at;
  }

  [[nodiscard]] TrapModel get_model_at(const TrapParameters& at) const {
    return {std::exp(-at[0]), std::exp(at[1] - at[0]), duty_, std::exp(at[2])};
  }

  [[nodiscard]] double get_data_cost_at(const TrapParameters& at) const {
    const TrapModel model = get_model_at(at);
    double cost = 0;
    for (std::size_t index = 0; index < observed_.values.size(); ++index) {
      const double ratio = observed_.values[index] / observed_.predict(model, index);
      cost += observed_.shapes[index] * (ratio - 1 - std::log(ratio));
    }
    return cost;
  }

  [[nodiscard]] double get_cost_at(const TrapParameters& at) const {
    return get_data_cost_at(at) + (at - prior_).cwiseAbs2().dot(prior_weight_) / 2;
  }

  void linearise() {
    const TrapModel here = get_model();
    const TrapModel stiffer = get_model_at(at_ + TrapParameters(derivative_step, 0, 0));
    const TrapModel softer = get_model_at(at_ - TrapParameters(derivative_step, 0, 0));
    const TrapModel noisier = get_model_at(at_ + TrapParameters(0, 0, std::numbers::ln2));
    gradient_ = (at_ - prior_).cwiseProduct(prior_weight_);
    information_ = prior_weight_.asDiagonal();
    influences_.clear();
    for (std::size_t index = 0; index < observed_.values.size(); ++index) {
      const double expected = observed_.predict(here, index);
      const double by_stiffness =
          (observed_.predict(stiffer, index) - observed_.predict(softer, index)) / (2 * derivative_step);
      const double by_noise = observed_.predict(noisier, index) - expected;
      // Raising stiffness and drag alike only scales the bead's part down.
      const TrapParameters slope(by_stiffness, by_noise - expected - by_stiffness, by_noise);
      influences_.emplace_back(slope * observed_.shapes[index] / (expected * expected));
      gradient_ += influences_.back() * (expected - observed_.values[index]);
      information_ += influences_.back() * slope.transpose();
    }
  }

  Observations observed_;
  double duty_;
  TrapParameters prior_;
  TrapParameters prior_weight_;
  TrapParameters at_;
  TrapParameters gradient_;
  Eigen::Matrix3d information_;
  std::vector<TrapParameters> influences_;
};

std::complex<double> get_rotation_of(double cycles_per_frame) {
  return std::polar(1.0, 2 * std::numbers::pi * cycles_per_frame);
}

bool can_fit(const Fluctuations& measured) {
  return measured.allan.size() >= 3 && measured.spectrum.bands.size() >= 3 && measured.allan.front().variance > 0;
}

/// Each Allan variance is an integral of the spectrum, whose frequencies scatter independently.
Eigen::Matrix3d compute_allan_scatter(const TrapLikelihood& likelihood, std::span<const AllanPoint> points) {
  constexpr int nodes = 300;
  const TrapModel model = likelihood.get_model();
  const double lowest = 0.05 / static_cast<double>(points.back().samples);
  const double log_step = std::log(0.5 / lowest) / nodes;
  Eigen::Matrix3d scatter = Eigen::Matrix3d::Zero();
  for (int node = 0; node < nodes; ++node) {
    const double frequency = lowest * std::exp((node + 0.5) * log_step);
    const std::complex<double> turn = get_rotation_of(frequency);
    std::complex<double> turns = turn;  // in one averaging time, which doubles from point to point
    TrapParameters response = TrapParameters::Zero();
    for (std::size_t index = 0; index < points.size(); ++index, turns *= turns) {
      const double gain = std::pow((1 - turns.real()) / static_cast<double>(points[index].samples), 2);
      response += likelihood.compute_influence(index) * gain / std::sqrt(static_cast<double>(points[index].pairs));
    }
    response *= model.get_power(turn, INFINITY) / (1 - turn.real());
    scatter += 4 * frequency * log_step * response * response.transpose();
  }
  return scatter;
}

}  // namespace

Fluctuations measure_fluctuations(std::span<const double> values) {
  Fluctuations measured{.spectrum = compute_power_spectrum(values, Taper::none),
                        .allan = compute_allan_variance(values)};
  double sum = 0;
  for (const double value : values) {
    sum += std::isfinite(value) ? value : 0;
    measured.frames += std::isfinite(value) ? 1 : 0;
  }
  const double mean = sum / static_cast<double>(measured.frames);
  for (const double value : values) {
    measured.variance += std::isfinite(value) ? (value - mean) * (value - mean) : 0;
  }
  measured.variance /= static_cast<double>(measured.frames);
  return measured;
}

TrapFit fit_spectrum(const Fluctuations& measured, const TrapPriors& known) {
  if (!can_fit(measured)) {
    return {};
  }
  const PowerSpectrum& spectrum = measured.spectrum;
  const auto length = static_cast<double>(spectrum.block_samples);
  Observations observed;
  std::vector<std::array<std::complex<double>, 2>> turns;
  for (const SpectrumBand& band : spectrum.bands) {
    const double width = band.last - band.first + 1;
    // Two points with the mean and the variance of the band's frequencies give its mean power.
    const double offset = std::sqrt((width * width - 1) / 12) / length;
    turns.push_back({get_rotation_of(spectrum.get_frequency(band) - offset),
                     get_rotation_of(spectrum.get_frequency(band) + offset)});
    observed.values.push_back(band.power);
    observed.shapes.push_back(width * static_cast<double>(spectrum.blocks));
  }
  observed.predict = [&](const TrapModel& model, std::size_t index) {
    return (model.get_power(turns[index][0], length) + model.get_power(turns[index][1], length)) / 2;
  };
  TrapLikelihood likelihood(std::move(observed), measured, known);
  if (!likelihood.maximise()) {
    return {};
  }
  TrapFit fit =
      likelihood.get_result(likelihood.compute_independent_scatter() * std::max(1.0, likelihood.compute_misfit()));
  fit.misfit = likelihood.compute_misfit();
  return fit;
}

TrapFit fit_allan_variance(const Fluctuations& measured, const TrapPriors& known) {
  if (!can_fit(measured)) {
    return {};
  }
  Observations observed;
  for (const AllanPoint& point : measured.allan) {
    observed.values.push_back(point.variance);
    observed.shapes.push_back(static_cast<double>(point.pairs) / static_cast<double>(3 * point.samples));
  }
  observed.predict = [&](const TrapModel& model, std::size_t index) {
    return model.compute_allan_variance(static_cast<double>(measured.allan[index].samples));
  };
  TrapLikelihood likelihood(std::move(observed), measured, known);
  return likelihood.maximise() ? likelihood.get_result(compute_allan_scatter(likelihood, measured.allan)) : TrapFit{};
}

}  // namespace beadtrack
