// The calls on a tracker, but for those about tables.

#include <algorithm>

#include "bindings/c/tracker_handle.h"
#include "core/setting_declarations.h"
#include "engine/bead_finder.h"

using namespace beadtrack;
using namespace beadtrack::capi;

namespace {

constexpr std::int32_t default_submit_timeout_ms = 2000;
constexpr std::int32_t max_radial_weights = 100'000;
/// A file's marks are all stored as wide as the longest.
constexpr std::size_t max_mark_bytes = 1000;

struct Buffer final : Resource {
  explicit Buffer(std::shared_ptr<void> memory) : owner(std::move(memory)) {}
  std::shared_ptr<void> owner;
};

/// Calls `visit(name, field of bt_settings, field of TrackerSettings)` for the fields that both have.
void for_each_shared_field(auto& c, auto& cpp, const auto& visit) {
#define BT_VISIT(field) visit(#field, c.field, cpp.field)
  BT_VISIT(roi_px);
  BT_VISIT(method);
  BT_VISIT(backend);
  BT_VISIT(threads);
  BT_VISIT(queue_capacity_frames);
  BT_VISIT(saturation_level);
  BT_VISIT(qi_iterations);
  BT_VISIT(com_threshold);
  BT_VISIT(gauss_sigma_px);
  BT_VISIT(xcor_band_px);
  BT_VISIT(correct_z_bias);
#undef BT_VISIT
}

TrackerSettings to_tracker_settings(const bt_settings& input, std::span<const std::int32_t> gpus) {
  to_flag(input.follow_beads, "follow_beads");
  to_flag(input.keep_results, "keep_results");
  require_range("find_min_strength", input.find_min_strength, 0, 100);
  require_range("find_min_roundness", input.find_min_roundness, 0, 1);
  TrackerSettings settings;
  settings.devices.assign(gpus.begin(), gpus.end());
  for_each_shared_field(input, settings, []<class Value>(const char* name, auto value, Value& field) {
    if constexpr (std::is_enum_v<Value>) {
      field = to_constant<Value>(value, get_choices(field).size(), name);
    } else if constexpr (std::is_same_v<Value, bool>) {
      field = to_flag(value, name);
    } else {
      field = value;
    }
  });
  return settings;
}

bt_result to_c_result(const Result& r) {
  return {r.frame,
          r.time_s,
          r.x_px,
          r.y_px,
          r.z_um,
          r.sigma_x_px,
          r.sigma_y_px,
          r.sigma_z_um,
          r.residual,
          r.bead,
          static_cast<std::int32_t>(r.status)};
}

void write_flat(const Result& result, double* row) {
  row[BT_FLAT_FRAME] = static_cast<double>(result.frame);
  row[BT_FLAT_TIME_S] = result.time_s;
  row[BT_FLAT_X_PX] = result.x_px;
  row[BT_FLAT_Y_PX] = result.y_px;
  row[BT_FLAT_Z_UM] = result.z_um;
  row[BT_FLAT_SIGMA_X_PX] = result.sigma_x_px;
  row[BT_FLAT_SIGMA_Y_PX] = result.sigma_y_px;
  row[BT_FLAT_SIGMA_Z_UM] = result.sigma_z_um;
  row[BT_FLAT_RESIDUAL] = result.residual;
  row[BT_FLAT_BEAD] = result.bead;
  row[BT_FLAT_STATUS] = static_cast<int>(result.status);
}

std::size_t get_buffer_size(std::int64_t bytes) {
  if (bytes < 1 || static_cast<std::uint64_t>(bytes) > PTRDIFF_MAX) {
    throw CodedError(BT_ERROR_ARGUMENT, "a buffer cannot have {} bytes", bytes);
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

int32_t bt_default_settings(bt_settings* settings, int32_t settings_bytes) {
  return guarded(__func__, 0, [&] {
    const TrackerSettings tracker;
    const FinderSettings finder;
    bt_settings& defaults = required(settings, settings_bytes, "settings");
    for_each_shared_field(defaults, tracker, []<class Value>(const char*, Value& field, auto value) {
      field = static_cast<Value>(value);
    });
    defaults.submit_timeout_ms = default_submit_timeout_ms;
    defaults.follow_beads = defaults.keep_results = 1;
    defaults.find_min_strength = static_cast<float>(finder.min_strength);
    defaults.find_min_roundness = static_cast<float>(finder.min_roundness);
  });
}

int32_t bt_create_tracker(const bt_settings* settings, int32_t settings_bytes, const int32_t* gpus, int32_t gpu_count,
                          bt_handle* tracker) {
  return guarded(__func__, 0, [&] {
    required(tracker, "tracker") = 0;
    const bt_settings input = required(settings, settings_bytes, "settings");
    *tracker = add_handle(
        std::make_shared<TrackerHandle>(input, to_tracker_settings(input, to_span(gpus, gpu_count, "gpus"))));
  });
}

int32_t bt_get_settings(bt_handle tracker, bt_settings* settings, int32_t settings_bytes) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(settings, settings_bytes, "settings") = handle.get_c_settings();
  });
}

int32_t bt_backend_text(bt_handle tracker, char* text, int32_t text_bytes) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    copy_text(handle.get_backend(), to_text_buffer(text, text_bytes));
  });
}

int32_t bt_take_notices(bt_handle tracker, char* text, int32_t text_bytes) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const std::span buffer = to_text_buffer(text, text_bytes);
    std::string lines;
    for (const std::string& notice : handle.take_notices()) {
      lines += notice + '\n';
    }
    copy_text(lines, buffer);
  });
}

int32_t bt_set_offset_and_gain(bt_handle tracker, int32_t width, int32_t height, const float* offset,
                               int32_t offset_count, const float* gain, int32_t gain_count, float offset_factor,
                               float gain_factor) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const std::span offsets = to_span(offset, offset_count, "offset");
    const std::span gains = to_span(gain, gain_count, "gain");
    CalibrationRecord record;
    if (!offsets.empty() || !gains.empty()) {
      record = {"offset and gain from the caller",
                std::make_shared<PixelCalibration>(width, height, offsets, gains, offset_factor, gain_factor)};
    }
    handle.set_calibration(std::move(record));
  });
}

int32_t bt_set_dark_and_flat(bt_handle tracker, int32_t width, int32_t height, const float* dark, int32_t dark_count,
                             const float* flat, int32_t flat_count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const std::span darks = to_span(dark, dark_count, "dark");
    const std::span flats = to_span(flat, flat_count, "flat");
    CalibrationRecord record;
    if (!darks.empty() || !flats.empty()) {
      record = {"dark and flat from the caller",
                std::make_shared<PixelCalibration>(PixelCalibration::from_dark_and_flat(width, height, darks, flats))};
    }
    handle.set_calibration(std::move(record));
  });
}

int32_t bt_set_radial_weights(bt_handle tracker, const float* weights, int32_t count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const std::span values = to_span(weights, count, "weights");
    require_range("the number of radial weights", count, 0, max_radial_weights);
    handle.set_radial_weights(values);
  });
}

int32_t bt_set_frame_stages(bt_handle tracker, int32_t repair_pixels, int32_t align_frames) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    handle.set_frame_stages({to_flag(repair_pixels, "repair_pixels"), to_flag(align_frames, "align_frames")});
  });
}

int32_t bt_get_frame_shift(bt_handle tracker, double* x_px, double* y_px) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const FrameShift shift = handle.get_frame_shift();
    required(x_px, "x_px") = shift.x_px;
    required(y_px, "y_px") = shift.y_px;
  });
}

int32_t bt_allocate_buffer(bt_handle tracker, int64_t bytes, bt_handle* buffer, void** memory) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(buffer, "buffer") = 0;
    required(memory, "memory") = nullptr;
    const auto owner = handle.allocate(get_buffer_size(bytes));
    *buffer = add_handle(std::make_shared<Buffer>(owner));
    *memory = owner.get();
  });
}

int32_t bt_register_buffer(bt_handle tracker, void* memory, int64_t bytes, bt_handle* buffer) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(buffer, "buffer") = 0;
    const std::span range(&required(static_cast<std::byte*>(memory), "memory"), get_buffer_size(bytes));
    *buffer = add_handle(std::make_shared<Buffer>(handle.register_memory(range)));
  });
}

int32_t bt_find_beads(bt_handle tracker, const bt_frame* frame, const void* pixels, int64_t pixel_bytes,
                      const double* example_xy_px, int32_t example_count, double* xy_px, int32_t capacity,
                      int32_t* count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(count, "count") = 0;
    const InputFrame input(frame, pixels, pixel_bytes);
    const PointPx corner{static_cast<double>(input.get_description().left),
                         static_cast<double>(input.get_description().top)};
    const std::span positions = to_span(xy_px, std::int64_t{2} * capacity, "xy_px");
    const bt_settings& settings = handle.get_c_settings();
    FinderSettings finder{.roi_px = settings.roi_px,
                          .min_strength = settings.find_min_strength,
                          .min_roundness = settings.find_min_roundness,
                          .threads = settings.threads};
    if (example_count == 2) {
      const Bead example = read_beads(nullptr, &required(example_xy_px, "example_xy_px"), 1).front();
      finder.example = PointPx{example.x_px, example.y_px} - corner;
    } else if (example_count != 0) {
      throw CodedError(BT_ERROR_ARGUMENT, "example_count is {}; it must be 0 or 2", example_count);
    }
    Image unpacked;
    for (const FoundObject& object : find_beads(input.view(unpacked), finder)) {
      if (object.classification == ObjectClass::chosen && *count < capacity) {
        positions[2 * *count] = object.centre.x + corner.x;
        positions[2 * *count + 1] = object.centre.y + corner.y;
        ++*count;
      }
    }
  });
}

int32_t bt_set_beads(bt_handle tracker, const int32_t* ids, const double* xy_px, int32_t count) {
  return call<TrackerHandle>(__func__, tracker,
                             [&](TrackerHandle& handle) { handle.set_beads(read_beads(ids, xy_px, count)); });
}

int32_t bt_get_beads(bt_handle tracker, int32_t* ids, double* xy_px, int32_t capacity, int32_t* count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    write_beads(handle.get_setup().beads, ids, xy_px, capacity, count);
  });
}

int32_t bt_submit_frame(bt_handle tracker, const bt_frame* frame, const void* pixels, int64_t pixel_bytes) {
  return call<TrackerHandle>(__func__, tracker,
                             [&](TrackerHandle& handle) { handle.submit({frame, pixels, pixel_bytes}, {}); });
}

int32_t bt_submit_regions(bt_handle tracker, const bt_frame* frame, const void* pixels, int64_t pixel_bytes,
                          const int32_t* regions, int32_t region_count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    if (region_count < 1 || region_count > max_beads) {
      throw CodedError(BT_ERROR_ARGUMENT, "region_count is {}; it must be from 1 to {}", region_count, max_beads);
    }
    const std::span triples = to_span(regions, 3 * region_count, "regions");
    std::vector<Region> squares(region_count);
    for (std::size_t i = 0; i < squares.size(); ++i) {
      squares[i] = {triples[3 * i], triples[3 * i + 1], triples[3 * i + 2]};
    }
    handle.submit({frame, pixels, pixel_bytes}, squares);
  });
}

int32_t bt_fetch(bt_handle tracker, bt_result* results, int32_t capacity, int32_t timeout_ms, int32_t* count) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(count, "count") = 0;
    if (capacity < 1) {
      throw CodedError(BT_ERROR_ARGUMENT, "capacity is {}; it must be at least 1", capacity);
    }
    bt_result* next = &required(results, "results");
    *count = static_cast<std::int32_t>(handle.fetch(capacity, timeout_ms, [&](std::span<const Result> piece) {
      next = std::ranges::transform(piece, next, to_c_result).out;
    }));
  });
}

int32_t bt_fetch_flat(bt_handle tracker, double* values, int32_t value_count, int32_t timeout_ms, int32_t* rows) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    constexpr int columns = BT_FLAT_COLUMNS;
    required(rows, "rows") = 0;
    if (value_count < columns || value_count % columns != 0) {
      throw CodedError(BT_ERROR_ARGUMENT, "value_count is {}; it must be a multiple of {}", value_count, columns);
    }
    double* next = &required(values, "values");
    const auto take = [&](std::span<const Result> piece) {
      for (const Result& result : piece) {
        write_flat(result, std::exchange(next, next + columns));
      }
    };
    *rows = static_cast<std::int32_t>(handle.fetch(value_count / columns, timeout_ms, take));
  });
}

int32_t bt_flush(bt_handle tracker, int32_t timeout_ms) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) { handle.flush_frames(timeout_ms); });
}

int32_t bt_clear_results(bt_handle tracker) {
  return call<TrackerHandle>(__func__, tracker, [](TrackerHandle& handle) { handle.clear_results(); });
}

int32_t bt_get_counters(bt_handle tracker, bt_counters* counters, int32_t counters_bytes) {
  const auto get = [&](TrackerHandle& handle) {
    required(counters, counters_bytes, "counters") = handle.get_counters();
  };
  return call<TrackerHandle>(__func__, tracker, get, InCallback::allowed);
}

int32_t bt_set_callback(bt_handle tracker, bt_callback callback, void* context) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    const auto relay = [callback, context, copies = std::vector<bt_result>()](std::span<const Result> frame) mutable {
      copies.resize(frame.size());
      std::ranges::transform(frame, copies.begin(), to_c_result);
      callback(context, copies.data(), static_cast<std::int32_t>(copies.size()));
    };
    handle.set_callback(callback != nullptr ? relay : TrackerHandle::Callback());
  });
}

int32_t bt_record_start(bt_handle tracker, const char* path, int32_t overwrite, const char* column_names,
                        double exposure_s, double nm_per_px) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    require_range("exposure_s", exposure_s, 0, 3600);
    require_range("nm_per_px", nm_per_px, 0, 1e6);
    std::vector<std::string> names = read_column_names(column_names != nullptr ? column_names : "");
    handle.start_recording(make_hdf5_output(path, overwrite), std::move(names),
                           exposure_s > 0 ? exposure_s : not_measured, nm_per_px > 0 ? nm_per_px : not_measured);
  });
}

int32_t bt_set_columns(bt_handle tracker, const double* values, int32_t count) {
  const auto set = [&](TrackerHandle& handle) { handle.set_columns(to_span(values, count, "values")); };
  return call<TrackerHandle>(__func__, tracker, set, InCallback::allowed);
}

int32_t bt_record_mark(bt_handle tracker, int32_t kind, const char* text) {
  const auto add = [&](TrackerHandle& handle) {
    const std::string_view line = &required(text, "text");
    if (line.size() > max_mark_bytes) {
      throw Error("the text has {} bytes; the limit is {}", line.size(), max_mark_bytes);
    }
    handle.mark(to_constant<MarkKind>(kind, BT_MARK_SECTION + 1, "kind"), std::string(line));
  };
  return call<TrackerHandle>(__func__, tracker, add, InCallback::allowed);
}

int32_t bt_record_stop(bt_handle tracker) {
  return call<TrackerHandle>(__func__, tracker, [](TrackerHandle& handle) { handle.stop_recording(); });
}
