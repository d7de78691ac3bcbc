#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "io/files/system_file.h"
#include "io/paths.h"

namespace beadtrack {

SystemFile::SystemFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      handle_(open(path_.c_str(), (mode == Mode::read ? O_RDONLY : O_RDWR | O_APPEND) | O_CLOEXEC)) {
  if (handle_ < 0) {
    throw make_system_error(path_, mode == Mode::read ? "read" : "write");
  }
}

SystemFile::~SystemFile() { close(static_cast<int>(handle_)); }

std::size_t SystemFile::read_some(std::uint64_t offset, std::span<std::byte> destination) const {
  while (true) {
    const ssize_t count =
        pread(static_cast<int>(handle_), destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count >= 0) {
      return count;
    }
    if (errno != EINTR) {
      throw make_system_error(path_, "read");
    }
  }
}

void SystemFile::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    if (const ssize_t count = ::write(static_cast<int>(handle_), bytes.data(), bytes.size()); count >= 0) {
      bytes = bytes.subspan(count);
    } else if (errno != EINTR) {
      throw make_system_error(path_, "write");
    }
  }
}

void SystemFile::sync() const {
  if (fdatasync(static_cast<int>(handle_)) != 0) {
    throw make_system_error(path_, "write");
  }
}

bool SystemFile::try_lock(Lock lock) const {
  return flock(static_cast<int>(handle_), (lock == Lock::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ||
         errno != EWOULDBLOCK;
}

void SystemFile::replace_with(const std::filesystem::path& replacement) { rename_durably(replacement, path_); }

bool SystemFile::is_at_path() const {
  struct stat opened{};
  struct stat named{};
  if (stat(path_.c_str(), &named) != 0) {
    return errno != ENOENT && errno != ENOTDIR;
  }
  return fstat(static_cast<int>(handle_), &opened) != 0 ||
         (opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
}

void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) {
    throw make_system_error(to, "write");
  }
  // Not every file system can sync a directory.
  if (const int directory = open(to.has_parent_path() ? to.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
      directory >= 0) {
    fsync(directory);
    close(directory);
  }
}

void require_writable(const std::filesystem::path& path) {
  if (access(path.c_str(), W_OK) != 0) {
    throw make_system_error(path, "write");
  }
}

}  // namespace beadtrack
