#pragma once

#include "gui/model/gui_controller.h"

namespace beadtrack {

/// For how long the directory's disk can take a recording of this many beads, leaving the space that its conversion to
/// HDF5 needs. NaN if that is not known. It may wait for the disk.
double get_disk_time_left_s(const ControllerState& state, std::size_t beads);

}  // namespace beadtrack
