#include "analysis/force.h"

#include "analysis/force_figures.h"
#include "analysis/force_table.h"
#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "apps/trace_options.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

class ForceCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("TRACES", input_, "Ours, QTrk's, BeadTracker's or MagScope's, or a plain table").required();
    options.add("-o,--output", output_.path, "A row for each bead and position of the magnet: .csv").with_check([this] {
      if (get_extension(output_.path) != ".csv") {
        throw Error("the name must end in .csv");
      }
    });
    options.add("--plots", plots_, "Draw the forces and each bead's fits into this directory, as SVG")
        .with_value_name("DIRECTORY");
    options.add("--overwrite", output_.overwrite, "Replace the outputs if they exist");
    options.add("-q,--quiet", output_.quiet, "Print no progress and no summary");
    options.add(get_setting("threads"), settings_.threads);

    options.group("Which beads and frames");
    options.add("--beads", settings_.beads, "By id; without it, all but the references");
    options.add("--references", settings_.references,
                "Subtract these stuck beads' mean position, instead of a live recording's drift");
    options.add("--from-s", settings_.from_s, "Only from this time on");
    options.add("--to-s", settings_.to_s, "Only before this time");
    options.add("--settle-s", settings_.settle_s, "Leave out this long after the magnet moves or a section starts");

    options.group("The surface, by one of");
    options.add("--surface-z-um", settings_.surface_z_um,
                "A bead's z, less the references', at no extension: one for all, or one for each of --beads");
    options.add("--surface-magnet-mm", settings_.surface_magnet_mm,
                "Each bead's lowest z with the magnet here, where the tethers are slack");
    options.add("--surface-section", settings_.surface_section, "The same in this section").default_text =
        settings_.surface_section;

    options.group("The model");
    options.add_choice("--axis", settings_.axis, force_axis_names, "Along the field, where the variance is smaller");
    options.add("--temperature-c", settings_.temperature_c, "Of the sample");
    options.add("--z-scale", settings_.z_scale,
                "The refractive factor, unless the traces record one; negative if pulling lowers z");
    options.add("--drag-pn-s-per-um", settings_.drag_pn_s_per_um,
                "Where a bead is too fast for the camera; without it, the beads' drag at lower forces");
    options.add("--noise-nm", settings_.noise_nm,
                "Tracking noise; without it, by the traces' sigmas or the references");
    options.add_choice("--chain", settings_.chain, chain_model_names, "The worm-like chain");
    options.add("--chain-max-pn", settings_.chain_max_pn, "Fit the chain up to this force");

    declare_trace_import(options, import_);
    options.add("--exposure-s", settings_.exposure_s, "The camera's exposure time");
  }

  void run() override {
    settings_.pixel = import_.nm_per_px;
    settings_.fps = import_.fps;
    std::unique_ptr<TraceSource> traces = open_any_traces(input_, import_);
    const std::vector<std::string> warnings = traces->get_contents().warnings;
    std::optional<OutputFile> table;
    if (!output_.path.empty()) {
      table.emplace(output_.create());
    }
    if (!plots_.empty() && !output_.overwrite && std::filesystem::exists(plots_ / "all_beads.svg")) {
      throw Error("{} holds plots already; use --overwrite to replace them", plots_.string());
    }

    const Forces forces = measure(std::move(traces));
    if (table) {
      table->write(format_force_csv(forces));
      table->commit();
    }
    if (!plots_.empty()) {
      write_force_plots(forces, plots_, output_.overwrite ? IfExists::overwrite : IfExists::refuse);
    }
    for (const std::string& warning : warnings) {
      print_message(warning);
    }
    if (!output_.quiet) {
      fmt::print("{}", format_force_summary(forces));
    }
  }

 private:
  Forces measure(std::unique_ptr<TraceSource> traces) {
    ProgressLine progress("measuring, step", output_.quiet);
    return with_error_context(input_.string(),
                              [&] { return measure_forces(std::move(traces), settings_, std::ref(progress)); });
  }

  std::filesystem::path input_;
  std::filesystem::path plots_;
  OutputOptions output_;
  TraceImport import_;
  ForceSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_force_command() { return std::make_unique<ForceCommand>(); }

}  // namespace beadtrack
