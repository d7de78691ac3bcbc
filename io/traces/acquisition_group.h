#pragma once

#include <fmt/core.h>

#include <array>
#include <deque>

#include "io/recording.h"
#include "io/tables/table_group.h"

namespace beadtrack {

inline constexpr const char* acquisition_group_name = "acquisition";
inline constexpr std::array<std::pair<const char*, std::uint64_t FrameCounts::*>, 4> frame_count_fields{
    {{"frames_captured", &FrameCounts::captured},
     {"frames_tracked", &FrameCounts::tracked},
     {"frames_dropped", &FrameCounts::dropped},
     {"frames_incomplete", &FrameCounts::incomplete}}};

/// A dataset with one number per frame.
template <class Number>
class Series {
 public:
  Series(const hdf5::Object& parent, const char* name, std::string_view units)
      : dataset_(parent.create_growing(name, units, hdf5::get_type_of<Number>(), {}, {chunk_rows})) {}

  void add(Number value) {
    chunk_[rows_ % chunk_rows] = value;
    if (++rows_ % chunk_rows == 0) {
      write_chunk();
    }
  }

  void close() {
    if (rows_ % chunk_rows != 0) {
      write_chunk();
    }
    dataset_.close();
  }

 private:
  static constexpr hsize_t chunk_rows = 1024;

  void write_chunk() {
    dataset_.resize({rows_});
    dataset_.write_chunk({(rows_ - 1) / chunk_rows * chunk_rows}, std::as_bytes(std::span(chunk_)));
  }

  hdf5::Object dataset_;
  std::array<Number, chunk_rows> chunk_{};
  hsize_t rows_ = 0;
};

/// What a live recording has besides the traces.
class AcquisitionGroup {
 public:
  AcquisitionGroup(const hdf5::Object& root, const RecordingHeader& header)
      : group_(root.create_group(acquisition_group_name)) {
    group_.set_text("started_utc", header.started_utc);
    group_.set_texts("frame_status_names", frame_status_names);
    if (!header.column_names.empty()) {
      const hdf5::Object columns = group_.create_group("columns");
      for (const std::string& name : header.column_names) {
        columns_.emplace_back(columns, name.c_str(), "");
      }
    }
  }

  /// Columns without a value get NaN.
  void add(const FrameInfo& frame, std::span<const double> columns = {}) {
    ++counts_.captured;
    counts_.add(frame.status);
    status_.add(static_cast<std::uint8_t>(frame.status));
    focus_.add(frame.focus_um);
    height_.add(frame.magnet_height_mm);
    turns_.add(frame.magnet_turns);
    drift_x_.add(frame.drift.x_px);
    drift_y_.add(frame.drift.y_px);
    drift_z_.add(frame.drift.z_um);
    references_.add(frame.drift.references);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].add(i < columns.size() ? columns[i] : not_measured);
    }
  }

  void add(const Mark& mark) { marks_.push_back(mark); }

  /// Those of another recording's group, in the file at `path`.
  void copy_replaced(const hdf5::Object& other, const std::filesystem::path& path) {
    while (other.has_child(get_next_replaced_name().c_str())) {
      const hdf5::Object earlier = other.get_child(get_next_replaced_name().c_str());
      add_replaced(read_table_group(earlier, path), earlier.get_number<std::uint64_t>("end_frame"));
    }
  }

  void add_replaced(const LookupTables& tables, std::uint64_t end_frame) {
    const hdf5::Object group = group_.create_group(get_next_replaced_name().c_str());
    ++replaced_tables_;
    group.set_number("end_frame", end_frame);
    write_table_group(group, tables);
  }

  void close() {
    for (const auto& [name, field] : frame_count_fields) {
      group_.set_number(name, counts_.*field);
    }
    write_marks("notes", MarkKind::note);
    write_marks("sections", MarkKind::section);
    write_marks("events", MarkKind::event);
    for (Series<double>& column : columns_) {
      column.close();
    }
    [](auto&... parts) { (parts.close(), ...); }(status_, focus_, height_, turns_, drift_x_, drift_y_, drift_z_,
                                                 references_, group_);
  }

 private:
  [[nodiscard]] std::string get_next_replaced_name() const {
    return fmt::format("earlier_tables_{}", replaced_tables_);
  }

  void write_marks(const char* name, MarkKind kind) const {
    std::vector<std::uint64_t> frames;
    std::vector<double> times_s;
    std::vector<std::string> texts;
    for (const Mark& mark : marks_) {
      if (mark.kind == kind) {
        frames.push_back(mark.frame);
        times_s.push_back(mark.time_s);
        texts.push_back(mark.text);
      }
    }
    const hdf5::Object group = group_.create_group(name);
    group.write("frame", "", {frames.size()}, frames);
    group.write("time_s", "s", {times_s.size()}, times_s);
    group.write_texts("text", texts);
  }

  hdf5::Object group_;
  Series<std::uint8_t> status_{group_, "frame_status", ""};
  Series<double> focus_{group_, "focus_um", "um"};
  Series<double> height_{group_, "magnet_height_mm", "mm"};
  Series<double> turns_{group_, "magnet_turns", "turns"};
  Series<double> drift_x_{group_, "drift_x_px", "px"};
  Series<double> drift_y_{group_, "drift_y_px", "px"};
  Series<double> drift_z_{group_, "drift_z_um", "um"};
  Series<std::int32_t> references_{group_, "drift_references", ""};
  std::deque<Series<double>> columns_;
  std::vector<Mark> marks_;
  FrameCounts counts_;
  int replaced_tables_ = 0;
};

}  // namespace beadtrack
