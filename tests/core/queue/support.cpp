#include "tests/core/queue/support.h"

#include <bit>
#include <map>
#include <tuple>

namespace beadtrack {
namespace {

/// NaNs compare equal.
auto get_bits_of(const Result& r) {
  const auto bits = [](double value) { return std::isnan(value) ? 0 : std::bit_cast<std::uint64_t>(value); };
  return std::tuple(r.frame, r.bead, get_name(r.status), bits(r.x_px), bits(r.y_px), bits(r.z_um), bits(r.sigma_x_px),
                    bits(r.sigma_y_px), bits(r.sigma_z_um), bits(r.residual));
}

}  // namespace

void require_gpu() {
  if (get_cuda_device_count() == 0) {
    ASSERT_EQ(std::getenv("BEADTRACK_REQUIRE_GPU"), nullptr) << "no GPU was found";
    GTEST_SKIP() << "no GPU was found";
  }
}

const Sample& sample(int roi_px, PixelType type, int beads) {
  static std::map<std::tuple<int, PixelType, int>, Sample> made;
  return made.try_emplace({roi_px, type, beads}, SceneSettings{.roi_px = roi_px, .type = type, .beads = beads})
      .first->second;
}

std::unique_ptr<QueuedTracker> make_tracker_for(const Sample& sample, TrackerSettings settings) {
  settings.roi_px = sample.tables.roi_px;
  auto tracker = make_tracker(settings);
  tracker->set_tables(&sample.tables);
  return tracker;
}

TrackerSettings on_backend(BackendKind backend) {
  TrackerSettings settings;
  settings.backend = backend;
  return settings;
}

Frame get_frame(const ImageView& image, std::uint64_t number) {
  Frame frame;
  frame.image = image;
  frame.number = number;
  frame.time_s = 0.25 * static_cast<double>(number);
  return frame;
}

Frame make_owned_frame(QueuedTracker& tracker, const Scene& scene, std::uint64_t number) {
  const auto pixels = tracker.allocate_frame(scene.format().bytes());
  scene.paint(number, pixels.get());
  Frame frame = get_frame({scene.format(), pixels.get()}, number);
  frame.owner = pixels;
  return frame;
}

std::vector<Result> fetch_exactly(QueuedTracker& tracker, std::size_t count) {
  std::vector<Result> results(count);
  for (std::span<Result> remaining = results; !remaining.empty();) {
    const std::size_t fetched = tracker.fetch(remaining, timeout);
    if (fetched == 0) {
      throw Error("{} of {} results never came", remaining.size(), count);
    }
    remaining = remaining.subspan(fetched);
  }
  return results;
}

std::vector<Result> track(QueuedTracker& tracker, const Frame& frame, std::span<const Region> regions) {
  EXPECT_TRUE(tracker.submit(frame, regions));
  return fetch_exactly(tracker, regions.size());
}

std::vector<Result> track_singly(QueuedTracker& tracker, const Scene& scene, int frames) {
  std::vector<Result> all;
  for (int number = 0; number < frames; ++number) {
    const auto results = track(tracker, get_frame(scene.render(number).view(), number), scene.get_regions());
    all.insert(all.end(), results.begin(), results.end());
  }
  return all;
}

std::vector<Result> track_backlog(QueuedTracker& tracker, const Scene& scene, int frames) {
  std::vector<Frame> waiting;
  waiting.reserve(frames);
  for (int number = 0; number < frames; ++number) {
    waiting.push_back(make_owned_frame(tracker, scene, number));
  }
  for (const Frame& frame : waiting) {
    EXPECT_TRUE(tracker.submit(frame, scene.get_regions()));
  }
  return fetch_exactly(tracker, frames * scene.get_regions().size());
}

void expect_identical(std::span<const Result> actual, std::span<const Result> expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(get_bits_of(actual[i]), get_bits_of(expected[i])) << "result " << i;
  }
}

void expect_true(const Scene& scene, std::span<const Result> results) {
  for (const Result& result : results) {
    SCOPED_TRACE(fmt::format("frame {}, bead {}", result.frame, result.bead));
    const auto [x, y, z] = scene.get_truth(result.frame, result.bead);
    ASSERT_EQ(get_name(result.status), "ok");
    ASSERT_NEAR(result.x_px, x, 6 * result.sigma_x_px + 0.005);
    ASSERT_NEAR(result.y_px, y, 6 * result.sigma_y_px + 0.005);
    ASSERT_NEAR(result.z_um, z, 6 * result.sigma_z_um + 0.01);
  }
}

}  // namespace beadtrack
