#pragma once

// What the bindings share. The Python files in beadtrack/ are the public face, and hold the documentation.

#include <fmt/ranges.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <span>
#include <thread>

#include "core/error.h"
#include "core/image.h"

namespace beadtrack::python {

namespace nb = nanobind;
using namespace nb::literals;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Pixels = nb::ndarray<nb::ro, nb::device::cpu>;
using Bytes = nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<1>>;
using PythonProgress = std::optional<nb::typed<nb::callable, nb::object(std::uint64_t, std::uint64_t)>>;

/// The longest that Ctrl-C waits to be noticed.
inline constexpr std::chrono::milliseconds signal_interval(50);

/// An array over memory that `owner` holds, and that lives as long as the array. Needs the GIL.
template <class Array, class Owner>
Array adopt(std::unique_ptr<Owner> owner, typename Array::VoidPtr data, std::initializer_list<std::size_t> shape) {
  const nb::capsule capsule(owner.get(), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  std::ignore = owner.release();
  return Array(data, shape, capsule);
}

/// Python views the bytes as a structured array.
template <class Record>
Bytes to_bytes(std::vector<Record>&& records) {
  auto owner = std::make_unique<std::vector<Record>>(std::move(records));
  owner->reserve(1);  // never null
  Record* data = owner->data();
  const std::size_t bytes = owner->size() * sizeof(Record);
  return adopt<Bytes>(std::move(owner), data, {bytes});
}

inline PixelType get_pixel_type_of(const nb::dlpack::dtype& dtype) {
  const std::array types{nb::dtype<std::uint8_t>(), nb::dtype<std::uint16_t>(), nb::dtype<float>()};
  const auto* const found = std::ranges::find(types, dtype);
  if (found == types.end()) {
    throw Error("pixels must be uint8, uint16 or float32");
  }
  return static_cast<PixelType>(found - types.begin());
}

/// A length that fits an int, so that the library's own checks see it.
inline int get_length(std::size_t length) { return static_cast<int>(std::min<std::size_t>(length, INT_MAX)); }

/// One image, or image `index` of a stack, where it lies.
template <class Array>
ImageView get_image(const Array& array, std::size_t index = 0) {
  const std::size_t rank = array.ndim();
  if (rank != 2 && rank != 3) {
    throw Error("an image has 2 axes, and a stack 3, but the array has {}", rank);
  }
  const ImageFormat format{get_length(array.shape(rank - 1)), get_length(array.shape(rank - 2)),
                           get_pixel_type_of(array.dtype())};
  validate(format);
  const std::int64_t pitch = format.height > 1 ? array.stride(rank - 2) : format.width;
  if ((format.width > 1 && array.stride(rank - 1) != 1) || pitch < format.width) {
    throw Error("the pixels of each row must be adjacent, and the rows in order");
  }
  const std::int64_t pixel_bytes = get_bytes_per_pixel(format.type);
  const std::int64_t offset = rank == 3 ? static_cast<std::int64_t>(index) * array.stride(0) * pixel_bytes : 0;
  return {format, static_cast<const std::byte*>(array.data()) + offset, static_cast<std::size_t>(pitch * pixel_bytes)};
}

/// Raises KeyboardInterrupt after Ctrl-C. With or without the GIL.
inline void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

/// As a `beadtrack.Notice` warning. With or without the GIL.
inline void warn(const std::string& text) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("beadtrack._support").attr("notify")(nb::bytes(text.data(), text.size()));
}

/// Lets a job that runs without the GIL be interrupted, and tells the caller's function of its progress.
class ProgressMonitor {
 public:
  explicit ProgressMonitor(const PythonProgress& progress) : progress_(progress) {}

  /// Cheap enough for every frame. Python sees signals only in the thread that called it, so others return at once.
  void update(std::uint64_t done, std::uint64_t total) {
    if (std::this_thread::get_id() != thread_) {
      return;
    }
    const auto now = std::chrono::steady_clock::now();
    if (now < next_update_ && done < total) {
      return;
    }
    next_update_ = now + signal_interval;
    const nb::gil_scoped_acquire gil;
    check_signals();
    if (progress_) {
      (*progress_)(done, total);
    }
  }

 private:
  const PythonProgress& progress_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_update_ = std::chrono::steady_clock::now() + signal_interval;
};

template <class Enum>
Enum get_choice(std::string_view what, std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    throw Error("{} is '{}'; it must be one of {}", what, text, fmt::join(names, ", "));
  }
  return static_cast<Enum>(found - names.begin());
}

/// An enumerated field, which Python sets by name.
template <class Class, class Owner, class Enum>
void def_choice(nb::class_<Class>& type, const char* name, Enum Owner::* field,
                std::span<const std::string_view> names) {
  type.def_prop_rw(
      name, [=](const Class& self) { return names[static_cast<std::size_t>(self.*field)]; },
      [=](Class& self, std::string_view text) { self.*field = get_choice<Enum>(name, text, names); });
}

template <class Class, class Enum>
void def_choice(nb::class_<Class>& type, const char* name, std::optional<Enum> Class::* field,
                std::span<const std::string_view> names) {
  type.def_prop_rw(
      name,
      [=](const Class& self) {
        return self.*field ? std::optional(names[static_cast<std::size_t>(*(self.*field))]) : std::nullopt;
      },
      [=](Class& self, std::string_view text) { self.*field = get_choice<Enum>(name, text, names); });
}

}  // namespace beadtrack::python
