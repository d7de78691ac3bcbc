#include "bindings/c/recording_writer.h"

#include <algorithm>

#include "core/error.h"
#include "io/paths.h"
#include "io/recording_file.h"
#include "io/text/text_lines.h"

namespace beadtrack::capi {
namespace {

constexpr std::size_t max_name_bytes = 200;
/// Each number that is skipped becomes a row of the file.
constexpr std::uint64_t max_gap_frames = 1'000'000;

double FrameInfo::* get_stage_field(std::string_view name) {
  return name == "focus_um"           ? &FrameInfo::focus_um
         : name == "magnet_height_mm" ? &FrameInfo::magnet_height_mm
         : name == "magnet_turns"     ? &FrameInfo::magnet_turns
                                      : nullptr;
}

constexpr std::string_view whitespace = " \t\r\n";

}  // namespace

std::vector<std::string> read_column_names(std::string_view text) {
  std::vector<std::string> names;
  for (text = trim_whitespace(text, whitespace); !text.empty();) {
    const std::size_t end = std::min(text.find(','), text.size());
    const std::string_view name = trim_whitespace(text.substr(0, end), whitespace);
    text.remove_prefix(std::min(end + 1, text.size()));
    if (name.empty() || name == "." || name.size() > max_name_bytes || name.find_first_of("/\t\n") != name.npos) {
      throw Error("{:?} cannot name a column: names have 1 to {} bytes, no slash, and commas between them", name,
                  max_name_bytes);
    }
    if (std::ranges::find(names, name) != names.end()) {
      throw Error("the column name {:?} is used twice", name);
    }
    if (names.size() == max_columns) {
      throw Error("there are more than {} columns", max_columns);
    }
    names.emplace_back(name);
  }
  return names;
}

RecordingWriter::RecordingWriter(OutputFile file, RecordingHeader header, std::vector<std::string> column_names)
    : path_(std::filesystem::absolute(file.get_path())), column_names_(std::move(column_names)) {
  for (const std::string& name : column_names_) {
    if (stage_fields_.emplace_back(get_stage_field(name)) == nullptr) {
      header.column_names.push_back(name);
    }
  }
  recorder_.emplace(RecorderSettings{.traces = std::make_unique<JournalWriter>(std::move(file), header)});
}

std::size_t RecordingWriter::get_slot(std::int32_t bead, std::size_t guess) const {
  if (guess < beads_.size() && beads_[guess].id == bead) {
    return guess;
  }
  const auto found = slots_.find(bead);
  if (found == slots_.end()) {
    throw Error("bead {} is not among those of bt_set_beads, so it cannot be recorded", bead);
  }
  return found->second;
}

void RecordingWriter::check(std::uint64_t number, std::span<const Region> regions) {
  if (const std::string failure = recorder_->get_failure(); !failure.empty()) {
    throw Error("the recording has failed ({}); call bt_record_stop to go on without it", failure);
  }
  // Only this thread changes it.
  const std::uint64_t last = last_accepted_ ? last_accepted_->number : 0;
  const bool same_frame = !last_frame_ended_ && number == last;
  if (number == UINT64_MAX || (last_accepted_ && !same_frame && (number <= last || number - last > max_gap_frames))) {
    throw Error("frame {} follows frame {}; while recording, the numbers must rise, by at most {}", number, last,
                max_gap_frames);
  }
  ++checks_;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const std::size_t slot = get_slot(regions[i].bead, i);
    if (std::exchange(checked_in_[slot], checks_) == checks_ || (same_frame && accepted_in_[slot] == frames_)) {
      throw Error("bead {} is given twice for frame {}; while recording, each frame needs a number of its own",
                  regions[i].bead, number);
    }
  }
}

void RecordingWriter::accept(const FrameInfo& frame, std::span<const Region> regions) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_frame_ended_, false) || frame.number != last_accepted_->number) {
    ++frames_;
  }
  for (std::size_t i = 0; i < regions.size(); ++i) {
    accepted_in_[get_slot(regions[i].bead, i)] = frames_;
  }
  last_accepted_ = frame;
  write_early_marks(frame.number);
}

void RecordingWriter::refuse(const FrameInfo& frame) {
  const std::scoped_lock lock(mutex_);
  last_refused_ = FrameInfo{.number = frame.number, .time_s = frame.time_s};
}

void RecordingWriter::add_results(const FrameInfo& frame, std::span<const double> columns,
                                  std::span<const Result> results) {
  if (!open_ || open_->info.number != frame.number) {
    write_open_frame();
    recorder_->wait_for_capacity(no_deadline);
    open_frame(frame, columns);
  }
  if (frame.status == FrameStatus::tracked) {
    open_->info.status = FrameStatus::tracked;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    open_->results[get_slot(results[i].bead, i)] = results[i];
  }
  open_results_ += results.size();
  if (open_results_ == beads_.size()) {
    write_open_frame();
  }
}

void RecordingWriter::open_frame(const FrameInfo& frame, std::span<const double> columns) {
  FrameRecord& record = open_.emplace(FrameRecord{frame});
  open_results_ = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    (stage_fields_[i] != nullptr ? record.info.*stage_fields_[i] : record.columns.emplace_back()) = columns[i];
  }
  record.results.reserve(beads_.size());
  for (const Bead& bead : beads_) {
    record.results.push_back(make_unmeasured_result(frame, bead.id, Status::frame_missing));
  }
}

void RecordingWriter::write_open_frame() {
  if (open_) {
    if (open_->info.status != FrameStatus::tracked) {
      open_->results.clear();
    }
    recorder_->add(std::move(*open_));
    open_.reset();
    ++frames_recorded_;
  }
}

void RecordingWriter::mark(MarkKind kind, std::string text) {
  const std::scoped_lock lock(mutex_);
  if (last_accepted_) {
    recorder_->add(Mark{kind, last_accepted_->number + 1, last_accepted_->time_s, std::move(text)});
  } else {
    early_marks_.push_back({kind, 0, not_measured, std::move(text)});
  }
}

void RecordingWriter::write_early_marks(std::uint64_t first_frame) {
  for (Mark& early : std::exchange(early_marks_, {})) {
    early.frame = first_frame;
    recorder_->add(std::move(early));
  }
}

void RecordingWriter::add(Record record) {
  write_open_frame();
  last_frame_ended_ = true;
  if (const auto* list = std::get_if<BeadListRecord>(&record)) {
    set_beads(list->beads);
  } else if (auto* calibration = std::get_if<CalibrationRecord>(&record)) {
    calibration->calibration.reset();  // only a journal of pixels has a use for the arrays
  }
  recorder_->add(std::move(record));
}

void RecordingWriter::set_beads(std::vector<Bead> beads) {
  beads_ = std::move(beads);
  slots_.clear();
  for (std::size_t slot = 0; slot < beads_.size(); ++slot) {
    slots_.emplace(beads_[slot].id, slot);
  }
  checked_in_.assign(beads_.size(), 0);
  accepted_in_.assign(beads_.size(), 0);
}

void RecordingWriter::finish() {
  write_open_frame();
  write_early_marks(0);
  if (last_accepted_ && last_refused_ && last_refused_->number > last_accepted_->number &&
      last_refused_->number - last_accepted_->number <= max_gap_frames) {
    recorder_->add(FrameRecord{*last_refused_});
  }
  try {
    recorder_->close();
  } catch (const Error& error) {
    throw Error("{}; {} keeps what was written before, for bt_recover_recording", error.what(), to_utf8(path_));
  }
  recorder_.reset();
  finish_recording(path_);
}

}  // namespace beadtrack::capi
