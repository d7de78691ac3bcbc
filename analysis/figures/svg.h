#pragma once

#include <span>

#include "analysis/figure.h"

namespace beadtrack {

/// One image, with two figures in each row.
std::string to_svg(std::span<const Figure> figures);

}  // namespace beadtrack
