#include "io/table_file.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "io/journal.h"
#include "io/paths.h"
#include "io/recording_file.h"
#include "io/tables/table_group.h"
#include "io/trace_sink.h"

namespace beadtrack {
namespace {

constexpr int format_version = 3;

bool has_coma(const BeadTable& table) {
  const std::array<float, asymmetry_orders> none{};
  return table.asymmetry[coma_x] != none || table.asymmetry[coma_y] != none;
}

/// The oldest version whose readers would track correctly: 2 brought `min_radius_px`, and 3 the field model.
int get_version(const LookupTables& tables) {
  const bool has_field_model = tables.gain_map || std::ranges::any_of(tables.beads, [&](const BeadTable& table) {
                                 return is_joint(table, tables.roi_px) || has_coma(table);
                               });
  return has_field_model ? 3 : tables.min_radius_px > 0 ? 2 : 1;
}

constexpr float padding = std::numeric_limits<float>::quiet_NaN();
/// A cubic spline has this many more coefficients than intervals.
constexpr int spline_margin = 3;

/// Calls `visit(dataset, units, field)` for the numbers that each bead has one of.
template <class Visit>
void for_each_bead_field(const Visit& visit) {
  // clang-format off
  visit("bead",                  "",   [](auto& table) { return &table.bead.id; });
  visit("x_px",                  "px", [](auto& table) { return &table.bead.x_px; });
  visit("y_px",                  "px", [](auto& table) { return &table.bead.y_px; });
  visit("z_first_um",            "um", [](auto& table) { return &table.z_first_um; });
  visit("z_step_um",             "um", [](auto& table) { return &table.z_step_um; });
  visit("radial_step_px",        "px", [](auto& table) { return &table.radial_step_px; });
  visit("radial_intervals",      "",   [](auto& table) { return &table.radial_intervals; });
  visit("noise_variance",        "counts^2", [](auto& table) { return &table.noise_variance; });
  visit("noise_slope",           "1/counts", [](auto& table) { return &table.noise_slope; });
  visit("centre_in_region_x_px", "px", [](auto& table) { return &table.centre_in_region_px[0]; });
  visit("centre_in_region_y_px", "px", [](auto& table) { return &table.centre_in_region_px[1]; });
  visit("frames_used",           "",   [](auto& table) { return &table.frames_used; });
  visit("frames_rejected",       "",   [](auto& table) { return &table.frames_rejected; });
  // clang-format on
}

template <class Field>
using FieldType = std::remove_pointer_t<std::invoke_result_t<Field, BeadTable&>>;

struct CheckField {
  const char* name;
  std::string_view units;
  float IntervalCheck::* member;
};
constexpr std::array<CheckField, 4> check_fields{{{"residual_variance", "counts^2", &IntervalCheck::residual_variance},
                                                  {"sigma_xy_px", "px", &IntervalCheck::sigma_xy_px},
                                                  {"sigma_z_um", "um", &IntervalCheck::sigma_z_um},
                                                  {"held_out_error_um", "um", &IntervalCheck::held_out_error_um}}};

/// The sizes that every bead's arrays are padded to.
struct Extents {
  hsize_t beads = 0;
  hsize_t z_intervals = 0;
  hsize_t radial_intervals = 0;
  hsize_t cells = 0;
  hsize_t terms = coma_x;  ///< of the asymmetry; versions 1 and 2 have no coma

  [[nodiscard]] hdf5::Shape get_checks_shape() const { return {beads, z_intervals}; }
  [[nodiscard]] hdf5::Shape get_coefficients() const {
    return {beads, z_intervals + spline_margin, radial_intervals + spline_margin};
  }
  [[nodiscard]] hdf5::Shape get_asymmetry() const { return {beads, terms, asymmetry_orders}; }
  [[nodiscard]] hdf5::Shape get_neighbours() const { return {beads, cells, cells}; }
  [[nodiscard]] std::size_t get_coefficient_row(std::size_t bead, std::size_t row) const {
    return (bead * (z_intervals + spline_margin) + row) * (radial_intervals + spline_margin);
  }
};

/// A dataset of what `append(table, values)` adds for each bead, padded with `fill`.
template <class Number, class Append>
void write_per_bead(const hdf5::Object& group, const char* name, std::string_view units, const hdf5::Shape& shape,
                    const std::vector<BeadTable>& beads, Number fill, const Append& append) {
  std::size_t per_bead = 1;
  for (const hsize_t length : std::span(shape).subspan(1)) {
    per_bead *= length;
  }
  std::vector<Number> values(per_bead * beads.size(), fill);
  for (std::size_t bead = 0; bead < beads.size(); ++bead) {
    append(beads[bead], values.data() + bead * per_bead);
  }
  group.write(name, units, shape, values);
}

void write_arrays(const hdf5::Object& group, const std::vector<BeadTable>& beads, const Extents& extents) {
  const auto write = [&](const char* name, std::string_view units, const hdf5::Shape& shape, auto fill, auto append) {
    write_per_bead(group, name, units, shape, beads, fill, [&](const BeadTable& table, auto* values) {
      if (table.is_usable()) {
        append(table, values);
      }
    });
  };
  write("z_intervals", "", {extents.beads}, 0,
        [](const BeadTable& table, int* value) { *value = table.get_z_intervals(); });
  write("usable_range_um", "um", {extents.beads, 2}, double{padding},
        [](const BeadTable& table, double* values) { std::ranges::copy(table.get_usable_range_um(), values); });
  write("usable", "", extents.get_checks_shape(), std::uint8_t{}, [](const BeadTable& table, std::uint8_t* values) {
    std::ranges::transform(table.checks, values, &IntervalCheck::usable);
  });
  for (const CheckField& field : check_fields) {
    write(field.name, field.units, extents.get_checks_shape(), padding,
          [&](const BeadTable& table, float* values) { std::ranges::transform(table.checks, values, field.member); });
  }
  write("coefficients", "counts", extents.get_coefficients(), padding, [&](const BeadTable& table, float* values) {
    const std::size_t columns = table.radial_intervals + spline_margin;
    for (std::size_t row = 0; row < table.checks.size() + spline_margin; ++row) {
      std::copy_n(&table.coefficients[row * columns], columns, values + extents.get_coefficient_row(0, row));
    }
  });
  write("asymmetry", "", extents.get_asymmetry(), padding, [&](const BeadTable& table, float* values) {
    for (const auto& term : std::span(table.asymmetry).first(extents.terms)) {
      values = std::ranges::copy(term, values).out;
    }
  });
  write("neighbour_weights", "", extents.get_neighbours(), padding,
        [](const BeadTable& table, float* values) { std::ranges::copy(table.neighbour_weights, values); });
}

/// Older readers ignore it, so it needs no new format version.
void write_provenance(const hdf5::Object& parent, const TableProvenance& provenance) {
  const hdf5::Object group = parent.create_group("provenance");
  group.set_number("frame_width_px", provenance.frame_size_px[0]);
  group.set_number("frame_height_px", provenance.frame_size_px[1]);
  group.set_number("nm_per_px", provenance.nm_per_px);
  group.set_text("calibration", provenance.calibration_description);
  if (provenance.crop_origin_px) {
    group.set_number("crop_left_px", (*provenance.crop_origin_px)[0]);
    group.set_number("crop_top_px", (*provenance.crop_origin_px)[1]);
  }
  if (const PixelCalibration* pixels = provenance.calibration.get()) {
    const hdf5::Shape shape{static_cast<hsize_t>(pixels->get_height()), static_cast<hsize_t>(pixels->get_width())};
    group.write("offset", "counts", shape,
                std::vector(pixels->get_offset(), pixels->get_offset() + shape[0] * shape[1]));
    group.write("gain", "", shape, std::vector(pixels->get_gain(), pixels->get_gain() + shape[0] * shape[1]));
  }
}

hdf5::Shape read_image_shape(const hdf5::Object& group, const char* name, const std::filesystem::path& path) {
  hdf5::Shape shape = group.get_child(name).get_shape();
  if (shape.size() != 2 || std::ranges::max(shape) > max_frame_side_px) {
    throw Error("{}: the file is damaged: {} has an impossible shape", to_utf8(path), name);
  }
  return shape;
}

TableProvenance read_provenance(const hdf5::Object& group, const std::filesystem::path& path) {
  TableProvenance provenance{
      .frame_size_px = {group.get_number<int>("frame_width_px"), group.get_number<int>("frame_height_px")},
      .nm_per_px = group.get_number<double>("nm_per_px"),
      .calibration_description = group.get_text("calibration")};
  if (group.has_attribute("crop_left_px")) {
    provenance.crop_origin_px = {group.get_number<int>("crop_left_px"), group.get_number<int>("crop_top_px")};
  }
  if (group.has_child("gain")) {
    const hdf5::Shape shape = read_image_shape(group, "gain", path);
    provenance.calibration = std::make_shared<PixelCalibration>(shape[1], shape[0], group.read<float>("offset", shape),
                                                                group.read<float>("gain", shape));
  }
  return provenance;
}

Extents read_extents(const hdf5::Object& group, int roi_px, const std::filesystem::path& path) {
  const hdf5::Shape shape = group.get_child("coefficients").get_shape();
  // Lengths below the margin wrap round, and are refused as too long.
  Extents extents = shape.size() == 3 ? Extents{shape[0], shape[1] - spline_margin, shape[2] - spline_margin,
                                                static_cast<hsize_t>(get_cells_per_side(roi_px))}
                                      : Extents{};
  if (shape.size() != 3 || extents.beads > max_beads || extents.z_intervals > max_z_intervals ||
      extents.radial_intervals > get_max_joint_intervals(max_roi_px)) {
    throw Error("{}: the file is damaged: coefficients has an impossible shape", to_utf8(path));
  }
  if (const hdf5::Shape asymmetry = group.get_child("asymmetry").get_shape();
      asymmetry.size() == 3 && asymmetry[1] == asymmetry_terms) {
    extents.terms = asymmetry_terms;
  }
  return extents;
}

void read_arrays(const hdf5::Object& group, const Extents& extents, const std::filesystem::path& path,
                 std::vector<BeadTable>& beads) {
  const auto z_intervals = group.read<int>("z_intervals", {extents.beads});
  const auto usable = group.read<std::uint8_t>("usable", extents.get_checks_shape());
  const auto coefficients = group.read<float>("coefficients", extents.get_coefficients());
  const auto asymmetry = group.read<float>("asymmetry", extents.get_asymmetry());
  const auto neighbours = group.read<float>("neighbour_weights", extents.get_neighbours());
  for (std::size_t bead = 0; bead < beads.size(); ++bead) {
    BeadTable& table = beads[bead];
    if (!table.is_usable()) {
      continue;
    }
    if (static_cast<hsize_t>(z_intervals[bead]) > extents.z_intervals ||
        static_cast<hsize_t>(table.radial_intervals) > extents.radial_intervals) {
      throw Error("{}: the file is damaged: bead {} has more intervals than coefficients", to_utf8(path),
                  table.bead.id);
    }
    for (int interval = 0; interval < z_intervals[bead]; ++interval) {
      table.checks.push_back({.usable = usable[bead * extents.z_intervals + interval] != 0});
    }
    for (int row = 0; row < z_intervals[bead] + spline_margin; ++row) {
      const float* first = &coefficients[extents.get_coefficient_row(bead, row)];
      table.coefficients.insert(table.coefficients.end(), first, first + table.radial_intervals + spline_margin);
    }
    for (std::size_t term = 0; term < extents.terms; ++term) {
      std::copy_n(&asymmetry[(bead * extents.terms + term) * asymmetry_orders], asymmetry_orders,
                  table.asymmetry[term].begin());
    }
    const std::size_t cells = extents.cells * extents.cells;
    if (const float* first = &neighbours[bead * cells]; !std::isnan(*first)) {
      table.neighbour_weights.assign(first, first + cells);
    }
  }
  for (const CheckField& field : check_fields) {
    const auto values = group.read<float>(field.name, extents.get_checks_shape());
    for (std::size_t bead = 0; bead < beads.size(); ++bead) {
      for (int interval = 0; interval < beads[bead].get_z_intervals(); ++interval) {
        beads[bead].checks[interval].*field.member = values[bead * extents.z_intervals + interval];
      }
    }
  }
}

void write_bead_tables(const hdf5::Object& group, const std::vector<BeadTable>& beads, int roi_px) {
  Extents extents{beads.size(), 0, 0, static_cast<hsize_t>(get_cells_per_side(roi_px))};
  extents.terms = std::ranges::any_of(beads, has_coma) ? asymmetry_terms : coma_x;
  std::vector<std::string> failures;
  for (const BeadTable& table : beads) {
    failures.push_back(table.failure);
    if (table.is_usable()) {
      extents.z_intervals = std::max<hsize_t>(extents.z_intervals, table.get_z_intervals());
      extents.radial_intervals = std::max<hsize_t>(extents.radial_intervals, table.radial_intervals);
    }
  }
  group.write_texts("failure", failures);
  for_each_bead_field([&]<class Field>(const char* name, std::string_view units, Field field) {
    write_per_bead(group, name, units, {extents.beads}, beads, FieldType<Field>{},
                   [&](const BeadTable& table, auto* value) { *value = *field(table); });
  });
  write_arrays(group, beads, extents);
}

std::vector<BeadTable> read_bead_tables(const hdf5::Object& group, int roi_px, const std::filesystem::path& path) {
  const Extents extents = read_extents(group, roi_px, path);
  std::vector<BeadTable> beads;
  for (std::string& failure : group.read_texts("failure", extents.beads)) {
    beads.emplace_back().failure = std::move(failure);
  }
  for_each_bead_field([&]<class Field>(const char* name, std::string_view /*units*/, Field field) {
    const auto values = group.read<FieldType<Field>>(name, {extents.beads});
    for (std::size_t bead = 0; bead < values.size(); ++bead) {
      *field(beads[bead]) = values[bead];
    }
  });
  read_arrays(group, extents, path, beads);
  return beads;
}

}  // namespace

void write_table_group(const hdf5::Object& parent, const LookupTables& tables) {
  validate(tables);
  hdf5::Object group = parent.create_group(table_group_name);
  group.set_number("format_version", get_version(tables));
  group.set_number("roi_px", tables.roi_px);
  group.set_number("z_scale", tables.z_scale);
  group.set_number("min_radius_px", tables.min_radius_px);
  if (tables.lender) {
    group.set_number("lender", *tables.lender);
  }
  write_bead_tables(group, tables.beads, tables.roi_px);
  if (!tables.unlisted.empty()) {
    write_bead_tables(group.create_group("unlisted"), tables.unlisted, tables.roi_px);
  }
  if (const GainMap* map = tables.gain_map.get()) {
    group.write("gain_map", "", {static_cast<hsize_t>(map->height), static_cast<hsize_t>(map->width)}, map->values);
  }
  write_provenance(group, tables.provenance);
  group.close();
}

void write_lookup_tables(OutputFile file, const LookupTables& tables) {
  hdf5::Object root = hdf5::Object::create_file(file, "beadtrack lookup table", get_version(tables));
  write_table_group(root, tables);
  root.close();
  file.commit();
}

bool holds_lookup_tables(const std::filesystem::path& path) {
  return is_hdf5_file(path) && hdf5::Object::open_file(path).has_child(table_group_name);
}

LookupTables read_lookup_tables(const std::filesystem::path& path) {
  if (is_journal(path)) {
    finish_recording(path);
  }
  if (!is_hdf5_file(path)) {
    throw Error("{}: this is not HDF5; `beadtrack convert` makes a table file from another program's tables",
                to_utf8(path));
  }
  const hdf5::Object root = hdf5::Object::open_file(path);
  if (!root.has_child(table_group_name)) {
    throw Error("{}: the file holds no lookup table; `beadtrack lut` makes one", to_utf8(path));
  }
  return read_table_group(root, path);
}

LookupTables read_table_group(const hdf5::Object& parent, const std::filesystem::path& path) {
  const hdf5::Object group = parent.get_child(table_group_name);
  if (const int version = group.get_number<int>("format_version"); version > format_version) {
    throw Error("{}: the lookup table has format version {}, but this beadtrack reads up to {}; use a newer beadtrack",
                to_utf8(path), version, format_version);
  }
  LookupTables tables;
  tables.roi_px = group.get_number<int>("roi_px");
  tables.z_scale = group.get_number<double>("z_scale");
  if (group.has_attribute("min_radius_px")) {
    tables.min_radius_px = group.get_number<float>("min_radius_px");
  }
  if (group.has_attribute("lender")) {
    tables.lender = group.get_number<std::int32_t>("lender");
  }
  if (group.has_child("provenance")) {
    tables.provenance = read_provenance(group.get_child("provenance"), path);
  }
  tables.beads = read_bead_tables(group, tables.roi_px, path);
  if (group.has_child("unlisted")) {
    tables.unlisted = read_bead_tables(group.get_child("unlisted"), tables.roi_px, path);
  }
  if (group.has_child("gain_map")) {
    const hdf5::Shape shape = read_image_shape(group, "gain_map", path);
    tables.gain_map = std::make_shared<GainMap>(static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                                                group.read<float>("gain_map", shape));
  }
  try {
    validate(tables);
  } catch (const Error& error) {
    throw Error("{}: {}", to_utf8(path), error.what());
  }
  return tables;
}

}  // namespace beadtrack
