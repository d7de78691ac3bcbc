// Feeds the plots hours of 1,000 beads at 58 Hz, then times what the UI thread does for each kind of plot.
//   plots_bench [HOURS [WIDTH HEIGHT [PICTURE_FOLDER]]]

#include <fmt/core.h>
#include <sys/resource.h>

#include <ctime>

#include "core/statistics.h"
#include "devices/simulator/random_stream.h"
#include "gui/plots/plots_panel.h"
#include "gui/plots/time_plot.h"
#include "tests/gui/plots/driving.h"

namespace beadtrack {
namespace {

constexpr int bench_beads = 1000;
constexpr int bench_rate_hz = 58;

double get_cpu_ms(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec now{};
  clock_gettime(clock, &now);
  return 1e3 * static_cast<double>(now.tv_sec) + 1e-6 * static_cast<double>(now.tv_nsec);
}

class Feed {
 public:
  explicit Feed(PlotsPanel& panel) : panel_(panel), wander_(1 << 20) {
    RandomStream random(1);
    for (double last = 0; double& value : wander_) {
      value = last = 0.8 * last + 0.6 * random.draw_normal();
    }
  }

  void add(int count) {
    std::deque<FrameRecord> frames;
    for (; count > 0; --count) {
      number_ += number_ % 50'000 == 4000 ? 40 : 1;
      const double time_s = static_cast<double>(number_) / bench_rate_hz;
      const double height_mm = 1 + static_cast<double>(number_ / 1200 % 6);
      if (number_ % 1200 == 0 && (number_ < 20'000 || number_ % 36'000 == 0)) {
        panel_.add_mark({MarkKind::section, number_, time_s, fmt::format("{} mm", height_mm)});
      } else if (number_ % 100'000 == 3000) {
        panel_.add_mark({MarkKind::note, number_, time_s, "protein <b>added</b>"});
      }
      FrameRecord& frame = frames.emplace_back(
          FrameRecord{{number_, time_s, FrameStatus::tracked, 5, height_mm, 0, {time_s / 500, 0, time_s / 2000, 4}}});
      frame.results.reserve(bench_beads);
      for (int bead = 0; bead < bench_beads; ++bead) {
        const auto wander = [&](int axis) {
          return height_mm * wander_[(number_ + 997 * (3 * bead + axis)) % (1 << 20)];
        };
        frame.results.push_back({.x_px = bead + time_s / 500 + 0.2 * wander(0),
                                 .y_px = bead + 0.25 * wander(1),
                                 .z_um = 6.5 - 0.1 * height_mm + time_s / 2000 + 0.01 * wander(2) + 0.05 * (bead % 8),
                                 .bead = bead,
                                 .status = Status::ok});
      }
    }
    panel_.add_frames(std::move(frames));
  }

 private:
  PlotsPanel& panel_;
  std::vector<double> wander_;
  std::uint64_t number_ = 0;
};

/// Of the UI thread: from an action until its result is on the screen.
void time_action(PlotsPanel& panel, const std::string& name, const QString& directory,
                 const std::function<void()>& act) {
  std::vector<double> times_ms;
  for (int round = 0; round < 20; ++round) {
    const double start_ms = get_cpu_ms();
    act();
    settle(panel);
    times_ms.push_back(get_cpu_ms() - start_ms);
  }
  fmt::print("{:<28} median {:5.1f} ms, most {:5.1f} ms\n", name, compute_median(times_ms),
             compute_quantile(times_ms, 1));
  if (!directory.isEmpty()) {
    panel.grab().save(directory + '/' + QString::fromStdString(name) + ".png");
  }
}

int run_bench(const std::vector<std::string>& arguments) {
  start_application();
  const double hours = arguments.empty() ? 3 : std::stod(arguments[0]);
  const QString directory = arguments.size() > 3 ? QString::fromStdString(arguments[3]) : "";
  PlotsPanel panel;
  panel.resize(arguments.size() > 2 ? QSize(std::stoi(arguments[1]), std::stoi(arguments[2])) : QSize(1300, 400));
  panel.set_nm_per_px(100);
  Feed feed(panel);
  for (int frames = 0; frames < hours * 3600 * bench_rate_hz; frames += 1000) {
    feed.add(1000);
    settle(panel);
  }
  fmt::print("The history's thread took {:.1f} µs a frame\n",
             (get_cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - get_cpu_ms()) * 1000 / (hours * 3600 * bench_rate_hz));
  panel.show();
  settle(panel);
  auto& plot = get_child_of<TimePlot>(panel);
  const auto live = [&] { feed.add(2); };
  time_action(panel, "live, 1 bead", directory, live);
  panel.select_beads(std::array{0, 1, 2, 3, 4, 5, 6, 7});
  time_action(panel, "live, 8 beads", directory, live);
  panel.setPalette(make_dark_palette());
  trigger(panel, "All");
  time_action(panel, "all, 8 beads", directory, live);
  zoom(plot, 400, 4);
  time_action(panel, "pan (two redraws), 8 beads", directory, [&] { drag(plot, 300, 305); });
  for (const char* kind : {"XY", "Allan", "Spectrum"}) {
    trigger(panel, "All");
    time_action(panel, fmt::format("{}, 8 beads", kind), directory, [&] { trigger(panel, kind); });
    panel.setPalette(panel.palette() == make_dark_palette() ? QApplication::palette() : make_dark_palette());
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("Peak memory {} MiB\n", usage.ru_maxrss / 1024);
  return 0;
}

}  // namespace
}  // namespace beadtrack

int main(int count, char** arguments) {
  try {
    return beadtrack::run_bench({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plots_bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
