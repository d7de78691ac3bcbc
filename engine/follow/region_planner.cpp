#include "engine/follow/region_planner.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace beadtrack {

void RegionPlanner::set_beads(std::vector<Bead> beads) {
  regions_ = regions_around(beads, roi_px_);
  std::unordered_map<std::int32_t, std::size_t> index_by_id;
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    index_by_id.emplace(beads_[i].id, i);
  }
  std::vector<std::optional<std::size_t>> previous_indices(beads.size());
  std::vector<char> in_view(beads.size());
  for (std::size_t i = 0; i < beads.size(); ++i) {
    if (const auto entry = index_by_id.extract(beads[i].id)) {
      const std::size_t index = entry.mapped();
      const double tolerance_px = in_view_[index] != 0 ? roi_px_ / 4.0 : 0;
      if (PointPx{beads[i].x_px, beads[i].y_px}.within(tolerance_px, {beads_[index].x_px, beads_[index].y_px})) {
        previous_indices[i] = index;
        in_view[i] = in_view_[index];
      }
    }
  }
  observe_frames(0);
  const std::scoped_lock lock(mutex_);
  beads_ = std::move(beads);
  in_view_ = std::move(in_view);
  identity_check_.set_beads(beads_, previous_indices);
  if (std::ranges::none_of(previous_indices, [](auto index) { return index.has_value(); })) {
    follower_.reset();
  } else if (follower_) {
    set_follower_beads(previous_indices);
  }
}

std::vector<Bead> RegionPlanner::get_beads() const {
  const std::scoped_lock lock(mutex_);
  return beads_;
}

bool RegionPlanner::needs_restart(const Frame& frame) const {
  return follow_ && !(follower_ && format_ == frame.image && left_ == frame.left && top_ == frame.top);
}

void RegionPlanner::restart(const Frame& frame) {
  if (format_ != frame.image || left_ != frame.left || top_ != frame.top) {
    last_shift_.reset();
  }
  follower_ = make_region_follower(roi_px_, frame.image);
  format_ = static_cast<const ImageFormat&>(frame.image);
  left_ = frame.left;
  top_ = frame.top;
  unobserved_.clear();
  unobserved_count_ = 0;
  const std::vector<std::optional<std::size_t>> all_new(beads_.size());
  identity_check_.set_beads(beads_, all_new);
  set_follower_beads(all_new);
}

void RegionPlanner::set_follower_beads(std::span<const std::optional<std::size_t>> previous_indices) {
  std::vector<Bead> beads = beads_;
  for (Bead& bead : beads) {
    bead.x_px -= left_;
    bead.y_px -= top_;
  }
  follower_->set_beads(beads, previous_indices);
}

void RegionPlanner::plan_regions(const Frame& frame, FrameShift shift) {
  if (!follow_) {
    return;
  }
  observe_frames(RegionFollower::lag_frames - 1);
  const std::uint64_t skipped_count =
      last_number_ && frame.number > *last_number_ ? frame.number - *last_number_ - 1 : 0;
  const std::uint64_t gap_frames = std::max(std::exchange(missing_count_, 0), skipped_count);
  last_number_ = frame.number;

  const PointPx sample{shift.x_px, shift.y_px};
  const bool aligned = std::isfinite(sample.x + sample.y);
  if (aligned && last_shift_) {
    // The follower keeps up with smaller steps by itself.
    if (!sample.within(roi_px_ / 16.0, *last_shift_)) {
      follower_->apply_global_shift(sample - *last_shift_);
    }
  } else if (gap_frames > 0) {
    follower_->bridge_gap(gap_frames);
  }
  if (aligned) {
    last_shift_ = sample;
  }
  std::ranges::transform(follower_->plan_frame_regions(frame.image), regions_.begin(), [this](const Region& region) {
    return Region{region.bead, region.left + left_, region.top + top_};
  });
  ++unobserved_count_;
}

void RegionPlanner::review_results(std::span<Result> results) {
  if (!follow_) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  FrameObservation observation = identity_check_.check_results(results);
  if (follower_) {
    unobserved_.push_back(std::move(observation));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    in_view_[i] = static_cast<char>(std::isfinite(results[i].x_px + results[i].y_px));
    if (in_view_[i] != 0) {
      beads_[i] = {results[i].bead, results[i].x_px, results[i].y_px};
    }
  }
}

void RegionPlanner::skip_frames(std::span<const Result> ahead, std::uint64_t count) {
  if (follower_) {
    observe_frames(0);
    follower_->skip_frames(to_image_positions(ahead), count);
    // Or the step would count again, as a shift or as a gap.
    last_shift_.reset();
    last_number_.reset();
  }
}

std::vector<PointPx> RegionPlanner::to_image_positions(std::span<const Result> results) const {
  std::vector<PointPx> positions(results.size());
  std::ranges::transform(results, positions.begin(),
                         [this](const Result& result) { return PointPx{result.x_px - left_, result.y_px - top_}; });
  return positions;
}

void RegionPlanner::observe_frames(int max_unobserved) {
  for (; unobserved_count_ > max_unobserved; --unobserved_count_) {
    std::unique_lock lock(mutex_);
    FrameObservation observation = std::move(unobserved_.front());
    unobserved_.pop_front();
    lock.unlock();
    if (const PointPx to_image{-1.0 * left_, -1.0 * top_}; left_ != 0 || top_ != 0) {
      for (auto* points : {&observation.positions, &observation.anchors}) {
        std::ranges::for_each(*points, [&](PointPx& point) { point += to_image; });
      }
      std::ranges::for_each(observation.recalls, [&](auto& recall) { recall.anchor += to_image; });
    }
    follower_->observe(observation);
  }
}

}  // namespace beadtrack
