#include "engine/convert.h"

#include <algorithm>

#include "io/files/hdf5_object.h"
#include "io/frame_writer.h"
#include "io/input_file.h"
#include "io/interop/foreign_traces.h"
#include "io/interop/motor_script.h"
#include "io/journal.h"
#include "io/lists.h"
#include "io/paths.h"
#include "io/table_file.h"
#include "io/text/text_table.h"

namespace beadtrack {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

std::string start_of_file(const std::filesystem::path& path) {
  InputFile file(path);
  std::string start(std::min<std::uint64_t>(file.size(), 64U << 10U), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

/// LabVIEW's arrays share their extension with QTrk's traces, and must have just the size that their header gives.
bool opens_as_frames(const std::filesystem::path& path) {
  try {
    return open_frames(path) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

bool looks_like_zlut(TableRows& rows) {
  std::vector<double> z;
  for (std::size_t column = 0; column < rows.get_columns(); ++column) {
    z.push_back(parse_decimal(rows.get_cell(column)).value_or(not_measured));
  }
  const auto always = [&](const auto& order) { return std::ranges::adjacent_find(z, std::not_fn(order)) == z.end(); };
  return z.size() >= 5 && (always(std::less{}) || always(std::greater{}));
}

FileKind get_kind_of_text(const std::filesystem::path& path) {
  if (has_trace_header(path)) {
    return FileKind::traces;
  }
  if (has_bead_list_header(path)) {
    return FileKind::beads;
  }
  if (looks_like_motor_script(start_of_file(path))) {
    return FileKind::script;
  }
  TableRows rows(path);
  if (rows.get_columns() <= 2) {
    return FileKind::beads;
  }
  if (looks_like_qtrk_text(path)) {
    return FileKind::traces;
  }
  if (rows.read_next() && looks_like_zlut(rows)) {
    return FileKind::tables;
  }
  throw MissingOptionsError(
      {"--columns"},
      fmt::format("{}: cannot tell what its {} columns are; if they are traces, name them as in --columns "
                  "skip,magnet,rotation,x,y,z, where x,y,z repeat for each bead",
                  path.string(), rows.get_columns()));
}

FileKind get_kind_to_convert(const Conversion& conversion) {
  if (conversion.kind) {
    return *conversion.kind;
  }
  const std::string output = get_extension(conversion.output);
  if (output == ".radialzlut") {
    return FileKind::tables;
  }
  const FileKind held = conversion.traces.columns.empty() ? get_kind_of(conversion.input) : FileKind::traces;
  if (held == FileKind::frames && is_named_as_hdf5(conversion.output)) {
    return FileKind::tables;
  }
  const bool lists_beads = held == FileKind::settings ||
                           (held == FileKind::tables && is_hdf5_file(split_table_number(conversion.input).first));
  return lists_beads && output == ".csv" ? FileKind::beads : held;
}

void require_extension(const Conversion& conversion, std::initializer_list<std::string_view> extensions,
                       std::string_view rule) {
  if (!is_one_of(get_extension(conversion.output), extensions)) {
    throw Error("{}: {}", conversion.output.string(), rule);
  }
}

OutputFile create_output(const Conversion& conversion) { return {conversion.output, conversion.if_exists}; }

void convert_traces(const Conversion& conversion, ConversionReport& report) {
  TraceImport import = conversion.traces;
  const TraceExport& selection = conversion.selection;
  import.allow_unknown_units =
      !is_named_as_hdf5(conversion.output) && !selection.unit && !selection.from_s && !selection.to_s;
  // Opening may take long, so a bad output is refused first.
  require_extension(conversion, {".csv", ".h5", ".hdf5", ".txt", ".bin"},
                    "traces are written as .csv or .h5, or as QTrk's .txt or .bin");
  create_output(conversion);
  const std::unique_ptr<TraceSource> traces = open_any_traces(conversion.input, import);
  ExportSummary summary =
      export_traces(*traces, conversion.output, conversion.if_exists, selection, conversion.progress);
  report = {FileKind::traces, std::move(summary.files), summary.frames, summary.beads, traces->get_contents().warnings};
  report.warnings.insert(report.warnings.end(), summary.warnings.begin(), summary.warnings.end());
}

void convert_tables(const Conversion& conversion, ConversionReport& report) {
  require_extension(conversion, {".h5", ".hdf5", ".radialzlut"},
                    "lookup tables are written as .h5, or as QTrk's .radialzlut");
  OutputFile file = create_output(conversion);
  ImportedTables imported = open_any_tables(conversion.input, conversion.tables);
  report.beads = imported.tables.beads.size();
  if (get_extension(conversion.output) == ".radialzlut") {
    report.warnings = export_radialzlut(std::move(file), imported.tables, conversion.tables);
    return;
  }
  write_lookup_tables(std::move(file), imported.tables);
  report.warnings = std::move(imported.warnings);
}

std::vector<Bead> get_beads_in(const std::filesystem::path& path) {
  if (get_extension(path) == ".xml") {
    return read_beadtracker_settings(path).beads;
  }
  if (!is_journal(path) && !is_hdf5_file(path)) {
    return read_bead_list(path).beads;
  }
  if (get_kind_of(path) == FileKind::traces) {
    return open_traces(path)->get_contents().description.beads;
  }
  std::vector<Bead> beads;
  for (const BeadTable& table : read_lookup_tables(path).beads) {
    beads.push_back(table.bead);
  }
  return beads;
}

void convert_beads(const Conversion& conversion, ConversionReport& report) {
  require_extension(conversion, {".csv", ".txt"}, "a bead list is written as .csv, or as BeadTracker's .txt");
  OutputFile file = create_output(conversion);
  const std::vector<Bead> beads = read_any_beads(conversion.input);
  write_bead_list(std::move(file), beads);
  report.beads = beads.size();
}

void convert_frames(const Conversion& conversion, ConversionReport& report) {
  OutputFile file = create_output(conversion);
  const std::unique_ptr<FrameSource> source =
      conversion.open_frames ? conversion.open_frames() : open_frames(conversion.input);
  if (!conversion.open_frames && !source->get_truncation_warning().empty()) {
    report.warnings.push_back(source->get_truncation_warning());
  }
  if (source->is_colour()) {
    report.warnings.emplace_back("the frames are in colour, and are written as the grey that tracking sees");
  }
  const FrameRange& range = conversion.selection.frames;
  report.frames = range.count_frames_in(*source);
  const std::unique_ptr<FrameWriter> writer =
      make_frame_writer(std::move(file), source->format(), report.frames, source->get_geometry());
  std::vector<std::byte> pixels(source->format().bytes());
  for (std::uint64_t done = 0; done < report.frames; ++done) {
    source->read(range.first + done, pixels.data());
    writer->write(ImageView(source->format(), pixels.data()));
    report_progress(conversion.progress, done + 1, report.frames);
  }
  writer->close();
}

void convert_text(const Conversion& conversion, ConversionReport& report) {
  if (report.kind == FileKind::settings) {
    require_extension(conversion, {".toml"},
                      "settings are written as .toml; --as beads and --as script take those from them");
  } else {
    require_extension(conversion, {".txt", ".protocol", ""}, "a protocol is written as .txt or .protocol");
  }
  OutputFile file = create_output(conversion);
  Translation translation = report.kind == FileKind::settings ? to_toml(read_beadtracker_settings(conversion.input))
                                                              : read_motor_script(conversion.input);
  file.write(translation.text);
  file.commit();
  report.warnings = std::move(translation.warnings);
}

}  // namespace

bool is_named_as_data(const std::filesystem::path& path) {
  return is_one_of(get_extension(path), {".h5", ".hdf5", ".csv", ".txt", ".bin", ".radialzlut", ".xml"});
}

FileKind get_kind_of(const std::filesystem::path& path) {
  const std::string extension = get_extension(split_table_number(path).first);
  if (extension == ".radialzlut") {
    return FileKind::tables;
  }
  if (extension == ".xml") {
    return FileKind::settings;
  }
  const bool pattern =
      !std::filesystem::exists(path) && path.filename().string().find_first_of("*?[") != std::string::npos;
  if (extension == ".bin" && !pattern) {
    return opens_as_frames(path) ? FileKind::frames : FileKind::traces;
  }
  if (pattern || extension == ".raw" || is_named_as_frames(path)) {
    return FileKind::frames;
  }
  if (is_journal(path) || is_magscope_traces(path)) {
    return FileKind::traces;
  }
  if (std::filesystem::is_directory(path)) {
    return FileKind::frames;
  }
  if (is_hdf5_file(path)) {
    return hdf5::Object::open_file(path).has_child("x_px") ? FileKind::traces : FileKind::tables;
  }
  return get_kind_of_text(path);
}

ConversionReport convert_file(const Conversion& conversion) {
  ConversionReport report{get_kind_to_convert(conversion), {conversion.output}};
  const TraceExport& selection = conversion.selection;
  if (report.kind != FileKind::traces &&
      (!selection.sections.empty() || !selection.beads.empty() || selection.from_s || selection.to_s ||
       selection.unit || !selection.references.empty() || selection.subtract_drift)) {
    throw Error(
        "{}: --section, --bead, --time, --unit, --references and --subtract-drift are for traces, and this is read as "
        "{}",
        conversion.input.string(), file_kind_names.at(static_cast<std::size_t>(report.kind)));
  }
  if (report.kind != FileKind::tables && !conversion.table_option.empty()) {
    throw Error("{}: {} is for lookup tables, and this is read as {}{}", conversion.input.string(),
                conversion.table_option, file_kind_names.at(static_cast<std::size_t>(report.kind)),
                conversion.table_option == "--beads" ? "; --bead ID,... selects beads of traces" : "");
  }
  const InputClaim claim(
      {split_table_number(conversion.input).first, conversion.tables.settings, conversion.tables.beads});
  constexpr std::array converters{convert_traces, convert_tables, convert_beads,
                                  convert_frames, convert_text,   convert_text};
  converters.at(static_cast<std::size_t>(report.kind))(conversion, report);
  return report;
}

std::vector<Bead> read_any_beads(const std::filesystem::path& path) {
  std::vector<Bead> beads = get_beads_in(path);
  if (beads.empty()) {
    throw Error("{}: it lists no beads", path.string());
  }
  return beads;
}

void write_bead_list(OutputFile file, std::span<const Bead> beads) {
  const bool for_beadtracker = get_extension(file.get_path()) == ".txt";
  file.write(for_beadtracker ? "" : "bead,x_px,y_px\n");
  for (const Bead& bead : beads) {
    file.write(for_beadtracker ? fmt::format("{:.4f}\t{:.4f}\r\n", bead.x_px, bead.y_px)
                               : fmt::format("{},{},{}\n", bead.id, bead.x_px, bead.y_px));
  }
  file.commit();
}

}  // namespace beadtrack
