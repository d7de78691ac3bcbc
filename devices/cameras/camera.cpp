#include "devices/camera.h"

#include "core/require_range.h"

namespace beadtrack {

void validate(const CameraSettings& settings, int sensor_width, int sensor_height) {
  require_range("exposure_s", settings.exposure_s.value_or(1), 1e-7, 1000);
  require_range("rate_hz", settings.rate_hz.value_or(1), 1e-3, 1e7);
  require_range("gain_db", settings.gain_db.value_or(0), -100, 100);
  if (const auto& crop = settings.crop) {
    require_range("the crop's width", crop->width, 1, sensor_width);
    require_range("the crop's height", crop->height, 1, sensor_height);
    require_range("the crop's left", crop->left, 0, sensor_width - crop->width);
    require_range("the crop's top", crop->top, 0, sensor_height - crop->height);
  }
}

void Camera::require_running(bool running) const {
  if (!running) {
    throw Error("{}: the camera is stopped", get_description());
  }
}

void Camera::require_stopped(bool running) const {
  if (running) {
    throw Error("{}: the camera must be stopped first", get_description());
  }
}

}  // namespace beadtrack
