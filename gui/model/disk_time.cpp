#include "gui/model/disk_time.h"

namespace beadtrack {
namespace {

// As the journal stores them, rounded up.
constexpr double journal_bytes_per_frame = 100;
constexpr double journal_bytes_per_result = 46;

}  // namespace

double get_disk_time_left_s(const ControllerState& state, std::size_t beads) {
  std::error_code error;
  std::filesystem::path directory = std::filesystem::absolute(
      state.recording_path.empty() ? state.recording_options.directory : state.recording_path.parent_path(), error);
  while (directory.has_relative_path() && !std::filesystem::exists(directory, error)) {
    directory = directory.parent_path();
  }
  const std::filesystem::space_info space = std::filesystem::space(directory, error);
  if (error || beads == 0) {
    return not_measured;
  }
  const std::uintmax_t written = std::filesystem::file_size(state.recording_path, error);
  const double free_bytes = static_cast<double>(space.available) - static_cast<double>(error ? 0 : written);

  const auto count = static_cast<double>(beads);
  const double traces = journal_bytes_per_frame + journal_bytes_per_result * count;
  const int roi_px = state.config.tracker.roi_px;
  const double pixels = traces + count * roi_px * roi_px * get_bytes_per_pixel(state.camera.format.type);
  const double bytes_per_frame = 2 * traces + (state.recording_options.save_pixels ? pixels : 0);
  return std::max(free_bytes, 0.0) / (bytes_per_frame * state.camera.rate_hz);
}

}  // namespace beadtrack
