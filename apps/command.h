#pragma once

#include <memory>
#include <set>
#include <string>

#include "io/options.h"

namespace beadtrack {

/// One subcommand of the program. Its settings are members, which `declare` ties to options.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual void declare(Options& options) = 0;
  /// Throws to fail: the message becomes the one line on standard error.
  virtual void run() = 0;

  /// As it was typed, for the record.
  std::string command_line;
  std::set<std::string> typed_options;  ///< the long names of those on the command line, not in --config
};

// Each is defined in NAME_command.cpp and listed in main.cpp.
std::unique_ptr<Command> make_acquire_command();
std::unique_ptr<Command> make_align_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_capture_command();
std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_deconvolve_command();
std::unique_ptr<Command> make_find_command();
std::unique_ptr<Command> make_force_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_lut_command();
std::unique_ptr<Command> make_merge_command();
std::unique_ptr<Command> make_recover_command();
std::unique_ptr<Command> make_repair_command();
std::unique_ptr<Command> make_restore_command();
std::unique_ptr<Command> make_retrack_command();
std::unique_ptr<Command> make_simulate_command();
std::unique_ptr<Command> make_track_command();

}  // namespace beadtrack
