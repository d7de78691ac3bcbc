#include "gui/model/gui_controller.h"

#include <utility>

#include "gui/model/disk_time.h"

namespace beadtrack {
namespace {

constexpr std::chrono::milliseconds watch_interval(500);
constexpr std::size_t max_messages = 1000;

bool are_same_devices(const DeviceSpecs& a, const DeviceSpecs& b) {
  return std::tie(a.camera, a.raw_layout, a.focus, a.magnet_height, a.magnet_rotation) ==
         std::tie(b.camera, b.raw_layout, b.focus, b.magnet_height, b.magnet_rotation);
}

ErrorContext get_reopen_error_context() { return {"apply the settings", "The earlier settings stay in use."}; }

}  // namespace

std::string ErrorContext::format_failure(const std::string& cause) const {
  return fmt::format("Could not {}: {}.{}{}", action, cause, advice.empty() ? "" : " ", advice);
}

GuiController::GuiController(RecordingOptions recording_options)
    : state_{.recording_options = std::move(recording_options)},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

GuiController::~GuiController() {
  thread_.request_stop();
  thread_.join();
  for (Task& running : tasks_) {
    running.cancel();
    running.wait();
  }
}

void GuiController::connect_devices_and_start(std::function<RigConfig(RigConfig)> change) {
  post({"connect", "Check the names, cables and power of the devices under Setup, and that no other program has them."},
       [this, change = std::move(change)] {
         reopen(change ? change(get_state().config) : get_state().config, nullptr);
       });
}

void GuiController::open_recording(std::shared_ptr<RecordingPlayer> player) {
  post({"open the recording"}, [this, player = std::move(player)] {
    reopen(get_state().config, player);
    if (!player->has_times() && player->get_position().frames > 1) {
      post_message(
          Severity::warning,
          "The file has no times. Until you give its rate under Setup, the plots assume 100 Hz and tracked files have "
          "no times.");
    }
    if (!player->get_truncation_warning().empty()) {
      post_message(Severity::warning, player->get_truncation_warning());
    }
  });
}

void GuiController::reconfigure(std::function<RigConfig(RigConfig)> change) {
  post(get_reopen_error_context(),
       [this, change = std::move(change)] { reopen(change(get_state().config), get_state().player); });
}

void GuiController::post_command(ErrorContext attempt, Command command) {
  post(std::move(attempt), [this, command = std::move(command)] { command(open_rig()); });
}

void GuiController::start(Activity activity, std::string title, const ErrorContext& attempt, Work work) {
  post_command({attempt.action},
               [this, activity, title = std::move(title), attempt, work = std::move(work)](RigConnection& rig) {
                 get_task(activity).start(
                     title,
                     [&rig, work](Task& running) {
                       work(rig, running);
                       rig.viewer.invalidate_setup();
                     },
                     [this, &rig, attempt](const std::string& cause) {
                       rig.viewer.invalidate_setup();
                       post_message(Severity::error, attempt.format_failure(cause));
                     });
               });
}

void GuiController::cancel(Activity activity) {
  get_task(activity).cancel();
  // It may not have started yet.
  post({"cancel"}, [this, activity] { get_task(activity).cancel(); });
}

void GuiController::post(ErrorContext attempt, std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back({std::move(attempt), std::move(action)});
  queued_.notify_all();
}

ControllerState GuiController::get_state() const {
  const std::scoped_lock lock(mutex_);
  ControllerState state = state_;
  state.commands_waiting = !queue_.empty();
  state.edits = rig_ ? rig_->editor.get_labels() : BeadEditor::Labels{};
  std::ranges::transform(tasks_, state.activities.begin(), &Task::get_progress);
  return state;
}

void GuiController::update(const std::function<void(ControllerState&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
}

void GuiController::post_message(Severity severity, std::string text) {
  const std::scoped_lock lock(mutex_);
  if (messages_.size() < max_messages) {
    messages_.push_back({severity, std::move(text)});
  }
}

void GuiController::post_messages(Severity severity, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    post_message(severity, text);
  }
}

std::vector<Message> GuiController::take_messages() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

void GuiController::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const bool commanded = queued_.wait_for(lock, stop, watch_interval, [this] { return !queue_.empty(); });
    const Queued next = commanded ? std::move(queue_.front()) : Queued{{"watch the rig"}, [this] { poll_status(); }};
    lock.unlock();
    try {
      next.action();
    } catch (const std::exception& error) {
      post_message(Severity::error, next.attempt.format_failure(error.what()));
    }
    if (commanded && rig_) {
      rig_->viewer.invalidate_setup();
    }
    lock.lock();
    if (commanded) {
      queue_.pop_front();
    }
  }
}

void GuiController::poll_status() {
  const ControllerState now = get_state();
  const double left_s =
      now.open && !now.player ? get_disk_time_left_s(now, mailbox_.view()->beads.size()) : not_measured;
  update([&](ControllerState& state) { state.disk_left_s = left_s; });
  if (const AcquisitionStatus status = rig_ ? rig_->acquisition.get_status() : AcquisitionStatus{};
      status.ended && !std::exchange(failure_reported_, true)) {
    post_message(Severity::error,
                 fmt::format("No more frames are coming: {}. Press Connect under Setup to start again.",
                             status.failure.empty() ? "the camera has sent its last" : status.failure));
  }
}

RigConnection& GuiController::open_rig() {
  if (!rig_) {
    throw Error("no camera is connected; connect one under Setup");
  }
  return *rig_;
}

void GuiController::reopen(const RigConfig& requested, const std::shared_ptr<RecordingPlayer>& player) {
  // Whatever happens, the forms must show what is in force.
  update([](ControllerState& state) { ++state.settings_revision; });
  const ControllerState before = get_state();
  if (!before.can_reopen()) {
    throw Error("a recording, a protocol or a job is under way; stop it first");
  }
  validate(requested.tracker);
  if (before.is_running(Activity::focus_lock)) {
    post_message(Severity::warning, "The focus lock was switched off for the new settings.");
  }
  for (Task& running : tasks_) {
    running.cancel();
    running.wait();
  }

  std::optional<Sample> sample;
  if (rig_) {
    sample = rig_->sample();
    if (!before.player) {
      live_sample_ = sample;
    }
    if (!before.player && rig_->acquisition.get_status().ended) {
      hardware_ = {};
    }
  }
  const auto close = [this] {
    std::unique_lock lock(mutex_);
    const std::unique_ptr<RigConnection> closing = std::move(rig_);
    state_.open = false;
    lock.unlock();
  };
  close();
  try {
    const bool same_view = player ? sample && sample->camera.format == player->get_state().format
                                  : requested.devices.camera == before.config.devices.camera;
    attach(requested, player, !same_view ? std::nullopt : player ? sample : live_sample_);
  } catch (const std::exception&) {
    close();
    if (before.open) {
      attach(before.config, before.player, sample);
    } else {
      update([&](ControllerState& state) {
        state.config = requested;
        ++state.settings_revision;
      });
    }
    throw;
  }
}

void GuiController::attach(RigConfig config, const std::shared_ptr<RecordingPlayer>& player,
                           const std::optional<Sample>& sample) {
  const Devices devices = player ? Devices{.camera = player} : connect(config.devices);
  const std::string source = devices.camera->get_description();
  auto rig = std::make_unique<RigConnection>(devices, player, config, mailbox_);
  std::unique_lock lock(mutex_);
  rig_ = std::move(rig);
  lock.unlock();

  for (const std::string& loss : sample ? rig_->adopt(*sample) : std::vector<std::string>{}) {
    post_message(Severity::warning, loss);
  }
  restore_calibration(config, sample);
  rig_->acquisition.start();
  failure_reported_ = false;

  lock.lock();
  state_.config = std::move(config);
  ++state_.settings_revision;
  state_.open = true;
  state_.source = source;
  state_.backend = rig_->acquisition.get_backend();
  state_.camera = rig_->acquisition.get_camera();
  state_.widest_crop = player ? get_crop(state_.camera) : widest_crop_;
  state_.simulated = devices.rig != nullptr;
  const double pixel_um = devices.rig ? devices.rig->get_settings().pixel_um : player ? player->get_pixel_um() : 0;
  state_.known_nm_per_px = pixel_um > 0 ? std::optional(1000 * pixel_um) : std::nullopt;
  state_.player = player;
  std::ranges::transform(devices.stages, state_.stages.begin(), [](const std::shared_ptr<Stage>& stage) {
    return stage ? std::optional(StageInfo{stage->get_description(), stage->get_limits()}) : std::nullopt;
  });
}

Devices GuiController::connect(const DeviceSpecs& specs) {
  if (!hardware_.camera || !are_same_devices(specs, hardware_specs_)) {
    hardware_ = {};  // a port can be open only once
    hardware_specs_ = specs;
    hardware_specs_.camera_settings = {};
    hardware_ = open_devices(hardware_specs_);
    widest_crop_ = get_crop(hardware_.camera->get_state());
    for (const std::string& warning : hardware_.warnings) {
      post_message(Severity::warning, warning);
    }
  }
  hardware_.camera->configure(specs.camera_settings);
  return hardware_;
}

void GuiController::restore_calibration(RigConfig& config, const std::optional<Sample>& sample) {
  const std::string files = describe(config.calibration);
  if (files.empty()) {
    return;
  }
  const bool carried = sample && sample->setup.calibration.description == files;
  try {
    if (carried && are_same_pixels(sample->camera, rig_->acquisition.get_camera())) {
      rig_->acquisition.set_calibration(sample->setup.calibration);
    } else if (carried) {
      throw Error("the calibration frames were taken with another crop, gain or pixel format");
    } else {
      rig_->set_calibration(config.calibration);
    }
  } catch (const Error& error) {
    post_message(Severity::warning,
                 ErrorContext{"use the dark and flat frames", "Capture new ones."}.format_failure(error.what()));
    if (!rig_->player) {
      config.calibration = {};
    }
  }
}

}  // namespace beadtrack
