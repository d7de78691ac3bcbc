#include "io/input_file.h"

#include <algorithm>

#include "core/error.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

std::uint64_t get_size_of_input(const std::filesystem::path& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) {
    throw Error("{}: cannot read: {}", to_utf8(path),
                error == std::errc::not_supported ? "it is no plain file" : error.message());
  }
  if (size == 0) {
    throw Error("{}: the file is empty", to_utf8(path));
  }
  return size;
}

}  // namespace

InputFile::InputFile(std::filesystem::path path)
    : size_(get_size_of_input(path)), file_(std::move(path), SystemFile::Mode::read) {}

void InputFile::require(std::uint64_t offset, std::uint64_t count) const {
  if (offset > size_ || count > size_ - offset) {
    throw Error("{}: the file is truncated: it has {} bytes, but should have {} more from byte {}", to_utf8(get_path()),
                size_, count, offset);
  }
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> destination) {
  require(offset, destination.size());
  if (destination.size() >= window_.size()) {
    read_directly(offset, destination);
    return;
  }
  if (offset < window_start_ || offset + destination.size() > window_end_) {
    const std::size_t count = std::min<std::uint64_t>(window_.size(), size_ - offset);
    window_end_ = 0;
    read_directly(offset, {window_.data(), count});
    window_start_ = offset;
    window_end_ = offset + count;
  }
  std::copy_n(window_.data() + (offset - window_start_), destination.size(), destination.begin());
}

std::string InputFile::read_all(std::uint64_t limit_bytes) {
  if (size_ > limit_bytes) {
    throw Error("{}: {} bytes are too many for this kind of file", to_utf8(get_path()), size_);
  }
  std::string content(size_, '\0');
  read(0, std::as_writable_bytes(std::span(content)));
  return content;
}

void InputFile::read_directly(std::uint64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const std::size_t count = file_.read_some(offset, destination);
    if (count == 0) {
      throw Error("{}: the file was truncated while it was being read", to_utf8(get_path()));
    }
    offset += count;
    destination = destination.subspan(count);
  }
}

}  // namespace beadtrack
