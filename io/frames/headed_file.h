#pragma once

#include <fstream>
#include <span>

#include "io/output_file.h"
#include "io/paths.h"

namespace beadtrack {

/// An output whose header is known only when the rest is written.
class HeadedFile {
 public:
  HeadedFile(OutputFile file, std::size_t header_bytes)
      : file_(std::move(file)), stream_(file_.get_temporary_path(), std::ios::binary) {
    stream_.seekp(static_cast<std::streamoff>(header_bytes));
    check();
  }

  void write(std::span<const std::byte> bytes) {
    stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    check();
  }

  void commit(std::span<const std::byte> header) {
    stream_.seekp(0);
    write(header);
    stream_.close();
    check();
    file_.commit();
  }

 private:
  void check() const {
    if (!stream_) {
      throw make_system_error(file_.get_path(), "write");
    }
  }

  OutputFile file_;
  std::ofstream stream_;
};

}  // namespace beadtrack
