#pragma once

#include <initializer_list>

#include "devices/camera.h"
#include "tests/io/file_test.h"

namespace beadtrack {

/// The next frame, which must come.
inline GrabbedFrame grab_into(Camera& camera, Image& image) {
  if (image.format() != camera.get_state().format) {
    image = Image(camera.get_state().format);
  }
  return camera.grab(image.data(), std::chrono::seconds(30)).value();
}

inline std::vector<std::byte> get_bytes_of(std::initializer_list<int> values) {
  std::vector<std::byte> bytes;
  for (const int value : values) {
    bytes.push_back(static_cast<std::byte>(value));
  }
  return bytes;
}

}  // namespace beadtrack
