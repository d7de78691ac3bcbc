#pragma once

#include "gui/model/rig_connection.h"
#include "gui/model/task.h"

namespace beadtrack {

/// What can go on at the same time. Finding, calibrating, loading and tracking a file are all jobs.
enum class Activity : std::uint8_t { job, focus_lock, protocol, recording };
inline constexpr std::size_t activity_count = 4;

enum class Severity : std::uint8_t { info, warning, error };

struct Message {
  Severity severity = Severity::info;
  std::string text{};
};

/// The words around an error's cause: "Could not ACTION: cause. ADVICE".
struct ErrorContext {
  std::string action;
  std::string advice{};

  [[nodiscard]] std::string format_failure(const std::string& cause) const;
};

struct RecordingOptions {
  std::filesystem::path directory{};  ///< made when it is needed; dark and flat frames go there too
  std::string name = "run";           ///< the date and time are added
  std::optional<double> duration_s{};
  bool save_pixels = false;
};

struct LastTraces {
  std::filesystem::path path{};
  std::vector<std::int32_t> references{};
  std::optional<double> nm_per_px{};
};

struct SweepStacks;

struct StageInfo {
  std::string description;
  TravelLimits limits;
};

struct ControllerState {
  RigConfig config{};
  RecordingOptions recording_options{};
  std::uint64_t settings_revision = 0;  ///< rises when the two above are set by anything but `Session::update`

  bool open = false;
  std::string source{};
  std::string backend{};
  CameraState camera{};
  Crop widest_crop{};  ///< the camera's when it was connected
  bool simulated = false;
  std::optional<double> known_nm_per_px{};  ///< the simulator's, or the recording's own
  std::array<std::optional<StageInfo>, all_axes.size()> stages{};
  std::shared_ptr<RecordingPlayer> player{};  ///< null unless a recording is on show

  std::array<TaskProgress, activity_count> activities{};
  bool commands_waiting = false;
  BeadEditor::Labels edits{};
  std::shared_ptr<const SweepStacks> last_sweep{};

  std::filesystem::path recording_path{};  ///< while it is written
  double recording_start_s = 0;            ///< by the camera's clock
  LastTraces last_traces{};
  double disk_left_s = not_measured;  ///< of recording these beads at this rate

  [[nodiscard]] const TaskProgress& get_progress(Activity activity) const {
    return activities.at(static_cast<std::size_t>(activity));
  }
  [[nodiscard]] bool is_running(Activity activity) const { return get_progress(activity).running; }
  [[nodiscard]] bool has(Axis axis) const { return stages.at(static_cast<std::size_t>(axis)).has_value(); }
  [[nodiscard]] std::optional<double> get_nm_per_px() const {
    return known_nm_per_px ? known_nm_per_px : config.nm_per_px;
  }
  [[nodiscard]] bool is_busy() const { return commands_waiting || is_running(Activity::job); }
  /// Whether the camera or the tracker may be changed.
  [[nodiscard]] bool can_reopen() const {
    return !is_running(Activity::job) && !is_running(Activity::protocol) && !is_running(Activity::recording);
  }
};

/// Owns the devices and runs GUI commands in FIFO order. Any thread may call any function, and none waits or throws:
/// commands run in order on the controller's thread, and what fails becomes a message. The *_actions.h files have the
/// user's actions.
class GuiController {
 public:
  using Command = std::function<void(RigConnection&)>;
  using Work = std::function<void(RigConnection&, Task&)>;

  explicit GuiController(RecordingOptions recording_options);
  /// Cancels what is under way, and waits until a recording is saved.
  ~GuiController();

  // These make the engine anew, with the beads and tables that still fit. If that fails, all stays as it was.
  /// The config's devices are opened only if they are others, or have failed.
  void connect_devices_and_start(std::function<RigConfig(RigConfig)> change = {});
  void open_recording(std::shared_ptr<RecordingPlayer> player);
  /// Stays with the camera, or with the recording.
  void reconfigure(std::function<RigConfig(RigConfig)> change);

  /// For work that takes moments.
  void post_command(ErrorContext attempt, Command command);
  /// For work that takes longer, on the activity's thread.
  void start(Activity activity, std::string title, const ErrorContext& attempt, Work work);
  void cancel(Activity activity);
  /// For work that needs no engine.
  void post(ErrorContext attempt, std::function<void()> action);

  [[nodiscard]] ControllerState get_state() const;
  void update(const std::function<void(ControllerState&)>& change);
  void post_message(Severity severity, std::string text);
  void post_messages(Severity severity, const std::vector<std::string>& texts);
  std::vector<Message> take_messages();
  [[nodiscard]] ViewMailbox& get_mailbox() { return mailbox_; }

 private:
  struct Queued {
    ErrorContext attempt;
    std::function<void()> action;
  };

  void run(const std::stop_token& stop);
  void poll_status();
  RigConnection& open_rig();
  Task& get_task(Activity activity) { return tasks_.at(static_cast<std::size_t>(activity)); }
  void reopen(const RigConfig& requested, const std::shared_ptr<RecordingPlayer>& player);
  void attach(RigConfig config, const std::shared_ptr<RecordingPlayer>& player, const std::optional<Sample>& sample);
  Devices connect(const DeviceSpecs& specs);
  void restore_calibration(RigConfig& config, const std::optional<Sample>& sample);

  ViewMailbox mailbox_;
  mutable std::mutex
      mutex_;  ///< guards the next four, and the pointer `rig_` against other threads than the controller's
  ControllerState state_;
  std::vector<Message> messages_;
  std::deque<Queued> queue_;  ///< the first is the one that runs
  std::condition_variable_any queued_;
  std::unique_ptr<RigConnection> rig_;

  // The controller's thread alone uses these.
  Devices hardware_;  ///< stays connected while a recording is on show
  DeviceSpecs hardware_specs_;
  Crop widest_crop_;
  std::optional<Sample> live_sample_;
  bool failure_reported_ = false;

  std::array<Task, activity_count> tasks_;
  std::jthread thread_;
};

}  // namespace beadtrack
