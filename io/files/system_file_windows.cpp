#include <io.h>
#include <windows.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "io/files/system_file.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_transfer_bytes = std::size_t{1} << 24U;

HANDLE to_native(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

Error windows_error(const std::filesystem::path& path, std::string_view action) {
  const std::string cause = std::system_category().message(static_cast<int>(GetLastError()));
  return Error("{}: cannot {}: {}", to_utf8(path), action, cause);
}

OVERLAPPED get_position(std::uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return position;
}

DWORD transfer_bytes(std::size_t requested) { return static_cast<DWORD>(std::min(requested, max_transfer_bytes)); }

}  // namespace

SystemFile::SystemFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      handle_(reinterpret_cast<std::intptr_t>(
          CreateFileW(path_.c_str(), mode == Mode::read ? GENERIC_READ : GENERIC_READ | GENERIC_WRITE,
                      FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr))) {
  if (to_native(handle_) == INVALID_HANDLE_VALUE) {
    throw windows_error(path_, mode == Mode::read ? "read" : "write");
  }
}

SystemFile::~SystemFile() {
  if (to_native(handle_) != INVALID_HANDLE_VALUE) {
    CloseHandle(to_native(handle_));
  }
}

std::size_t SystemFile::read_some(std::uint64_t offset, std::span<std::byte> destination) const {
  OVERLAPPED position = get_position(offset);
  DWORD count = 0;
  if (!ReadFile(to_native(handle_), destination.data(), transfer_bytes(destination.size()), &count, &position) &&
      GetLastError() != ERROR_HANDLE_EOF) {
    throw windows_error(path_, "read");
  }
  return count;
}

void SystemFile::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    OVERLAPPED end = get_position(UINT64_MAX);
    DWORD count = 0;
    if (!WriteFile(to_native(handle_), bytes.data(), transfer_bytes(bytes.size()), &count, &end)) {
      throw windows_error(path_, "write");
    }
    bytes = bytes.subspan(count);
  }
}

void SystemFile::sync() const {
  if (!FlushFileBuffers(to_native(handle_))) {
    throw windows_error(path_, "write");
  }
}

bool SystemFile::try_lock(Lock lock) const {
  // Locked bytes cannot be read, so the lock is on one that no file has.
  OVERLAPPED position = get_position(std::uint64_t{1} << 62U);
  return LockFileEx(to_native(handle_),
                    (lock == Lock::shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK) | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                    &position) ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

void SystemFile::replace_with(const std::filesystem::path& replacement) {
  // An open file cannot be replaced.
  CloseHandle(to_native(std::exchange(handle_, reinterpret_cast<std::intptr_t>(INVALID_HANDLE_VALUE))));
  rename_durably(replacement, path_);
}

// Without FILE_SHARE_DELETE, an open file cannot be deleted or renamed.
bool SystemFile::is_at_path() const { return true; }

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (!MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
    throw windows_error(to, "replace");
  }
}

void require_writable(const std::filesystem::path& path) {
  constexpr int may_write = 2;
  if (_waccess(path.c_str(), may_write) != 0) {
    throw make_system_error(path, "write");
  }
}

}  // namespace beadtrack
