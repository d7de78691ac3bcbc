// The calls that build, store and inspect lookup tables.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "bindings/c/tracker_handle.h"
#include "core/math/spline.h"
#include "engine/bead_matching.h"
#include "engine/table_builder.h"
#include "io/journal.h"
#include "io/table_file.h"

using namespace beadtrack;
using namespace beadtrack::capi;

namespace {

struct Tables final : Resource {
  static constexpr std::string_view kind = "set of tables";

  explicit Tables(std::shared_ptr<const LookupTables> tables) : value(std::move(tables)) {}

  [[nodiscard]] const BeadTable& at(std::int32_t index) const {
    if (index < 0 || index >= std::ssize(value->beads)) {
      throw CodedError(BT_ERROR_ARGUMENT, "index is {}, but there are {} tables", index, value->beads.size());
    }
    return value->beads[index];
  }

  std::shared_ptr<const LookupTables> value;
};

bt_handle add_tables(LookupTables tables) {
  return add_handle(std::make_shared<Tables>(std::make_shared<LookupTables>(std::move(tables))));
}

/// The part that lies under an image.
std::shared_ptr<const PixelCalibration> get_calibration_under(const PixelCalibration& full, const bt_frame& frame) {
  if (frame.left + frame.width > full.get_width() || frame.top + frame.height > full.get_height()) {
    throw Error("the pixel calibration of {} x {} px does not cover the frame", full.get_width(), full.get_height());
  }
  const auto part = [&](const float* values) {
    const ImageView image({full.get_width(), full.get_height(), PixelType::f32}, values);
    return to_floats(image.crop(frame.left, frame.top, frame.width, frame.height));
  };
  return std::make_shared<PixelCalibration>(frame.width, frame.height, part(full.get_offset()), part(full.get_gain()));
}

/// Moves the unlisted beads and the gain map from an image at (left, top) to the frame that it was cut from.
void move_to_full_frame(LookupTables& tables, int left, int top) {
  for (BeadTable& table : tables.unlisted) {
    table.bead.x_px += left;
    table.bead.y_px += top;
  }
  if (const GainMap* part = tables.gain_map.get()) {
    const ImageFormat format{left + part->width, top + part->height};
    validate(format);
    auto map = std::make_shared<GainMap>(format.width, format.height, std::vector<float>(format.pixel_count(), NAN));
    for (std::size_t y = 0; std::cmp_less(y, part->height); ++y) {
      std::copy_n(&part->values[y * part->width], part->width, &map->values[(top + y) * map->width + left]);
    }
    tables.gain_map = std::move(map);
  }
}

/// TableBuilder works in the pixels of its images, so it is made when the first one says where they lie.
class Builder final : public Resource {
 public:
  static constexpr std::string_view kind = "builder";

  Builder(std::vector<Bead> beads, BuildSettings settings) : beads_(std::move(beads)), settings_(std::move(settings)) {
    builder_.emplace(beads_, settings_);
  }

  void close() override { cancelled_ = true; }

  void add_frame(const InputFrame& input, double stage_z_um) {
    const std::scoped_lock lock(mutex_);
    const ImageView image = input.view(unpacked_);
    const bt_frame& frame = input.get_description();
    if (!has_frames_) {
      BuildSettings settings = settings_;
      if (settings.calibration) {
        settings.calibration = get_calibration_under(*settings.calibration, frame);
      }
      left_ = frame.left;
      top_ = frame.top;
      builder_.emplace(to_image_coordinates(left_, top_, beads_), settings);
    } else if (frame.left != left_ || frame.top != top_) {
      throw Error("the frame is at ({}, {}), but the first was at ({}, {})", frame.left, frame.top, left_, top_);
    }
    builder_->add_frame(image, stage_z_um);
    has_frames_ = true;
  }

  LookupTables finish() {
    const std::scoped_lock lock(mutex_);
    beads_done_ = 0;
    LookupTables tables = builder_->finish([this](std::uint64_t done, std::uint64_t /*total*/) {
      beads_done_ = static_cast<int>(done);
      if (cancelled_) {
        throw CodedError(BT_ERROR_HANDLE, "the builder was released");
      }
    });
    for (std::size_t i = 0; i < beads_.size(); ++i) {
      tables.beads[i].bead = beads_[i];
    }
    // The positions and the calibration are those of the full frame, whose size a crop does not tell.
    tables.provenance.calibration = settings_.calibration;
    if (left_ != 0 || top_ != 0) {
      tables.provenance.frame_size_px = {};
      move_to_full_frame(tables, left_, top_);
    }
    return tables;
  }

  [[nodiscard]] int get_bead_count() const { return static_cast<int>(beads_.size()); }
  [[nodiscard]] int get_completed_bead_count() const { return beads_done_; }

 private:
  const std::vector<Bead> beads_;
  const BuildSettings settings_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<int> beads_done_ = 0;

  std::mutex mutex_;  ///< guards the rest
  std::optional<TableBuilder> builder_;
  Image unpacked_;
  bool has_frames_ = false;
  int left_ = 0;
  int top_ = 0;
};

float get_table_value(const BeadTable& table, double radius_px, double z_um) {
  const double along_radius = radius_px / table.radial_step_px;
  const double along_z = (z_um - table.z_first_um) / table.z_step_um;
  constexpr double rounding = 1e-9;
  if (!table.is_usable() || along_radius > table.radial_intervals ||
      !(along_z >= -rounding && along_z <= table.get_z_intervals() + rounding)) {
    return NAN;
  }
  const int column = get_spline_interval(along_radius, table.radial_intervals);
  const int row = get_spline_interval(along_z, table.get_z_intervals());
  const auto column_weights = compute_spline_basis(along_radius - column);
  const auto row_weights = compute_spline_basis(along_z - row);
  double value = 0;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      value += row_weights[i] * column_weights[j] *
               table.coefficients[(row + i) * (table.radial_intervals + 3) + column + j];
    }
  }
  return static_cast<float>(value);
}

}  // namespace

int32_t bt_create_builder(bt_handle tracker, double z_scale, bt_handle* builder) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(builder, "builder") = 0;
    TrackingSetup setup = handle.get_setup();
    if (setup.beads.empty()) {
      throw CodedError(BT_ERROR_STATE, "there are no beads; call bt_set_beads first");
    }
    const bt_settings& input = handle.get_c_settings();
    const BuildSettings settings{input.roi_px,
                                 z_scale,
                                 input.saturation_level,
                                 input.threads,
                                 setup.calibration.calibration,
                                 setup.calibration.description};
    *builder = add_handle(std::make_shared<Builder>(std::move(setup.beads), settings));
  });
}

int32_t bt_builder_add_frame(bt_handle builder, const bt_frame* frame, const void* pixels, int64_t pixel_bytes,
                             double stage_z_um) {
  return call<Builder>(__func__, builder,
                       [&](Builder& stack) { stack.add_frame({frame, pixels, pixel_bytes}, stage_z_um); });
}

int32_t bt_builder_finish(bt_handle builder, bt_handle* tables) {
  return call<Builder>(__func__, builder, [&](Builder& stack) {
    required(tables, "tables") = 0;
    *tables = add_tables(stack.finish());
  });
}

int32_t bt_builder_get_progress(bt_handle builder, int32_t* beads_done, int32_t* beads) {
  return call<Builder>(__func__, builder, [&](Builder& stack) {
    required(beads_done, "beads_done") = stack.get_completed_bead_count();
    required(beads, "beads") = stack.get_bead_count();
  });
}

int32_t bt_load_tables(const char* path, bt_handle* tables) {
  return guarded(__func__, 0, [&] {
    required(tables, "tables") = 0;
    *tables = add_tables(read_lookup_tables(get_path_of(path)));
  });
}

int32_t bt_save_tables(bt_handle tables, const char* path, int32_t overwrite) {
  return call<Tables>(__func__, tables, [&](Tables& set) {
    OutputFile file = make_hdf5_output(path, overwrite);
    write_lookup_tables(std::move(file), *set.value);
  });
}

int32_t bt_set_tables(bt_handle tracker, bt_handle tables, int32_t lender) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    std::shared_ptr<const LookupTables> value = tables != 0 ? get_resource<Tables>(tables)->value : nullptr;
    if (value && lender != -1) {
      auto lending = std::make_shared<LookupTables>(*value);
      lending->lender = lender;
      validate(*lending);
      value = lending;
    }
    handle.set_tables(std::move(value));
  });
}

int32_t bt_get_tables(bt_handle tracker, bt_handle* tables) {
  return call<TrackerHandle>(__func__, tracker, [&](TrackerHandle& handle) {
    required(tables, "tables") = 0;
    if (auto value = handle.get_setup().tables) {
      *tables = add_handle(std::make_shared<Tables>(std::move(value)));
    }
  });
}

int32_t bt_tables_get_size(bt_handle tables, int32_t* count, int32_t* roi_px, double* z_scale) {
  return call<Tables>(__func__, tables, [&](Tables& set) {
    required(count, "count") = static_cast<std::int32_t>(set.value->beads.size());
    required(roi_px, "roi_px") = set.value->roi_px;
    required(z_scale, "z_scale") = set.value->z_scale;
  });
}

int32_t bt_tables_get_info(bt_handle tables, int32_t index, bt_table_info* info, int32_t info_bytes, char* failure,
                           int32_t failure_bytes) {
  return call<Tables>(__func__, tables, [&](Tables& set) {
    const BeadTable& table = set.at(index);
    const BeadTable none;
    const BeadTable& sound = table.is_usable() ? table : none;
    const auto [z_low_um, z_high_um] = sound.get_usable_range_um();
    required(info, info_bytes, "info") = {
        .bead = table.bead.id,
        .usable = table.is_usable() ? 1 : 0,
        .x_px = table.bead.x_px,
        .y_px = table.bead.y_px,
        .z_low_um = z_low_um,
        .z_high_um = z_high_um,
        .sigma_xy_px = sound.compute_rms_check(&IntervalCheck::sigma_xy_px),
        .sigma_z_um = sound.compute_rms_check(&IntervalCheck::sigma_z_um),
        .held_out_error_um = sound.compute_rms_check(&IntervalCheck::held_out_error_um),
        .frames_used = table.frames_used,
        .frames_rejected = table.frames_rejected};
    if (failure_bytes != 0) {
      copy_text(table.failure, to_text_buffer(failure, failure_bytes));
    }
  });
}

int32_t bt_tables_get_beads(bt_handle tables, int32_t* ids, double* xy_px, int32_t capacity, int32_t* count) {
  return call<Tables>(__func__, tables,
                      [&](Tables& set) { write_beads(beads_of(*set.value), ids, xy_px, capacity, count); });
}

int32_t bt_tables_match_beads(bt_handle tables, const double* xy_px, int32_t* ids, int32_t count) {
  return call<Tables>(__func__, tables, [&](Tables& set) {
    const std::span matched = to_span(ids, count, "ids");
    LookupTables copy = *set.value;
    std::ranges::transform(match_beads(read_beads(nullptr, xy_px, count), false, copy), matched.begin(), &Bead::id);
  });
}

int32_t bt_tables_get_profile(bt_handle tables, int32_t index, double z_um, float* values, int32_t count) {
  return call<Tables>(__func__, tables, [&](Tables& set) {
    const BeadTable& table = set.at(index);
    int radius_px = 0;
    for (float& value : to_span(values, count, "values")) {
      value = get_table_value(table, radius_px++, z_um);
    }
  });
}
