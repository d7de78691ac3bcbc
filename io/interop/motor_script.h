#pragma once

#include <string_view>

#include "io/interop/beadtracker_settings.h"

namespace beadtrack {

/// Whether the first statement, after any sections, is BeadTracker's and could not be in a protocol of ours.
bool looks_like_motor_script(std::string_view text);

/// From BeadTracker's script to a protocol. An Error starts with "line N", if a line is at fault.
Translation to_protocol(std::string_view script);

/// The same from a file: a script, or the XML settings that hold one.
Translation read_motor_script(const std::filesystem::path& path);

}  // namespace beadtrack
