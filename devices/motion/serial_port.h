#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/deadline.h"

namespace beadtrack {

/// Lines of text at 8N1 without flow control. One thread at a time.
/// On termios, because libserialport 0.1.1 cannot open pseudo-terminals, and so neither virtual ports nor the mock.
class SerialPort {
 public:
  /// Throws if the file is no serial port, or another SerialPort has it.
  SerialPort(std::filesystem::path path, int baud);
  SerialPort(const SerialPort&) = delete;
  SerialPort& operator=(const SerialPort&) = delete;
  ~SerialPort();

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

  void write_line(std::string_view line, Deadline deadline);
  /// Without its ending. Empty at the deadline. Throws if the port is gone.
  std::optional<std::string> read_line(Deadline deadline);
  void discard_input();

 private:
  void set_up(int baud);
  [[nodiscard]] bool wait_for(short event, Deadline deadline) const;

  std::filesystem::path path_;
  int descriptor_;
  std::string received_;
};

}  // namespace beadtrack
