#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/recording.h"
#include "io/trace_sink.h"

namespace beadtrack {

/// Whether the numbers are in the units that Result names. They always are from `open_traces`.
struct TraceUnits {
  /// x and y were saved as lengths and the pixel's size is unknown, so a "pixel" stands for a micrometre.
  bool nominal_pixels = false;
  // If false, these numbers are as the file has them.
  bool xy_known = true;
  bool z_known = true;
  bool time_known = true;

  [[nodiscard]] bool are_all_known() const { return xy_known && z_known && time_known; }
};

/// What a file of traces says of itself.
struct TraceContents {
  TraceDescription description{};  ///< its `tables` is null; x_px times its `pixel`'s x_nm is in nanometres
  std::uint64_t frames = 0;
  bool live = false;          ///< whether the frames have stage positions and drift; any of them may be NaN throughout
  std::vector<Mark> marks{};  ///< by frame
  std::vector<std::string> column_names{};  ///< of each frame's `columns`
  std::string started_utc{};
  TraceUnits units{};
  double z_scale = 1;                          ///< the factor that z includes, if the file records one
  std::vector<std::filesystem::path> files{};  ///< all that are read
  std::vector<std::string> warnings{};         ///< one line each: that a torn last record was left out, say
};

/// Saved traces, read in pieces. One thread at a time.
class TraceSource {
 public:
  TraceSource() = default;
  TraceSource(const TraceSource&) = delete;
  TraceSource& operator=(const TraceSource&) = delete;
  virtual ~TraceSource() = default;

  [[nodiscard]] virtual const TraceContents& get_contents() const = 0;
  /// `count` frames from the file's row `first` on, or fewer at its end. Each has a result for every one of `columns`,
  /// which index the description's beads, or for all beads if that is empty; even a frame that was not tracked. Frame
  /// numbers rise, and may skip. Reading in order, some 100,000 results at a time, is fastest.
  virtual std::vector<FrameRecord> read(std::uint64_t first, std::size_t count, std::span<const int> columns = {}) = 0;
};

/// The first row whose frame has this number or a higher one; the count of frames if there is none.
std::uint64_t find_row_of_frame(TraceSource& traces, std::uint64_t number);

/// Our own HDF5 or CSV traces. A live recording that was cut short is finished first.
std::unique_ptr<TraceSource> open_traces(const std::filesystem::path& path);

}  // namespace beadtrack
