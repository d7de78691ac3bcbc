#include "bindings/c/boundary.h"

#include <algorithm>
#include <map>
#include <new>

#include "io/paths.h"

namespace beadtrack::capi {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<bt_handle, std::shared_ptr<Resource>> live;
  /// Far from the small numbers that get passed by mistake, and exact in a double.
  bt_handle last = 0x4254'0000;
  Resource none;
};

/// Never destroyed: at exit other threads may still call, and on Windows those of the trackers cannot be joined.
Registry& get_registry() {
  static auto* const only = new Registry;
  return *only;
}

thread_local bool runs_callbacks = false;

}  // namespace

void Resource::keep_error(std::string_view text) {
  const std::scoped_lock lock(error_mutex_);
  copy_text(text, error_);
}

void Resource::copy_error(std::span<char> text) const {
  const std::scoped_lock lock(error_mutex_);
  copy_text(error_.data(), text);
}

Resource& get_null_resource() { return get_registry().none; }

bt_handle add_handle(std::shared_ptr<Resource> resource) {
  const std::scoped_lock lock(get_registry().mutex);
  return get_registry().live.emplace(++get_registry().last, std::move(resource)).first->first;
}

std::shared_ptr<Resource> find_resource(bt_handle handle) {
  const std::scoped_lock lock(get_registry().mutex);
  const auto found = get_registry().live.find(handle);
  return found == get_registry().live.end() ? nullptr : found->second;
}

void release_handle(bt_handle handle) {
  std::unique_lock lock(get_registry().mutex);
  const auto entry = get_registry().live.extract(handle);
  lock.unlock();
  if (!entry) {
    refuse_handle(handle, "handle");
  }
  entry.mapped()->close();
}

void release_all_handles() {
  std::unique_lock lock(get_registry().mutex);
  const auto entries = std::exchange(get_registry().live, {});
  lock.unlock();
  std::exception_ptr first_failure;
  for (const auto& entry : entries) {
    try {
      entry.second->close();
    } catch (...) {
      first_failure = first_failure ? first_failure : std::current_exception();
    }
  }
  if (first_failure) {
    std::rethrow_exception(first_failure);
  }
}

void refuse_handle(bt_handle handle, std::string_view kind) {
  if (find_resource(handle)) {
    throw CodedError(BT_ERROR_HANDLE, "handle {} is no {}", handle, kind);
  }
  throw CodedError(BT_ERROR_HANDLE, "{} {} was released, or never made", kind, handle);
}

void mark_callback_thread() { runs_callbacks = true; }

void require_no_callback_thread() {
  if (runs_callbacks) {
    throw CodedError(BT_ERROR_STATE, "this function may not be called from a bt_callback");
  }
}

std::int32_t report_exception(const char* function, bt_handle handle) noexcept {
  const auto keep = [&](std::int32_t code, const char* cause) {
    std::array<char, 4096> text{};
    const auto written = fmt::format_to_n(text.data(), text.size() - 1, "{}: {}", function, cause);
    const auto resource = find_resource(handle);
    (resource ? *resource : get_null_resource()).keep_error({text.data(), written.out});
    return code;
  };
  try {
    throw;
  } catch (const CodedError& error) {
    return keep(error.get_code(), error.what());
  } catch (const std::bad_alloc&) {
    return keep(BT_ERROR_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return keep(BT_ERROR_FAILED, error.what());
  } catch (...) {
    return keep(BT_ERROR_FAILED, "an exception of an unknown type was thrown");
  }
}

std::span<char> to_text_buffer(char* text, std::int32_t bytes) {
  if (bytes == 0) {
    throw CodedError(BT_ERROR_ARGUMENT, "text has a length of 0");
  }
  return to_span(text, bytes, "text");
}

std::filesystem::path get_path_of(const char* path) {
  if (required(path, "path") == '\0') {
    throw CodedError(BT_ERROR_ARGUMENT, "path is empty");
  }
  return from_utf8(path);
}

OutputFile make_hdf5_output(const char* path, std::int32_t overwrite) {
  const std::filesystem::path file = get_path_of(path);
  const bool replace = to_flag(overwrite, "overwrite");
  if (const std::string extension = get_extension(file); extension != ".h5" && extension != ".hdf5") {
    throw Error("{}: the name must end in .h5", path);
  }
  // OutputFile would name the command line's option.
  if (std::error_code ignored; !replace && std::filesystem::is_regular_file(file, ignored)) {
    throw Error("{}: the file exists; set overwrite to 1 to replace it", path);
  }
  return {file, replace ? IfExists::overwrite : IfExists::refuse};
}

void copy_text(std::string_view text, std::span<char> buffer) {
  std::size_t length = std::min(text.size(), buffer.size() - 1);
  const auto continues_character = [&](std::size_t at) { return (static_cast<unsigned char>(text[at]) >> 6U) == 2; };
  while (length > 0 && length < text.size() && continues_character(length)) {
    --length;
  }
  *std::copy_n(text.begin(), length, buffer.begin()) = '\0';
}

}  // namespace beadtrack::capi
