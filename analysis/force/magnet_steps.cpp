#include "analysis/force/magnet_steps.h"

#include <cmath>
#include <utility>

namespace beadtrack {

StepFinder::StepFinder(std::span<const Mark> marks, double settle_s) : marks_(marks), settle_s_(settle_s) {}

void StepFinder::add(std::uint64_t row, const FrameInfo& frame) {
  if (!std::isfinite(frame.time_s)) {
    return;
  }
  const Mark* section = nullptr;
  for (; !marks_.empty() && marks_.front().frame <= frame.number; marks_ = marks_.subspan(1)) {
    section = marks_.front().kind == MarkKind::section ? &marks_.front() : section;
  }
  const bool moved = std::abs(frame.magnet_height_mm - open_.height_mm) > height_tolerance_mm ||
                     std::abs(frame.magnet_turns - open_.turns) > turns_tolerance;
  if (std::exchange(started_, true) && (moved || section != nullptr)) {
    close_step();
    settled_s_ = frame.time_s + settle_s_;
  }
  if (section != nullptr) {
    open_.section = section->text;
  }
  if (moved || std::isnan(open_.height_mm)) {
    open_.height_mm = std::isnan(frame.magnet_height_mm) ? open_.height_mm : frame.magnet_height_mm;
  }
  if (moved || std::isnan(open_.turns)) {
    open_.turns = std::isnan(frame.magnet_turns) ? open_.turns : frame.magnet_turns;
  }
  if (frame.time_s < settled_s_) {
    return;
  }
  recent_.push_back({row, frame.number, frame.time_s});
  if (!first_) {
    first_ = last_ = recent_.back();
    // The end of a move was still within the tolerance.
    open_.height_mm = std::isnan(frame.magnet_height_mm) ? open_.height_mm : frame.magnet_height_mm;
    open_.turns = std::isnan(frame.magnet_turns) ? open_.turns : frame.magnet_turns;
  }
  for (; !recent_.empty() && recent_.front().time_s <= frame.time_s - settle_s_ / 5; recent_.pop_front()) {
    last_ = recent_.front();
  }
}

void StepFinder::close_step() {
  if (first_ && last_.row - first_->row + 1 >= min_step_frames && last_.time_s > first_->time_s) {
    open_.first_row = first_->row;
    open_.rows = last_.row - first_->row + 1;
    open_.start_s = first_->time_s;
    open_.end_s = last_.time_s;
    open_.interval_s = (open_.end_s - open_.start_s) / static_cast<double>(last_.frame - first_->frame);
    steps_.push_back(open_);
  }
  first_.reset();
  recent_.clear();
}

std::vector<MagnetStep> StepFinder::finish() {
  last_ = recent_.empty() ? last_ : recent_.back();
  close_step();
  return std::move(steps_);
}

}  // namespace beadtrack
