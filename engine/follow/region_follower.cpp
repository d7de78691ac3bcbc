#include "engine/follow/region_follower.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/point_grid.h"
#include "core/statistics.h"
#include "engine/follow/reference_frames.h"
#include "engine/follow/sample_locator.h"
#include "engine/follow/search_schedule.h"

namespace beadtrack {
namespace {

constexpr int lag = RegionFollower::lag_frames;
constexpr std::size_t max_drift_samples = 31;
/// A region stays where it is until it is this far from where it should be.
constexpr double region_slack_px = 0.75;

/// The region's first column or row. It is pushed into the frame, but by no more than a quarter of its size.
int position_region(int current, double anchor_px, int roi_px, int side_px, double slack_px) {
  const double requested = anchor_px - (roi_px - 1) / 2.0;
  const double inside = std::clamp<double>(requested, std::min(0, side_px - roi_px), std::max(0, side_px - roi_px));
  const double start = std::clamp(inside, requested - roi_px / 4.0, requested + roi_px / 4.0);
  return std::abs(start - current) <= slack_px ? current : static_cast<int>(std::floor(start + 0.5));
}

class Follower final : public RegionFollower {
 public:
  Follower(int roi_px, const ImageFormat& format)
      : roi_px_(roi_px), format_(format), detected_(format, roi_px), references_(format) {}

  void set_beads(std::span<const Bead> beads, std::span<const std::optional<std::size_t>> previous_indices) override {
    std::vector<BeadTrack> tracks;
    std::vector<Region> regions = regions_around(beads, roi_px_);
    anchors_.clear();
    lost_.clear();
    for (std::size_t i = 0; i < beads.size(); ++i) {
      if (const auto previous = previous_indices[i]) {
        tracks.push_back(std::move(tracks_[*previous]));
        regions[i] = regions_[*previous];
      } else {
        BeadTrack& track = tracks.emplace_back(PointPx{beads[i].x_px, beads[i].y_px});
        track.from_drift = track.anchor - drift_;
      }
      if (tracks.back().loss) {
        lost_.push_back(i);
      }
    }
    tracks_ = std::move(tracks);
    regions_ = std::move(regions);
  }

  std::span<const Region> plan_frame_regions(const ImageView& frame) override {
    const bool settling = (frame_ + skipped_frames_) % settle_frames == 0;
    schedule_.add_search_tokens();
    relocate_regions(frame);
    if (!lost_.empty()) {
      map_detected_beads();
    }
    search_for_lost(frame);
    references_.offer(frame, frame_, settling);
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      position(tracks_[i], regions_[i], settling ? 0 : region_slack_px);
    }
    ++frame_;
    return regions_;
  }

  void observe(const FrameObservation& observation) override {
    const std::vector<PointPx>& positions = observation.positions;
    if (positions.size() != tracks_.size()) {
      throw Error("a frame has {} results for {} beads", positions.size(), tracks_.size());
    }
    const std::shared_ptr<const Image> reference = references_.take(observed_);
    const auto current = std::ranges::find(shifts_, observed_, &GlobalShift::frame);
    const FrameGap gap = current != shifts_.end() ? FrameGap{current->missing_frames, current->step} : FrameGap{};
    std::erase_if(shifts_, [&](const GlobalShift& global_shift) { return global_shift.frame <= observed_; });
    PointPx moved_since;
    for (const GlobalShift& global_shift : shifts_) {
      moved_since += global_shift.step;
    }
    lost_.clear();
    anchors_.clear();
    // Results from before a relocation say nothing of the present regions.
    for (const PointPx anchor :
         observed_ >= relocated_in_ ? std::span(observation.anchors) : std::span<const PointPx>()) {
      anchors_.push_back(anchor + moved_since);
    }
    sees_objects_ =
        !anchors_.empty() &&
        (sees_objects_ || std::ranges::any_of(positions, [](PointPx point) { return std::isfinite(point.x); }));
    auto recall = observation.recalls.begin();
    bool needs_reference = false;
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      BeadTrack& track = tracks_[i];
      const PointPx detected = positions[i];
      if (recall != observation.recalls.end() && recall->index == i) {
        recall_region(track, *recall++, detected + moved_since, moved_since);
        lost_.push_back(i);
        continue;
      }
      if (!accept(track, detected + moved_since, gap.frames > 0 ? gap : FrameGap{})) {
        lost_.push_back(i);
        continue;
      }
      if (reference) {
        track.reference = reference;
        track.position_in_reference = detected;
      }
      needs_reference |=
          !track.reference || !track.motion.position().within(roi_px_ / 8.0, track.position_in_reference);
    }
    references_.set_requested(needs_reference);
    count_detected();
    carry_lost();
    ++observed_;
  }

  void skip_frames(std::span<const PointPx> ahead, std::uint64_t skipped_frames) override {
    skipped_frames_ += skipped_frames;
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      BeadTrack& track = tracks_[i];
      if (const PointPx step = ahead[i] - track.motion.position(); !track.loss && step.within(roi_px_ / 2.0, {})) {
        track.motion.shift_by(step);
        track.anchor += step;
      }
    }
    carry_lost();
  }

  void bridge_gap(std::uint64_t count) override {
    votes_[0].clear();
    votes_[1].clear();
    for (const BeadTrack& track : tracks_) {
      if (!track.loss) {
        votes_[0].push_back(track.motion.get_significant_flow().x);
        votes_[1].push_back(track.motion.get_significant_flow().y);
      }
    }
    // A flow is extrapolated no further than it was averaged over.
    const auto frames = static_cast<double>(count);
    shift_all(std::min<double>(frames, BeadMotion::memory_frames) *
                  PointPx{compute_median_vote(votes_[0]), compute_median_vote(votes_[1])},
              frames);
  }

  void apply_global_shift(PointPx step) override { shift_all(step, 0); }

 private:
  void shift_all(PointPx step, double missing_frames) {
    shifts_.push_back({frame_, step, missing_frames});
    drift_ += step;
    for (BeadTrack& track : tracks_) {
      track.motion.shift_by(step);
      track.anchor += step;
      if (track.loss && track.loss->stray) {
        *track.loss->stray += step;
      }
    }
  }

  struct GlobalShift {
    std::int64_t frame;  ///< the first that shows it
    PointPx step;
    double missing_frames;  ///< before that frame, if the step is their predicted flow
  };

  /// Whether the bead was seen. A position far from the expected one may be a neighbour's, so a search decides.
  bool accept(BeadTrack& track, PointPx detected, FrameGap gap) const {
    if (track.loss && observed_ < track.loss->found_in) {
      return false;  // its region has moved since
    }
    const bool measured = detected.within(4 * max_frame_side_px, {});
    const double usual_px = std::min(4 * track.motion.get_jitter_px(), roi_px_ / 2.0);
    const bool near = detected.within(std::max(usual_px, roi_px_ / 4.0), track.motion.get_ahead(1));
    // A smaller jump is rejected for one frame, which gives a search the time to contradict it.
    const bool smooth = track.loss || detected.within(std::max(usual_px, roi_px_ / 8.0), track.motion.get_ahead(1));
    if (measured && ((near && smooth) || !track.is_searchable())) {
      if (!track.ever_detected) {
        track.from_drift = detected - drift_;
        track.ever_detected = true;
      }
      track.motion.observe(detected, std::max(roi_px_ / 16.0, 2 * track.motion.get_jitter_px()), gap);
      track.loss.reset();
      return true;
    }
    BeadLoss& loss = lose(track);
    loss.found_in = -1;
    if (measured && !loss.stray) {
      loss.reset_backoff();
    }
    if (measured && !near) {
      loss.stray = detected;
    }
    return false;
  }

  BeadLoss& lose(BeadTrack& track) const {
    if (!track.loss) {
      track.loss = std::make_unique<BeadLoss>();
      track.loss->from_drift = track.motion.position() - drift_;
      track.loss->last_search = frame_;
      track.loss->next_search = frame_ + 1;
      track.motion.interrupt();
    }
    return *track.loss;
  }

  void recall_region(BeadTrack& track, const FrameObservation::Recall& recall, PointPx detected,
                     PointPx moved_since) const {
    BeadLoss& loss = lose(track);
    if (observed_ < relocated_in_ || (observed_ < loss.found_in && !recall.met_listed_bead)) {
      return;
    }
    loss.found_in = -1;
    loss.from_drift = recall.anchor + moved_since - drift_;
    track.motion.move_to(recall.anchor + moved_since);
    track.motion.stop();
    if (recall.met_listed_bead) {
      // A search counts the objects nearby, which is unreliable after two have overlapped.
      loss.search.reset();
      loss.displaced = false;
      track.reference.reset();
    } else {
      if (!loss.stray) {
        loss.reset_backoff();
      }
      loss.stray = detected;
    }
  }

  /// Moves every region to its anchor if the whole sample is found elsewhere.
  void relocate_regions(const ImageView& frame) {
    const std::optional<PointPx> shift = locator_.locate_sample(frame, anchors_, sees_objects_, roi_px_);
    if (!shift) {
      return;
    }
    lost_.clear();
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      BeadTrack& track = tracks_[i];
      track.anchor = anchors_[i] + *shift;
      lose(track).from_drift = track.from_drift = track.anchor - drift_;
      track.loss->find_in(frame_);
      track.motion.move_to(track.anchor);
      track.motion.stop();
      lost_.push_back(i);
    }
    relocated_in_ = frame_;
    anchors_.clear();
  }

  void count_detected() {
    const std::size_t detected = tracks_.size() - lost_.size();
    if (detected > 0 && dark_) {
      for (const std::size_t i : lost_) {
        tracks_[i].loss->reset_backoff();
      }
    }
    dark_ = detected == 0;
  }

  /// The common drift is the median of what the beads in view say. It takes two of them.
  bool update_drift() {
    const std::size_t detected_count = tracks_.size() - lost_.size();
    if (detected_count < 2) {
      return false;
    }
    const std::size_t stride = (detected_count + max_drift_samples - 1) / max_drift_samples;
    votes_[0].clear();
    votes_[1].clear();
    std::size_t skip = 0;
    for (BeadTrack& track : tracks_) {
      if (track.loss) {
        continue;
      }
      const PointPx vote = track.motion.position() - track.from_drift - drift_;
      if (skip-- == 0) {
        skip = stride - 1;
        votes_[0].push_back(vote.x);
        votes_[1].push_back(vote.y);
      }
    }
    const PointPx step{compute_median_vote(votes_[0]), compute_median_vote(votes_[1])};

    drift_ += step;
    for (BeadTrack& track : tracks_) {
      if (!track.loss) {
        track.from_drift += 0.01 * (track.motion.position() - track.from_drift - drift_);
      }
    }
    return true;
  }

  void carry_lost() {
    has_drift_estimate_ = update_drift();
    for (const std::size_t i : lost_) {
      carry(tracks_[i]);
    }
  }

  /// Moves a lost bead's expected position on by a frame: with the others, or else with its own flow for a while.
  void carry(BeadTrack& track) const {
    BeadLoss& loss = *track.loss;
    if (has_drift_estimate_ && loss.found_in < 0) {
      track.motion.move_to(loss.from_drift + drift_);
      return;
    }
    loss.coasted_px += (track.motion.get_ahead(1) - track.motion.position()).length();
    track.motion.move_to(track.motion.get_ahead(1));
    if (loss.coasted_px > roi_px_) {
      track.motion.stop();
    }
  }

  /// Frames from the last one observed to the one being placed.
  [[nodiscard]] int get_lead_frames() const {
    return static_cast<int>(std::min<std::int64_t>(frame_ - observed_ + 1, lag));
  }

  void map_detected_beads() {
    detected_.clear();
    for (const BeadTrack& track : tracks_) {
      if (!track.loss) {
        detected_.add(track.motion.get_ahead(get_lead_frames()));
      }
    }
  }

  void search_for_lost(const ImageView& frame) {
    for (int round = 0; round < SearchSchedule::max_searches_per_frame; ++round) {
      BeadTrack* next = schedule_.take_next(tracks_, lost_, frame_, dark_);
      if (next == nullptr) {
        return;
      }
      search(*next, frame);
    }
  }

  void search(BeadTrack& track, const ImageView& frame) {
    BeadLoss& loss = *track.loss;
    if (!loss.search) {
      loss.search.emplace(track.reference->view(), track.position_in_reference, roi_px_);
      track.reference.reset();
    }
    // After a long gap, a bead that floated in could not be distinguished from the lost one.
    const bool watched = frame_ - loss.last_search <= 4 * std::int64_t{SearchSchedule::max_wait_frames};
    const PointPx expected = track.motion.get_ahead(get_lead_frames());
    const PointPx lead_step = expected - track.motion.position();
    BeadSearch::Outcome outcome = loss.search->search_near(
        frame, expected, watched ? BeadSearch::radius_regions * roi_px_ : 0, loss.displaced || loss.stray);
    sees_objects_ |= outcome.found || !outcome.others.empty();
    if (outcome.found && detected_.has_point_near(*outcome.found, roi_px_ / 4.0)) {
      outcome.others.push_back(*outcome.found);
      outcome.found.reset();
    }

    const PointPx position = outcome.found.value_or(expected + outcome.shift);
    track.motion.move_to(position - lead_step);
    if (dark_ && !outcome.found && outcome.others.empty()) {
      schedule_.note_blank(frame_);
    }
    // A shift of the neighbours reaches it through the common drift.
    if (has_drift_estimate_ && outcome.shift.length() == 0) {
      loss.from_drift = track.motion.position() - drift_;
    }
    loss.displaced = !outcome.found && std::ranges::any_of(outcome.others, [&](PointPx other) {
      return other.within(intruder_regions * roi_px_, position) ||
             (loss.stray && other.within(roi_px_ / 4.0, *loss.stray));
    });
    if (outcome.found) {
      loss.find_in(frame_);
    }
    double clearance_px = BeadSearch::radius_regions * roi_px_;
    for (const PointPx other : outcome.others) {
      clearance_px = std::min(clearance_px, (other - position).length());
    }
    SearchSchedule::plan_next(loss, frame_, clearance_px, roi_px_);
  }

  void position(BeadTrack& track, Region& region, double slack_px) const {
    const PointPx target = track.motion.get_ahead(get_lead_frames());
    if (track.loss && track.ever_detected && track.loss->found_in < 0) {
      const bool gone = target.x < -1 || target.y < -1 || target.x > format_.width || target.y > format_.height;
      if (gone || track.loss->displaced || detected_.has_point_near(target, intruder_regions * roi_px_)) {
        region.left = region.top = -roi_px_;
        return;
      }
    }
    // Within the jitter the anchor only creeps; beyond it, it is dragged along.
    const double band_px = std::min(1.5 * track.motion.get_jitter_px(), roi_px_ / 12.0);
    const PointPx offset = target - track.anchor;
    constexpr double creep = 0.03;
    track.anchor += (offset.within(band_px, {}) ? creep : std::max(creep, 1 - band_px / offset.length())) * offset;
    region.left = position_region(region.left, track.anchor.x, roi_px_, format_.width, slack_px);
    region.top = position_region(region.top, track.anchor.y, roi_px_, format_.height, slack_px);
  }

  int roi_px_;
  ImageFormat format_;
  std::vector<BeadTrack> tracks_;
  std::vector<Region> regions_;
  std::vector<std::size_t> lost_;
  PointGrid detected_;  ///< the beads that are not lost; kept up only while some are
  std::int64_t frame_ = 0;
  std::int64_t observed_ = 0;
  std::uint64_t skipped_frames_ = 0;

  PointPx drift_;
  std::vector<GlobalShift> shifts_;  ///< those that the results have yet to show
  bool has_drift_estimate_ = false;
  bool dark_ = false;  ///< no bead is seen
  std::array<std::vector<double>, 2> votes_;

  std::vector<PointPx> anchors_;  ///< empty unless the sample may have moved
  bool sees_objects_ = false;     ///< since then
  std::int64_t relocated_in_ = 0;
  SampleLocator locator_;

  SearchSchedule schedule_;
  ReferenceFrames references_;
};

}  // namespace

std::unique_ptr<RegionFollower> make_region_follower(int roi_px, const ImageFormat& format) {
  validate_roi(roi_px);
  validate(format);
  return std::make_unique<Follower>(roi_px, format);
}

}  // namespace beadtrack
