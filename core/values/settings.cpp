#include "core/setting_declarations.h"

namespace beadtrack {

Setting get_setting(std::string_view name) {
  const TrackingSettings defaults;
  Setting found{};
  for_each_setting(defaults,
                   [&](const Setting& setting, const auto&) { found = setting.name == name ? setting : found; });
  return found;
}

void validate_roi(int roi_px) { require_range("roi_px", roi_px, min_roi_px, max_roi_px); }

void validate(const TrackerSettings& settings) {
  const auto validate_field = [](const Setting& setting, const auto& value) { validate(setting, value); };
  for_each_method_setting(settings, validate_field);
  for_each_hardware_setting(settings, validate_field);
  require_range("queue_capacity_frames", settings.queue_capacity_frames, 1, 10'000'000);
}

}  // namespace beadtrack
