#include "io/utc_time.h"

#include <fmt/chrono.h>

namespace beadtrack {

std::string get_now_utc() { return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace beadtrack
