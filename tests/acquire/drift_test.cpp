#include "acquire/drift.h"

#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <random>

namespace beadtrack {
namespace {

using testing::ElementsAre;

constexpr float sigma_px = 0.01;
/// Five standard deviations of one bead: above the noise of any mean of them, origins included.
constexpr double tolerance_px = 5 * sigma_px;

/// Stuck beads on a sample that drifts by 0.01 px a frame.
class DriftTest : public testing::Test {
 protected:
  /// `disturb` changes the result of bead 0. Returns the error of each frame's drift.
  std::vector<double> get_errors_px(int beads, int frames, const std::function<void(int, Result&)>& disturb) {
    std::vector<std::int32_t> ids(beads);
    std::iota(ids.begin(), ids.end(), 0);
    estimator.set_references(ids);
    std::mt19937 random(1);
    std::normal_distribution<double> noise(0, sigma_px);
    std::vector<double> errors;
    for (int frame = 0; frame < frames; ++frame) {
      std::vector<Result> results;
      results.reserve(ids.size());
      for (const std::int32_t id : ids) {
        results.push_back({.x_px = 50 * id + 0.01 * frame + noise(random),
                           .y_px = noise(random),
                           .z_um = 5,
                           .sigma_x_px = sigma_px,
                           .sigma_y_px = sigma_px,
                           .bead = id,
                           .status = Status::ok});
      }
      disturb(frame, results[0]);
      errors.push_back(estimator.update(results, loose).x_px - 0.01 * frame);
    }
    return errors;
  }

  DriftEstimator estimator;
  std::vector<std::int32_t> loose;
};

TEST_F(DriftTest, AReferenceThatComesLooseIsDroppedWithoutATrace) {
  for (const int beads : {2, 3, 4, 10}) {
    estimator = {};
    loose.clear();
    const auto errors = get_errors_px(
        beads, 600, [](int frame, Result& result) { result.x_px += frame < 300 ? 0 : 2 + std::sin(frame); });
    EXPECT_THAT(errors, testing::Each(testing::DoubleNear(0, tolerance_px))) << beads;
    EXPECT_THAT(loose, ElementsAre(0)) << beads;
  }
}

TEST_F(DriftTest, AReferenceThatCreepsAwayIsDroppedWithoutAStep) {
  const auto errors = get_errors_px(4, 3000, [](int frame, Result& result) { result.x_px += 0.001 * frame; });
  EXPECT_THAT(loose, ElementsAre(0));
  for (std::size_t i = 1; i < errors.size(); ++i) {
    ASSERT_NEAR(errors[i], errors[i - 1], tolerance_px) << i;
  }
}

TEST_F(DriftTest, AReferenceThatIsLostForAWhileReturns) {
  const auto errors = get_errors_px(
      3, 600, [](int frame, Result& result) { result.status = frame / 200 == 1 ? Status::lost : Status::ok; });
  EXPECT_THAT(errors, testing::Each(testing::DoubleNear(0, tolerance_px)));
  EXPECT_THAT(estimator.get_references(), ElementsAre(0, 1, 2));
}

TEST_F(DriftTest, IsUnknownWithoutAReferenceInSight) {
  const auto errors =
      get_errors_px(1, 3, [](int frame, Result& result) { result.status = frame == 1 ? Status::lost : Status::ok; });
  EXPECT_THAT(errors, ElementsAre(0, testing::IsNan(), testing::DoubleNear(0, 2 * tolerance_px)));
}

TEST(StuckBeads, DoNotIncludeShortTautTethers) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::normal_distribution<double> noise(0, 0.004);
    std::vector<std::vector<Result>> frames(64);
    for (std::vector<Result>& results : frames) {
      for (std::int32_t bead = 0; bead < 9; ++bead) {
        // A 100 nm tether at 20 pN, blurred over 4 ms.
        results.push_back({.x_px = noise(random) * (bead < 4 ? 1 : 2),
                           .y_px = noise(random) * (bead < 4 ? 1 : 4),
                           .sigma_x_px = 0.004F,
                           .bead = bead,
                           .status = Status::ok});
      }
    }
    EXPECT_THAT(find_stuck_beads(frames), testing::UnorderedElementsAre(0, 1, 2, 3)) << seed;
  }
}

}  // namespace
}  // namespace beadtrack
