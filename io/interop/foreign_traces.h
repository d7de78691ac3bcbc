#pragma once

// One opener per format; open_any_traces chooses among them. The contents' `units` say what their numbers are in.

#include "io/trace_import.h"
#include "io/traces/trace_readers.h"

namespace beadtrack {

std::unique_ptr<TraceFile> open_qtrk_binary(const std::filesystem::path& path, std::optional<QtrkLayout> layout);

/// Whether a table's rows are a frame's number, its time, and three numbers for each bead.
bool looks_like_qtrk_text(const std::filesystem::path& path);
/// `columns` is as in TraceImport. Without it, the table must be QTrk's.
std::unique_ptr<TraceFile> open_text_traces(const std::filesystem::path& path, std::string_view columns);

/// Whether it is MagScope's HDF5, is named as its text is, or is a directory that holds either.
bool is_magscope_traces(const std::filesystem::path& path);
std::unique_ptr<TraceFile> open_magscope_traces(const std::filesystem::path& path);

/// With ids that count from 0, and no positions yet.
inline std::vector<Bead> make_numbered_beads(std::size_t count) {
  std::vector<Bead> beads(count);
  for (std::int32_t id = 0; Bead& bead : beads) {
    bead = {id++, not_measured, not_measured};
  }
  return beads;
}

}  // namespace beadtrack
