#include "io/output_file.h"

#include <random>
#include <utility>

#include "core/error.h"
#include "io/files/system_file.h"
#include "io/input_claim.h"
#include "io/paths.h"

namespace beadtrack {

namespace fs = std::filesystem;

OutputFile::OutputFile(fs::path path, IfExists if_exists) : path_(std::move(path)), if_exists_(if_exists) {
  if (!path_.has_filename()) {
    throw Error("'{}' is not a file name", to_utf8(path_));
  }
  refuse_existing();
  temporary_ = fs::path(path_).replace_filename(fmt::format(".beadtrack-{:08x}.partial", std::random_device{}()));
  stream_.open(temporary_, std::ios::binary);
  check_stream();
}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_(std::move(other.path_)),
      temporary_(std::exchange(other.temporary_, {})),
      if_exists_(other.if_exists_),
      stream_(std::move(other.stream_)) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) {
    stream_.close();  // Windows removes no open file.
    std::error_code ignored;
    fs::remove(temporary_, ignored);
  }
}

void OutputFile::write(std::span<const std::byte> bytes) {
  stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  check_stream();
}

void OutputFile::commit() {
  stream_.close();
  check_stream();
  SystemFile(temporary_, SystemFile::Mode::append).sync();
  refuse_existing();
  rename_durably(temporary_, path_);
  temporary_.clear();
}

void OutputFile::refuse_existing() const {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (status.type() == fs::file_type::not_found) {
    return;
  }
  if (error) {
    throw Error("{}: cannot write: {}", to_utf8(path_), error.message());
  }
  if (!fs::is_regular_file(status)) {
    throw Error("{}: cannot write: it is {}", to_utf8(path_),
                fs::is_directory(status) ? "a directory" : "no plain file");
  }
  require_unclaimed(path_);
  if (if_exists_ == IfExists::refuse) {
    throw Error("{}: the file exists; use --overwrite to replace it", to_utf8(path_));
  }
  // Renaming would replace a write-protected file too.
  require_writable(path_);
  if (!SystemFile(path_, SystemFile::Mode::read).try_lock(SystemFile::Lock::shared)) {
    throw Error("{}: the file is still being recorded", to_utf8(path_));
  }
}

void OutputFile::check_stream() const {
  if (!stream_) {
    throw make_system_error(path_, "write");
  }
}

}  // namespace beadtrack
