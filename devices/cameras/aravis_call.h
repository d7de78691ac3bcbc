#pragma once

// GLib's references and errors, as owners and exceptions.

#include <arv.h>

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>

#include "core/error.h"

namespace beadtrack {

struct Unreference {
  void operator()(void* object) const { g_object_unref(object); }
};
template <class Object>
using Referenced = std::unique_ptr<Object, Unreference>;

/// Calls a function whose last parameter takes an error, and throws "CAMERA: cannot ACTION: the error".
template <class Function, class... Args>
auto call_aravis(std::string_view camera, std::string_view action, Function function, Args... args) {
  GError* error = nullptr;
  const auto check = [&] {
    if (error != nullptr) {
      std::string message = error->message;
      g_error_free(error);
      std::replace(message.begin(), message.end(), '\n', ' ');
      throw Error("{}: cannot {}: {}", camera, action, message);
    }
  };
  if constexpr (std::is_void_v<decltype(function(args..., &error))>) {
    function(args..., &error);
    check();
  } else {
    auto result = function(args..., &error);
    check();
    return result;
  }
}

}  // namespace beadtrack
