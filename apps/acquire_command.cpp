#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "acquire/experiment.h"
#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/live_options.h"
#include "apps/recording_commands.h"
#include "apps/terminal.h"

#include "engine/table_provenance.h"
#include "stages/align/frame_stages.h"

namespace beadtrack {
namespace {

/// Each line that is typed at the terminal, while the program is in the foreground, becomes a note.
void take_typed_note(Acquisition& acquisition) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  std::string line;
  if (tcgetpgrp(STDIN_FILENO) == getpgrp() && poll(&input, 1, 0) > 0 && std::getline(std::cin, line) && !line.empty()) {
    acquisition.mark(MarkKind::note, line);
  }
}

class AcquireCommand : public Command {
 public:
  void declare(Options& options) override {
    output_.declare(options, "The recording: .h5");
    options.add("--seconds", seconds_, "How long to record [to the protocol's end, or until Ctrl-C]")
        .with_check([this] { require_positive(*seconds_); });
    options.add("--protocol", protocol_path_, "Moves, waits and sections to run while recording");
    options.add("--note", note_, "A note to start with; lines typed while recording become notes too");
    options.add("--pixels", pixels_.path, "Also save the regions' pixels here, for `beadtrack retrack`");
    declare_bead_files(options, bead_files_);
    options.get("--beads").default_text = "those of --lut, or found in the first frame";
    options.add("--references", references_, "The ids of stuck beads, for the drift [those that hold still]");
    options.add("--focus-lock", focus_lock_, "Move the focus to keep the references' z");
    declare_rig_options(options, rig_);
  }

  void run() override {
    check_outputs();
    const Devices devices = open_devices(rig_.devices);
    const ExperimentPlan plan = make_plan(devices);
    Acquisition acquisition(devices, {.tracker = rig_.tracker, .follow = rig_.tracker.follow});
    supervise(acquisition, [&](const std::stop_token& stop) { prepare_experiment(acquisition, plan, stop); });
    check_interrupt();

    RecorderSettings recording{.duration_s = seconds_};
    if (!pixels_.path.empty()) {
      recording.pixels = acquisition.make_journal(pixels_.create(), Pixels::copy, command_line, rig_.nm_per_px);
    }
    recording.traces = acquisition.make_journal(output_.create(), Pixels::omit, command_line, rig_.nm_per_px);
    announce(acquisition.get_setup());
    std::exception_ptr failure;
    try {
      supervise(
          acquisition,
          [&](const std::stop_token& stop) { record_experiment(acquisition, plan, std::move(recording), stop); },
          [&] { take_typed_note(acquisition); });
    } catch (const Error&) {
      failure = std::current_exception();
    }
    print_recording(output_.path, finish_recording(output_.path), output_.quiet);
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

 private:
  /// Before anything moves.
  void check_outputs() {
    if (!is_named_as_hdf5(output_.path)) {
      throw Error("{}: a live recording is written as .h5", output_.path.string());
    }
    const OutputFile traces = output_.create();
    pixels_.overwrite = output_.overwrite;
    if (!pixels_.path.empty()) {
      const OutputFile pixels = pixels_.create();
      if (weakly_canonical(absolute(pixels.get_path())) == weakly_canonical(absolute(traces.get_path()))) {
        throw Error("--pixels and --output name the same file");
      }
    }
  }

  ExperimentPlan make_plan(const Devices& devices) {
    ExperimentPlan plan{.sweep = rig_.sweep};
    if (!protocol_path_.empty()) {
      plan.protocol = read_protocol(protocol_path_, devices);
    }
    const CameraState camera = devices.camera->get_state();
    const ImageFormat& format = camera.format;
    TrackingSetup setup = load_tracking_setup(rig_, bead_files_, format);
    if (setup.tables) {
      require_same_pixel_size(*setup.tables, {rig_.nm_per_px.value_or(0)});
      if (setup.beads_from_tables) {
        require_same_crop(*setup.tables, {camera.left, camera.top});
      }
      plan.tables = *setup.tables;
    }
    plan.radial_weights = setup.radial_weights;
    plan.calibration = setup.calibration;
    plan.stages = make_frame_stages(rig_.tracker, format, rig_.tracker);
    plan.beads = !setup.beads.empty() ? setup.beads
                                      : find_beads_before_start(*devices.camera, {.roi_px = rig_.tracker.roi_px,
                                                                                  .threads = rig_.tracker.threads});
    if (!references_.empty()) {
      plan.references = references_;
    }
    if (focus_lock_) {
      plan.focus_lock = FocusLockSettings{};
    }
    if (!note_.empty()) {
      plan.notes = {note_};
    }
    return plan;
  }

  void announce(const BeadSetup& setup) const {
    if (!output_.quiet) {
      fmt::print("Recording {}, with {}; Ctrl-C ends it\n", format_count(setup.beads.size(), "bead"),
                 format_count(setup.references.size(), "reference"));
      std::fflush(stdout);
    }
  }

  OutputOptions output_;
  OutputOptions pixels_;
  std::optional<double> seconds_;
  std::filesystem::path protocol_path_;
  BeadFiles bead_files_;
  std::string note_;
  std::vector<std::int32_t> references_;
  bool focus_lock_ = false;
  RigConfig rig_;
};

}  // namespace

std::unique_ptr<Command> make_acquire_command() { return std::make_unique<AcquireCommand>(); }

}  // namespace beadtrack
