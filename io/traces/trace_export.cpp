#include "io/trace_export.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "io/files/hdf5_object.h"
#include "io/input_claim.h"
#include "io/paths.h"
#include "io/reference_mean.h"
#include "io/traces/export_plan.h"
#include "io/traces/trace_formats.h"
#include "io/traces/trace_readers.h"

namespace beadtrack {
namespace {

constexpr std::size_t export_block_results = 1U << 16U;

struct RowRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

std::vector<const Mark*> get_sections(const TraceContents& contents) {
  std::vector<const Mark*> sections;
  for (const Mark& mark : contents.marks) {
    if (mark.kind == MarkKind::section) {
      sections.push_back(&mark);
    }
  }
  return sections;
}

std::vector<int> get_columns_as_listed(const TraceContents& contents, std::span<const std::int32_t> ids,
                                       std::string_view option) {
  std::unordered_map<std::int32_t, int> unused;
  for (int column = 0; const Bead& bead : contents.description.beads) {
    unused.emplace(bead.id, column++);
  }
  std::vector<int> columns;
  for (const std::int32_t id : ids) {
    const auto found = unused.find(id);
    if (found == unused.end()) {
      throw Error("{}: bead {} is {}", option, id,
                  std::ranges::count(ids, id) > 1 ? "named twice" : "not in the traces");
    }
    columns.push_back(found->second);
    unused.erase(found);
  }
  return columns;
}

struct TimedRow {
  std::uint64_t row = 0;
  double time_s = 0;  ///< infinite beyond the last row
};

/// This row, or the next that has a time. QTrk gives a frame that it lost the time zero.
TimedRow find_timed_row(TraceSource& traces, std::uint64_t row) {
  for (std::size_t count = 1; row < traces.get_contents().frames; count = std::min(4 * count, export_block_results)) {
    for (const FrameRecord& frame : traces.read(row, count, std::array{0})) {
      if (!std::isnan(frame.info.time_s) && (frame.info.time_s != 0 || row == 0)) {
        return {row, frame.info.time_s};
      }
      ++row;
    }
  }
  return {row, std::numeric_limits<double>::infinity()};
}

std::uint64_t find_row_of_time(TraceSource& traces, double time_s) {
  if (!traces.get_contents().units.time_known) {
    throw MissingOptionsError({"--time-unit"},
                              "a range of time needs the file's units: give --xy-unit, and --time-unit or --fps");
  }
  if (std::isinf(find_timed_row(traces, 0).time_s)) {
    throw MissingOptionsError({"--fps"}, "the traces have no times; a range of time needs --fps");
  }
  std::uint64_t low = 0;
  for (std::uint64_t high = traces.get_contents().frames; low < high;) {
    const std::uint64_t middle = std::midpoint(low, high);
    if (find_timed_row(traces, middle).time_s < time_s) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<bool> get_chosen_sections(std::span<const Mark* const> sections, std::span<const std::string> names) {
  std::vector<bool> chosen(sections.size());
  for (const std::string& name : names) {
    const bool is_name = std::ranges::count(sections, name, &Mark::text) > 0;
    bool found = false;
    for (std::size_t i = 0; i < sections.size(); ++i) {
      if (name == (is_name ? sections[i]->text : std::to_string(i))) {
        found = chosen[i] = true;
      }
    }
    if (!found) {
      std::string known;
      for (std::size_t i = 0; i < std::min<std::size_t>(sections.size(), 12); ++i) {
        known += fmt::format("{} {} '{}'", i == 0 ? ":" : ",", i, sections[i]->text.substr(0, 40));
      }
      throw Error("--section: there is no section '{}' among the traces' {}{}", name, sections.size(), known);
    }
  }
  return chosen;
}

/// In order, apart from each other, and none empty.
std::vector<RowRange> get_chosen_rows(TraceSource& traces, const TraceExport& settings) {
  const std::uint64_t frames = traces.get_contents().frames;
  RowRange within{settings.frames.first, std::min(settings.frames.end.value_or(frames), frames)};
  if (settings.from_s) {
    within.first = std::max(within.first, find_timed_row(traces, find_row_of_time(traces, *settings.from_s)).row);
  }
  if (settings.to_s) {
    within.end = std::min(within.end, find_row_of_time(traces, *settings.to_s));
  }
  std::vector<RowRange> ranges;
  const auto add = [&](std::uint64_t first, std::uint64_t end) {
    const RowRange range{std::max(first, within.first), std::min(end, within.end)};
    if (range.first < range.end && !ranges.empty() && ranges.back().end >= range.first) {
      ranges.back().end = std::max(ranges.back().end, range.end);
    } else if (range.first < range.end) {
      ranges.push_back(range);
    }
  };
  if (settings.sections.empty()) {
    add(0, frames);
  }
  const std::vector<const Mark*> sections = get_sections(traces.get_contents());
  const std::vector<bool> chosen = get_chosen_sections(sections, settings.sections);
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (chosen[i]) {
      add(find_row_of_frame(traces, sections[i]->frame),
          i + 1 < sections.size() ? find_row_of_frame(traces, sections[i + 1]->frame) : frames);
    }
  }
  if (ranges.empty()) {
    const double start_s = find_timed_row(traces, 0).time_s;
    throw Error("{}: none of its {} frames is among those chosen{}", traces.get_contents().description.source, frames,
                std::isfinite(start_s) && (settings.from_s || settings.to_s)
                    ? fmt::format("; the first is at {} s", start_s)
                    : "");
  }
  return ranges;
}

enum class ExportFormat : std::uint8_t { csv, hdf5, qtrk_text, qtrk_binary };

ExportFormat export_format(const std::filesystem::path& output) {
  const std::string extension = get_extension(output);
  if (extension == ".csv") {
    return ExportFormat::csv;
  }
  if (is_named_as_hdf5(output)) {
    return ExportFormat::hdf5;
  }
  if (extension != ".txt" && extension != ".bin") {
    throw Error("{}: traces are written as .csv or .h5, or as QTrk's .txt or .bin", output.string());
  }
  return extension == ".txt" ? ExportFormat::qtrk_text : ExportFormat::qtrk_binary;
}

/// Sets the plan's unit and pixel. Returns what x, y and z are to be multiplied by.
std::array<double, 3> choose_unit(ExportPlan& plan, ExportFormat format, const TraceExport& settings) {
  TraceContents& contents = plan.contents;
  const std::string output = plan.output.string();
  if (!contents.units.are_all_known()) {
    if (settings.unit || format == ExportFormat::hdf5) {
      throw MissingOptionsError({"--xy-unit"}, fmt::format("{}: this needs the traces' units: give --xy-unit", output));
    }
    if (contents.units.xy_known) {
      plan.unit = contents.units.nominal_pixels ? LengthUnit::um : LengthUnit::px;
    }
    return {1, 1, 1};
  }
  const bool nominal = contents.units.nominal_pixels;
  std::optional<PixelSize>& known = contents.description.pixel;
  if (settings.nm_per_px && (nominal || !known)) {
    validate(*settings.nm_per_px);
    known = settings.nm_per_px;
  }
  const bool has_pixel = known && (!nominal || settings.nm_per_px);
  plan.unit = settings.unit.value_or(format == ExportFormat::hdf5  ? LengthUnit::px
                                     : format != ExportFormat::csv ? LengthUnit::um
                                     : nominal && !has_pixel       ? LengthUnit::nm
                                                                   : LengthUnit::px);
  if (format == ExportFormat::hdf5 && plan.unit != LengthUnit::px) {
    throw Error("{}: HDF5 traces are in pixels, and record the pixel's size; for --unit, write .csv", output);
  }
  if (!has_pixel && nominal == (plan.unit == LengthUnit::px)) {
    throw MissingOptionsError({"--nm-per-px"},
                              fmt::format("{}: x and y are to be in {}, which needs --nm-per-px{}", output,
                                          length_unit_names.at(static_cast<std::size_t>(*plan.unit)),
                                          nominal ? "; or write .csv, in nm" : "; --unit px keeps them in pixels"));
  }
  if (plan.unit == LengthUnit::px) {
    return nominal ? std::array{nominal_pixel.x_nm / known->x_nm, nominal_pixel.y_nm / known->y_nm, 1.0}
                   : std::array{1.0, 1.0, 1.0};
  }
  const PixelSize pixel = nominal ? nominal_pixel : *known;
  const double unit_nm = plan.unit == LengthUnit::nm ? 1 : 1000;
  return {pixel.x_nm / unit_nm, pixel.y_nm / unit_nm, 1000 / unit_nm};
}

/// Takes the references, or the drift, out of the frames.
class Subtraction {
 public:
  /// Adds the references to `columns`.
  Subtraction(TraceSource& traces, const TraceExport& settings, std::vector<int>& columns)
      : beads_(columns.size()), drift_(settings.subtract_drift) {
    if (drift_ && !settings.references.empty()) {
      throw Error("--subtract-drift and --references exclude each other");
    }
    if (!settings.references.empty()) {
      const std::vector<int> references =
          get_columns_as_listed(traces.get_contents(), settings.references, "--references");
      mean_.emplace(traces, references);
      columns.insert(columns.end(), references.begin(), references.end());
    }
  }

  void apply(FrameRecord& frame) {
    if (!drift_ && !mean_) {
      return;
    }
    Drift& drift = frame.info.drift;
    const auto references = std::span(frame.results).subspan(beads_);
    const Origin origin = mean_ ? (*mean_)(references) : Origin{{drift.x_px, drift.y_px, drift.z_um}};
    // So that nobody subtracts it again.
    drift = {0, 0, 0, mean_ ? origin.reference_count : drift.references};
    frame.results.resize(beads_);
    bool loses = false;
    for (Result& result : frame.results) {
      loses = subtract_origin(origin, result) || loses;
    }
    frames_lost_ += loses ? 1 : 0;
    detected_ = detected_ || !std::isnan(origin.position[0]);
  }

  void finish(ExportSummary& summary) const {
    if ((drift_ || mean_) && !detected_) {
      throw Error("{}", drift_ ? "--subtract-drift: these frames have no drift; name the stuck beads with --references"
                               : "--references: none of them is ok in these frames");
    }
    if (mean_) {
      std::ranges::copy(mean_->get_warnings(), std::back_inserter(summary.warnings));
    }
    if (frames_lost_ > 0) {
      summary.warnings.push_back(
          fmt::format("in {} frames no reference was seen; the beads are NaN and lost there", frames_lost_));
    }
  }

 private:
  std::size_t beads_;
  bool drift_;
  std::optional<ReferenceMean> mean_;
  bool detected_ = false;
  std::uint64_t frames_lost_ = 0;
};

std::unique_ptr<RecordSink> make_csv_export(const ExportPlan& plan) {
  const TraceContents& contents = plan.contents;
  return make_csv_sink(plan.create(plan.output),
                       {.time_unit = contents.units.time_known ? "s" : "",
                        .xy_unit = plan.unit ? length_unit_names.at(std::to_underlying(*plan.unit)) : "",
                        .z_unit = !contents.units.z_known       ? ""
                                  : plan.unit == LengthUnit::nm ? "nm"
                                                                : "um",
                        .with_shifts = contents.description.stages.align_frames,
                        .with_stage_positions = contents.live,
                        .column_names = contents.column_names,
                        .with_sections = !get_sections(contents).empty(),
                        .with_notes = std::ranges::count(contents.marks, MarkKind::note, &Mark::kind) > 0});
}

std::unique_ptr<RecordSink> make_hdf5_export(const ExportPlan& plan, const TraceExport& settings) {
  const TraceContents& contents = plan.contents;
  const RecordingHeader header{.started_utc = contents.started_utc, .column_names = contents.column_names};
  auto sink = make_hdf5_sink(plan.create(plan.output), contents.description,
                             contents.live || !contents.marks.empty() ? &header : nullptr);
  if (settings.subtract_drift) {
    sink->get_root().set_text("subtracted", "drift");
  } else if (!settings.references.empty()) {
    sink->get_root().set_text("subtracted", fmt::format("the mean of beads {}", fmt::join(settings.references, ",")));
  }
  if (contents.files.size() == 1 && is_hdf5_file(contents.files.front())) {
    sink->copy_tables(contents.files.front());
  }
  return sink;
}

/// Appends the selected frames to a sink, each after its marks.
class FrameExporter {
 public:
  FrameExporter(const TraceContents& contents, RecordSink& sink, bool fills_gaps)
      : contents_(contents), sections_(get_sections(contents)), sink_(sink), fills_gaps_(fills_gaps) {}

  /// `contiguous` is false if the rows before this one were not selected.
  void append(FrameRecord frame, bool contiguous) {
    const std::uint64_t number = frame.info.number;
    if (frame_count_ > 0 && number <= last_number_) {
      throw Error("{}: the file is damaged: frame {} comes after frame {}", contents_.description.source, number,
                  last_number_);
    }
    if (fills_gaps_ && contiguous && frame_count_ > 0) {
      fill_gap(number);
    }
    // Of the marks in rows that were not selected, only the current section still applies.
    const auto next_section = std::ranges::upper_bound(sections_, number, {}, &Mark::frame);
    for (; next_mark_ < contents_.marks.size() && contents_.marks[next_mark_].frame <= number; ++next_mark_) {
      const Mark& mark = contents_.marks[next_mark_];
      if (contiguous || mark.frame == number || (next_section != sections_.begin() && &mark == next_section[-1])) {
        sink_.append(mark);
      }
    }
    sink_.append(std::move(frame));
    last_number_ = number;
    ++frame_count_;
  }

  void close(ExportSummary& summary) {
    for (; frame_count_ == contents_.frames && next_mark_ < contents_.marks.size(); ++next_mark_) {
      sink_.append(contents_.marks[next_mark_]);
    }
    summary.frames = frame_count_ + filled_count_;
    if (filled_count_ > 0) {
      summary.warnings.push_back(fmt::format("{} missing frames are filled with NaN", filled_count_));
    }
    sink_.close();
  }

 private:
  /// Frame numbers that skip more than this, beyond the frames that are there, are taken for damage.
  static constexpr std::uint64_t max_filled_frames = 1'000'000;

  void fill_gap(std::uint64_t end) {
    if (end - last_number_ - 1 > max_filled_frames + contents_.frames - filled_count_) {
      throw Error("{}: frame {} follows frame {}, which is too long a gap to fill", contents_.description.source, end,
                  last_number_);
    }
    for (; last_number_ + 1 < end; ++filled_count_) {
      FrameRecord gap{{.number = ++last_number_}};
      for (const Bead& bead : contents_.description.beads) {
        gap.results.push_back(make_unmeasured_result(gap.info, bead.id, Status::frame_missing));
      }
      sink_.append(std::move(gap));
    }
  }

  const TraceContents& contents_;
  std::vector<const Mark*> sections_;
  RecordSink& sink_;
  bool fills_gaps_;
  std::size_t next_mark_ = 0;
  std::uint64_t last_number_ = 0;
  std::uint64_t frame_count_ = 0;
  std::uint64_t filled_count_ = 0;
};

}  // namespace

ExportSummary export_traces(TraceSource& traces, const std::filesystem::path& output, IfExists if_exists,
                            const TraceExport& settings, const ProgressCallback& progress) {
  const ExportFormat format = export_format(output);
  const InputClaim claim(traces.get_contents().files);
  ExportPlan plan{.output = output,
                  .if_exists = if_exists,
                  .contents = traces.get_contents(),
                  .max_part_bytes = settings.max_part_bytes};
  const std::array<double, 3> factors = choose_unit(plan, format, settings);
  std::vector<int> columns = get_columns_as_listed(plan.contents, settings.beads, "--bead");
  if (columns.empty()) {
    columns.resize(plan.contents.description.beads.size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  TraceDescription& description = plan.contents.description;
  description.beads.clear();
  for (const int column : columns) {
    const Bead& bead = traces.get_contents().description.beads[column];
    description.beads.push_back({bead.id, bead.x_px * factors[0], bead.y_px * factors[1]});
  }
  const std::vector<RowRange> ranges = get_chosen_rows(traces, settings);
  Subtraction subtraction(traces, settings, columns);
  const bool for_qtrk = format == ExportFormat::qtrk_text || format == ExportFormat::qtrk_binary;
  ExportSummary summary{{}, 0, description.beads.size(), {}};
  const auto sink = for_qtrk                      ? make_qtrk_sink(plan, format == ExportFormat::qtrk_binary, summary)
                    : format == ExportFormat::csv ? make_csv_export(plan)
                                                  : make_hdf5_export(plan, settings);
  FrameExporter exporter(plan.contents, *sink, for_qtrk);
  const std::size_t block = std::clamp<std::size_t>(export_block_results / columns.size(), 1, 4096);
  for (const RowRange& range : ranges) {
    for (std::uint64_t first = range.first; first < range.end; first += block) {
      for (std::uint64_t row = first;
           FrameRecord& frame : traces.read(first, std::min<std::uint64_t>(block, range.end - first), columns)) {
        subtraction.apply(frame);
        for (Result& result : frame.results) {
          scale_position(result, factors);
        }
        exporter.append(std::move(frame), row++ != range.first || range.first == 0);
      }
      report_progress(progress, std::min(first + block, range.end), plan.contents.frames);
    }
  }
  subtraction.finish(summary);
  exporter.close(summary);
  if (!for_qtrk) {
    summary.files.push_back(output);
  }
  return summary;
}

}  // namespace beadtrack
