#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>

namespace beadtrack {

enum class IfExists : bool { refuse, overwrite };

/// A file that appears whole or not at all. It is written as a temporary sibling, which `commit` renames and the
/// destructor otherwise removes. Make it before the work starts, so that a bad path is refused at once. It never
/// replaces a claimed input, or a recording that is under way.
class OutputFile {
 public:
  OutputFile(std::filesystem::path path, IfExists if_exists);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  /// The final name, for messages.
  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }
  /// For a library that opens the file itself, instead of `write`. It must close the file before `commit`.
  [[nodiscard]] const std::filesystem::path& get_temporary_path() const { return temporary_; }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Syncs the data before the rename. Throws if anything could not be written.
  void commit();

 private:
  void refuse_existing() const;
  void check_stream() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  IfExists if_exists_;
  std::ofstream stream_;
};

}  // namespace beadtrack
