#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "io/text/text_table.h"
#include "io/traces/spooled_traces.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

/// The columns, in the order of `get_trace_columns`.
namespace trace_column {
enum Column : std::size_t {
  frame,
  bead,
  x,
  y,
  z,
  time,
  sigma_x,
  sigma_y,
  sigma_z,
  status,
  residual,
  shift_x,
  shift_y,
  focus,
  magnet,
  turns,
  section,
  note
};
}  // namespace trace_column

/// Lengths come in micrometres. The last name of a position or time has no unit.
const std::vector<ColumnSpec>& get_trace_columns() {
  static const std::vector<ColumnSpec> columns{
      {{{"frame"}}},
      {{{"bead"}, {"bead_id"}, {"id"}}},
      {{{"x_px"}, {"x_pixels"}, {"x_um"}, {"x_nm", 1e-3}, {"x"}}},
      {{{"y_px"}, {"y_pixels"}, {"y_um"}, {"y_nm", 1e-3}, {"y"}}},
      {{{"z_um"}, {"z_nm", 1e-3}, {"z"}}, false},
      {{{"time_s"}, {"t_s"}, {"time_ms", 1e-3}, {"t_ms", 1e-3}, {"time"}}, false},
      {{{"sigma_x_px"}, {"sigma_x_um"}, {"sigma_x_nm", 1e-3}}, false},
      {{{"sigma_y_px"}, {"sigma_y_um"}, {"sigma_y_nm", 1e-3}}, false},
      {{{"sigma_z_um"}, {"sigma_z_nm", 1e-3}}, false},
      {{{"status"}}, false},
      {{{"residual"}}, false},
      {{{"shift_x_px"}}, false},
      {{{"shift_y_px"}}, false},
      {{{"focus_um"}}, false},
      {{{"magnet_height_mm"}}, false},
      {{{"magnet_turns"}}, false},
      {{{"section"}}, false},
      {{{"note"}}, false}};
  return columns;
}

class CsvTraceReader {
 public:
  explicit CsvTraceReader(const std::filesystem::path& path)
      : rows_(path, get_trace_columns()), traces_(std::make_unique<SpooledTraces>(path)) {}

  std::unique_ptr<TraceFile> read() {
    TraceContents& contents = traces_->get_contents();
    read_units(contents);
    contents.live = rows_.has(trace_column::focus) || rows_.has(trace_column::magnet) || rows_.has(trace_column::turns);
    contents.description.stages.align_frames = rows_.has(trace_column::shift_x);
    while (rows_.read_next()) {
      read_row();
    }
    rows_.check_decimal_marks();
    traces_->finish();
    std::ranges::sort(sections_, {}, &Mark::frame);
    std::ranges::unique_copy(sections_, std::back_inserter(contents.marks), {}, &Mark::text);
    if (!contents.marks.empty() && contents.marks.front().text.empty()) {
      contents.marks.erase(contents.marks.begin());
    }
    contents.marks.insert(contents.marks.end(), notes_.begin(), notes_.end());
    std::ranges::stable_sort(contents.marks, {}, &Mark::frame);
    return std::move(traces_);
  }

 private:
  void read_units(TraceContents& contents) const {
    const auto is_length = [&](trace_column::Column column) { return rows_.get_display_name(column).ends_with('m'); };
    const auto is_bare = [&](trace_column::Column column) {
      return rows_.has(column) && rows_.get_display_name(column).find('_') == std::string_view::npos;
    };
    for (const trace_column::Column column : {trace_column::y, trace_column::sigma_x, trace_column::sigma_y}) {
      if (rows_.has(column) &&
          (is_length(column) != is_length(trace_column::x) || is_bare(column) != is_bare(trace_column::x))) {
        throw Error("{}: {} and {} differ in their units", rows_.get_path().string(),
                    rows_.get_display_name(trace_column::x), rows_.get_display_name(column));
      }
    }
    contents.units = {is_length(trace_column::x), !is_bare(trace_column::x), !is_bare(trace_column::z),
                      !is_bare(trace_column::time)};
    if (contents.units.nominal_pixels) {
      contents.description.pixel = nominal_pixel;
    }
  }

  void read_row() {
    const std::uint64_t number = rows_.get_index(trace_column::frame, std::numeric_limits<std::int64_t>::max());
    if (number != frame_) {
      read_frame(number);
    }
    Result result{.frame = number,
                  .x_px = rows_.get_measurement(trace_column::x),
                  .y_px = rows_.get_measurement(trace_column::y),
                  .z_um = rows_.get_measurement(trace_column::z),
                  .sigma_x_px = static_cast<float>(rows_.get_measurement(trace_column::sigma_x)),
                  .sigma_y_px = static_cast<float>(rows_.get_measurement(trace_column::sigma_y)),
                  .sigma_z_um = static_cast<float>(rows_.get_measurement(trace_column::sigma_z)),
                  .residual = static_cast<float>(rows_.get_measurement(trace_column::residual)),
                  .bead = static_cast<std::int32_t>(rows_.get_index(trace_column::bead, max_bead_id))};
    result.status = rows_.has(trace_column::status) ? read_status() : Status::ok;
    if (result.status == Status::ok) {
      result.status = get_status_of_position(result);
    }
    traces_->add_result(result);
  }

  void read_frame(std::uint64_t number) {
    FrameInfo frame{
        .number = number, .time_s = rows_.get_measurement(trace_column::time), .status = FrameStatus::tracked};
    frame.focus_um = rows_.get_measurement(trace_column::focus);
    frame.magnet_height_mm = rows_.get_measurement(trace_column::magnet);
    frame.magnet_turns = rows_.get_measurement(trace_column::turns);
    frame.shift = {rows_.get_measurement(trace_column::shift_x), rows_.get_measurement(trace_column::shift_y)};
    const bool is_new = traces_->add_frame(frame);
    if (const std::string notes = is_new ? rows_.get_text(trace_column::note) : ""; !notes.empty()) {
      for (const auto note : std::views::split(notes, csv_note_separator)) {
        notes_.push_back({MarkKind::note, number, frame.time_s, {note.begin(), note.end()}});
      }
    }
    if (is_new && rows_.has(trace_column::section)) {
      std::string name = rows_.get_text(trace_column::section);
      if (sections_.empty() || name != sections_.back().text || number != newest_frame_ + 1) {
        sections_.push_back({MarkKind::section, number, frame.time_s, std::move(name)});
      }
      newest_frame_ = number;
    }
    frame_ = number;
  }

  /// By its name, or by the number that HDF5 files have for it.
  [[nodiscard]] Status read_status() const {
    const std::string_view text = rows_.get_cell(trace_column::status);
    const auto* name = std::ranges::find(status_names, text);
    if (name == status_names.end()) {
      name = std::ranges::find(status_names, get_name_key(text), get_name_key);
    }
    if (name != status_names.end()) {
      return static_cast<Status>(name - status_names.begin());
    }
    if (!parse_decimal(text)) {
      rows_.fail(fmt::format("'{}' is not a status", text.substr(0, 40)));
    }
    return static_cast<Status>(rows_.get_index(trace_column::status, status_names.size() - 1));
  }

  TableRows rows_;
  std::unique_ptr<SpooledTraces> traces_;
  std::optional<std::uint64_t> frame_;  ///< of the row before
  std::uint64_t newest_frame_ = 0;      ///< the last that was new
  std::vector<Mark> sections_;
  std::vector<Mark> notes_;
};

}  // namespace

bool has_trace_header(const std::filesystem::path& path) { return has_table_header(path, get_trace_columns()); }

std::unique_ptr<TraceFile> open_csv_traces(const std::filesystem::path& path) {
  if (!has_trace_header(path)) {
    throw Error("{}: these are not beadtrack's traces: no header names frame, bead, x_px and y_px", path.string());
  }
  return CsvTraceReader(path).read();
}

}  // namespace beadtrack
