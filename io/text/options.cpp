#include "io/options.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parse_number.h"

namespace beadtrack {

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest) {
  const auto value = parse_number<std::int64_t>(text);
  if (!value && value.error() == std::errc::invalid_argument) {
    throw Error("'{}' is not a whole number", text);
  }
  if (!value || *value < lowest || *value > highest) {
    throw Error("{} is out of range; it must be from {} to {}", text, lowest, highest);
  }
  return *value;
}

double parse_real(std::string_view text, double largest) {
  const auto value = parse_finite_number(text);
  if (!value || std::abs(*value) > largest) {
    throw Error("'{}' is not a finite number", text);
  }
  return *value;
}

bool parse_switch(std::string_view text) {
  if (text != "true" && text != "false") {
    throw Error("'{}' is neither true nor false", text);
  }
  return text == "true";
}

std::size_t parse_choice(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    throw Error("'{}' is not one of {}", text, Options::format_list(names));
  }
  return found - names.begin();
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t stop = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, stop - start));
    start = stop + 1;
  }
  return parts;
}

Option& Option::with_check(std::function<void()> check) {
  set = [assign = std::move(set), check = std::move(check)](const std::string& text) {
    assign(text);
    check();
  };
  return *this;
}

Option& Options::add_parsed(std::string name, std::string value_name, std::string help,
                            std::function<void(const std::string&)> set) {
  options_.push_back({std::move(name), std::move(value_name), std::move(help), "", group_, false, std::move(set)});
  return options_.back();
}

Option& Options::get(std::string_view long_name) {
  return *std::ranges::find(options_, long_name, &Option::get_long_name);
}

void require_positive(double value) {
  if (!(value > 0)) {
    throw Error("{:g} is not above zero", value);
  }
}

std::string Options::format_list(std::span<const std::string_view> names) {
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i) {
    list += i == 0 ? "" : i + 1 < names.size() ? ", " : " or ";
    list += names[i];
  }
  return list;
}

}  // namespace beadtrack
