#include <algorithm>
#include <deque>
#include <fstream>

#include "io/interop/qtrk_files.h"
#include "io/text/text_lines.h"
#include "io/traces/csv_fields.h"
#include "io/traces/export_plan.h"

namespace beadtrack {
namespace {

std::string make_binary_header(std::size_t beads) {
  std::string names;
  for (const MotorColumn& motor : motor_columns) {
    names.append(motor.name).push_back('\0');
  }
  std::string header;
  for (const std::size_t field : {std::size_t{2}, beads, motor_columns.size(), 16 + names.size()}) {
    append_bytes(header, static_cast<std::int32_t>(field));
  }
  return header + names;
}

/// Whether the file has these lines, whatever its line breaks and trailing tabs.
bool has_same_lines(const std::filesystem::path& path, std::string_view text) {
  if (!has_content(path)) {
    return false;
  }
  std::string found;
  // Not through InputFile, since this is an output.
  std::ifstream file(path, std::ios::binary);
  for (std::string line; found.size() <= text.size() && std::getline(file, line);) {
    found.append(trim_whitespace(line, " \t\r")).push_back('\n');
  }
  return found == text;
}

/// The scripts that read these files take a row's number for its frame, so each file counts from 0 and has no gaps.
class QtrkSink final : public RecordSink {
 public:
  QtrkSink(const ExportPlan& plan, bool binary, ExportSummary& summary)
      : plan_(plan), summary_(summary), binary_(binary), time_factor_(plan.contents.units.time_known ? 1000 : 1) {
    const std::vector<Bead>& beads = plan.contents.description.beads;
    if (binary) {
      const std::uint64_t header_bytes = make_binary_header(beads.size()).size();
      const std::uint64_t record_bytes = 12 + 4 * motor_columns.size() + 16 * beads.size();
      if (plan.max_part_bytes <= header_bytes + record_bytes) {
        throw Error("{}: one frame does not fit in {} bytes", plan.output.string(), plan.max_part_bytes);
      }
      rows_per_part_ = (plan.max_part_bytes - 1 - header_bytes) / record_bytes;
    } else {
      motors_.emplace(plan.create(get_file_beside(plan.output, "_motors.txt")));
    }
    start_part();
  }

  void append(const Record& record) override {
    if (const auto* mark = std::get_if<Mark>(&record); mark != nullptr && mark->kind == MarkKind::section) {
      section_name_ = mark->text;
      section_starts_ = true;
    } else if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      for (const MotorColumn& motor : motor_columns) {
        if (motor.field != nullptr &&
            (!std::isnan(frame->info.*motor.field) || frame->info.status == FrameStatus::tracked)) {
          stage_positions_.*motor.field = frame->info.*motor.field;
        }
      }
      write_row(*frame);
    }
  }

  void close() override {
    std::deque<OutputFile> sections;
    for (const Part& part : parts_) {
      // NAME.txt and NAME.bin share this file.
      if (const std::filesystem::path path = get_file_beside(part.file.get_path(), "_sections.txt");
          !has_same_lines(path, part.sections)) {
        sections.emplace_back(plan_.create(path)).write(part.sections);
      }
    }
    const auto commit = [&](OutputFile& file) {
      file.commit();
      summary_.files.push_back(file.get_path());
    };
    for (Part& part : parts_) {
      commit(part.file);
    }
    if (motors_) {
      commit(*motors_);
    }
    std::ranges::for_each(sections, commit);
    if (untrusted_count_ > 0) {
      summary_.warnings.push_back(fmt::format(
          "{} results that are not ok are written as NaN, since QTrk's text has no status", untrusted_count_));
    }

    if (const std::filesystem::path next = get_part_path(parts_.size()); binary_ && has_content(next)) {
      summary_.warnings.push_back(fmt::format("{} is older, and no part of this export", next.string()));
    }
  }

 private:
  struct Part {
    OutputFile file;
    std::string sections{};
    std::size_t section_count = 0;
  };

  [[nodiscard]] std::filesystem::path get_part_path(std::size_t index) const {
    return index == 0
               ? plan_.output
               : get_file_beside(plan_.output, fmt::format("_{}{}", index + 1, plan_.output.extension().string()));
  }

  void start_part() {
    parts_.push_back({plan_.create(get_part_path(parts_.size()))});
    if (binary_) {
      parts_.back().file.write(make_binary_header(plan_.contents.description.beads.size()));
    }
    row_ = 0;
  }

  void write_row(const FrameRecord& frame) {
    if (row_ == rows_per_part_) {
      start_part();
    }
    Part& part = parts_.back();
    if (std::exchange(section_starts_, false) || row_ == 0) {
      const std::string index = std::to_string(part.section_count++);
      std::string name = section_name_ != index ? "\t" + section_name_ : "\t";
      std::replace_if(name.begin() + 1, name.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
      part.sections.append(trim_whitespace(fmt::format("{}\t{}{}", index, row_, name))).push_back('\n');
    }
    if (binary_) {
      write_record(frame);
    } else {
      write_lines(frame);
    }
    ++row_;
  }

  /// A stage's last reading holds through frames that are missing.
  [[nodiscard]] double get_motor_position(const MotorColumn& motor) const {
    return motor.field != nullptr ? stage_positions_.*motor.field : not_measured;
  }

  void write_record(const FrameRecord& frame) {
    buffer_.clear();
    append_bytes(buffer_, static_cast<std::uint32_t>(row_));
    append_bytes(buffer_, frame.info.time_s * time_factor_);
    for (const MotorColumn& motor : motor_columns) {
      append_bytes(buffer_, static_cast<float>(get_motor_position(motor)));
    }
    for (const Result& result : frame.results) {
      append_bytes(buffer_, std::array{static_cast<float>(result.x_px), static_cast<float>(result.y_px),
                                       static_cast<float>(result.z_um)});
    }
    for (const Result& result : frame.results) {
      append_bytes(buffer_, static_cast<std::int32_t>(result.status));
    }
    parts_.back().file.write(buffer_);
  }

  void write_lines(const FrameRecord& frame) {
    buffer_.resize((3 * frame.results.size() + motor_columns.size() + 3) * (csv::max_field_bytes + 1));
    char* const start = csv::put_fixed<6>(csv::put_exact(buffer_.data(), row_), frame.info.time_s * time_factor_);
    const auto end_line = [&](char* end, OutputFile& file) {
      std::ranges::transform(buffer_.data(), end, buffer_.data(),
                             [](char letter) { return letter == ',' ? '\t' : letter; });
      *end = '\n';
      file.write(std::string_view(buffer_.data(), end + 1));
    };
    char* out = start;
    for (const Result& result : frame.results) {
      // The format has no status, so readers trust every number.
      const bool untrusted = !has_trusted_xy(result.status) && std::isfinite(result.x_px);
      untrusted_count_ += untrusted ? 1 : 0;
      for (const double value : {result.x_px, result.y_px, result.z_um}) {
        out = csv::put_fixed<7>(out, untrusted ? not_measured : value);
      }
    }
    end_line(out, parts_.back().file);
    out = start;
    for (const MotorColumn& motor : motor_columns) {
      out = csv::put_fixed<7>(out, get_motor_position(motor));
    }
    end_line(out, *motors_);
  }

  const ExportPlan& plan_;
  ExportSummary& summary_;
  bool binary_;
  double time_factor_;
  std::uint64_t rows_per_part_ = std::numeric_limits<std::uint64_t>::max();
  std::deque<Part> parts_;
  std::optional<OutputFile> motors_;
  std::uint64_t row_ = 0;  ///< within the part
  std::string section_name_;
  bool section_starts_ = false;
  FrameInfo stage_positions_;  ///< the last readings
  std::string buffer_;
  std::uint64_t untrusted_count_ = 0;
};

}  // namespace

std::unique_ptr<RecordSink> make_qtrk_sink(const ExportPlan& plan, bool binary, ExportSummary& summary) {
  return std::make_unique<QtrkSink>(plan, binary, summary);
}

}  // namespace beadtrack
