#include <fmt/ranges.h>

#include <optional>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "engine/merge.h"

namespace beadtrack {
namespace {

class MergeCommand : public Command {
 public:
  void declare(Options& options) override {
    options
        .add_parsed("PARTS", "FILE...", "The .h5 traces of `track --frames` or `track --part`, in any order",
                    [this](const std::string& text) { parts_.emplace_back(text); })
        .required();
    output_.declare(options, "The joined traces: .csv or .h5");
    options.add("--partial", settings_.partial, "The parts need not reach the recording's first and last frames");
    options.add("--drop-disputed", settings_.drop_disputed,
                "A bead on which two parts disagree is lost from there on, instead of stopping the merge");
  }

  void run() override {
    std::optional<ProgressLine> progress(std::in_place, "merging frame", output_.quiet);
    settings_.command = command_line;
    settings_.progress = std::ref(*progress);
    const MergeSummary summary = merge_traces(parts_, output_.create(), settings_);
    progress.reset();
    if (!summary.dropped_beads.empty()) {
      print_message(fmt::format("lost from the seam at which the parts disagree: bead {}",
                                fmt::join(summary.dropped_beads, ", ")));
    }
    if (output_.quiet) {
      return;
    }
    fmt::print("Wrote {}: {} in frames {}:{}, from {}\n", output_.path.string(), format_count(summary.beads, "bead"),
               summary.first, summary.end, format_count(parts_.size(), "part"));
    if (summary.inexact_regions > 0) {
      fmt::print("  At the seams, {} lay slightly apart; there the positions differ from one run's within the noise\n",
                 format_count(summary.inexact_regions, "region"));
    }
  }

 private:
  std::vector<std::filesystem::path> parts_;
  OutputOptions output_;
  MergeSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_merge_command() { return std::make_unique<MergeCommand>(); }

}  // namespace beadtrack
