#pragma once

#include <deque>
#include <memory>

#include "devices/simulator/rig_clock.h"
#include "devices/simulator/simulated_rig.h"

namespace beadtrack {

/// Travels at a constant speed, then rings about its target until it has settled.
class SimulatedStage final : public Stage {
 public:
  SimulatedStage(Axis axis, const RigSettings& settings, std::shared_ptr<RigClock> clock);

  [[nodiscard]] std::string get_description() const override { return "simulated"; }
  void halt() override;
  [[nodiscard]] double get_position() const override { return get_position_at(clock_->get_now_s()); }
  [[nodiscard]] bool is_settled() const override { return clock_->get_now_s() >= settled_s_; }
  /// For frames that were exposed a while ago.
  [[nodiscard]] double get_position_at(double time_s) const;

 private:
  struct Mechanics {
    TravelLimits limits;
    double home;
    double speed;
    double settling_s;
  };
  struct Move {
    double start_s;
    double from;
    double to;
    double speed;
  };

  static Mechanics get_mechanics(Axis axis, const RigSettings& settings);
  void start_move(double target, std::optional<double> speed) override;
  bool await_settled(const std::stop_token& cancel, std::chrono::steady_clock::time_point deadline) override;
  [[nodiscard]] double get_position_in(const Move& move, double time_s) const;

  Mechanics mechanics_;
  std::shared_ptr<RigClock> clock_;
  std::atomic<double> settled_s_ = 0;
  mutable std::mutex mutex_;
  std::deque<Move> moves_;  ///< the latest first; never empty
};

}  // namespace beadtrack
