#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/calibration.h"
#include "io/frame_source.h"

namespace beadtrack {

/// Recordings whose means give the pixel calibration. Any may be empty; `dark` excludes `offset`, and `flat` `gain`.
struct CalibrationFiles {
  std::filesystem::path dark;
  std::filesystem::path flat;
  std::filesystem::path offset;
  std::filesystem::path gain;
  float offset_factor = 1;
  float gain_factor = 1;
};

/// Null if no file is named. `raw_layout` applies to those that are raw, and `choice` to those that offer one.
std::shared_ptr<const PixelCalibration> load_calibration(const CalibrationFiles& files, const ImageFormat& frame,
                                                         std::string_view raw_layout = {},
                                                         const FrameChoice& choice = {});

/// Such as "dark: d.tif, flat: f.tif"; empty if no file is named.
std::string describe(const CalibrationFiles& files);

}  // namespace beadtrack
