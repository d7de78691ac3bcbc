#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "engine/lut/scratch_file.h"

namespace beadtrack {

std::FILE* open_scratch_file() {
  // tmpfile would use the drive's root, where users may not write.
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("beadtrack-{:08x}.tmp", std::random_device{}());
  return _wfopen(path.c_str(), L"w+bD");
}

bool seek_to(std::FILE* file, std::uint64_t offset) {
  return _fseeki64(file, static_cast<std::int64_t>(offset), SEEK_SET) == 0;
}

}  // namespace beadtrack
