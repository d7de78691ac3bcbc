#include "stages/align/landmarks.h"

#include <algorithm>

#include "core/math/scalar.h"
#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_landmarks = 24;
constexpr double landmark_radius_px = 7;
/// To become a landmark, and to be found again. Noise reaches about 0.4.
constexpr double round_symmetry = 0.8;
constexpr double recognised_symmetry = 0.6;

SymmetryCentre::Read get_reader(const ImageView& frame) {
  return [&frame](PixelOffset corner, int side, float* values) {
    const ImageView patch = frame.crop(corner.x, corner.y, side, side);
    if (patch.width != side || patch.height != side) {
      return false;
    }
    with_pixel_type(frame.type, [&]<class Pixel>(Pixel) {
      for (int y = 0; y < side; ++y) {
        const std::byte* __restrict row = patch.address(0, y);
        float* __restrict out = values + y * side;
        for (int x = 0; x < side; ++x) {
          out[x] = read_pixel<Pixel>(row, x);
        }
      }
      for (int i = 1; std::is_floating_point_v<Pixel> && i < side * side; ++i) {
        values[i] = std::isfinite(values[i]) ? values[i] : values[i - 1];
      }
    });
    return true;
  };
}

/// The envelope's centroid within `radius_px`, which for a large bead's ring of contrast is its middle.
FrameShift find_centroid_near(const Envelope& whole, FrameShift position, double radius_px) {
  const int radius = static_cast<int>(radius_px) / whole.get_cell_px() + 1;
  for (int round = 0; round < 8; ++round) {
    const int middle_column = (static_cast<int>(position.x_px) - whole.get_centre_px(0)) / whole.get_cell_px();
    const int middle_row = (static_cast<int>(position.y_px) - whole.get_centre_px(0)) / whole.get_cell_px();
    FrameShift moment{0, 0};
    double mass = 0;
    for (int row = std::max(0, middle_row - radius); row <= std::min(whole.get_rows() - 1, middle_row + radius);
         ++row) {
      for (int column = std::max(0, middle_column - radius);
           column <= std::min(whole.get_columns() - 1, middle_column + radius); ++column) {
        const FrameShift away{whole.get_centre_px(column) - position.x_px, whole.get_centre_px(row) - position.y_px};
        const double weight =
            square(away.x_px) + square(away.y_px) < square(radius_px) ? square(whole.at(column, row)) : 0;
        moment = moment + FrameShift{weight * away.x_px, weight * away.y_px};
        mass += weight;
      }
    }
    position = mass > 0 ? position + FrameShift{moment.x_px / mass, moment.y_px / mass} : position;
  }
  return position;
}

}  // namespace

Landmarks::Landmarks(Compute& cpu, int roi_px)
    : side_(roi_px < 56    ? 32
            : roi_px < 88  ? 48
            : roi_px < 128 ? 64
                           : 96),
      symmetry_(cpu, side_) {}

bool Landmarks::is_in_view(const ImageFormat& frame, FrameShift position) const {
  const double margin = side_ / 2.0;
  return position.x_px >= margin && position.y_px >= margin && position.x_px <= frame.width - margin &&
         position.y_px <= frame.height - margin;
}

std::vector<FrameShift> Landmarks::find_strongest_positions(const Envelope& whole, FrameShift drift) const {
  std::vector<std::pair<float, FrameShift>> tops;
  for (int row = 1; row < whole.get_rows() - 1; ++row) {
    for (int column = 1; column < whole.get_columns() - 1; ++column) {
      const float value = whole.at(column, row);
      bool top = value > 0;
      for (int i = 0; top && i < 9; ++i) {
        top = whole.at(column + i % 3 - 1, row + i / 3 - 1) <= value;
      }
      if (top) {
        tops.emplace_back(value, FrameShift{1.0 * whole.get_centre_px(column), 1.0 * whole.get_centre_px(row)});
      }
    }
  }
  std::ranges::stable_sort(tops, [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<FrameShift> positions;
  for (const Landmark& landmark : landmarks_) {
    positions.push_back(landmark.origin + drift + landmark.stray);
  }
  for (const auto& top : tops) {
    if (positions.size() >= 2 * max_landmarks || top.first < tops[0].first / 3) {
      break;
    }
    if (std::ranges::none_of(positions,
                             [&](FrameShift taken) { return compute_length_px(taken - top.second) < 0.75 * side_; })) {
      positions.push_back(top.second);
    }
  }
  positions.erase(positions.begin(), positions.begin() + std::ssize(landmarks_));
  return positions;
}

void Landmarks::replenish(const ImageView& frame, const Envelope& whole, FrameShift drift) {
  std::erase_if(landmarks_, [&](const Landmark& landmark) { return !located_ || !landmark.detected; });
  const std::size_t kept = landmarks_.size();
  const SymmetryCentre::Read read = get_reader(frame);
  std::size_t tried = kept;
  for (const FrameShift top : find_strongest_positions(whole, drift)) {
    if (landmarks_.size() == max_landmarks || !is_in_view(frame, top)) {
      continue;
    }
    ++tried;
    for (const double radius_px : {0.25 * side_, 0.6 * side_}) {
      const auto found = symmetry_.find(read, find_centroid_near(whole, top, radius_px), landmark_radius_px);
      if (found && found->symmetry >= round_symmetry) {
        landmarks_.push_back({.origin = found->centre - drift, .symmetry = found->symmetry});
        break;
      }
    }
  }
  if (3 * landmarks_.size() < tried) {
    landmarks_.resize(kept);
  }
  replenished_ = landmarks_.size();
  drift_ = drift;
}

std::optional<FrameShift> Landmarks::locate(const ImageView& frame, FrameShift expected) {
  const SymmetryCentre::Read read = get_reader(frame);
  int visible = 0;
  int detected = 0;
  for (Landmark& landmark : landmarks_) {
    landmark.detected.reset();
    const FrameShift position = landmark.origin + expected + landmark.stray;
    if (!is_in_view(frame, position)) {
      continue;
    }
    ++visible;
    auto found = landmark.motion_variance_px2 < 0.1 ? symmetry_.find(read, position, 0) : std::nullopt;
    if (!found || found->symmetry < 0.9 * std::max(landmark.symmetry, round_symmetry)) {
      found = symmetry_.find(read, position, landmark_radius_px);
    }
    if (found && found->symmetry >= recognised_symmetry) {
      ++detected;
      landmark.detected = found->centre - landmark.origin;
      landmark.symmetry = found->symmetry;
    }
  }
  located_ = 2 * detected > visible ? std::optional(compute_consensus()) : std::nullopt;
  return located_;
}

double Landmarks::compute_motion_variance_px2(const Landmark& landmark) const {
  // A jump moves all alike, and should not blur the difference between them for long.
  const double step_px = std::min(compute_length_px(*landmark.detected - (drift_ + landmark.stray)), 3.0);
  return std::lerp(landmark.motion_variance_px2, square(step_px), 0.1);
}

/// Stuck objects outweigh tethered ones, and lone ones those with neighbours. One that has gone its own way does not
/// count.
FrameShift Landmarks::compute_consensus() const {
  std::vector<const Landmark*> detected;
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Landmark& landmark : landmarks_) {
    if (landmark.detected) {
      detected.push_back(&landmark);
      xs.push_back(landmark.detected->x_px);
      ys.push_back(landmark.detected->y_px);
    }
  }
  const FrameShift middle{compute_median(xs), compute_median(ys)};
  std::vector<double> distances(detected.size());
  std::ranges::transform(detected, distances.begin(),
                         [&](const Landmark* one) { return compute_length_px(*one->detected - middle); });
  const double farthest_px = std::max(0.3, 3 * compute_median(distances));
  FrameShift sum{0, 0};
  double weights = 0;
  for (std::size_t i = 0; i < detected.size(); ++i) {
    const double uncertainty =
        (compute_motion_variance_px2(*detected[i]) + 1e-3) * square(1.03 - detected[i]->symmetry);
    const double weight = distances[i] <= farthest_px ? 1 / uncertainty : 0;
    sum = sum + FrameShift{weight * xs[i], weight * ys[i]};
    weights += weight;
  }
  return {sum.x_px / weights, sum.y_px / weights};
}

bool Landmarks::confirm() {
  std::size_t detected = 0;
  for (Landmark& landmark : landmarks_) {
    if (located_ && landmark.detected) {
      ++detected;
      landmark.motion_variance_px2 = compute_motion_variance_px2(landmark);
      landmark.stray = *landmark.detected - *located_;
    }
  }
  drift_ = located_.value_or(drift_);
  return 3 * detected < 2 * replenished_;
}

}  // namespace beadtrack
