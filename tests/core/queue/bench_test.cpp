#include <random>

#include "bench/benchmark.h"
#include "bench/trials.h"
#include "tests/core/queue/support.h"

namespace beadtrack {
namespace {

TEST(Bench, AccuracyNoticesWrongResults) {
  const Scene& scene = sample().scene;
  const auto [x, y, z] = scene.get_truth(5, 2);
  const Result off{.frame = 5, .x_px = x + 0.5, .y_px = y - 0.5, .z_um = z + 2, .bead = 2, .status = Status::ok};
  Accuracy accuracy;
  accuracy.add(scene, std::array{off, Result{}});
  EXPECT_EQ(accuracy.get_ok_fraction(), 0.5);
  EXPECT_NEAR(accuracy.compute_xy_error_px(), 0.5, 1e-9);
  EXPECT_NEAR(accuracy.compute_z_error_um(), 2, 1e-9);
}

TEST(Bench, ALiveRunWritesItsTraces) {
  const auto path =
      std::filesystem::path(testing::TempDir()) / fmt::format("beadtrack-live-{}.h5", std::random_device()());
  QueueTrial trial(sample().scene, sample().tables, on_backend(BackendKind::cpu), FrameMemory::pinned);
  const Latency measured = trial.measure_live(0.1, 1000, path, [] {});
  EXPECT_EQ(measured.accuracy.get_ok_fraction(), 1);
  EXPECT_EQ(trial.get_tracker().counters().frames_fetched, 100);
  EXPECT_TRUE(std::filesystem::remove(path));
}

TEST(Bench, ReportsEachFigure) {
  BenchSettings settings;
  settings.beads = 2;
  settings.seconds = 0.01;
  settings.live_seconds = 0.01;
  std::string report;
  run_benchmark(settings, [&](std::string_view line) { report += fmt::format("{}\n", line); }, [] {});
  EXPECT_THAT(report, testing::HasSubstr("2 x 100 px uint8"));
  EXPECT_THAT(report, testing::HasSubstr("tables from 500 frames"));
  EXPECT_THAT(report, testing::HasSubstr(get_cuda_device_count() > 0 ? "0 dropped" : "no GPU"));
}

}  // namespace
}  // namespace beadtrack
