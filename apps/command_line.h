#pragma once

#include <memory>
#include <span>
#include <string>

#include "apps/command.h"

namespace beadtrack {

struct CommandEntry {
  std::string name;
  std::string summary;
  std::unique_ptr<Command> (*make)();
};

/// The chosen command, set up from the arguments and any settings file. Null if the help or version was printed.
std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> entries, int argc, const char* const* argv);

}  // namespace beadtrack
