#include <cstdio>

#include "apps/command.h"
#include "apps/terminal.h"
#include "bench/benchmark.h"

namespace beadtrack {
namespace {

std::function<void()> limit_to(const double& value, double highest) {
  return [&value, highest] {
    require_positive(value);
    if (value > highest) {
      throw Error("{:g} is above {:g}", value, highest);
    }
  };
}

class BenchCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.add_parsed(
        "--parts", "NAME,...",
        fmt::format("What to measure: {}; by default all but sweep", Options::format_list(bench_part_names)),
        [this](const std::string& text) {
          settings_.parts.clear();
          for (const std::string_view name : split(text, ',')) {
            settings_.parts.push_back(static_cast<BenchPart>(parse_choice(name, bench_part_names)));
          }
        });
    options
        .add_parsed(
            "--beads", "N", "Beads in a frame, each with a table of its own",
            [this](const std::string& text) { settings_.beads = static_cast<int>(parse_integer(text, 1, 10'000)); })
        .default_text = std::to_string(settings_.beads);
    options.add("--seconds", settings_.seconds, "How long each figure is measured")
        .with_check(limit_to(settings_.seconds, 60));
    options.add("--live-seconds", settings_.live_seconds, "How long the run at 1 kHz lasts")
        .with_check(limit_to(settings_.live_seconds, 3600));
    options
        .add("--folder", settings_.directory,
             "Where that run writes its traces, which it deletes; by default the temporary directory")
        .with_value_name("FOLDER");
    options.add("--devices", settings_.devices, "The GPUs to use; by default all");
    options.add(get_setting("threads"), settings_.threads);
  }

  void run() override {
    catch_interrupts();
    const auto print = [](std::string_view line) {
      fmt::print("{}\n", line);
      std::fflush(stdout);
    };
    run_benchmark(settings_, print, check_interrupt);
  }

 private:
  BenchSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace beadtrack
