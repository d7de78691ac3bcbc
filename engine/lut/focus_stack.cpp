#include "engine/focus_stack.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace beadtrack {

std::vector<double> get_stepped_z_um(double start_um, double step_um, int frames_per_plane, std::uint64_t frame_count) {
  if (frames_per_plane < 1 || frame_count % frames_per_plane != 0) {
    throw Error("{} frames do not make whole planes of {}", frame_count, frames_per_plane);
  }
  std::vector<double> z_um;
  z_um.reserve(frame_count);
  for (std::uint64_t plane = 0; z_um.size() < frame_count; ++plane) {
    z_um.insert(z_um.end(), frames_per_plane, start_um + plane * step_um);
  }
  return z_um;
}

std::vector<double> get_listed_z_um(std::vector<double> list_um, const FrameSource& stack, const FrameRange& range) {
  const std::uint64_t count = range.count_frames_in(stack);
  // A list with a row for each file gets one for each missing frame too.
  std::vector<double> by_frame_um;
  std::size_t row = 0;
  for (std::uint64_t index = 0; index < stack.get_frame_count() && (stack.is_missing(index) || row < list_um.size());
       ++index) {
    by_frame_um.push_back(stack.is_missing(index) ? NAN : list_um[row++]);
  }
  if (row == list_um.size() && by_frame_um.size() == stack.get_frame_count()) {
    list_um = std::move(by_frame_um);
  }
  if (list_um.size() == stack.get_frame_count() ||
      (list_um.size() > stack.get_frame_count() && !stack.get_truncation_warning().empty())) {
    list_um.erase(list_um.begin(), list_um.begin() + range.first);
    list_um.resize(count);
  } else if (list_um.size() != count) {
    throw Error("it has {} z values, but {} has {} frames{}", list_um.size(), stack.get_path().string(),
                stack.get_frame_count(),
                count == stack.get_frame_count() ? "" : fmt::format(", of which {} are chosen", count));
  }
  return list_um;
}

std::vector<double> get_recorded_z_um(const FrameSource& stack, const FrameRange& range) {
  std::vector<double> z_um;
  for (std::uint64_t i = 0, count = range.count_frames_in(stack); i < count; ++i) {
    const std::optional<double> z = stack.get_z_um(range.first + i);
    if (!z && (z_um.empty() || !stack.is_missing(range.first + i))) {
      return {};
    }
    z_um.push_back(z ? *z : z_um.back());
  }
  return std::ranges::min(z_um) < std::ranges::max(z_um) ? z_um : std::vector<double>{};
}

void add_stack(TableBuilder& builder, FrameSource& stack, std::uint64_t first_frame, std::span<const double> stage_z_um,
               const ProgressCallback& progress) {
  builder.set_stated_nm_per_px(1000 * stack.get_geometry().pixel_x_um);
  Image frame(stack.format());
  for (std::size_t i = 0; i < stage_z_um.size(); ++i) {
    if (!stack.is_missing(first_frame + i)) {
      stack.read(first_frame + i, frame.data());
      builder.add_frame(frame.view(), stage_z_um[i]);
    }
    report_progress(progress, i + 1, stage_z_um.size());
  }
}

void require_usable_table(const LookupTables& tables) {
  if (tables.beads.empty()) {
    throw Error("there are no beads");
  }
  if (std::none_of(tables.beads.begin(), tables.beads.end(),
                   [](const BeadTable& table) { return table.is_usable(); })) {
    throw Error("no bead has a table; bead {}: {}", tables.beads.front().bead.id, tables.beads.front().failure);
  }
}

}  // namespace beadtrack
