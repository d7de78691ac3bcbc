#pragma once

// The records that the tracking pipeline produces. A journal is a header, then records in chronological order.

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/frame_stages.h"

namespace beadtrack {

inline constexpr double not_measured = std::numeric_limits<double>::quiet_NaN();

// The values of these enumerations are stored in files: append only.
enum class FrameStatus : std::uint8_t { tracked, dropped, incomplete };
inline constexpr std::array<std::string_view, 3> frame_status_names{"tracked", "dropped", "incomplete"};

enum class MarkKind : std::uint8_t { note, section, event };

struct FrameCounts {
  std::uint64_t captured = 0;  ///< by the camera's ids
  std::uint64_t tracked = 0;
  std::uint64_t dropped = 0;
  std::uint64_t incomplete = 0;

  /// Counts `frames` more under `status`, leaving `captured` to the caller.
  void add(FrameStatus status, std::uint64_t frames = 1) {
    (status == FrameStatus::tracked ? tracked : status == FrameStatus::dropped ? dropped : incomplete) += frames;
  }
  bool operator==(const FrameCounts&) const = default;
};

/// How far the reference beads have moved. Subtract it from a raw position.
struct Drift {
  double x_px = not_measured;
  double y_px = not_measured;
  double z_um = not_measured;
  std::int32_t references = 0;  ///< how many beads it is the mean of
};

struct FrameInfo {
  std::uint64_t number = 0;
  double time_s = not_measured;
  FrameStatus status = FrameStatus::dropped;
  double focus_um = not_measured;
  double magnet_height_mm = not_measured;
  double magnet_turns = not_measured;
  Drift drift{};
  FrameShift shift{};
};

inline constexpr std::size_t max_columns = 1000;

struct RecordingHeader {
  MethodSettings settings{};
  ImageFormat format{};
  std::string source{};
  std::string backend{};
  std::string command{};
  std::string started_utc{};
  bool has_pixels = false;
  std::vector<Bead> beads{};  ///< so that a journal cut before its first bead list still has columns
  double exposure_s = not_measured;
  std::vector<std::string> column_names{};  ///< of the values that the recording program adds to each frame
  double nm_per_px = not_measured;
  bool follow = true;  ///< whether the regions moved with their beads
};

/// Frame numbers rise. Those that are skipped stand for dropped frames.
struct FrameRecord {
  FrameInfo info{};
  std::vector<Result> results{};  ///< one per bead of the list; a journal omits them unless the frame was tracked
  std::vector<double> columns{};  ///< one per column name of the header; empty if there are no values
};

/// With NaN for all that is measured.
Result make_unmeasured_result(const FrameInfo& frame, std::int32_t bead, Status status);

/// The regions of the frame that follows, and their pixels as far as they lie inside it, one after another.
struct PixelRecord {
  std::vector<Region> regions;
  std::vector<std::byte> pixels;
};

/// The beads that are tracked from here on.
struct BeadListRecord {
  std::vector<Bead> beads;
};

struct TablesRecord {
  std::shared_ptr<const LookupTables> tables;  ///< never null
};

struct CalibrationRecord {
  std::string description{};
  std::shared_ptr<const PixelCalibration> calibration{};  ///< may be null
};

/// How the frames from here on are treated, besides the tables and the calibration.
struct ProcessingRecord {
  std::vector<float> radial_weights{};
  FrameStageSettings stages{};
};

struct Mark {
  MarkKind kind = MarkKind::note;
  std::uint64_t frame = 0;  ///< the first that follows it
  double time_s = 0;        ///< of the last frame before it
  std::string text;
};

/// The index of each alternative is stored in files: append only.
using Record = std::variant<RecordingHeader, FrameRecord, PixelRecord, BeadListRecord, TablesRecord, CalibrationRecord,
                            Mark, ProcessingRecord>;

/// The event that a recording notes for a change of the setup; empty for other records.
std::string describe_change(const Record& record);

/// The destination of records: a file, a queue or a callback. It ignores the kinds that it has no use for. One thread
/// at a time.
class RecordSink {
 public:
  RecordSink() = default;
  RecordSink(const RecordSink&) = delete;
  RecordSink& operator=(const RecordSink&) = delete;
  virtual ~RecordSink() = default;

  virtual void append(const Record& record) = 0;
  /// In a journal, what was appended now survives a crash of the program.
  virtual void flush() {}
  /// In a journal, what was flushed now survives a power cut. Another thread may append and flush meanwhile.
  virtual void sync() {}
  /// Completes the output. A file of traces appears under its name only now.
  virtual void close() {}
};

}  // namespace beadtrack
