#pragma once

#include <exception>
#include <thread>

#include "core/bounded_queue.h"
#include "engine/tracking_pipeline.h"
#include "io/frame_source.h"

namespace beadtrack {

/// The frames of a range, in order. Those that are not in memory already are read ahead, on a worker thread, into a
/// fixed pool of the tracker's memory.
class FramePrefetcher {
 public:
  /// `max_in_flight` frames may be with the tracker without stalling the reader.
  FramePrefetcher(FrameSource& source, std::uint64_t first, std::uint64_t end, QueuedTracker& tracker,
                  int max_in_flight);
  ~FramePrefetcher() { free_buffers_->close(); }

  /// Its memory is reused once its `owner` is released. Throws what the reading threw.
  SourceFrame read_next();

 private:
  using Buffer = std::shared_ptr<std::byte>;
  /// Small frames cross between the threads in batches, so that a context switch costs little per frame.
  struct Batch {
    Buffer pixels;
    std::vector<double> times_s;  ///< one per frame
  };

  void read_batches(const std::stop_token& stop, std::uint64_t first, std::uint64_t end);

  FrameSource& source_;
  std::uint64_t next_number_;
  std::size_t frames_per_batch_;
  Batch batch_;
  std::size_t index_in_batch_ = 0;
  /// Shared with the frames' deleters, which may outlive this object.
  std::shared_ptr<BoundedQueue<Buffer>> free_buffers_ = std::make_shared<BoundedQueue<Buffer>>();
  BoundedQueue<Batch> batches_;
  std::exception_ptr failure_;  ///< set before `batches_` is closed
  std::jthread reader_;
};

}  // namespace beadtrack
