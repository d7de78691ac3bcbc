#include "engine/tracking_options.h"

#include "engine/bead_matching.h"
#include "io/lists.h"
#include "io/table_file.h"

namespace beadtrack {
namespace {

std::shared_ptr<LookupTables> load_tables(TrackingOptions& tracking, const BeadFiles& files) {
  if (files.tables.empty()) {
    if (files.lender) {
      throw Error("--table-of needs --lut");
    }
    return nullptr;
  }
  auto tables = std::make_shared<LookupTables>(read_lookup_tables(files.tables));
  if (tracking.roi_is_set && tracking.tracker.roi_px != tables->roi_px) {
    throw Error("{}: its tables are for regions of {} px, but --roi is {}", files.tables.string(), tables->roi_px,
                tracking.tracker.roi_px);
  }
  tracking.tracker.roi_px = tables->roi_px;
  if (files.lender) {
    tables->lender = with_error_context("--table-of", [&] { return get_table_of(*tables, *files.lender).bead.id; });
  }
  return tables;
}

std::vector<Bead> load_beads(const BeadFiles& files, LookupTables* tables) {
  if (files.beads.empty()) {
    return tables != nullptr ? beads_of(*tables) : std::vector<Bead>();
  }
  const BeadList list = read_bead_list(files.beads);
  try {
    return tables != nullptr ? match_beads(list.beads, list.has_ids, *tables) : list.beads;
  } catch (const Error& error) {
    throw Error("{} does not match {}: {}; --table-of ID lends one bead's table to others", files.beads.string(),
                files.tables.string(), error.what());
  }
}

}  // namespace

void declare_tracking_options(Options& options, TrackingOptions& tracking) {
  options.group("Tracking");
  for_each_setting(tracking.tracker, [&](const Setting& setting, auto& value) { options.add(setting, value); });
  options.get("--roi").with_check([&] { tracking.roi_is_set = true; }).default_text = "that of --lut";
  options
      .add("--radial-weights", tracking.radial_weights_path,
           "Weights, evenly spaced from the bead's centre to half the region")
      .with_check([&] {
        tracking.radial_weights = read_radial_weights(tracking.radial_weights_path);
        with_error_context(tracking.radial_weights_path.string(),
                           [&] { resample_radial_weights(tracking.radial_weights, max_roi_px); });
      });
  declare_calibration(options, tracking.calibration);
}

void declare_calibration(Options& options, CalibrationFiles& files) {
  options.group("Pixel calibration, (raw + offset) * gain");
  options.add("--dark", files.dark, "Frames taken without light; their mean is subtracted");
  options.add("--flat", files.flat, "Frames of an empty field; their mean is divided out");
  options.add("--offset", files.offset, "An image of offsets, instead of --dark");
  options.add("--gain", files.gain, "An image of gains, instead of --flat");
  options.add("--offset-factor", files.offset_factor, "Multiplies the offsets");
  options.add("--gain-factor", files.gain_factor, "Multiplies the gains").with_check([&files] {
    require_positive(files.gain_factor);
  });
}

void declare_bead_files(Options& options, BeadFiles& files) {
  options.group("Beads");
  options.add("--lut", files.tables, "Lookup tables, or earlier traces, with their beads and region size");
  options.add("--beads", files.beads, "The beads' centres, if they are not where the tables were built");
  options.add("--table-of", files.lender, "Lend this bead's table to the beads that have none").with_value_name("ID");
}

TrackingSetup load_tracking_setup(TrackingOptions& tracking, const BeadFiles& files, const ImageFormat& format,
                                  std::string_view raw_layout, const FrameChoice& choice) {
  const std::shared_ptr<LookupTables> tables = load_tables(tracking, files);
  std::vector<Bead> beads = load_beads(files, tables.get());
  with_error_context((files.beads.empty() ? files.tables : files.beads).string(),
                     [&] { require_inside(beads, format); });
  return {.beads = std::move(beads),
          .tables = tables,
          .calibration = {describe(tracking.calibration),
                          load_calibration(tracking.calibration, format, raw_layout, choice)},
          .radial_weights = tracking.radial_weights,
          .follow = tracking.tracker.follow,
          .beads_from_tables = files.beads.empty()};
}

}  // namespace beadtrack
