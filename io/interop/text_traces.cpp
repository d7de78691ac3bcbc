#include <algorithm>

#include "io/interop/foreign_traces.h"
#include "io/interop/qtrk_files.h"
#include "io/text/text_table.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t max_text_frame = std::numeric_limits<std::int64_t>::max();

/// A table whose rows are found by their number.
class NumberedRows : public TableRows {
 public:
  explicit NumberedRows(const std::filesystem::path& path) : TableRows(path) {
    for (; skip(); ++count_) {
      if (count_ % stride == 0) {
        positions_.push_back(position());
      }
    }
    next_row_ = count_;
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }

  void seek_row(std::uint64_t row) {
    std::uint64_t at = std::exchange(next_row_, count_);  // after a failure, the next call seeks
    if (row < at || row / stride > at / stride) {
      seek(positions_[row / stride]);
      at = row / stride * stride;
    }
    for (; at < row; ++at) {
      skip();
    }
    if (!read_next()) {
      throw Error("{}: the file changed while it was being read", get_path().string());
    }
    next_row_ = row + 1;
  }

 private:
  static constexpr std::uint64_t stride = 64;

  std::vector<TextPosition> positions_;
  std::uint64_t count_ = 0;
  std::uint64_t next_row_ = 0;
};

/// What TraceImport::columns says.
struct ColumnPlan {
  std::optional<std::size_t> frame;
  std::vector<std::pair<std::size_t, double FrameInfo::*>> series;
  std::size_t leading = 0;
  std::size_t per_bead = 0;
  std::array<std::optional<std::size_t>, 3> axes;  ///< within a bead's columns

  explicit ColumnPlan(std::string_view text) {
    using Series = std::pair<std::string_view, double FrameInfo::*>;
    static constexpr std::array<Series, 4> known{{{"time", &FrameInfo::time_s},
                                                  {"magnet", &FrameInfo::magnet_height_mm},
                                                  {"rotation", &FrameInfo::magnet_turns},
                                                  {"focus", &FrameInfo::focus_um}}};
    std::vector<std::string_view> names;
    split_cells(text, ',', names);
    for (const std::string_view name : names) {
      const auto* found = std::ranges::find(known, name, &Series::first);
      if (name != "skip" && std::ranges::count(names, name) > 1) {
        throw Error("--columns: {} is named twice; name one bead's columns only", name);
      }
      if (name == "x" || name == "y" || name == "z") {
        axes.at(name.front() - 'x') = per_bead++;
      } else if (name == "skip") {
        ++(per_bead > 0 ? per_bead : leading);
      } else if (name != "frame" && found == known.end()) {
        throw Error("--columns: '{}' is not frame, time, magnet, rotation, focus, skip, x, y or z", name);
      } else if (per_bead > 0) {
        throw Error("--columns: {} must come before the beads' columns", name);
      } else if (name == "frame") {
        frame = leading++;
      } else {
        series.emplace_back(leading++, found->second);
      }
    }
    if (!axes[0] || !axes[1]) {
      throw Error("--columns: it must name x and y");
    }
  }

  [[nodiscard]] bool has_time() const {
    return std::ranges::any_of(series, [](const auto& column) { return column.second == &FrameInfo::time_s; });
  }
};

class TextTraces final : public TraceFile {
 public:
  TextTraces(const std::filesystem::path& path, std::string_view columns, bool from_qtrk)
      : TraceFile(path), plan_(columns), rows_(path), from_qtrk_(from_qtrk) {
    const std::size_t width = rows_.get_columns();
    if (width <= plan_.leading || (width - plan_.leading) % plan_.per_bead != 0) {
      throw Error("{}: it has {} columns, but --columns asks for {} and then {} for each bead", path.string(), width,
                  plan_.leading, plan_.per_bead);
    }
    const std::size_t beads = (width - plan_.leading) / plan_.per_bead;
    if (beads > max_beads || rows_.count() == 0) {
      throw Error("{}: it must have a whole row, and at most {} beads", path.string(), max_beads);
    }
    get_contents().frames = rows_.count();
    get_contents().description.beads = make_numbered_beads(beads);
    get_contents().units = {.xy_known = false, .z_known = !plan_.axes[2], .time_known = !plan_.has_time()};
    get_contents().live = plan_.series.size() > (plan_.has_time() ? 1U : 0U);
    if (rows_.was_cut_short()) {
      get_contents().warnings.push_back(fmt::format("{} was cut short: its last row is left out", path.string()));
    }
    if (from_qtrk) {
      get_contents().description.backend = "QTrk";
      open_motors(get_file_beside(path, "_motors.txt"));
    }
  }

 private:
  void open_motors(const std::filesystem::path& file) {
    if (!has_content(file)) {
      return;
    }
    motors_.emplace(file);
    get_contents().files.push_back(file);
    get_contents().live = true;
    if (motors_->count() < rows_.count()) {
      get_contents().warnings.push_back(
          fmt::format("{} ends after {} of the {} frames", file.string(), motors_->count(), rows_.count()));
    }
  }

  void fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) override {
    for (std::uint64_t row = first; FrameRecord& frame : frames) {
      rows_.seek_row(row);
      frame.info.number = plan_.frame ? rows_.get_index(*plan_.frame, max_text_frame) : row;
      if (row > first && frame.info.number <= frames[row - first - 1].info.number) {
        rows_.fail(
            fmt::format("frame {} comes after frame {}", frame.info.number, frames[row - first - 1].info.number));
      }
      for (const auto& [column, field] : plan_.series) {
        frame.info.*field = rows_.get_measurement(column);
      }
      for (std::size_t position = 0; position < columns.size(); ++position) {
        read_result(plan_.leading + columns[position] * plan_.per_bead, frame.results[position]);
      }
      if (motors_ && row < motors_->count()) {
        read_motors(row, frame.info);
      }
      ++row;
    }
    rows_.check_decimal_marks();
  }

  void read_result(std::size_t start, Result& result) {
    result.x_px = rows_.get_measurement(start + *plan_.axes[0]);
    result.y_px = rows_.get_measurement(start + *plan_.axes[1]);
    result.z_um = plan_.axes[2] ? rows_.get_measurement(start + *plan_.axes[2]) : not_measured;
    result.status = get_status_of_position(result);
    if (from_qtrk_) {
      mark_if_lost_by_qtrk(result);
    }
  }

  void read_motors(std::uint64_t row, FrameInfo& frame) {
    motors_->seek_row(row);
    if (const std::uint64_t number = motors_->get_index(0, max_text_frame); number != frame.number) {
      motors_->fail(fmt::format("this is frame {}, but the trace has frame {} in that row", number, frame.number));
    }
    for (std::size_t motor = 0; motor < motor_columns.size() && motor + 2 < motors_->get_columns(); ++motor) {
      if (const auto field = motor_columns.at(motor).field; field != nullptr) {
        frame.*field = motors_->get_measurement(motor + 2);
      }
    }
    motors_->check_decimal_marks();
  }

  ColumnPlan plan_;
  NumberedRows rows_;
  bool from_qtrk_;
  std::optional<NumberedRows> motors_;
};

}  // namespace

bool looks_like_qtrk_text(const std::filesystem::path& path) {
  constexpr int rows_to_classify = 3;
  TableRows rows(path);
  if (rows.get_columns() < 5 || rows.get_columns() % 3 != 2) {
    return false;
  }
  double frame_before = -1;
  double time_before = not_measured;
  for (int row = 0; row < rows_to_classify && rows.read_next(); ++row) {
    const double frame = parse_decimal(rows.get_cell(0)).value_or(-1);
    const double time = parse_decimal(rows.get_cell(1)).value_or(not_measured);
    if (frame <= frame_before || frame != std::floor(frame) || (time != 0 && time <= time_before)) {
      return false;
    }
    frame_before = frame;
    time_before = time;
  }
  return true;
}

std::unique_ptr<TraceFile> open_text_traces(const std::filesystem::path& path, std::string_view columns) {
  if (columns.empty() && !looks_like_qtrk_text(path)) {
    throw MissingOptionsError(
        {"--columns"}, fmt::format("{}: cannot tell what its {} columns are; name them with --columns, as in --columns "
                                   "skip,magnet,rotation,x,y,z, where x,y,z repeat for each bead",
                                   path.string(), TableRows(path).get_columns()));
  }
  return std::make_unique<TextTraces>(path, columns.empty() ? "frame,time,x,y,z" : columns, columns.empty());
}

}  // namespace beadtrack
