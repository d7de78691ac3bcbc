#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "acquire/capture_queue.h"
#include "acquire/drift.h"
#include "engine/tracking_pipeline.h"
#include "io/recorder.h"

namespace beadtrack {

enum class RecordingState : std::uint8_t { off, on, ended };

/// The beads are by rising id, each where it was last measured.
struct BeadSetup : TrackingSetup {
  std::vector<std::int32_t> references{};
};

/// What a live run adds to the tracking pipeline: drift, frame counts, bead ids and recording. One thread at a time.
/// Call `flush_frames` before any function that changes something.
class LiveTracking : RecordSink {
 public:
  struct Outputs {
    /// Given every frame in order, but for those whose ids are skipped. The pixels are null unless it was tracked.
    std::function<void(const FrameRecord&, CapturedFrame)> frame;
    std::function<void(const std::string&)> notice;
    std::function<void(const Mark&)> mark;
  };

  LiveTracking(const TrackerSettings& settings, bool follow, const CameraState& camera, Outputs outputs);

  [[nodiscard]] QueuedTracker& get_tracker() const { return pipeline_.get_tracker(); }
  void submit_frame(CapturedFrame frame);
  /// Waits for the oldest frame in flight, and passes it on. False if there is none.
  bool deliver_results() { return !in_flight_.empty() && pipeline_.deliver_results(); }
  void flush_frames() { pipeline_.flush_frames(); }

  [[nodiscard]] const FrameCounts& get_counts() const { return counts_; }
  [[nodiscard]] BeadSetup get_setup() const;

  /// Their ids must be new.
  void add_beads(std::span<const Bead> beads);
  /// An id that no bead has had, and that has no table.
  [[nodiscard]] std::int32_t get_next_bead_id() const;
  void remove_beads(std::span<const std::int32_t> ids);
  void restore_beads(std::span<const Bead> beads);
  void move_bead(std::int32_t id, PointPx centre);
  void set_references(std::span<const std::int32_t> ids);
  /// Beads that get no usable table keep the one they have.
  void update_tables(LookupTables tables);
  void set_calibration(CalibrationRecord calibration);
  void set_radial_weights(std::span<const float> weights) {
    pipeline_.set_radial_weights({weights.begin(), weights.end()});
  }
  void set_stages(FrameStages stages) { pipeline_.set_stages(std::move(stages)); }
  void pause_drift(bool paused) { drift_paused_ = paused; }

  void start_recording(RecorderSettings settings);
  /// The caller closes it. Null if nothing was being recorded.
  std::unique_ptr<Recorder> stop_recording();
  [[nodiscard]] RecordingState get_recording_state() const { return recording_; }
  void mark(MarkKind kind, std::string text);
  /// Tells the user, and the recording.
  void report(const std::string& text);

 private:
  struct InFlightFrame {
    CapturedFrame captured;
    bool disk_behind = false;
  };

  void append(const Record& incoming) override;
  void require_beads(std::span<const std::int32_t> ids) const;
  void finish_frame(FrameRecord frame);
  void count(const FrameInfo& info, bool disk_behind);
  void record_frame(FrameRecord frame);
  void record(Record record);
  void end_recording();

  ImageFormat format_;
  bool paced_;
  Outputs outputs_;

  std::int32_t next_bead_id_ = 0;
  DriftEstimator drift_;
  bool drift_paused_ = false;
  std::deque<InFlightFrame> in_flight_;
  std::optional<PixelRecord> pixels_;  ///< of the frame that is being delivered

  FrameCounts counts_;
  FrameInfo last_frame_{.time_s = 0};
  double next_loss_report_s_ = 0;

  std::unique_ptr<Recorder> recorder_;
  RecordingState recording_ = RecordingState::off;
  std::optional<double> recording_start_s_;
  std::optional<FrameInfo> unrecorded_;  ///< the last frame, if the disk backlog was full

  TrackingPipeline pipeline_;
};

}  // namespace beadtrack
