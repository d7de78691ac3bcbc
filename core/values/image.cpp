#include "core/image.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.h"

namespace beadtrack {

std::string_view get_name(PixelType type) {
  constexpr std::array<std::string_view, 3> names{"uint8", "uint16", "float32"};
  return names.at(static_cast<std::size_t>(type));
}

ImageView ImageView::crop(int left, int top, int columns, int rows) const {
  const int x = std::max(left, 0);
  const int y = std::max(top, 0);
  const ImageFormat part{std::min(left + columns, width) - x, std::min(top + rows, height) - y, type};
  if (part.width <= 0 || part.height <= 0) {
    return {{0, 0, type}, nullptr};
  }
  return {part, address(x, y), pitch_bytes};
}

void validate(const ImageFormat& format) {
  if (format.type > PixelType::f32) {
    throw Error("pixel type {} is unknown", static_cast<int>(format.type));
  }
  if (std::min(format.width, format.height) < 1 || std::max(format.width, format.height) > max_frame_side_px) {
    throw Error("a frame of {} x {} px is not supported; each side must be 1 to {} px", format.width, format.height,
                max_frame_side_px);
  }
}

void validate(const ImageView& image) {
  validate(static_cast<const ImageFormat&>(image));
  if (image.data == nullptr) {
    throw Error("the image has no pixels (null pointer)");
  }
  if (image.pitch_bytes < image.row_bytes()) {
    throw Error("a row pitch of {} bytes is less than a row of {} {} pixels", image.pitch_bytes, image.width,
                get_name(image.type));
  }
}

void copy_pixels(const ImageView& image, std::byte* destination) {
  const std::size_t row_bytes = image.row_bytes();
  for (int y = 0; y < image.height; ++y) {
    std::memcpy(destination + y * row_bytes, image.address(0, y), row_bytes);
  }
}

std::vector<float> to_floats(const ImageView& image) {
  std::vector<float> values(image.pixel_count());
  with_pixel_type(image.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < image.height; ++y) {
      const std::byte* row = image.address(0, y);
      float* out = &values[static_cast<std::size_t>(y) * image.width];
      for (int x = 0; x < image.width; ++x) {
        out[x] = read_pixel<Pixel>(row, x);
      }
    }
  });
  return values;
}

}  // namespace beadtrack
