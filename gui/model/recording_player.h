#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "devices/camera.h"
#include "io/frame_source.h"

namespace beadtrack {

struct RecordingName {
  std::filesystem::path path{};
  std::string raw_layout{};
  FrameChoice choice{};

  [[nodiscard]] std::unique_ptr<FrameSource> open() const { return open_frames(path, raw_layout, choice); }
};

struct PlayerPosition {
  std::uint64_t index = 0;
  std::uint64_t frames = 0;
  double time_s = 0;
  bool playing = false;
};

/// A recording as a camera that can be wound to any frame, so that the live engine tracks whatever is on show. While
/// paused it repeats that frame. Any thread may call the functions that Camera does not have, and none of them waits.
class RecordingPlayer final : public Camera {
 public:
  explicit RecordingPlayer(RecordingName name);

  [[nodiscard]] const RecordingName& get_display_name() const { return name_; }
  [[nodiscard]] const std::string& get_truncation_warning() const { return frames_->get_truncation_warning(); }
  /// Zero if the file does not say.
  [[nodiscard]] double get_pixel_um() const { return frames_->get_geometry().pixel_x_um; }
  /// Whether the times are the file's own.
  [[nodiscard]] bool has_times() const { return has_times_; }

  void seek(std::uint64_t index);
  /// At the end, it starts again from the first frame.
  void play(bool playing);
  [[nodiscard]] PlayerPosition get_position() const;
  /// Where in the recording one of the recently grabbed frames lies.
  [[nodiscard]] PlayerPosition get_motor_position(std::uint64_t id) const;

  [[nodiscard]] std::string get_description() const override { return name_.path.string(); }
  /// Its rate is NaN until one is known; the file then plays, and is timed, as if at 100 Hz.
  [[nodiscard]] CameraState get_state() const override;
  /// Takes only the rate, and that only for a file without times. Any thread may call it at any time.
  void configure(const CameraSettings& settings) override;
  void start() override;
  void stop() override {}
  std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds timeout) override;
  [[nodiscard]] std::uint64_t get_first_unexposed_id() const override;

 private:
  using Clock = std::chrono::steady_clock;

  RecordingName name_;
  std::unique_ptr<FrameSource> frames_;
  bool has_times_ = false;

  Image image_;
  std::optional<std::uint64_t> image_index_;

  mutable std::mutex mutex_;
  std::condition_variable position_changed_;
  std::optional<double> rate_hz_;
  double exposure_s_ = NAN;  ///< as the user states it
  PlayerPosition position_;
  bool seek_requested_ = true;
  Clock::time_point next_frame_time_;
  std::uint64_t next_id_ = 0;
  std::vector<PlayerPosition> grabbed_;  ///< a ring, by id
};

}  // namespace beadtrack
