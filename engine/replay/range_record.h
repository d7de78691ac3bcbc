#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/replay.h"

namespace beadtrack {

namespace hdf5 {
class Object;
}

/// What HDF5 traces hold, in the group /range, so that they can be joined to others.
struct RangeRecord {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  std::uint64_t recording_frames = 0;
  /// Everything that decides the results, as lines of "name: value". Large things are given by a checksum.
  std::vector<std::string> made_with{};
  BoundaryState entry{};  ///< as in ReplaySummary
  BoundaryState exit{};
};

void write_range_record(const hdf5::Object& root, const RangeRecord& record);
/// Throws if the file has none.
RangeRecord read_range_record(const std::filesystem::path& path);

}  // namespace beadtrack
