#include "core/packed_tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/math/rings.h"

namespace beadtrack {
namespace {

/// The table's radial profiles as bilinear sampling would see them, laid out as `TableHeader::profiles`.
void write_profiles(const BeadTable& table, const TableHeader& header, float* profiles) {
  const int row_length = table.radial_intervals + 3;
  const float blur = compute_bilinear_blur(table.radial_step_px);
  std::vector<float> row(row_length);
  for (int plane = 0; plane < header.planes; ++plane) {
    const float z = convert_plane_to_z(header, static_cast<float>(plane));
    const int interval = get_spline_interval(z, header.z_intervals);
    const auto basis = compute_spline_basis(z - static_cast<float>(interval));
    const float* rows = &table.coefficients[interval * row_length];
    for (int r = 0; r < row_length; ++r) {
      row[r] = basis[0] * rows[r] + basis[1] * rows[row_length + r] + basis[2] * rows[2 * row_length + r] +
               basis[3] * rows[3 * row_length + r];
    }
    for (int r = 0; r < header.radial_intervals; ++r) {
      const float curvature = row[r] - 2 * row[r + 1] + row[r + 2];
      const float laplacian = curvature + (r > 0 ? (row[r + 2] - row[r]) / static_cast<float>(2 * r) : curvature);
      profiles[r * header.planes + plane] = row[r + 1] + curvature / 6 + blur * laplacian;
    }
  }
}

/// Sums over 2 * radius + 1 values, with zeros outside.
void sum_locally(std::vector<double>& values, int radius) {
  std::vector<double> totals(values.size() + 1);
  std::partial_sum(values.begin(), values.end(), totals.begin() + 1);
  for (int i = 0; i < std::ssize(values); ++i) {
    values[i] = totals[std::min<std::size_t>(i + radius + 1, values.size())] - totals[std::max(i - radius, 0)];
  }
}

/// What the bead adds to the background, as `TableHeader::added_rings`. Away from the core, what changes slowly with
/// the radius is the background's: a stack whose beads move together cannot tell to which of them it belongs.
void write_added_rings(const BeadTable& table, int roi_px, float* rings) {
  // The table of a lone bead ends with its region, and must account for all of that.
  const bool joint = is_joint(table, roi_px);
  const double fade_intervals = joint ? 12 : 1;
  const int row_length = table.radial_intervals + 3;
  const int core = std::max(std::min(get_max_radial_intervals(roi_px), table.radial_intervals) / 3, 2);
  const auto smooth = [&](const auto& get_value) {
    std::vector<double> values(table.radial_intervals);
    for (int r = core; r < table.radial_intervals; ++r) {
      values[r] = get_value(r) * std::min({r - core + 1, table.radial_intervals - r, core});
    }
    for (int pass = 0; pass < 3; ++pass) {
      sum_locally(values, core / 2);
    }
    return values;
  };
  const std::vector<double> weights = smooth([](int /*r*/) { return 1.0; });
  for (int row = 0; row < table.get_z_intervals() + 3; ++row) {
    const float* coefficients = &table.coefficients[row * row_length];
    const std::vector<double> sums = smooth([&](int r) { return double{coefficients[r]}; });
    for (int r = 0; r < table.radial_intervals; ++r) {
      const int nearest = joint ? std::max(r, 2 * core) : 2 * core;
      const double fade = std::min((table.radial_intervals - r) / fade_intervals, 1.0);
      rings[row * row_length + r] = static_cast<float>(fade * (coefficients[r] - sums[nearest] / weights[nearest]));
    }
  }
}

/// Held-out frames that miss by more than sigma show that the stage, or the bead, was not where the log said. The
/// table's z has `share` of that variance.
void write_z_errors(const BeadTable& table, double share, float* variances) {
  constexpr double chance_sigmas = 2;
  constexpr int pooled_frames = 8;  // on either side
  const int count = table.get_z_intervals();
  const int radius = std::max(pooled_frames * count / std::max(table.frames_used, 1), 1);
  for (int i = 0; i < count; ++i) {
    double sum = 0;
    double weight = 1e-30;
    for (int other = std::max(i - radius, 0); other <= std::min(i + radius, count - 1); ++other) {
      const IntervalCheck& check = table.checks[other];
      const double excess_um2 = square(double{check.held_out_error_um}) - square(chance_sigmas * check.sigma_z_um);
      if (check.usable && std::isfinite(excess_um2)) {
        sum += excess_um2;
        weight += 1;
      }
    }
    variances[i] = static_cast<float>(share * std::max(sum / weight, 0.0) / square(table.z_step_um));
  }
}

/// Whether neighbours are discounted all round the region's border.
bool is_surrounded(const BeadTable& table) {
  const auto cells = static_cast<int>(std::lround(std::sqrt(table.neighbour_weights.size())));
  int clear = 0;
  for (int i = 0; i < cells * cells; ++i) {
    const bool on_border = i < cells || i >= cells * (cells - 1) || i % cells == 0 || i % cells == cells - 1;
    clear += on_border && table.neighbour_weights[i] > 0.5F ? 1 : 0;
  }
  return cells > 0 && 2 * clear < cells;
}

}  // namespace

PackedTables::PackedTables(const LookupTables& tables) {
  validate(tables);
  std::vector<std::size_t> joint_indices;
  for (std::size_t i = 0; i < tables.beads.size() + tables.unlisted.size(); ++i) {
    const bool listed = i < tables.beads.size();
    const BeadTable& table = listed ? tables.beads[i] : tables.unlisted[i - tables.beads.size()];
    const auto index = static_cast<std::int32_t>(headers_.size());
    if (!table.is_usable()) {
      continue;
    }
    if (listed) {
      index_of_[table.bead.id] = index;
    }
    if (is_joint(table, tables.roi_px)) {
      index_of_[get_neighbour_id(i)] = index;
      joint_indices.push_back(index);
    }
    append(table, tables.roi_px);
  }
  core_indices_.assign(headers_.size(), -1);
  for (const std::size_t index : joint_indices) {
    TableHeader core = headers_[index];
    core.radial_intervals = std::max(core.radial_intervals * 2 / 5, 6);
    core.core_only = true;
    core_indices_[index] = static_cast<std::int32_t>(headers_.size());
    headers_.push_back(core);
  }
  if (tables.lender) {
    lender_ = index_of_.at(*tables.lender);
  }
  if (tables.gain_map) {
    append_gain_map(*tables.gain_map);
  }
}

void PackedTables::fill_setup(KernelSetup& setup) const {
  setup.tables = headers_.data();
  setup.table_data = data_.data();
  if (gain_map_offset_ > 0) {
    setup.gain_map = &data_[gain_map_offset_];
    setup.gain_map_size_px = gain_map_size_px_;
  }
}

void PackedTables::append_gain_map(const GainMap& map) {
  gain_map_offset_ = data_.size() + PixelCalibration::padding;
  gain_map_size_px_ = {map.width, map.height};
  data_.resize(gain_map_offset_ + map.values.size() + PixelCalibration::padding, 1);
  std::ranges::replace_copy_if(map.values, &data_[gain_map_offset_], [](float gain) { return std::isnan(gain); }, 1.0F);
}

void PackedTables::append(const BeadTable& table, int roi_px) {
  const auto take = [&](std::size_t count) {
    const std::size_t offset = data_.size();
    data_.resize(offset + round_up(static_cast<int>(count), max_lanes));
    return offset;
  };
  TableHeader header{};
  header.radial_intervals = std::min(table.radial_intervals, get_max_radial_intervals(roi_px));
  header.total_intervals = table.radial_intervals;
  header.z_intervals = table.get_z_intervals();
  header.radial_step_px = table.radial_step_px;
  header.noise_variance = table.noise_variance;
  header.noise_slope = table.noise_slope;
  // Smoothing leaves about 70% of the coefficients free, and each carries the noise of the frames it rests on.
  header.z_variance_factor = 1 + 0.7F * static_cast<float>(table.get_z_intervals() + 3) /
                                     static_cast<float>(std::max(table.frames_used, table.get_z_intervals()));
  header.centre_px = table.centre_in_region_px;
  header.asymmetry = table.asymmetry;
  header.planes = std::clamp(round_up(2 * table.get_z_intervals(), max_lanes), 64, max_profile_planes);
  header.has_neighbours = !table.neighbour_weights.empty();
  header.from_profiles = table.from_profiles();
  // Discounting for neighbours errs on the safe side. A stage or a tether can only add to the held-out error, so where
  // that is less than the sigma, the sigma is too large.
  const double ratio =
      table.compute_rms_check(&IntervalCheck::held_out_error_um) / table.compute_rms_check(&IntervalCheck::sigma_z_um);
  header.variance_factor = header.has_neighbours && ratio < 1 ? static_cast<float>(square(std::max(ratio, 0.8))) : 1;
  // Vector loads run on past a row of coefficients, into the arrays that follow.
  header.coefficients = take(table.coefficients.size());
  header.added_rings = take(table.coefficients.size());
  header.residuals = take(table.checks.size());
  header.z_errors = take(table.checks.size());
  header.neighbours = take(table.neighbour_weights.size());
  header.profiles = take(static_cast<std::size_t>(header.radial_intervals) * header.planes);

  std::ranges::copy(table.coefficients, &data_[header.coefficients]);
  std::ranges::copy(table.neighbour_weights, &data_[header.neighbours]);
  // What a surrounded bead's stack left unexplained is its neighbours' rings. Those will change, so they excuse
  // nothing, except while the table is being built and has no held-out error yet.
  const bool excuses_residual =
      !(is_surrounded(table) && table.compute_rms_check(&IntervalCheck::held_out_error_um) > 0);
  std::ranges::transform(table.checks, &data_[header.residuals], [&](const IntervalCheck& check) {
    const float variance =
        std::max(excuses_residual && check.residual_variance >= 0 ? check.residual_variance : 0, 1e-30F);
    return check.usable ? variance : -variance;
  });
  write_z_errors(table, header.z_variance_factor - 1, &data_[header.z_errors]);
  write_added_rings(table, roi_px, &data_[header.added_rings]);
  write_profiles(table, header, &data_[header.profiles]);
  headers_.push_back(header);
  z_axes_.push_back({table.z_first_um, table.z_step_um});
}

}  // namespace beadtrack
