#include "stages/align/warp.h"

#include "tests/core/queue/support.h"
#include "tests/stages/align/patterns.h"

namespace beadtrack {
namespace {

/// Over the middle 24 x 24 of 64 x 56 pixels.
double get_max_interior_error(Image a, Image b) {
  double worst = 0;
  for (int y = 16; y < 40; ++y) {
    for (int x = 20; x < 44; ++x) {
      worst = std::max<double>(worst, std::abs(get_floats_of(a)[y * 64 + x] - get_floats_of(b)[y * 64 + x]));
    }
  }
  return worst;
}

TEST(Warp, CarriesAReferenceOntoItsImageAndBack) {
  const Blobs blobs(1, 60, 50, 4);
  RandomStream random(1);
  for (int trial = 0; trial < 10; ++trial) {
    const Pose pose = make_random_pose(random, 8, true, true);
    // Bilinear sampling misses by up to a quarter of the curvature.
    EXPECT_LT(get_max_interior_error(warp(blobs.render(64, 56).view(), pose), blobs.render(64, 56, pose)), 0.04);
    EXPECT_LT(get_max_interior_error(unwarp(blobs.render(64, 56, pose).view(), pose), blobs.render(64, 56)), 0.04);
  }
}

TEST(Warp, ReflectsBordersAndRoundsIntegers) {
  const std::array<std::uint8_t, 4> row{10, 20, 31, 255};
  const ImageView image({4, 1, PixelType::u8}, row.data());
  EXPECT_THAT(to_floats(warp(image, {2, 0}).view()), testing::ElementsAre(20, 10, 10, 20));
  EXPECT_THAT(to_floats(warp(image, {-0.5, 7}).view()), testing::ElementsAre(15, 26, 143, 255));
  EXPECT_THAT(to_floats(warp(image, {0, 0, 180}).view()), testing::ElementsAre(255, 31, 20, 10));
  EXPECT_THAT(to_floats(unwarp(image, {-801, 0, 0, true}).view()), testing::ElementsAre(31, 20, 10, 10));
  expect_error([&] { warp(image, {NAN, 0}); }, "not finite");
}

TEST(ClassAverages, AverageAwayTheNoise) {
  const Blobs blobs(1, 60, 50, 4);
  RandomStream random(2);
  std::vector<Image> images;
  std::vector<Match> matches;
  for (std::size_t i = 0; i < 100; ++i) {
    matches.push_back({i, 1, make_random_pose(random, 8, true, true), 0.7});
    images.push_back(with_noise(blobs.render(64, 56, matches.back().pose), 1, random));
  }
  ClassAverages averages(2, 64, 56);
  averages.add(get_views(images), matches);
  EXPECT_EQ(averages.get_members(1), 100);
  EXPECT_LT(get_max_interior_error(averages.get_average(1), blobs.render(64, 56)),
            0.12 * get_max_interior_error(unwarp(images[0].view(), matches[0].pose), blobs.render(64, 56)) + 0.04);
  EXPECT_EQ(averages.get_members(0), 0);
  EXPECT_THAT(to_floats(averages.get_average(0).view()), testing::Each(testing::IsNan()));
}

TEST(ClassAverages, WeighByScoreWhereAnImageReaches) {
  const std::array<float, 9> pixels{1, 1, NAN, 4, 4, 4, 100, 100, 100};
  const ImageFormat format{3, 1, PixelType::f32};
  const std::array<ImageView, 3> images{{{format, &pixels[0]}, {format, &pixels[3]}, {format, &pixels[6]}}};
  ClassAverages averages(1, 3, 1);
  averages.add(images, std::array<Match, 3>{{{0, 0, {}, 1}, {1, 0, {-1, 0}, 0.5}, {2, 0, {}, -0.2}}});
  EXPECT_THAT(to_floats(averages.get_average(0).view()), testing::ElementsAre(1, 2, 4));
  expect_error([&] { averages.add(images, std::array{Match{3, 0, {}, 1}}); }, "image 3");
}

}  // namespace
}  // namespace beadtrack
