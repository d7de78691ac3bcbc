#include "devices/motion/gcs_stage.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <thread>

#include "core/require_range.h"

namespace beadtrack {
namespace {

constexpr std::chrono::milliseconds moving_interval(2);
constexpr std::chrono::milliseconds resting_interval(20);

TravelLimits get_limits_of(GcsController& controller, const GcsAxis& name, const GcsStageSettings& settings) {
  const double first = (controller.ask("TMN?", name) - settings.offset) / settings.scale;
  const double last = (controller.ask("TMX?", name) - settings.offset) / settings.scale;
  return {std::max(settings.limits.low, std::min(first, last)), std::min(settings.limits.high, std::max(first, last))};
}

class GcsStage final : public Stage {
 public:
  GcsStage(Axis axis, std::shared_ptr<GcsController> controller, GcsAxis name, const GcsStageSettings& settings)
      : Stage(axis, get_limits_of(*controller, name, settings)),
        controller_(std::move(controller)),
        name_(std::move(name)),
        scale_(settings.scale),
        offset_(settings.offset) {
    if (controller_->ask("SVO?", name_) == 0) {
      if (!settings.switch_servo_on) {
        throw Error("{}: the servo of axis {} is off; add servo=1 to switch it on", controller_->get_port(),
                    name_.get_display_name());
      }
      controller_->set("SVO", name_, 1);
    }
    settled_ = controller_->ask("ONT?", name_) != 0;
    position_ = read_position();
    watcher_ = std::thread([this] { watch(); });
  }

  ~GcsStage() override {
    publish([this] { closing_ = true; });
    watcher_.join();
    try {
      if (settled_) {
        set_speed({});
      }
    } catch (const Error&) {
      // The controller keeps the last speed.
    }
  }

  [[nodiscard]] std::string get_description() const override {
    return fmt::format("{}, axis {} on {}", controller_->get_identity(), name_.get_display_name(),
                       controller_->get_port());
  }
  [[nodiscard]] double get_position() const override { return position_; }
  [[nodiscard]] bool is_settled() const override { return settled_; }

  void halt() override {
    const std::lock_guard lock(dialogue_mutex_);
    begin_move();
    controller_->halt(name_);
  }

 private:
  void start_move(double target, std::optional<double> speed) override {
    const std::lock_guard lock(dialogue_mutex_);
    set_speed(speed);
    begin_move();
    controller_->set("MOV", name_, offset_ + scale_ * target);
  }

  bool await_settled(const std::stop_token& cancel, std::chrono::steady_clock::time_point deadline) override {
    const std::stop_callback on_cancel(cancel, [this] { publish([] {}); });
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return settled_ || !failure_.empty() || cancel.stop_requested(); });
    if (!failure_.empty()) {
      throw Error("{}", failure_);
    }
    return settled_;
  }

  template <class Change>
  void publish(const Change& change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  void begin_move() {
    move_failed_ = false;
    publish([this] {
      settled_ = false;
      failure_.clear();
    });
  }

  /// Not every controller has a speed, so it is touched only once the user gives one.
  void set_speed(std::optional<double> speed) {
    if (speed) {
      if (!usual_speed_) {
        usual_speed_ = controller_->ask("VEL?", name_);
      }
      controller_->set("VEL", name_, std::abs(scale_) * *speed);
    } else if (usual_speed_) {
      controller_->set("VEL", name_, *usual_speed_);
      usual_speed_.reset();
    }
  }

  double read_position() { return (controller_->ask("POS?", name_) - offset_) / scale_; }

  /// Silence counts until the controller answers again, and a failed move until the next one.
  void read_state() {
    const std::lock_guard lock(dialogue_mutex_);
    bool answering = false;
    try {
      // In this order, so that a settled stage has its final position.
      const bool on_target = settled_ || controller_->ask("ONT?", name_) != 0;
      position_ = read_position();
      answering = true;
      if (!settled_ && !move_failed_) {
        controller_->check_error();
        publish([&] {
          settled_ = on_target;
          failure_.clear();
        });
      }
    } catch (const Error& error) {
      move_failed_ = move_failed_ || answering;
      publish([&] {
        position_ = answering ? position_.load() : NAN;
        settled_ = false;
        failure_ = error.what();
      });
    }
  }

  void watch() {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      const bool moving = !settled_ && failure_.empty();
      changed_.wait_for(lock, moving ? moving_interval : resting_interval);
      if (!closing_) {
        lock.unlock();
        read_state();
        lock.lock();
      }
    }
  }

  std::shared_ptr<GcsController> controller_;
  GcsAxis name_;
  double scale_;
  double offset_;

  /// Keeps an answer about one move from being taken for the next. Guards the next two.
  std::mutex dialogue_mutex_;
  std::optional<double> usual_speed_;  ///< in the controller's units, while another is set
  bool move_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<double> position_ = 0;
  std::atomic<bool> settled_ = false;
  std::string failure_;
  bool closing_ = false;
  std::thread watcher_;
};

}  // namespace

std::shared_ptr<Stage> make_gcs_stage(Axis axis, std::shared_ptr<GcsController> controller,
                                      const GcsStageSettings& settings) {
  require_range("the size of scale", std::abs(settings.scale), 1e-6, 1e9);
  require_range("offset", settings.offset, -1e9, 1e9);
  GcsAxis name = controller->claim(settings.axis);
  return std::make_shared<GcsStage>(axis, std::move(controller), std::move(name), settings);
}

}  // namespace beadtrack
