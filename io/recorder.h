#pragma once

#include <optional>

#include "io/async_sink.h"
#include "io/journal.h"

namespace beadtrack {

struct RecorderSettings {
  std::unique_ptr<RecordSink> traces{};
  /// Optional. It is given all that `traces` is, and the regions' pixels too.
  std::unique_ptr<RecordSink> pixels{};
  /// The recording ends this long after its first frame, by the camera's clock.
  std::optional<double> duration_s{};
  /// While more than this waits for the disk, frames are dropped.
  std::size_t backlog_bytes = std::size_t{256} << 20U;
};

/// Writes records on a worker thread, and syncs them twice a second on another, so that a slow sync delays no write.
/// After a failure it discards records. Any thread may call any function.
class Recorder {
 public:
  explicit Recorder(RecorderSettings settings);

  [[nodiscard]] bool saves_pixels() const { return files_.settings.pixels != nullptr; }
  [[nodiscard]] std::optional<double> get_duration_s() const { return files_.settings.duration_s; }

  /// Never waits and never refuses: call `wait_for_capacity` before each frame.
  void add(Record record) { writer_.enqueue(std::move(record)); }
  bool wait_for_capacity(Deadline deadline) { return writer_.wait_for_capacity(deadline); }
  /// Empty unless a write has failed.
  [[nodiscard]] std::string get_failure() const { return writer_.get_failure(); }

  /// Writes and syncs the backlog. Throws if anything could not be written.
  void close();

 private:
  /// The journals of traces and of pixels, as one sink.
  struct Files final : RecordSink {
    explicit Files(RecorderSettings recorder_settings);
    void append(const Record& record) override;
    void flush() override;
    void sync() override;
    /// Keeps the error for `flush` to throw, on the writer's thread.
    void sync_periodically(const std::stop_token& stop);

    RecorderSettings settings;
    std::string sync_failure;  ///< constant once `sync_failed` is set
    std::atomic<bool> sync_failed = false;
  };

  Files files_;
  std::jthread syncer_;
  AsyncSink writer_;  ///< last, so that it ends before the final sync
};

}  // namespace beadtrack
