#include <fmt/format.h>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "apps/trace_options.h"
#include "engine/convert.h"

namespace beadtrack {
namespace {

class ConvertCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "IN", "Traces, lookup tables, a bead list, frames, or BeadTracker's settings or script");
    output_.declare(options, "Its extension chooses the format");
    add_optional_choice(options, "--as", conversion_.kind, file_kind_names, "What to take from IN, if it is unclear");
    declare_selection(options);
    declare_trace_import(options, conversion_.traces);
    declare_tables(options);
  }

  void run() override {
    conversion_.input = input_.path;
    conversion_.output = output_.path;
    conversion_.if_exists = output_.overwrite ? IfExists::overwrite : IfExists::refuse;
    conversion_.selection.frames = input_.range;
    conversion_.tables.settings = conversion_.traces.settings;
    conversion_.tables.progress = stop_at_interrupt;
    conversion_.open_frames = [this] { return input_.open(); };
    if (!input_.raw_layout.empty() && !conversion_.kind) {
      conversion_.kind = FileKind::frames;
    }
    for (const char* name :
         {"--beads", "--roi", "--z-step", "--z-start", "--z-scale", "--min-radius", "--max-radius", "--oversample"}) {
      conversion_.table_option = typed_options.contains(name) ? name : conversion_.table_option;
    }
    std::optional<ProgressLine> progress(std::in_place, "converting frame", output_.quiet);
    conversion_.progress = std::ref(*progress);
    catch_interrupts();
    const ConversionReport report = convert_file(conversion_);
    progress.reset();
    if (!output_.quiet) {
      print_summary(report);
    }
    for (const std::string& warning : report.warnings) {
      print_message(warning);
    }
  }

 private:
  void declare_selection(Options& options) {
    TraceExport& selection = conversion_.selection;
    options.group("Which traces to write, and how");
    options.add("--section", selection.sections, "Sections, by name or by number from 0 [all]")
        .with_value_name("NAME,...");
    options.add("--bead", selection.beads, "Beads, by id [all]").with_value_name("ID,...");
    options.add_parsed("--time", "A:B", "From A seconds up to but not including B; either may be left out",
                       [&selection](const std::string& text) {
                         const std::vector<std::string_view> parts = split(text, ':');
                         if (parts.size() != 2) {
                           throw Error("'{}' is not of the form A:B", text);
                         }
                         selection.from_s = parts[0].empty() ? std::nullopt : std::optional(parse_real(parts[0]));
                         selection.to_s = parts[1].empty() ? std::nullopt : std::optional(parse_real(parts[1]));
                       });
    options.add("--references", selection.references, "Subtract the mean position of these beads")
        .with_value_name("ID,...");
    options.add("--subtract-drift", selection.subtract_drift, "Subtract the drift that a live recording holds");
    add_optional_choice(options, "--unit", selection.unit, length_unit_names,
                        "Of the positions [px; um for QTrk's formats]");
  }

  void declare_tables(Options& options) {
    TableImport& tables = conversion_.tables;
    options.group("What other programs' lookup tables do not say; --settings gives QTrk's");
    options.add("--beads", tables.beads, "The beads' centres, in the order of the tables");
    options.add("--roi", tables.roi, "Side of the region that the tables were made in");
    options.add("--z-step", tables.z_step, "QTrk: from one plane to the next, in the stage's micrometres");
    options.add("--z-start", tables.z_start, "QTrk: z of the first plane [0]");
    options.add("--z-scale", tables.z_scale, "Multiplies the stage's z [1]");
    options.add("--min-radius", tables.min_radius, "QTrk: the profiles' least radius, in pixels");
    options.add("--max-radius", tables.max_radius, "QTrk: their largest [half the region]");
    options.add("--oversample", tables.oversample, "MagScope: radial bins per pixel, instead of --roi");
  }

  static void print_summary(const ConversionReport& report) {
    std::vector<std::string> names;
    names.reserve(report.files.size());
    for (const std::filesystem::path& file : report.files) {
      names.push_back(file.string());
    }
    const std::string beads = format_count(report.beads, "bead");
    const std::string frames = format_count(report.frames, "frame");
    const std::array<std::string, file_kind_names.size()> contents{
        beads + " in " + frames, "lookup tables for " + beads, beads, frames, "settings for --config", "a protocol"};
    fmt::print("Wrote {}: {}\n", fmt::join(names, ", "), contents.at(static_cast<std::size_t>(report.kind)));
    std::fflush(stdout);
  }

  InputOptions input_;
  OutputOptions output_;
  Conversion conversion_;
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<ConvertCommand>(); }

}  // namespace beadtrack
