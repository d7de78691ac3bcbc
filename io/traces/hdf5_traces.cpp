#include <algorithm>
#include <functional>
#include <numeric>

#include "core/error.h"
#include "core/setting_declarations.h"
#include "io/files/hdf5_object.h"
#include "io/journal.h"
#include "io/recording_file.h"
#include "io/traces/trace_readers.h"

namespace beadtrack {
namespace {

constexpr int newest_traces_version = 1;
/// Deflate, which h5repack may have applied, packs no tighter than this.
constexpr std::uint64_t max_compression = 1100;
constexpr std::uint64_t max_marks = 500'000;
/// Columns that are this near each other are read in one piece, with those between them.
constexpr int max_column_gap = 16;
constexpr std::size_t results_per_piece = 1U << 15U;

/// Neighbouring columns of the file.
struct ColumnRun {
  int first = 0;
  int count = 0;
  std::vector<std::pair<int, int>> requested;  ///< from the index in the run, to the index in the results
};

std::vector<ColumnRun> get_runs(std::span<const int> columns) {
  std::vector<int> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int position) { return columns[position]; });
  std::vector<ColumnRun> runs;
  for (const int position : order) {
    if (runs.empty() || columns[position] >= runs.back().first + runs.back().count + max_column_gap) {
      runs.push_back({columns[position], 0, {}});
    }
    runs.back().count = columns[position] - runs.back().first + 1;
    runs.back().requested.emplace_back(runs.back().count - 1, position);
  }
  return runs;
}

class Hdf5Traces final : public TraceFile {
 public:
  explicit Hdf5Traces(const std::filesystem::path& path) : TraceFile(path), root_(hdf5::Object::open_file(path)) {
    if (!root_.has_child("x_px") || !root_.has_attribute("format_version")) {
      throw Error("{}: this HDF5 file holds no beadtrack traces", path.string());
    }
    if (const int version = root_.get_number<int>("format_version"); version > newest_traces_version) {
      throw Error("{}: its format version, {}, needs a newer beadtrack", path.string(), version);
    }
    const hdf5::Shape shape = root_.get_child("x_px").get_shape();
    if (shape.size() != 2 || shape[1] == 0 || shape[1] > max_beads ||
        shape[0] > std::filesystem::file_size(path) * max_compression / sizeof(double) / shape[1]) {
      throw Error("{}: the file is damaged: x_px has an impossible shape", path.string());
    }
    get_contents().frames = shape[0];
    read_beads(shape[1]);
    read_description();
    checks_zeros_ = !root_.get_child("x_px").has_filters() && !root_.has_attribute("subtracted") &&
                    (root_.has_child("range") || root_.has_child("lookup_table"));
    open_results();
    open_series();
  }

 private:
  using ResultReader = std::function<void(std::uint64_t, const ColumnRun&, std::span<FrameRecord>)>;
  using SeriesReader = std::function<void(std::uint64_t, std::span<FrameRecord>)>;

  void read_beads(hsize_t count) {
    const auto ids = root_.read<std::int32_t>("bead", {count});
    const auto x_px = root_.read<double>("start_x_px", {count});
    const auto y_px = root_.read<double>("start_y_px", {count});
    for (std::size_t i = 0; i < count; ++i) {
      get_contents().description.beads.push_back({ids[i], x_px[i], y_px[i]});
    }
  }

  template <class Value>
  static void read_if_there(const hdf5::Object& object, const char* name, Value& value) {
    if (!object.has_attribute(name)) {
      return;
    }
    if constexpr (std::is_same_v<Value, std::string>) {
      value = object.get_text(name);
    } else {
      value = object.get_number<std::conditional_t<std::is_same_v<Value, bool>, int, Value>>(name);
    }
  }

  void read_description() {
    TraceDescription& description = get_contents().description;
    read_if_there(root_, "source", description.source);
    read_if_there(root_, "command", description.command);
    if (root_.has_attribute("nm_per_px_x")) {
      const PixelSize pixel{root_.get_number<double>("nm_per_px_x"), root_.get_number<double>("nm_per_px_y")};
      if (!(pixel.x_nm > 0 && pixel.y_nm > 0 && std::isfinite(pixel.x_nm * pixel.y_nm))) {
        throw Error("{}: the file is damaged: nm_per_px is impossible", get_path().string());
      }
      description.pixel = pixel;
    }
    if (root_.has_child("lookup_table")) {
      get_contents().z_scale = root_.get_child("lookup_table").get_number<double>("z_scale");
    }
    const hdf5::Object group = root_.get_child("settings");
    const auto read_setting = [&]<class Value>(const Setting& setting, Value& value) {
      if constexpr (std::is_enum_v<Value>) {
        const std::span names = get_choices(value);
        const auto found = std::ranges::find(names, group.get_text(setting.name));
        value = found != names.end() ? static_cast<Value>(found - names.begin()) : value;
      } else {
        read_if_there(group, setting.name, value);
      }
    };
    for_each_method_setting(description.settings, read_setting);
    for_each_stage_setting(description.stages, read_setting);
    read_if_there(group, "backend", description.backend);
    read_if_there(group, "calibration", description.calibration);
    read_if_there(group, "exposure_s", description.exposure_s);

    if (group.has_child("radial_weights")) {
      description.radial_weights = group.read<float>("radial_weights", {get_list_length(group, "radial_weights")});
    }
  }

  [[nodiscard]] hsize_t get_list_length(const hdf5::Object& group, const char* name) const {
    const hdf5::Shape shape = group.get_child(name).get_shape();
    if (shape.size() != 1 || shape[0] > std::min<std::uint64_t>(max_marks, std::filesystem::file_size(get_path()))) {
      throw Error("{}: the file is damaged: {} has an impossible shape", get_path().string(), name);
    }
    return shape[0];
  }

  [[nodiscard]] std::shared_ptr<hdf5::Object> open_dataset(const hdf5::Object& group, const char* name,
                                                           const hdf5::Shape& shape) const {
    auto dataset = std::make_shared<hdf5::Object>(group.get_child(name));
    if (dataset->get_shape() != shape) {
      throw Error("{}: the file is damaged: {} has the wrong shape", get_path().string(), name);
    }
    return dataset;
  }

  template <class Number, class Field>
  void add_results(const char* name, Field Result::* field) {
    result_readers_.emplace_back(
        [field, dataset = open_dataset(root_, name, {get_contents().frames, get_contents().description.beads.size()}),
         values = std::vector<Number>()](std::uint64_t first, const ColumnRun& run,
                                         std::span<FrameRecord> frames) mutable {
          const auto width = static_cast<hsize_t>(run.count);
          values.resize(frames.size() * width);
          dataset->read_block({first, static_cast<hsize_t>(run.first)}, {frames.size(), width}, values.data());
          for (std::size_t row = 0; row < frames.size(); ++row) {
            for (const auto& [from, to] : run.requested) {
              frames[row].results[to].*field = static_cast<Field>(values[row * width + from]);
            }
          }
        });
  }

  /// `field` gives a reference into a FrameInfo, or into its FrameRecord.
  template <class Number, class Field>
  void add_series(const hdf5::Object& group, const char* name, Field field) {
    series_readers_.emplace_back([field, dataset = open_dataset(group, name, {get_contents().frames})](
                                     std::uint64_t first, std::span<FrameRecord> frames) {
      std::vector<Number> values(frames.size());
      dataset->read_block({first}, {frames.size()}, values.data());
      for (std::size_t row = 0; row < frames.size(); ++row) {
        if constexpr (std::invocable<Field, FrameRecord&>) {
          field(frames[row]) = values[row];
        } else {
          auto& target = std::invoke(field, frames[row].info);
          target = static_cast<std::remove_reference_t<decltype(target)>>(values[row]);
        }
      }
    });
  }

  void open_results() {
    add_results<double>("x_px", &Result::x_px);
    add_results<double>("y_px", &Result::y_px);
    add_results<double>("z_um", &Result::z_um);
    add_results<float>("sigma_x_px", &Result::sigma_x_px);
    add_results<float>("sigma_y_px", &Result::sigma_y_px);
    add_results<float>("sigma_z_um", &Result::sigma_z_um);
    add_results<float>("residual", &Result::residual);
    add_results<std::uint8_t>("status", &Result::status);
  }

  void open_series() {
    add_series<std::uint64_t>(root_, "frame", &FrameInfo::number);
    add_series<double>(root_, "time_s", &FrameInfo::time_s);
    if (root_.has_child("shift_x_px")) {
      add_series<double>(root_, "shift_x_px", [](FrameInfo& frame) -> double& { return frame.shift.x_px; });
      add_series<double>(root_, "shift_y_px", [](FrameInfo& frame) -> double& { return frame.shift.y_px; });
    }
    get_contents().live = root_.has_child("acquisition");
    if (!get_contents().live) {
      return;
    }
    const hdf5::Object group = root_.get_child("acquisition");
    add_series<std::uint8_t>(group, "frame_status", &FrameInfo::status);
    add_series<double>(group, "focus_um", &FrameInfo::focus_um);
    add_series<double>(group, "magnet_height_mm", &FrameInfo::magnet_height_mm);
    add_series<double>(group, "magnet_turns", &FrameInfo::magnet_turns);
    add_series<double>(group, "drift_x_px", [](FrameInfo& frame) -> double& { return frame.drift.x_px; });
    add_series<double>(group, "drift_y_px", [](FrameInfo& frame) -> double& { return frame.drift.y_px; });
    add_series<double>(group, "drift_z_um", [](FrameInfo& frame) -> double& { return frame.drift.z_um; });
    add_series<int>(group, "drift_references", [](FrameInfo& frame) -> int& { return frame.drift.references; });
    read_if_there(group, "started_utc", get_contents().started_utc);
    if (group.has_child("columns")) {
      open_columns(group.get_child("columns"));
    }
    read_marks(group.get_child("sections"), MarkKind::section);
    read_marks(group.get_child("notes"), MarkKind::note);
    read_marks(group.get_child("events"), MarkKind::event);
    std::ranges::stable_sort(get_contents().marks, {}, &Mark::frame);
  }

  void open_columns(const hdf5::Object& group) {
    get_contents().column_names = group.get_child_names();
    if (get_contents().column_names.size() > max_columns) {
      throw Error("{}: the file is damaged: it has more than {} columns", get_path().string(), max_columns);
    }
    for (std::size_t column = 0; const std::string& name : get_contents().column_names) {
      add_series<double>(group, name.c_str(),
                         [at = column++](FrameRecord& frame) -> double& { return frame.columns[at]; });
    }
  }

  void read_marks(const hdf5::Object& group, MarkKind kind) {
    const hsize_t count = get_list_length(group, "frame");
    const auto frames = group.read<std::uint64_t>("frame", {count});
    const auto times_s = group.read<double>("time_s", {count});
    std::vector<std::string> texts = group.read_texts("text", count);
    for (std::size_t i = 0; i < count; ++i) {
      get_contents().marks.push_back({kind, frames[i], times_s[i], std::move(texts[i])});
    }
  }

  void fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) override {
    for (FrameRecord& frame : frames) {
      frame.columns.resize(get_contents().column_names.size());
    }
    for (const SeriesReader& reader : series_readers_) {
      reader(first, frames);
    }
    for (const ColumnRun& run : get_runs(columns)) {
      const std::size_t rows = std::max<std::size_t>(results_per_piece / run.count, 1);
      for (std::size_t row = 0; row < frames.size(); row += rows) {
        for (const ResultReader& reader : result_readers_) {
          reader(first + row, run, frames.subspan(row, std::min(rows, frames.size() - row)));
        }
      }
    }
    const auto unknown = [](const Result& result) {
      return static_cast<std::size_t>(result.status) >= status_names.size();
    };
    for (const FrameRecord& frame : frames) {
      if (frame.info.status > FrameStatus::incomplete || std::ranges::any_of(frame.results, unknown)) {
        throw Error("{}: the file is damaged: frame {} has an unknown status", get_path().string(), frame.info.number);
      }
      if (checks_zeros_ && std::ranges::any_of(frame.results, is_zeroed)) {
        throw Error("{}: the file is damaged: frame {} has zeros for results", get_path().string(), frame.info.number);
      }
    }
  }

  /// A tracker never gives an exact zero, or `ok` without a position.
  static bool is_zeroed(const Result& result) {
    return result.status == Status::ok &&
           (!(std::abs(result.x_px) > 0) || result.y_px == 0 || result.sigma_x_px == 0 || result.sigma_y_px == 0 ||
            (result.sigma_z_um > 0 && result.z_um == 0) || result.sigma_z_um == 0);
  }

  hdf5::Object root_;
  bool checks_zeros_ = false;  ///< for a tracker's own files whose datasets have no checksums
  std::vector<ResultReader> result_readers_;
  std::vector<SeriesReader> series_readers_;
};

}  // namespace

std::unique_ptr<TraceFile> open_hdf5_traces(const std::filesystem::path& path) {
  const bool unfinished = is_journal(path);
  std::vector<std::string> warnings = unfinished ? finish_recording(path).warnings : std::vector<std::string>();
  if (unfinished) {
    warnings.insert(warnings.begin(), fmt::format("{} was cut short, and is now recovered", path.string()));
  }
  auto traces = std::make_unique<Hdf5Traces>(path);
  traces->get_contents().warnings = std::move(warnings);
  return traces;
}

}  // namespace beadtrack
