#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/lookup_table.h"
#include "core/settings.h"

namespace beadtrack {

/// What we can use of BeadTracker's XML. The numbers that are there are in their ranges.
struct BeadTrackerSettings {
  std::optional<int> roi_px{};
  std::optional<double> pixel_nm{};
  std::optional<double> fps{};
  std::optional<double> exposure_s{};

  std::optional<int> planes{};
  std::optional<int> frames_per_plane{};
  std::optional<double> z_start_um{};
  std::optional<double> z_step_um{};
  std::optional<double> z_scale{};
  std::optional<double> min_radius_px{};
  std::optional<double> radii_per_px{};
  std::optional<double> coverage{};  ///< the largest radius, over half the region

  std::optional<Method> method{};
  std::optional<int> qi_iterations{};
  bool uses_calibration = false;
  std::vector<Bead> beads{};
  std::string script{};

  /// As QTrk rounds it.
  [[nodiscard]] double get_max_radius_px(int roi) const { return std::floor(roi / 2.0) * coverage.value_or(1); }
};

BeadTrackerSettings read_beadtracker_settings(const std::filesystem::path& path);

/// Text in one of our formats, and what the user should know of it.
struct Translation {
  std::string text;
  std::vector<std::string> warnings;
};

/// A settings file for `--config`.
Translation to_toml(const BeadTrackerSettings& settings);

}  // namespace beadtrack
