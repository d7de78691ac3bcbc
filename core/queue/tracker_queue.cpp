#include "core/queue/tracker_queue.h"

#include <algorithm>

#include "core/error.h"
#include "core/queue/frame_work.h"
#include "core/spin.h"

namespace beadtrack {
namespace {

/// About what a GPU needs for a lone frame.
constexpr std::chrono::microseconds max_spin{150};
/// Longer timeouts would overflow the clock.
constexpr std::chrono::microseconds max_timeout = std::chrono::hours(24 * 365);

}  // namespace

TrackerQueue::TrackerQueue(TrackerSettings settings, std::unique_ptr<Backend> backend, BackendFactory fallback,
                           std::vector<std::string> notices)
    : settings_(std::move(settings)),
      copiers_(backend->get_traits().copy_threads),
      dispatcher_(
          std::move(backend), std::move(fallback), [this](std::span<FrameWork* const> frames) { mark_done(frames); },
          std::move(notices)) {}

bool TrackerQueue::submit(const Frame& frame, std::span<const Region> regions) {
  dispatcher_.throw_if_failed();
  auto current = snapshot();
  validate(frame, regions, *current);
  if (regions.empty()) {
    const Lock lock(mutex_);
    ++counters_.frames_accepted;
    ++counters_.frames_fetched;
    return true;
  }
  const bool missing = frame.image.data == nullptr;
  const bool in_place = !missing && dispatcher_.get_backend().reads_in_place(frame) && frame.owner;
  FrameWork* work = reserve();
  if (work == nullptr) {
    return false;
  }
  try {
    work->frame = frame;
    work->snapshot = std::move(current);
    work->regions.assign(regions.begin(), regions.end());
    work->measurements.resize(regions.size());
    if (missing) {
      work->frame.owner.reset();
      Slice{work, 0, regions.size()}.set_missing();
    } else {
      make_jobs(*work, settings_.roi_px);
      if (!in_place) {
        copy_regions(*work, dispatcher_.get_backend(), copiers_);
      }
    }
  } catch (...) {
    work->frame.owner.reset();
    work->snapshot.reset();
    const Lock lock(mutex_);
    recycle(work);
    throw;
  }
  {
    const Lock lock(mutex_);
    queue_.push_back(work);
    ++entered_;
    ++counters_.frames_accepted;
    counters_.regions_accepted += regions.size();
  }
  if (missing) {
    mark_done({&work, 1});
  } else {
    dispatcher_.add(*work);
  }
  return true;
}

FrameWork* TrackerQueue::reserve() {
  Lock lock(mutex_);
  const auto has_capacity = [this] {
    return !free_list_.empty() || std::ssize(store_) < settings_.queue_capacity_frames;
  };
  if (settings_.when_full == WhenFull::refuse && !has_capacity()) {
    ++counters_.frames_refused;
    return nullptr;
  }
  slot_available_.wait(lock, has_capacity);
  if (free_list_.empty()) {
    return &store_.emplace_back();
  }
  FrameWork* work = free_list_.back();
  free_list_.pop_back();
  return work;
}

void TrackerQueue::recycle(FrameWork* work) {
  work->done = false;
  free_list_.push_back(work);
  slot_available_.notify_one();
}

void TrackerQueue::mark_done(std::span<FrameWork* const> frames) {
  Lock lock(mutex_);
  for (FrameWork* work : frames) {
    work->done = true;
  }
  std::uint64_t ready = ready_;
  while (ready < entered_ && queue_[ready - left_]->done) {
    ++ready;
  }
  const bool advanced = ready_.exchange(ready) != ready;
  lock.unlock();
  if (advanced) {
    has_results_.notify_all();
  }
}

void TrackerQueue::await_briefly(std::uint64_t frames, std::chrono::microseconds limit) {
  if (dispatcher_.is_asynchronous() && limit.count() > 0 && ready_ <= frames && entered_ > frames) {
    dispatcher_.assist_dispatch();
    spin_until(std::min(limit, max_spin), [&] { return ready_ > frames; });
  }
}

std::size_t TrackerQueue::fetch(std::span<Result> results, std::chrono::microseconds timeout) {
  if (results.empty()) {
    return 0;
  }
  const auto deadline = std::chrono::steady_clock::now() + std::clamp(timeout, {}, max_timeout);
  await_briefly(left_, timeout);
  while (true) {
    if (const std::size_t count = take_ready(results); count > 0) {
      return count;
    }
    dispatcher_.throw_if_failed();
    Lock lock(mutex_);
    if (timeout.count() <= 0 || !has_results_.wait_until(lock, deadline, [this] { return ready_ > left_; })) {
      return 0;
    }
  }
}

std::size_t TrackerQueue::take_ready(std::span<Result> results) {
  const Lock taking(take_mutex_);
  if (ready_ == left_) {
    return 0;
  }
  Lock lock(mutex_);
  const std::uint64_t frames = std::min<std::uint64_t>(ready_ - left_, results.size());
  taking_.assign(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(frames));
  lock.unlock();

  std::size_t count = 0;
  std::size_t emptied = 0;
  for (FrameWork* work : taking_) {
    const std::size_t part = std::min(work->regions.size() - taken_of_first_, results.size() - count);
    write_results(*work, taken_of_first_, results.subspan(count, part));
    watch_gain_map(std::span(work->measurements).subspan(taken_of_first_, part));
    count += part;
    taken_of_first_ += part;
    if (taken_of_first_ < work->regions.size()) {
      break;
    }
    work->snapshot.reset();
    taken_of_first_ = 0;
    ++emptied;
  }

  lock.lock();
  for (std::size_t i = 0; i < emptied; ++i) {
    recycle(queue_.front());
    queue_.pop_front();
  }
  left_ += emptied;
  counters_.frames_fetched += emptied;
  counters_.regions_fetched += count;
  return count;
}

void TrackerQueue::watch_gain_map(std::span<const Measurement> measurements) {
  if (gain_map_watched_ &&
      4 * std::ranges::count_if(measurements, &Measurement::gain_map_stale) > std::ssize(measurements)) {
    gain_map_watched_ = false;
    gain_map_stale_ = true;
  }
}

void TrackerQueue::flush() {
  const std::uint64_t frames = entered_;
  if (frames > 0) {
    await_briefly(frames - 1, max_spin);
    Lock lock(mutex_);
    has_results_.wait(lock, [&] { return ready_ >= frames; });
  }
  dispatcher_.throw_if_failed();
}

TrackerCounters TrackerQueue::counters() const {
  const Lock lock(mutex_);
  return counters_;
}

std::shared_ptr<const Snapshot> TrackerQueue::snapshot() const {
  const Lock lock(mutex_);
  return snapshot_;
}

std::shared_ptr<const std::vector<float>> TrackerQueue::weights_in_force() const {
  if (user_weights_.empty() && min_radius_px_ == 0) {
    return nullptr;
  }
  return std::make_shared<std::vector<float>>(mask_core(user_weights_, settings_.roi_px, min_radius_px_));
}

template <class Change>
void TrackerQueue::replace(const Change& change) {
  const Lock replacing(replace_mutex_);
  const auto previous = snapshot();
  auto next = std::make_shared<Snapshot>(*previous);
  change(*next);
  next->uploaded = dispatcher_.get_backend().upload(*next, *previous);
  const Lock lock(mutex_);
  snapshot_ = std::move(next);
}

void TrackerQueue::set_tables(const LookupTables* tables) {
  std::shared_ptr<const PackedTables> packed;
  if (tables != nullptr && !tables->beads.empty()) {
    if (tables->roi_px != settings_.roi_px) {
      throw Error("the lookup tables are for regions of {} px, but the tracker's are {} px", tables->roi_px,
                  settings_.roi_px);
    }
    packed = std::make_shared<PackedTables>(*tables);
  }
  replace([&](Snapshot& next) {
    min_radius_px_ = packed ? tables->min_radius_px : 0;
    gain_map_watched_ = packed && tables->gain_map;
    next.tables = std::move(packed);
    next.radial_weights = weights_in_force();
  });
}

void TrackerQueue::set_calibration(std::shared_ptr<const PixelCalibration> calibration) {
  replace([&](Snapshot& next) { next.calibration = std::move(calibration); });
}

void TrackerQueue::set_radial_weights(std::span<const float> weights) {
  replace([&](Snapshot& next) {
    user_weights_ = weights.empty() ? std::vector<float>() : resample_radial_weights(weights, settings_.roi_px);
    next.radial_weights = weights_in_force();
  });
}

std::shared_ptr<std::byte> TrackerQueue::allocate_frame(std::size_t bytes) {
  return dispatcher_.get_backend().allocate(bytes);
}

std::shared_ptr<void> TrackerQueue::register_memory(std::span<std::byte> memory) {
  if (memory.empty()) {
    throw Error("register_memory: the memory has 0 bytes");
  }
  return dispatcher_.get_backend().register_memory(memory);
}

std::string TrackerQueue::description() const { return dispatcher_.get_backend().get_traits().description; }

std::vector<std::string> TrackerQueue::take_notices() {
  std::vector<std::string> notices = dispatcher_.take_notices();
  if (gain_map_stale_.exchange(false)) {
    notices.emplace_back(
        "the gain map of the lookup tables is stale, and is left out where it does harm: the dust, the crop or the "
        "flat field has changed since the focus stack; a new one restores the precision");
  }
  return notices;
}

}  // namespace beadtrack
