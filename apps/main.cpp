#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <vector>

#include "apps/command_line.h"
#include "apps/terminal.h"
#include "core/error.h"
#include "io/input_claim.h"

int main(int argc, char** argv) {
  using namespace beadtrack;
  try {
    const std::vector<CommandEntry> commands{
        {"info", "Describe a recording, traces or lookup tables", make_info_command},
        {"find", "List the usable beads in a frame", make_find_command},
        {"lut", "Build lookup tables from a focus stack", make_lut_command},
        {"track", "Track beads through a recording", make_track_command},
        {"acquire", "Track beads live from a camera, and record their traces", make_acquire_command},
        {"capture", "Average a camera's frames into a dark or a flat", make_capture_command},
        {"recover", "Finish a live recording that was cut short", make_recover_command},
        {"retrack", "Track the pixels that acquire saved", make_retrack_command},
        {"merge", "Join the traces of frame ranges", make_merge_command},
        {"convert", "Convert frames, traces, tables and bead lists, and export traces", make_convert_command},
        {"force", "Measure the force on tethered beads", make_force_command},
        {"align", "Align frames with reference images", make_align_command},
        {"repair", "Repair hot and contaminated pixels", make_repair_command},
        {"restore", "Restore a volume from its two halves", make_restore_command},
        {"deconvolve", "Deconvolve a volume", make_deconvolve_command},
        {"simulate", "Write a focus stack and a movie of beads, with the truth", make_simulate_command},
        {"bench", "Measure this machine's speed on simulated beads", make_bench_command},
    };
    retain_input_claims();
    if (const auto command = parse_command_line(commands, argc, argv)) {
      command->run();
    }
    if (std::fflush(stdout) != 0) {
      throw Error("cannot write to standard output");
    }
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc&) {
    print_message("out of memory");
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  if (get_caught_signal() != 0) {
    // A shell stops its loop only if the program died of the signal.
    std::signal(get_caught_signal(), SIG_DFL);
    std::raise(get_caught_signal());
  }
  return EXIT_FAILURE;
}
