#include "io/text/text_lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/parse_number.h"

namespace beadtrack {
namespace {

constexpr std::size_t text_block_bytes = 256U << 10U;
constexpr std::size_t max_line_bytes = 16U << 20U;
constexpr std::size_t max_quoted_bytes = 32U << 10U;

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const unsigned char letter : text) {
    bits |= letter;
  }
  return bits < 128;
}

/// To the ASCII spellings that the rest of this file expects.
void respell(std::string_view text, std::string& result) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  static constexpr std::array<Spelling, 5> spellings{
      {{"\uFEFF", ""}, {"\u00A0", " "}, {"\u2212", "-"}, {"\u00B5", "u"}, {"\u03BC", "u"}}};
  result.clear();
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(spellings, [&](const Spelling& known) { return text.starts_with(known.first); });
    const Spelling spelling = found != spellings.end() ? *found : Spelling{text.substr(0, 1), text.substr(0, 1)};
    result += spelling.second;
    text.remove_prefix(spelling.first.size());
  }
}

/// A spreadsheet's errors, such as #REF!, are no comments.
bool is_comment(std::string_view line) {
  line = trim_whitespace(line);
  const bool error_value = line.size() > 1 && line[1] >= 'A' && line[1] <= 'Z';
  return line.starts_with('%') || (line.starts_with('#') && !error_value) || line.starts_with("sep=");
}

std::string_view remove_padding(std::string_view cell) {
  const auto pads = [](char letter) { return letter == ' ' || letter == '\t' || letter == '"' || letter == '\''; };
  while (!cell.empty() && pads(cell.front())) {
    cell.remove_prefix(1);
  }
  while (!cell.empty() && pads(cell.back())) {
    cell.remove_suffix(1);
  }
  return cell;
}

std::optional<double> parse_with_point(std::string_view text) {
  const auto number = parse_finite_number(text);
  return number ? std::optional(*number) : std::nullopt;
}

}  // namespace

std::string_view TextLines::get_ahead(std::size_t bytes) {
  const std::uint64_t left = file_.size() - next_.offset;
  if (next_.offset < buffer_offset_ ||
      next_.offset + std::min<std::uint64_t>(bytes, left) > buffer_offset_ + buffer_.size()) {
    buffer_.resize(std::min<std::uint64_t>(left, std::max(text_block_bytes, 4 * bytes)));
    buffer_offset_ = file_.size();  // it holds nothing if the read fails
    file_.read(next_.offset, std::as_writable_bytes(std::span(buffer_)));
    buffer_offset_ = next_.offset;
  }
  return std::string_view(buffer_).substr(next_.offset - buffer_offset_);
}

std::size_t TextLines::get_line_length() {
  for (std::size_t end = 0; end <= max_line_bytes;) {
    std::string_view text = get_ahead(end + 1);
    if (end == text.size()) {
      return end;
    }
    end += std::strcspn(text.data() + end, "\n\r\"");
    if (end == text.size()) {
      continue;
    }
    if (text[end] == '\0') {
      throw Error("{}: not a UTF-8 text file; save it as CSV", get_path().string());
    }
    if (text[end] != '"') {
      return end;
    }
    const bool opens = end == 0 || std::strchr(",;\t\"", text[end - 1]) != nullptr;
    if (opens && !is_comment(text.substr(0, std::min<std::size_t>(end, 16)))) {
      text = get_ahead(end + max_quoted_bytes).substr(0, end + max_quoted_bytes);
      const std::size_t closing = text.find('"', end + 1);
      end = closing != std::string_view::npos ? closing : end;
    }
    ++end;
  }
  throw Error("{}: line {} is longer than {} MiB", get_path().string(), next_.line, max_line_bytes >> 20U);
}

std::optional<TextLine> TextLines::read_next() {
  while (next_.offset < file_.size()) {
    const std::size_t length = get_line_length();
    const std::string_view remaining = get_ahead(length + 2);
    TextLine line{next_, remaining.substr(0, length), remaining.substr(0, length), false, length < remaining.size()};
    next_.offset += std::min(remaining.size(), length + (remaining.substr(length).starts_with("\r\n") ? 2 : 1));
    next_.line += 1 + (line.text.find('\n') != std::string_view::npos ? std::ranges::count(line.text, '\n') : 0);
    if (!is_ascii(line.text)) {
      respell(line.text, respelled_);
      line.text = respelled_;
    }
    if (!line.text.empty() && line.text.front() >= '0' && line.text.front() <= '9') {
      return line;
    }
    if (is_comment(line.text)) {
      line.text = trim_whitespace(line.text, "#% \t");
      line.comment = true;
    }
    if (line.comment || !trim_whitespace(line.text, " \t,;|\"").empty()) {
      return line;
    }
  }
  return std::nullopt;
}

std::size_t split_cells(std::string_view line, char delimiter, std::vector<std::string_view>& cells) {
  cells.clear();
  const char other = delimiter == ' ' ? '\t' : delimiter;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (const char letter = line[at]; letter == '"') {
      quoted = !quoted;
    } else if ((letter == delimiter || letter == other) && !quoted) {
      if (delimiter != ' ' || at > start) {
        cells.push_back(remove_padding({line.data() + start, at - start}));
      }
      start = at + 1;
    }
  }
  if (delimiter != ' ' || start < line.size()) {
    cells.push_back(remove_padding(line.substr(start)));
  }
  const std::size_t count = cells.size();
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return count;
}

std::vector<std::string> split_text_cells(std::string_view line, char delimiter) {
  std::vector<std::string> cells;
  const auto add_cell = [&](std::string_view text) {
    text = trim_whitespace(text);
    if (text.empty() && delimiter == ' ') {
      return;
    }
    const bool quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
    text = quoted ? text.substr(1, text.size() - 2) : text;
    text.remove_prefix(text.starts_with('\'') && text.find_first_of("=+-@\t\r") == 1 ? 1 : 0);
    std::string& cell = cells.emplace_back();
    for (std::size_t index = 0; index < text.size();
         index += quoted && text.substr(index).starts_with("\"\"") ? 2 : 1) {
      cell += text[index];
    }
  };
  bool in_quotes = false;
  std::size_t start = 0;
  for (std::size_t index = 0; index < line.size(); ++index) {
    in_quotes ^= line[index] == '"';
    if (!in_quotes && (line[index] == delimiter || (delimiter == ' ' && line[index] == '\t'))) {
      add_cell(line.substr(start, index - start));
      start = index + 1;
    }
  }
  add_cell(line.substr(start));
  return cells;
}

std::string get_name_key(std::string_view name) {
  std::string key;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0 || letter > 127) {
      key += static_cast<char>(std::tolower(letter));
    }
  }
  return key;
}

std::optional<double> parse_decimal(std::string_view text) {
  if (const std::optional<double> value = parse_with_point(text)) {
    return value;
  }
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos) {
    return std::nullopt;
  }
  std::string copy(text);
  if (const std::size_t point = text.find('.'); point != std::string_view::npos) {
    const std::size_t last = text.find_last_of(",.");
    const char grouping = text[std::min(comma, point)];
    for (std::size_t at = std::min(comma, point); at != last; at += 4) {
      if (at > last || text[at] != grouping || text[last] == grouping) {
        return std::nullopt;
      }
    }
    std::erase(copy, grouping);
  }
  std::ranges::replace(copy, ',', '.');
  return parse_with_point(copy);
}

bool is_missing_value(std::string_view cell) {
  using namespace std::string_view_literals;
  // Microsoft's C library writes 1.#QNAN00, -1.#IND000, 1.#INF000 and -nan(ind).
  static constexpr std::array spellings{"nan"sv,    "na"sv,   "inf"sv,  "infinity"sv,
                                        "nanind"sv, "null"sv, "none"sv, "num"sv};
  return cell.empty() || cell == "nan" || cell.find("1.#") <= 1 || cell.find("1,#") <= 1 ||
         std::ranges::find(spellings, get_name_key(cell)) != spellings.end();
}

}  // namespace beadtrack
