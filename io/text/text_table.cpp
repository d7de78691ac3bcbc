#include "io/text/text_table.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "core/error.h"
#include "core/parse_number.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t max_list_bytes = 64U << 20U;
constexpr std::size_t max_lines_above_header = 200;
constexpr std::size_t max_bytes_above_header = 1U << 20U;
constexpr auto npos = std::string_view::npos;

using Cells = std::vector<std::string_view>;

Cells get_cells(std::string_view line, char delimiter) {
  Cells cells;
  split_cells(line, delimiter, cells);
  return cells;
}

[[noreturn]] void fail_at_line(const std::filesystem::path& path, std::int64_t line, std::string_view cause) {
  std::string text(cause);
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  throw Error("{}: line {}: {}", path.string(), line, text);
}

/// Whether a comma could be a thousands separator, as in 1,234.
bool looks_grouped(std::string_view number) {
  number = trim_whitespace(number, "+-");
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && number.front() != '0';
}

char get_delimiter(std::string_view row) {
  if (const std::size_t at = row.find_first_of(";|"); at != npos) {
    return row[at];
  }
  const std::size_t blank = row.find_first_of(" \t");
  return blank != npos && row[blank - 1] != ',' && !trim_whitespace(row.substr(blank)).starts_with(',') ? ' ' : ',';
}

/// Works out a table's layout from its first lines.
class TableHead {
 public:
  TableHead(TextLines& file, std::span<const ColumnSpec> requested) : path_(file.get_path()), requested_(requested) {
    for (std::size_t bytes = 0; lines_.size() <= max_lines_above_header && bytes <= max_bytes_above_header;) {
      const std::optional<TextLine> line = file.read_next();
      if (!line) {
        break;
      }
      lines_.push_back(*line);
      lines_.back().text = texts_.emplace_back(line->text);
      bytes += line->text.size();
    }
  }

  [[nodiscard]] std::optional<TableLayout> get_by_header() const {
    const std::optional<TableLayout> found = find_header("\t;,|");
    return found ? found : find_header(" ");
  }

  [[nodiscard]] TableLayout get_without_header() const {
    const auto first = std::ranges::find_if(lines_, [](const TextLine& line) {
      const std::string_view start = trim_whitespace(line.text, " \t,;|\"");
      return !line.comment && parse_decimal(start.substr(0, start.find_first_of(" \t,;|\"")));
    });
    if (first == lines_.end()) {
      throw Error("{}: there is no header with {}, and no row of numbers", path_.string(), get_header_example());
    }
    if (first != lines_.begin() && !first[-1].comment && first[-1].position.line + 1 == first->position.line &&
        !is_title(first[-1].text, trim_whitespace(first->text))) {
      fail(first[-1],
           fmt::format("the header '{}' does not name {}", first[-1].text.substr(0, 60), get_header_example()));
    }
    TableLayout layout{get_delimiter(trim_whitespace(first->text)), first->position};
    for (const ColumnSpec& column : requested_) {
      layout.sources.emplace_back();
      if (column.required) {
        layout.sources.back() = {layout.width++, column.names.front()};
      }
    }
    if (get_cells(first->text, layout.delimiter).size() != layout.width) {
      fail(*first, fmt::format("cannot tell which part of '{}' is {}; add a header line that names the columns",
                               first->text.substr(0, 60), get_header_example()));
    }
    return layout;
  }

  [[nodiscard]] TableLayout get_by_position() const {
    for (const TextLine& line : lines_) {
      if (line.comment) {
        continue;
      }
      const std::string_view text = trim_whitespace(line.text);
      TableLayout layout{text.find('\t') != npos ? '\t' : get_delimiter(text), line.position};
      Cells cells;
      layout.trailing_delimiter = split_cells(line.text, layout.delimiter, cells) > cells.size();
      layout.width = cells.size();
      const std::size_t values = std::ranges::count_if(cells, [](std::string_view cell) {
        return parse_decimal(cell) || (!cell.empty() && is_missing_value(cell));
      });
      if (2 * values > cells.size() - std::ranges::count(cells, "")) {
        for (std::size_t cell = 0; cell < layout.width; ++cell) {
          layout.sources.emplace_back(TableLayout::Source{cell});
        }
        return layout;
      }
    }
    throw Error("{}: there are no rows of numbers", path_.string());
  }

 private:
  [[noreturn]] void fail(const TextLine& line, std::string_view cause) const {
    fail_at_line(path_, line.position.line, cause);
  }

  /// Whether the line above the first row can be no header: it lacks the row's separator, and names no axis.
  [[nodiscard]] static bool is_title(std::string_view line, std::string_view row) {
    const char separator = row.find('\t') != npos ? '\t' : get_delimiter(row);
    const auto names_axis = [](std::string_view word) {
      const std::string key = get_name_key(word);
      return key.starts_with('x') || key.starts_with('y') || key == "row" || key.starts_with("col");
    };
    return get_cells(row, separator).size() > 1 && get_cells(line, separator).size() == 1 &&
           std::ranges::none_of(get_cells(line, ' '), names_axis);
  }

  [[nodiscard]] std::string get_header_example() const {
    std::string example;
    for (const ColumnSpec& column : requested_) {
      if (column.required) {
        example.append(example.empty() ? "" : ",").append(column.names.front().text);
      }
    }
    return example;
  }

  [[nodiscard]] std::optional<TableLayout::Source> find_column(const ColumnSpec& column, const TextLine& line,
                                                               const std::vector<std::string>& keys) const {
    for (const ColumnName& name : column.names) {
      const std::string key = get_name_key(name.text);
      if (std::ranges::count(keys, key) > 1) {
        fail(line, fmt::format("there are two columns named {}", name.text));
      }
      if (const auto cell = std::ranges::find(keys, key); cell != keys.end()) {
        return TableLayout::Source{static_cast<std::size_t>(cell - keys.begin()), name};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<TableLayout> find_header(std::string_view delimiters) const {
    for (std::size_t index = 0; index < lines_.size(); ++index) {
      const TextLine& line = lines_[index];
      for (const char delimiter : delimiters) {
        if (line.text.find(delimiter) == npos && line.text.find_first_of(delimiters) != npos) {
          continue;
        }
        // The rows start at the header, which is skipped wherever it stands.
        TableLayout layout{delimiter, line.position};
        for (const std::string_view cell : get_cells(line.text, delimiter)) {
          layout.header.push_back(get_name_key(cell));
        }
        layout.width = layout.header.size();
        // A title or a comment may hold a column's name as one of its words.
        bool complete = (delimiter != ' ' && !line.comment) || is_numeric_header(layout, index);
        for (const ColumnSpec& column : requested_) {
          layout.sources.push_back(complete ? find_column(column, line, layout.header) : std::nullopt);
          complete = complete && (layout.sources.back() || !column.required);
        }
        if (complete) {
          return layout;
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_numeric_header(const TableLayout& layout, std::size_t index) const {
    const auto below = std::span(lines_).subspan(index + 1);
    const auto row = std::ranges::find(below, false, &TextLine::comment);
    const Cells cells = row != below.end() ? get_cells(row->text, layout.delimiter) : Cells{};
    return cells.size() == layout.width &&
           std::ranges::any_of(cells, [](std::string_view cell) { return parse_decimal(cell).has_value(); });
  }

  std::filesystem::path path_;
  std::span<const ColumnSpec> requested_;
  std::deque<std::string> texts_;
  std::vector<TextLine> lines_;
};

}  // namespace

TableRows::TableRows(const std::filesystem::path& path, std::span<const ColumnSpec> requested)
    : lines_(path), requested_(requested.begin(), requested.end()) {
  const TableHead head(lines_, requested);
  const std::optional<TableLayout> found = head.get_by_header();
  layout_ = found ? *found : head.get_without_header();
  seek(layout_.first_row);
}

TableRows::TableRows(const std::filesystem::path& path)
    : lines_(path), layout_(TableHead(lines_, {}).get_by_position()) {
  seek(layout_.first_row);
}

std::string_view TableRows::get_display_name(std::size_t column) const {
  return has(column) ? layout_.sources[column]->name.text : std::string_view();
}

bool TableRows::is_heading() const {
  const auto starts_with_digit = [](std::string_view text) {
    return !text.empty() && text[0] >= '0' && text[0] <= '9';
  };
  if (layout_.header.empty() || (starts_with_digit(line_.text) && !starts_with_digit(layout_.header.front()))) {
    return false;
  }
  const std::string_view start = line_.text.substr(0, line_.text.find(layout_.delimiter));
  return (layout_.delimiter == ' ' || get_name_key(start) == layout_.header.front()) &&
         std::ranges::equal(get_cells(line_.text, layout_.delimiter), layout_.header, {}, get_name_key);
}

bool TableRows::is_torn() {
  const std::size_t count = split_cells(line_.text, layout_.delimiter, cells_);
  if (count != layout_.width || !layout_.trailing_delimiter || cells_.size() < 2) {
    return count < layout_.width;
  }
  // The last delimiter is missing: an editor has trimmed it, or the last number is not whole.
  const auto decimals = [](std::string_view cell) {
    return cell.size() - std::min(cell.find_last_of(".,"), cell.size());
  };
  return cells_.size() < count || decimals(cells_.back()) < decimals(cells_.end()[-2]);
}

bool TableRows::skip() {
  while (const std::optional<TextLine> line = lines_.read_next()) {
    line_ = *line;
    if (line_.comment || is_heading()) {
      continue;
    }
    if (!line_.ended && requested_.empty() && is_torn()) {
      cut_short_ = true;
      break;
    }
    return true;
  }
  return false;
}

bool TableRows::read_next() {
  if (!skip()) {
    return false;
  }
  const std::size_t count = split_cells(line_.text, layout_.delimiter, cells_);
  // Some programs leave out a row's empty last cells, but a file that ends within a row was cut short.
  const auto is_there = [&](const auto& source) { return !source || source->cell < count; };
  const bool may_be_short = layout_.delimiter != ' ' && !requested_.empty() &&
                            (line_.ended || std::ranges::all_of(layout_.sources, is_there));
  if (cells_.size() > layout_.width || (count < layout_.width && !may_be_short)) {
    const bool commas_split = layout_.delimiter == ',' && cells_.size() > layout_.width;
    fail(fmt::format("'{}' has {} values instead of {}{}", line_.text.substr(0, 60), cells_.size(), layout_.width,
                     commas_split ? "; decimal commas need a header, and semicolons between columns" : ""));
  }
  return true;
}

std::string_view TableRows::get_cell(std::size_t column) const {
  const std::optional<TableLayout::Source>& source = layout_.sources[column];
  return source && source->cell < cells_.size() ? cells_[source->cell] : std::string_view();
}

std::string TableRows::get_text(std::size_t column) const {
  if (get_cell(column).empty()) {
    return {};
  }
  std::vector<std::string> cells = split_text_cells(line_.original, layout_.delimiter);
  return layout_.sources[column]->cell < cells.size() ? std::move(cells[layout_.sources[column]->cell]) : std::string();
}

double TableRows::get_number(std::size_t column) {
  const double value = get_measurement(column);
  if (std::isnan(value)) {
    fail(fmt::format("{} is '{}', which is not a number", get_label(column), get_cell(column).substr(0, 40)));
  }
  return value;
}

double TableRows::get_measurement(std::size_t column) {
  const std::string_view text = get_cell(column);
  const std::optional<double> value = text.empty() || text == "nan" ? std::nullopt : parse_decimal(text);
  if (!value) {
    if (!is_missing_value(text)) {
      fail(fmt::format("{} is '{}', which is not a number", get_label(column), text.substr(0, 40)));
    }
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (*value != 0) {
    note_marks(text, requested_.empty() || requested_[column].required);
  }
  return *value * layout_.sources[column]->name.factor;
}

std::uint64_t TableRows::get_index(std::size_t column, std::uint64_t highest) const {
  const std::string_view text = get_cell(column);
  if (const auto whole = parse_number<std::uint64_t>(text); whole && *whole <= highest) {
    return *whole;
  }
  constexpr double largest_exact = 0x1p53;
  const double value = parse_decimal(text).value_or(-1);
  if (value < 0 || value > std::min(largest_exact, static_cast<double>(highest)) || value != std::floor(value)) {
    fail(fmt::format("{} is '{}', which is not a whole number from 0 to {}", get_label(column), text.substr(0, 40),
                     highest));
  }
  return static_cast<std::uint64_t>(value);
}

void TableRows::check_decimal_marks() const {
  if (comma_ && (point_ || (whole_number_ && !decimal_comma_confirmed_))) {
    fail_at_line(get_path(), comma_->first,
                 fmt::format("the comma in '{}' may mark decimals or thousands; write every number with a decimal "
                             "point and no thousands separator",
                             comma_->second));
  }
}

void TableRows::fail(std::string_view cause) const { fail_at_line(get_path(), line_.position.line, cause); }

std::string TableRows::get_label(std::size_t column) const {
  return requested_.empty() ? fmt::format("column {}", column + 1) : std::string(requested_[column].names.front().text);
}

void TableRows::note_marks(std::string_view number, bool required) {
  const auto mark =
      std::find_if(number.rbegin(), number.rend(), [](char letter) { return letter == '.' || letter == ','; });
  if (mark == number.rend()) {
    whole_number_ = whole_number_ || required;  // an optional column may count something
  } else if (*mark == '.') {
    point_ = point_ || required;
  } else {
    if (!comma_) {
      comma_.emplace(line_.position.line, number);
    }
    decimal_comma_confirmed_ = decimal_comma_confirmed_ || !looks_grouped(number);
  }
}

TextTable read_text_table(const std::filesystem::path& path, std::span<const ColumnSpec> requested) {
  if (const std::uint64_t bytes = InputFile(path).size(); bytes > max_list_bytes) {
    throw Error("{}: {} bytes are too many for this kind of file", path.string(), bytes);
  }
  TableRows rows(path, requested);
  TextTable table{std::vector<std::vector<double>>(requested.size()), {}};
  while (rows.read_next()) {
    for (std::size_t column = 0; column < requested.size(); ++column) {
      if (rows.has(column)) {
        table.columns[column].push_back(rows.get_number(column));
      }
    }
    table.lines.push_back(static_cast<int>(rows.position().line));
  }
  if (table.lines.empty()) {
    throw Error("{}: there are no rows of numbers", path.string());
  }
  rows.check_decimal_marks();
  return table;
}

bool has_table_header(const std::filesystem::path& path, std::span<const ColumnSpec> requested) {
  TextLines lines(path);
  return TableHead(lines, requested).get_by_header().has_value();
}

}  // namespace beadtrack
