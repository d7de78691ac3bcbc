#include "analysis/force/trap_model.h"

#include <cmath>

namespace beadtrack {

TrapModel::TrapModel(double variance, double relaxation_frames, double duty, double noise_variance)
    : rate_(1 / relaxation_frames), decay_(std::exp(-rate_)) {
  const double blur = rate_ * duty;
  const bool sharp = blur < 1e-3;
  const double kept = sharp ? 1 - blur / 3 + blur * blur / 12 : 2 * (blur + std::expm1(-blur)) / (blur * blur);
  const double edge = sharp ? 1 - blur / 2 + blur * blur / 6 : -std::expm1(-blur) / blur;
  lag_0_ = variance * kept + noise_variance;
  lag_1_ = variance * edge * edge * std::exp(blur - rate_);
}

double TrapModel::compute_variance_of_sum(double frames) const {
  const double loss = -std::expm1(-rate_);
  return frames * lag_0_ + 2 * lag_1_ * (frames * loss + std::expm1(-rate_ * frames)) / (loss * loss);
}

double TrapModel::sample_variance(double frames) const {
  return lag_0_ - compute_variance_of_sum(frames) / (frames * frames);
}

double TrapModel::compute_sample_variance_error(double frames) const {
  const double correlation = lag_1_ / lag_0_;
  return std::sqrt(2 * (1 + 2 * correlation * correlation / -std::expm1(-2 * rate_)) / frames);
}

double TrapModel::compute_allan_variance(double frames) const {
  return (4 * compute_variance_of_sum(frames) - compute_variance_of_sum(2 * frames)) / (2 * frames * frames);
}

double TrapModel::get_power(std::complex<double> turn, double block_frames) const {
  const std::complex<double> remaining = 1.0 - decay_ * turn;
  const std::complex<double> sum =
      std::conj(remaining) / (remaining.real() * remaining.real() + remaining.imag() * remaining.imag());
  const double span = rate_ * block_frames;
  const double leak = (span > 40 ? 1 : -std::expm1(-span)) / block_frames;
  return lag_0_ + 2 * lag_1_ * (turn * sum * (1.0 - leak * sum)).real();
}

}  // namespace beadtrack
