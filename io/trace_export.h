#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/progress.h"
#include "io/frame_range.h"
#include "io/output_file.h"
#include "io/trace_import.h"

namespace beadtrack {

/// Which part of the traces to write, and how. An empty list takes all.
struct TraceExport {
  std::vector<std::string> sections{};  ///< each a name, or else a number that counts the sections from 0
  std::vector<std::int32_t> beads{};    ///< by id
  std::optional<double> from_s{};
  std::optional<double> to_s{};  ///< not included
  FrameRange frames{};           ///< counts the file's rows
  /// Beads, by id, whose mean position is subtracted in each frame.
  std::vector<std::int32_t> references{};
  bool subtract_drift = false;  ///< the drift that a live recording holds, instead of `references`
  /// Of x, y and z; with px, z is in micrometres. Without one: px for CSV and HDF5, and um for QTrk's formats.
  std::optional<LengthUnit> unit{};
  std::optional<PixelSize> nm_per_px{};  ///< if the traces have none
  /// A QTrk binary is split into NAME.bin, NAME_2.bin and so on, each smaller than this.
  std::uint64_t max_part_bytes = (std::uint64_t{1} << 31U) - 1;
};

struct ExportSummary {
  std::vector<std::filesystem::path> files;
  std::uint64_t frames = 0;
  std::size_t beads = 0;
  std::vector<std::string> warnings;  ///< one line each
};

/// By the extension: .csv; .h5 or .hdf5; .txt for QTrk's text, with NAME_motors.txt and NAME_sections.txt; .bin for
/// QTrk's version 2, with NAME_sections.txt. Memory is bounded, and no file appears unless all were written.
ExportSummary export_traces(TraceSource& traces, const std::filesystem::path& output, IfExists if_exists,
                            const TraceExport& settings = {}, const ProgressCallback& progress = {});

}  // namespace beadtrack
