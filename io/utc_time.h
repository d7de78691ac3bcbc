#pragma once

#include <string>

namespace beadtrack {

/// Such as 2027-01-02T03:04:05Z.
std::string get_now_utc();

}  // namespace beadtrack
