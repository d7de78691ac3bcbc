#include "engine/track_to_file.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "core/setting_declarations.h"
#include "engine/replay/range_record.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

class Checksum {
 public:
  template <class Number>
  Checksum& add(const Number* values, std::size_t count) {
    if (count > 0) {
      sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(values), count * sizeof(Number));
    }
    return *this;
  }
  template <class... Numbers>
  void add_each(Numbers... values) {
    (add(&values, 1), ...);
  }
  [[nodiscard]] std::string get_text() const { return fmt::format("checksum {:08x}", sum_); }

 private:
  uLong sum_ = 0;
};

std::string make_fingerprint(const std::vector<Bead>& beads) {
  Checksum sum;
  for (const Bead& bead : beads) {
    sum.add_each(bead.id, bead.x_px, bead.y_px);
  }
  return fmt::format("{}, {}", beads.size(), sum.get_text());
}

std::string make_fingerprint(const LookupTables& tables) {
  Checksum sum;
  sum.add_each(tables.min_radius_px);
  for (const BeadTable& table : tables.beads) {
    if (table.is_usable()) {
      sum.add_each(table.bead.id, table.z_first_um, table.z_step_um, table.radial_step_px, table.noise_variance);
      sum.add(table.coefficients.data(), table.coefficients.size());
    }
  }
  return sum.get_text() + (tables.lender ? fmt::format(", lent by bead {}", *tables.lender) : "");
}

std::string make_fingerprint(const PixelCalibration& calibration) {
  const std::size_t pixels = static_cast<std::size_t>(calibration.get_width()) * calibration.get_height();
  return Checksum().add(calibration.get_offset(), pixels).add(calibration.get_gain(), pixels).get_text();
}

/// By content, since each machine may know the files by other names.
std::vector<std::string> list_provenance(FrameSource& source, const TraceDescription& description,
                                         const TrackingSetup& setup, const ReplaySettings& replay) {
  const PixelCalibration* calibration = setup.choose_calibration().calibration.get();
  const ImageFormat& format = source.format();
  const MethodSettings& method = description.settings;
  const std::vector<float>& weights = description.radial_weights;
  std::vector<std::string> lines;
  const auto add = [&](std::string_view name, const auto& value) {
    lines.push_back(fmt::format("{}: {}", name, value));
  };
  add("beadtrack version", BEADTRACK_VERSION);
  add("recording", fmt::format("{} frames of {} x {} {}", source.get_frame_count(), format.width, format.height,
                               get_name(format.type)));
  add("first frame", Checksum().add(source.read(0).data(), format.bytes()).get_text());
  add("roi_px", method.roi_px);
  add("lookup tables", description.tables != nullptr ? make_fingerprint(*description.tables) : "none");
  add("beads", make_fingerprint(description.beads));
  add("calibration", calibration != nullptr ? make_fingerprint(*calibration) : "none");
  add("radial weights", weights.empty() ? "none" : Checksum().add(weights.data(), weights.size()).get_text());
  const auto add_setting = [&]<class Value>(const Setting& setting, const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      add(setting.name, get_name(value));
    } else if (setting.name != std::string_view("roi_px")) {  // which is above
      add(setting.name, value);
    }
  };
  for_each_method_setting(method, add_setting);
  for_each_stage_setting(description.stages, add_setting);
  add("follow", setup.follow);
  add("fps", replay.frame_rate_hz ? fmt::format("{}", *replay.frame_rate_hz) : "not given");
  add("exposure_s", description.exposure_s);
  add("nm_per_px",
      description.pixel ? fmt::format("{}, {}", description.pixel->x_nm, description.pixel->y_nm) : "unknown");
  return lines;
}

std::optional<PixelSize> get_pixel_size(const FrameSource& source, std::optional<double> nm_per_px) {
  if (nm_per_px) {
    require_range("nm_per_px", *nm_per_px, 1, 1e6);
    return PixelSize{*nm_per_px, *nm_per_px};
  }
  const PixelSize stated{1000 * source.get_geometry().pixel_x_um, 1000 * source.get_geometry().pixel_y_um};
  return stated.x_nm > 0 && stated.y_nm > 0 ? std::optional(stated) : std::nullopt;
}

}  // namespace

FrameRange get_part_range(const FrameSource& source, const FrameRange& whole, std::int64_t index, std::int64_t parts) {
  const auto frames = static_cast<std::int64_t>(whole.count_frames_in(source));
  if (parts < 1 || parts > frames) {
    throw Error("{} frames cannot be cut into {} parts", frames, parts);
  }
  if (index < 0 || index >= parts) {
    throw Error("there is no part {}; the {} parts count from 0 to {}", index, parts, parts - 1);
  }
  const auto start = [&](std::int64_t part) {
    return whole.first + static_cast<std::uint64_t>(frames / parts * part + std::min(part, frames % parts));
  };
  return {start(index), start(index + 1)};
}

ReplaySummary track_to_file(FrameSource& source, const TrackerSettings& tracker, const TrackingSetup& setup,
                            const ReplaySettings& settings, OutputFile file, const TraceMetadata& metadata) {
  const std::optional<PixelSize> pixel = get_pixel_size(source, metadata.nm_per_px);
  ReplaySettings with_pixel_size = settings;
  with_pixel_size.nm_per_px = metadata.nm_per_px;
  Replay replay(source, tracker, setup, with_pixel_size);
  const TraceDescription description{.beads = setup.beads,
                                     .settings = static_cast<const MethodSettings&>(tracker),
                                     .source = source.get_path().string(),
                                     .backend = replay.get_backend(),
                                     .calibration = setup.choose_calibration().description,
                                     .command = metadata.command,
                                     .radial_weights = setup.radial_weights,
                                     .tables = setup.tables,
                                     .stages = setup.stages.get_settings(),
                                     .exposure_s = metadata.exposure_s,
                                     .pixel = pixel};
  const auto sink = make_trace_sink(std::move(file), description);
  ReplaySummary summary = replay.run(*sink);
  if (const auto* hdf5 = dynamic_cast<const Hdf5TraceSink*>(sink.get())) {
    write_range_record(hdf5->get_root(), {.first = settings.frames.first,
                                          .end = settings.frames.first + summary.frames,
                                          .recording_frames = source.get_frame_count(),
                                          .made_with = list_provenance(source, description, setup, settings),
                                          .entry = summary.entry,
                                          .exit = summary.exit});
  }
  sink->close();
  return summary;
}

}  // namespace beadtrack
