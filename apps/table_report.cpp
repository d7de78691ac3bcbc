#include "apps/table_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "apps/json.h"

namespace beadtrack {
namespace {

constexpr double nm_per_um = 1000;
constexpr std::string_view precision_heading = "  sigma xy (px)  sigma z (nm)  held-out error (nm)";

/// sigma xy in pixels, sigma z and the held-out error in micrometres.
using Precision = std::array<double, 3>;

Precision get_precision(const IntervalCheck& check) {
  return {check.sigma_xy_px, check.sigma_z_um, check.held_out_error_um};
}

Precision get_precision(const BeadTable& table) {
  return {table.compute_rms_check(&IntervalCheck::sigma_xy_px), table.compute_rms_check(&IntervalCheck::sigma_z_um),
          table.compute_rms_check(&IntervalCheck::held_out_error_um)};
}

std::string to_columns(const Precision& precision) {
  const auto text = [](double value, int decimals) {
    return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
  };
  return fmt::format("{:>15}{:>14}{:>21}", text(precision[0], 4), text(precision[1] * nm_per_um, 1),
                     text(precision[2] * nm_per_um, 1));
}

std::string to_json_members(const Precision& precision) {
  return fmt::format(R"("sigma_xy_px": {}, "sigma_z_um": {}, "held_out_error_um": {})", get_json_number(precision[0]),
                     get_json_number(precision[1]), get_json_number(precision[2]));
}

double get_middle_z_um(const BeadTable& table, int interval) {
  return table.z_first_um + (interval + 0.5) * table.z_step_um;
}

void print_row(const BeadTable& table) {
  fmt::print("{:>6}{:>9.1f}{:>9.1f}", table.bead.id, table.bead.x_px, table.bead.y_px);
  if (!table.is_usable()) {
    fmt::print("  no table: {}\n", table.failure);
    return;
  }
  const auto [lowest_um, highest_um] = table.get_usable_range_um();
  fmt::print("{:>20}{}{:>17}\n", fmt::format("{:.2f} to {:.2f}", lowest_um, highest_um),
             to_columns(get_precision(table)), table.frames_rejected);
}

Precision compute_median_precision(const LookupTables& tables) {
  Precision median{};
  for (std::size_t field = 0; field < median.size(); ++field) {
    std::vector<double> values;
    for (const BeadTable& table : tables.beads) {
      if (table.is_usable() && std::isfinite(get_precision(table)[field])) {
        values.push_back(get_precision(table)[field]);
      }
    }
    std::sort(values.begin(), values.end());
    median[field] = values.empty() ? std::numeric_limits<double>::quiet_NaN() : values[values.size() / 2];
  }
  return median;
}

std::vector<const BeadTable*> sort_worst_first(const LookupTables& tables) {
  std::vector<const BeadTable*> order;
  for (const BeadTable& table : tables.beads) {
    order.push_back(&table);
  }
  const auto severity = [](const BeadTable* table) {
    if (!table->is_usable()) {
      return std::numeric_limits<double>::infinity();
    }
    const Precision precision = get_precision(*table);
    return std::fmax(0.0, std::fmax(precision[1], precision[2]));
  };
  std::stable_sort(order.begin(), order.end(), [&](auto* a, auto* b) { return severity(a) > severity(b); });
  return order;
}

std::string to_json(const BeadTable& table) {
  std::string text = fmt::format(R"({{"bead": {}, "x_px": {}, "y_px": {}, )", table.bead.id,
                                 get_json_number(table.bead.x_px), get_json_number(table.bead.y_px));
  if (!table.is_usable()) {
    return text + fmt::format(R"("failure": {}}})", format_json_string(table.failure));
  }
  const auto [lowest_um, highest_um] = table.get_usable_range_um();
  text += fmt::format(R"("usable_z_um": [{}, {}], {}, "frames_used": {}, "frames_rejected": {}, "along_z": [)",
                      get_json_number(lowest_um), get_json_number(highest_um), to_json_members(get_precision(table)),
                      table.frames_used, table.frames_rejected);
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    text += fmt::format(R"({}{{"z_um": {}, "usable": {}, {}}})", i == 0 ? "" : ", ",
                        get_json_number(get_middle_z_um(table, i)), table.checks[i].usable,
                        to_json_members(get_precision(table.checks[i])));
  }
  return text + "]}";
}

}  // namespace

void print_table_checks(const LookupTables& tables, std::size_t max_rows) {
  fmt::print("  bead   x (px)   y (px)       usable z (um){}  frames rejected\n", precision_heading);
  if (tables.beads.size() <= max_rows) {
    std::for_each(tables.beads.begin(), tables.beads.end(), print_row);
    return;
  }
  const std::vector<const BeadTable*> order = sort_worst_first(tables);
  for (std::size_t row = 0; row < max_rows; ++row) {
    print_row(*order[row]);
  }
  fmt::print("{:<44}{}\n", fmt::format("  the worst {}; the median of all {}:", max_rows, order.size()),
             to_columns(compute_median_precision(tables)));
}

void print_field_model(const LookupTables& tables) {
  if (const auto count =
          std::ranges::count_if(tables.beads, [&](const BeadTable& table) { return is_joint(table, tables.roi_px); })) {
    fmt::print("Fitted jointly with their neighbours: {}{}\n", format_count(count, "bead"),
               tables.unlisted.empty() ? "" : fmt::format(", and {} more that the list lacks", tables.unlisted.size()));
  }
  if (tables.gain_map) {
    fmt::print("The tables hold a gain map of the dust and fixed patterns in the stack\n");
  }
}

void print_checks_along_z(const BeadTable& table) {
  fmt::print("    z (um){}\n", precision_heading);
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    fmt::print("{:>10.3f}{}{}\n", get_middle_z_um(table, i), to_columns(get_precision(table.checks[i])),
               table.checks[i].usable ? "" : "  not usable");
  }
}

void print_tables_as_json(const LookupTables& tables) {
  fmt::print(R"({{"roi_px": {}, "z_scale": {}, "lender": {}, "beads": [)", tables.roi_px,
             get_json_number(tables.z_scale), tables.lender ? std::to_string(*tables.lender) : "null");
  for (const BeadTable& table : tables.beads) {
    fmt::print("{}\n  {}", &table == tables.beads.data() ? "" : ",", to_json(table));
  }
  fmt::print("\n]}}\n");
}

}  // namespace beadtrack
