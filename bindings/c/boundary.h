#pragma once

// What stands between C callers and the C++ behind the handles.

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "bindings/c/beadtrack.h"
#include "core/error.h"
#include "io/output_file.h"

namespace beadtrack::capi {

/// Any other Error is BT_ERROR_FAILED.
class CodedError : public Error {
 public:
  template <class... Args>
  CodedError(std::int32_t code, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), code_(code) {}

  [[nodiscard]] std::int32_t get_code() const { return code_; }

 private:
  std::int32_t code_;
};

/// What a handle stands for. Calls that are under way keep it alive after its release.
class Resource {
 public:
  Resource() = default;
  virtual ~Resource() = default;

  /// Called once, on release. It ends the calls that wait.
  virtual void close() {}

  /// Neither allocates, since the error may be a lack of memory.
  void keep_error(std::string_view text);
  void copy_error(std::span<char> text) const;

 private:
  mutable std::mutex error_mutex_;
  std::array<char, 2048> error_{};
};

/// Keeps the errors of calls that have no live handle.
Resource& get_null_resource();

bt_handle add_handle(std::shared_ptr<Resource> resource);
/// Null unless the handle is live.
std::shared_ptr<Resource> find_resource(bt_handle handle);
/// Ends the handle, and closes its resource.
void release_handle(bt_handle handle);
/// Goes on after a failure, and throws the first at the end.
void release_all_handles();

[[noreturn]] void refuse_handle(bt_handle handle, std::string_view kind);

template <class Kind>
std::shared_ptr<Kind> get_resource(bt_handle handle) {
  auto resource = std::dynamic_pointer_cast<Kind>(find_resource(handle));
  if (!resource) {
    refuse_handle(handle, Kind::kind);
  }
  return resource;
}

/// Most calls could wait for the thread that runs a callback, so that thread may not make them.
enum class InCallback : bool { refused, allowed };
void mark_callback_thread();
void require_no_callback_thread();

/// For a catch block: keeps the exception's text with the handle, and gives its code.
std::int32_t report_exception(const char* function, bt_handle handle) noexcept;

template <class Body>
std::int32_t guarded(const char* function, bt_handle handle, const Body& body,
                     InCallback in_callback = InCallback::refused) noexcept {
  try {
    if (in_callback == InCallback::refused) {
      require_no_callback_thread();
    }
    body();
    return BT_OK;
  } catch (...) {
    return report_exception(function, handle);
  }
}

/// Calls `body` with the handle's resource.
template <class Kind, class Body>
std::int32_t call(const char* function, bt_handle handle, const Body& body,
                  InCallback in_callback = InCallback::refused) noexcept {
  return guarded(function, handle, [&] { body(*get_resource<Kind>(handle)); }, in_callback);
}

// Each of these throws BT_ERROR_ARGUMENT with the argument's name.

template <class Value>
Value& required(Value* pointer, std::string_view name) {
  if (pointer == nullptr) {
    throw CodedError(BT_ERROR_ARGUMENT, "{} is null", name);
  }
  return *pointer;
}

template <class Struct>
Struct& required(Struct* pointer, std::int32_t bytes, std::string_view name) {
  if (bytes != sizeof(Struct)) {
    throw CodedError(BT_ERROR_ARGUMENT, "{} has {} bytes; it must have {}", name, bytes, sizeof(Struct));
  }
  return required(pointer, name);
}

template <class Value>
std::span<Value> to_span(Value* first, std::int64_t count, std::string_view name) {
  if (count < 0 || static_cast<std::uint64_t>(count) > PTRDIFF_MAX / sizeof(Value)) {
    throw CodedError(BT_ERROR_ARGUMENT, "{} has a length of {}", name, count);
  }
  return count == 0 ? std::span<Value>() : std::span<Value>(&required(first, name), static_cast<std::size_t>(count));
}

/// An enumeration of `count` values from zero.
template <class Enumeration>
Enumeration to_constant(std::int32_t value, std::size_t count, std::string_view name) {
  if (static_cast<std::uint32_t>(value) >= count) {
    throw CodedError(BT_ERROR_ARGUMENT, "{} is {}; it must be from 0 to {}", name, value, count - 1);
  }
  return static_cast<Enumeration>(value);
}

inline bool to_flag(std::int32_t value, std::string_view name) { return to_constant<bool>(value, 2, name); }

/// It has space for the final zero at least.
std::span<char> to_text_buffer(char* text, std::int32_t bytes);
std::filesystem::path get_path_of(const char* path);
/// For a name that ends as HDF5 files' do.
OutputFile make_hdf5_output(const char* path, std::int32_t overwrite);

/// Cuts it between characters to fit.
void copy_text(std::string_view text, std::span<char> buffer);

}  // namespace beadtrack::capi
