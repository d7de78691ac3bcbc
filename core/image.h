#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "core/pixel_type.h"

namespace beadtrack {

inline constexpr int max_frame_side_px = 32768;

/// "uint8", "uint16" or "float32".
std::string_view get_name(PixelType type);

struct ImageFormat {
  int width = 0;
  int height = 0;
  PixelType type = PixelType::u8;

  [[nodiscard]] std::size_t row_bytes() const { return static_cast<std::size_t>(width) * get_bytes_per_pixel(type); }
  [[nodiscard]] std::size_t bytes() const { return row_bytes() * height; }
  [[nodiscard]] std::size_t pixel_count() const { return static_cast<std::size_t>(width) * height; }
  bool operator==(const ImageFormat&) const = default;
};

/// Borrowed pixels, in rows `pitch_bytes` apart.
struct ImageView : ImageFormat {
  const std::byte* data = nullptr;
  std::size_t pitch_bytes = 0;

  ImageView() = default;
  /// A pitch of zero means rows without padding.
  ImageView(const ImageFormat& format, const void* pixels, std::size_t pitch = 0)
      : ImageFormat(format),
        data(static_cast<const std::byte*>(pixels)),
        pitch_bytes(pitch != 0 ? pitch : format.row_bytes()) {}

  [[nodiscard]] const std::byte* address(int x, int y) const {
    return data + y * pitch_bytes + static_cast<std::size_t>(x) * get_bytes_per_pixel(type);
  }
  /// The part of the given rectangle that lies inside the image; it may be empty.
  [[nodiscard]] ImageView crop(int left, int top, int columns, int rows) const;
};

/// Throws unless the size is within the limits.
void validate(const ImageFormat& format);
/// Also checks the pointer and the pitch.
void validate(const ImageView& image);

/// Copies to rows without padding.
void copy_pixels(const ImageView& image, std::byte* destination);

/// Owned pixels, in rows without padding.
class Image {
 public:
  Image() = default;
  explicit Image(const ImageFormat& format) : format_(format), bytes_(format.bytes()) {}
  explicit Image(const ImageView& view) : Image(static_cast<const ImageFormat&>(view)) { copy_pixels(view, data()); }

  [[nodiscard]] const ImageFormat& format() const { return format_; }
  [[nodiscard]] ImageView view() const { return {format_, bytes_.data()}; }
  [[nodiscard]] std::byte* data() { return bytes_.data(); }
  template <class Pixel>
  [[nodiscard]] Pixel* pixels() {
    return reinterpret_cast<Pixel*>(bytes_.data());
  }

 private:
  ImageFormat format_;
  std::vector<std::byte> bytes_;
};

/// Row by row, without padding.
std::vector<float> to_floats(const ImageView& image);

}  // namespace beadtrack
