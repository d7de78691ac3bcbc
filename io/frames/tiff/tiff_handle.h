#pragma once

#include <tiffio.h>

#include <memory>
#include <string>

namespace beadtrack {

using TiffHandle = std::unique_ptr<TIFF, void (*)(TIFF*)>;
using TiffOptions = std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)>;

/// For a handle that prints nothing and keeps its first error in `fault`, if that is empty.
TiffOptions make_quiet_tiff_options(std::string& fault);

}  // namespace beadtrack
