#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/progress.h"
#include "io/output_file.h"

namespace beadtrack {

struct MergeSettings {
  /// The parts need not reach the recording's first and last frames.
  bool partial = false;
  /// A bead on which two parts disagree is `lost` from their boundary on. Otherwise the parts are refused.
  bool drop_disputed = false;
  std::string command{};  ///< for the record
  /// Receives how many frames are done, and of how many; an exception from it cancels the merge.
  ProgressCallback progress{};
};

struct MergeSummary {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  std::size_t beads = 0;
  /// How often a bead's region was not quite the same on both sides of a boundary.
  std::uint64_t inexact_regions = 0;
  std::vector<std::int32_t> dropped_beads{};
};

/// Joins HDF5 traces of adjoining ranges, given in any order, in constant memory. Before it writes, it refuses gaps,
/// overlaps, parts that were made otherwise than the first, and parts that disagree on where a bead is.
MergeSummary merge_traces(std::span<const std::filesystem::path> parts, OutputFile file, const MergeSettings& settings);

}  // namespace beadtrack
