#include "io/trace_import.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/require_range.h"
#include "io/interop/beadtracker_settings.h"
#include "io/interop/foreign_traces.h"
#include "io/interop/qtrk_files.h"
#include "io/journal.h"
#include "io/paths.h"
#include "io/text/text_lines.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_imported_sections = 100'000;

/// Each line has a section's index, its first frame, and perhaps a name.
void read_sections(const std::filesystem::path& path, TraceFile& traces) {
  std::vector<Mark> marks;
  TextLines lines(path);
  std::vector<std::string_view> cells;
  while (const std::optional<TextLine> line = lines.read_next()) {
    const std::size_t gap = line->text.find_first_of("\t;,");
    const char delimiter = gap != std::string_view::npos ? line->text[gap] : ' ';
    split_cells(line->text, delimiter, cells);
    std::vector<std::string> texts = split_text_cells(line->original, delimiter);
    texts.resize(cells.size());
    const std::optional<double> frame =
        cells.size() >= 2 && parse_decimal(cells[0]) ? parse_decimal(cells[1]) : std::nullopt;
    if (line->comment || (!frame && marks.empty())) {
      continue;
    }
    if (!frame || *frame < 0 || *frame > 0x1p53 || *frame != std::floor(*frame) ||
        marks.size() == max_imported_sections) {
      throw Error("{}: line {}: expected an index, a frame and a name, for at most {} sections", path.string(),
                  line->position.line, max_imported_sections);
    }
    const auto number = static_cast<std::uint64_t>(*frame);
    const std::uint64_t row = std::max<std::uint64_t>(find_row_of_frame(traces, number), 1) - 1;
    marks.push_back(
        {MarkKind::section, number, traces.read(row, 1, std::array{0}).front().info.time_s,
         cells.size() > 2 ? fmt::format("{}", fmt::join(texts.begin() + 2, texts.end(), " ")) : std::string(cells[0])});
  }
  std::ranges::stable_sort(marks, {}, &Mark::frame);
  traces.get_contents().marks = std::move(marks);
  traces.get_contents().files.push_back(path);
}

/// A bead starts where the first frames have it.
void find_starts(TraceFile& traces) {
  std::vector<Bead>& beads = traces.get_contents().description.beads;
  for (const FrameRecord& frame : traces.read(0, std::clamp<std::size_t>(20'000 / beads.size(), 1, 100), {})) {
    for (std::size_t i = 0; i < beads.size(); ++i) {
      if (std::isnan(beads[i].x_px)) {
        beads[i] = {beads[i].id, frame.results[i].x_px, frame.results[i].y_px};
      }
    }
  }
}

std::unique_ptr<TraceFile> open_as_stored(const std::filesystem::path& path, const TraceImport& import) {
  if (is_journal(path)) {
    return open_hdf5_traces(path);
  }
  if (import.columns.empty() && is_magscope_traces(path)) {
    return open_magscope_traces(path);
  }
  if (is_hdf5_file(path)) {
    return open_hdf5_traces(path);
  }
  const bool binary = get_extension(path) == ".bin";
  if (!binary && import.columns.empty() && has_trace_header(path)) {
    return open_csv_traces(path);
  }
  std::unique_ptr<TraceFile> traces =
      binary ? open_qtrk_binary(path, import.layout) : open_text_traces(path, import.columns);
  find_starts(*traces);
  if (const std::filesystem::path sections = get_file_beside(path, "_sections.txt"); has_content(sections)) {
    read_sections(sections, *traces);
  }
  return traces;
}

std::vector<std::string> get_missing_units(const TraceUnits& units, const TraceImport& import) {
  std::vector<std::string> missing;
  if (!units.xy_known && !import.xy_unit) {
    missing.emplace_back("--xy-unit");
  } else if (!units.z_known && !import.z_unit && (units.xy_known || import.xy_unit == LengthUnit::px)) {
    missing.emplace_back("--z-unit");
  }
  if (!units.time_known && !import.time_unit && !import.fps) {
    missing.emplace_back("--time-unit");
  }
  return missing;
}

/// Names the options, and what the file's own numbers suggest.
std::string get_unit_advice(TraceFile& traces, const std::vector<std::string>& missing) {
  std::vector<std::string> parts;
  parts.reserve(missing.size());
  for (const std::string& option : missing) {
    parts.push_back(option + (option == "--xy-unit"  ? " px|um|nm"
                              : option == "--z-unit" ? " um|nm"
                                                     : " s|ms or --fps"));
  }
  const std::vector<FrameRecord> frames = traces.read(0, 2, std::array{0});
  if (missing.back() == "--time-unit" && frames.size() == 2) {
    parts.back() += fmt::format(" (its first frames are {:.4g} apart)", frames[1].info.time_s - frames[0].info.time_s);
  }
  return fmt::format(
      "{}{}", fmt::join(parts, ", and "),
      traces.get_contents().description.backend == "QTrk" ? "; BeadTracker's are usually um and ms" : "");
}

/// Brings a file's numbers into the units of Result.
class RescaledTraces final : public TraceSource {
 public:
  RescaledTraces(std::unique_ptr<TraceFile> file, const TraceImport& import, std::optional<PixelSize> pixel)
      : file_(std::move(file)), contents_(file_->get_contents()), fps_(import.fps) {
    const TraceUnits stored = std::exchange(contents_.units, {});
    const auto to_um = [](LengthUnit unit) { return unit == LengthUnit::nm ? 1e-3 : 1.0; };
    const LengthUnit xy_unit = !stored.xy_known        ? *import.xy_unit
                               : stored.nominal_pixels ? LengthUnit::um
                                                       : LengthUnit::px;
    if (pixel) {
      contents_.description.pixel = pixel;
    }
    if (xy_unit != LengthUnit::px) {
      contents_.units.nominal_pixels = !pixel;
      contents_.description.pixel = pixel.value_or(nominal_pixel);
      x_factor_ = to_um(xy_unit) * 1000 / contents_.description.pixel->x_nm;
      y_factor_ = to_um(xy_unit) * 1000 / contents_.description.pixel->y_nm;
    }
    z_factor_ = stored.z_known ? 1 : to_um(import.z_unit.value_or(xy_unit));
    time_factor_ = !stored.time_known && import.time_unit == TimeUnit::ms ? 1e-3 : 1;
    for (Bead& bead : contents_.description.beads) {
      bead = {bead.id, bead.x_px * x_factor_, bead.y_px * y_factor_};
    }
    for (Mark& mark : contents_.marks) {
      mark.time_s = get_time(std::max<std::uint64_t>(mark.frame, 1) - 1, mark.time_s);
    }
  }

  [[nodiscard]] const TraceContents& get_contents() const override { return contents_; }

  std::vector<FrameRecord> read(std::uint64_t first, std::size_t count, std::span<const int> columns) override {
    std::vector<FrameRecord> frames = file_->read(first, count, columns);
    for (FrameRecord& frame : frames) {
      frame.info.time_s = get_time(frame.info.number, frame.info.time_s);
      for (Result& result : frame.results) {
        result.time_s = frame.info.time_s;
        scale_position(result, {x_factor_, y_factor_, z_factor_});
      }
    }
    return frames;
  }

 private:
  [[nodiscard]] double get_time(std::uint64_t frame, double stored) const {
    return fps_ ? static_cast<double>(frame) / *fps_ : stored * time_factor_;
  }

  std::unique_ptr<TraceFile> file_;
  TraceContents contents_;
  std::optional<double> fps_;
  double x_factor_ = 1;
  double y_factor_ = 1;
  double z_factor_ = 1;
  double time_factor_ = 1;
};

}  // namespace

void validate(const PixelSize& pixel) {
  for (const double size_nm : {pixel.x_nm, pixel.y_nm}) {
    require_range("--nm-per-px", size_nm, 1, 1e6);
  }
}

std::unique_ptr<TraceSource> open_any_traces(const std::filesystem::path& path, const TraceImport& import) {
  require_range("--fps", import.fps.value_or(1), 1e-6, 1e9);
  if (import.z_unit == LengthUnit::px) {
    throw Error("--z-unit: z is in um or nm");
  }
  const BeadTrackerSettings settings =
      import.settings.empty() ? BeadTrackerSettings{} : read_beadtracker_settings(import.settings);
  std::optional<PixelSize> pixel = import.nm_per_px;
  if (!pixel && settings.pixel_nm) {
    pixel = PixelSize{*settings.pixel_nm, *settings.pixel_nm};
  }
  if (pixel) {
    validate(*pixel);
  }

  std::unique_ptr<TraceFile> file = open_as_stored(path, import);
  TraceContents& contents = file->get_contents();
  if (settings.exposure_s && std::isnan(contents.description.exposure_s)) {
    contents.description.exposure_s = *settings.exposure_s;
  }
  if (const std::vector<std::string> missing = get_missing_units(contents.units, import); !missing.empty()) {
    const std::string advice = get_unit_advice(*file, missing);
    if (!import.allow_unknown_units || import.xy_unit || import.z_unit || import.time_unit || import.fps || pixel) {
      throw MissingOptionsError(missing,
                                fmt::format("{}: the file does not name its units: give {}", path.string(), advice));
    }
    contents.warnings.push_back(
        fmt::format("{} does not name its units, so the numbers stay as they are. To convert them, give {}",
                    path.string(), advice));
    return file;
  }
  if (contents.units.are_all_known() && !pixel && !import.fps) {
    return file;
  }
  return std::make_unique<RescaledTraces>(std::move(file), import, pixel);
}

}  // namespace beadtrack
