#include <fmt/chrono.h>

#include "acquire/protocol.h"
#include "engine/retrack.h"
#include "engine/track_to_file.h"
#include "gui/model/actions.h"
#include "io/interop/beadtracker_settings.h"
#include "io/paths.h"
#include "io/recording_file.h"

namespace beadtrack {
namespace {

constexpr const char* program_name = "beadtrack-gui";
/// Enough for the regions to find their beads after a jump in a recording.
constexpr std::uint64_t frames_to_catch_up = 16;

void announce_traces(GuiController& controller, const std::filesystem::path& path, const std::string& contents,
                     BeadIds references) {
  controller.update(
      [&](ControllerState& state) { state.last_traces = {path, std::move(references), state.get_nm_per_px()}; });
  controller.post_message(Severity::info, fmt::format("Saved {}: {}", path.string(), contents));
}

std::string get_contents_of(const RecordingSummary& summary) {
  return fmt::format("{} in {} frames, {} of them lost", format_bead_count(summary.beads), summary.counts.captured,
                     summary.counts.dropped + summary.counts.incomplete);
}

std::filesystem::path begin_recording(GuiController& controller, Acquisition& acquisition) {
  if (acquisition.get_setup().beads.empty()) {
    throw Error("there are no beads; find some first");
  }
  if (acquisition.get_status().recording != RecordingState::off) {
    throw Error("a recording is under way");
  }
  const ControllerState now = controller.get_state();
  const RecordingOptions& options = now.recording_options;
  std::filesystem::path path = make_unique_path(options.directory, options.name, ".h5");
  RecorderSettings settings{.duration_s = options.duration_s};
  if (options.save_pixels) {
    OutputFile pixels(std::filesystem::path(path).replace_extension(".pixels"), IfExists::refuse);
    settings.pixels = acquisition.make_journal(std::move(pixels), Pixels::copy, program_name, now.get_nm_per_px());
  }
  settings.traces =
      acquisition.make_journal(OutputFile(path, IfExists::refuse), Pixels::omit, program_name, now.get_nm_per_px());
  acquisition.start_recording(std::move(settings));
  const double start_s = acquisition.get_status().time_s;
  controller.update([&](ControllerState& state) {
    state.recording_path = path;
    state.recording_start_s = start_s;
  });
  return path;
}

/// Waits until the recording ends or the task is cancelled.
void save_at_end(GuiController& controller, Acquisition& acquisition, Task& task, const std::filesystem::path& path) {
  acquisition.wait_until([](const AcquisitionStatus& now) { return now.recording != RecordingState::on; },
                         task.get_stop_token());
  controller.update([](ControllerState& state) { state.recording_path.clear(); });
  task.report("Saving the recording");
  try {
    acquisition.stop_recording();
    announce_traces(controller, path, get_contents_of(finish_recording(path)), acquisition.get_setup().references);
  } catch (const Error& error) {
    controller.post_message(
        Severity::error,
        ErrorContext{"finish the recording",
                     fmt::format("What was written is safe in {}: free some space, then open it.", path.string())}
            .format_failure(error.what()));
  }
}

}  // namespace

std::filesystem::path make_unique_path(const std::filesystem::path& directory, const std::string& name,
                                       const std::string& extension) {
  if (name.find_first_of("/\\") != std::string::npos) {
    throw Error("the name \"{}\" has a slash in it", name);
  }
  if (std::error_code error; !directory.empty() && !std::filesystem::create_directories(directory, error) && error) {
    throw Error("{}: cannot make the directory: {}", directory.string(), error.message());
  }
  const std::string stem =
      fmt::format("{}{}{:%Y-%m-%d_%H%M%S}", name, name.empty() ? "" : "_", fmt::localtime(std::time(nullptr)));
  std::filesystem::path path = directory / (stem + extension);
  for (int copy = 2; std::filesystem::exists(path); ++copy) {
    path = directory / fmt::format("{}_{}{}", stem, copy, extension);
  }
  return path;
}

void load_rig(GuiController& controller, std::filesystem::path path) {
  controller.post(
      {"load the rig's settings", "Correct the file, or choose another."}, [&controller, path = std::move(path)] {
        if (get_extension(path) != ".xml") {
          controller.connect_devices_and_start([config = read_rig_config(path)](const RigConfig&) { return config; });
          return;
        }
        // BeadTracker's settings name no devices, so the present ones stay.
        const Translation settings = to_toml(read_beadtracker_settings(path));
        controller.connect_devices_and_start(
            [text = settings.text](RigConfig config) { return with_settings(std::move(config), text); });
        controller.post_messages(Severity::warning, settings.warnings);
      });
}

void save_rig(GuiController& controller, std::filesystem::path path) {
  controller.post({"save the rig's settings", "Choose another file."}, [&controller, path = std::move(path)] {
    write_rig_config(path, controller.get_state().config);
    controller.post_message(Severity::info, fmt::format("Saved {}", path.string()));
  });
}

void set_frame_stages(GuiController& controller, FrameStageSettings stages) {
  controller.post_command({"switch the stage on"}, [&controller, stages](RigConnection& rig) {
    controller.update([](ControllerState& state) { ++state.settings_revision; });
    rig.set_stages(stages);
    controller.update([&](ControllerState& state) {
      static_cast<FrameStageSettings&>(state.config.tracker) = stages;
      ++state.settings_revision;
    });
  });
}

void move_stage(GuiController& controller, Axis axis, double target) {
  controller.post_command({fmt::format("move the {}", get_name(axis))},
                          [&controller, axis, target](RigConnection& rig) {
                            const ControllerState state = controller.get_state();
                            if (state.is_running(Activity::protocol)) {
                              throw Error("a protocol is running; stop it first");
                            }
                            std::unique_lock lock(rig.acquisition.get_focus_mutex(), std::defer_lock);
                            if (axis == Axis::focus && (state.is_running(Activity::focus_lock) || !lock.try_lock())) {
                              throw Error("the focus lock or a sweep controls the focus; stop that first");
                            }
                            rig.acquisition.get_stage(axis).move_to(target);
                          });
}

void halt_stages(GuiController& controller) {
  for (const Activity activity : {Activity::protocol, Activity::job, Activity::focus_lock}) {
    controller.cancel(activity);
  }
  // One that fails must not keep the others moving.
  for (const Axis axis : all_axes) {
    controller.post_command({fmt::format("halt the {}", get_name(axis)), "Switch its controller off."},
                            [axis](RigConnection& rig) {
                              if (Stage* stage = rig.acquisition.get_devices().get_stage(axis)) {
                                stage->halt();
                              }
                            });
  }
}

void lock_focus(GuiController& controller) {
  controller.start(
      Activity::focus_lock, "Focus lock", {"hold the focus"}, [&controller](RigConnection& rig, Task& task) {
        const BeadSetup setup = rig.acquisition.get_setup();
        if (setup.references.empty() || !setup.tables) {
          throw Error("the focus lock needs references with lookup tables; pick references and calibrate first");
        }
        if (controller.get_state().is_running(Activity::protocol)) {
          throw Error("a protocol is running; switch the lock on before it starts");
        }
        hold_focus(rig.acquisition, {}, task.get_stop_token());
      });
}

void record(GuiController& controller) {
  controller.start(Activity::recording, "Recording", {"record", "Check the directory and the name under Experiment."},
                   [&controller](RigConnection& rig, Task& task) {
                     save_at_end(controller, rig.acquisition, task, begin_recording(controller, rig.acquisition));
                   });
}

void add_mark(GuiController& controller, MarkKind kind, std::string text) {
  controller.post_command({"add the note"}, [&controller, kind, text = std::move(text)](RigConnection& rig) {
    rig.acquisition.mark(kind, text);
    controller.post_message(Severity::info, fmt::format("{}: {}", kind == MarkKind::note ? "Note" : "Section", text));
  });
}

void run_protocol_text(GuiController& controller, std::string text, bool recorded) {
  controller.start(
      Activity::protocol, "Protocol", {"run the protocol"},
      [&controller, text = std::move(text), recorded](RigConnection& rig, Task& task) {
        const Protocol protocol = parse_protocol(text, rig.acquisition.get_devices());
        const ControllerState state = controller.get_state();
        if (state.is_running(Activity::job)) {
          throw Error("\"{}\" is still under way", state.get_progress(Activity::job).title);
        }
        if (state.is_running(Activity::focus_lock) && moves(protocol, Axis::focus)) {
          throw Error("the protocol moves the focus, which the focus lock would undo; switch the lock off");
        }
        // Nothing moves unless the recording has started.
        const bool own_recording = recorded && !state.is_running(Activity::recording);
        if (own_recording) {
          controller.start(
              Activity::recording, "Recording", {"record"},
              [&controller, path = begin_recording(controller, rig.acquisition)](RigConnection& same, Task& recording) {
                save_at_end(controller, same.acquisition, recording, path);
              });
        }
        // If a stage fails, the recording goes on.
        const bool whole = run_protocol(rig.acquisition, protocol, task.get_stop_token(), [&](std::size_t step) {
          task.report(fmt::format("Step {} of {}", step + 1, protocol.size()), step, protocol.size());
        });
        if (own_recording) {
          controller.cancel(Activity::recording);
        }
        controller.post_message(Severity::info, whole ? "The protocol has ended." : "The protocol was stopped.");
      });
}

void track_recording(GuiController& controller) {
  controller.start(Activity::job, "Tracking", {"track the recording"}, [&controller](RigConnection& rig, Task& task) {
    if (!rig.player) {
      throw Error("no recording is open");
    }
    rig.player->play(false);
    rig.player->seek(0);
    rig.acquisition.wait_for_next_frame(rig.player->get_first_unexposed_id() + frames_to_catch_up, Pixels::omit,
                                        task.get_stop_token());
    task.end_if_cancelled();
    const ControllerState state = controller.get_state();
    BeadSetup setup = rig.acquisition.get_setup();
    setup.stages = rig.make_stages(state.config.tracker);  // the live ones are in use
    const auto source = rig.player->get_display_name().open();
    const std::filesystem::path path =
        make_unique_path(state.recording_options.directory, source->get_path().stem().string(), ".h5");
    ReplaySettings settings;
    if (!rig.player->has_times() && std::isfinite(state.camera.rate_hz)) {
      settings.frame_rate_hz = state.camera.rate_hz;
    }
    settings.notice = [&](const std::string& text) { controller.post_message(Severity::warning, text); };
    settings.progress = [&](std::uint64_t done, std::uint64_t total) {
      task.end_if_cancelled();
      task.report("Tracking", done, total);
    };
    const ReplaySummary summary =
        track_to_file(*source, state.config.tracker, setup, settings, {path, IfExists::refuse},
                      {program_name, state.camera.exposure_s, state.get_nm_per_px()});
    announce_traces(controller, path,
                    fmt::format("{} in {} frames", format_bead_count(setup.beads.size()), summary.frames),
                    setup.references);
  });
}

void track_saved_pixels(GuiController& controller, std::filesystem::path path) {
  controller.start(Activity::job, "Tracking saved pixels", {"track the saved pixels"},
                   [&controller, path = std::move(path)](RigConnection&, Task& task) {
                     const ControllerState state = controller.get_state();
                     const std::filesystem::path output =
                         make_unique_path(state.recording_options.directory, path.stem().string() + "_again", ".h5");
                     const RecordingSummary summary =
                         retrack(path, OutputFile(output, IfExists::refuse), state.config.tracker,
                                 [&](auto...) { task.end_if_cancelled(); });
                     announce_traces(controller, output, get_contents_of(summary), {});
                   });
}

}  // namespace beadtrack
