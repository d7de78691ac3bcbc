#pragma once

// The one declaration of each setting of core/settings.h. Validation, the command line, settings files, the live view,
// Python, HDF5 attributes and the journal iterate over it.

#include <span>

#include "core/require_range.h"
#include "core/settings.h"

namespace beadtrack {

struct Setting {
  const char* name;    ///< in files and in Python
  const char* option;  ///< on the command line; one that starts with --no- clears the setting
  const char* label;   ///< in the live view
  const char* help;
  double min = 0;  ///< of a number, or of the length of a list
  double max = 1;
  bool zero_is_automatic = false;  ///< 0 is valid below `min`
};

inline std::span<const std::string_view> get_choices(Method /*type*/) { return method_names; }
inline std::span<const std::string_view> get_choices(BackendKind /*type*/) { return backend_names; }

// Each calls `visit(const Setting&, field)` for the fields of a settings struct, which may be const.

/// A journal's header stores these in this order, so a new one needs a new journal version.
void for_each_method_setting(auto& settings, const auto& visit) {
  visit(Setting{"roi_px", "--roi", "ROI", "Side of each bead's region, 16 to 256 px", min_roi_px, max_roi_px},
        settings.roi_px);
  visit(Setting{"method", "--method", "Method", "How beads are located"}, settings.method);
  visit(Setting{"saturation_level", "--saturation-level", "Saturation",
                "Ignore raw values from here up; 0 detects the camera's full scale", 0, 1e30},
        settings.saturation_level);
  visit(Setting{"qi_iterations", "--qi-iterations", "QI iterations", "qi, qi-align: number of iterations", 1, 20},
        settings.qi_iterations);
  visit(Setting{"com_threshold", "--com-threshold", "COM threshold",
                "com: ignore pixels within this many sigmas of the mean", 0, 10},
        settings.com_threshold);
  visit(Setting{"gauss_sigma_px", "--gauss-sigma-px", "Gauss sigma",
                "gauss: the spot's standard deviation in px; 0 estimates it", 0.5, 64, true},
        settings.gauss_sigma_px);
  visit(Setting{"xcor_band_px", "--xcor-band-px", "XCor band", "xcor: rows, or columns, summed into a profile", 1,
                max_roi_px},
        settings.xcor_band_px);
  visit(Setting{"correct_z_bias", "--no-z-bias-correction", "Correct z bias",
                "remove the bias of z towards the table's planes (all methods but fit)"},
        settings.correct_z_bias);
}

void for_each_stage_setting(auto& settings, const auto& visit) {
  visit(Setting{"repair_pixels", "--repair-pixels", "Repair hot pixels",
                "Replace hot and dead pixels by the mean of their neighbours"},
        settings.repair_pixels);
  visit(Setting{"align_frames", "--align-frames", "Align frames",
                "Record the sample's shift, and move the regions after a stage jump"},
        settings.align_frames);
}

void for_each_hardware_setting(auto& settings, const auto& visit) {
  visit(Setting{"backend", "--backend", "Backend", "The processor that tracks"}, settings.backend);
  visit(Setting{"devices", "--devices", "GPUs", "CUDA device numbers [all]", 0, 64}, settings.devices);
  visit(Setting{"threads", "--threads", "Threads", "CPU threads; 0 uses every core", 0, 1024}, settings.threads);
}

/// Of a TrackingSettings.
void for_each_setting(auto& settings, const auto& visit) {
  for_each_method_setting(settings, visit);
  visit(Setting{"follow", "--no-follow", "Follow beads", "move the regions with their beads"}, settings.follow);
  for_each_stage_setting(settings, visit);
  for_each_hardware_setting(settings, visit);
}

/// By its name, which must be declared above.
Setting get_setting(std::string_view name);

/// Throws an Error that names the setting, the value and the range.
template <class Value>
void validate(const Setting& setting, const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    require_range(setting.name, static_cast<int>(value), 0, static_cast<double>(get_choices(value).size() - 1));
  } else if constexpr (!std::is_arithmetic_v<Value>) {
    require_range(fmt::format("the number of {}", setting.name), value.size(), setting.min, setting.max);
  } else if (value != 0 || !setting.zero_is_automatic) {
    require_range(setting.name, value, setting.min, setting.max);
  }
}

}  // namespace beadtrack
