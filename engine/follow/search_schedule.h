#pragma once

#include <algorithm>
#include <span>

#include "engine/follow/bead_track.h"

namespace beadtrack {

/// Decides which lost bead is searched for, and when. Searches are paid for in frames, from a credit that grows by one
/// a frame.
class SearchSchedule {
 public:
  static constexpr int max_searches_per_frame = 2;
  /// The wait between one bead's searches doubles up to this.
  static constexpr int max_wait_frames = 64;

  /// Once a frame.
  void add_search_tokens() { credit_ = std::min(credit_ + 1, max_credit); }
  /// A search saw nothing at all, so credit is saved while no bead is seen.
  void note_blank(std::int64_t frame) { blank_until_ = frame + search_cost / 2; }

  /// The most urgent of the `lost`, whose search is then paid for, or null. Half the credit is kept for fresh losses
  /// and for beads that another is closing in on.
  BeadTrack* take_next(std::span<BeadTrack> tracks, std::span<const std::size_t> lost, std::int64_t frame, bool dark) {
    if (credit_ < search_cost) {
      return nullptr;
    }
    const auto urgency = [&](const BeadTrack& track) {
      return static_cast<double>(frame - track.loss->last_search + 1) / track.loss->wait_frames;
    };
    BeadTrack* next = nullptr;
    for (const std::size_t i : lost) {
      BeadTrack& track = tracks[i];
      const bool blank = dark && frame < blank_until_ && !track.loss->stray;
      const bool affordable = !blank && (track.loss->wait_frames <= 2 * lag || credit_ >= max_credit / 2);
      const bool is_due = track.loss->next_search <= frame && affordable && track.is_searchable();
      if (is_due && (next == nullptr || urgency(track) > urgency(*next))) {
        next = &track;
      }
    }
    credit_ -= next != nullptr ? search_cost : 0;
    return next;
  }

  /// After a search that saw the nearest other bead at `clearance_px`.
  static void plan_next(BeadLoss& loss, std::int64_t frame, double clearance_px, int roi_px) {
    loss.wait_frames = std::min(2 * loss.wait_frames, max_wait_frames);
    const double approach_px = loss.clearance_px - clearance_px;
    if (loss.displaced) {
      // A region that is out of the frame cannot recover by itself.
      loss.wait_frames = std::min(loss.wait_frames, max_wait_frames / 4);
    } else if (approach_px > 1) {
      // Look again before the nearest bead has come half the way.
      const double frames_left =
          (clearance_px - intruder_regions * roi_px) / approach_px * static_cast<double>(frame - loss.last_search);
      loss.wait_frames = static_cast<int>(std::clamp<double>(frames_left / 2, 2, loss.wait_frames));
    }
    loss.clearance_px = clearance_px;
    loss.last_search = frame;
    loss.next_search = frame + std::max(loss.wait_frames, loss.found_in >= 0 ? 2 * lag : 0);
  }

 private:
  static constexpr int lag = RegionFollower::lag_frames;
  static constexpr int search_cost = 32;
  static constexpr int max_credit = 16 * search_cost;

  int credit_ = max_credit;
  std::int64_t blank_until_ = 0;
};

}  // namespace beadtrack
