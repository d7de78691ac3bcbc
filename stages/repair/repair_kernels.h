#pragma once

// The launches behind stages/align/pixel_repair.h. Every array lies in the Compute's memory.

#include "stages/align/pixel_repair.h"

namespace beadtrack {

/// With `replace` false, the pixels are only read.
template <class Side>
RepairReport flag_and_replace(Side, Compute& compute, const StillImageFormat& format, void* pixels,
                              const RepairSettings& settings, std::uint8_t* flags, bool replace);

template <class Side>
double sum_squared_error(Side, Compute& compute, const StillImageFormat& format, const void* first, const void* second,
                         int border_px);

}  // namespace beadtrack
