#pragma once

#include "core/bounded_queue.h"
#include "engine/tracking_pipeline.h"

namespace beadtrack::python {

/// The results of consecutive frames, as the arrays that Python views.
struct FrameArrays final : RecordSink {
  /// Without `aligned`, `infos` stays empty.
  explicit FrameArrays(bool aligned) : with_infos(aligned) {}

  void append(const Record& record) override {
    if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      results.insert(results.end(), frame->results.begin(), frame->results.end());
      if (with_infos) {
        infos.push_back(frame->info);
      }
    }
  }

  bool with_infos;
  std::vector<Result> results;
  std::vector<FrameInfo> infos;
};

/// The tracking pipeline for a caller who submits frames one by one, and fetches at any time. It has no thread: whoever
/// waits moves results into a bounded queue. Any thread may call any function.
class FrameStream : RecordSink {
 public:
  FrameStream(const TrackerSettings& settings, const TrackingSetup& setup, std::size_t capacity_results);

  /// False if the tracker is still busy, or the queue still full, at the deadline. Without a number, the frame follows
  /// the last one.
  bool submit(SourceFrame frame, std::optional<std::uint64_t> number, Deadline deadline);
  /// Whether `frame_count` frames, of all that were ever submitted, have finished by the deadline.
  bool wait_for_frames(std::uint64_t frame_count, Deadline deadline) {
    return pipeline_.wait_for_frames(frame_count, deadline);
  }
  /// Moves the finished frames to `sink`.
  void fetch(RecordSink& sink);

  [[nodiscard]] bool is_full() { return !finished_.wait_for_capacity(no_wait); }
  [[nodiscard]] std::uint64_t get_submitted_count() const { return pipeline_.get_submitted_count(); }
  [[nodiscard]] std::uint64_t get_fetched_count() const { return fetched_count_; }
  [[nodiscard]] QueuedTracker& get_tracker() const { return pipeline_.get_tracker(); }

 private:
  void append(const Record& record) override { finished_.push(record, beads_.size()); }
  void require_format(const ImageView& image);

  std::vector<Bead> beads_;
  CalibrationRecord calibration_;
  std::mutex submit_mutex_;  ///< guards the next two
  std::optional<ImageFormat> format_;
  std::uint64_t next_number_ = 0;
  std::mutex fetch_mutex_;  ///< keeps each fetch's frames consecutive
  BoundedQueue<Record> finished_;
  std::atomic<std::uint64_t> fetched_count_ = 0;
  TrackingPipeline pipeline_;
};

}  // namespace beadtrack::python
