#include "core/queue/joint_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace beadtrack {
namespace {

constexpr int max_passes = 6;
/// Two fits that are closer have found the same bead.
constexpr double min_separation_px = 3;
/// A bead is fitted again if the rings of a neighbour one region away have changed by this fraction.
constexpr double min_change = 0.2;
/// If they have changed by more, they will again, and a fit that fails now is not worth rescuing.
constexpr double provisional_change = 1;

/// Rings turn by about a radian for each pixel, and for each z interval of their table.
float compute_change(const BeadPose& before, const BeadPose& after) {
  const float contrast = std::max(before.contrast, after.contrast);
  if (std::min(before.contrast, after.contrast) == 0) {
    return contrast > 0 ? 1 : 0;
  }
  float change = std::abs(after.contrast - before.contrast) / contrast;
  for (int axis = 0; axis < 3; ++axis) {
    change = std::hypot(change, after.position[axis] - before.position[axis]);
  }
  for (int term = 0; term < asymmetry_terms; ++term) {
    change += std::abs(after.shape_change[term] - before.shape_change[term]) / get_asymmetry_limit(term);
  }
  return std::min(change, 1.0F);
}

}  // namespace

void JointFit::start(const PackedTables* tables, int roi_px, std::span<const Region> regions,
                     std::vector<RegionJob>& jobs) {
  roi_px_ = roi_px;
  pass_ = 0;
  regions_ = regions;
  members_.clear();
  active_.clear();
  if (tables == nullptr || !tables->has_joint_tables()) {
    return;
  }
  poses_.assign(jobs.size(), {});
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    RegionJob& job = jobs[i];
    if (job.table >= 0 && !job.borrowed_table && job.columns > 0 && tables->get_core_index(job.table) >= 0) {
      active_.emplace_back(members_.size(), i);
      members_.push_back({i, {.table = job.table}});
      job.table = tables->get_core_index(job.table);
      job.provisional = true;
      job.poses = &poses_[i];
    }
  }
}

std::size_t JointFit::advance(std::vector<RegionJob>& jobs, std::vector<Measurement>& measurements) {
  if (members_.empty()) {
    return 0;
  }
  collect_results(measurements);
  jobs.resize(regions_.size());
  active_.clear();
  poses_.clear();
  if (++pass_ == max_passes) {
    return 0;
  }
  std::vector<PointPx> centres;
  for (const Member& member : members_) {
    jobs[member.job].table = member.pose.table;
    centres.push_back(get_centre(member));
  }
  const PointGrid grid(centres, get_max_neighbour_distance_px(roi_px_));
  drop_duplicates(grid);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (const std::size_t first = poses_.size(); !members_[i].missing && append_poses(members_[i], grid)) {
      active_.emplace_back(i, first);
      jobs.push_back(jobs[members_[i].job]);
      jobs.back().provisional = members_[i].provisional;
      jobs.back().neighbour_count = static_cast<std::uint8_t>(poses_.size() - first - 1);
    }
  }
  for (std::size_t i = 0; i < active_.size(); ++i) {
    jobs[regions_.size() + i].poses = &poses_[active_[i].second];
  }
  measurements.resize(jobs.size());
  return active_.size();
}

PointPx JointFit::get_centre(const Member& member) const {
  const Region& region = regions_[member.job];
  const bool found = member.pose.contrast > 0;
  const double middle_px = (roi_px_ - 1) / 2.0;
  return {region.left + (found ? member.pose.position[at_x] : middle_px),
          region.top + (found ? member.pose.position[at_y] : middle_px)};
}

void JointFit::collect_results(std::vector<Measurement>& measurements) {
  for (Member& member : members_) {
    member.change = 0;
  }
  for (std::size_t i = 0; i < active_.size(); ++i) {
    Member& member = members_[active_[i].first];
    if (pass_ > 0) {
      measurements[member.job] = measurements[regions_.size() + i];
    }
    BeadPose pose = poses_[active_[i].second];
    pose.table = member.pose.table;
    member.missing = measurements[member.job].status == Status::frame_missing;
    member.unfinished = pass_ == 0 || (member.provisional && measurements[member.job].status != Status::ok);
    member.change = compute_change(member.pose, pose);
    member.pose = pose;
  }
  measurements.resize(regions_.size());
}

/// Of two fits to one bead, the one nearer the middle of its region keeps it.
void JointFit::drop_duplicates(const PointGrid& grid) {
  const auto get_rank = [&](const Member& member) {
    const double middle_px = (roi_px_ - 1) / 2.0;
    return std::pair(std::hypot(member.pose.position[at_x] - middle_px, member.pose.position[at_y] - middle_px),
                     member.job);
  };
  for (Member& member : members_) {
    if (member.pose.contrast > 0 && grid.has_point_near(get_centre(member), min_separation_px, [&](int other) {
          return members_[other].pose.contrast > 0 && get_rank(members_[other]) < get_rank(member);
        })) {
      member.pose.contrast = 0;
    }
  }
}

bool JointFit::append_poses(Member& member, const PointGrid& grid) {
  const std::size_t first = poses_.size();
  const Region& region = regions_[member.job];
  const PointPx centre = get_centre(member);
  double change = 0;
  poses_.emplace_back();
  grid.for_each_point_near(centre, get_max_neighbour_distance_px(roi_px_), [&](int index) {
    const Member& other = members_[index];
    if (&other == &member) {
      return;
    }
    // Rings fall off at least with the square of the distance.
    const double nearness = roi_px_ / std::max((get_centre(other) - centre).length(), min_separation_px);
    change = std::hypot(change, other.change * nearness * nearness);
    if (other.pose.contrast > 0 && poses_.size() - first <= std::numeric_limits<std::uint8_t>::max()) {
      BeadPose& pose = poses_.emplace_back(other.pose);
      pose.position[at_x] += static_cast<float>(regions_[other.job].left - region.left);
      pose.position[at_y] += static_cast<float>(regions_[other.job].top - region.top);
    }
  });
  member.provisional = change > provisional_change && pass_ < max_passes - 2;
  if (!member.unfinished && change < min_change) {
    poses_.resize(first);
    return false;
  }
  return true;
}

}  // namespace beadtrack
