#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace beadtrack {

inline constexpr int min_roi_px = 16;
inline constexpr int max_roi_px = 256;

enum class Method : std::uint8_t { fit, qi, qi_align, xcor, gauss, com };
inline constexpr std::array<std::string_view, 6> method_names{"fit", "qi", "qi-align", "xcor", "gauss", "com"};

enum class BackendKind : std::uint8_t { automatic, cpu, reference, cuda };
inline constexpr std::array<std::string_view, 4> backend_names{"auto", "cpu", "reference", "cuda"};

inline std::string_view get_name(Method method) { return method_names.at(static_cast<std::size_t>(method)); }
inline std::string_view get_name(BackendKind kind) { return backend_names.at(static_cast<std::size_t>(kind)); }

enum class WhenFull : std::uint8_t { wait, refuse };

/// What decides a result, besides the pixels, the tables, the calibration and the radial weights.
struct MethodSettings {
  int roi_px = 64;
  Method method = Method::fit;
  /// Raw values from here up are ignored. Zero recognises the full scale of 8 to 16-bit cameras by itself.
  float saturation_level = 0;
  int qi_iterations = 2;
  /// `com` ignores pixels within this many standard deviations of the mean.
  float com_threshold = 1;
  /// `gauss`: the spot's standard deviation. Zero takes the one that suits each image best.
  float gauss_sigma_px = 0;
  /// `xcor`: how many rows, or columns, are summed into a profile.
  int xcor_band_px = 32;
  /// Radial-profile z: remove the pull towards the table's planes.
  bool correct_z_bias = true;
};

struct TrackerSettings : MethodSettings {
  BackendKind backend = BackendKind::automatic;
  /// CPU threads; zero uses every core.
  int threads = 0;
  /// CUDA device numbers; empty uses every GPU. A number given twice makes two independent devices.
  std::vector<int> devices;
  /// The queue holds a frame from `submit` until its last result is fetched.
  int queue_capacity_frames = 256;
  WhenFull when_full = WhenFull::wait;
};

/// Which of the optional stages of core/frame_stages.h run.
struct FrameStageSettings {
  bool repair_pixels = false;
  bool align_frames = false;

  bool operator==(const FrameStageSettings&) const = default;
};

/// Every setting that core/setting_declarations.h declares.
struct TrackingSettings : TrackerSettings, FrameStageSettings {
  bool follow = true;  ///< whether the regions move with their beads
};

void validate_roi(int roi_px);
/// Throws an Error that names the field and its range.
void validate(const TrackerSettings& settings);

}  // namespace beadtrack
