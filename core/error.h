#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace beadtrack {

/// Bad settings, bad input or a device fault. The text is one line that names the cause.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace beadtrack
