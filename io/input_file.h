#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/files/system_file.h"
#include "io/input_claim.h"

namespace beadtrack {

/// Reads at any offset. Small reads share a window, large ones go straight to the caller's memory.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  [[nodiscard]] const std::filesystem::path& get_path() const { return file_.get_path(); }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Throws unless the file has these bytes.
  void require(std::uint64_t offset, std::uint64_t count) const;
  void read(std::uint64_t offset, std::span<std::byte> destination);
  std::string read_all(std::uint64_t limit_bytes);

 private:
  void read_directly(std::uint64_t offset, std::span<std::byte> destination) const;

  std::uint64_t size_;
  SystemFile file_;
  InputClaim claim_{{file_.get_path()}};
  std::array<std::byte, 1024> window_{};
  std::uint64_t window_start_ = 0;
  std::uint64_t window_end_ = 0;
};

}  // namespace beadtrack
