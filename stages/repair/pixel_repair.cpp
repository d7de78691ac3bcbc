#include "stages/align/pixel_repair.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "stages/compute/staged.h"
#include "stages/repair/repair_kernels.h"

namespace beadtrack {
namespace {

void validate_image(const StillImageFormat& format, const void* pixels) {
  validate(ImageView(format.plane, pixels));
  if (format.channels != 1 && format.channels != 3) {
    throw Error("the image has {} channels; it must have 1 or 3", format.channels);
  }
  if (reinterpret_cast<std::uintptr_t>(pixels) % get_bytes_per_pixel(format.plane.type) != 0) {
    throw Error("the image's address is not a multiple of its samples' size");
  }
}

/// `repaired` is `pixels`, or null to leave them.
RepairReport run_repair(Compute& compute, const StillImageFormat& format, const void* pixels, void* repaired,
                        const RepairSettings& settings, std::uint8_t* flags) {
  validate(settings);
  validate_image(format, pixels);
  const Staged image(compute, static_cast<const std::byte*>(pixels), format.get_byte_count());
  const Buffer<std::uint8_t> own_flags(compute, flags == nullptr ? format.plane.pixel_count() : 0);
  const Staged marks(compute, flags == nullptr ? own_flags.data() : flags, format.plane.pixel_count());
  const RepairReport report = on_backend(compute, [&](auto side) {
    return flag_and_replace(side, compute, format, const_cast<std::byte*>(image.data()), settings, marks.data(),
                            repaired != nullptr);
  });
  if (repaired != nullptr && report.repaired > 0) {
    compute.copy(repaired, image.data(), format.get_byte_count());
  }
  marks.deliver();
  compute.wait();
  return report;
}

}  // namespace

void validate(const RepairSettings& settings) {
  const int minimum = settings.threshold ? 0 : 1;
  if (settings.radius_px < minimum || settings.radius_px > max_repair_radius_px) {
    throw Error("the radius is {}; it must be {} to {} px", settings.radius_px, minimum, max_repair_radius_px);
  }
  if (std::isnan(settings.threshold.value_or(0))) {
    throw Error("threshold is NaN; it must be a number");
  }
}

RepairReport find_contaminated_pixels(Compute& compute, const StillImageFormat& format, const void* pixels,
                                      std::uint8_t* flags, const RepairSettings& settings) {
  return run_repair(compute, format, pixels, nullptr, settings, flags);
}

RepairReport repair_pixels(Compute& compute, const StillImageFormat& format, void* pixels,
                           const RepairSettings& settings, std::uint8_t* flags) {
  return run_repair(compute, format, pixels, pixels, settings, flags);
}

double mean_squared_error(Compute& compute, const StillImageFormat& format, const void* first, const void* second,
                          int border_px) {
  validate_image(format, first);
  validate_image(format, second);
  const auto [width, height, type] = format.plane;
  if (border_px < 0 || border_px > (std::min(width, height) - 1) / 2) {
    throw Error("a border of {} px leaves no interior in {} x {} pixels", border_px, width, height);
  }
  const Staged a(compute, static_cast<const std::byte*>(first), format.get_byte_count());
  const Staged b(compute, static_cast<const std::byte*>(second), format.get_byte_count());
  const double total = on_backend(
      compute, [&](auto side) { return sum_squared_error(side, compute, format, a.data(), b.data(), border_px); });
  return total / (static_cast<double>(width - 2 * border_px) * (height - 2 * border_px) * format.channels);
}

}  // namespace beadtrack
