#include "analysis/force_table.h"

#include <fmt/format.h>

#include <numbers>

#include "core/statistics.h"

namespace beadtrack {
namespace {

using Row = const ForceRow&;
using Cell = ForceCell;

constexpr std::size_t max_summary_rows = 24;

constexpr auto all_force_columns = std::to_array<ForceColumn>({
    {"bead", "Bead", 0, [](Row row) -> Cell { return static_cast<double>(row.bead.bead); }},
    {"magnet_height_mm", "Magnet (mm)", 3, [](Row row) -> Cell { return row.step.height_mm; }},
    {"status", "Status", 0,
     [](Row row) -> Cell { return force_status_names.at(static_cast<std::size_t>(row.force.status)); }},
    {"spectrum_pn", "Spectrum (pN)", 4, [](Row row) -> Cell { return row.force.spectrum_pn.value; }},
    {"spectrum_error_pn", "±", 4, [](Row row) -> Cell { return row.force.spectrum_pn.get_error(); }},
    {"allan_pn", "Allan (pN)", 4, [](Row row) -> Cell { return row.force.allan_pn.value; }},
    {"allan_error_pn", "±", 4, [](Row row) -> Cell { return row.force.allan_pn.get_error(); }},
    {"equipartition_pn", "Equipartition (pN)", 4, [](Row row) -> Cell { return row.force.equipartition_pn.value; }},
    {"equipartition_error_pn", "±", 4, [](Row row) -> Cell { return row.force.equipartition_pn.get_error(); }},
    {"uncorrected_pn", "Uncorrected (pN)", 4, [](Row row) -> Cell { return row.force.uncorrected_pn; }},
    {"extension_nm", "Extension (nm)", 1, [](Row row) -> Cell { return row.force.extension_nm; }},
    {"variance_nm2", "Variance (nm²)", 2, [](Row row) -> Cell { return row.force.measured.variance; }},
    {"corner_hz", "Corner (Hz)", 3,
     [](Row row) -> Cell {
       return 1 / (2 * std::numbers::pi * row.force.spectrum_fit.get_relaxation_frames() * row.step.interval_s);
     }},
    {"drag_pn_s_per_um", "Drag (pN s/µm)", 6,
     [](Row row) -> Cell {
       return row.force.spectrum_fit.drag.value * row.step.interval_s * row.forces.kt_pn_nm * 1000;
     }},
    {"drag_given", "Drag given", 0, [](Row row) -> Cell { return row.force.drag_given ? 1.0 : 0.0; }},
    {"noise_nm", "Noise (nm)", 2, [](Row row) -> Cell { return std::sqrt(row.force.spectrum_fit.noise_variance); }},
    {"misfit", "Misfit", 2, [](Row row) -> Cell { return row.force.spectrum_fit.misfit; }},
    {"axis", "Axis", 0, [](Row row) -> Cell { return force_axis_names.at(static_cast<std::size_t>(row.step.axis)); }},
    {"frames", "Frames", 0, [](Row row) -> Cell { return static_cast<double>(row.force.measured.frames); }},
    {"step", "Step", 0, [](Row row) -> Cell { return static_cast<double>(&row.step - row.forces.steps.data()); }},
    {"section", "Section", 0, [](Row row) -> Cell { return row.step.section; }},
    {"start_s", "Start (s)", 3, [](Row row) -> Cell { return row.step.start_s; }},
    {"end_s", "End (s)", 3, [](Row row) -> Cell { return row.step.end_s; }},
    {"magnet_turns", "Turns", 3, [](Row row) -> Cell { return row.step.turns; }},
    {"surface_z_um", "Surface (µm)", 4, [](Row row) -> Cell { return row.bead.surface_z_um; }},
    {"contour_length_nm", "Contour (nm)", 1, [](Row row) -> Cell { return row.bead.chain.contour_length_nm.value; }},
    {"contour_length_error_nm", "±", 1, [](Row row) -> Cell { return row.bead.chain.contour_length_nm.get_error(); }},
    {"persistence_length_nm", "Persistence (nm)", 2,
     [](Row row) -> Cell { return row.bead.chain.persistence_length_nm.value; }},
    {"persistence_length_error_nm", "±", 2,
     [](Row row) -> Cell { return row.bead.chain.persistence_length_nm.get_error(); }},
    {"axis_offset_deg", "Axis offset (°)", 1, [](Row row) -> Cell { return row.step.axis_offset_deg; }},
});

/// Quoted if need be. An apostrophe keeps a spreadsheet from taking the text for a formula.
std::string get_text_cell(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char c : text) {
    cell.append(c == '"' ? 2 : 1, c);
  }
  return text.find_first_of("\",;\t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

std::string with_decimals(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

int get_force_decimals(double force_pn) { return force_pn < 10 ? 3 : 2; }

std::string with_error(const Estimate& force) {
  const int decimals = get_force_decimals(force.value);
  return std::isfinite(force.get_error())
             ? fmt::format("{1:.{0}f} ± {2:.{0}f}", decimals, force.value, force.get_error())
             : with_decimals(force.value, decimals);
}

std::string format_summary_line(std::string_view first, const ForceStep& step, const StepForce& force) {
  const std::string start =
      fmt::format("{:>5} {:>10} {:>4} {:>12}", first, with_decimals(step.height_mm, 3),
                  force_axis_names.at(static_cast<std::size_t>(step.axis)), with_decimals(force.extension_nm, 0));
  const std::string uncorrected = with_decimals(force.uncorrected_pn, get_force_decimals(force.uncorrected_pn));
  const std::string misfit = with_decimals(force.spectrum_fit.misfit, 1);
  if (force.status != ForceStatus::ok) {
    return fmt::format("{} {:>15} {:>43} {:>6}\n", start, force_status_names.at(static_cast<std::size_t>(force.status)),
                       uncorrected, misfit);
  }
  return fmt::format("{} {:>15} {:>15} {:>15} {:>11} {:>6}\n", start, with_error(force.spectrum_pn),
                     with_error(force.allan_pn), with_error(force.equipartition_pn), uncorrected, misfit);
}

Estimate compute_median_estimate(const std::vector<double>& values) {
  // For an even count, the mean of the two in the middle.
  const double half_rank = values.size() % 2 == 0 ? 0.25 / static_cast<double>(values.size()) : 0;
  const double middle = (compute_quantile(values, 0.5 - half_rank) + compute_quantile(values, 0.5 + half_rank)) / 2;
  const double error = 1.25 * compute_robust_deviation(values, middle) / std::sqrt(static_cast<double>(values.size()));
  return {middle, values.size() >= 3 ? error / middle : not_measured};
}

std::string format_median_line(const Forces& forces, std::size_t step) {
  std::array<int, force_status_names.size()> statuses{};
  std::vector<double> extensions_nm;
  std::vector<double> uncorrected_pn;
  std::vector<double> misfits;
  for (const BeadForces& bead : forces.beads) {
    const StepForce& force = bead.steps[step];
    ++statuses.at(static_cast<std::size_t>(force.status));
    if (std::isfinite(force.spectrum_fit.misfit)) {
      misfits.push_back(force.spectrum_fit.misfit);
    }
    if (force.status == ForceStatus::ok) {
      extensions_nm.push_back(force.extension_nm);
      uncorrected_pn.push_back(force.uncorrected_pn);
    }
  }
  const auto mode = static_cast<ForceStatus>(std::ranges::max_element(statuses) - statuses.begin());
  return format_summary_line(std::to_string(statuses[0]), forces.steps[step],
                             {.status = statuses[0] > 0                 ? ForceStatus::ok
                                        : forces.steps[step].at_surface ? ForceStatus::slack
                                                                        : mode,
                              .extension_nm = compute_median_estimate(extensions_nm).value,
                              .uncorrected_pn = compute_median_estimate(uncorrected_pn).value,
                              .equipartition_pn = compute_median_force(forces, step, &StepForce::equipartition_pn),
                              .spectrum_pn = compute_median_force(forces, step, &StepForce::spectrum_pn),
                              .allan_pn = compute_median_force(forces, step, &StepForce::allan_pn),
                              .spectrum_fit = {.misfit = compute_median(misfits)}});
}

std::string format_chain_sentence(const Forces& forces) {
  std::vector<double> contours_nm;
  std::vector<double> persistences_nm;
  for (const BeadForces& bead : forces.beads) {
    if (std::isfinite(bead.chain.contour_length_nm.value)) {
      contours_nm.push_back(bead.chain.contour_length_nm.value);
      persistences_nm.push_back(bead.chain.persistence_length_nm.value);
    }
  }
  if (contours_nm.empty()) {
    return {};
  }
  return fmt::format(" Worm-like chain ({}), median of {}: L = {:.0f} nm, P = {:.1f} nm.",
                     chain_model_names.at(static_cast<std::size_t>(forces.chain)), contours_nm.size(),
                     compute_median_estimate(contours_nm).value, compute_median_estimate(persistences_nm).value);
}

}  // namespace

ForceRow get_row_at(const Forces& forces, std::size_t index) {
  const BeadForces& bead = forces.beads.at(index / forces.steps.size());
  const std::size_t step = index % forces.steps.size();
  return {forces, bead, forces.steps[step], bead.steps[step]};
}

std::span<const ForceColumn> get_force_columns() { return all_force_columns; }

std::string format_force_csv(const Forces& forces) {
  std::string text;
  for (const ForceColumn& column : all_force_columns) {
    text.append(column.name) += ',';
  }
  text.back() = '\n';
  for (std::size_t index = 0; index < get_row_count(forces); ++index) {
    for (const ForceColumn& column : all_force_columns) {
      const Cell cell = column.cell(get_row_at(forces, index));
      const double* number = std::get_if<double>(&cell);
      text += number == nullptr        ? get_text_cell(std::get<std::string_view>(cell))
              : std::isfinite(*number) ? with_decimals(*number, column.decimals)
                                       : "nan";
      text += ',';
    }
    text.back() = '\n';
  }
  return text;
}

std::string format_force_summary(const Forces& forces) {
  const bool each = get_row_count(forces) <= max_summary_rows || forces.beads.size() == 1;
  std::string text = each ? "Forces in pN:\n" : "Median forces in pN, of the beads that have one:\n";
  text +=
      fmt::format("{:>5} {:>10} {:>4} {:>12} {:>15} {:>15} {:>15} {:>11} {:>6}\n", each ? "bead" : "beads", "magnet_mm",
                  "axis", "extension_nm", "spectrum", "Allan", "equipartition", "uncorrected", "misfit");
  for (std::size_t index = 0; index < (each ? get_row_count(forces) : forces.steps.size()); ++index) {
    const ForceRow row = get_row_at(forces, index);
    text += each ? format_summary_line(std::to_string(row.bead.bead), row.step, row.force)
                 : format_median_line(forces, index);
  }
  return text + get_force_overview(forces) + '\n';
}

std::string get_force_overview(const Forces& forces) {
  std::string warnings;
  for (const std::string& warning : forces.warnings) {
    warnings += fmt::format("\nWarning: {}.", warning);
  }
  return fmt::format("Beads with a force: {} of {}.{}{}{}", std::ranges::count_if(forces.beads, &BeadForces::has_force),
                     forces.beads.size(), format_chain_sentence(forces),
                     forces.subtracted ? "" : " No references were subtracted, so uneven drift counts as motion.",
                     warnings);
}

Estimate compute_median_force(const Forces& forces, std::size_t step, Estimate StepForce::* method) {
  std::vector<double> values;
  double own_error = not_measured;
  bool shares_drag = false;
  for (const BeadForces& bead : forces.beads) {
    if (const Estimate& force = bead.steps[step].*method; std::isfinite(force.value)) {
      values.push_back(force.value);
      shares_drag = shares_drag || bead.steps[step].drag_given;
      own_error = std::fmin(own_error, force.relative_error);
    }
  }
  const Estimate middle = compute_median_estimate(values);
  // The error of a drag that the beads share does not average out.
  const double independent_count = std::min<double>(static_cast<double>(values.size()), shares_drag ? 2 : INFINITY);
  return {middle.value, std::fmax(middle.relative_error, own_error / std::sqrt(independent_count))};
}

}  // namespace beadtrack
