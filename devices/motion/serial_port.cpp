#include "devices/motion/serial_port.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_line_bytes = 4096;

speed_t get_speed(int baud) {
  constexpr std::array<std::pair<int, speed_t>, 8> speeds{{{9600, B9600},
                                                           {19200, B19200},
                                                           {38400, B38400},
                                                           {57600, B57600},
                                                           {115200, B115200},
                                                           {230400, B230400},
                                                           {460800, B460800},
                                                           {921600, B921600}}};
  for (const auto& [rate, speed] : speeds) {
    if (rate == baud) {
      return speed;
    }
  }
  throw Error("baud is {}; it must be a standard rate from 9600 to 921600", baud);
}

bool is_worth_retrying() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

SerialPort::SerialPort(std::filesystem::path path, int baud)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    throw make_system_error(path_, "open");
  }
  try {
    set_up(baud);
  } catch (const Error&) {
    ::close(descriptor_);
    throw;
  }
}

SerialPort::~SerialPort() { ::close(descriptor_); }

void SerialPort::set_up(int baud) {
  termios modes{};
  if (tcgetattr(descriptor_, &modes) != 0) {
    throw Error("{}: this is not a serial port", path_.string());
  }
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    throw Error("{}: the port is in use", path_.string());
  }
  cfmakeraw(&modes);
  modes.c_iflag &= ~static_cast<tcflag_t>(IXOFF);
  modes.c_cflag &= ~static_cast<tcflag_t>(CSTOPB | CRTSCTS);
  modes.c_cflag |= CLOCAL | CREAD;
  if (cfsetspeed(&modes, get_speed(baud)) != 0 || tcsetattr(descriptor_, TCSANOW, &modes) != 0) {
    throw make_system_error(path_, "set up the port");
  }
  discard_input();
}

bool SerialPort::wait_for(short event, Deadline deadline) const {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) {
      return false;
    }
    pollfd watched{descriptor_, event, 0};
    const int ready = poll(&watched, 1, static_cast<int>(left.count()));
    if (ready >= 0) {
      return ready > 0;
    }
    if (!is_worth_retrying()) {
      throw make_system_error(path_, "wait");
    }
  }
}

void SerialPort::write_line(std::string_view line, Deadline deadline) {
  std::string unsent = std::string(line) + '\n';
  while (!unsent.empty()) {
    const ssize_t count = ::write(descriptor_, unsent.data(), unsent.size());
    if (count >= 0) {
      unsent.erase(0, count);
    } else if (!is_worth_retrying()) {
      throw make_system_error(path_, "write");
    } else if (!wait_for(POLLOUT, deadline)) {
      // Or else the commands would be obeyed long after they had failed.
      tcflush(descriptor_, TCOFLUSH);
      throw Error("{}: the port takes no more data", path_.string());
    }
  }
}

std::optional<std::string> SerialPort::read_line(Deadline deadline) {
  while (received_.find('\n') == std::string::npos) {
    if (received_.size() > max_line_bytes) {
      discard_input();
      throw Error("{}: the reply has no end of line; check the baud rate", path_.string());
    }
    if (!wait_for(POLLIN, deadline)) {
      return std::nullopt;
    }
    std::array<char, 256> bytes{};
    const ssize_t count = ::read(descriptor_, bytes.data(), bytes.size());
    if (count > 0) {
      received_.append(bytes.data(), count);
    } else if (count == 0) {
      throw Error("{}: the port was disconnected", path_.string());
    } else if (!is_worth_retrying()) {
      throw make_system_error(path_, "read");
    }
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  if (line.ends_with('\r')) {
    line.pop_back();
  }
  return line;
}

void SerialPort::discard_input() {
  tcflush(descriptor_, TCIFLUSH);
  received_.clear();
}

}  // namespace beadtrack
