#include "devices/cameras/file_camera.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "devices/simulator/rig_clock.h"

namespace beadtrack {
namespace {

constexpr double default_rate_hz = 100;

class FileCamera final : public Camera {
 public:
  FileCamera(std::unique_ptr<FrameSource> frames, bool paced, StampedCounter counter)
      : frames_(std::move(frames)),
        counter_(counter),
        clock_(paced),
        image_(frames_->format()),
        crop_{0, 0, image_.format().width, image_.format().height} {
    validate(counter, image_.format());
    const std::uint64_t last = frames_->get_frame_count() - 1;
    const double duration_s = frames_->get_time_s(last).value_or(0);
    file_times_ = duration_s > 0;
    rate_hz_ = file_times_ ? static_cast<double>(last) / duration_s : default_rate_hz;
  }

  [[nodiscard]] std::string get_description() const override { return frames_->get_path().string(); }

  [[nodiscard]] CameraState get_state() const override {
    return {.format = {crop_.width, crop_.height, image_.format().type},
            .left = crop_.left,
            .top = crop_.top,
            .exposure_s = NAN,
            .rate_hz = rate_hz_,
            .gain_db = NAN,
            .pixel_format = std::string(get_name(image_.format().type)),
            .paced = clock_.is_paced()};
  }

  void configure(const CameraSettings& requested) override {
    require_stopped(running_);
    if (requested.exposure_s || requested.gain_db || requested.pixel_format) {
      throw Error("{}: a recording's exposure, gain and pixel format cannot be set", get_description());
    }
    validate(requested, image_.format().width, image_.format().height);
    file_times_ = file_times_ && !requested.rate_hz;
    rate_hz_ = requested.rate_hz.value_or(rate_hz_);
    crop_ = requested.crop.value_or(crop_);
  }

  void start() override {
    require_stopped(running_);
    sequence_ = FrameSequence(counter_.get_range());
    start_s_ = clock_.get_now_s();
    next_index_ = 0;
    next_id_ = 0;
    time_s_ = 0;
    running_ = true;
  }

  void stop() override { running_ = false; }

  std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds timeout) override {
    require_running(running_);
    if (is_ended() || !clock_.wait_for_frame(start_s_ + get_time(next_index_), timeout)) {
      return std::nullopt;
    }
    frames_->read(next_index_, image_.data());
    std::uint64_t id = next_index_;
    if (counter_.bytes > 0) {
      const PixelType type = image_.format().type;
      id = sequence_.add(counter_.take(image_.data(), 8 * get_bytes_per_pixel(type), type, image_.data()), {}).id;
    }
    copy_pixels(image_.view().crop(crop_.left, crop_.top, crop_.width, crop_.height), pixels);
    time_s_ = std::max(time_s_, get_time(file_times_ ? next_index_ : id));
    // The first and the last frame are never missing.
    do {
      ++next_index_;
    } while (!is_ended() && frames_->is_missing(next_index_));
    next_id_ = id + 1;
    return GrabbedFrame{.id = id, .time_s = time_s_};
  }

  [[nodiscard]] bool is_ended() const override { return next_index_ == frames_->get_frame_count(); }
  [[nodiscard]] std::uint64_t get_first_unexposed_id() const override { return next_id_; }

 private:
  [[nodiscard]] double get_time(std::uint64_t index) const {
    const double even_s = static_cast<double>(index) / rate_hz_;
    return file_times_ ? frames_->get_time_s(index).value_or(even_s) : even_s;
  }

  std::unique_ptr<FrameSource> frames_;
  StampedCounter counter_;
  RigClock clock_;
  Image image_;
  Crop crop_;
  bool file_times_ = false;
  double rate_hz_ = 0;

  bool running_ = false;
  FrameSequence sequence_{counter_.get_range()};
  double start_s_ = 0;
  double time_s_ = 0;
  std::uint64_t next_index_ = 0;
  std::atomic<std::uint64_t> next_id_ = 0;
};

}  // namespace

std::shared_ptr<Camera> make_file_camera(std::unique_ptr<FrameSource> frames, bool paced, StampedCounter counter) {
  return std::make_shared<FileCamera>(std::move(frames), paced, counter);
}

}  // namespace beadtrack
