#pragma once

// What the standard library lacks of files. system_file_posix.cpp and system_file_windows.cpp implement it.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace beadtrack {

/// An existing file, open and unbuffered. Every failure is an Error that names it.
class SystemFile {
 public:
  enum class Mode : bool { read, append };  ///< `append` can read too
  enum class Lock : bool { shared, exclusive };

  SystemFile(std::filesystem::path path, Mode mode);
  SystemFile(const SystemFile&) = delete;
  SystemFile& operator=(const SystemFile&) = delete;
  ~SystemFile();

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

  /// Returns how many bytes it read, which is zero only at the end of the file.
  [[nodiscard]] std::size_t read_some(std::uint64_t offset, std::span<std::byte> destination) const;
  void write(std::span<const std::byte> bytes) const;
  /// What was written now survives a power cut. Another thread may write meanwhile.
  void sync() const;
  /// False if another SystemFile holds a conflicting lock. It hinders nothing else, and a file system without locks
  /// grants it.
  [[nodiscard]] bool try_lock(Lock lock) const;
  /// Whether the path still names this file.
  [[nodiscard]] bool is_at_path() const;
  /// Renames `replacement` to this file's name. Nothing else may be called afterwards.
  void replace_with(const std::filesystem::path& replacement);

 private:
  std::filesystem::path path_;
  std::intptr_t handle_;
};

/// Throws if an existing file is write-protected.
void require_writable(const std::filesystem::path& path);
/// Replaces `to` atomically. The new name survives a power cut.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace beadtrack
