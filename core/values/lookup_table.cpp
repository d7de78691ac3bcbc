#include "core/lookup_table.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/error.h"

namespace beadtrack {
namespace {

bool are_all_within(std::span<const float> values, float lowest, float highest) {
  return std::ranges::all_of(values, [&](float value) { return value >= lowest && value <= highest; });
}

/// What is wrong with a table, or null.
const char* get_fault(const BeadTable& table, int roi_px) {
  constexpr float huge = 1e30F;
  if (table.get_z_intervals() < 1 || table.get_z_intervals() > max_z_intervals || !std::isfinite(table.z_first_um) ||
      !std::isfinite(table.z_step_um) || table.z_step_um <= 0) {
    return "its z axis is impossible";
  }
  if (table.radial_intervals < 6 || table.radial_intervals > get_max_joint_intervals(roi_px) ||
      !(table.radial_step_px >= 0.25F &&
        table.radial_step_px * std::min(table.radial_intervals, get_max_radial_intervals(roi_px)) <= roi_px)) {
    return "its radii do not fit the region";
  }
  if (std::ssize(table.coefficients) != (table.get_z_intervals() + 3) * (table.radial_intervals + 3) ||
      !are_all_within(table.coefficients, -huge, huge)) {
    return "its coefficients are missing or not finite";
  }
  for (int term = 0; term < asymmetry_terms; ++term) {
    const auto& orders = table.asymmetry.at(term);
    if (!(std::abs(orders[0]) + std::abs(orders[1]) + std::abs(orders[2]) <= get_asymmetry_limit(term))) {
      return "its asymmetry is too large";
    }
  }
  const int cells = get_cells_per_side(roi_px);
  if ((!table.neighbour_weights.empty() && std::ssize(table.neighbour_weights) != cells * cells) ||
      !are_all_within(table.neighbour_weights, 0, 1) || !are_all_within(table.centre_in_region_px, 0, max_roi_px)) {
    return "its map of neighbours is impossible";
  }
  const auto sound = [](const IntervalCheck& check) { return !check.usable || check.residual_variance >= 0; };
  if (!are_all_within({{table.noise_variance, table.noise_slope}}, 0, huge) ||
      !std::ranges::all_of(table.checks, sound)) {
    return "its noise levels are impossible";
  }
  return nullptr;
}

}  // namespace

int get_region_start(double centre_px, int roi_px) {
  return static_cast<int>(std::floor(std::clamp(centre_px, -1e6, 1e6) - (roi_px - 1) / 2.0 + 0.5));
}

void require_in_some_frame(const Bead& bead, int radius_px) {
  if (!(std::hypot(bead.x_px, bead.y_px) <= radius_px)) {
    throw Error("bead {} is at ({}, {}), which is in no frame", bead.id, bead.x_px, bead.y_px);
  }
}

void require_inside(std::span<const Bead> beads, const ImageFormat& frame) {
  const auto within = [](double centre_px, int side_px) { return centre_px >= -0.5 && centre_px <= side_px - 0.5; };
  for (const Bead& bead : beads) {
    if (!within(bead.x_px, frame.width) || !within(bead.y_px, frame.height)) {
      throw Error("bead {} at ({:g}, {:g}) is outside the {}x{} frame", bead.id, bead.x_px, bead.y_px, frame.width,
                  frame.height);
    }
  }
}

std::array<double, 2> BeadTable::get_usable_range_um() const {
  int best_end = 0;
  int best_length = 0;
  for (int i = 0, length = 0; i < get_z_intervals(); ++i) {
    length = checks[i].usable ? length + 1 : 0;
    if (length > best_length) {
      best_length = length;
      best_end = i + 1;
    }
  }
  if (best_length == 0) {
    return {NAN, NAN};
  }
  return {z_first_um + (best_end - best_length) * z_step_um, z_first_um + best_end * z_step_um};
}

bool BeadTable::from_profiles() const {
  return noise_variance == 0 && std::isnan(compute_rms_check(&IntervalCheck::sigma_z_um));
}

double BeadTable::compute_rms_check(float IntervalCheck::* field) const {
  double squares = 0;
  int count = 0;
  for (const IntervalCheck& check : checks) {
    if (const double value = check.*field; check.usable && std::isfinite(value)) {
      squares += value * value;
      ++count;
    }
  }
  return count > 0 ? std::sqrt(squares / count) : NAN;
}

void merge_field_model(LookupTables& tables, const LookupTables& older) {
  for (const BeadTable& old : older.unlisted) {
    if (std::ranges::none_of(tables.unlisted, [&](const BeadTable& table) {
          return std::hypot(table.bead.x_px - old.bead.x_px, table.bead.y_px - old.bead.y_px) < tables.roi_px / 4.0;
        })) {
      const auto id = static_cast<std::int32_t>(tables.unlisted.size());
      tables.unlisted.emplace_back(old).bead.id = id;
    }
  }
  if (!tables.gain_map) {
    tables.gain_map = older.gain_map;
  } else if (older.gain_map && older.gain_map->width == tables.gain_map->width &&
             older.gain_map->height == tables.gain_map->height) {
    auto map = std::make_shared<GainMap>(*tables.gain_map);
    std::ranges::transform(map->values, older.gain_map->values, map->values.begin(),
                           [](float gain, float old) { return std::isnan(gain) ? old : gain; });
    tables.gain_map = std::move(map);
  }
}

void validate(const LookupTables& tables) {
  validate_roi(tables.roi_px);
  if (tables.beads.size() > max_beads) {
    throw Error("{} beads are more than the limit of {}", tables.beads.size(), max_beads);
  }
  if (!(tables.min_radius_px >= 0 && tables.min_radius_px < static_cast<float>(tables.roi_px) / 2)) {
    throw Error("the least radius, {} px, does not fit the region", tables.min_radius_px);
  }
  std::unordered_set<std::int32_t> ids;
  bool has_lender = false;
  for (const BeadTable& table : tables.beads) {
    const std::int32_t id = table.bead.id;
    if (id < 0 || id > max_bead_id) {
      throw Error("bead id {} is not from 0 to {}", id, max_bead_id);
    }
    if (!ids.insert(id).second) {
      throw Error("bead id {} is used twice", id);
    }
    if (!std::isfinite(table.bead.x_px) || !std::isfinite(table.bead.y_px)) {
      throw Error("bead {} has no position", id);
    }
    if (const char* fault = table.is_usable() ? get_fault(table, tables.roi_px) : nullptr) {
      throw Error("the lookup table of bead {} is damaged: {}", id, fault);
    }
    has_lender = has_lender || (table.is_usable() && tables.lender == id);
  }
  for (const BeadTable& table : tables.unlisted) {
    const bool has_position = std::isfinite(table.bead.x_px) && std::isfinite(table.bead.y_px);
    if (const char* fault =
            has_position && is_joint(table, tables.roi_px) ? get_fault(table, tables.roi_px) : "it is incomplete") {
      throw Error("the lookup table of unlisted bead {} is damaged: {}", table.bead.id, fault);
    }
  }
  if (const GainMap* map = tables.gain_map.get()) {
    const ImageFormat format{map->width, map->height};
    validate(format);
    if (map->values.size() != format.pixel_count() ||
        std::ranges::any_of(map->values, [](float gain) { return gain < 1 / max_map_gain || gain > max_map_gain; })) {
      throw Error("the gain map of the lookup tables is damaged");
    }
  }
  if (tables.lender && !has_lender) {
    throw Error("bead {} has no usable table to lend", *tables.lender);
  }
}

}  // namespace beadtrack
