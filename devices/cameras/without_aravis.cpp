#include "core/error.h"
#include "devices/cameras/genicam_camera.h"

namespace beadtrack {

std::shared_ptr<Camera> open_genicam_camera(const std::string& /*id*/, const GenicamSettings& settings) {
  return make_genicam_camera(nullptr, settings);
}

std::shared_ptr<Camera> make_genicam_camera(_ArvDevice* /*device*/, const GenicamSettings& /*settings*/) {
  throw Error("this build of beadtrack has no GenICam cameras; install Aravis and build it again");
}

}  // namespace beadtrack
