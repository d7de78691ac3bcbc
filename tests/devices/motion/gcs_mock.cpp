#include "tests/devices/motion/gcs_mock.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <utility>

#include "core/error.h"

namespace beadtrack {

GcsMock::GcsMock() : master_(posix_openpt(O_RDWR | O_NOCTTY)) {
  if (master_ < 0 || grantpt(master_) != 0 || unlockpt(master_) != 0) {
    throw Error("cannot open a pseudo-terminal");
  }
  port_ = ptsname(master_);
  slave_ = open(port_.c_str(), O_RDWR | O_NOCTTY);
  server_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

GcsMock::~GcsMock() { unplug(); }

void GcsMock::unplug() {
  if (server_.joinable()) {
    server_ = {};
    close(slave_);
    close(master_);
  }
}

std::vector<std::string> GcsMock::get_commands() const {
  const std::lock_guard lock(mutex_);
  return commands_;
}

void GcsMock::serve(const std::stop_token& stop) {
  std::string line;
  std::string unsent;
  while (!stop.stop_requested()) {
    while (!silent && !unsent.empty()) {
      const ssize_t count = write(master_, unsent.data(), std::min<std::size_t>(unsent.size(), 3));
      unsent.erase(0, count);
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    pollfd watched{master_, POLLIN, 0};
    char letter = 0;
    if (poll(&watched, 1, 5) != 1 || read(master_, &letter, 1) != 1) {
      continue;
    }
    if (letter != '\n') {
      line += letter;
      continue;
    }
    std::string word;
    std::string axis;
    double value = 0;
    std::istringstream(line) >> word >> axis >> value;
    if (word.ends_with('?')) {
      unsent += get_answer(word, axis) + "\n";
    } else {
      execute_line(word, axis, value);
      const std::lock_guard lock(mutex_);
      commands_.push_back(line);
    }
    line.clear();
  }
}

std::string GcsMock::get_answer(const std::string& query, const std::string& axis) {
  if (query == "*IDN?") {
    return "Mock controller, 1.0";
  }
  if (query == "SAI?") {
    return "A \nB";
  }
  if (query == "ERR?") {
    return std::to_string(std::exchange(error_, 0));
  }
  Motor& motor = motors_.at(axis);
  if (query == "ONT?") {
    if (motor.queries_left > 0) {
      motor.position += (motor.target - motor.position) / motor.queries_left--;
      position_of_a = motors_.at("A").position;
      error_ = motor.queries_left == 0 ? arrival_error.load() : error_;
    }
    return fmt::format("{}={:d}", axis, motor.queries_left == 0);
  }
  if (query == "SVO?") {
    return fmt::format("{}={:d}", axis, servo_on.load());
  }
  const std::map<std::string, double> values{{"POS?", motor.position}, {"TMN?", 0}, {"TMX?", 720}, {"VEL?", 50}};
  return garbled ? "\x01=?" : fmt::format("{}={:+012.6f}", axis, values.at(query));
}

void GcsMock::execute_line(const std::string& command, const std::string& axis, double value) {
  if (command == "MOV" && move_error != 0) {
    error_ = move_error;
  } else if (command == "MOV") {
    motors_.at(axis).target = value;
    motors_.at(axis).queries_left = settling_queries;
  } else if (command == "STP" || (command == "HLT" && knows_halt)) {
    for (auto& [name, motor] : motors_) {
      motor.queries_left = command == "STP" || name == axis ? 0 : motor.queries_left;
    }
    error_ = 10;
  } else if (command == "SVO") {
    servo_on = value != 0;
  } else if (command != "VEL") {
    error_ = 2;
  }
}

}  // namespace beadtrack
