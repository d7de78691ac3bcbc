#include "engine/table_builder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "engine/lut/bead_builder.h"
#include "engine/lut/field_builder.h"

namespace beadtrack {

namespace {

// Beyond these, z is in millimetres or in nanometres.
constexpr double min_stack_range_um = 0.1;
constexpr double max_stack_range_um = 400;

}  // namespace

TableBuilder::TableBuilder(std::vector<Bead> beads, BuildSettings settings)
    : beads_(std::move(beads)), settings_(std::move(settings)) {
  if (beads_.empty()) {
    throw Error("there are no beads to build tables for");
  }
  if (!std::isfinite(settings_.z_scale) || settings_.z_scale == 0) {
    throw Error("z_scale is {}; it must be finite and not zero", settings_.z_scale);
  }
  TrackerSettings tracking;
  tracking.roi_px = settings_.roi_px;
  tracking.saturation_level = settings_.saturation_level;
  tracking.threads = settings_.threads;
  validate(tracking);
  LookupTables unbuilt{settings_.roi_px, settings_.z_scale, std::vector<BeadTable>(beads_.size()), {}};
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    unbuilt.beads[i].bead = beads_[i];
    unbuilt.beads[i].failure = "not built";
  }
  validate(unbuilt);
}

TableBuilder::~TableBuilder() = default;

void TableBuilder::add_frame(const ImageView& frame, double stage_z_um) {
  validate(frame);
  const double z_um = stage_z_um * settings_.z_scale;
  if (!(std::abs(z_um) < 1e9)) {
    throw Error("the z of frame {} of the focus stack is {}", z_um_.size(), stage_z_um);
  }
  if (z_um_.size() == max_stack_frames) {
    throw Error("a focus stack may have at most {} frames", max_stack_frames);
  }
  if (!spool_) {
    require_inside(beads_, frame);
    const PixelCalibration* calibration = settings_.calibration.get();
    if (calibration != nullptr &&
        (calibration->get_width() != frame.width || calibration->get_height() != frame.height)) {
      throw Error("the pixel calibration is {} x {} px, but the frames are {} x {}", calibration->get_width(),
                  calibration->get_height(), frame.width, frame.height);
    }
    spool_ = std::make_unique<StackSpool>(beads_, settings_.roi_px, frame);
  }
  if (spool_->format() != frame) {
    throw Error("frame {} of the focus stack differs from the first in size or pixel type", z_um_.size());
  }
  spool_->add(frame);

  z_um_.push_back(z_um);
}

LookupTables TableBuilder::finish(const ProgressCallback& progress) {
  if (const std::size_t planes = std::set(z_um_.begin(), z_um_.end()).size(); planes < min_planes) {
    throw Error("the focus stack has {} different z; a table needs at least {}", planes, min_planes);
  }
  const auto [lowest_um, highest_um] = std::ranges::minmax(z_um_);
  if (const double range_um = (highest_um - lowest_um) / std::abs(settings_.z_scale);
      range_um < min_stack_range_um || range_um > max_stack_range_um) {
    throw Error("z spans {:g} um, but a focus stack spans {:g} to {:g} um; give z in micrometres{}", range_um,
                min_stack_range_um, max_stack_range_um, range_um > 1 ? ", or name the list's column z_nm" : "");
  }
  LookupTables tables{settings_.roi_px, settings_.z_scale, {}};
  tables.provenance = {{spool_->format().width, spool_->format().height},
                       settings_.crop_origin_px,
                       settings_.nm_per_px,
                       settings_.calibration_description,
                       settings_.calibration};
  StackData stack{*spool_, z_um_, {}};
  stack.setup.settings.roi_px = settings_.roi_px;
  stack.setup.settings.saturation_level = settings_.saturation_level;
  if (const PixelCalibration* calibration = settings_.calibration.get()) {
    stack.setup.gain = calibration->get_gain();
    stack.setup.offset = calibration->get_offset();
    stack.setup.calibration_width = calibration->get_width();
  }

  build_field(stack, beads_, settings_.threads, progress, tables);
  return tables;
}

}  // namespace beadtrack
