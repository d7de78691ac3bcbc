#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace beadtrack {

/// For messages and for libraries. `path::string` gives the local code page on Windows, and may throw there.
std::string to_utf8(const std::filesystem::path& path);
std::filesystem::path from_utf8(std::string_view text);

/// In lower case, with the dot.
std::string get_extension(const std::filesystem::path& path);

/// "PATH: cannot ACTION: what `errno` says".
Error make_system_error(const std::filesystem::path& path, std::string_view action);

/// PATH + SUFFIX, or if that exists PATH + SUFFIX + ".2" and so on.
std::filesystem::path find_unused_path(const std::filesystem::path& path, std::string_view suffix);

/// Compares runs of digits by value: "img9" comes before "img10".
bool is_before_in_numeric_order(std::string_view left, std::string_view right);

/// The files in `directory` whose names match a shell `pattern`, in numeric order. Hidden files are left out.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& directory, const std::string& pattern);

/// The one number in which the names differ, for each name; empty if they differ in more. With `signed_decimals`,
/// "z_-0.5.tif" has -0.5; without, only digits count.
std::vector<double> parse_name_numbers(std::span<const std::string> names, bool signed_decimals);

}  // namespace beadtrack
