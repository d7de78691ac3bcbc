#include "devices/simulated_experiment.h"

#include <gmock/gmock.h>

#include "core/error.h"

namespace beadtrack {
namespace {

TEST(SimulatedExperiment, TheFrameHoldsTheDriftAndTheStackCoversTheMovie) {
  const SimulatedExperiment experiment({.beads = 5,
                                        .z_first_um = 9,
                                        .z_last_um = 4,
                                        .frames = 200,
                                        .jitter_px = 0,
                                        .drift_x_px = -1,
                                        .drift_y_px = 0.3});
  const ImageFormat format = experiment.get_simulator().format();
  for (int frame = 0; frame < 200; ++frame) {
    for (const SimulatedBead& bead : experiment.make_movie_beads(frame)) {
      ASSERT_GT(std::min({bead.x_px, bead.y_px, format.width - bead.x_px, format.height - bead.y_px}), 32);
      ASSERT_NEAR(bead.z_um, 6.5, 2.001);
    }
  }
  EXPECT_EQ(experiment.make_stack_beads(experiment.get_stack_frames() - 1).back().z_um, 4);
}

TEST(SimulatedExperiment, InterpolatedBoundsMatchExactOnes) {
  SimulatedExperiment experiment({.beads = 1});
  for (int frame = 0; frame < 200; frame += 23) {
    const SimulatedBead bead = experiment.make_movie_beads(frame).front();
    const PrecisionBound exact = experiment.get_simulator().compute_bound(bead, 64);
    EXPECT_NEAR(experiment.compute_bound(0, bead.z_um).x_px / exact.x_px, 1, 0.01);
    EXPECT_NEAR(experiment.compute_bound(0, bead.z_um).z_um / exact.z_um, 1, 0.01);
  }
}

TEST(SimulatedExperiment, RefusesAFrameTooSmallForTheBeads) {
  EXPECT_THAT([] { SimulatedExperiment({.simulator = {.width = 100, .height = 100}}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("need a width of")));
}

}  // namespace
}  // namespace beadtrack
