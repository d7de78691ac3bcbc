#include "acquire/capture_queue.h"

#include <algorithm>
#include <utility>

namespace beadtrack {
namespace {

/// How long a silent camera may delay stopping.
constexpr std::chrono::milliseconds grab_timeout(100);
constexpr std::size_t max_readings = 100'000;

double get_max_silence_s(const CameraState& camera) { return 1 + (camera.rate_hz > 0 ? 10 / camera.rate_hz : 0); }

}  // namespace

CaptureQueue::CaptureQueue(Devices devices, std::vector<std::shared_ptr<std::byte>> buffers)
    : devices_(std::move(devices)),
      paced_(devices_.camera->get_state().paced),
      max_silence_s_(get_max_silence_s(devices_.camera->get_state())),
      buffers_(std::move(buffers)),
      scratch_(devices_.camera->get_state().format.bytes()) {
  for (const auto& buffer : buffers_) {
    free_buffers_.push(buffer.get());
  }
}

CaptureQueue::~CaptureQueue() {
  if (thread_.joinable()) {
    thread_.request_stop();
    free_buffers_.close();
    thread_.join();
    try {
      devices_.camera->stop();
    } catch (const std::exception&) {
      // A camera that has gone away needs no stopping.
    }
  }
  queue_.clear();
}

void CaptureQueue::start() {
  std::call_once(started_, [this] {
    devices_.camera->start();
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  });
}

void CaptureQueue::run(const std::stop_token& stop) {
  std::string failure;
  try {
    while (!stop.stop_requested() && !devices_.camera->is_ended()) {
      grab_one();
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = failure;
  ended_ = woken_ = true;
  changed_.notify_all();
}

std::shared_ptr<std::byte> CaptureQueue::borrow_buffer() {
  const std::optional<std::byte*> buffer = free_buffers_.pop(paced_ ? no_wait : no_deadline);
  if (!buffer) {
    return nullptr;
  }
  return {*buffer, [this](std::byte* returned) { free_buffers_.push(returned); }};
}

/// A frame arrives some time after its exposure. It gets the first reading that was taken after that began.
const CaptureQueue::StageReading& CaptureQueue::get_reading(std::uint64_t frame_id) {
  StageReading& now = readings_.emplace_back();
  now.first_fresh_id = devices_.camera->get_first_unexposed_id();
  std::ranges::transform(devices_.stages, now.positions.begin(),
                         [](const auto& stage) { return stage ? stage->get_position() : not_measured; });
  while (readings_.size() > 1 && (readings_.front().first_fresh_id <= frame_id || readings_.size() > max_readings)) {
    readings_.pop_front();
  }
  return readings_.front();
}

void CaptureQueue::grab_one() {
  auto buffer = borrow_buffer();
  const auto grabbed = devices_.camera->grab(buffer ? buffer.get() : scratch_.data(), grab_timeout);
  if (!grabbed) {
    const double before_s = std::exchange(silence_s_, silence_s_ + std::chrono::duration<double>(grab_timeout).count());
    if (before_s < max_silence_s_ && silence_s_ >= max_silence_s_) {
      const std::scoped_lock lock(mutex_);
      fell_silent_ = woken_ = true;
      changed_.notify_all();
    }
    return;
  }
  silence_s_ = 0;
  const FrameStatus status = grabbed->complete ? FrameStatus::tracked : FrameStatus::incomplete;
  const auto [focus_um, magnet_height_mm, magnet_turns] = get_reading(grabbed->id).positions;
  const FrameInfo info{.number = grabbed->id,
                       .time_s = grabbed->time_s,
                       .status = buffer ? status : FrameStatus::dropped,
                       .focus_um = focus_um,
                       .magnet_height_mm = magnet_height_mm,
                       .magnet_turns = magnet_turns};
  const std::scoped_lock lock(mutex_);
  if (!buffer) {
    ++refused_;
    if (!queue_.empty() && !queue_.back().pixels) {
      queue_.pop_back();
    }
  }
  queue_.push_back({info, std::move(buffer), std::chrono::steady_clock::now()});
  changed_.notify_all();
}

std::optional<CapturedFrame> CaptureQueue::take() {
  const std::scoped_lock lock(mutex_);
  if (queue_.empty()) {
    return std::nullopt;
  }
  CapturedFrame frame = std::move(queue_.front());
  queue_.pop_front();
  return frame;
}

void CaptureQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return woken_ || !queue_.empty(); });
  woken_ = false;
}

void CaptureQueue::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

bool CaptureQueue::is_exhausted() const {
  const std::scoped_lock lock(mutex_);
  return ended_ && queue_.empty();
}

bool CaptureQueue::take_silence() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(fell_silent_, false);
}

std::string CaptureQueue::get_failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::uint64_t CaptureQueue::get_rejected_count() const {
  const std::scoped_lock lock(mutex_);
  return refused_;
}

std::size_t CaptureQueue::get_queued_count() const {
  const std::scoped_lock lock(mutex_);
  return queue_.size();
}

}  // namespace beadtrack
