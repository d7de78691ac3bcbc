#pragma once

// Lines, cells and numbers of delimited text, as spreadsheets and other programs write them.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.h"

namespace beadtrack {

/// Where a line begins.
struct TextPosition {
  std::uint64_t offset = 0;
  std::int64_t line = 1;
};

struct TextLine {
  TextPosition position{};
  std::string_view text{};      ///< without a comment's mark
  std::string_view original{};  ///< before its micro signs, minus signs and no-break spaces became ASCII
  bool comment = false;
  bool ended = true;  ///< whether a line break follows
};

/// The lines of a UTF-8 file that hold something, in bounded memory. A break within a quoted cell does not end a line.
class TextLines {
 public:
  explicit TextLines(const std::filesystem::path& path) : file_(path) {}

  [[nodiscard]] const std::filesystem::path& get_path() const { return file_.get_path(); }
  /// Its text lasts until the next call.
  std::optional<TextLine> read_next();
  void seek(const TextPosition& position) { next_ = position; }

 private:
  /// From the next line on: at least `bytes`, unless the file ends first. A NUL follows them.
  std::string_view get_ahead(std::size_t bytes);
  std::size_t get_line_length();

  InputFile file_;
  TextPosition next_;
  std::uint64_t buffer_offset_ = 0;
  std::string buffer_;
  std::string respelled_;
};

inline std::string_view trim_whitespace(std::string_view text, std::string_view blanks = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Without padding, outer quotes and trailing empty cells. A space as the delimiter stands for any run of blanks.
/// Returns how many cells there were, the trailing ones included.
std::size_t split_cells(std::string_view line, char delimiter, std::vector<std::string_view>& cells);

/// The cells as the user wrote them: only the quoting, and an apostrophe that guards a formula, are removed.
std::vector<std::string> split_text_cells(std::string_view line, char delimiter);

/// "X (px)" and "x_px" both give "xpx". Letters beyond ASCII are kept, so that they match nothing.
std::string get_name_key(std::string_view name);

/// A finite number with a decimal point or comma. If there are both, the first groups thousands.
std::optional<double> parse_decimal(std::string_view text);

/// Whether a cell is empty, or one of the ways in which programs write NaN or infinity.
bool is_missing_value(std::string_view cell);

}  // namespace beadtrack
