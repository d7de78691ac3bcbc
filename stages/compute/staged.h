#pragma once

#include <cstdint>
#include <type_traits>

#include "stages/compute.h"

namespace beadtrack {

/// A caller's array as launches and transforms can use it: the array itself if the Compute reaches it, and otherwise
/// a stand-in. A const one is an input, and is copied in. Any other is an output, and `deliver` copies it out.
template <class Value>
class Staged {
 public:
  /// A null array stays null.
  Staged(Compute& compute, Value* array, std::size_t count) : compute_(compute), array_(array) {
    if (array != nullptr && needs_stand_in(compute, array)) {
      stand_in_ = Buffer<std::remove_const_t<Value>>(compute, count);
      if constexpr (std::is_const_v<Value>) {
        stand_in_.upload({array, count});
      }
    }
  }

  [[nodiscard]] Value* data() const { return stand_in_.data() != nullptr ? stand_in_.data() : array_; }
  void deliver() const { compute_.copy(array_, data(), stand_in_.size() * sizeof(Value)); }

  static bool needs_stand_in(const Compute& compute, const void* array) {
    // cuFFT reads reals in pairs.
    return compute.is_on_gpu() && (!compute.reaches(array) || reinterpret_cast<std::uintptr_t>(array) % 16 != 0);
  }

 private:
  Compute& compute_;
  Value* array_;
  Buffer<std::remove_const_t<Value>> stand_in_;
};

}  // namespace beadtrack
