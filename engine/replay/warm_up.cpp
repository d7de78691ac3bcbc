#include "engine/replay/warm_up.h"

#include <algorithm>
#include <cmath>

namespace beadtrack {
namespace {

constexpr std::uint64_t max_stride_frames = 1024;
/// With no bead in view, only the follower's searches can tell that the sample has moved.
constexpr std::uint64_t max_blind_stride_frames = 16;
/// No frame is left out for so long after most beads have come or gone: the time that a jump takes to sort out.
constexpr int frames_after_disturbance = 2 * IdentityCheck::hold_frames;
/// How far a bead may move and still be certain to be the same one, in regions.
constexpr double same_bead_regions = 0.25;

bool is_detected(const Result& result) { return std::isfinite(result.x_px); }
PointPx get_position_of(const Result& result) { return {result.x_px, result.y_px}; }

/// Looks ahead with the present regions. If the beads are still in them it skips there and looks twice as far, and
/// otherwise half as far. So the follower sees, frame by frame, the moments at which something happens.
class TimeLapse {
 public:
  explicit TimeLapse(const WarmUp& run_up) : run_up_(run_up), image_(run_up.source.format()) {}

  void run(std::uint64_t end) {
    run_up_.source.read(0, image_.data());
    follow(0);
    for (std::uint64_t frame = 0, stride = 1; frame + 1 < end;) {
      stride = std::min({stride, get_longest_stride(), end - 1 - frame});
      while (frame + stride < end && run_up_.source.is_missing(frame + stride)) {
        ++frame;
      }
      if (frame + stride == end) {
        return;
      }
      run_up_.source.read(frame + stride, image_.data());
      if (stride > 1 && !try_skip(frame + stride, stride)) {
        stride /= 2;
        continue;
      }
      frame += stride;
      follow(frame);
      stride *= 2;
    }
  }

 private:
  /// A bead that keeps coming and going says nothing by doing so again.
  struct Stability {
    double frames_unchanged = 0;
    double frames_needed = 1;
  };

  [[nodiscard]] std::uint64_t get_longest_stride() const {
    if (unbroken_frames_left_ > 0) {
      return 1;
    }
    return std::ranges::any_of(last_, is_detected) ? max_stride_frames : max_blind_stride_frames;
  }

  [[nodiscard]] bool is_disturbance(std::span<const Result> results) const {
    std::ptrdiff_t changed = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      changed += is_detected(results[i]) != is_detected(last_[i]) ? 1 : 0;
    }
    return 2 * changed >
           std::max(std::ranges::count_if(last_, is_detected), std::ranges::count_if(results, is_detected));
  }

  bool try_skip(std::uint64_t frame, std::uint64_t stride) {
    const std::vector<Result> ahead = run_up_.track_frame(frame, image_.view(), run_up_.pipeline.get_regions());
    for (std::size_t i = 0; i < ahead.size(); ++i) {
      const bool moved =
          is_detected(ahead[i]) && is_detected(last_[i]) &&
          !get_position_of(ahead[i]).within(same_bead_regions * run_up_.roi_px, get_position_of(last_[i]));
      const bool steady = steadiness_[i].frames_unchanged >= steadiness_[i].frames_needed;
      if (moved || (steady && is_detected(ahead[i]) != is_detected(last_[i]))) {
        return false;
      }
    }
    if (is_disturbance(ahead)) {
      return false;
    }
    run_up_.pipeline.skip_frames(ahead, stride - 1);
    return true;
  }

  void follow(std::uint64_t frame) {
    std::vector<Result> results = run_up_.track_frame(frame, image_.view(), {});
    last_.resize(results.size(), {.x_px = NAN});
    steadiness_.resize(results.size());

    const bool disturbance = is_disturbance(results);
    unbroken_frames_left_ = disturbance ? frames_after_disturbance : std::max(unbroken_frames_left_ - 1, 0);
    for (std::size_t i = 0; i < results.size(); ++i) {
      Stability& bead = steadiness_[i];
      if (is_detected(results[i]) == is_detected(last_[i])) {
        ++bead.frames_unchanged;
      } else if (unbroken_frames_left_ == 0) {
        bead = {0, 4 * bead.frames_needed};
      }
    }
    last_ = std::move(results);
  }

  const WarmUp& run_up_;
  Image image_;
  std::vector<Result> last_;  ///< of the last frame that was followed
  std::vector<Stability> steadiness_;
  int unbroken_frames_left_ = 0;
};

/// 0 for a bead at its listed position, up to 1 for one that is not there.
double get_misfit(const Bead& bead, const Result& result, int roi_px) {
  const double distance_px = (get_position_of(result) - PointPx{bead.x_px, bead.y_px}).length();
  return is_detected(result) ? std::min(distance_px / (same_bead_regions * roi_px), 1.0) : 1;
}

}  // namespace

void follow_in_time_lapse(const WarmUp& run_up, std::uint64_t end) {
  if (end > 0) {
    TimeLapse(run_up).run(end);
  }
}

std::optional<std::vector<FollowedBead>> find_listed_in_frame(const WarmUp& run_up, std::span<const Bead> beads,
                                                              std::uint64_t frame,
                                                              std::span<const FollowedBead> followed) {
  const int roi_px = run_up.roi_px;
  const std::vector<Region> listed = regions_around(beads, roi_px);
  const std::vector<Result> then = run_up.track_frame(0, run_up.source.read(0).view(), listed);
  const std::vector<Result> now = run_up.track_frame(frame, run_up.source.read(frame).view(), listed);
  double misfit_then = 0;
  double misfit_now = 0;
  bool led_elsewhere = false;
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const double misfit = get_misfit(beads[i], now[i], roi_px);
    misfit_now += misfit;
    misfit_then += get_misfit(beads[i], then[i], roi_px);
    led_elsewhere |=
        misfit < 1 && (!followed[i].detected || compute_distance_px(followed[i].region, listed[i]) > roi_px / 2.0);
  }
  return led_elsewhere && 2 * misfit_now < misfit_then ? std::optional(make_followed_beads(listed, now)) : std::nullopt;
}

std::vector<FollowedBead> make_followed_beads(std::span<const Region> regions, std::span<const Result> results) {
  std::vector<FollowedBead> beads;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    beads.push_back({regions[i], is_detected(results[i])});
  }
  return beads;
}

}  // namespace beadtrack
