#pragma once

// scratch_file_posix.cpp and scratch_file_windows.cpp implement these. On failure they set errno.

#include <cstdint>
#include <cstdio>

namespace beadtrack {

/// A file to write and read, which disappears when it is closed. Null on failure.
std::FILE* open_scratch_file();
bool seek_to(std::FILE* file, std::uint64_t offset);

}  // namespace beadtrack
