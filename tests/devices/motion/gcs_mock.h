#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace beadtrack {

/// A GCS controller behind a pseudo-terminal, with axes A and B that travel from 0 to 720. It sends its replies in
/// pieces. A move takes `settling_queries` questions of "ONT?".
class GcsMock {
 public:
  GcsMock();
  GcsMock(const GcsMock&) = delete;
  GcsMock& operator=(const GcsMock&) = delete;
  ~GcsMock();

  [[nodiscard]] const std::string& get_port() const { return port_; }
  /// The lines received so far that were not questions.
  [[nodiscard]] std::vector<std::string> get_commands() const;
  void unplug();

  std::atomic<int> settling_queries = 3;
  std::atomic<int> move_error = 0;     ///< with which moves are refused
  std::atomic<int> arrival_error = 0;  ///< with which moves end
  std::atomic<bool> silent = false;    ///< the replies pile up, and come late
  std::atomic<bool> garbled = false;
  std::atomic<bool> servo_on = true;
  std::atomic<bool> knows_halt = true;
  std::atomic<double> position_of_a = 10;  ///< to be read only

 private:
  struct Motor {
    double position = 10;
    double target = 10;
    int queries_left = 0;
  };

  void serve(const std::stop_token& stop);
  std::string get_answer(const std::string& query, const std::string& axis);
  void execute_line(const std::string& command, const std::string& axis, double value);

  int master_ = -1;
  int slave_ = -1;  ///< held open, or else the master would hang up
  std::string port_;
  std::map<std::string, Motor> motors_{{"A", {}}, {"B", {}}};
  int error_ = 1;  ///< left by an earlier program
  mutable std::mutex mutex_;
  std::vector<std::string> commands_;
  std::jthread server_;
};

}  // namespace beadtrack
