#include "analysis/force.h"

#include <fmt/format.h>

#include "analysis/force/bead_force.h"
#include "analysis/force/positions.h"
#include "analysis/force/step_checks.h"
#include "analysis/force/step_reader.h"
#include "analysis/references.h"
#include "core/error.h"
#include "core/require_range.h"
#include "core/statistics.h"
#include "core/thread_pool.h"

namespace beadtrack {
namespace {

using StepMotions = std::vector<std::vector<StepMotion>>;  // by step, then by column

constexpr double survey_fraction = 0.1;  // of the progress
constexpr double reading_fraction = 0.8;

void validate_force_settings(const ForceSettings& settings) {
  require_range("the exposure in s", settings.exposure_s.value_or(1), 0, 100);
  require_range("the frame rate in Hz", settings.fps.value_or(1), 1e-3, 1e7);
  require_range("the settling time in s", settings.settle_s, 0, 1e5);
  require_range("the temperature in °C", settings.temperature_c, -20, 120);
  require_range("the drag in pN s/µm", settings.drag_pn_s_per_um.value_or(1), 1e-5, 100);
  require_range("the noise in nm", settings.noise_nm.value_or(1), 1e-3, 1e3);
  require_range("the size of the z scale", std::abs(settings.z_scale), 0.1, 10);
  require_range("the chain's highest force in pN", settings.chain_max_pn, 0, 1e4);
  if (settings.pixel) {
    require_range("the pixel size in nm", settings.pixel->x_nm, 1, 1e5);
    require_range("the pixel size in nm", settings.pixel->y_nm, 1, 1e5);
  }
  if (settings.surface_z_um.size() > 1 && settings.surface_z_um.size() != settings.beads.size()) {
    throw Error("give one surface z for all beads, or one for each that is listed (--beads)");
  }
}

struct Survey {
  std::vector<MagnetStep> steps{};
  std::array<bool, coordinate_count> has_drift{};
  bool timed = false;
};

Survey survey_frames(TraceSource& traces, const ForceSettings& settings, const ProgressCallback& progress) {
  constexpr std::size_t piece_rows = 8192;
  const TraceContents& contents = traces.get_contents();
  Survey survey;
  StepFinder finder(contents.marks, settings.settle_s);
  for (std::uint64_t first = 0; first < contents.frames; first += piece_rows) {
    for (std::uint64_t row = first; FrameRecord& frame : traces.read(first, piece_rows, std::array{0})) {
      FrameInfo& info = frame.info;
      info.time_s = settings.fps ? static_cast<double>(info.number) / *settings.fps : info.time_s;
      survey.timed |= std::isfinite(info.time_s) && (settings.fps || contents.units.time_known);
      if (info.time_s >= settings.from_s.value_or(-INFINITY) && info.time_s < settings.to_s.value_or(INFINITY)) {
        finder.add(row, info);
        for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
          survey.has_drift[axis] |= std::isfinite(get_coordinates(info.drift)[axis]);
        }
      }
      ++row;
    }
    report_fraction(progress, survey_fraction * static_cast<double>(first) / static_cast<double>(contents.frames));
  }
  survey.steps = finder.finish();
  return survey;
}

bool is_same_name(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right,
                            [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

/// Names all that is unknown at once, before the long part of the work.
void require_priors(const TraceContents& contents, const ForceSettings& settings, bool timed) {
  std::vector<std::string_view> unknown;
  if (!contents.units.xy_known || !contents.units.z_known) {
    unknown.emplace_back("the positions' units (--xy-unit, --z-unit)");
  } else if (!contents.description.pixel && !settings.pixel) {
    unknown.emplace_back("the pixel size (--nm-per-px)");
  }
  if (!timed) {
    unknown.emplace_back("the frame rate (--fps)");
  }
  if (!std::isfinite(contents.description.exposure_s) && !settings.exposure_s) {
    unknown.emplace_back("the exposure (--exposure-s)");
  }
  const auto is_surface = [&](const Mark& mark) {
    return mark.kind == MarkKind::section && is_same_name(mark.text, settings.surface_section);
  };
  if (settings.surface_z_um.empty() && !settings.surface_magnet_mm &&
      std::ranges::none_of(contents.marks, is_surface)) {
    if (settings.surface_section != ForceSettings{}.surface_section) {
      throw Error("the traces have no section '{}'", settings.surface_section);
    }
    unknown.emplace_back(
        "the surface, as its z or as where the tethers are slack (--surface-z-um, --surface-magnet-mm or "
        "--surface-section)");
  }
  if (!unknown.empty()) {
    throw Error("give what the traces do not record: {}", fmt::join(unknown, "; "));
  }
}

std::vector<ForceStep> get_force_steps(std::span<const MagnetStep> found, double exposure_s,
                                       const ForceSettings& settings) {
  if (found.empty()) {
    throw Error("the magnet never stands still for {} frames within the traces and the chosen times", min_step_frames);
  }
  std::vector<ForceStep> steps;
  for (const MagnetStep& step : found) {
    // Time stamps and rounded settings leave a small uncertainty.
    if (exposure_s > 1.02 * step.interval_s) {
      throw Error("the exposure, {:g} s, is longer than the {:.4g} s between frames", exposure_s, step.interval_s);
    }
    const bool slack = settings.surface_magnet_mm
                           ? std::abs(step.height_mm - *settings.surface_magnet_mm) <= 4 * height_tolerance_mm
                           : is_same_name(step.section, settings.surface_section);
    steps.push_back({step, settings.axis, std::min(1.0, exposure_s / step.interval_s), slack});
  }
  if (settings.surface_z_um.empty() && std::ranges::none_of(steps, &ForceStep::at_surface)) {
    throw Error("the magnet never stands still for {} frames {}", min_step_frames,
                settings.surface_magnet_mm ? fmt::format("at {:g} mm", *settings.surface_magnet_mm)
                                           : fmt::format("in the section '{}'", settings.surface_section));
  }
  // A section's name outlasts the slack in it, if the magnet comes back before the next section starts.
  if (settings.surface_z_um.empty() && !settings.surface_magnet_mm) {
    std::optional<ForceStep> earlier;
    for (const ForceStep& step : steps) {
      if (step.at_surface && earlier && std::abs(step.height_mm - earlier->height_mm) > height_tolerance_mm) {
        throw Error(
            "the magnet stands at both {:g} and {:g} mm in the section '{}'; say where the tethers are slack "
            "(--surface-magnet-mm)",
            earlier->height_mm, step.height_mm, step.section);
      }
      earlier = step.at_surface ? step : earlier;
    }
  }
  return steps;
}

/// The beads vote with the logarithm of their ratio of variances, in all steps in which the field points the same way.
void choose_axes(std::span<ForceStep> steps, const StepMotions& motions, std::span<const std::size_t> positions) {
  const auto direction = [](const ForceStep& step) {
    return std::isfinite(step.turns) ? (std::lround(step.turns * 8) % 4 + 4) % 4 : 0;
  };
  std::array<double, 4> votes_for_y{};
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for (const std::size_t position : positions) {
      const StepMotion& motion = motions[index][position];
      const double vote = std::log(motion.moments.variance_nm2[0] / motion.moments.variance_nm2[1]);
      if (std::isfinite(vote) && !(motion.moments.variance_nm2[0] < 4 * motion.noise_variance[0])) {
        votes_for_y.at(direction(steps[index])) += std::clamp(vote, -0.5, 0.5);
      }
    }
  }
  for (ForceStep& step : steps) {
    if (step.axis == ForceAxis::automatic) {
      step.axis = votes_for_y.at(direction(step)) > 0 ? ForceAxis::y : ForceAxis::x;
    }
  }
}

/// What the references' own change from frame to frame implies for a bead from which they are subtracted.
double get_noise_by_references(std::span<const StepMotion> motions, std::span<const std::size_t> references,
                               std::size_t axis) {
  std::vector<double> variances;
  for (const std::size_t position : references) {
    if (const std::vector<AllanPoint>& allan = motions[position].lateral.at(axis).allan; !allan.empty()) {
      variances.push_back(allan.front().variance);
    }
  }
  const auto count = static_cast<double>(references.size());
  return compute_median(variances) * (count == 1 ? 2 : (count + 1) / (count - 1));
}

/// Sigma also covers errors that stay from frame to frame, as on lopsided rings. No bead is stiller than its noise, so
/// the stillest bounds the fraction that is noise. The factor 3 allows for a reference less the mean of two.
double get_noise_fraction_of_sigma(std::span<const StepMotion> motions, std::size_t axis) {
  double fraction = 1;
  for (const StepMotion& motion : motions) {
    const std::vector<AllanPoint>& allan = motion.lateral.at(axis).allan;
    const double bound = allan.empty() ? 0 : 3 * allan.front().variance / motion.noise_variance.at(axis);
    // Nothing is left of a lone reference.
    fraction = bound > 1e-6 ? std::min(fraction, bound) : fraction;
  }
  return fraction;
}

double get_surface(std::int32_t bead, std::size_t position, std::span<const ForceStep> steps,
                   const StepMotions& motions, const ForceSettings& settings) {
  if (settings.surface_z_um.size() > 1) {
    return settings.surface_z_um.at(std::ranges::find(settings.beads, bead) - settings.beads.begin());
  }
  if (!settings.surface_z_um.empty()) {
    return settings.surface_z_um.front();
  }
  double lowest_nm = not_measured;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    lowest_nm = steps[index].at_surface ? std::fmin(lowest_nm, motions[index][position].lowest_z_nm) : lowest_nm;
  }
  return lowest_nm / 1000;
}

void check_steps(Forces& forces, StepMotions& motions, const ForceSettings& settings) {
  for (std::size_t index = 0; index < forces.steps.size(); ++index) {
    ForceStep& step = forces.steps[index];
    step.has_moving_reference = forces.subtracted && has_moving_references(motions[index]);
    const bool taut = step.at_surface && settings.surface_z_um.empty() && is_under_tension(motions[index]);
    if (taut) {
      forces.warnings.push_back(
          fmt::format("the beads do not reach the surface from {:.1f} to {:.1f} s; record it with the magnet further "
                      "away, or give --surface-z-um",
                      step.start_s, step.end_s));
    }
    for (StepMotion& motion : motions[index]) {
      motion.lowest_z_nm = taut || step.has_moving_reference ? not_measured : motion.lowest_z_nm;
    }
  }
  if (const auto step = std::ranges::find(forces.steps, true, &ForceStep::has_moving_reference);
      step != forces.steps.end()) {
    forces.warnings.push_back(
        fmt::format("from {:.1f} s, subtracting the references adds motion, so they are not stuck; name stuck beads "
                    "with --references",
                    step->start_s));
  }
}

/// The columns that are read, and where among them the measured beads and the references are.
struct ColumnChoice {
  std::vector<int> columns{};
  std::vector<std::size_t> beads{};
  std::vector<std::size_t> references{};
};

ColumnChoice choose_force_columns(const TraceContents& contents, const ForceSettings& settings) {
  const std::vector<int> references = get_columns_of(contents, settings.references);
  const std::vector<int> listed = get_columns_of(contents, settings.beads);
  ColumnChoice choice;
  for (int column = 0; column < std::ssize(contents.description.beads); ++column) {
    const bool is_reference = std::ranges::binary_search(references, column);
    if (is_reference || listed.empty() || std::ranges::binary_search(listed, column)) {
      (is_reference ? choice.references : choice.beads).push_back(choice.columns.size());
      choice.columns.push_back(column);
    }
  }
  if (choice.beads.empty()) {
    throw Error("there are no beads to measure but references");
  }
  return choice;
}

}  // namespace

Forces measure_forces(std::unique_ptr<TraceSource> traces, const ForceSettings& settings,
                      const ProgressCallback& progress) {
  validate_force_settings(settings);

  const auto earlier_warning_count = std::ssize(traces->get_contents().warnings);
  traces = with_references(std::move(traces), settings.references);
  const TraceContents& contents = traces->get_contents();
  const ColumnChoice choice = choose_force_columns(contents, settings);
  const Survey survey = survey_frames(*traces, settings, progress);
  require_priors(contents, settings, survey.timed);
  if (!settings.references.empty() && !survey.has_drift[0]) {
    throw Error("no reference was tracked within the chosen times");
  }
  Forces forces{
      .kt_pn_nm = settings.get_kt_pn_nm(),
      .chain = settings.chain,
      .subtracted = survey.has_drift[0],
      .steps = get_force_steps(survey.steps, settings.exposure_s.value_or(contents.description.exposure_s), settings),
      .warnings = {contents.warnings.begin() + earlier_warning_count, contents.warnings.end()}};

  const StepReading reading{
      .pixel = contents.description.pixel ? *contents.description.pixel : *settings.pixel,
      .z_scale = std::abs(settings.z_scale) == 1 ? settings.z_scale : settings.z_scale / contents.z_scale,
      .subtract = {forces.subtracted, forces.subtracted, survey.has_drift[2] || !settings.references.empty()},
      .reference_columns = get_columns_of(contents, settings.references),
      .finds_field_angle = settings.axis == ForceAxis::automatic,
      .threads = settings.threads};
  StepMotions motions;
  double done = survey_fraction;
  for (ForceStep& step : forces.steps) {
    motions.push_back(read_step(*traces, step, choice.columns, reading, [&](std::uint64_t results) {
      report_fraction(progress, done += reading_fraction * static_cast<double>(results) /
                                        static_cast<double>(contents.frames * choice.columns.size()));
    }));
  }
  choose_axes(forces.steps, motions, choice.beads);
  check_steps(forces, motions, settings);

  std::vector<double> reference_noise_nm2;
  std::vector<double> noise_fractions;
  for (std::size_t index = 0; index < forces.steps.size(); ++index) {
    const auto axis = static_cast<std::size_t>(forces.steps[index].axis);
    reference_noise_nm2.push_back(get_noise_by_references(motions[index], choice.references, axis));
    noise_fractions.push_back(get_noise_fraction_of_sigma(motions[index], axis));
  }
  forces.beads.resize(choice.beads.size());
  std::vector<std::vector<double>> noises_nm2(choice.beads.size());
  const auto measure_bead = [&](std::size_t bead_index) {
    const std::size_t position = choice.beads[bead_index];
    BeadForces& bead = forces.beads[bead_index];
    bead.bead = contents.description.beads[choice.columns[position]].id;
    bead.surface_z_um = get_surface(bead.bead, position, forces.steps, motions, settings);
    std::vector<double>& noise_nm2 = noises_nm2[bead_index];
    for (std::size_t index = 0; index < forces.steps.size(); ++index) {
      StepMotion& motion = motions[index][position];
      const auto axis = static_cast<std::size_t>(forces.steps[index].axis);
      bead.steps.push_back({.extension_nm = motion.mean_z_nm - 1000 * bead.surface_z_um,
                            .measured = std::move(motion.lateral.at(axis))});
      noise_nm2.push_back(settings.noise_nm                    ? *settings.noise_nm * *settings.noise_nm
                          : motion.noise_variance.at(axis) > 0 ? motion.noise_variance.at(axis) * noise_fractions[index]
                                                               : reference_noise_nm2[index]);
    }
    fit_free_drag(bead, forces.steps, noise_nm2, settings);
  };
  // In batches, so that the progress is reported on this thread.
  const auto for_each_bead = [&](double end_fraction, const auto& visit) {
    constexpr std::size_t batch = 256;
    for (std::size_t first = 0; first < forces.beads.size(); first += batch) {
      report_fraction(progress, done + (end_fraction - done) * static_cast<double>(first) /
                                           static_cast<double>(forces.beads.size()));
      parallel_for(static_cast<int>(std::min(batch, forces.beads.size() - first)), settings.threads,
                   [&](int index) { visit(first + index); });
    }
    done = end_fraction;
  };
  for_each_bead((done + 1) / 2, measure_bead);
  const std::vector<std::optional<DragSample>> common_drags = find_common_drags(forces);
  for_each_bead(1, [&](std::size_t index) {
    finish_bead(forces.beads[index], forces.steps, noises_nm2[index], common_drags, settings);
  });
  return forces;
}

}  // namespace beadtrack
