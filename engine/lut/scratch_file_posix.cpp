#include "engine/lut/scratch_file.h"

namespace beadtrack {

std::FILE* open_scratch_file() { return std::tmpfile(); }

bool seek_to(std::FILE* file, std::uint64_t offset) { return fseeko(file, static_cast<off_t>(offset), SEEK_SET) == 0; }

}  // namespace beadtrack
