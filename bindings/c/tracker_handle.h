#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <thread>

#include "bindings/c/arguments.h"
#include "bindings/c/boundary.h"
#include "bindings/c/recording_writer.h"
#include "engine/tracking_pipeline.h"

namespace beadtrack::capi {

/// A tracker handle. Its own thread delivers the pipeline's results to the recording, and to the callback or the
/// caller's queue, so that tracking does not depend on fetching. A frame holds a slot of that queue from its submission
/// on. Any thread may call any function.
class TrackerHandle final : public Resource, RecordSink {
 public:
  static constexpr std::string_view kind = "tracker";
  using Callback = std::function<void(std::span<const Result>)>;

  /// `input` has the options that `settings` lacks.
  TrackerHandle(const bt_settings& input, TrackerSettings settings);
  ~TrackerHandle() override;
  void close() override;

  [[nodiscard]] const bt_settings& get_c_settings() const { return c_settings_; }
  [[nodiscard]] std::string get_backend();
  std::vector<std::string> take_notices();

  [[nodiscard]] TrackingSetup get_setup();
  void set_beads(std::vector<Bead> beads);
  void set_tables(std::shared_ptr<const LookupTables> tables);
  void set_calibration(CalibrationRecord calibration);
  void set_radial_weights(std::span<const float> weights);
  void set_frame_stages(FrameStageSettings stages);
  void set_callback(Callback callback);

  /// Frames that lie in the memory keep it alive.
  std::shared_ptr<void> allocate(std::size_t bytes);
  std::shared_ptr<void> register_memory(std::span<std::byte> memory);

  /// Without regions, those of the beads.
  void submit(const InputFrame& input, std::span<const Region> regions);
  /// Gives `take` up to `capacity` results, in pieces. Returns how many.
  std::size_t fetch(std::size_t capacity, std::int32_t timeout_ms, const Callback& take);
  void flush_frames(std::int32_t timeout_ms);
  void clear_results();
  [[nodiscard]] bt_counters get_counters();
  /// Of the last frame that was tracked.
  [[nodiscard]] FrameShift get_frame_shift();

  void start_recording(OutputFile file, std::vector<std::string> column_names, double exposure_s, double nm_per_px);
  void set_columns(std::span<const double> values);
  void mark(MarkKind mark_kind, std::string text);
  void stop_recording();

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// The results of one frame, of which the first `fetched_count` are fetched.
  struct ReadyFrame {
    std::shared_ptr<const std::vector<Result>> results;
    std::size_t fetched_count = 0;
  };
  struct RegisteredBuffer {
    std::size_t bytes = 0;
    std::weak_ptr<void> owner;
  };

  /// Takes `control_`. Throws once the handle is closed.
  Lock take_control();
  /// With `control_`: until the tracker is idle, or has failed. Returns the lock of `mutex_`.
  Lock drain();
  /// False after the timeout. Throws if the handle is closed, or fails, first.
  template <class Condition>
  bool await(std::condition_variable& signal, Lock& lock, std::int32_t timeout_ms, const Condition& condition);

  std::shared_ptr<void> remember(std::shared_ptr<void> owner, std::size_t bytes);
  /// With `mutex_`. Null for memory that has no buffer handle.
  [[nodiscard]] std::shared_ptr<void> get_owner(const std::byte* address) const;

  void enqueue(const InputFrame& input, const FrameInfo& info, std::span<const Region> regions,
               const std::shared_ptr<void>& buffer);
  void release_slots(std::size_t count);
  void append(const Record& record) override;
  void deliver_frame(const FrameRecord& frame);
  void run_delivery();
  void stop_delivering();
  std::unique_ptr<RecordingWriter> take_recording();

  const bt_settings c_settings_;
  const TrackerSettings settings_;

  std::mutex control_;  ///< one submit or setter at a time; guards the next two, and is taken before `mutex_`
  std::optional<TrackingPipeline> pipeline_;  ///< empty once closed
  Image unpacked_;

  std::mutex mutex_;  ///< guards the rest
  std::condition_variable has_tracked_;
  std::condition_variable slot_available_;

  std::deque<ReadyFrame> ready_;
  bt_counters counters_{};
  std::shared_ptr<const std::vector<double>> columns_;
  std::map<const std::byte*, RegisteredBuffer> buffers_;
  FrameShift last_shift_;
  std::atomic<bool> closed_ = false;
  std::exception_ptr failure_;
  // These two change only with both locks and the tracker idle, so a holder of either, or the delivery, may read them.
  std::unique_ptr<RecordingWriter> recording_;
  Callback callback_;

  std::jthread deliverer_;
};

}  // namespace beadtrack::capi
