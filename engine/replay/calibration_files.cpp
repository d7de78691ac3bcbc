#include "engine/calibration_files.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/error.h"

namespace beadtrack {
namespace {

/// The recording's channel and position apply only where the file has several.
std::unique_ptr<FrameSource> open_calibration(const std::filesystem::path& path, std::string_view raw_layout,
                                              FrameChoice offered) {
  for (FrameChoice choice;;) {
    try {
      return open_frames(path, raw_layout, choice);
    } catch (const AmbiguousSourceError& question) {
      const auto axis =
          question.get_axis() == AmbiguousSourceError::Axis::channel ? &FrameChoice::channel : &FrameChoice::position;
      if (!(offered.*axis)) {
        throw;
      }
      choice.*axis = std::exchange(offered.*axis, std::nullopt);
    }
  }
}

std::vector<float> read_mean(const std::filesystem::path& path, const ImageFormat& frame, std::string_view raw_layout,
                             const FrameChoice& choice) {
  if (path.empty()) {
    return {};
  }
  const auto source = open_calibration(path, raw_layout, choice);
  const ImageFormat& format = source->format();
  if (format.width != frame.width || format.height != frame.height) {
    throw Error("{}: it is {}x{} px, but the frames to calibrate are {}x{}", path.string(), format.width, format.height,
                frame.width, frame.height);
  }
  return compute_mean_frame(*source);
}

std::vector<float> negate_values(std::vector<float> values) {
  std::transform(values.begin(), values.end(), values.begin(), std::negate<>());
  return values;
}

void check_combination(const CalibrationFiles& files) {
  if (!files.dark.empty() && !files.offset.empty()) {
    throw Error("dark and offset both set the pixels' offset; give only one");
  }
  if (!files.flat.empty() && !files.gain.empty()) {
    throw Error("flat and gain both set the pixels' gain; give only one");
  }
  if (files.offset_factor != 1 && files.dark.empty() && files.offset.empty()) {
    throw Error("an offset factor needs a dark or offset image to scale");
  }
  if (files.gain_factor != 1 && files.flat.empty() && files.gain.empty()) {
    throw Error("a gain factor needs a flat or gain image to scale");
  }
}

}  // namespace

std::shared_ptr<const PixelCalibration> load_calibration(const CalibrationFiles& files, const ImageFormat& frame,
                                                         std::string_view raw_layout, const FrameChoice& choice) {
  check_combination(files);
  const std::string names = describe(files);
  if (names.empty()) {
    return nullptr;
  }
  const auto mean_of = [&](const std::filesystem::path& path) { return read_mean(path, frame, raw_layout, choice); };
  std::vector<float> dark = files.dark.empty() ? negate_values(mean_of(files.offset)) : mean_of(files.dark);
  const std::vector<float> flat = mean_of(files.flat);
  const std::vector<float> gain = mean_of(files.gain);
  try {
    if (gain.empty() && (!flat.empty() || !files.dark.empty())) {
      return std::make_shared<PixelCalibration>(PixelCalibration::from_dark_and_flat(
          frame.width, frame.height, dark, flat, files.offset_factor, files.gain_factor));
    }
    return std::make_shared<PixelCalibration>(frame.width, frame.height, negate_values(std::move(dark)), gain,
                                              files.offset_factor, files.gain_factor);
  } catch (const Error& error) {
    throw Error("{}: {}", names, error.what());
  }
}

std::string describe(const CalibrationFiles& files) {
  std::string text;
  const auto add = [&](std::string_view role, const std::filesystem::path& path, float factor) {
    if (!path.empty()) {
      text += fmt::format("{}{}: {}{}", text.empty() ? "" : ", ", role, path.string(),
                          factor == 1 ? "" : fmt::format(" (factor {})", factor));
    }
  };
  add("dark", files.dark, files.offset_factor);
  add("offset", files.offset, files.offset_factor);
  add("flat", files.flat, files.gain_factor);
  add("gain", files.gain, files.gain_factor);
  return text;
}

}  // namespace beadtrack
