#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "core/bounded_queue.h"
#include "devices/open_devices.h"
#include "io/recording.h"

namespace beadtrack {

struct CapturedFrame {
  FrameInfo info{};  ///< `tracked` here means fit to be tracked
  /// Null for a dropped frame. Releasing it makes space for another frame.
  std::shared_ptr<std::byte> pixels{};
  std::chrono::steady_clock::time_point arrived{};
};

/// Grabs on a thread of its own into a fixed number of buffers, and stamps each frame with the stages' positions
/// at its exposure. With no buffer free, a paced camera's frame is refused, and any other camera waits. Any thread may
/// call any function. The frames' pixels must not outlive the feed.
class CaptureQueue {
 public:
  /// Each of `buffers` holds a frame.
  CaptureQueue(Devices devices, std::vector<std::shared_ptr<std::byte>> buffers);
  ~CaptureQueue();

  /// Starts the camera, the first time it is called.
  void start();

  /// Of a run of refused frames only the last is given, as dropped.
  std::optional<CapturedFrame> take();
  /// Waits until there is a frame to take, the feed ends, or `wake` is called.
  void wait();
  void wake();

  /// Whether the camera has ended or failed, and every frame is taken.
  [[nodiscard]] bool is_exhausted() const;
  /// True once each time the camera has sent nothing for a second and ten frames' time.
  bool take_silence();
  /// Why the camera failed; empty if it has not.
  [[nodiscard]] std::string get_failure() const;
  [[nodiscard]] std::uint64_t get_rejected_count() const;
  [[nodiscard]] std::size_t get_queued_count() const;

 private:
  struct StageReading {
    std::uint64_t first_fresh_id;  ///< the frames before this one had begun their exposure
    std::array<double, all_axes.size()> positions;
  };

  const StageReading& get_reading(std::uint64_t frame_id);
  void run(const std::stop_token& stop);
  void grab_one();
  std::shared_ptr<std::byte> borrow_buffer();

  Devices devices_;
  bool paced_;
  double max_silence_s_;
  double silence_s_ = 0;
  std::vector<std::shared_ptr<std::byte>> buffers_;
  std::vector<std::byte> scratch_;
  std::deque<StageReading> readings_;  ///< one per frame grabbed, as long as later frames may need it
  std::once_flag started_;
  BoundedQueue<std::byte*> free_buffers_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<CapturedFrame> queue_;
  std::uint64_t refused_ = 0;
  bool fell_silent_ = false;
  bool woken_ = false;
  bool ended_ = false;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace beadtrack
