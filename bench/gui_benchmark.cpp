// Works through an experiment with 1,000 beads on a 12-megapixel simulated camera, and times the UI thread meanwhile.

#include <QAction>
#include <QApplication>
#include <QDockWidget>
#include <QSettings>
#include <QTableView>
#include <QTemporaryDir>
#include <ctime>

#include "core/statistics.h"
#include "gui/main_window.h"
#include "gui/panels/image_canvas.h"
#include "gui/widgets/widgets.h"
#include "io/recording_file.h"

namespace beadtrack {
namespace {

constexpr std::size_t bench_beads = 1000;
constexpr double max_redraw_ms = 33;
constexpr double max_block_ms = 100;

/// The wall's time, and the thread's own, which other programs do not inflate.
struct Stamp {
  double wall_ms;
  double cpu_ms;

  static Stamp now() {
    const auto read = [](clockid_t clock) {
      timespec time{};
      clock_gettime(clock, &time);
      return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
    };
    return {read(CLOCK_MONOTONIC), read(CLOCK_THREAD_CPUTIME_ID)};
  }
  Stamp operator-(const Stamp& earlier) const { return {wall_ms - earlier.wall_ms, cpu_ms - earlier.cpu_ms}; }
};

class GuiBench {
 public:
  explicit GuiBench(const std::filesystem::path& directory) : window_(directory) {
    window_.resize(1920, 1080);
    window_.show();
    // The first drawing loads fonts, before there is anything to wait for.
    QApplication::processEvents();
  }

  bool run(double rate_hz) {
    fmt::print("{:<34}{:>14}{:>14}\n", "Longest turn of the event loop", "CPU (ms)", "wall (ms)");
    process_all(rate_hz);
    fmt::print("\n{:<34}{:>14}{:>14}{:>14}\n", "Redraw of the whole window", "CPU, median", "CPU, worst",
               "wall, median");
    auto& canvas = dynamic_cast<ImageCanvas&>(*window_.findChild<QWidget*>("canvas"));
    time_redraws("whole frame, corrected");
    canvas.set_zoom(0.55);
    time_redraws("55%, with labels");
    canvas.set_zoom(1);
    time_redraws("100%");
    return passed_;
  }

 private:
  void process_all(double rate_hz) {
    GuiController& controller = ui_.controller;
    const auto trigger = [this](const char* name) {
      return [=, this] { window_.findChild<QAction*>(name)->trigger(); };
    };
    step("connect", [&] {
      controller.connect_devices_and_start([=](RigConfig config) {
        config.devices.camera =
            fmt::format("sim:beads={},references=10,width=4096,height=3072,spacing_px=100,pipeline_frames=0,rate_hz={}",
                        bench_beads, rate_hz);
        config.sweep = {.range_um = 2, .step_um = 0.2, .frames_per_plane = 1};
        return config;
      });
    });
    step("capture a flat", [&] { capture_field(controller, Field::flat, 4); });
    step("find beads", trigger("find_beads"));
    step("mark references", [&] { mark_references(controller, {0, 1, 2, 3, 4}, true); });
    step("calibrate", trigger("calibrate"));
    const AcquisitionStatus before = ui_.view->status;
    step("record", trigger("record"));
    step("select all", trigger("select_all"));
    step("sort by noise", [&] { window_.findChild<QTableView*>("bead_table")->sortByColumn(6, Qt::DescendingOrder); });
    step("select none", trigger("select_none"));
    step("select every other", [&] { ui_.select_if([](const BeadRow& bead) { return bead.id % 2 == 1; }); });
    step("delete those", trigger("delete_beads"));
    step("undo", trigger("undo"));
    step("show the lookup table", [&] { window_.findChild<QDockWidget*>("table_dock")->raise(); });
    step("show the fit", [&] { window_.findChild<QDockWidget*>("fit_dock")->raise(); });
    step("stop and save", trigger("record"), [&] { return !ui_.state.is_running(Activity::recording); });

    const RecordingSummary saved = read_recording_summary(ui_.state.last_traces.path);
    const auto ok = static_cast<std::size_t>(std::ranges::count(ui_.view->beads, Status::ok, &BeadRow::status));
    const AcquisitionStatus& now = ui_.view->status;
    const std::uint64_t refused = now.frames_refused - before.frames_refused;
    fmt::print("\n{} of {} beads are ok. {} frames were recorded at {:g} Hz on {}.\n", ok, ui_.view->beads.size(),
               saved.counts.tracked, rate_hz, ui_.state.backend);
    fmt::print("Meanwhile the engine had no queue slot for {} frames, and the simulator was too slow to draw {}.\n",
               refused, now.counts.dropped - before.counts.dropped - refused);
    passed_ = passed_ && refused == 0 && ui_.view->beads.size() == bench_beads && ok >= bench_beads * 99 / 100;
  }

  /// Does `action`, and runs the event loop until the controller has done it and a few more frames have been shown.
  void step(const char* name, const std::function<void()>& action, const std::function<bool()>& done = {}) {
    Stamp longest{};
    Stamp last = Stamp::now();
    action();
    ui_.poll();
    std::optional<std::uint64_t> end_frame;
    while (!end_frame || ui_.view->status.counts.tracked < *end_frame) {
      QApplication::processEvents();
      const Stamp turn = Stamp::now() - last;
      longest = {std::max(longest.wall_ms, turn.wall_ms), std::max(longest.cpu_ms, turn.cpu_ms)};
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      last = Stamp::now();
      if (!end_frame && !ui_.state.is_busy() && (!done || done())) {
        if (!ui_.state.open) {
          throw Error("the simulated camera did not start");
        }
        end_frame = ui_.view->status.counts.tracked + 4;
      }
    }
    fmt::print("  {:<32}{:>14.1f}{:>14.1f}\n", name, longest.cpu_ms, longest.wall_ms);
    std::fflush(stdout);
    passed_ = passed_ && longest.cpu_ms < max_block_ms;
  }

  void time_redraws(const char* name) {
    std::vector<double> cpu_ms;
    std::vector<double> wall_ms;
    for (int i = 0; i < 30; ++i) {
      QApplication::processEvents();
      const Stamp start = Stamp::now();
      window_.repaint();
      const Stamp taken = Stamp::now() - start;
      cpu_ms.push_back(taken.cpu_ms);
      wall_ms.push_back(taken.wall_ms);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    fmt::print("  {:<32}{:>14.1f}{:>14.1f}{:>14.1f}\n", name, compute_median(cpu_ms), std::ranges::max(cpu_ms),
               compute_median(wall_ms));
    passed_ = passed_ && compute_median(cpu_ms) < max_redraw_ms;
  }

  MainWindow window_;
  UiContext& ui_ = window_.get_ui();
  bool passed_ = true;
};

}  // namespace
}  // namespace beadtrack

int main(int argc, char** argv) {
  using namespace beadtrack;
  if (qEnvironmentVariableIsEmpty("DISPLAY")) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
  }
  const QApplication application(argc, argv);
  const double rate_hz = QApplication::arguments().value(1, "2").toDouble();
  if (!(rate_hz > 0)) {
    fmt::print(stderr, "Usage: beadtrack-gui-bench [FRAMES_PER_SECOND]\n");
    return EXIT_FAILURE;
  }
  const QTemporaryDir directory;
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, directory.path());
  apply_theme(Theme::dark);
  try {
    const bool passed = GuiBench(to_path(directory.path())).run(rate_hz);
    fmt::print("\n{}: the limits are {} ms a redraw and {} ms a turn, with 99% of the beads ok and no frame refused.\n",
               passed ? "Passed" : "FAILED", max_redraw_ms, max_block_ms);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    fmt::print(stderr, "beadtrack-gui-bench: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
