// What QueuedTracker promises, on every backend.

#include <cmath>
#include <cstring>
#include <limits>
#include <thread>

#include "tests/core/queue/support.h"

namespace beadtrack {
namespace {

using std::chrono::microseconds;

class Contract : public testing::TestWithParam<BackendKind> {
 protected:
  void SetUp() override {
    if (GetParam() == BackendKind::cuda) {
      require_gpu();
    }
  }

  [[nodiscard]] std::unique_ptr<QueuedTracker> make(const Sample& of = sample()) const {
    return make_tracker_for(of, settings);
  }

  TrackerSettings settings = on_backend(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Backends, Contract,
                         testing::Values(BackendKind::reference, BackendKind::cpu, BackendKind::cuda),
                         [](const auto& test) { return std::string(get_name(test.param)); });

TEST_P(Contract, ResultsComeInOrderWithoutAFlush) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  EXPECT_THAT(tracker->description(), testing::StartsWith(std::string(get_name(GetParam()))));
  const auto results = track_backlog(*tracker, scene, 30);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t frame = i / 6;
    ASSERT_EQ(results[i].frame, frame);
    ASSERT_EQ(results[i].bead, static_cast<int>(i % 6));
    ASSERT_EQ(results[i].time_s, 0.25 * static_cast<double>(frame));
  }
  expect_true(scene, results);
  EXPECT_THAT(tracker->take_notices(), testing::IsEmpty());
}

TEST_P(Contract, FlushMakesEverythingReadyAndLetsGoOfTheFrames) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  std::vector<Result> results(100);
  tracker->flush();
  EXPECT_EQ(tracker->fetch(results, microseconds(100)), 0);
  std::vector<std::weak_ptr<const void>> owners;
  for (int number = 0; number < 10; ++number) {
    const Frame frame = make_owned_frame(*tracker, scene, number);
    owners.emplace_back(frame.owner);
    tracker->submit(frame, scene.get_regions());
  }
  tracker->flush();
  EXPECT_TRUE(std::ranges::all_of(owners, &std::weak_ptr<const void>::expired));
  EXPECT_EQ(tracker->counters().queue_length(), 10);
  EXPECT_EQ(tracker->fetch(results, microseconds(0)), 60);
  EXPECT_EQ(tracker->counters().queue_length(), 0);
  EXPECT_EQ(tracker->counters().regions_fetched, 60);
}

TEST_P(Contract, AFullQueueRefusesAndCounts) {
  settings.queue_capacity_frames = 4;
  settings.when_full = WhenFull::refuse;
  const Scene& scene = sample().scene;
  const auto tracker = make();
  const Image image = scene.render(0);
  const auto offer = [&](int number) { return tracker->submit(get_frame(image.view(), number), scene.get_regions()); };
  for (int number = 0; number < 10; ++number) {
    EXPECT_EQ(offer(number), number < 4);
  }
  EXPECT_EQ(tracker->counters().frames_accepted, 4);
  EXPECT_EQ(tracker->counters().frames_refused, 6);
  fetch_exactly(*tracker, 5);
  EXPECT_FALSE(offer(10)) << "a frame holds its slot until its last result is fetched";
  fetch_exactly(*tracker, 1);
  EXPECT_TRUE(offer(11));
  EXPECT_EQ(fetch_exactly(*tracker, 24).back().frame, 11);
}

TEST_P(Contract, SeveralSubmittersWaitForCapacity) {
  settings.queue_capacity_frames = 2;
  const Scene& scene = sample().scene;
  const auto tracker = make();
  const auto submit_from = [&](int first) {
    for (int number = first; number < first + 20; ++number) {
      EXPECT_TRUE(tracker->submit(get_frame(scene.render(number).view(), number), scene.get_regions()));
      EXPECT_LE(tracker->counters().queue_length(), 2);
    }
  };
  const std::jthread low(submit_from, 0);
  const std::jthread high(submit_from, 100);
  std::array<std::uint64_t, 2> next{0, 100};
  for (int i = 0; i < 40; ++i) {
    const auto results = fetch_exactly(*tracker, 6);
    EXPECT_EQ(results.front().frame, next.at(results.front().frame / 100)++);
    EXPECT_EQ(results.back().frame, results.front().frame);
    expect_true(scene, results);
  }
}

TEST_P(Contract, PitchAlignmentAndMemoryDoNotMatter) {
  for (const PixelType type : {PixelType::u8, PixelType::u16, PixelType::f32}) {
    const Sample& odd = sample(33, type);
    const auto tracker = make(odd);
    const Image image = odd.scene.render(0);
    const ImageView plain = image.view();
    const auto expected = track(*tracker, get_frame(plain), odd.scene.get_regions());
    expect_true(odd.scene, expected);
    for (const auto& [offset, pitch] : {std::pair{0U, 512U}, {4U, 512U}, {8U, 404U}, {1U, 401U}}) {
      SCOPED_TRACE(fmt::format("{}, offset {}, pitch {}", get_name(type), offset, pitch));
      const std::size_t bytes = offset + pitch * plain.height;
      const auto ordinary = std::make_shared<std::vector<std::byte>>(bytes);
      for (const auto& memory :
           {tracker->allocate_frame(bytes), std::shared_ptr<std::byte>(ordinary, ordinary->data())}) {
        std::memset(memory.get(), 0xFF, bytes);
        for (int y = 0; y < plain.height; ++y) {
          std::memcpy(memory.get() + offset + y * pitch, plain.address(0, y), plain.row_bytes());
        }
        Frame frame = get_frame({plain, memory.get() + offset, pitch});
        expect_identical(track(*tracker, frame, odd.scene.get_regions()), expected);
        frame.owner = memory;
        expect_identical(track(*tracker, frame, odd.scene.get_regions()), expected);
      }
    }
  }
}

TEST_P(Contract, RegisteredMemoryGivesTheSameResults) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  constexpr std::size_t page = 4096;
  std::vector<std::byte> memory(scene.format().bytes() + page);
  scene.paint(0, memory.data());
  Frame frame = get_frame({scene.format(), memory.data()});
  const auto expected = track(*tracker, frame, scene.get_regions());
  frame.owner = tracker->register_memory(memory);
  expect_identical(track(*tracker, frame, scene.get_regions()), expected);
}

TEST_P(Contract, SubmitCopiesAFrameWithoutAnOwner) {
  settings.threads = 16;
  const Sample& many = sample(48, PixelType::f32, 150);
  const auto tracker = make(many);
  const std::span<const Region> all = many.scene.get_regions();
  // The first is copied whole, the second region by region.
  for (const auto regions : {all, all.subspan(20, 100)}) {
    Image image = many.scene.render(3);
    tracker->submit(get_frame(image.view(), 3), regions);
    std::memset(image.data(), 0, image.format().bytes());
    expect_true(many.scene, fetch_exactly(*tracker, regions.size()));
  }
}

TEST_P(Contract, EveryRegionSizeIsTracked) {
  for (const int roi_px : {16, 17, 31, 64, 101, 160, 255, 256}) {
    SCOPED_TRACE(roi_px);
    const Sample& sized = sample(roi_px, PixelType::u16, 2);
    expect_true(sized.scene, track_backlog(*make(sized), sized.scene, 2));
  }
}

TEST_P(Contract, ASingleRegionEqualsItsPartOfTheFrame) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  std::vector<float> gain(scene.format().pixel_count());
  for (std::size_t i = 0; i < gain.size(); ++i) {
    gain[i] = 1 + 0.001F * static_cast<float>(i % 7);
  }
  tracker->set_calibration(
      std::make_shared<PixelCalibration>(scene.format().width, scene.format().height, std::span<const float>(), gain));
  const Image image = scene.render(0);
  const auto expected = track(*tracker, get_frame(image.view()), scene.get_regions());
  for (const Region& region : scene.get_regions()) {
    Frame part = get_frame(image.view().crop(region.left, region.top, 48, 48));
    part.left = region.left;
    part.top = region.top;
    tracker->submit_region(part, region.bead);
  }
  expect_identical(fetch_exactly(*tracker, 6), expected);
}

TEST_P(Contract, WhatCannotBeMeasuredIsNanWithAReason) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  const Image image = scene.render(0);
  const Image blank(scene.format());
  const std::array<Region, 3> regions{{{0, 0, 0}, {1, -500, 9000}, {77, 48, 0}}};
  tracker->submit(get_frame(image.view(), 0), regions);
  tracker->submit(get_frame({}, 1), regions);
  tracker->submit(get_frame(image.view(), 2), {});
  tracker->submit(get_frame(blank.view(), 3), std::span(regions).first(1));
  const auto results = fetch_exactly(*tracker, 7);
  const std::array statuses{"ok", "lost", "no_table", "frame_missing", "frame_missing", "frame_missing", "lost"};
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(get_name(results[i].status), statuses.at(i));
    EXPECT_EQ(std::isnan(results[i].x_px), i != 0 && i != 2) << i;
    EXPECT_EQ(std::isnan(results[i].z_um), i != 0) << i;
  }
  EXPECT_NEAR(results[2].x_px, scene.get_truth(0, 1)[0], 0.1);
  EXPECT_EQ(tracker->counters().frames_fetched, 4);
}

TEST_P(Contract, AUniformRegionIsLost) {
  const auto tracker = make();
  Image image({48, 48, PixelType::u8});
  for (const int level : {0, 1, 37, 100, 254}) {
    std::memset(image.data(), level, image.format().bytes());
    tracker->submit_region(get_frame(image.view()), 0);
    EXPECT_EQ(get_name(fetch_exactly(*tracker, 1)[0].status), "lost") << level;
  }
}

TEST_P(Contract, RegionsMayStickOutOfTheFrameAndHoldInfinities) {
  const Sample& one = sample(64, PixelType::f32, 1);
  const auto tracker = make(one);
  tracker->set_calibration(
      std::make_shared<PixelCalibration>(64, 64, std::span<const float>(), std::span<const float>()));
  Image image = one.scene.render(0);
  image.pixels<float>()[20 * 64 + 30] = std::numeric_limits<float>::infinity();
  image.pixels<float>()[40 * 64 + 25] = std::numeric_limits<float>::quiet_NaN();
  const std::array<Region, 3> regions{{{0, -3, -2}, {0, 3, 1}, {0, 0, 0}}};
  expect_true(one.scene, track(*tracker, get_frame(image.view()), regions));
}

TEST_P(Contract, SettingsApplyFromTheNextFrame) {
  const Scene& scene = sample().scene;
  LookupTables raised = sample().tables;
  for (BeadTable& table : raised.beads) {
    table.z_first_um += 100;
  }
  const ImageFormat& format = scene.format();
  const auto calibration =
      std::make_shared<PixelCalibration>(format.width, format.height, std::vector<float>(format.pixel_count(), -3),
                                         std::vector<float>(format.pixel_count(), 1.1F));
  const std::array weights{0.2F, 1.0F, 0.5F};
  const std::vector<std::function<void(QueuedTracker&)>> changes{[&](QueuedTracker& t) { t.set_tables(&raised); },
                                                                 [&](QueuedTracker& t) { t.set_calibration(calibration); },
                                                                 [&](QueuedTracker& t) { t.set_radial_weights(weights); },
                                                                 [](QueuedTracker& t) { t.set_tables(nullptr); },
                                                                 [](QueuedTracker& t) { t.set_calibration(nullptr); },
                                                                 [](QueuedTracker& t) { t.set_radial_weights({}); },
                                                                 [](QueuedTracker& t) { t.set_tables(&sample().tables); }};

  // One tracker is idle at each change, and the other has a backlog.
  const auto idle = make();
  const auto busy = make();
  const Frame frame = make_owned_frame(*busy, scene, 0);
  constexpr int repeats = 8;
  std::vector<std::vector<Result>> expected;
  for (const auto& change : changes) {
    change(*idle);
    expected.push_back(track(*idle, frame, scene.get_regions()));
  }
  for (const auto& change : changes) {
    change(*busy);
    for (int i = 0; i < repeats; ++i) {
      busy->submit(frame, scene.get_regions());
    }
  }
  for (std::size_t i = 0; i < repeats * changes.size(); ++i) {
    expect_identical(fetch_exactly(*busy, 6), expected[i / repeats]);
  }
  EXPECT_NEAR(expected[0][0].z_um, scene.get_truth(0, 0)[2] + 100, 0.1);
  EXPECT_TRUE(std::isnan(expected[3][0].z_um));
  for (std::size_t i = 1; i < changes.size(); ++i) {
    EXPECT_NE(expected[i][0].residual, expected[i - 1][0].residual) << "change " << i << " had no effect";
  }
  expect_true(scene, expected.back());
}

TEST_P(Contract, BatchingAndThreadsDoNotChangeResults) {
  const Sample& many = sample(48, PixelType::u8, 40);
  settings.threads = 1;
  const auto expected = track_singly(*make(many), many.scene, 10);
  settings.threads = 5;
  expect_identical(track_backlog(*make(many), many.scene, 10), expected);
}

TEST_P(Contract, ShutdownUnderLoadLetsGoOfEveryFrame) {
  const Sample& many = sample(48, PixelType::u8, 40);
  for (const int frames : {1, 2, 20, 200}) {
    auto tracker = make(many);
    const Frame frame = make_owned_frame(*tracker, many.scene, 0);
    for (int i = 0; i < frames; ++i) {
      tracker->submit(frame, many.scene.get_regions());
    }
    tracker.reset();
    EXPECT_EQ(frame.owner.use_count(), 1);
  }
}

TEST_P(Contract, BadInputIsRefusedAndLeavesTheTrackerWorking) {
  const Scene& scene = sample().scene;
  const auto tracker = make();
  const Image image = scene.render(0);
  const auto expect_refused = [&](const std::function<void(Frame&)>& corrupt, const std::string& text) {
    Frame frame = get_frame(image.view());
    corrupt(frame);
    expect_error([&] { tracker->submit(frame, scene.get_regions()); }, text);
  };
  expect_refused([](Frame& frame) { frame.image.pitch_bytes = 5; }, "pitch");
  expect_refused([](Frame& frame) { frame.left = std::numeric_limits<int>::max(); }, "corner");
  expect_refused([](Frame& frame) { frame.device = 0; }, "needs an owner");
  expect_refused(
      [](Frame& frame) {
        frame.device = 0;
        frame.owner = std::make_shared<int>();
      },
      "memory of GPU 0");
  const Region absurd{4, std::numeric_limits<int>::min(), 0};
  expect_error([&] { tracker->submit(get_frame(image.view()), {&absurd, 1}); }, "bead 4");
  expect_error([&] { tracker->set_tables(&sample(33).tables); }, "33 px");
  tracker->set_calibration(
      std::make_shared<PixelCalibration>(50, 50, std::span<const float>(), std::span<const float>()));
  expect_refused([](Frame& /*frame*/) {}, "does not cover");
  tracker->set_calibration(nullptr);
  EXPECT_EQ(tracker->counters().frames_accepted, 0);
  expect_true(scene, track_singly(*tracker, scene, 1));
}

/// Sums over 25,600 bright pixels are where single precision would show.
TEST_P(Contract, ABrightImageAndItsTransposeAgree) {
  constexpr int side = 160;
  const Sample bright({.roi_px = side, .type = PixelType::f32, .beads = 1, .light_level = 50});
  const auto tracker = make(bright);
  LookupTables round = bright.tables;
  round.beads[0].asymmetry = {};
  round.beads[0].neighbour_weights.clear();
  tracker->set_tables(&round);
  for (int number = 0; number < 4; ++number) {
    Image image = bright.scene.render(number);
    const Result plain = track(*tracker, get_frame(image.view(), number), bright.scene.get_regions())[0];
    expect_true(bright.scene, {&plain, 1});
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < y; ++x) {
        std::swap(image.pixels<float>()[y * side + x], image.pixels<float>()[x * side + y]);
      }
    }
    const Result turned = track(*tracker, get_frame(image.view(), number), bright.scene.get_regions())[0];
    // The coarse passes skip rows, so the two fits start their last step from different positions.
    EXPECT_NEAR(turned.x_px, plain.y_px, 0.25 * plain.sigma_y_px);
    EXPECT_NEAR(turned.y_px, plain.x_px, 0.25 * plain.sigma_x_px);
    EXPECT_NEAR(turned.z_um, plain.z_um, 0.25 * plain.sigma_z_um);
  }
}

TEST_P(Contract, EveryMethodMatchesTheCpuAndTheTruth) {
  const Sample& usual = sample(64);
  for (std::size_t method = 0; method < method_names.size(); ++method) {
    SCOPED_TRACE(method_names.at(method));
    settings.method = static_cast<Method>(method);
    TrackerSettings other = settings;
    other.backend = GetParam() == BackendKind::cpu ? BackendKind::reference : BackendKind::cpu;
    const auto actual = track_backlog(*make(usual), usual.scene, 8);
    const auto expected = track_backlog(*make_tracker_for(usual, other), usual.scene, 8);
    // Rings are no Gaussian spot, so `gauss` may fail on some.
    EXPECT_GE(std::ranges::count(actual, Status::ok, &Result::status), settings.method == Method::gauss ? 40 : 48);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      ASSERT_EQ(get_name(actual[i].status), get_name(expected[i].status)) << i;
      if (actual[i].status != Status::ok) {
        continue;
      }
      expect_true(usual.scene, {&actual[i], 1});
      EXPECT_NEAR(actual[i].x_px, expected[i].x_px, expected[i].sigma_x_px / 20) << i;
      EXPECT_NEAR(actual[i].y_px, expected[i].y_px, expected[i].sigma_y_px / 20) << i;
      EXPECT_NEAR(actual[i].z_um, expected[i].z_um, expected[i].sigma_z_um / 20) << i;
    }
  }
}

}  // namespace
}  // namespace beadtrack
