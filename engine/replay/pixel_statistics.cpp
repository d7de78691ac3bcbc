#include "engine/pixel_statistics.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace beadtrack {
namespace {

template <class Pixel>
void add_row(PixelStatistics& statistics, const std::byte* row, int width) {
  std::conditional_t<std::is_integral_v<Pixel>, std::uint64_t, double> sum = 0;
  Pixel lowest = std::numeric_limits<Pixel>::max();
  Pixel highest = std::numeric_limits<Pixel>::lowest();
  int count = 0;
  for (int x = 0; x < width; ++x) {
    const auto pixel = read_pixel<Pixel>(row, x);
    if (std::isfinite(pixel)) {
      sum += pixel;
      lowest = std::min(lowest, pixel);
      highest = std::max(highest, pixel);
      ++count;
    }
  }
  if (count > 0) {
    statistics.count += count;
    statistics.sum += sum;
    statistics.lowest = std::min<double>(statistics.lowest, lowest);
    statistics.highest = std::max<double>(statistics.highest, highest);
  }
}

bool is_all_grey(const std::vector<std::byte>& rgb, std::size_t sample_bytes) {
  for (std::size_t at = 0; at < rgb.size(); at += 3 * sample_bytes) {
    if (std::memcmp(&rgb[at], &rgb[at + sample_bytes], 2 * sample_bytes) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

void PixelStatistics::add(const ImageView& image) {
  with_pixel_type(image.type, [&](auto zero) {
    for (int y = 0; y < image.height; ++y) {
      add_row<decltype(zero)>(*this, image.address(0, y), image.width);
    }
  });
}

RecordingStatistics measure_frames(FrameSource& source, const FrameRange& range, const ProgressCallback& progress) {
  ImageFormat samples = source.format();
  samples.width *= source.is_colour() ? 3 : 1;
  std::vector<std::byte> frame(samples.bytes());
  RecordingStatistics statistics;
  for (std::uint64_t i = 0, count = range.count_frames_in(source); i < count; ++i) {
    if (source.is_colour()) {
      source.read_rgb(range.first + i, frame.data());
      statistics.colour = statistics.colour || !is_all_grey(frame, get_bytes_per_pixel(samples.type));
    } else {
      source.read(range.first + i, frame.data());
    }
    statistics.samples.add({samples, frame.data()});
    report_progress(progress, i + 1, count);
  }
  if (source.is_colour() && !statistics.colour) {
    statistics.samples.count /= 3;
    statistics.samples.sum /= 3;
  }
  return statistics;
}

}  // namespace beadtrack
