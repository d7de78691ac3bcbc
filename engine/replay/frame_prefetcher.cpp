#include "engine/replay/frame_prefetcher.h"

#include <algorithm>

namespace beadtrack {
namespace {

constexpr std::size_t batch_bytes = 1 << 19;
constexpr std::size_t max_frames_per_batch = 64;
constexpr std::size_t batches_ahead = 3;

}  // namespace

FramePrefetcher::FramePrefetcher(FrameSource& source, std::uint64_t first, std::uint64_t end, QueuedTracker& tracker,
                                 int max_in_flight)
    : source_(source),
      next_number_(first),
      frames_per_batch_(std::clamp<std::size_t>(batch_bytes / source.format().bytes(), 1, max_frames_per_batch)) {
  if (source.view(first).data != nullptr) {
    return;
  }
  const auto count_batches = [&](std::uint64_t frames) { return (frames + frames_per_batch_ - 1) / frames_per_batch_; };
  for (auto count = std::min(count_batches(max_in_flight) + batches_ahead, count_batches(end - first)); count > 0;
       --count) {
    free_buffers_->push(tracker.allocate_frame(frames_per_batch_ * source.format().bytes()));
  }
  reader_ = std::jthread([this, first, end](const std::stop_token& stop) { read_batches(stop, first, end); });
}

SourceFrame FramePrefetcher::read_next() {
  const std::uint64_t number = next_number_++;
  if (!reader_.joinable()) {
    return {.info = {.number = number, .time_s = source_.get_time_s(number).value_or(not_measured)},
            .image = source_.view(number),
            .owner = free_buffers_};  // any owner makes the tracker read in place
  }
  if (index_in_batch_ == batch_.times_s.size()) {
    batch_ = {};
    std::optional<Batch> next = batches_.pop(no_deadline);
    if (!next) {
      std::rethrow_exception(failure_);
    }
    batch_ = std::move(*next);
    index_in_batch_ = 0;
  }
  std::byte* pixels = batch_.pixels.get() + index_in_batch_ * source_.format().bytes();
  return {.info = {.number = number, .time_s = batch_.times_s[index_in_batch_++]},
          .image = source_.is_missing(number) ? ImageView() : ImageView(source_.format(), pixels),
          .owner = batch_.pixels,
          .writable_pixels = pixels};
}

void FramePrefetcher::read_batches(const std::stop_token& stop, std::uint64_t first, std::uint64_t end) {
  try {
    while (first < end && !stop.stop_requested()) {
      const std::optional<Buffer> buffer = free_buffers_->pop(no_deadline);
      if (!buffer) {
        return;
      }
      Batch batch{{buffer->get(), [pool = free_buffers_, memory = *buffer](std::byte*) { pool->push(memory); }}, {}};
      for (; batch.times_s.size() < frames_per_batch_ && first < end; ++first) {
        source_.read(first, buffer->get() + batch.times_s.size() * source_.format().bytes());
        batch.times_s.push_back(source_.get_time_s(first).value_or(not_measured));
      }
      batches_.push(std::move(batch));
    }
  } catch (...) {
    failure_ = std::current_exception();
    batches_.close();
  }
}

}  // namespace beadtrack
