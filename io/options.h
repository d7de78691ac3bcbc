#pragma once

// Options are declared once, here. The command line and settings files are read, and written, from that declaration.

#include <fmt/core.h>

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/setting_declarations.h"

namespace beadtrack {

/// Calls `action`, and puts the name of the file or option at fault before any Error from it.
template <class Action>
auto with_error_context(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error("{}: {}", context, error.what());
  }
}

// These throw an Error that quotes the text.
std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest);
double parse_real(std::string_view text, double largest = std::numeric_limits<double>::max());
bool parse_switch(std::string_view text);
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> names);
std::vector<std::string_view> split(std::string_view text, char separator);

/// A check for `Option::checked`: throws unless the value is above zero.
void require_positive(double value);

/// A value as a settings file holds it; monostate if the option is not set.
using OptionValue = std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<int>>;

struct Option {
  std::string name;        ///< "--roi", "-o,--output", or "FRAMES" for a positional argument
  std::string value_name;  ///< shown in the help; empty for a switch
  std::string help;
  std::string default_text;
  std::string group;
  bool is_required = false;
  /// Throws an Error with the cause; the caller adds the option's name.
  std::function<void(const std::string&)> set;
  std::function<OptionValue()> get{};  ///< empty for an option that cannot be saved

  Option& required() {
    is_required = true;
    default_text.clear();
    return *this;
  }
  Option& with_value_name(std::string text) {
    value_name = std::move(text);
    return *this;
  }
  /// `check` runs after the value is set, and throws to reject it.
  Option& with_check(std::function<void()> check);
  [[nodiscard]] bool is_positional() const { return name.front() != '-'; }
  /// "--output" for "-o,--output".
  [[nodiscard]] std::string get_long_name() const { return name.substr(name.rfind(',') + 1); }
};

class Options {
 public:
  /// The help lists the options that follow under this heading.
  void group(std::string heading) { group_ = std::move(heading); }

  /// `target` is a bool (a switch), number, string or path, an optional one, or a vector of them (comma-separated).
  /// Its present value is the default.
  template <class Value>
  Option& add(const std::string& name, Value& target, const std::string& help) {
    Option& option =
        add_parsed(name, get_value_name(target), help, [&target](const std::string& text) { assign(target, text); });
    option.get = [&target] { return to_option_value(target); };
    if constexpr (std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>) {
      option.default_text = fmt::format("{}", target);
    }
    return option;
  }

  /// `names` lists the enumerators in order, and must outlive the options.
  template <class Enum>
  Option& add_choice(const std::string& name, Enum& target, std::span<const std::string_view> names,
                     const std::string& help) {
    Option& option = add_parsed(
        name, "NAME", help + ": " + format_list(names),
        [&target, names](const std::string& text) { target = static_cast<Enum>(parse_choice(text, names)); });
    option.default_text = names[static_cast<std::size_t>(target)];
    option.get = [&target, names] { return std::string(names[static_cast<std::size_t>(target)]); };
    return option;
  }

  /// With the name, the help and the limits of its declaration.
  template <class Value>
  Option& add(const Setting& setting, Value& target) {
    if constexpr (std::is_enum_v<Value>) {
      return add_choice(setting.option, target, get_choices(target), setting.help);
    } else {
      if constexpr (std::is_same_v<Value, bool>) {
        if (std::string_view(setting.option).starts_with("--no-")) {
          Option& option = add_parsed(setting.option, "", fmt::format("Do not {}", setting.help),
                                      [&target](const std::string& text) { target = !parse_switch(text); });
          option.get = [&target] { return !target; };
          return option;
        }
      }
      return add(setting.option, target, setting.help).with_check([setting, &target] { validate(setting, target); });
    }
  }

  Option& add_parsed(std::string name, std::string value_name, std::string help,
                     std::function<void(const std::string&)> set);

  [[nodiscard]] const std::deque<Option>& get_options() const { return options_; }
  /// The option must exist.
  Option& get(std::string_view long_name);
  /// "a, b or c".
  static std::string format_list(std::span<const std::string_view> names);

 private:
  template <class Value>
  static void assign(Value& target, std::string_view text) {
    using Limits = std::numeric_limits<Value>;
    if constexpr (std::is_same_v<Value, bool>) {
      target = parse_switch(text);
    } else if constexpr (std::is_integral_v<Value>) {
      constexpr bool too_wide = Limits::digits > std::numeric_limits<std::int64_t>::digits;
      target = static_cast<Value>(parse_integer(text, Limits::min(), too_wide ? Limits::max() / 2 : Limits::max()));
    } else if constexpr (std::is_floating_point_v<Value>) {
      target = static_cast<Value>(parse_real(text, Limits::max()));
    } else {
      target = text;
    }
  }
  template <class Value>
  static void assign(std::optional<Value>& target, std::string_view text) {
    assign(target.emplace(), text);
  }
  template <class Value>
  static void assign(std::vector<Value>& target, std::string_view text) {
    target.clear();
    for (const std::string_view part : split(text, ',')) {
      assign(target.emplace_back(), part);
    }
  }

  template <class Value>
  static OptionValue to_option_value(const Value& value) {
    if constexpr (requires { value.has_value(); }) {
      return value ? to_option_value(*value) : OptionValue();
    } else if constexpr (std::is_arithmetic_v<Value>) {
      using Whole = std::conditional_t<std::is_same_v<Value, bool>, bool, std::int64_t>;
      return static_cast<std::conditional_t<std::is_integral_v<Value>, Whole, double>>(value);
    } else if constexpr (std::is_same_v<Value, std::filesystem::path>) {
      return value.empty() ? OptionValue() : std::filesystem::absolute(value).string();
    } else if constexpr (std::is_constructible_v<OptionValue, Value>) {
      return value.empty() ? OptionValue() : value;
    } else {
      return {};
    }
  }

  template <class Value>
  static std::string get_value_name(const Value& /*target*/) {
    return std::is_same_v<Value, bool>                    ? ""
           : std::is_integral_v<Value>                    ? "N"
           : std::is_floating_point_v<Value>              ? "X"
           : std::is_same_v<Value, std::filesystem::path> ? "FILE"
                                                          : "TEXT";
  }
  template <class Value>
  static std::string get_value_name(const std::optional<Value>& /*target*/) {
    return get_value_name(Value{});
  }
  template <class Value>
  static std::string get_value_name(const std::vector<Value>& /*target*/) {
    return get_value_name(Value{}) + ",...";
  }

  std::deque<Option> options_;
  std::string group_ = "Options";
};

}  // namespace beadtrack
