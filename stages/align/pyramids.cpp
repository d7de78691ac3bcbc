#include "stages/align/pyramids.h"

#include <cmath>

namespace beadtrack {
namespace {

bool is_dense(const ImageView& image) { return image.pitch_bytes == image.row_bytes(); }

/// How many images from the first on lie back to back.
std::size_t run_length(std::span<const ImageView> images) {
  std::size_t count = 1;
  while (count < images.size() && is_dense(images[0]) && is_dense(images[count]) &&
         images[count].type == images[0].type && images[count].data == images[count - 1].data + images[0].bytes()) {
    ++count;
  }
  return count;
}

}  // namespace

Pyramids::Pyramids(Compute& compute, const AlignLayout& layout, std::size_t capacity)
    : compute_(compute), layout_(layout), floats_(compute, capacity * layout.pyramid_floats) {
  // The borders stay NaN from here on.
  floats_.upload(std::vector<float>(layout.pyramid_floats, NAN));
  for (std::size_t done = layout.pyramid_floats; done < floats_.size(); done *= 2) {
    compute.copy(floats_.data() + done, floats_.data(), std::min(done, floats_.size() - done) * sizeof(float));
  }
}

std::vector<LoadTask::Job> Pyramids::get_stage(std::span<const ImageView> images, const float* mask,
                                               Buffer<std::byte>& raw) {
  std::vector<LoadTask::Job> jobs;
  std::size_t used = 0;
  for (std::span<const ImageView> remaining = images; !remaining.empty();) {
    const std::size_t count = run_length(remaining);
    ImageView start = remaining[0];
    if (!compute_.reaches(start.data)) {
      if (raw.size() == 0) {
        raw = Buffer<std::byte>(compute_, remaining.size() * start.pixel_count() * sizeof(float));
      }
      const Image packed = is_dense(start) ? Image() : Image(start);
      compute_.copy(raw.data() + used, is_dense(start) ? start.data : packed.view().data, count * start.bytes());
      start = ImageView(start, raw.data() + used);
      used += count * start.bytes();
    }
    for (std::size_t i = 0; i < count; ++i) {
      jobs.push_back({start.data + i * start.bytes(), start.pitch_bytes, start.type, mask});
    }
    remaining = remaining.subspan(count);
  }
  return jobs;
}

std::vector<bool> Pyramids::load(std::span<const ImageView> images, const float* mask, std::size_t first) {
  const std::size_t size = layout_.pyramid_floats;
  float* pyramids = floats_.data() + first * size;
  const Level& full = layout_.levels[0];
  const std::size_t bands = full.bands.count;
  Buffer<std::byte> raw;
  const Buffer<LoadTask::Job> sources(compute_, get_stage(images, mask, raw));
  const Buffer<LoadTask::Range> ranges(compute_, images.size() * bands);
  launch(compute_, ranges.size(), LoadTask{sources.data(), pyramids, size, full, ranges.data()});

  const std::vector<LoadTask::Range> parts = ranges.download();
  std::vector<StandardiseTask::Job> jobs;
  std::vector<bool> varied;
  for (std::size_t image = 0; image < images.size(); ++image) {
    double count = 0;
    double sum = 0;
    float lowest = INFINITY;
    float highest = -INFINITY;
    for (const LoadTask::Range& part : std::span(parts).subspan(image * bands, bands)) {
      count += part.count;
      sum += part.sum;
      lowest = std::min(lowest, part.lowest);
      highest = std::max(highest, part.highest);
    }
    const StandardiseTask::Job job{static_cast<float>(sum / count), 1 / (highest - lowest)};
    varied.push_back(std::isfinite(job.mean) && std::isfinite(job.scale));
    jobs.push_back(varied.back() ? job : StandardiseTask::Job{0, 0});
  }
  const Buffer<StandardiseTask::Job> scales(compute_, jobs);
  launch(compute_, ranges.size(), StandardiseTask{scales.data(), pyramids, size, full});
  for (std::size_t level = 1; level < layout_.levels.size(); ++level) {
    const Level& to = layout_.levels[level];
    launch(compute_, images.size() * to.bands.count, HalveTask{pyramids, size, layout_.levels[level - 1], to});
  }
  return varied;
}

}  // namespace beadtrack
