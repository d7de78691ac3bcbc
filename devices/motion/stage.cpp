#include "devices/stage.h"

#include <cmath>

#include "core/error.h"

namespace beadtrack {

std::string_view get_name(Axis axis) {
  constexpr std::array names{"focus", "magnet height", "magnet rotation"};
  return names.at(static_cast<std::size_t>(axis));
}

std::string_view get_unit(Axis axis) {
  constexpr std::array units{"um", "mm", "turns"};
  return units.at(static_cast<std::size_t>(axis));
}

Stage::Stage(Axis axis, TravelLimits limits) : axis_(axis), limits_(limits) {
  const bool has_travel = limits.low < limits.high;
  if (!has_travel) {
    throw Error("the {} has no travel between its limits, {:g} and {:g} {}", get_name(axis), limits.low, limits.high,
                get_unit(axis));
  }
}

void Stage::check_move(double target, std::optional<double> speed) const {
  if (!std::isfinite(target) || target < limits_.low || target > limits_.high) {
    throw Error("the {} cannot move to {} {}; its limits are {:g} to {:g}", get_name(axis_), target, get_unit(axis_),
                limits_.low, limits_.high);
  }
  if (speed && (!std::isfinite(*speed) || *speed <= 0)) {
    throw Error("the {} cannot move at {:g} {}/s; a speed must be above 0", get_name(axis_), *speed, get_unit(axis_));
  }
}

void Stage::move_to(double target, std::optional<double> speed) {
  check_move(target, speed);
  start_move(target, speed);
}

bool Stage::wait_until_settled(const std::stop_token& cancel, std::chrono::milliseconds timeout) {
  if (await_settled(cancel, std::chrono::steady_clock::now() + timeout)) {
    return true;
  }
  if (cancel.stop_requested()) {
    return false;
  }
  throw Error("the {} did not settle within {:g} s", get_name(axis_), std::chrono::duration<double>(timeout).count());
}

}  // namespace beadtrack
