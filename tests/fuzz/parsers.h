#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace beadtrack {

struct FuzzedParser {
  std::string_view name;
  std::string_view extension;  ///< of its input, and of the tests' files that make good seeds
  /// May throw Error, and nothing else.
  void (*parse)(const std::filesystem::path& input);
  /// Writes a seed, where the tests leave none. May be null.
  void (*write_example)(const std::filesystem::path& file) = nullptr;
};

std::span<const FuzzedParser> get_fuzzed_parsers();

}  // namespace beadtrack
