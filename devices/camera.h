#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/image.h"

namespace beadtrack {

/// In pixels of the full sensor.
struct Crop {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  bool operator==(const Crop&) const = default;
};

/// What is left empty stays as the camera has it.
struct CameraSettings {
  std::optional<double> exposure_s{};
  std::optional<double> rate_hz{};
  std::optional<double> gain_db{};
  std::optional<Crop> crop{};
  std::optional<std::string> pixel_format{};  ///< a GenICam name, such as "Mono8" or "Mono12p"
};

/// Throws for values that no camera with a sensor of this size can take.
void validate(const CameraSettings& settings, int sensor_width, int sensor_height);

/// What the camera does, which may be a rounded form of what was asked. NaN where it cannot tell.
struct CameraState {
  ImageFormat format{};  ///< of the grabbed pixels, which are never packed
  int left = 0;          ///< where the first pixel lies on the full sensor
  int top = 0;
  double exposure_s = 0;
  double rate_hz = 0;
  double gain_db = 0;
  std::string pixel_format{};
  /// If false, frames come as fast as they are grabbed and none is lost by waiting.
  bool paced = true;
};

struct GrabbedFrame {
  /// Rises from 0 at the first frame after `start`, and never wraps. Ids that are skipped are frames that were lost.
  std::uint64_t id = 0;
  /// After the first frame, by the camera's clock. It never falls.
  double time_s = 0;
  /// If false, the pixels mean nothing.
  bool complete = true;
};

/// One thread at a time, except that any thread may call `get_first_unexposed_id` between `start` and `stop`.
class Camera {
 public:
  Camera() = default;
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;
  virtual ~Camera() = default;

  [[nodiscard]] virtual std::string get_description() const = 0;
  [[nodiscard]] virtual CameraState get_state() const = 0;
  /// Only while stopped. Throws for what the camera cannot do.
  virtual void configure(const CameraSettings& settings) = 0;

  virtual void start() = 0;
  /// Discards the frames that were not grabbed. Harmless when stopped.
  virtual void stop() = 0;

  /// Waits for the next frame and fills `state().format.bytes()` bytes, in rows without padding. Empty after
  /// `timeout`, and at once if `ended`. Throws if the camera has failed or is stopped.
  virtual std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds timeout) = 0;
  /// Whether the last frame of a recording has been grabbed.
  [[nodiscard]] virtual bool is_ended() const { return false; }

  /// Frames from this id on are exposed wholly after this call. Earlier ones may show a stage where it was before.
  [[nodiscard]] virtual std::uint64_t get_first_unexposed_id() const = 0;

 protected:
  void require_running(bool running) const;
  void require_stopped(bool running) const;
};

}  // namespace beadtrack
