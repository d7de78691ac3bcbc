#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/image.h"
#include "engine/follow/region_follower.h"

namespace beadtrack {

/// Keeps copies of a few recent frames, in which a search can see how a bead's neighbourhood was before it was lost.
class ReferenceFrames {
 public:
  explicit ReferenceFrames(const ImageFormat& format)
      : gap_frames_(std::max(2 * RegionFollower::lag_frames, static_cast<int>(format.bytes() / bytes_per_frame))) {}

  /// Whether some bead has no reference, or has moved since.
  void set_requested(bool requested) { requested_ = requested; }

  /// Copies the frame if one is scheduled, or if it `must`.
  void offer(const ImageView& frame, std::int64_t number, bool must) {
    const bool is_due = copies_.empty() || (requested_ && number - last_number_ >= gap_frames_);
    if (!must && (!is_due || pending_)) {
      return;
    }
    pending_.reset();
    const auto unused = std::ranges::find_if(copies_, [](const auto& image) { return image.use_count() == 1; });
    if (unused != copies_.end()) {
      pending_ = *unused;
      copy_pixels(frame, pending_->data());
    } else if (copies_.size() < max_copies) {
      pending_ = copies_.emplace_back(std::make_shared<Image>(frame));
    }
    last_number_ = number;
  }

  /// The copy of the frame whose results are in, or null. It becomes the reference of every bead that was seen.
  std::shared_ptr<const Image> take(std::int64_t number) {
    return number == last_number_ ? std::exchange(pending_, nullptr) : nullptr;
  }

 private:
  /// Frames are copied no more often than this allows, on average.
  static constexpr std::size_t bytes_per_frame = 128 << 10;
  static constexpr std::size_t max_copies = 4;

  std::int64_t gap_frames_;
  std::vector<std::shared_ptr<Image>> copies_;
  std::shared_ptr<Image> pending_;  ///< the newest, until its results are in
  std::int64_t last_number_ = 0;
  bool requested_ = false;
};

}  // namespace beadtrack
