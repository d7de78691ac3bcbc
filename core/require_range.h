#pragma once

#include <string_view>

#include "core/error.h"

namespace beadtrack {

/// Throws an Error that names the setting unless low <= value <= high. NaN is in no range.
inline void require_range(std::string_view name, double value, double low, double high) {
  const bool inside = value >= low && value <= high;
  if (!inside) {
    throw Error("{} is {:g}; it must be from {:g} to {:g}", name, value, low, high);
  }
}

}  // namespace beadtrack
