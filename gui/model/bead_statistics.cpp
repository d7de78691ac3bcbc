#include "gui/model/bead_statistics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace beadtrack {
namespace {

constexpr double block_s = 1;
constexpr int min_block_frames = 10;

}  // namespace

void BeadStatistics::Moments::merge(const Moments& other) {
  if (other.count == 0) {
    return;
  }
  const double step = other.mean - mean;
  const double fraction = other.count / (count + other.count);
  squares += other.squares + step * step * count * fraction;
  mean += step * fraction;
  count += other.count;
  lowest = std::min(lowest, other.lowest);
}

BeadStatistics::Moments BeadStatistics::History::get_along(std::size_t axis) const {
  Moments both = earlier.at(axis);
  both.merge(latest.at(axis));
  return both;
}

void BeadStatistics::add(const FrameRecord& frame, bool less_drift) {
  if (++block_frames_ > min_block_frames && !(std::abs(frame.info.time_s - block_start_s_) < block_s)) {
    block_start_s_ = frame.info.time_s;
    block_frames_ = 1;
    for (auto& [id, history] : beads_) {
      history.earlier = std::exchange(history.latest, {});
    }
  }
  const Drift drift = less_drift ? frame.info.drift : Drift{0, 0, 0};
  for (const Result& result : frame.results) {
    const std::array values{result.x_px - drift.x_px, result.y_px - drift.y_px, result.z_um - drift.z_um};
    Block& block = beads_[result.bead].latest;
    for (std::size_t axis = 0; axis < values.size(); ++axis) {
      if (std::isfinite(values[axis])) {
        block[axis].merge({1, values[axis], 0, values[axis]});
      }
    }
  }
}

BeadFigures BeadStatistics::get_of(std::int32_t bead) const {
  const auto found = beads_.find(bead);
  if (found == beads_.end()) {
    return {};
  }
  const History& history = found->second;
  const auto variance = [&](std::size_t axis) {
    const Moments moments = history.get_along(axis);
    return moments.count >= min_block_frames ? moments.squares / (moments.count - 1) : not_measured;
  };
  const Moments z = history.get_along(2);
  const double z_um = z.count > 0 ? z.mean : not_measured;
  return {z_um, std::sqrt((variance(0) + variance(1)) / 2), std::sqrt(variance(2)), z_um - history.surface_um};
}

bool BeadStatistics::set_surface(std::int32_t bead) {
  History& history = beads_[bead];
  const Moments z = history.get_along(2);
  if (z.count < min_block_frames) {
    return false;
  }
  history.surface_um = z.lowest;
  return true;
}

}  // namespace beadtrack
