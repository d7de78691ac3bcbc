#include <optional>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/json.h"
#include "apps/recording_commands.h"
#include "apps/table_report.h"
#include "apps/terminal.h"
#include "engine/bead_matching.h"
#include "engine/convert.h"
#include "engine/pixel_statistics.h"
#include "io/table_file.h"

namespace beadtrack {
namespace {

/// The same facts as members of a JSON object, and as lines to read.
struct FrameReport {
  std::string json;
  std::string text;

  void add_metadata(const FrameSource& source, std::uint64_t first, std::uint64_t last) {
    if (const Geometry& geometry = source.get_geometry(); geometry.pixel_x_um > 0 && geometry.pixel_y_um > 0) {
      json += fmt::format(R"(, "pixel_x_um": {:.7g}, "pixel_y_um": {:.7g})", geometry.pixel_x_um, geometry.pixel_y_um);
      text += fmt::format("a pixel is {:g} x {:g} um\n", geometry.pixel_x_um, geometry.pixel_y_um);
    }
    if (const auto from = source.get_z_um(first), to = source.get_z_um(last); from && to) {
      json += fmt::format(R"(, "z_first_um": {:.9g}, "z_last_um": {:.9g})", *from, *to);
      text += fmt::format("z from {:g} to {:g} um\n", *from, *to);
    }
    if (const auto from = source.get_time_s(first), to = source.get_time_s(last); from && to && *to > *from) {
      const double rate_hz = static_cast<double>(last - first) / (*to - *from);
      json +=
          fmt::format(R"(, "duration_s": {}, "rate_hz": {})", get_json_number(*to - *from), get_json_number(rate_hz));
      text += fmt::format("{:g} s from the first frame to the last, at {:g} Hz\n", *to - *from, rate_hz);
    }
    if (!source.get_truncation_warning().empty()) {
      json += R"(, "truncated": true)";
    }
  }

  void add_statistics(const RecordingStatistics& statistics, PixelType type) {
    const PixelStatistics& samples = statistics.samples;
    const std::string sum = type == PixelType::f32 ? get_json_number(static_cast<double>(samples.sum))
                                                   : std::to_string(static_cast<std::uint64_t>(samples.sum));
    json += fmt::format(R"({}, "sum": {}, "mean": {}, "min": {}, "max": {})",
                        statistics.colour ? R"(, "channels": 3)" : "", sum, get_json_number(samples.compute_mean()),
                        get_json_number(samples.lowest), get_json_number(samples.highest));
    text +=
        fmt::format("{} from {:g} to {:g}, mean {:g}, sum {}\n", statistics.colour ? "red, green and blue" : "pixels",
                    samples.lowest, samples.highest, samples.compute_mean(), sum);
  }
};

class InfoCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "FRAMES", "A recording (file, directory or pattern), traces, or lookup tables (.h5)");
    options.add("--json", json_, "Print JSON");
    options.add("--stats", stats_, "Read the frames, and add the sum, mean and range of their pixels");
    options.add("--bead", bead_, "For lookup tables: show this bead's precision along z").with_value_name("ID");
  }

  void run() override {
    if (!bead_ && is_live_recording(input_.path)) {
      describe_recording(input_.path, json_);
      return;
    }
    const FileKind kind =
        input_.raw_layout.empty() && is_named_as_data(input_.path) ? get_kind_of(input_.path) : FileKind::frames;
    if (kind == FileKind::frames) {
      describe_frames();
    } else if (kind == FileKind::traces && !bead_) {
      describe_traces();
    } else if (is_named_as_hdf5(input_.path)) {
      describe_tables();
    } else {
      throw Error("{}: it holds {}, which `beadtrack convert` reads", input_.path.string(),
                  file_kind_names.at(static_cast<std::size_t>(kind)));
    }
  }

 private:
  void describe_traces() const {
    const auto traces = open_any_traces(input_.path, {.allow_unknown_units = true});
    const TraceContents& contents = traces->get_contents();
    const std::size_t beads = contents.description.beads.size();
    const bool has_tables = holds_lookup_tables(input_.path);
    if (!json_) {
      fmt::print("{}: traces of {} in {}\n", input_.path.string(), format_count(beads, "bead"),
                 format_count(contents.frames, "frame"));
    } else if (!has_tables) {
      fmt::print("{{\"beads\": {}, \"frames\": {}}}\n", beads, contents.frames);
    }
    if (has_tables) {
      describe_tables();
    }
  }

  void describe_frames() const {
    const auto source = input_.open();
    const ImageFormat& format = source->format();
    const std::uint64_t count = input_.range.count_frames_in(*source);
    FrameReport report{fmt::format(R"("frames": {}, "width": {}, "height": {}, "dtype": "{}")", count, format.width,
                                   format.height, get_name(format.type)),
                       fmt::format("{}: {} of {}x{} px, {}\n", input_.path.string(), format_count(count, "frame"),
                                   format.width, format.height, get_name(format.type))};
    report.add_metadata(*source, input_.range.first, input_.range.first + count - 1);
    if (stats_) {
      ProgressLine progress("reading frame", false);
      report.add_statistics(measure_frames(*source, input_.range, std::ref(progress)), format.type);
    }
    fmt::print("{}", json_ ? "{" + report.json + "}\n" : report.text);
  }

  void describe_tables() const {
    LookupTables tables = read_lookup_tables(input_.path);
    if (bead_) {
      tables.beads = {with_error_context("--bead", [&] { return get_table_of(tables, *bead_); })};
    }
    if (json_) {
      print_tables_as_json(tables);
      return;
    }
    fmt::print("{}: lookup tables for regions of {} px, z scale {:g}\n", input_.path.string(), tables.roi_px,
               tables.z_scale);
    print_table_checks(tables, tables.beads.size());
    if (tables.beads.size() == 1 && tables.beads.front().is_usable()) {
      fmt::print("\n");
      print_checks_along_z(tables.beads.front());
    }
  }

  InputOptions input_;
  bool json_ = false;
  bool stats_ = false;
  std::optional<std::int32_t> bead_;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace beadtrack
