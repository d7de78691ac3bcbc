#include "acquire/experiment.h"

#include "core/error.h"

namespace beadtrack {
namespace {

/// Runs `work` on a thread until that is destroyed. An error is reported, and kept in `failure`.
std::jthread start_thread(Acquisition& acquisition, std::string_view name, std::string& failure,
                          std::function<void(const std::stop_token&)> work) {
  return std::jthread([&acquisition, name, &failure, work = std::move(work)](const std::stop_token& stop) {
    try {
      work(stop);
    } catch (const std::exception& error) {
      if (!acquisition.get_status().ended) {
        failure = fmt::format("{} stopped early: {}", name, error.what());
        acquisition.report(failure);
      }
    }
  });
}

}  // namespace

bool prepare_experiment(Acquisition& acquisition, const ExperimentPlan& plan, const std::stop_token& cancel) {
  const bool has_focus = acquisition.get_devices().get_stage(Axis::focus) != nullptr;
  if (plan.focus_lock && !has_focus) {
    throw Error("the focus lock needs a focus stage");
  }
  if (plan.focus_lock && moves(plan.protocol, Axis::focus)) {
    throw Error("the protocol moves the focus, which the focus lock would undo; leave one of them out");
  }
  acquisition.add_beads(plan.beads);
  acquisition.set_calibration(plan.calibration);
  acquisition.set_radial_weights(plan.radial_weights);
  acquisition.set_stages(plan.stages);
  if (plan.references) {
    acquisition.set_references(*plan.references);
  }
  if (plan.tables) {
    acquisition.update_tables(*plan.tables);
  } else if (has_focus) {
    acquisition.start();
    if (!sweep_tables(acquisition, plan.sweep, cancel)) {
      return false;
    }
  } else {
    acquisition.report("with neither lookup tables nor a focus stage, there is no z");
  }
  // A recording that is played has no frames to spare for this.
  if (!plan.references && (acquisition.get_camera().paced || has_focus)) {
    acquisition.start();
    pick_references(acquisition, cancel);
  }
  if (cancel.stop_requested()) {
    return false;
  }
  if (acquisition.get_setup().references.empty()) {
    if (plan.focus_lock) {
      throw Error("the focus lock needs a reference bead, and there is none");
    }
    acquisition.report("with no reference bead, there is no drift estimate");
  }
  return true;
}

void record_experiment(Acquisition& acquisition, const ExperimentPlan& plan, RecorderSettings recording,
                       const std::stop_token& cancel) {
  const bool timed = recording.duration_s.has_value();
  acquisition.start_recording(std::move(recording));
  for (const std::string& note : plan.notes) {
    acquisition.mark(MarkKind::note, note);
  }
  acquisition.start();
  std::string lock_failure;
  std::string protocol_failure;
  {
    std::stop_source over;
    const std::stop_callback relay(cancel, [&] { over.request_stop(); });
    const std::jthread lock =
        start_thread(acquisition, "the focus lock", lock_failure, [&](const std::stop_token& stop) {
          if (plan.focus_lock) {
            hold_focus(acquisition, *plan.focus_lock, stop);
          }
        });
    const std::jthread protocol =
        start_thread(acquisition, "the protocol", protocol_failure, [&](const std::stop_token& stop) {
          if (!run_protocol(acquisition, plan.protocol, stop)) {
            acquisition.report("the recording ended before the protocol did");
          } else if (!timed && !plan.protocol.empty()) {
            over.request_stop();
          }
        });
    acquisition.wait_until([](const AcquisitionStatus& now) { return now.recording != RecordingState::on; },
                           over.get_token());
  }
  acquisition.stop_recording();
  for (const std::string& failure : {acquisition.get_status().failure, protocol_failure, lock_failure}) {
    if (!failure.empty()) {
      throw Error("{}", failure);
    }
  }
}

}  // namespace beadtrack
