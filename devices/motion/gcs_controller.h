#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "core/error.h"
#include "devices/motion/serial_port.h"

namespace beadtrack {

struct GcsLink {
  std::filesystem::path port{};
  int baud = 115200;
  double timeout_s = 1;  ///< for each reply
};

/// A name that is safe to put in a command.
class GcsAxis {
 public:
  /// Throws unless the name is 1 to 16 letters, digits and underscores.
  explicit GcsAxis(std::string name);

  [[nodiscard]] const std::string& get_display_name() const { return name_; }

 private:
  std::string name_;
};

/// A Physik Instrumente controller that speaks GCS 2. Any thread may call any function, and each throws if the
/// controller does not answer. It is back in step with the first call after it answers again.
class GcsController {
 public:
  static constexpr int unknown_command = 2;
  static constexpr int stopped = 10;

  explicit GcsController(const GcsLink& link);

  [[nodiscard]] std::string get_port() const { return port_.get_path().string(); }
  [[nodiscard]] const std::string& get_identity() const { return identity_; }
  /// The named axis, or else the only one. Throws if it is missing or was claimed before.
  GcsAxis claim(const std::optional<GcsAxis>& axis);

  /// Asks, say, "POS?".
  double ask(std::string_view query, const GcsAxis& axis);
  /// Sends, say, "MOV", and throws if it is refused.
  void set(std::string_view command, const GcsAxis& axis, double value);
  void halt(const GcsAxis& axis);
  /// Throws if the controller has met an error since it was last asked.
  void check_error();

 private:
  // These need the lock.
  [[nodiscard]] Deadline get_deadline() const;
  std::string read_reply(std::string_view query, Deadline deadline);
  void resynchronize_replies();
  std::string exchange(std::string_view query);
  double parse_number_in_reply(std::string_view query, std::string_view prefix);
  int get_error_after(std::string_view command);

  std::mutex mutex_;
  std::chrono::milliseconds timeout_;
  SerialPort port_;
  std::string identity_;
  std::vector<std::string> axes_;
  std::set<std::string> claimed_;
  bool in_step_ = true;  ///< false while a late reply may be on its way
};

}  // namespace beadtrack
