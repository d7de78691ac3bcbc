#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>
#include <string_view>

namespace beadtrack {

/// JSON has no NaN or infinity: they become null.
inline std::string get_json_number(double value) { return std::isfinite(value) ? fmt::format("{}", value) : "null"; }

inline std::string format_json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < ' ' || c == '"' || c == '\\') {
      quoted += fmt::format("\\u{:04x}", c);
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + '"';
}

}  // namespace beadtrack
