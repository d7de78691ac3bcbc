#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "bench/scene.h"
#include "core/error.h"
#include "cudatrack/cuda_backend.h"
#include "engine/make_tracker.h"

namespace beadtrack {

/// Longer than any test should take, even under a sanitizer.
inline constexpr std::chrono::seconds timeout{300};

/// For SetUp: skips the test without a GPU, or fails it if BEADTRACK_REQUIRE_GPU is set.
void require_gpu();

/// A scene and its tables, made once.
struct Sample {
  explicit Sample(const SceneSettings& settings) : scene(settings), tables(scene.make_tables(40)) {}

  Scene scene;
  LookupTables tables;
};

const Sample& sample(int roi_px = 48, PixelType type = PixelType::u8, int beads = 6);

/// With the sample's region size and tables.
std::unique_ptr<QueuedTracker> make_tracker_for(const Sample& sample, TrackerSettings settings);
TrackerSettings on_backend(BackendKind backend);

/// Without an owner.
Frame get_frame(const ImageView& image, std::uint64_t number = 0);
/// In memory from the tracker, which the frame owns.
Frame make_owned_frame(QueuedTracker& tracker, const Scene& scene, std::uint64_t number);

std::vector<Result> fetch_exactly(QueuedTracker& tracker, std::size_t count);
std::vector<Result> track(QueuedTracker& tracker, const Frame& frame, std::span<const Region> regions);
/// Frames 0 to `frames - 1`, each fetched before the next is submitted.
std::vector<Result> track_singly(QueuedTracker& tracker, const Scene& scene, int frames);
/// The same frames, all submitted before any is fetched.
std::vector<Result> track_backlog(QueuedTracker& tracker, const Scene& scene, int frames);

/// Bit for bit.
void expect_identical(std::span<const Result> actual, std::span<const Result> expected);
/// Ok, and within six sigma of the truth, plus what a table from 40 noisy frames is off by.
void expect_true(const Scene& scene, std::span<const Result> results);

template <class Action>
void expect_error(const Action& action, const std::string& text) {
  EXPECT_THAT(action, testing::ThrowsMessage<Error>(testing::HasSubstr(text)));
}

}  // namespace beadtrack
