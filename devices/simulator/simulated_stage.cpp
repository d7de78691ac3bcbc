#include "devices/simulator/simulated_stage.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/require_range.h"

namespace beadtrack {
namespace {

constexpr std::size_t remembered_moves = 1024;
constexpr double overshoot_fraction = 0.2;

}  // namespace

SimulatedStage::Mechanics SimulatedStage::get_mechanics(Axis axis, const RigSettings& settings) {
  if (axis == Axis::magnet_height) {
    return {.limits = {0, 15}, .home = 1, .speed = 10, .settling_s = 0.02};
  }
  if (axis == Axis::magnet_rotation) {
    return {.limits = {-1000, 1000}, .home = 0, .speed = 10, .settling_s = 0.02};
  }
  require_range("focus_speed_um_per_s", settings.focus_speed_um_per_s, 1e-3, 1e9);
  require_range("focus_settling_s", settings.focus_settling_s, 0, 100);
  return {
      .limits = {0, 10}, .home = 5, .speed = settings.focus_speed_um_per_s, .settling_s = settings.focus_settling_s};
}

SimulatedStage::SimulatedStage(Axis axis, const RigSettings& settings, std::shared_ptr<RigClock> clock)
    : Stage(axis, get_mechanics(axis, settings).limits),
      mechanics_(get_mechanics(axis, settings)),
      clock_(std::move(clock)),
      moves_{{0, mechanics_.home, mechanics_.home, mechanics_.speed}} {}

double SimulatedStage::get_position_in(const Move& move, double time_s) const {
  const double distance = move.to - move.from;
  const double elapsed_s = std::max(time_s - move.start_s, 0.0);
  const double ringing_s = elapsed_s - std::abs(distance) / move.speed;
  if (ringing_s < 0) {
    return move.from + std::copysign(move.speed * elapsed_s, distance);
  }
  if (ringing_s >= mechanics_.settling_s) {
    return move.to;
  }
  const double fraction = ringing_s / mechanics_.settling_s;
  const double radius = move.speed * mechanics_.settling_s;
  const double swing = overshoot_fraction * std::clamp(distance, -radius, radius) * (1 - fraction);
  return std::clamp(move.to + swing * std::sin(3 * std::numbers::pi * fraction), get_limits().low, get_limits().high);
}

double SimulatedStage::get_position_at(double time_s) const {
  const std::lock_guard lock(mutex_);
  const auto begun = [time_s](const Move& move) { return move.start_s <= time_s; };
  return get_position_in(*std::find_if(moves_.begin(), moves_.end() - 1, begun), time_s);
}

void SimulatedStage::start_move(double target, std::optional<double> speed) {
  const std::lock_guard lock(mutex_);
  const double now_s = clock_->get_now_s();
  const Move move{now_s, get_position_in(moves_.front(), now_s), target, speed.value_or(mechanics_.speed)};
  moves_.push_front(move);
  if (moves_.size() > remembered_moves) {
    moves_.pop_back();
  }
  settled_s_ = now_s + std::abs(move.to - move.from) / move.speed + mechanics_.settling_s;
  clock_->wake();
}

void SimulatedStage::halt() { start_move(get_position(), {}); }

bool SimulatedStage::await_settled(const std::stop_token& cancel, std::chrono::steady_clock::time_point deadline) {
  return clock_->wait_until(settled_s_, cancel, deadline);
}

}  // namespace beadtrack
