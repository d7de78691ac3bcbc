// Tracking a recording, to arrays or to a file, and tracking frames as they come.

#include <deque>

#include "bindings/python/core_module.h"
#include "bindings/python/frame_stream.h"
#include "core/setting_declarations.h"
#include "engine/bead_matching.h"
#include "engine/track_to_file.h"

namespace beadtrack::python {
namespace {

/// All that a pipeline is given before its first frame.
struct Setup {
  TrackingSettings settings;
  TrackingSetup tracking;

  /// Without tables there must be a list.
  void choose_beads(const LookupTables* source, const std::optional<std::vector<BeadRow>>& list, bool has_ids,
                    std::optional<std::int32_t> lender) {
    if (source == nullptr) {
      tracking.beads = to_beads(list.value());
      return;
    }
    const auto tables = std::make_shared<LookupTables>(*source);
    settings.roi_px = tables->roi_px;
    if (lender) {
      tables->lender = get_table_of(*tables, *lender).bead.id;
    }
    tracking.beads = list ? match_beads(to_beads(*list), has_ids, *tables) : beads_of(*tables);
    tracking.tables = tables;
    tracking.beads_from_tables = !list;
  }

  [[nodiscard]] TrackingSetup get_tracking_setup() const {
    TrackingSetup setup = tracking;
    setup.follow = settings.follow;
    return setup;
  }
};

ReplaySettings with_callbacks(ReplaySettings settings, ProgressMonitor& watch) {
  settings.progress = [&watch](std::uint64_t done, std::uint64_t total) { watch.update(done, total); };
  settings.notice = warn;
  return settings;
}

std::pair<Bytes, Bytes> to_arrays(FrameArrays& frames) {
  return {to_bytes(std::move(frames.results)), to_bytes(std::move(frames.infos))};
}

std::pair<Bytes, Bytes> track_to_arrays(FrameSource& source, const Setup& setup, const ReplaySettings& settings,
                                        const PythonProgress& progress) {
  FrameArrays frames(setup.settings.align_frames);
  {
    const nb::gil_scoped_release released;
    const std::uint64_t frame_count = settings.frames.count_frames_in(source);
    if (frame_count > frames.results.max_size() / setup.tracking.beads.size()) {
      throw std::bad_alloc();
    }
    frames.results.reserve(frame_count * setup.tracking.beads.size());
    ProgressMonitor watch(progress);
    Replay(source, setup.settings, setup.get_tracking_setup(), with_callbacks(settings, watch)).run(frames);
  }
  return to_arrays(frames);
}

auto track_to_path(FrameSource& source, const Setup& setup, const ReplaySettings& settings,
                   const std::filesystem::path& path, bool overwrite, double exposure_s,
                   std::optional<double> nm_per_px, const PythonProgress& progress) {
  ProgressMonitor watch(progress);
  return track_to_file(source, setup.settings, setup.get_tracking_setup(), with_callbacks(settings, watch),
                       create_output(path, overwrite), {"beadtrack.track_to_file", exposure_s, nm_per_px})
      .results_by_status;
}

/// Keeps borrowed arrays alive, and makes the waits interruptible. The tracker's threads never need the GIL.
class Stream {
 public:
  Stream(const Setup& setup, std::size_t capacity_results)
      : aligned_(setup.settings.align_frames),
        capacity_results_(capacity_results),
        stream_(setup.settings, setup.get_tracking_setup(), capacity_results) {}

  bool submit(const std::optional<Pixels>& pixels, std::optional<std::uint64_t> number, double time_s, bool copy,
              double timeout_s) {
    SourceFrame frame{.info = {.time_s = time_s}, .image = pixels ? get_image(*pixels) : ImageView()};
    if (pixels && !copy) {
      frame.owner = std::make_shared<char>();
      borrowed_.emplace_back(frame.owner, *pixels);
    }
    // Without a timeout, a thread that also fetches would wait on a full queue indefinitely.
    const Deadline fetch_deadline = std::isinf(timeout_s) ? make_deadline(std::chrono::seconds(2)) : no_deadline;
    return wait(timeout_s, [&](Deadline deadline) {
      if (deadline > fetch_deadline && stream_.is_full()) {
        throw Error("the frame is rejected: {} frames have not been fetched (capacity_results={})", get_pending_count(),
                    capacity_results_);
      }
      return stream_.submit(frame, number, deadline);
    });
  }

  std::pair<Bytes, Bytes> fetch(bool all, double timeout_s) {
    const std::uint64_t frame_count = all ? stream_.get_submitted_count() : stream_.get_fetched_count() + 1;
    wait(timeout_s, [&](Deadline deadline) { return stream_.wait_for_frames(frame_count, deadline); });
    std::ranges::for_each(stream_.get_tracker().take_notices(), warn);
    FrameArrays frames(aligned_);
    wait(0, [&](Deadline) {
      stream_.fetch(frames);
      return true;
    });
    return to_arrays(frames);
  }

  Bytes allocate(std::size_t bytes) {
    auto memory = std::make_unique<std::shared_ptr<std::byte>>();
    {
      const nb::gil_scoped_release released;
      *memory = stream_.get_tracker().allocate_frame(std::max<std::size_t>(bytes, 1));
    }
    std::byte* data = memory->get();
    return adopt<Bytes>(std::move(memory), data, {bytes});
  }

  [[nodiscard]] std::string get_description() { return stream_.get_tracker().description(); }
  [[nodiscard]] std::uint64_t get_pending_count() const {
    return stream_.get_submitted_count() - stream_.get_fetched_count();
  }

 private:
  /// Calls `attempt(deadline)` until it succeeds or the time is up.
  template <class ErrorContext>
  bool wait(double timeout_s, const ErrorContext& attempt) {
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;
    const auto start = Clock::now();
    bool done = false;
    {
      const nb::gil_scoped_release released;
      for (auto now = start;; now = Clock::now()) {
        const Seconds left = Seconds(timeout_s > 0 ? timeout_s : 0) - (now - start);
        const Seconds slice = std::min<Seconds>(left, signal_interval);
        done = attempt(now + std::chrono::duration_cast<Clock::duration>(slice));
        if (done || left <= slice) {
          break;
        }
        check_signals();
      }
    }
    while (!borrowed_.empty() && borrowed_.front().first.expired()) {
      // Freeing an array may run Python code, and so other threads.
      const Pixels returned = std::move(borrowed_.front().second);
      borrowed_.pop_front();
    }
    return done;
  }

  bool aligned_;
  std::size_t capacity_results_;
  std::deque<std::pair<std::weak_ptr<const void>, Pixels>> borrowed_;  ///< guarded by the GIL
  FrameStream stream_;                                                 ///< last, because its threads read those arrays
};

void bind_setup(nb::module_& module) {
  nb::class_<Setup> setup(module, "Setup");
  setup.def(nb::init<>())
      .def("choose_beads", &Setup::choose_beads, "tables"_a.none(), "beads"_a.none(), "has_ids"_a, "lender"_a.none())
      .def_prop_ro("beads", [](const Setup& self) { return to_rows(self.tracking.beads); });
  // `get_field` maps a Setup to one of its fields.
  const auto def_field = [&](const char* name, auto get_field) {
    using Value = std::remove_reference_t<decltype(get_field(std::declval<Setup&>()))>;
    if constexpr (std::is_enum_v<Value>) {
      setup.def_prop_rw(
          name, [=](Setup& self) { return get_name(get_field(self)); },
          [=](Setup& self, std::string_view text) {
            get_field(self) = get_choice<Value>(name, text, get_choices(Value{}));
          });
    } else {
      setup.def_prop_rw(
          name, [=](Setup& self) { return get_field(self); },
          [=](Setup& self, const Value& value) { get_field(self) = value; });
    }
  };
  const TrackingSettings defaults;
  for_each_setting(defaults, [&]<class Value>(const Setting& setting, const Value& field) {
    const auto offset = reinterpret_cast<const std::byte*>(&field) - reinterpret_cast<const std::byte*>(&defaults);
    def_field(setting.name, [offset](Setup& self) -> Value& {
      return *reinterpret_cast<Value*>(reinterpret_cast<std::byte*>(&self.settings) + offset);
    });
  });
  def_field("calibration", [](Setup& self) -> auto& { return self.tracking.calibration.calibration; });
  def_field("calibration_text", [](Setup& self) -> auto& { return self.tracking.calibration.description; });
  def_field("radial_weights", [](Setup& self) -> auto& { return self.tracking.radial_weights; });
  def_field("stages", [](Setup& self) -> auto& { return self.tracking.stages; });
}

}  // namespace

void bind_tracking(nb::module_& module) {
  const nb::class_<FrameStages> stages(module, "FrameStages");
  bind_setup(module);
  nb::class_<ReplaySettings>(module, "ReplaySettings")
      .def(nb::init<>())
      .def_rw("frames", &ReplaySettings::frames)
      .def_rw("fps", &ReplaySettings::frame_rate_hz)
      .def_rw("run_up", &ReplaySettings::run_up_frames);
  module.def("part_of", get_part_range, "source"_a, "whole"_a, "index"_a, "parts"_a);
  module.def("track", track_to_arrays, "source"_a, "setup"_a, "settings"_a, "progress"_a.none());
  module.def("track_to_file", track_to_path, "source"_a, "setup"_a, "settings"_a, "path"_a, "overwrite"_a,
             "exposure_s"_a, "nm_per_px"_a.none(), "progress"_a.none(), WithoutGil());

  nb::class_<Stream>(module, "Stream")
      .def("submit", &Stream::submit, "pixels"_a.none(), "number"_a.none(), "time_s"_a, "copy"_a, "timeout_s"_a)
      .def("fetch", &Stream::fetch, "everything"_a, "timeout_s"_a)
      .def("allocate", &Stream::allocate, "size"_a)
      .def_prop_ro("description", &Stream::get_description)
      .def_prop_ro("pending", &Stream::get_pending_count);
  module.def(
      "open_stream",
      [](const Setup& setup, std::size_t capacity_results) {
        return std::make_unique<Stream>(setup, capacity_results);
      },
      "setup"_a, "capacity_results"_a, WithoutGil());
}

}  // namespace beadtrack::python
