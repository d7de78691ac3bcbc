#pragma once

#include "acquire/procedures.h"
#include "acquire/protocol.h"

namespace beadtrack {

/// A whole unattended run. What is left empty is found by the run itself.
struct ExperimentPlan {
  std::vector<Bead> beads{};  ///< required
  std::optional<LookupTables> tables{};
  SweepSettings sweep{};  ///< used if there are no tables and there is a focus stage
  std::optional<std::vector<std::int32_t>> references{};
  CalibrationRecord calibration{};
  std::vector<float> radial_weights{};
  FrameStages stages{};
  std::optional<FocusLockSettings> focus_lock{};
  Protocol protocol{};
  std::vector<std::string> notes{};
};

/// Checks the plan, starts the acquisition if that takes frames, and sets up beads, tables and references. False if
/// cancelled.
bool prepare_experiment(Acquisition& acquisition, const ExperimentPlan& plan, const std::stop_token& cancel = {});

/// Records until the duration is over, or without one until the protocol is, or until the frames end, the recording
/// fails or it is cancelled. A stage that fails is reported and ends the protocol or the lock, not the recording.
/// Stops the recording, then throws if anything failed.
void record_experiment(Acquisition& acquisition, const ExperimentPlan& plan, RecorderSettings recording,
                       const std::stop_token& cancel = {});

}  // namespace beadtrack
