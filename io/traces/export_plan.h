#pragma once

#include "io/trace_export.h"

namespace beadtrack {

/// What export_traces writes. Its sinks receive numbers in the output's unit.
struct ExportPlan {
  std::filesystem::path output;
  IfExists if_exists = IfExists::refuse;
  /// Of the beads that are written. Its `marks` and `frames` are still those of the whole source.
  TraceContents contents{};
  std::optional<LengthUnit> unit{};  ///< none if the source's is unknown
  std::uint64_t max_part_bytes = 0;

  [[nodiscard]] OutputFile create(const std::filesystem::path& path) const { return {path, if_exists}; }
};

/// QTrk's files have a row for every frame, so the caller fills gaps. Closing adds the files to `summary`. The plan
/// and the summary must outlive the sink.
std::unique_ptr<RecordSink> make_qtrk_sink(const ExportPlan& plan, bool binary, ExportSummary& summary);

}  // namespace beadtrack
