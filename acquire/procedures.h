#pragma once

// Steps of an experiment. Each blocks its caller, and needs an acquisition that is started unless it says otherwise.

#include "acquire/acquisition.h"
#include "core/progress.h"
#include "engine/bead_finder.h"
#include "engine/table_builder.h"

namespace beadtrack {

/// Numbered in rows. Throws if there are none.
std::vector<Bead> get_usable_beads(const ImageView& frame, const FinderSettings& settings);
/// The same, in one frame from a stopped camera.
std::vector<Bead> find_beads_before_start(Camera& camera, const FinderSettings& settings);

/// The mean of the next frames, row by row: a dark or a flat, by what the camera sees. Empty if cancelled.
std::vector<float> compute_mean_of_next_frames(Acquisition& acquisition, int count, const std::stop_token& cancel = {});
/// The same, of the first frames of a stopped camera.
std::vector<float> compute_mean_of_first_frames(Camera& camera, int count, const ProgressCallback& progress = {});

/// Watches the beads briefly, and makes the stuck ones the references. Returns them.
std::vector<std::int32_t> pick_references(Acquisition& acquisition, const std::stop_token& cancel = {});

struct SweepSettings {
  double range_um = 4;  ///< of the focus stage, centred on where it is
  double step_um = 0.125;
  int frames_per_plane = 2;
  double z_scale = 1;
  double nm_per_px = 0;               ///< for the tables' provenance; zero if unknown
  std::vector<std::int32_t> beads{};  ///< empty for all
  ProgressCallback progress{};
  ProgressCallback fitting{};
  std::function<void(const LiveFrame&)> frame{};  ///< sees each frame that is used
};

/// The focus positions of a sweep. Throws if the settings are wrong, or if it would pass the travel limits.
std::vector<double> sweep_planes_um(const Stage& focus, const SweepSettings& settings);

/// For tables of the frames that the acquisition sees now.
BuildSettings get_build_settings(Acquisition& acquisition, const SweepSettings& sweep);

/// Steps the focus, takes only frames exposed after it has settled, returns it, and builds the beads' tables. If
/// cancelled, which returns false, or on an error, the old tables stay.
bool sweep_tables(Acquisition& acquisition, const SweepSettings& settings, const std::stop_token& cancel = {});

struct FocusLockSettings {
  int frames_per_step = 20;
  double gain = 0.5;  ///< the fraction of the error that one step corrects
  double max_step_um = 0.05;
  double max_travel_um = 5;  ///< from where the lock began
};

/// The step of the stage that corrects the references' z by `error_um`. Zero if that is NaN.
double get_focus_step_um(double error_um, double z_scale, const FocusLockSettings& settings);

/// Keeps the references' z where it first sees it, until cancelled. It holds still while they are not seen, and
/// during a sweep.
void hold_focus(Acquisition& acquisition, const FocusLockSettings& settings, const std::stop_token& cancel);

}  // namespace beadtrack
