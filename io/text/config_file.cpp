#include "io/config_file.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "io/input_file.h"
#include "io/output_file.h"

namespace beadtrack {
namespace {

std::string get_option_name(std::string_view key) {
  std::string name = "--" + std::string(key);
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

std::string get_text_of(const toml::node& node, const std::string& origin) {
  if (const auto* array = node.as_array()) {
    std::string list;
    for (const toml::node& element : *array) {
      list += (list.empty() ? "" : ",") + get_text_of(element, origin);
    }
    return list;
  }
  if (const auto* string = node.as_string()) {
    return string->get();
  }
  if (const auto* integer = node.as_integer()) {
    return std::to_string(integer->get());
  }
  if (const auto* real = node.as_floating_point()) {
    return fmt::format("{}", real->get());
  }
  if (const auto* boolean = node.as_boolean()) {
    return boolean->get() ? "true" : "false";
  }
  throw Error("{}: expected a number, a string, true, false or a list", origin);
}

toml::table parse_toml(std::string_view text, const std::string& name) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error("{}, line {}: {}", name, error.source().begin.line, error.description());
  }
}

/// toml++ counts lines and code points from 1, and skips a byte order mark.
std::size_t to_byte_offset(std::string_view text, toml::source_position position) {
  std::size_t offset = text.starts_with("\uFEFF") ? 3 : 0;
  for (auto line = position.line; line > 1; --line) {
    offset = text.find('\n', offset) + 1;
  }
  for (auto column = position.column; column > 1 && offset < text.size(); --column) {
    do {
      ++offset;
    } while (offset < text.size() && (static_cast<unsigned char>(text[offset]) & 0xC0U) == 0x80U);
  }
  return offset;
}

/// Empty for an option that is not set.
std::string format_toml_value(const OptionValue& option_value) {
  std::ostringstream text;
  const auto write = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, std::vector<int>>) {
      text << fmt::format("[{}]", fmt::join(value, ", "));
    } else if constexpr (std::is_same_v<Value, double>) {
      text << fmt::format("{}", value);
    } else if constexpr (!std::is_same_v<Value, std::monostate>) {
      text << toml::value<Value>(value);
    }
  };
  std::visit(write, option_value);
  return text.str();
}

/// Edits the text in place, because toml++ discards comments.
void set_config_key(std::string& text, const std::string& file_name, std::string_view command, const Option& option) {
  const toml::table file = parse_toml(text, file_name);
  const toml::table* section = file[command].as_table();
  const std::size_t header = section != nullptr ? to_byte_offset(text, section->source().begin) : text.size();
  if (text[header] != '[') {
    throw Error("{0}: {1} must be a section that starts with the line [{1}]", file_name, command);
  }
  const std::string value = format_toml_value(option.get());
  for (const auto& [key, node] : *section) {
    if (get_option_name(key.str()) == option.get_long_name()) {
      const std::size_t begin = to_byte_offset(text, value.empty() ? key.source().begin : node.source().begin);
      text.replace(begin, to_byte_offset(text, node.source().end) - begin, value);
      return;
    }
  }
  if (!value.empty()) {
    std::string key = option.get_long_name().substr(2);
    std::ranges::replace(key, '-', '_');
    text += text.ends_with('\n') ? "" : "\n";
    text.insert(text.find('\n', header) + 1, fmt::format("{} = {}\n", key, value));
  }
}

std::string read_config_text(const std::filesystem::path& path) {
  constexpr std::uint64_t max_bytes = 1 << 20;
  return InputFile(path).read_all(max_bytes);
}

}  // namespace

ConfigValues parse_config(std::string_view text, const std::string& file_name, std::string_view command,
                          const ConfigSchema& schema) {
  const auto origin_of = [&](const toml::key& key) {
    return fmt::format("{}, line {}: {}", file_name, key.source().begin.line, key.str());
  };
  const auto value_of = [&](const toml::key& key, const toml::node& node) {
    return ConfigValue{get_text_of(node, origin_of(key)), origin_of(key)};
  };

  ConfigValues shared;
  ConfigValues own;
  const toml::table file = parse_toml(text, file_name);
  for (const auto& [key, node] : file) {
    if (!node.is_table()) {
      const std::string name = get_option_name(key.str());
      if (std::ranges::none_of(schema, [&](const auto& entry) { return entry.second.contains(name); })) {
        throw Error("{} is not an option of any command", origin_of(key));
      }
      shared[name] = value_of(key, node);
      continue;
    }
    const auto section = schema.find(key.str());
    if (section == schema.end()) {
      throw Error("{} is not a command", origin_of(key));
    }
    for (const auto& [inner_key, inner_node] : *node.as_table()) {
      const std::string name = get_option_name(inner_key.str());
      if (!section->second.contains(name)) {
        throw Error("{} is not an option of '{}'", origin_of(inner_key), section->first);
      }
      if (section->first == command) {
        own[name] = value_of(inner_key, inner_node);
      }
    }
  }
  own.merge(shared);
  return own;
}

ConfigValues read_config_file(const std::filesystem::path& path, std::string_view command, const ConfigSchema& schema) {
  return parse_config(read_config_text(path), path.string(), command, schema);
}

bool apply_config_value(const Option& option, const ConfigValues& values) {
  const auto found = values.find(option.get_long_name());
  if (found == values.end()) {
    return false;
  }
  if (found->second.text.empty()) {
    throw Error("{}: the value is empty", found->second.origin);
  }
  with_error_context(found->second.origin, [&] { option.set(found->second.text); });
  return true;
}

void write_config_file(const std::filesystem::path& path, std::string_view command, const Options& options) {
  std::string text = std::filesystem::exists(path) && !std::filesystem::is_empty(path) ? read_config_text(path) : "";
  if (!parse_toml(text, path.string()).contains(command)) {
    text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", command);
  }
  // Keys are inserted at the top of the section.
  for (const Option& option : options.get_options() | std::views::reverse) {
    set_config_key(text, path.string(), command, option);
  }
  parse_toml(text, path.string());
  OutputFile output(path, IfExists::overwrite);
  output.write(text);
  output.commit();
}

}  // namespace beadtrack
