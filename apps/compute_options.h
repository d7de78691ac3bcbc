#pragma once

#include <array>

#include "apps/common_options.h"
#include "apps/terminal.h"
#include "stages/compute.h"

namespace beadtrack {

/// --backend, --device and --threads, for the commands that run a stage.
struct ComputeOptions {
  ComputeSettings settings;

  void declare(Options& options) {
    options.group("Where it runs");
    options
        .add_parsed("--backend", "NAME", "auto, cpu or cuda",
                    [this](const std::string& text) {
                      constexpr std::array<std::string_view, 3> names{"auto", "cpu", "cuda"};
                      constexpr std::array kinds{BackendKind::automatic, BackendKind::cpu, BackendKind::cuda};
                      settings.backend = kinds.at(parse_choice(text, names));
                    })
        .default_text = "auto";
    options.add("--device", settings.device, "The GPU's number");
    options.add(get_setting("threads"), settings.threads);
  }

  /// Returns `job(Compute&)`. With --backend auto, a job that is too large for the GPU starts again on the CPU, and
  /// one that is `quick` there does not wait for a GPU to start.
  template <class Job>
  auto run(const Job& job, bool quick = false) const {
    ComputeSettings on_cpu = settings;
    on_cpu.backend = BackendKind::cpu;
    const bool may_use_cpu = settings.backend == BackendKind::automatic;
    if (!may_use_cpu || !quick || settings.device != 0) {
      Compute compute(settings);
      try {
        return job(compute);
      } catch (const OutOfMemoryError& error) {
        if (!compute.is_on_gpu() || !may_use_cpu) {
          throw;
        }
        print_message(fmt::format("{}; using the CPU", error.what()));
      }
    }
    Compute compute(on_cpu);
    return job(compute);
  }
};

}  // namespace beadtrack
