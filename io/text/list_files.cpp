#include <fnmatch.h>

#include <algorithm>

#include "core/parse_number.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr std::string_view digit_characters = "0123456789";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Removes the leading digits, and returns them without their leading zeros.
std::string_view take_number(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  const std::string_view digits = text.substr(0, text.find_first_not_of(digit_characters));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

bool is_before_in_numeric_order(std::string_view left, std::string_view right) {
  const bool tie_break = left < right;
  while (!left.empty() && !right.empty()) {
    if (is_digit(left.front()) && is_digit(right.front())) {
      const std::string_view first = take_number(left);
      const std::string_view second = take_number(right);
      if (first != second) {
        return first.size() != second.size() ? first.size() < second.size() : first < second;
      }
    } else if (left.front() != right.front()) {
      return left.front() < right.front();
    } else {
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() && right.empty() ? tie_break : left.empty();
}

std::vector<double> parse_name_numbers(std::span<const std::string> names, bool signed_decimals) {
  if (names.size() < 2) {
    return {};
  }
  std::string_view prefix = names.front();
  std::string_view suffix = names.front();
  for (const std::string& name : names) {
    prefix = {prefix.begin(), std::ranges::mismatch(prefix, name).in1};
    suffix = {std::mismatch(suffix.rbegin(), suffix.rend(), name.rbegin(), name.rend()).first.base(), suffix.end()};
  }
  // What the numbers themselves have in common belongs to them.
  const auto trim_digits = [&] {
    prefix = prefix.substr(0, prefix.find_last_not_of(digit_characters) + 1);
    suffix.remove_prefix(std::min(suffix.find_first_not_of(digit_characters), suffix.size()));
  };
  trim_digits();
  if (signed_decimals) {
    const auto is_mark = [](char letter) { return letter == '.' || letter == ','; };
    prefix.remove_suffix(prefix.size() > 1 && is_mark(prefix.back()) && is_digit(prefix.end()[-2]) ? 1 : 0);
    suffix.remove_prefix(suffix.size() > 1 && is_mark(suffix[0]) && is_digit(suffix[1]) ? 1 : 0);
    trim_digits();
    // After a letter or a digit, a hyphen that every name has is a separator.
    const bool is_sign =
        prefix.ends_with('-') && (prefix.size() == 1 || std::string_view("_=(").contains(prefix.end()[-2]));
    prefix.remove_suffix(is_sign ? 1 : 0);
  }
  std::vector<double> numbers;
  for (const std::string& name : names) {
    std::string text = name.substr(prefix.size(), name.size() - std::min(name.size(), prefix.size() + suffix.size()));
    std::ranges::replace(text, ',', '.');
    const auto number = parse_finite_number(text);
    if (!number || text.find_first_not_of(signed_decimals ? "0123456789+-." : digit_characters) != std::string::npos) {
      return {};
    }
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<std::filesystem::path> list_files(const std::filesystem::path& directory, const std::string& pattern) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(directory.empty() ? "." : directory, error);
  if (error) {
    throw Error("{}: cannot list the directory: {}", directory.string(), error.message());
  }
  std::vector<std::string> names;
  for (const auto& entry : entries) {
    std::string name = entry.path().filename().string();
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0 && !entry.is_directory(error)) {
      names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names, is_before_in_numeric_order);
  std::vector<std::filesystem::path> files(names.size());
  std::ranges::transform(names, files.begin(), [&](const std::string& name) { return directory / name; });
  return files;
}

}  // namespace beadtrack
