#include "io/recording_file.h"

#include <algorithm>
#include <map>

#include "io/paths.h"
#include "io/traces/acquisition_group.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

/// More than two days at 5 kHz. Each gets a row, so a number without a limit could fill the disk.
constexpr std::uint64_t max_skipped_frames = 1'000'000'000;
constexpr std::size_t max_warnings = 10;

/// With every bead that was ever tracked, by id, and without tables.
TraceDescription describe_journal(const std::filesystem::path& journal, const RecordingHeader& header,
                                  CsvLayout& layout) {
  JournalReader reader(journal);
  TraceDescription description;
  description.settings = header.settings;
  description.source = header.source;
  description.backend = header.backend;
  description.command = header.command;
  description.exposure_s = header.exposure_s;
  if (const double nm_per_px = header.nm_per_px; nm_per_px > 0) {
    description.pixel = {nm_per_px, nm_per_px};
  }
  std::map<std::int32_t, Bead> beads;
  const auto add = [&](const std::vector<Bead>& listed) {
    for (const Bead& bead : listed) {
      beads.emplace(bead.id, bead);
    }
  };
  add(header.beads);
  while (const auto record = reader.read_next(JournalReader::Frames::skip)) {
    if (const auto* frame = std::get_if<FrameRecord>(&*record)) {
      for (const Result& result : frame->results) {
        beads.try_emplace(result.bead, Bead{result.bead, result.x_px, result.y_px});
      }
    } else if (const auto* mark = std::get_if<Mark>(&*record)) {
      layout.with_notes |= mark->kind == MarkKind::note;
      layout.with_sections |= mark->kind == MarkKind::section;
    } else if (const auto* bead_list = std::get_if<BeadListRecord>(&*record)) {
      add(bead_list->beads);
    } else if (const auto* calibration = std::get_if<CalibrationRecord>(&*record)) {
      description.calibration = calibration->description;
    } else if (const auto* processing = std::get_if<ProcessingRecord>(&*record)) {
      description.radial_weights = processing->radial_weights;
      description.stages.repair_pixels |= processing->stages.repair_pixels;
      description.stages.align_frames |= processing->stages.align_frames;
    }
  }
  for (const auto& [id, bead] : beads) {
    description.beads.push_back(bead);
  }
  return description;
}

}  // namespace

JournalConverter::JournalConverter(const std::filesystem::path& journal, const JournalReader& reader,
                                   const RecordingHeader& header, OutputFile output, ProgressCallback progress)
    : reader_(reader), progress_(std::move(progress)) {
  CsvLayout layout;
  const TraceDescription description = describe_journal(journal, header, layout);
  beads_ = description.beads;
  listed_.resize(beads_.size());
  if (get_extension(output.get_path()) == ".csv") {
    layout.with_shifts = description.stages.align_frames;
    sink_ = make_csv_sink(std::move(output), std::move(layout));
  } else {
    sink_ = make_hdf5_sink(std::move(output), description, &header);
  }
}

void JournalConverter::set_listed_beads(const auto& items, const auto& get_id) {
  listed_.assign(beads_.size(), false);
  columns_.clear();
  for (const auto& item : items) {
    columns_.push_back(std::ranges::lower_bound(beads_, std::invoke(get_id, item), {}, &Bead::id) - beads_.begin());
    listed_.at(columns_.back()) = true;
  }
}

void JournalConverter::report_damage(std::optional<std::uint64_t> next) {
  const std::uint64_t bytes = reader_.get_damaged_bytes() - std::exchange(reported_bytes_, reader_.get_damaged_bytes());
  if (bytes == 0) {
    return;
  }
  const std::uint64_t first = next_frame_.value_or(0);
  std::string text = fmt::format(
      "{} bytes of the journal are damaged: {} lost, with any notes, sections and setup changes there", bytes,
      !next           ? fmt::format("any frames from {} on are", first)
      : *next > first ? fmt::format("frames {} to {} are", first, *next - 1)
                      : fmt::format("no frame before frame {} is", first));
  sink_->append(Mark{MarkKind::event, first, not_measured, text});
  if (warnings_.size() < max_warnings) {
    warnings_.push_back(warnings_.size() + 1 < max_warnings ? std::move(text)
                                                            : "the recording's events list further damage");
  }
}

void JournalConverter::close() {
  report_damage({});
  sink_->close();
}

void JournalConverter::append(const Record& record) {
  if (const auto* frame = std::get_if<FrameRecord>(&record)) {
    const std::uint64_t expected = next_frame_.value_or(frame->info.number);
    if (frame->info.number - expected > max_skipped_frames) {
      throw Error("the journal is damaged: frame {} comes after frame {}", frame->info.number, expected - 1);
    }
    if (reader_.get_damaged_bytes() > 0 && !frame->results.empty()) {
      set_listed_beads(frame->results, &Result::bead);
    }
    report_damage(frame->info.number);
    for (std::uint64_t number = expected; number < frame->info.number; ++number) {
      write_row({.info = {.number = number}});
    }
    next_frame_ = frame->info.number + 1;
    write_row(*frame);
  } else if (const auto* list = std::get_if<BeadListRecord>(&record)) {
    set_listed_beads(list->beads, &Bead::id);
  } else {
    if (const auto* mark = std::get_if<Mark>(&record); mark != nullptr && mark->text == file_restored_event) {
      warnings_.push_back(mark->text);
    }
    sink_->append(record);
  }
}

void JournalConverter::write_row(const FrameRecord& frame) {
  auto& row = std::get<FrameRecord>(row_);
  row.info = frame.info;
  row.columns = frame.columns;
  row.results.resize(beads_.size());
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    row.results[i] =
        make_unmeasured_result(frame.info, beads_[i].id, listed_[i] ? Status::frame_missing : Status::not_tracked);
  }
  for (std::size_t i = 0; i < frame.results.size(); ++i) {
    row.results[columns_.at(i)] = frame.results[i];
  }
  sink_->append(row_);
  counts_.add(frame.info.status);
  report_progress(progress_, ++counts_.captured, 0);
}

RecordingSummary convert_journal(const std::filesystem::path& journal, OutputFile output,
                                 const ProgressCallback& progress) {
  JournalReader reader(journal);
  JournalConverter converter(journal, reader, reader.get_header(), std::move(output), progress);
  while (const auto record = reader.read_next()) {
    converter.append(*record);
  }
  converter.close();
  return converter.get_summary();
}

RecordingSummary finish_recording(const std::filesystem::path& path, const ProgressCallback& progress) {
  LockedFile journal(path, SystemFile::Mode::read);
  if (JournalReader(path).get_header().has_pixels) {
    throw Error("{}: it holds pixels; `beadtrack retrack` makes traces from them", to_utf8(path));
  }
  const std::filesystem::path finished = std::filesystem::path(path) += ".finishing";
  try {
    RecordingSummary summary = convert_journal(path, {finished, IfExists::overwrite}, progress);
    if (summary.damaged) {
      const std::filesystem::path kept = find_unused_path(path, ".damaged");
      std::filesystem::copy_file(path, kept);
      SystemFile(kept, SystemFile::Mode::append).sync();
      summary.warnings.push_back(fmt::format("the damaged journal is kept as {}", to_utf8(kept)));
    }
    journal.replace_with(finished);
    return summary;
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    std::filesystem::remove(finished, ignored);
    throw Error(
        "{0}: the recording is kept, but is not HDF5 yet ({1}); run `beadtrack recover {0}`, with -o if the "
        "disk is full",
        to_utf8(path), error.what());
  }
}

bool is_live_recording(const std::filesystem::path& path) {
  try {
    return is_journal(path) || hdf5::Object::open_file(path).has_child(acquisition_group_name);
  } catch (const Error&) {
    return false;
  }
}

RecordingSummary read_recording_summary(const std::filesystem::path& path) {
  const hdf5::Object root = hdf5::Object::open_file(path);
  const hdf5::Object group = root.get_child(acquisition_group_name);
  RecordingSummary summary;
  for (const auto& [name, field] : frame_count_fields) {
    summary.counts.*field = group.get_number<std::uint64_t>(name);
  }
  summary.beads = root.get_child("bead").get_shape().at(0);
  return summary;
}

}  // namespace beadtrack
