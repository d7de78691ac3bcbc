#include "stages/align/aligner.h"

#include "tests/core/math/rig.h"
#include "tests/stages/align/patterns.h"

namespace beadtrack {
namespace {

class Alignment : public OnEachBackend {
 protected:
  void SetUp() override {
    OnEachBackend::SetUp();
    if (GetParam() == BackendKind::cpu) {
    }
  }

  static Aligner make_test_aligner(const std::vector<Image>& references, const AlignSettings& settings = {},
                                   const ImageView& mask = {}) {
    return Aligner(get_views(references), settings, {.backend = GetParam(), .threads = 2}, mask);
  }

  static Match align_one(const Image& reference, const Image& image, const AlignSettings& settings = {},
                         const ImageView& mask = {}) {
    return make_test_aligner({reference}, settings, mask).align(get_views({image})).at(0);
  }

  /// Over random poses out to the default longest shift.
  static void expect_exact(const Blobs& blobs, int width, int height, const AlignSettings& settings, int count) {
    SCOPED_TRACE(fmt::format("{} x {}", width, height));
    RandomStream random(width * 1000 + height);
    std::vector<Pose> poses;
    std::vector<Image> images;
    for (int i = 0; i < count; ++i) {
      poses.push_back(
          make_random_pose(random, std::floor(std::min(width, height) / 4.0), settings.rotation, settings.mirror));
      images.push_back(blobs.render(width, height, poses.back()));
    }
    const std::vector<Match> matches =
        make_test_aligner({blobs.render(width, height)}, settings).align(get_views(images));
    ASSERT_EQ(matches.size(), poses.size());
    for (std::size_t i = 0; i < poses.size(); ++i) {
      EXPECT_EQ(matches[i].image, i);
      expect_pose(matches[i].pose, poses[i], 0.02, 0.1);
      EXPECT_GT(matches[i].score, 0.99);
    }
  }
};
ON_EACH_BACKEND(Alignment);

const Blobs& make_texture() {
  static const Blobs blobs(1, 900, 130, 1.5);
  return blobs;
}

TEST_P(Alignment, FindsShiftsAtAnySize) {
  for (const auto& [width, height] : {std::pair{128, 128}, {33, 47}, {101, 64}, {90, 231}, {260, 197}}) {
    expect_exact(make_texture(), width, height, {}, 12);
    expect_exact(make_texture(), width, height, {.mirror = true, .search_binning = 1}, 4);
  }
}

TEST_P(Alignment, FindsAnglesAndMirrorsAtAnySize) {
  for (const auto& [width, height] : {std::pair{128, 128}, {49, 49}, {101, 64}, {97, 150}, {200, 201}}) {
    expect_exact(make_texture(), width, height, {.rotation = true, .mirror = true}, 16);
  }
}

TEST_P(Alignment, SuitsFineSmoothAndCompactImages) {
  for (const Blobs& blobs : {Blobs(2, 6000, 110, 0.9), Blobs(3, 60, 110, 7), Blobs(4, 12, 24, 2.5)}) {
    expect_exact(blobs, 128, 128, {}, 16);
    expect_exact(blobs, 128, 128, {.rotation = true, .mirror = true}, 24);
  }
}

TEST_P(Alignment, SuitsLargeImages) {
  const Blobs blobs(5, 4000, 1400, 3);
  expect_exact(blobs, 2300, 1000, {}, 1);
  expect_exact(blobs, 900, 830, {.rotation = true}, 2);
}

TEST_P(Alignment, FollowsTheStatedConventions) {
  // A quarter turn takes (x, y) from the centre to (-y, x), and the mirror comes before it.
  constexpr int side = 41;
  Image reference = make_texture().render(side, side);
  Image turned(reference.format());
  Image both(reference.format());
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const int position = (x + side - 2) % side * side + (side - 1 - y + 3) % side;
      get_floats_of(turned)[position] = get_floats_of(reference)[y * side + x];
      get_floats_of(both)[position] = get_floats_of(reference)[y * side + side - 1 - x];
    }
  }
  const AlignSettings settings{.rotation = true, .mirror = true};
  expect_pose(align_one(reference, turned, settings).pose, {3, -2, 90, false}, 1e-3, 1e-2);
  expect_pose(align_one(reference, both, settings).pose, {3, -2, 90, true}, 1e-3, 1e-2);
}

TEST_P(Alignment, PicksTheReferenceAtASignalToNoiseOfOne) {
  std::vector<Blobs> kinds;
  std::vector<Image> references;
  references.reserve(8);
  for (int i = 0; i < 8; ++i) {
    references.push_back(kinds.emplace_back(10 + i, 25, 32, 2.5).render(128, 128));
  }
  RandomStream random(6);
  std::vector<Pose> poses;
  std::vector<Image> images;
  for (int i = 0; i < 32; ++i) {
    poses.push_back(make_random_pose(random, 15, true, true));
    images.push_back(with_noise(kinds[i % 8].render(128, 128, poses.back()), 1, random));
  }
  const auto matches =
      make_test_aligner(references, {.rotation = true, .mirror = true, .keep_best = 3}).align(get_views(images));
  ASSERT_EQ(matches.size(), 3 * images.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Match* three = &matches[3 * i];
    EXPECT_EQ(three[0].reference, i % 8);
    // The noise alone gives about 0.06 px and 0.15 degrees.
    expect_pose(three[0].pose, poses[i], 0.3, 0.7);
    EXPECT_EQ(three[2].image, i);
    EXPECT_GT(three[0].score, three[1].score);
    EXPECT_GE(three[1].score, three[2].score);
  }
}

TEST_P(Alignment, NoiseInBothDoesNotPullTowardsWholeOrHalfPixels) {
  RandomStream random(7);
  double error = 0;
  constexpr int trials = 40;
  for (int i = 0; i < trials; ++i) {
    const Image reference = with_noise(make_texture().render(96, 96), 1, random);
    const Pose pose = align_one(reference, with_noise(make_texture().render(96, 96, {2.25, -0.75}), 1, random)).pose;
    error += (pose.dx_px - 2.25 + pose.dy_px + 0.75) / (2 * trials);
  }
  // One measurement scatters by 0.08 px.
  EXPECT_NEAR(error, 0, 0.03);
}

TEST_P(Alignment, ScoresTheCorrelationOfTheRawPixels) {
  RandomStream random(8);
  const Image reference = make_texture().render(128, 128);
  EXPECT_NEAR(align_one(reference, reference).score, 1, 1e-5);
  EXPECT_NEAR(align_one(reference, with_noise(make_texture().render(128, 128, {4.3, 1.6}), 1, random)).score,
              std::sqrt(0.5), 0.03);
}

TEST_P(Alignment, IgnoresGainOffsetPixelTypeAndPitch) {
  const Pose pose{-5.4, 7.7, 31};
  Image floats = make_texture().render(80, 70, pose);
  std::vector<std::uint16_t> padded(100 * 70);
  std::vector<Image> images{Image({80, 70, PixelType::u8}), floats, floats};
  for (int i = 0; i < 80 * 70; ++i) {
    const float value = get_floats_of(floats)[i];
    padded[i / 80 * 100 + i % 80] = static_cast<std::uint16_t>(60'000.5 + 200 * value);
    images[0].pixels<std::uint8_t>()[i] = static_cast<std::uint8_t>(100.5 + 40 * value);
    get_floats_of(images[1])[i] *= 1e-25F;
    get_floats_of(images[2])[i] *= 1e25F;
  }
  std::vector<ImageView> views = get_views(images);
  views.emplace_back(ImageFormat{80, 70, PixelType::u16}, padded.data(), 200);
  for (const Match& match : make_test_aligner({make_texture().render(80, 70)}, {.rotation = true}).align(views)) {
    expect_pose(match.pose, pose, 0.02, 0.1);
  }
}

TEST_P(Alignment, SeesNothingOutsideTheMaskOrWhereThereIsNoNumber) {
  for (const Pose& pose : {Pose{3.3, -4.6}, Pose{3.3, -4.6, -20, true}}) {
    Image reference = make_texture().render(120, 100);
    Image image = make_texture().render(120, 100, pose);
    Image mask(image.format());
    for (int i = 0; i < 120 * 100; ++i) {
      get_floats_of(mask)[i] = i % 120 >= 20 && i / 120 < 80 ? 1 : 0;
      if (get_floats_of(mask)[i] == 0) {
        get_floats_of(reference)[i] = get_floats_of(image)[i] = static_cast<float>(i * i % 1009);
      } else if (i % 211 == 0) {
        get_floats_of(image)[i] = i % 2 == 0 ? NAN : INFINITY;
        get_floats_of(reference)[i + 7] = NAN;
      }
    }
    const Match match = align_one(reference, image, {.rotation = pose.mirrored, .mirror = pose.mirrored}, mask.view());
    expect_pose(match.pose, pose, 0.02, 0.1);
    EXPECT_GT(match.score, 0.999);
  }
}

TEST_P(Alignment, TakesTheShortestShiftOfAGridOfBeads) {
  const BeadSimulator simulator({.width = 320, .height = 320, .threads = 1});
  const auto grid = [&](double dx_px, double dy_px, int frame) {
    std::vector<SimulatedBead> beads = make_bead_grid(81, 9, 51);
    for (SimulatedBead& bead : beads) {
      bead.x_px += dx_px - 70;
      bead.y_px += dy_px - 70;
    }
    return simulator.render(beads, frame);
  };
  Aligner to_first = make_test_aligner({grid(0, 0, 0)});
  RandomStream random(9);
  for (int frame = 1; frame < 6; ++frame) {
    const Pose pose = make_random_pose(random, 20, false, false);
    expect_pose(to_first.align(get_views({grid(pose.dx_px, pose.dy_px, frame)}))[0].pose, pose, 0.02, 0);
  }
}

TEST_P(Alignment, FindsTheCentreOfARoundBeadWhateverTheAngle) {
  const BeadSimulator simulator({.width = 97, .height = 97, .threads = 1});
  const Match match = align_one(simulator.render({48, 48}, 0), simulator.render({55.3, 43.1}, 1), {.rotation = true});
  expect_pose(match.pose, {7.3, -4.9}, 0.03, 180);
}

TEST_P(Alignment, KeepsToTheLongestShiftAndTheLeastOverlap) {
  const Blobs smooth(3, 60, 110, 7);
  const Image reference = smooth.render(128, 128);
  for (const Pose& pose : {Pose{10, 0}, Pose{-10, 0}, Pose{0, 10}, Pose{0, -10}, Pose{-7, 7}}) {
    expect_pose(align_one(reference, smooth.render(128, 128, pose), {.max_shift_px = 10}).pose, pose, 0.02, 0);
  }
  const Match beyond = align_one(reference, smooth.render(128, 128, {14, 0}), {.max_shift_px = 10});
  EXPECT_EQ(beyond.status, MatchStatus::out_of_range);
  EXPECT_TRUE(std::isnan(beyond.pose.dx_px) && std::isnan(beyond.score) && beyond.reference == -1);

  const Image far = make_texture().render(128, 128, {70, 0});
  const Image near = make_texture().render(128, 128);
  EXPECT_FALSE(align_one(near, far, {.max_shift_px = 1000}).score > 0.5);
  expect_pose(align_one(near, far, {.max_shift_px = 1000, .min_overlap = 0.2}).pose, {70, 0}, 0.02, 0);
}

TEST_P(Alignment, GivesNoPoseForAnImageWithoutFeatures) {
  const Image reference = make_texture().render(64, 64);
  std::vector<Image> images{Image(reference.format()), reference, Image(reference.format())};
  std::ranges::fill(get_floats_of(images[0]), 3.3F);
  std::ranges::fill(get_floats_of(images[2]), NAN);
  Aligner turning = make_test_aligner({reference}, {.rotation = true});
  const std::vector<Match> matches = turning.align(get_views(images));
  ASSERT_EQ(matches.size(), 3);
  EXPECT_EQ(matches[0].status, MatchStatus::featureless);
  EXPECT_EQ(matches[1].status, MatchStatus::ok);
  EXPECT_EQ(matches[2].status, MatchStatus::featureless);
  EXPECT_TRUE(std::isnan(matches[2].pose.angle_deg));
  EXPECT_TRUE(turning.align({}).empty());
}

TEST_P(Alignment, NamesWhatIsWrong) {
  const Image good = make_texture().render(64, 48);
  const Image blank(good.format());
  const Image other = make_texture().render(48, 64);
  expect_error([&] { make_test_aligner({}); }, "no reference");
  expect_error([&] { make_test_aligner({good, blank}); }, "reference 1 is constant");
  expect_error([&] { make_test_aligner({good, other}); }, "reference 1 has 48 x 64");
  expect_error([&] { align_one(good, other); }, "image 0 has 48 x 64");
  expect_error([&] { make_test_aligner({good}, {}, blank.view()); }, "the mask is empty");
  expect_error([&] { make_test_aligner({good}, {}, other.view()); }, "the mask has 48 x 64");
  expect_error([&] { make_test_aligner({make_texture().render(7, 64)}); }, "each side must be 8");
  expect_error([&] { make_test_aligner({good}, {.max_shift_px = NAN}); }, "longest shift");
  expect_error([&] { make_test_aligner({good}, {.min_overlap = 0}); }, "overlap");
  expect_error([&] { make_test_aligner({good}, {.keep_best = 0}); }, "to keep");
  expect_error([&] { make_test_aligner({good}, {.search_binning = 3}); }, "power of two");
  expect_error([&] { make_test_aligner({good}, {.search_binning = 8}); }, "leaves too little");
}

TEST_P(Alignment, AnImageMatchesItselfAtAnySizeAndSettings) {
  RandomStream random(11);
  const auto below = [&](int end) { return static_cast<int>(random.get_bits() % end); };
  for (int trial = 0; trial < 24; ++trial) {
    Image image({8 + below(trial % 2 == 0 ? 12 : 120), 8 + below(trial % 3 == 0 ? 12 : 120), PixelType::f32});
    std::ranges::generate(get_floats_of(image), [&] { return static_cast<float>(random.draw_normal()); });
    const AlignSettings settings{below(2) == 0, below(2) == 0, std::array{0, 3, 500}[below(3)],
                                 random.draw_uniform(0.4, 1)};
    SCOPED_TRACE(fmt::format("trial {}: {} x {}", trial, image.format().width, image.format().height));
    expect_pose(align_one(image, image, settings).pose, {}, 0.02, 0.1);
  }
}

/// Noisy images of two kinds, and their references.
std::pair<std::vector<Image>, std::vector<Image>> make_two_kinds(int count) {
  const std::array kinds{Blobs(20, 300, 70, 2), Blobs(21, 300, 70, 2)};
  RandomStream random(12);
  std::vector<Image> images;
  images.reserve(count);
  for (int i = 0; i < count; ++i) {
    images.push_back(with_noise(kinds[i % 2].render(100, 96, make_random_pose(random, 20, true, true)), 2, random));
  }
  return {{kinds[0].render(100, 96), kinds[1].render(100, 96)}, images};
}

TEST(AlignmentOnTheCpu, DoesNotDependOnThreadsOrOtherImages) {
  const auto [references, images] = make_two_kinds(9);
  const AlignSettings settings{.rotation = true, .mirror = true};
  const auto together = Aligner(get_views(references), settings, {BackendKind::cpu, 0, 3}).align(get_views(images));
  Aligner single(get_views(references), settings, {BackendKind::cpu, 0, 1});
  for (int i = 8; i >= 0; --i) {
    const Match alone = single.align(get_views({images[i]}))[0];
    expect_pose(alone.pose, together[i].pose, 0, 0);
    EXPECT_EQ(alone.score, together[i].score);
  }
}

/// Under compute-sanitizer, set CUDA_MODULE_LOADING=EAGER: the tool deadlocks if cuFFT loads a module in one thread
/// while another launches.
class AlignmentOnAGpu : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};

TEST_F(AlignmentOnAGpu, AgreesWithTheCpuFromEitherMemoryOverManyBatches) {
  const auto [references, images] = make_two_kinds(16);
  const AlignSettings settings{.rotation = true, .mirror = true};
  const auto expected = Aligner(get_views(references), settings, {BackendKind::cpu}).align(get_views(images));
  std::vector<std::shared_ptr<const std::byte>> resident;
  resident.reserve(images.size());
  for (const Image& image : images) {
    resident.push_back(copy_to_device({image.view().data, image.format().bytes()}, 0));
  }
  std::vector<ImageView> views;
  views.reserve(1500);
  for (int i = 0; i < 1500; ++i) {
    views.push_back(i % 3 == 0 ? images[i % 16].view() : ImageView(images[0].format(), resident[i % 16].get()));
  }
  for (const Match& match : Aligner(get_views(references), settings, {BackendKind::cuda}).align(views)) {
    const Match& truth = expected[match.image % 16];
    ASSERT_EQ(match.reference, truth.reference);
    // A twentieth of what the noise gives.
    expect_pose(match.pose, truth.pose, 0.002, 0.004);
    ASSERT_NEAR(match.score, truth.score, 1e-3);
  }
}

}  // namespace
}  // namespace beadtrack
