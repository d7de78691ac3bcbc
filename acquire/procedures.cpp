#include "acquire/procedures.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/statistics.h"
#include "engine/focus_stack.h"
#include "engine/lut/bead_builder.h"

namespace beadtrack {
namespace {

constexpr int reference_frames = 64;
constexpr std::chrono::seconds frame_timeout(30);
constexpr std::chrono::seconds focus_timeout(30);

/// Gives `use` the next frames that are exposed wholly after this call. False if cancelled.
bool for_new_frames(Acquisition& acquisition, int count, Pixels pixels, const std::stop_token& cancel,
                    const std::function<void(LiveFrame&)>& use) {
  std::uint64_t first_id = acquisition.get_devices().camera->get_first_unexposed_id();
  for (int i = 0; i < count; ++i) {
    auto frame = acquisition.wait_for_next_frame(first_id, pixels, cancel);
    if (!frame) {
      return false;
    }
    first_id = frame->info.number + 1;
    use(*frame);
  }
  return true;
}

/// Has the focus to itself with the drift paused, and puts both back.
class FocusExcursion {
 public:
  explicit FocusExcursion(Acquisition& acquisition)
      : acquisition_(acquisition), lock_(acquisition.get_focus_mutex()), home_um_(get_focus().get_position()) {
    acquisition_.pause_drift(true);
  }
  FocusExcursion(const FocusExcursion&) = delete;
  FocusExcursion& operator=(const FocusExcursion&) = delete;
  ~FocusExcursion() {
    try {
      if (away_) {
        return_to_origin();
      }
    } catch (const std::exception&) {
      // The error that ended the sweep is the one to report.
    }
    acquisition_.pause_drift(false);
  }

  [[nodiscard]] Stage& get_focus() const { return acquisition_.get_stage(Axis::focus); }

  bool move_to_plane(double z_um, const std::stop_token& cancel) {
    away_ = true;
    get_focus().move_to(z_um);
    return get_focus().wait_until_settled(cancel, focus_timeout);
  }

  void return_to_origin() {
    away_ = false;
    get_focus().move_to(std::clamp(home_um_, get_focus().get_limits().low, get_focus().get_limits().high));
    get_focus().wait_until_settled({}, focus_timeout);
  }

 private:
  Acquisition& acquisition_;
  std::scoped_lock<std::mutex> lock_;
  double home_um_;
  bool away_ = false;
};

struct CancelledError : std::exception {};

/// Starts a stopped camera, gives `use` its first `count` complete frames, and stops it.
void for_first_frames(Camera& camera, int count, const std::function<void(const ImageView&)>& use) {
  constexpr int max_attempts = 100;
  Image image(camera.get_state().format);
  camera.start();
  for (int i = 0; i < count; ++i) {
    auto frame = camera.grab(image.data(), frame_timeout);
    for (int attempt = 1; frame && !frame->complete && attempt < max_attempts; ++attempt) {
      frame = camera.grab(image.data(), frame_timeout);
    }
    if (!frame || !frame->complete) {
      camera.stop();
      throw i == 0 ? Error("{} sends no whole frame", camera.get_description())
                   : Error("{} sent only {} of {} frames", camera.get_description(), i, count);
    }
    use(image.view());
  }
  camera.stop();
}

class FrameMean {
 public:
  explicit FrameMean(int frame_count) : frame_count_(frame_count) {
    if (frame_count < 1) {
      throw Error("the number of frames to average is {}; it must be at least 1", frame_count);
    }
  }

  void add_frame(const ImageView& frame) {
    const std::vector<float> values = to_floats(frame);
    mean_.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      mean_[i] += double{values[i]} / frame_count_;
    }
  }

  [[nodiscard]] std::vector<float> get_values() const { return {mean_.begin(), mean_.end()}; }

 private:
  int frame_count_;
  std::vector<double> mean_;
};

}  // namespace

std::vector<Bead> get_usable_beads(const ImageView& frame, const FinderSettings& settings) {
  std::vector<Bead> beads;
  const std::vector<FoundObject> objects = find_beads(frame, settings);
  for (const FoundObject& object : objects) {
    if (object.classification == ObjectClass::chosen) {
      beads.push_back({0, object.centre.x, object.centre.y});
    }
  }
  if (beads.empty()) {
    throw Error("no usable bead is in view: {}", explain_no_beads(objects, settings));
  }
  std::ranges::sort(beads, {}, &Bead::y_px);
  for (auto row = beads.begin(); row != beads.end();) {
    const auto end = std::ranges::upper_bound(row, beads.end(), row->y_px + settings.roi_px / 2.0, {}, &Bead::y_px);
    std::ranges::sort(row, end, {}, &Bead::x_px);
    row = end;
  }
  for (std::size_t i = 0; i < beads.size(); ++i) {
    beads[i].id = static_cast<std::int32_t>(i);
  }
  return beads;
}

std::vector<Bead> find_beads_before_start(Camera& camera, const FinderSettings& settings) {
  Image image;
  for_first_frames(camera, 1, [&](const ImageView& frame) { image = Image(frame); });
  return get_usable_beads(image.view(), settings);
}

std::vector<float> compute_mean_of_first_frames(Camera& camera, int count, const ProgressCallback& progress) {
  FrameMean mean(count);
  std::uint64_t done = 0;
  for_first_frames(camera, count, [&](const ImageView& frame) {
    mean.add_frame(frame);
    report_progress(progress, ++done, count);
  });
  return mean.get_values();
}

std::vector<float> compute_mean_of_next_frames(Acquisition& acquisition, int count, const std::stop_token& cancel) {
  FrameMean mean(count);
  const auto add = [&](const LiveFrame& frame) { mean.add_frame(frame.image.view()); };
  return for_new_frames(acquisition, count, Pixels::copy, cancel, add) ? mean.get_values() : std::vector<float>{};
}

std::vector<std::int32_t> pick_references(Acquisition& acquisition, const std::stop_token& cancel) {
  std::vector<std::vector<Result>> frames;
  const auto keep = [&](LiveFrame& frame) {
    if (!frames.empty() && !std::ranges::equal(frame.results, frames.front(), {}, &Result::bead, &Result::bead)) {
      frames.clear();
    }
    frames.push_back(std::move(frame.results));
  };
  while (frames.size() < reference_frames) {
    if (!for_new_frames(acquisition, reference_frames - std::ssize(frames), Pixels::omit, cancel, keep)) {
      return {};
    }
  }
  std::vector<std::int32_t> beads = find_stuck_beads(frames);
  std::ranges::sort(beads);
  acquisition.set_references(beads);
  return beads;
}

std::vector<double> sweep_planes_um(const Stage& focus, const SweepSettings& settings) {
  const double planes = std::round(settings.range_um / settings.step_um) + 1;
  if (!(settings.step_um > 0 && planes >= min_planes && settings.frames_per_plane > 0 &&
        planes * settings.frames_per_plane <= max_stack_frames)) {
    throw Error(
        "a sweep of {:g} um in steps of {:g} um, with {} frames at each, is impossible: it needs at least {} "
        "planes and from 1 to {} frames",
        settings.range_um, settings.step_um, settings.frames_per_plane, min_planes, max_stack_frames);
  }
  const int count = static_cast<int>(planes);
  std::vector<double> planes_um =
      get_stepped_z_um(focus.get_position() - (planes - 1) * settings.step_um / 2, settings.step_um, 1, count);
  try {
    focus.check_move(planes_um.front());
    focus.check_move(planes_um.back());
  } catch (const Error& error) {
    throw Error("a sweep of {:g} um does not fit around the present focus: {}", settings.range_um, error.what());
  }
  return planes_um;
}

BuildSettings get_build_settings(Acquisition& acquisition, const SweepSettings& sweep) {
  const TrackerSettings& tracker = acquisition.get_settings().tracker;
  const CalibrationRecord calibration = acquisition.get_setup().calibration;
  const CameraState camera = acquisition.get_camera();
  return {
      tracker.roi_px,          sweep.z_scale,           tracker.saturation_level, tracker.threads,
      calibration.calibration, calibration.description, sweep.nm_per_px,          std::array{camera.left, camera.top}};
}

bool sweep_tables(Acquisition& acquisition, const SweepSettings& settings, const std::stop_token& cancel) {
  FocusExcursion excursion(acquisition);
  const std::vector<double> planes_um = sweep_planes_um(excursion.get_focus(), settings);
  BeadSetup setup = acquisition.get_setup();
  std::erase_if(setup.beads, [&](const Bead& bead) {
    return !settings.beads.empty() && std::ranges::count(settings.beads, bead.id) == 0;
  });
  TableBuilder builder(setup.beads, get_build_settings(acquisition, settings));
  const auto add = [&](LiveFrame& frame) {
    frame.info.focus_um = excursion.get_focus().get_position();  // at rest, so the latest reading is the best
    builder.add_frame(frame.image.view(), frame.info.focus_um);
    if (settings.frame) {
      settings.frame(frame);
    }
  };
  std::uint64_t done = 0;
  for (const double plane_um : planes_um) {
    if (!excursion.move_to_plane(plane_um, cancel) ||
        !for_new_frames(acquisition, settings.frames_per_plane, Pixels::copy, cancel, add)) {
      return false;
    }
    report_progress(settings.progress, ++done, planes_um.size());
  }
  excursion.return_to_origin();
  try {
    LookupTables tables = builder.finish([&](std::uint64_t beads_done, std::uint64_t beads) {
      report_progress(settings.fitting, beads_done, beads);
      if (cancel.stop_requested()) {
        throw CancelledError();
      }
    });
    require_usable_table(tables);
    // The drift must resume on frames that show the focus back at its origin.
    if (!for_new_frames(acquisition, 1, Pixels::omit, cancel, [](const LiveFrame& /*frame*/) {})) {
      return false;
    }
    acquisition.update_tables(std::move(tables));
    return true;
  } catch (const CancelledError&) {
    return false;
  }
}

double get_focus_step_um(double error_um, double z_scale, const FocusLockSettings& settings) {
  const double step_um = -settings.gain * error_um / z_scale;
  return std::isfinite(step_um) ? std::clamp(step_um, -settings.max_step_um, settings.max_step_um) : 0;
}

void hold_focus(Acquisition& acquisition, const FocusLockSettings& settings, const std::stop_token& cancel) {
  if (!(settings.frames_per_step > 0 && settings.gain > 0 && settings.gain <= 1 && settings.max_step_um > 0 &&
        settings.max_travel_um > 0)) {
    throw Error("the focus lock's settings must be above zero, and its gain at most 1");
  }
  Stage& focus = acquisition.get_stage(Axis::focus);
  const double start_um = focus.get_position();
  const double low_um = std::max(focus.get_limits().low, start_um - settings.max_travel_um);
  const double high_um = std::min(focus.get_limits().high, start_um + settings.max_travel_um);
  std::optional<double> target_um;
  std::string_view last_state = "is on";
  std::vector<double> measured_um;
  const auto keep = [&](const LiveFrame& frame) {
    if (std::isfinite(frame.info.drift.z_um)) {
      measured_um.push_back(frame.info.drift.z_um);
    }
  };
  for (; for_new_frames(acquisition, settings.frames_per_step, Pixels::omit, cancel, keep); measured_um.clear()) {
    const std::unique_lock lock(acquisition.get_focus_mutex(), std::try_to_lock);
    if (!lock) {
      continue;
    }
    std::string_view state = "holds still, as it sees no reference";
    if (std::ssize(measured_um) == settings.frames_per_step) {
      target_um = target_um.value_or(compute_median(measured_um));
      const double z_scale = acquisition.get_setup().tables->z_scale;
      const double next_um =
          focus.get_position() + get_focus_step_um(compute_median(measured_um) - *target_um, z_scale, settings);
      state = "holds still, at the end of its travel";
      if (next_um >= low_um && next_um <= high_um) {
        state = "is on";
        focus.move_to(next_um);
        focus.wait_until_settled(cancel, focus_timeout);
      }
    }
    if (std::exchange(last_state, state) != state) {
      acquisition.report(fmt::format("the focus lock {}", state));
    }
  }
}

}  // namespace beadtrack
