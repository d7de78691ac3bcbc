#include "apps/recording_commands.h"

#include <algorithm>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "engine/retrack.h"
#include "io/journal.h"

namespace beadtrack {
namespace {

RecordingSummary finish_and_report(const std::filesystem::path& path) {
  if (!is_journal(path)) {
    return read_recording_summary(path);
  }
  catch_interrupts();
  return finish_recording(path, stop_at_interrupt);
}

class RecoverCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("RECORDING", input_, "What `beadtrack acquire` left").required();
    options.add("-o,--output", output_.path, "Leave it as it is, and write the traces here: .h5 or .csv");
    options.add("--overwrite", output_.overwrite, "Replace the output if it exists");
  }

  void run() override {
    if (!output_.path.empty()) {
      print_recording(output_.path, convert_journal(input_, output_.create(), stop_at_interrupt));
      return;
    }
    const InputFile readable(input_);
    if (!is_live_recording(input_)) {
      throw Error("{}: the file is not a recording of `beadtrack acquire`", input_.string());
    }
    print_recording(input_, finish_and_report(input_));
  }

 private:
  std::filesystem::path input_;
  OutputOptions output_;
};

class RetrackCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("PIXELS", input_, "What `beadtrack acquire --pixels` wrote").required();
    output_.declare(options, "The traces: .h5 or .csv");
    for_each_hardware_setting(hardware_, [&](const Setting& setting, auto& value) { options.add(setting, value); });
  }

  void run() override {
    print_recording(output_.path, retrack(input_, output_.create(), hardware_, stop_at_interrupt), output_.quiet);
  }

 private:
  std::filesystem::path input_;
  OutputOptions output_;
  TrackerSettings hardware_;
};

}  // namespace

void print_recording(const std::filesystem::path& path, const RecordingSummary& summary, bool quiet) {
  std::ranges::for_each(summary.warnings, print_message);
  if (!quiet) {
    const FrameCounts& counts = summary.counts;
    fmt::print("{}: {}; {} captured = {} tracked + {} dropped + {} incomplete\n", path.string(),
               format_count(summary.beads, "bead"), format_count(counts.captured, "frame"), counts.tracked,
               counts.dropped, counts.incomplete);
  }
}

void describe_recording(const std::filesystem::path& path, bool json) {
  const RecordingSummary summary = finish_and_report(path);
  print_recording(path, summary, json);
  if (json) {
    fmt::print(R"({{"beads": {}, "frames": {}, "tracked": {}, "dropped": {}, "incomplete": {}}})"
               "\n",
               summary.beads, summary.counts.captured, summary.counts.tracked, summary.counts.dropped,
               summary.counts.incomplete);
  }
}

std::unique_ptr<Command> make_recover_command() { return std::make_unique<RecoverCommand>(); }
std::unique_ptr<Command> make_retrack_command() { return std::make_unique<RetrackCommand>(); }

}  // namespace beadtrack
