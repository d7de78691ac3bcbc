#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace beadtrack {

/// Positions are in micrometres for the focus, millimetres for the magnet's height and turns for its rotation.
/// Speeds are in the same units a second.
enum class Axis : std::uint8_t { focus, magnet_height, magnet_rotation };

inline constexpr std::array all_axes{Axis::focus, Axis::magnet_height, Axis::magnet_rotation};

/// "focus", "magnet height" or "magnet rotation".
std::string_view get_name(Axis axis);
/// "um", "mm" or "turns".
std::string_view get_unit(Axis axis);

struct TravelLimits {
  double low = 0;
  double high = 0;
};

/// One axis. Any thread may call any function.
class Stage {
 public:
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  [[nodiscard]] Axis get_axis() const { return axis_; }
  [[nodiscard]] TravelLimits get_limits() const { return limits_; }
  [[nodiscard]] virtual std::string get_description() const = 0;

  /// Throws unless the target is within the limits and the speed is positive.
  void check_move(double target, std::optional<double> speed = {}) const;
  /// Checks the move, starts it and returns. Without a speed, the stage uses the one it had when it was opened.
  void move_to(double target, std::optional<double> speed = {});
  /// Stops where it is.
  virtual void halt() = 0;

  /// The latest reading, or NaN while the controller does not answer. Never waits for the device, and never throws.
  [[nodiscard]] virtual double get_position() const = 0;
  /// Whether the last move has ended and the stage is at rest. Never waits for the device, and never throws.
  [[nodiscard]] virtual bool is_settled() const = 0;
  /// False if cancelled, and the move then goes on. Throws after `timeout`, or if the controller has failed.
  bool wait_until_settled(const std::stop_token& cancel = {},
                          std::chrono::milliseconds timeout = std::chrono::minutes(10));

 protected:
  /// Throws if the limits leave no travel.
  Stage(Axis axis, TravelLimits limits);

 private:
  virtual void start_move(double target, std::optional<double> speed) = 0;
  /// Whether the stage settled before the deadline and the cancellation.
  virtual bool await_settled(const std::stop_token& cancel, std::chrono::steady_clock::time_point deadline) = 0;

  Axis axis_;
  TravelLimits limits_;
};

}  // namespace beadtrack
