#include "engine/lut/stack_reader.h"

#include <cmath>
#include <limits>

#include "core/region_job.h"

namespace beadtrack {

StackReader::StackReader(const StackData& stack, std::vector<const BeadModel*> subtracted)
    : stack_(stack),
      setup_(stack.setup),
      subtracted_(std::move(subtracted)),
      kernel_(get_simd_kernels().front().make(stack.get_roi_px())) {
  set_table(nullptr);
}

void StackReader::set_table(const BeadTable* table) {
  LookupTables tables{setup_.settings.roi_px, 1, {}};
  if (table != nullptr) {
    tables.beads.push_back(*table);
  }
  for (const BeadModel* model : subtracted_) {
    tables.beads.push_back(model->table);
  }
  for (int id = 0; BeadTable& entry : tables.beads) {
    entry.bead = {id++};
  }
  tables_.emplace(tables).fill_setup(setup_);
  has_table_ = table != nullptr;
}

RegionJob StackReader::make_job(int frame, const StackSpool::Part& part, int left, int top) {
  const int roi_px = setup_.settings.roi_px;
  poses_.resize(1);
  for (int index = has_table_ ? 1 : 0; const BeadModel* model : subtracted_) {
    const StackPose& pose = model->poses[frame];
    const SquarePx region = model->get_region(roi_px);
    const BeadTable& table = model->table;
    const float x_px = pose.x_px + static_cast<float>(region.left - left);
    const float y_px = pose.y_px + static_cast<float>(region.top - top);
    const auto get_gap_px = [&](float centre_px) {
      return std::max({-centre_px, centre_px - static_cast<float>(roi_px), 0.0F});
    };
    if (std::hypot(get_gap_px(x_px), get_gap_px(y_px)) <
            table.radial_step_px * static_cast<float>(table.radial_intervals) &&
        poses_.size() <= std::numeric_limits<std::uint8_t>::max()) {
      const double z =
          std::clamp((pose.z_um - table.z_first_um) / table.z_step_um, -1.0, table.get_z_intervals() + 1.0);
      poses_.push_back({index, {x_px, y_px, static_cast<float>(z)}, pose.contrast, pose.light_slope});
    }
    ++index;
  }
  RegionJob job = make_region_job(part.image, part.left, part.top, left, top, roi_px);
  job.table = has_table_ ? 0 : -1;
  job.poses = poses_.data();
  job.neighbour_count = static_cast<std::uint8_t>(poses_.size() - 1);
  return job;
}

void StackReader::measure(SquarePx region, const std::function<FitDetail*(int)>& select,
                          const std::function<void(int, const Measurement&)>& visit) {
  constexpr std::size_t max_cached_pixels = std::size_t{1} << 24U;
  const ImageFormat format{region.side, region.side, PixelType::f32};
  if (subtracted_.empty() || format.pixel_count() * stack_.z_um.size() > max_cached_pixels) {
    stack_.spool.replay(region, [&](int frame, const StackSpool::Part& part) {
      if (FitDetail* detail = select(frame)) {
        visit(frame, kernel_->measure(setup_, make_job(frame, part, region.left, region.top), detail));
      }
    });
    return;
  }
  if (cache_.empty()) {
    cache_.resize(format.pixel_count() * stack_.z_um.size());
    stack_.spool.replay(region, [&](int frame, const StackSpool::Part& part) {
      export_region(frame, part, region.left, region.top, nullptr, &cache_[frame * format.pixel_count()]);
    });
  }
  const KernelSetup setup{{.roi_px = region.side}, setup_.tables, setup_.table_data};
  for (int frame = 0; frame < std::ssize(stack_.z_um); ++frame) {
    if (FitDetail* detail = select(frame)) {
      RegionJob job = make_region_job({format, &cache_[frame * format.pixel_count()]}, 0, 0, 0, 0, region.side);
      job.table = has_table_ ? 0 : -1;
      visit(frame, kernel_->measure(setup, job, detail));
    }
  }
}

void StackReader::export_region(int frame, const StackSpool::Part& part, int left, int top, float* before, float* after,
                                int row_step) {
  kernel_->export_region(setup_, make_job(frame, part, left, top), frame % row_step, row_step, before, after);
}

}  // namespace beadtrack
