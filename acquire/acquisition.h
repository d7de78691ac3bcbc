#pragma once

#include <future>

#include "acquire/live_tracking.h"
#include "core/point_px.h"

namespace beadtrack {

struct AcquisitionSettings {
  TrackerSettings tracker{};  ///< its queue's size and policy are not used
  /// Memory for the frames between the camera and their results: at least 8 frames, at most 4096.
  std::size_t queue_bytes = std::size_t{256} << 20U;
  /// How many frames `take_history` keeps for a viewer that is late.
  std::size_t history_frames = 0;
  bool follow = true;  ///< whether the regions move with their beads
};

struct AcquisitionStatus {
  FrameCounts counts{};               ///< since `start`
  std::uint64_t frames_refused = 0;   ///< the dropped frames that found the queue full
  std::uint64_t frames_unviewed = 0;  ///< tracked and recorded as ever, but lost from the history
  std::size_t frames_waiting = 0;
  double time_s = 0;                ///< of the last frame
  double latency_s = not_measured;  ///< from the last tracked frame's arrival to its results
  RecordingState recording = RecordingState::off;
  bool ended = false;     ///< no more frames will come
  std::string failure{};  ///< why, unless the camera just ran out of them
};

struct LiveFrame : FrameRecord {
  Image image{};
};

enum class Pixels : bool { omit, copy };

/// The live engine: frames go from the camera through the tracker to the recording, and nothing that a caller does or
/// fails to do holds them up. Any thread may call any function. Changes take effect between two frames, before the
/// call returns. Positions are in pixels of the camera's frames, as cropped.
class Acquisition {
 public:
  /// The camera must be stopped, and left alone while this exists.
  Acquisition(Devices devices, const AcquisitionSettings& settings);
  /// A recording under way is written out, and stays a journal.
  ~Acquisition();

  /// Harmless if started already. Beads and a recording that are set up before this miss no frame.
  void start() { feed_.start(); }

  [[nodiscard]] const Devices& get_devices() const { return devices_; }
  [[nodiscard]] const CameraState& get_camera() const { return camera_; }
  /// Throws if there is none.
  [[nodiscard]] Stage& get_stage(Axis axis) const;
  [[nodiscard]] const AcquisitionSettings& get_settings() const { return settings_; }
  /// What does the tracking, such as "cpu (AVX2, 16 threads)".
  [[nodiscard]] std::string get_backend() const { return tracking_->get_tracker().description(); }
  /// Held by whatever is moving the focus.
  [[nodiscard]] std::mutex& get_focus_mutex() { return focus_mutex_; }

  [[nodiscard]] BeadSetup get_setup();
  /// Returns the new bead's id. No id is used twice.
  std::int32_t add_bead(PointPx centre);
  /// Their ids must be above all that were used.
  void add_beads(std::span<const Bead> beads);
  void remove_beads(std::span<const std::int32_t> ids);
  /// Undoes a removal: the beads get their ids, columns and tables back.
  void restore_beads(std::span<const Bead> beads);
  /// Puts the bead's region there, and follows what it finds.
  void move_bead(std::int32_t id, PointPx centre);
  void set_references(std::span<const std::int32_t> ids);
  /// Beads that get no usable table keep the one they have, unless the z scale changes.
  void update_tables(LookupTables tables);
  void set_calibration(CalibrationRecord calibration);
  /// As for QueuedTracker; empty removes them.
  void set_radial_weights(std::span<const float> weights);
  /// Viewers, sweeps and recordings of pixels all get the repaired pixels.
  void set_stages(FrameStages stages);
  /// Meanwhile the drift is NaN, and no reference is evaluated.
  void pause_drift(bool paused);

  /// A sink for a recording that starts now: its traces, or with `Pixels::copy` its pixels. The simulated rig knows its
  /// own `nm_per_px`.
  [[nodiscard]] std::unique_ptr<RecordSink> make_journal(OutputFile file, Pixels pixels = Pixels::omit,
                                                         std::string command = {},
                                                         std::optional<double> nm_per_px = {});
  void start_recording(RecorderSettings settings);
  /// Waits for the disk, and throws if anything could not be written. `finish_recording` then makes the HDF5 file.
  void stop_recording();
  /// Goes into the recording, if there is one.
  void mark(MarkKind kind, std::string text);
  /// An event for the recording and for `take_notices`.
  void report(const std::string& text);

  [[nodiscard]] AcquisitionStatus get_status() const;
  /// False if cancelled, or if the frames end first. `done` must not call this object.
  bool wait_until(const std::function<bool(const AcquisitionStatus&)>& done, const std::stop_token& cancel = {});
  /// The newest tracked frame, once its id is at least `first_id`. Empty if cancelled. Throws if the frames end first,
  /// or if the camera falls silent.
  std::optional<LiveFrame> wait_for_next_frame(std::uint64_t first_id, Pixels pixels,
                                               const std::stop_token& cancel = {});
  /// The frames since the last call.
  std::deque<FrameRecord> take_history();
  std::vector<std::string> take_notices();
  /// The notes, sections and events since the last call, recorded or not. Kept only with `history_frames`.
  std::vector<Mark> take_marks();

 private:
  /// Runs `action` on the engine's thread, and throws what it does.
  void run_on_engine_thread(const std::function<void()>& action);
  void run(const std::stop_token& stop);
  void step();
  void run_commands();
  void publish(const FrameRecord& frame, CapturedFrame captured);

  Devices devices_;
  AcquisitionSettings settings_;
  CameraState camera_;
  std::string source_;
  std::mutex focus_mutex_;
  std::optional<LiveTracking> tracking_;  ///< reset before the feed, whose buffers it holds
  CaptureQueue feed_;
  bool ended_ = false;  ///< for the engine's thread: it tracks no more frames

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::packaged_task<void()>> commands_;
  AcquisitionStatus status_;
  FrameRecord latest_;
  std::shared_ptr<const std::byte> latest_pixels_;
  std::deque<FrameRecord> history_;
  std::vector<std::string> notices_;
  std::vector<Mark> marks_;
  std::jthread thread_;
};

}  // namespace beadtrack
