#include "gui/model/recording_player.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace beadtrack {
namespace {

constexpr std::size_t remembered_frames = 8192;
constexpr double paused_rate_hz = 20;
constexpr double assumed_rate_hz = 100;
/// A time lapse plays faster than it was taken.
constexpr double slowest_play_hz = 2;

}  // namespace

RecordingPlayer::RecordingPlayer(RecordingName name)
    : name_(std::move(name)),
      frames_(name_.open()),
      image_(frames_->format()),
      position_{.frames = frames_->get_frame_count()},
      grabbed_(remembered_frames) {
  const std::uint64_t last = position_.frames - 1;
  if (const double duration_s = frames_->get_time_s(last).value_or(0); duration_s > 0) {
    has_times_ = true;
    rate_hz_ = static_cast<double>(last) / duration_s;
  }
}

void RecordingPlayer::seek(std::uint64_t index) {
  const std::scoped_lock lock(mutex_);
  position_.index = std::min(index, position_.frames - 1);
  seek_requested_ = true;
  position_changed_.notify_all();
}

void RecordingPlayer::play(bool playing) {
  const std::scoped_lock lock(mutex_);
  position_.playing = playing;
  if (playing && position_.index + 1 == position_.frames) {
    position_.index = 0;
    seek_requested_ = true;
  }
}

PlayerPosition RecordingPlayer::get_position() const {
  const std::scoped_lock lock(mutex_);
  return position_;
}

PlayerPosition RecordingPlayer::get_motor_position(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  return grabbed_[id % remembered_frames];
}

CameraState RecordingPlayer::get_state() const {
  const std::scoped_lock lock(mutex_);
  return {.format = image_.format(),
          .exposure_s = exposure_s_,
          .rate_hz = rate_hz_.value_or(NAN),
          .gain_db = NAN,
          .pixel_format = std::string(get_name(image_.format().type)),
          .paced = false};
}

void RecordingPlayer::configure(const CameraSettings& settings) {
  const std::scoped_lock lock(mutex_);
  if (settings.exposure_s) {
    exposure_s_ = *settings.exposure_s > 0 ? *settings.exposure_s : NAN;
  }
  if (settings.rate_hz && !has_times_) {
    rate_hz_ = settings.rate_hz > 0.0 ? settings.rate_hz : std::nullopt;
  }
}

void RecordingPlayer::start() {
  const std::scoped_lock lock(mutex_);
  next_id_ = 0;
  seek_requested_ = true;
}

std::optional<GrabbedFrame> RecordingPlayer::grab(std::byte* pixels, std::chrono::microseconds timeout) {
  std::unique_lock lock(mutex_);
  if (!position_changed_.wait_until(lock, std::min(next_frame_time_, Clock::now() + timeout),
                                    [this] { return seek_requested_; }) &&
      Clock::now() < next_frame_time_) {
    return std::nullopt;
  }
  if (std::exchange(seek_requested_, false)) {
    next_frame_time_ = Clock::now();
  } else if (position_.playing) {
    position_.index = std::min(position_.index + 1, position_.frames - 1);
    position_.playing = position_.index + 1 < position_.frames;
  }
  const double rate_hz = rate_hz_.value_or(assumed_rate_hz);
  const std::chrono::duration<double> period(1 /
                                             (position_.playing ? std::max(rate_hz, slowest_play_hz) : paused_rate_hz));
  next_frame_time_ = std::max(next_frame_time_ + std::chrono::duration_cast<Clock::duration>(period), Clock::now());
  const std::uint64_t index = position_.index;
  const double even_s = static_cast<double>(index) / rate_hz;
  position_.time_s = has_times_ ? frames_->get_time_s(index).value_or(even_s) : even_s;
  const std::uint64_t id = next_id_++;
  grabbed_[id % remembered_frames] = position_;
  lock.unlock();

  if (std::exchange(image_index_, std::nullopt) != index) {
    frames_->read(index, image_.data());
  }
  image_index_ = index;
  copy_pixels(image_.view(), pixels);
  return GrabbedFrame{.id = id, .time_s = static_cast<double>(id) / rate_hz};
}

std::uint64_t RecordingPlayer::get_first_unexposed_id() const {
  const std::scoped_lock lock(mutex_);
  return next_id_;
}

}  // namespace beadtrack
