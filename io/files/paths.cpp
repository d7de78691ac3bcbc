#include "io/paths.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <system_error>

namespace beadtrack {

std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::filesystem::path from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

std::string get_extension(const std::filesystem::path& path) {
  std::string extension = to_utf8(path.extension());
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

std::filesystem::path find_unused_path(const std::filesystem::path& path, std::string_view suffix) {
  for (int number = 1;; ++number) {
    std::filesystem::path candidate =
        from_utf8(fmt::format("{}{}{}", to_utf8(path), suffix, number > 1 ? fmt::format(".{}", number) : ""));
    if (std::error_code ignored; !std::filesystem::exists(candidate, ignored)) {
      return candidate;
    }
  }
}

Error make_system_error(const std::filesystem::path& path, std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  return Error("{}: cannot {}: {}", to_utf8(path), action, cause);
}

}  // namespace beadtrack
