#pragma once

#include <limits>
#include <memory>

#include "devices/motion/gcs_controller.h"
#include "devices/stage.h"

namespace beadtrack {

struct GcsStageSettings {
  std::optional<GcsAxis> axis{};  ///< needed if the controller has several
  /// The controller's position is offset + scale * ours.
  double scale = 1;
  double offset = 0;
  /// In our units. They can only narrow the controller's.
  TravelLimits limits{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  /// Switching a servo on may move the stage, so it is never done unasked.
  bool switch_servo_on = false;
};

/// The stage has a thread that asks for its position, since a controller sends nothing of its own accord.
std::shared_ptr<Stage> make_gcs_stage(Axis axis, std::shared_ptr<GcsController> controller,
                                      const GcsStageSettings& settings);

}  // namespace beadtrack
