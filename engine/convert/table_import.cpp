#include "engine/table_import.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "core/parse_number.h"
#include "core/thread_pool.h"
#include "engine/bead_matching.h"
#include "engine/convert/profile_files.h"
#include "io/frame_source.h"
#include "io/journal.h"
#include "io/lists.h"
#include "io/paths.h"
#include "io/table_file.h"
#include "io/text/text_table.h"

namespace beadtrack {
namespace {

ProfileFile open_table_images(const std::filesystem::path& path) {
  const std::shared_ptr<FrameSource> images = open_frames(path);
  ProfileFile file{static_cast<int>(std::min<std::uint64_t>(images->get_frame_count(), max_beads + 1)),
                   images->format().height, images->format().width};
  require_possible(file, path);
  file.read = [images, mutex = std::make_shared<std::mutex>()](int table) {
    const std::scoped_lock lock(*mutex);
    return to_floats(images->read(table).view());
  };
  return file;
}

/// The first row is z in nanometres, and each later one a radius.
ProfileFile open_magscope_zlut(const std::filesystem::path& path) {
  TableRows rows(path);
  ProfileFile file{1, static_cast<int>(rows.get_columns()), 0};
  rows.read_next();
  for (std::size_t plane = 0; plane < rows.get_columns(); ++plane) {
    file.z_um.push_back(rows.get_number(plane) / 1000);
  }
  if (!std::ranges::is_sorted(file.z_um) && !std::ranges::is_sorted(file.z_um, std::greater{})) {
    rows.fail("this is no MagScope ZLUT, whose first row is z in order");
  }
  std::vector<float> by_radius;
  while (file.planes <= max_profile_file_planes && file.radii <= max_profile_file_radii && rows.read_next()) {
    for (std::size_t plane = 0; plane < rows.get_columns(); ++plane) {
      by_radius.push_back(static_cast<float>(rows.get_measurement(plane)));
    }
    ++file.radii;
  }
  rows.check_decimal_marks();
  if (rows.was_cut_short()) {
    throw Error("{}: the file is truncated: its last row is not whole", path.string());
  }
  require_possible(file, path);
  std::vector<float> profiles(by_radius.size());
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    profiles[i] = by_radius[i % file.radii * file.planes + i / file.radii];
  }
  file.read = [profiles = std::move(profiles)](int /*table*/) { return profiles; };
  return file;
}

/// Sets the region, if only the bins per pixel are given.
ProfileGrid make_magscope_grid(const std::filesystem::path& path, const ProfileFile& file, TableImport& import) {
  if (!import.roi && !import.oversample) {
    throw MissingOptionsError({"--roi"},
                              fmt::format("{}: the file does not say how wide its {} bins are: give --roi or "
                                          "--oversample; MagScope's default, --oversample 1, means --roi {}",
                                          path.string(), file.radii, 2 * file.radii));
  }
  const int oversample = std::max(import.oversample.value_or(file.radii / std::max(import.roi.value_or(0) / 2, 1)), 1);
  import.roi = import.roi.value_or(2 * (file.radii / oversample));
  if (std::int64_t{*import.roi / 2} * oversample != file.radii || import.oversample.value_or(1) < 1) {
    throw Error("{}: its {} bins are not half of --roi {} times a whole --oversample", path.string(), file.radii,
                *import.roi);
  }
  return {ProfileGrid::Sampling::bins, 0, 1.0 / oversample, file.radii};
}

/// Throws unless all that QTrk's files lack is given, and agrees with their size.
void require_qtrk_settings(const std::filesystem::path& path, const ProfileFile& file, const TableImport& input,
                           const TableImport& import, const BeadTrackerSettings& settings) {
  std::vector<std::string> missing;
  for (const auto& [option, known] : {std::pair{"--z-step", import.z_step.has_value()},
                                      {"--roi", import.roi.has_value()},
                                      {"--min-radius", import.min_radius.has_value()}}) {
    if (!known) {
      missing.emplace_back(option);
    }
  }
  if (!missing.empty()) {
    throw MissingOptionsError(missing,
                              fmt::format("{}: the file has {} planes of {} radii, but not their spacing: give {}, "
                                          "or BeadTracker's XML with --settings",
                                          path.string(), file.planes, file.radii, fmt::join(missing, ", ")));
  }
  if (settings.radii_per_px && !input.min_radius && !input.max_radius) {
    const double radii = std::floor((*import.max_radius - *import.min_radius) * *settings.radii_per_px + 1e-4);
    if (radii != file.radii) {
      throw MissingOptionsError(
          {"--roi", "--min-radius"},
          fmt::format("{}: it has {} radii, but {} makes tables of {}; give the table's own --roi and --min-radius, "
                      "such as {:.0f} and {:g}",
                      path.string(), file.radii, import.settings.string(), radii,
                      *import.roi * (*import.min_radius + file.radii / *settings.radii_per_px) / *import.max_radius,
                      *import.min_radius));
    }
  }
}

std::vector<double> get_planes_um(const ProfileFile& file, const TableImport& import) {
  std::vector<double> z_um = file.z_um;
  for (int plane = std::ssize(z_um); plane < file.planes; ++plane) {
    z_um.push_back(import.z_start.value_or(0) + plane * *import.z_step);
  }
  for (double& z : z_um) {
    z *= import.z_scale.value_or(1);
  }
  if (const double range_um = std::abs(z_um.back() - z_um.front());
      !(range_um > 1e-3 && range_um < 1e4 && std::abs(z_um.front()) < 1e7)) {
    throw Error("z would run from {:g} to {:g} um; check --z-step and --z-scale", z_um.front(), z_um.back());
  }
  return z_um;
}

/// Gives the tables their beads. A single table, which was number `chosen` of `stored`, is lent to the other beads.
void position_tables(std::vector<Bead> beads, std::optional<int> chosen, int stored, LookupTables& tables) {
  if (tables.beads.size() == 1 && beads.size() > 1) {
    const std::size_t owner = chosen && std::ssize(beads) == stored ? *chosen : 0;
    BeadTable borrower;
    borrower.failure = fmt::format("it borrows the table of bead {}", beads[owner].id);
    tables.beads.resize(beads.size(), borrower);
    std::swap(tables.beads.front(), tables.beads[owner]);
    tables.lender = beads[owner].id;
  }
  for (std::size_t i = 0; i < tables.beads.size(); ++i) {
    tables.beads[i].bead =
        beads.empty() ? Bead{static_cast<std::int32_t>(i), unknown_position_px, unknown_position_px} : beads[i];
  }
}

std::vector<Bead> get_beads_for(int tables, const TableImport& import, const BeadTrackerSettings& settings,
                                std::vector<std::string>& warnings) {
  if (!import.beads.empty()) {
    std::vector<Bead> beads = read_bead_list(import.beads).beads;
    if (tables > 1 && std::ssize(beads) != tables) {
      throw Error("{}: it lists {} beads, but there are {} tables", import.beads.string(), beads.size(), tables);
    }
    return beads;
  }
  if (std::ssize(settings.beads) == tables) {
    warnings.push_back(fmt::format("the beads' positions are those in {}", import.settings.string()));
    return settings.beads;
  }
  warnings.emplace_back(
      tables == 1
          ? "the table belongs to no bead, and serves all that are tracked with it"
          : "the beads have no positions: give --beads, here or to `track`, with the beads in the tables' order");
  return {};
}

}  // namespace

std::pair<std::filesystem::path, std::optional<int>> split_table_number(const std::filesystem::path& path) {
  const std::string extension = get_extension(path);
  constexpr std::string_view stem = ".radialzlut#";
  const auto number = parse_number<int>(extension.starts_with(stem) ? extension.substr(stem.size()) : "");
  if (!number) {
    return {path, std::nullopt};
  }
  return {std::filesystem::path(path).replace_extension(path.extension().string().substr(0, stem.size() - 1)), *number};
}

ImportedTables open_any_tables(const std::filesystem::path& named, const TableImport& input) {
  const auto [path, number] = split_table_number(named);
  const std::optional<int> chosen = number;
  const std::string extension = get_extension(path);
  const bool images = std::filesystem::is_directory(path) || is_named_as_frames(path);
  if (!images && (is_journal(path) || is_hdf5_file(path))) {
    return {read_lookup_tables(path), {}};
  }
  const ProfileFile file = images                       ? open_table_images(path)
                           : extension == ".radialzlut" ? open_radialzlut(path)
                                                        : open_magscope_zlut(path);
  if (chosen && (*chosen < 0 || *chosen >= file.tables)) {
    throw Error("{}: it has tables 0 to {}, and no {}", path.string(), file.tables - 1, *chosen);
  }

  const bool from_qtrk = file.z_um.empty();
  const BeadTrackerSettings settings =
      input.settings.empty() || !from_qtrk ? BeadTrackerSettings{} : read_beadtracker_settings(input.settings);
  TableImport import = with_settings(input, settings);
  if (from_qtrk) {
    require_qtrk_settings(path, file, input, import, settings);
  }
  const ProfileGrid grid = from_qtrk ? make_qtrk_grid(import, file.radii) : make_magscope_grid(path, file, import);
  validate_roi(*import.roi);
  const std::vector<double> z_um = get_planes_um(file, import);

  ImportedTables result{{*import.roi,
                         import.z_scale.value_or(1),
                         std::vector<BeadTable>(chosen ? 1 : file.tables),
                         {},
                         grid.get_min_radius_px()},
                        {}};
  std::vector<BeadTable>& tables = result.tables.beads;
  std::vector<Bead> beads = get_beads_for(static_cast<int>(tables.size()), import, settings, result.warnings);
  std::atomic<std::uint64_t> done = 0;
  parallel_for(static_cast<int>(tables.size()), 0, [&](int i) {
    tables[i] = build_table_from_profiles(file.read(chosen.value_or(i)), z_um, grid);
    report_progress(import.progress, ++done, tables.size());
  });
  const auto failed = std::ranges::find(tables, false, &BeadTable::is_usable);
  const auto failures = std::ranges::count(tables, false, &BeadTable::is_usable);
  if (failures == std::ssize(tables)) {
    throw Error("{}: it gives no lookup table: {}", path.string(), failed->failure);
  }
  if (failures > 0) {
    result.warnings.push_back(fmt::format("{} of the {} tables cannot be used; the first is number {}: {}", failures,
                                          tables.size(), failed - tables.begin(), failed->failure));
  }
  position_tables(std::move(beads), chosen, file.tables, result.tables);
  validate(result.tables);
  return result;
}

}  // namespace beadtrack
