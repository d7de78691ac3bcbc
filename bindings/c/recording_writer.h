#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "io/recorder.h"

namespace beadtrack::capi {

/// Splits at commas. Throws unless each name can be a dataset's, and is used once.
std::vector<std::string> read_column_names(std::string_view text);

/// A recording of frames that the caller numbers, and may submit a few regions at a time.
///
/// The submitting thread calls `check` and `accept`, and the tracker's `add_results`. `add` and `finish`
/// are for when neither does. Any thread may call the rest.
class RecordingWriter {
 public:
  RecordingWriter(OutputFile file, RecordingHeader header, std::vector<std::string> column_names);

  [[nodiscard]] std::size_t get_column_count() const { return column_names_.size(); }
  [[nodiscard]] std::uint64_t get_frames_recorded() const { return frames_recorded_; }

  /// Throws if these regions cannot come next, or if writing has failed.
  void check(std::uint64_t number, std::span<const Region> regions);
  void accept(const FrameInfo& frame, std::span<const Region> regions);
  /// For a frame that found the queue full. Those before an accepted one show as a gap anyway.
  void refuse(const FrameInfo& frame);
  /// Waits while the disk is too far behind. `columns` may be empty.
  void add_results(const FrameInfo& frame, std::span<const double> columns, std::span<const Result> results);
  void mark(MarkKind kind, std::string text);

  /// What holds from the next frame on.
  void add(Record record);
  /// Leaves HDF5 under the journal's name.
  void finish();

 private:
  /// The bead's index in `beads_`, which is probably `guess`.
  [[nodiscard]] std::size_t get_slot(std::int32_t bead, std::size_t guess) const;
  void open_frame(const FrameInfo& frame, std::span<const double> columns);
  void write_open_frame();
  void set_beads(std::vector<Bead> beads);
  /// Needs the lock.
  void write_early_marks(std::uint64_t first_frame);

  std::filesystem::path path_;
  std::vector<std::string> column_names_;
  std::vector<double FrameInfo::*> stage_fields_;  ///< per column; null unless it is one that every recording has
  std::optional<Recorder> recorder_;
  std::vector<Bead> beads_;
  std::unordered_map<std::int32_t, std::size_t> slots_;

  // Per slot, the serial number of the last check, and of the last frame, that had the bead.
  std::vector<std::uint64_t> checked_in_;
  std::vector<std::uint64_t> accepted_in_;
  std::uint64_t checks_ = 0;
  std::uint64_t frames_ = 0;
  bool last_frame_ended_ = true;

  std::optional<FrameRecord> open_;
  std::size_t open_results_ = 0;
  std::atomic<std::uint64_t> frames_recorded_ = 0;

  std::mutex mutex_;  ///< guards the rest
  std::optional<FrameInfo> last_accepted_;
  std::optional<FrameInfo> last_refused_;
  std::vector<Mark> early_marks_;  ///< that wait for the first frame's number
};

}  // namespace beadtrack::capi
