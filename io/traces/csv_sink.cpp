#include <fmt/ranges.h>

#include <array>
#include <cstring>
#include <utility>

#include "io/traces/csv_fields.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

/// Quotes the text, and keeps a spreadsheet from taking it for a formula.
std::string quote_cell(std::string_view text) {
  std::string cell = !text.empty() && std::string_view("=+-@\t\r").contains(text.front()) ? "\"'" : "\"";
  for (const char letter : text) {
    cell.append(letter == '"' ? 2 : 1, letter == '\n' || letter == '\r' ? ' ' : letter);
  }
  return cell + '"';
}

std::string format_header(const CsvLayout& layout) {
  const auto to_suffix = [](std::string_view unit) { return unit.empty() ? "" : fmt::format("_{}", unit); };
  std::string header = fmt::format("frame,time{0},bead,x{1},y{1},z{2},sigma_x{1},sigma_y{1},sigma_z{2},status,residual",
                                   to_suffix(layout.time_unit), to_suffix(layout.xy_unit), to_suffix(layout.z_unit));
  header += layout.with_shifts ? ",shift_x_px,shift_y_px" : "";
  header += layout.with_stage_positions ? ",focus_um,magnet_height_mm,magnet_turns" : "";
  for (const std::string& name : layout.column_names) {
    header += ',' + quote_cell("column_" + name);
  }
  return header + (layout.with_sections ? ",section" : "") + (layout.with_notes ? ",note\n" : "\n");
}

class CsvSink final : public RecordSink {
 public:
  CsvSink(OutputFile file, CsvLayout layout) : file_(std::move(file)), layout_(std::move(layout)) {
    file_.write(format_header(layout_));
  }

  void append(const Record& record) override {
    if (const auto* mark = std::get_if<Mark>(&record); mark != nullptr && mark->kind == MarkKind::section) {
      section_cell_ = quote_cell(mark->text);
    } else if (mark != nullptr && mark->kind == MarkKind::note) {
      next_notes_.push_back(mark->text);
    } else if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      write_held_frame();
      format_suffix(*frame);
      if (layout_.with_notes) {
        held_frame_ = *frame;
        held_notes_ = std::exchange(next_notes_, {});
      } else {
        write_frame(*frame);
      }
    }
  }

  void close() override {
    held_notes_.insert(held_notes_.end(), next_notes_.begin(), next_notes_.end());
    write_held_frame();
    write_buffer();
    file_.commit();
  }

 private:
  void write_held_frame() {
    if (held_frame_) {
      suffix_
          .append(held_notes_.empty() ? "" : quote_cell(fmt::format("{}", fmt::join(held_notes_, csv_note_separator))))
          .push_back(',');
      write_frame(*held_frame_);
    }
  }

  void write_frame(const FrameRecord& frame) {
    if (layout_.xy_unit == "px") {
      write_rows<5, 6>(frame);
    } else if (layout_.xy_unit == "nm") {
      write_rows<4, 4>(frame);
    } else {
      write_rows<7, 7>(frame);
    }
  }

  template <int XyDecimals, int ZDecimals>
  void write_rows(const FrameRecord& frame) {
    std::array<char, 2 * csv::max_field_bytes> prefix{};
    const std::ptrdiff_t prefix_bytes =
        csv::put_fixed<7>(csv::put_exact(prefix.data(), frame.info.number), frame.info.time_s) - prefix.data();
    const std::size_t max_row_bytes = 12 * csv::max_field_bytes + suffix_.size();
    for (const Result& result : frame.results) {
      if (used_bytes_ + max_row_bytes > buffer_.size()) {
        write_buffer();
        buffer_.resize(std::max(buffer_.size(), max_row_bytes));
      }
      char* out = &buffer_[used_bytes_];
      std::memcpy(out, prefix.data(), prefix.size());  // a constant size is faster than the exact one
      out = csv::put_result<XyDecimals, ZDecimals>(csv::put_exact(out + prefix_bytes, result.bead), result);
      out = std::ranges::copy(suffix_, out).out;
      out[-1] = '\n';
      used_bytes_ = out - buffer_.data();
    }
  }

  /// Sets the fields that end each row of the frame.
  void format_suffix(const FrameRecord& frame) {
    const FrameInfo& info = frame.info;
    std::array<char, 6 * csv::max_field_bytes> fields;
    char* out = fields.data();
    if (layout_.with_shifts) {
      out = csv::put_fixed<4>(csv::put_fixed<4>(out, info.shift.x_px), info.shift.y_px);
    }
    if (layout_.with_stage_positions) {
      for (const double position : {info.focus_um, info.magnet_height_mm, info.magnet_turns}) {
        out = csv::put_fixed<5>(out, position);
      }
    }
    suffix_.assign(fields.data(), out);
    for (std::size_t i = 0; i < layout_.column_names.size(); ++i) {
      const double value = i < frame.columns.size() ? frame.columns[i] : not_measured;
      suffix_.append(fields.data(), csv::put_exact(fields.data(), value));
    }
    if (layout_.with_sections) {
      suffix_.append(section_cell_).push_back(',');
    }
  }

  void write_buffer() { file_.write({buffer_.data(), std::exchange(used_bytes_, 0)}); }

  OutputFile file_;
  CsvLayout layout_;
  std::string section_cell_;
  std::string suffix_;
  std::optional<FrameRecord> held_frame_;  ///< written one frame late, so that the last frame gets the notes after it
  std::vector<std::string> held_notes_;
  std::vector<std::string> next_notes_;
  std::vector<char> buffer_ = std::vector<char>(256U << 10U);
  std::size_t used_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RecordSink> make_csv_sink(OutputFile file, CsvLayout layout) {
  return std::make_unique<CsvSink>(std::move(file), std::move(layout));
}

}  // namespace beadtrack
