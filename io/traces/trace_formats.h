#pragma once

// The sink of each trace format; make_trace_sink chooses among them.

#include "io/trace_sink.h"

namespace beadtrack {

namespace hdf5 {
class Object;
}

/// The units and the optional columns of a CSV file. An empty unit is unknown.
struct CsvLayout {
  std::string_view time_unit = "s";
  std::string_view xy_unit = "px";
  std::string_view z_unit = "um";
  bool with_shifts = false;
  bool with_stage_positions = false;
  std::vector<std::string> column_names{};  ///< of FrameRecord::columns
  bool with_sections = false;
  bool with_notes = false;
};

/// Between the notes of one frame.
inline constexpr std::string_view csv_note_separator = " | ";

std::unique_ptr<RecordSink> make_csv_sink(OutputFile file, CsvLayout layout);

/// A TablesRecord replaces the description's tables.
class Hdf5TraceSink : public RecordSink {
 public:
  /// For adding to the file. Close what is added before the sink.
  [[nodiscard]] virtual const hdf5::Object& get_root() const = 0;
  /// Adds the present and the earlier tables of another file of traces.
  virtual void copy_tables(const std::filesystem::path& path) = 0;
};

/// With `acquisition`, whose start time and column names are used, the file also gets the group of a live recording.
std::unique_ptr<Hdf5TraceSink> make_hdf5_sink(OutputFile file, const TraceDescription& description,
                                              const RecordingHeader* acquisition = nullptr);

}  // namespace beadtrack
