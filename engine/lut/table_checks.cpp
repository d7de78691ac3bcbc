#include "engine/lut/table_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/statistics.h"

namespace beadtrack {
namespace {

// A held-out error is too large if it exceeds both a length and a multiple of sigma.
constexpr double max_table_error_um = 0.1;
constexpr double max_interval_error_um = 0.15;
constexpr double max_error_sigmas = 15;
// The residual variance of held-out frames counts from the first multiple of that of the others, up to the second.
constexpr double min_overfit_ratio = 1.1;
constexpr double max_overfit_ratio = 1.5;

std::string describe_coarse_planes(double held_out_um) {
  return fmt::format("planes left out of the table are missed by {:.2g} um: take planes closer together", held_out_um);
}

/// The finite values of `value(frame)` over the frames in use.
std::vector<double> collect(const auto& frames, const auto& value) {
  std::vector<double> values;
  for (const StackFrame& frame : frames) {
    if (const double v = std::invoke(value, frame); frame.used && std::isfinite(v)) {
      values.push_back(v);
    }
  }
  return values;
}

double root_mean_square(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) {
    squares += value * value;
  }
  return values.empty() ? NAN : std::sqrt(squares / static_cast<double>(values.size()));
}

double get_variance(const StackFrame& frame) { return frame.fit.variance / square(frame.fit.parameters[contrast]); }

using FrameList = std::vector<std::reference_wrapper<const StackFrame>>;

FrameList sort_by_z(std::span<const StackFrame> frames) {
  FrameList sorted(frames.begin(), frames.end());
  std::ranges::stable_sort(sorted, {}, [](const StackFrame& frame) { return frame.z_um; });
  return sorted;
}

/// The frames of `sorted` within `radius_um` of `z_um`.
auto get_frames_near(const FrameList& sorted, double z_um, double radius_um) {
  const auto z_of = [](const StackFrame& frame) { return frame.z_um; };
  return std::span(std::ranges::lower_bound(sorted, z_um - radius_um, {}, z_of),
                   std::ranges::upper_bound(sorted, z_um + radius_um, {}, z_of));
}

/// The usual distance between planes.
double get_plane_gap_um(const FrameList& sorted) {
  const StackFrame& first = sorted.front();
  const StackFrame& last = sorted.back();
  std::vector<double> gaps;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    gaps.push_back(sorted[i].get().z_um - sorted[i - 1].get().z_um);
  }
  std::erase(gaps, 0.0);
  return std::max(compute_median(gaps), (last.z_um - first.z_um) / std::max(last.plane - first.plane, 1));
}

double get_spread_um(std::span<const StackFrame> frames, double StackFrame::* error) {
  return compute_robust_deviation(collect(frames, error), 0.0);
}

}  // namespace

void reject_corrupted_frames(std::span<StackFrame> frames, const BeadTable& table) {
  const FrameList sorted = sort_by_z(frames);
  const double gap_um = get_plane_gap_um(sorted);
  // Where the frames around it are missed too, the table is at fault and not the frame.
  std::vector<double> usual_variance(table.get_z_intervals());
  std::vector<double> usual_error_um(table.get_z_intervals());
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    const auto around =
        get_frames_near(sorted, table.z_first_um + (i + 0.5) * table.z_step_um, std::max(table.z_step_um, 3 * gap_um));
    usual_variance[i] = compute_median(collect(around, get_variance));
    usual_error_um[i] = compute_robust_deviation(collect(around, &StackFrame::error_um), 0.0);
  }
  const double floor_um =
      std::max({6 * get_spread_um(frames, &StackFrame::error_um), 0.6 * gap_um, 0.2 * table.z_step_um});
  for (StackFrame& frame : frames) {
    const int i = get_spline_interval((frame.z_um - table.z_first_um) / table.z_step_um, table.get_z_intervals());
    frame.used = frame.used && std::abs(frame.error_um) <= std::max(floor_um, 5 * usual_error_um[i]) &&
                 get_variance(frame) <= 3 * usual_variance[i];
  }
}

void check_intervals(std::span<const StackFrame> frames, BeadTable& table) {
  const FrameList sorted = sort_by_z(frames);
  const double gap_um = get_plane_gap_um(sorted);
  const auto noise_of = [](const StackFrame& frame) {
    return frame.fit.noise_variance / frame.fit.parameters[contrast];
  };
  table.noise_variance = static_cast<float>(compute_quantile(collect(frames, noise_of), 0.5));
  const double spread = get_spread_um(frames, &StackFrame::error_um);
  const auto misassigned = [&](const StackFrame& frame) {
    return std::abs(frame.error_um) >
           std::max({2 * gap_um, 6 * spread, 5 * table.z_step_um * frame.measurement.sigma[at_z]});
  };
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    const double z_um = table.z_first_um + (i + 0.5) * table.z_step_um;
    const auto near = get_frames_near(sorted, z_um, std::max(table.z_step_um / 2, 1.6 * gap_um));
    const double radius_um = std::max(table.z_step_um, 3 * gap_um);
    const auto around = get_frames_near(sorted, z_um, radius_um);
    const auto sigma = [&](int axis) {
      return compute_median(collect(near, [&](const StackFrame& frame) { return frame.measurement.sigma.at(axis); }));
    };
    const auto used = [](const StackFrame& frame) { return frame.used; };
    IntervalCheck& check = table.checks[i];
    check.residual_variance = static_cast<float>(compute_quantile(collect(near, get_variance), 0.6));
    // Where planes are few or uncertain, the table fits its own frames much better than others.
    const double held_out_variance = compute_quantile(
        collect(
            around,
            [](const StackFrame& frame) { return frame.held_out_variance / square(frame.fit.parameters[contrast]); }),
        0.6);
    if (held_out_variance > min_overfit_ratio * check.residual_variance) {
      check.residual_variance =
          static_cast<float>(std::min(held_out_variance, max_overfit_ratio * check.residual_variance));
    }
    check.sigma_xy_px = static_cast<float>(std::max(sigma(at_x), sigma(at_y)));
    check.sigma_z_um = static_cast<float>(sigma(at_z) * table.z_step_um);
    check.held_out_error_um = static_cast<float>(root_mean_square(collect(around, &StackFrame::held_out_error_um)));
    // A ruined frame here and there is bridged. A stretch of them is not, nor a z that is confused with another.
    const auto confusions = std::ranges::count_if(frames, [&](const StackFrame& frame) {
      return misassigned(frame) && get_variance(frame) < 3 * check.residual_variance &&
             std::min(std::abs(frame.z_um - z_um), std::abs(frame.z_um + frame.error_um - z_um)) <= radius_um;
    });
    check.usable = std::isfinite(check.sigma_z_um) && 2 * std::ranges::count_if(around, used) > std::ssize(around) &&
                   (confusions < 3 || 6 * confusions < std::ssize(around));
  }
}

void reject_imprecise_intervals(std::span<const StackFrame> frames, BeadTable& table) {
  const double limit_um =
      std::max(max_interval_error_um, max_error_sigmas * table.compute_rms_check(&IntervalCheck::sigma_z_um));
  const FrameList sorted = sort_by_z(frames);
  const double radius_um = std::max(table.z_step_um, 4.5 * get_plane_gap_um(sorted));
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    const auto around = get_frames_near(sorted, table.z_first_um + (i + 0.5) * table.z_step_um, radius_um);
    // The lower median, since a single frame that the trial table loses counts as a huge error.
    const double error_um = compute_quantile(
        collect(around, [](const StackFrame& frame) { return std::abs(frame.held_out_error_um); }), 0.4);
    table.checks[i].usable &= !(error_um > limit_um);
  }
}

std::string get_failure_of(std::span<const StackFrame> frames, const BeadTable& table) {
  const double range_um = table.z_step_um * table.get_z_intervals();
  const double spread = get_spread_um(frames, &StackFrame::error_um);
  const double held_out = get_spread_um(frames, &StackFrame::held_out_error_um);
  const double sigma_um = table.compute_rms_check(&IntervalCheck::sigma_z_um);
  const double gap_um = get_plane_gap_um(sort_by_z(frames));
  const auto usable = std::ranges::count_if(table.checks, &IntervalCheck::usable);
  const double median_sigma_um = compute_median(
      collect(frames, [&](const StackFrame& frame) { return frame.measurement.sigma[at_z] * table.z_step_um; }));
  const bool imprecise = held_out > std::max(max_table_error_um, max_error_sigmas * median_sigma_um);
  if (imprecise && spread > held_out / 2 && spread < range_um / 12) {
    return fmt::format(
        "its frames scatter by {:.0f} nm about the stage's z, at a sigma of {:.2g} nm: check the z list, and that the "
        "bead is held taut",
        1000 * held_out, 1000 * median_sigma_um);
  }
  if (imprecise && spread <= held_out / 2) {
    return describe_coarse_planes(held_out);
  }
  if (4 * usable < table.get_z_intervals() || !(std::max(spread, sigma_um) < range_um / 12)) {
    return "its image does not follow the stage's z: check the z list, and that the focus moved";
  }
  const double misfit = compute_median(
      collect(frames, [](const StackFrame& frame) { return frame.held_out_variance / frame.fit.variance; }));
  if ((misfit > 4 && held_out > gap_um / 20 && held_out > 5 * sigma_um) || held_out > range_um / 8) {
    return describe_coarse_planes(held_out);
  }
  return {};
}

}  // namespace beadtrack
