#include "apps/command_line.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <deque>
#include <vector>

#include "core/error.h"
#include "io/config_file.h"

namespace beadtrack {
namespace {

/// Shows a value's name, its default, and whether it is required, without CLI11's type names.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(30); }
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string value = option->get_type_name();
    return option->get_positional() || option->get_expected_max() == 0 || value.empty() ? "" : " " + value;
  }
  std::string make_option_usage(const CLI::Option* option) const override { return option->get_name(true); }
};

/// A command, and CLI11's record of what was typed for it.
struct Subcommand {
  std::unique_ptr<Command> command;
  Options options;
  CLI::App* parser = nullptr;
  std::vector<const CLI::Option*> typed;  ///< in the order of `options`
  std::string config_path;
};

/// Such an option is set once for each of its values.
bool is_repeated(const Option& option) { return option.is_positional() && option.value_name.ends_with("..."); }

CLI::Option* add_option(CLI::App& parser, const Option& option) {
  std::string help = option.help;
  if (option.is_required && !option.is_positional()) {
    help += " (required)";
  } else if (!option.default_text.empty()) {
    help += " [" + option.default_text + "]";
  }
  CLI::Option* added = option.value_name.empty() ? parser.add_flag(option.name)
                                                 : parser.add_option(option.name)->type_name(option.value_name);
  added->description(help)->group(option.group);
  return is_repeated(option) ? added->expected(1, -1)->allow_extra_args()->take_all() : added->take_last();
}

void set_option(const Option& option, const std::string& text, const std::string& origin) {
  if (text.empty()) {
    throw Error("{}: the value is empty", origin);
  }
  with_error_context(origin, [&] { option.set(text); });
}

void apply(const Subcommand& chosen, const std::string& name, const ConfigValues& config) {
  for (std::size_t i = 0; i < chosen.typed.size(); ++i) {
    const Option& option = chosen.options.get_options()[i];
    if (chosen.typed[i]->count() > 0) {
      chosen.command->typed_options.insert(option.get_long_name());
      const std::span<const std::string> values = chosen.typed[i]->results();
      for (const std::string& value : is_repeated(option) ? values : values.last(1)) {
        set_option(option, value, option.get_long_name());
      }
    } else if (!apply_config_value(option, config) && option.is_required) {
      throw Error("{} is required; see 'beadtrack {} --help'", option.get_long_name(), name);
    }
  }
}

}  // namespace

std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> entries, int argc, const char* const* argv) {
  CLI::App app("Tracks beads in x, y and z in microscope recordings.", "beadtrack");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", "beadtrack " BEADTRACK_VERSION, "Show the version");
  app.require_subcommand(0, 1);
  app.allow_extras();

  std::deque<Subcommand> subcommands;
  ConfigSchema known;
  std::vector<std::string_view> names;
  for (const CommandEntry& entry : entries) {
    Subcommand& sub = subcommands.emplace_back();
    sub.command = entry.make();
    sub.command->declare(sub.options);
    sub.parser = app.add_subcommand(entry.name, entry.summary)->group("Commands");
    for (const Option& option : sub.options.get_options()) {
      sub.typed.push_back(add_option(*sub.parser, option));
      known[entry.name].insert(option.get_long_name());
    }
    sub.parser->add_option("--config", sub.config_path, "TOML file of options; the command line wins")
        ->type_name("FILE");
    names.push_back(entry.name);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw Error("{}", error.what());
  }

  const std::vector<std::string> extras = app.remaining(true);
  for (Subcommand& sub : subcommands) {
    if (sub.parser->parsed()) {
      const std::string& name = sub.parser->get_name();
      if (!extras.empty()) {
        throw Error("'{}' is not expected here; see 'beadtrack {} --help'", extras.front(), name);
      }
      apply(sub, name, sub.config_path.empty() ? ConfigValues{} : read_config_file(sub.config_path, name, known));
      sub.command->command_line = fmt::format("{}", fmt::join(argv, argv + argc, " "));
      return std::move(sub.command);
    }
  }
  throw Error("{}; choose {}, or see 'beadtrack --help'",
              extras.empty() ? "a command is required" : "'" + extras.front() + "' is not a command",
              Options::format_list(names));
}

}  // namespace beadtrack
