#include "analysis/force/bead_force.h"

#include <algorithm>
#include <cmath>

#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr double min_extension_nm = 30;
constexpr double min_variance_over_noise = 2;
constexpr double implied_noise_error = 0.5;
constexpr double prior_noise_error = 0.1;
constexpr double prior_drag_error = 0.05;

// A bead that relaxes faster shows little of its drag, and one faster still shows none.
constexpr double resolved_relaxation_frames = 0.5;
constexpr double min_common_relaxation_frames = 0.25;  ///< for the median of the beads
constexpr double min_relaxation_frames = 0.2;
/// Of the correlation between frames. Among many beads, some reach any lower value by chance.
constexpr double min_correlation_sigmas = 5;
constexpr double min_drag_spread = 0.1;
constexpr double max_drag_disagreement_sigmas = 3;
// A spectrum is rejected if its misfit is both significant and this fraction of the power, RMS.
constexpr double max_misfit = 6;
constexpr double max_relative_misfit = 0.2;
constexpr double min_relaxations_per_step = 20;
constexpr double max_force_error = 0.5;
/// Near a wall the drag changes with the extension, by about this power at most.
constexpr double drag_height_power = 0.3;

ForceStatus get_status_before_fit(const StepForce& force, const ForceStep& step, double surface_z_um,
                                  double noise_nm2) {
  if (force.measured.frames < min_step_frames / 2 || force.measured.spectrum.bands.size() < 3 ||
      force.measured.allan.size() < 3) {
    return ForceStatus::few_frames;
  }
  if (step.has_moving_reference) {
    return ForceStatus::moving_reference;
  }
  if (force.measured.variance <= min_variance_over_noise * std::fmax(noise_nm2, 0) ||
      std::abs(force.extension_nm) < min_extension_nm) {
    return ForceStatus::stuck;
  }
  if (std::isnan(force.extension_nm)) {
    return std::isnan(surface_z_um) ? ForceStatus::no_surface : ForceStatus::no_z;
  }
  return force.extension_nm < 0 ? ForceStatus::below_surface : step.at_surface ? ForceStatus::slack : ForceStatus::ok;
}

/// A fast bead over a slow disturbance also looks like noise over a very stiff bead, which is refused.
TrapFit fit_bead_spectrum(const Fluctuations& measured, const TrapPriors& known) {
  const TrapFit fit = fit_spectrum(measured, known);
  return min_variance_over_noise * fit.noise_variance < measured.variance ? fit : TrapFit{};
}

bool is_long_enough(const TrapFit& fit, const Fluctuations& measured) {
  return fit.get_relaxation_frames() * min_relaxations_per_step <= static_cast<double>(measured.frames) &&
         fit.stiffness.relative_error < max_force_error;
}

double get_correlation_sigmas(const Fluctuations& measured) {
  return (1 - measured.allan.front().variance / measured.variance) * std::sqrt(static_cast<double>(measured.frames));
}

bool is_misfit(const TrapFit& fit, const Fluctuations& measured) {
  const PowerSpectrum& spectrum = measured.spectrum;
  const double frequencies_per_band =
      static_cast<double>(spectrum.blocks * spectrum.block_samples) / 2 / static_cast<double>(spectrum.bands.size());
  return fit.misfit > std::max(max_misfit, 1 + max_relative_misfit * max_relative_misfit * frequencies_per_band);
}

bool has_free_fit(const StepForce& force) {
  return force.status == ForceStatus::ok && std::isfinite(force.spectrum_fit.drag.value) &&
         !is_misfit(force.spectrum_fit, force.measured);
}

bool is_resolved(const StepForce& force) {
  return force.spectrum_fit.get_relaxation_frames() >= resolved_relaxation_frames &&
         get_correlation_sigmas(force.measured) > min_correlation_sigmas;
}

TrapPriors get_priors(const ForceStep& step, double noise_nm2, const ForceSettings& settings) {
  TrapPriors known{.duty = step.duty};
  if (noise_nm2 > 0) {
    known.noise_variance = {noise_nm2, settings.noise_nm ? prior_noise_error : implied_noise_error};
  }
  return known;
}

/// The weighted mean, in which a sample counts less the further its extension is from this one.
std::optional<Estimate> get_drag_near(std::span<const DragSample> samples, double extension_nm) {
  double weights = 0;
  double sum = 0;
  double min_shift = INFINITY;
  for (const auto& [sample_nm, drag] : samples) {
    const double shift = drag_height_power * std::abs(std::log(sample_nm / extension_nm));
    const double weight = 1 / (drag.relative_error * drag.relative_error + shift * shift);
    weights += weight;
    sum += weight * std::log(drag.value);
    min_shift = std::min(min_shift, shift);
  }
  if (samples.empty()) {
    return {};
  }
  return Estimate{std::exp(sum / weights), std::max(std::sqrt(1 / weights), min_shift)};
}

void finish_step(StepForce& force, const TrapPriors& known, double kt_pn_nm) {
  const Fluctuations& measured = force.measured;
  const TrapFit& fit = force.spectrum_fit;
  const double work = kt_pn_nm * force.extension_nm;
  force.uncorrected_pn = work / measured.variance;
  const bool blurred = known.duty > 0 && !known.drag &&
                       (fit.get_relaxation_frames() < min_relaxation_frames ||
                        get_correlation_sigmas(measured) < min_correlation_sigmas);
  if (std::isnan(fit.stiffness.value)) {
    const bool white = measured.allan.front().variance > measured.variance / 2;
    force.status = white && !known.drag ? ForceStatus::too_fast : ForceStatus::no_fit;
    return;
  }
  if (blurred || !is_long_enough(fit, measured)) {
    force.status = blurred || fit.get_relaxation_frames() < 1 ? ForceStatus::too_fast : ForceStatus::too_short;
    force.spectrum_fit = {};
    return;
  }
  if (is_misfit(fit, measured)) {
    force.status = ForceStatus::no_fit;
    force.spectrum_fit = {.misfit = fit.misfit};
    return;
  }
  force.spectrum_pn = {work * fit.stiffness.value, fit.stiffness.relative_error};
  force.allan_fit = fit_allan_variance(measured, known);
  force.allan_pn = {work * force.allan_fit.stiffness.value,
                    force.allan_fit.stiffness.relative_error * std::sqrt(std::max(1.0, fit.misfit))};
  // The fit says only what fraction of the variance the camera sees.
  const TrapModel model = fit.get_model(known.duty);
  const auto frames = static_cast<double>(measured.frames);
  force.equipartition_pn = {force.spectrum_pn.value * model.sample_variance(frames) / measured.variance,
                            std::max(fit.stiffness.relative_error, model.compute_sample_variance_error(frames))};
}

ChainFit get_chain_of(const BeadForces& bead, std::span<const ForceStep> steps, const ForceSettings& settings) {
  double fewest_turns = INFINITY;
  for (const ForceStep& step : steps) {
    fewest_turns = !step.at_surface && std::abs(step.turns) < std::abs(fewest_turns) ? step.turns : fewest_turns;
  }
  std::vector<ChainPoint> points;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepForce& force = bead.steps[index];
    if (force.spectrum_pn.value <= settings.chain_max_pn && !(std::abs(steps[index].turns - fewest_turns) > 0.5)) {
      points.push_back({force.extension_nm, force.spectrum_pn});
    }
  }
  return fit_chain(points, settings.chain, settings.get_kt_pn_nm());
}

/// The bead's own drags, and the other beads' unless its own contradict them, as a larger bead's would.
std::vector<DragSample> collect_drags(const BeadForces& bead, std::span<const ForceStep> steps,
                                      std::span<const std::optional<DragSample>> common_drags) {
  std::vector<DragSample> own;
  std::vector<DragSample> common;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepForce& force = bead.steps[index];
    if (common_drags[index]) {
      common.push_back(*common_drags[index]);
    }
    // A step that the beads together resolve counts for each of them, since selecting by a noisy fit would bias it.
    if (has_free_fit(force) &&
        (common_drags[index] || (is_resolved(force) && is_long_enough(force.spectrum_fit, force.measured)))) {
      own.push_back(
          {force.extension_nm,
           {force.spectrum_fit.drag.value * steps[index].interval_s, force.spectrum_fit.drag.relative_error}});
    }
  }
  if (!common.empty()) {
    // The beads' spread is the same in every step, so only the best-known step counts.
    const DragSample best = std::ranges::min(common, {}, [](const DragSample& sample) {
      return std::pair(sample.drag_s_per_nm2.relative_error, -sample.extension_nm);
    });
    const std::optional<Estimate> drag = get_drag_near(own, best.extension_nm);
    if (!drag ||
        std::abs(std::log(drag->value / best.drag_s_per_nm2.value)) <
            max_drag_disagreement_sigmas * std::hypot(drag->relative_error, best.drag_s_per_nm2.relative_error)) {
      own.push_back(best);
    }
  }
  return own;
}

}  // namespace

void fit_free_drag(BeadForces& bead, std::span<const ForceStep> steps, std::span<const double> noise_nm2,
                   const ForceSettings& settings) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    StepForce& force = bead.steps[index];
    force.status = get_status_before_fit(force, steps[index], bead.surface_z_um, noise_nm2[index]);
    if (force.status == ForceStatus::ok) {
      force.spectrum_fit = fit_bead_spectrum(force.measured, get_priors(steps[index], noise_nm2[index], settings));
    }
  }
}

std::vector<std::optional<DragSample>> find_common_drags(const Forces& forces) {
  std::vector<std::optional<DragSample>> drags(forces.steps.size());
  for (std::size_t index = 0; index < drags.size(); ++index) {
    const auto collect = [&](const auto& get_value) {
      std::vector<double> values;
      for (const BeadForces& bead : forces.beads) {
        if (has_free_fit(bead.steps[index])) {
          values.push_back(get_value(bead.steps[index]));
        }
      }
      return values;
    };
    const std::vector<double> logs =
        collect([](const StepForce& force) { return std::log(force.spectrum_fit.drag.value); });
    const auto count = static_cast<double>(logs.size());
    const double sigmas =
        compute_median(collect([](const StepForce& force) { return get_correlation_sigmas(force.measured); })) *
        std::sqrt(count) / 1.25;
    const double relaxation_frames =
        compute_median(collect([](const StepForce& force) { return force.spectrum_fit.get_relaxation_frames(); }));
    if (count < 3 || sigmas < min_correlation_sigmas || relaxation_frames < min_common_relaxation_frames) {
      continue;
    }
    const double centre = compute_median(logs);
    const double scatter = compute_robust_deviation(logs, centre);
    const double fit_error =
        compute_median(collect([](const StepForce& force) { return force.spectrum_fit.drag.relative_error; }));
    const double spread =
        std::sqrt(std::max(scatter * scatter - fit_error * fit_error, min_drag_spread * min_drag_spread));
    drags[index] = DragSample{
        compute_median(collect([](const StepForce& force) { return force.extension_nm; })),
        {std::exp(centre) * forces.steps[index].interval_s, std::hypot(spread, 1.25 * fit_error / std::sqrt(count))}};
  }
  return drags;
}

void finish_bead(BeadForces& bead, std::span<const ForceStep> steps, std::span<const double> noise_nm2,
                 std::span<const std::optional<DragSample>> common_drags, const ForceSettings& settings) {
  const std::vector<DragSample> drags = collect_drags(bead, steps, common_drags);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    StepForce& force = bead.steps[index];
    if (force.status != ForceStatus::ok) {
      continue;
    }
    TrapPriors known = get_priors(steps[index], noise_nm2[index], settings);
    if (!is_resolved(force)) {
      const std::optional<Estimate> drag =
          settings.drag_pn_s_per_um
              ? Estimate{*settings.drag_pn_s_per_um / 1000 / settings.get_kt_pn_nm(), prior_drag_error}
              : get_drag_near(drags, force.extension_nm);
      if (drag) {
        known.drag = {drag->value / steps[index].interval_s, drag->relative_error};
        force.spectrum_fit = fit_bead_spectrum(force.measured, known);
        force.drag_given = true;
      }
    }
    finish_step(force, known, settings.get_kt_pn_nm());
  }
  bead.chain = get_chain_of(bead, steps, settings);
}

}  // namespace beadtrack
