#include "devices/cameras/stamped_counter.h"

#include "core/require_range.h"

namespace beadtrack {

IdRange StampedCounter::get_range() const { return {0, bytes < 8 ? (1ULL << 8 * bytes) - 1 : ~0ULL}; }

std::uint64_t StampedCounter::take(const std::byte* sent, int sent_bits_per_pixel, PixelType type,
                                   std::byte* pixels) const {
  std::uint64_t count = 0;
  for (int i = 0; i < bytes; ++i) {
    count = count << 8 | std::to_integer<std::uint64_t>(sent[big_endian ? i : bytes - 1 - i]);
  }
  const int covered = (8 * bytes + sent_bits_per_pixel - 1) / sent_bits_per_pixel;
  const int size = get_bytes_per_pixel(type);
  for (int x = 0; x < covered; ++x) {
    std::memcpy(pixels + x * size, pixels + covered * size, size);
  }
  return count;
}

void validate(const StampedCounter& counter, const ImageFormat& format) {
  require_range("counter", counter.bytes, 0, 8);
  if (format.pixel_count() <= static_cast<std::size_t>(counter.bytes)) {
    throw Error("a frame of {} pixels is too small for a counter of {} bytes", format.pixel_count(), counter.bytes);
  }
}

}  // namespace beadtrack
