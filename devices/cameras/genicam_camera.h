#pragma once

#include <memory>
#include <string>

#include "devices/camera.h"
#include "devices/cameras/stamped_counter.h"

struct _ArvDevice;  // NOLINT(readability-identifier-naming): Aravis's name

namespace beadtrack {

struct GenicamSettings {
  StampedCounter counter{};  ///< gives the ids, in place of the transport's
  int buffer_frames = 0;     ///< zero keeps a second's worth, within 512 MB
  int pipeline_frames = 3;   ///< how many frames the camera may hold, between exposing and sending them
};

/// `id` is Aravis's name for a camera, its address, or "first"; these search the network and USB. "fake" is Aravis's
/// test camera within this process, and searches nothing. Throws if this build has no Aravis.
std::shared_ptr<Camera> open_genicam_camera(const std::string& id, const GenicamSettings& settings = {});
/// For a device that the caller has opened, and may have set up further. Takes a reference of its own.
std::shared_ptr<Camera> make_genicam_camera(_ArvDevice* device, const GenicamSettings& settings = {});

}  // namespace beadtrack
