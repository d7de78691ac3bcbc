#include <fmt/format.h>

#include <algorithm>

#include "engine/convert/profile_files.h"
#include "io/input_file.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t radialzlut_header_bytes = 12;
// BeadTracker's defaults.
constexpr double usual_min_radius_px = 4;
constexpr double usual_radii_per_px = 2;
constexpr double usual_z_step_um = 0.05;

}  // namespace

void require_possible(const ProfileFile& file, const std::filesystem::path& path) {
  if (file.tables < 1 || file.tables > max_beads || file.planes < 5 || file.planes > max_profile_file_planes ||
      file.radii < 8 || file.radii > max_profile_file_radii) {
    throw Error("{}: it claims {} tables of {} planes and {} radii; there may be 1 to {}, of 5 to {} and 8 to {}",
                path.string(), file.tables, file.planes, file.radii, max_beads, max_profile_file_planes,
                max_profile_file_radii);
  }
}

ProfileFile open_radialzlut(const std::filesystem::path& path) {
  InputFile input(path);
  std::array<std::int32_t, 3> sizes{};
  input.read(0, std::as_writable_bytes(std::span(sizes)));
  ProfileFile file{sizes[0], sizes[1], sizes[2]};
  require_possible(file, path);
  const std::size_t values = static_cast<std::size_t>(file.planes) * file.radii;
  if (const std::uint64_t bytes = radialzlut_header_bytes + std::uint64_t{4} * values * file.tables;
      bytes != input.size()) {
    throw Error("{}: {} tables of {} planes and {} radii take {} bytes, but the file has {}", path.string(),
                file.tables, file.planes, file.radii, bytes, input.size());
  }
  file.read = [path, values](int table) {
    std::vector<float> profiles(values);
    InputFile(path).read(radialzlut_header_bytes + std::uint64_t{4} * values * table,
                         std::as_writable_bytes(std::span(profiles)));
    return profiles;
  };
  return file;
}

TableImport with_settings(TableImport import, const BeadTrackerSettings& settings) {
  const auto fill = [](auto& value, const auto& other) { value = value ? value : other; };
  fill(import.roi, settings.roi_px);
  fill(import.z_step, settings.z_step_um);
  fill(import.z_start, settings.z_start_um);
  fill(import.z_scale, settings.z_scale);
  fill(import.min_radius, settings.min_radius_px);
  if (import.roi) {
    fill(import.max_radius, std::optional(settings.get_max_radius_px(*import.roi)));
  }
  return import;
}

ProfileGrid make_qtrk_grid(const TableImport& import, int radii) {
  const double minimum = *import.min_radius;
  const double largest = *import.max_radius;
  if (!(minimum >= 0 && minimum < *import.roi / 4.0 && largest >= minimum + 5 && largest <= 0.7 * *import.roi)) {
    throw Error("radii from {:g} to {:g} px do not suit a region of {} px; check --min-radius, --max-radius and --roi",
                minimum, largest, *import.roi);
  }
  return {ProfileGrid::Sampling::bilinear, minimum, (largest - minimum) / radii, radii};
}

std::vector<std::string> export_radialzlut(OutputFile file, const LookupTables& tables, const TableImport& layout) {
  validate(tables);
  const BeadTrackerSettings settings =
      layout.settings.empty() ? BeadTrackerSettings{} : read_beadtracker_settings(layout.settings);
  TableImport requested = layout;
  requested.roi = layout.roi.value_or(settings.roi_px.value_or(tables.roi_px));
  requested = with_settings(requested, settings);
  requested.min_radius = requested.min_radius.value_or(std::min(usual_min_radius_px, tables.roi_px / 8.0));
  const double radii_per_px = settings.radii_per_px.value_or(usual_radii_per_px);
  if (*requested.max_radius > tables.roi_px / 2.0) {
    throw Error("{}: profiles out to {:g} px are wanted, but the tables are for regions of {} px",
                file.get_path().string(), *requested.max_radius, tables.roi_px);
  }
  const double radii =
      std::clamp<double>((*requested.max_radius - *requested.min_radius) * radii_per_px, 8, max_profile_file_radii);
  const ProfileGrid grid = make_qtrk_grid(requested, static_cast<int>(radii + 1e-4));

  double lowest_um = INFINITY;
  double highest_um = -INFINITY;
  const BeadTable* lender = nullptr;
  for (const BeadTable& table : tables.beads) {
    if (table.is_usable()) {
      lowest_um = std::min(lowest_um, table.z_first_um);
      highest_um = std::max(highest_um, table.z_first_um + table.z_step_um * table.get_z_intervals());
      lender = tables.lender == table.bead.id ? &table : lender;
    }
  }
  if (lowest_um > highest_um) {
    throw Error("{}: no bead has a table", file.get_path().string());
  }
  const double stage_step_um = requested.z_step.value_or(usual_z_step_um);
  const double step_um = stage_step_um * tables.z_scale;
  const double steps = std::floor((highest_um - lowest_um) / std::abs(step_um) + 1e-6);
  if (!(steps >= 4 && steps < max_profile_file_planes)) {
    throw Error("--z-step: {:g} um would make {:g} planes; there may be 5 to {}", stage_step_um, steps + 1,
                max_profile_file_planes);
  }
  std::vector<double> z_um(static_cast<std::size_t>(steps) + 1);
  for (std::size_t plane = 0; plane < z_um.size(); ++plane) {
    z_um[plane] = (step_um > 0 ? lowest_um : highest_um) + static_cast<double>(plane) * step_um;
  }

  const std::array sizes{static_cast<std::int32_t>(tables.beads.size()), static_cast<std::int32_t>(z_um.size()),
                         grid.radii};
  file.write(std::as_bytes(std::span(sizes)));
  std::vector<std::int32_t> without;
  for (const BeadTable& table : tables.beads) {
    const BeadTable* source = table.is_usable() ? &table : lender;
    const std::vector<float> profiles =
        source != nullptr ? sample_table_profiles(*source, z_um, grid) : std::vector<float>(z_um.size() * grid.radii);
    file.write(std::as_bytes(std::span(profiles)));
    if (source == nullptr) {
      without.push_back(table.bead.id);
    }
  }
  file.commit();

  std::vector<std::string> warnings{
      fmt::format("the file does not hold these settings, so note them: --roi {} --min-radius {:g} --max-radius {:g} "
                  "--z-start {:g} "
                  "--z-step {:g} --z-scale {:g}; {} planes, and {:g} radii per pixel",
                  *requested.roi, *requested.min_radius, *requested.max_radius, z_um.front() / tables.z_scale,
                  stage_step_um, tables.z_scale, z_um.size(), radii_per_px)};
  if (!without.empty()) {
    warnings.push_back(fmt::format("these beads have no table, and get zeros: {}", fmt::join(without, ", ")));
  }
  return warnings;
}

}  // namespace beadtrack
