#include "devices/registry/device_spec.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parse_number.h"

namespace beadtrack {
namespace {

bool is_option(std::string_view text) {
  const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  return end != 0 && end != std::string_view::npos && text[end] == '=';
}

}  // namespace

DeviceSpec::DeviceSpec(std::string_view text) : text_(text), kind_(text.substr(0, text.find_first_of(":,"))) {
  if (std::any_of(text.begin(), text.end(), [](unsigned char letter) { return letter < ' '; })) {
    throw Error("the device {:?} has a control character in it", text);
  }
  // From the end, so that a path may hold commas.
  std::string_view remaining = text.substr(std::min(kind_.size() + 1, text.size()));
  while (!remaining.empty()) {
    const std::size_t comma = remaining.rfind(',');
    const std::string_view option = remaining.substr(comma + 1);
    if (!is_option(option)) {
      break;
    }
    const std::size_t equals = option.find('=');
    if (!unread_.emplace(option.substr(0, equals), option.substr(equals + 1)).second) {
      throw Error("{}: {} is given twice", text_, option.substr(0, equals));
    }
    remaining = remaining.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  target_ = remaining;
}

std::optional<std::string> DeviceSpec::take(const std::string& option) {
  known_ += (known_.empty() ? "" : ", ") + option;
  const auto node = unread_.extract(option);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

void DeviceSpec::read(const std::string& option, double& value) {
  if (const auto text = take(option)) {
    const auto number = parse_finite_number(*text);
    if (!number) {
      throw Error("{}: {} must be a number", text_, option);
    }
    value = *number;
  }
}

std::optional<int> DeviceSpec::take_whole(const std::string& option, int maximum) {
  const auto text = take(option);
  if (!text) {
    return std::nullopt;
  }
  const double number = parse_finite_number(*text).value_or(-1);
  if (number < 0 || number > maximum || number != std::floor(number)) {
    throw Error("{}: {} must be a whole number from 0 to {}", text_, option, maximum);
  }
  return static_cast<int>(number);
}

void DeviceSpec::finish() const {
  if (!unread_.empty()) {
    throw Error("{}: there is no option {}; {} takes {}", text_, unread_.begin()->first, kind_,
                known_.empty() ? "none" : known_);
  }
}

}  // namespace beadtrack
