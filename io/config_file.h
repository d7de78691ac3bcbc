#pragma once

// TOML settings files. A key is an option's long name; it applies to every command at the top of the file, and to one
// command in the section of that name.

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "io/options.h"

namespace beadtrack {

struct ConfigValue {
  std::string text;    ///< as it would be typed on the command line
  std::string origin;  ///< the file, line and key, for messages
};
/// By the option's long name, such as "--z-scale".
using ConfigValues = std::map<std::string, ConfigValue>;
/// The long names of each command's options.
using ConfigSchema = std::map<std::string, std::set<std::string>, std::less<>>;

/// The values for one command: the keys at the top, overridden by those in its section. Throws if any key is not an
/// option of the commands that it applies to. `file_name` is for messages.
ConfigValues parse_config(std::string_view text, const std::string& file_name, std::string_view command,
                          const ConfigSchema& schema);
ConfigValues read_config_file(const std::filesystem::path& path, std::string_view command, const ConfigSchema& schema);

/// Sets the option if `values` has it, and returns whether it did.
bool apply_config_value(const Option& option, const ConfigValues& values);

/// Saves the options' values in the command's section. The rest of an existing file is kept, with its comments.
void write_config_file(const std::filesystem::path& path, std::string_view command, const Options& options);

}  // namespace beadtrack
