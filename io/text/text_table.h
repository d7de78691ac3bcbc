#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/text_lines.h"

namespace beadtrack {

struct ColumnName {
  std::string_view text;  ///< letter case, spaces and punctuation do not count
  double factor = 1;      ///< from the unit that this name implies
};

struct ColumnSpec {
  std::vector<ColumnName> names;  ///< best first
  bool required = true;
};

/// Finite numbers from a delimited text file.
struct TextTable {
  std::vector<std::vector<double>> columns;  ///< as wanted; an optional one that is absent is empty
  std::vector<int> lines;                    ///< each row's line in the file, from 1
};

/// A file without a header must have just the required columns, which come first in `requested`.
TextTable read_text_table(const std::filesystem::path& path, std::span<const ColumnSpec> requested);

/// Whether a header names all the required columns.
bool has_table_header(const std::filesystem::path& path, std::span<const ColumnSpec> requested);

struct TableLayout {
  /// Where a column is.
  struct Source {
    std::size_t cell = 0;
    ColumnName name{};
  };

  char delimiter = ',';
  TextPosition first_row{};
  std::size_t width = 0;
  bool trailing_delimiter = false;    ///< in the first row of a table whose columns are taken by position
  std::vector<std::string> header{};  ///< as get_name_key gives it
  std::vector<std::optional<Source>> sources{};
};

/// A table of any length, row by row. Every Error names the file, and the line if there is one.
class TableRows {
 public:
  /// The columns are those of `requested`, as in read_text_table.
  TableRows(const std::filesystem::path& path, std::span<const ColumnSpec> requested);
  /// The columns are those of the first row of numbers, by position. What stands above it is skipped.
  explicit TableRows(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& get_path() const { return lines_.get_path(); }
  [[nodiscard]] std::size_t get_columns() const { return layout_.sources.size(); }
  /// Which of its names the column has; empty if it is absent.
  [[nodiscard]] std::string_view get_display_name(std::size_t column) const;
  [[nodiscard]] bool has(std::size_t column) const { return layout_.sources[column].has_value(); }

  /// Moves to the next row; false at the end. Of a table by position, a last row that was cut short is left out.
  bool read_next();
  /// The same, but the row's cells are neither checked nor available.
  bool skip();
  [[nodiscard]] bool was_cut_short() const { return cut_short_; }
  /// Of this row. After `seek`, it is the next.
  [[nodiscard]] const TextPosition& position() const { return line_.position; }
  void seek(const TextPosition& position) { lines_.seek(position); }

  /// Empty if the column is absent.
  [[nodiscard]] std::string_view get_cell(std::size_t column) const;
  /// The same, as in split_text_cells.
  [[nodiscard]] std::string get_text(std::size_t column) const;
  /// Finite, and in the unit of the column's first name.
  double get_number(std::size_t column);
  /// The same, or NaN if the column is absent or the cell marks no value.
  double get_measurement(std::size_t column);
  /// A whole number from 0.
  [[nodiscard]] std::uint64_t get_index(std::size_t column, std::uint64_t highest) const;

  /// Throws if a comma in the numbers so far could mark either decimals or thousands.
  void check_decimal_marks() const;
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  [[nodiscard]] std::string get_label(std::size_t column) const;
  [[nodiscard]] bool is_heading() const;
  bool is_torn();
  void note_marks(std::string_view number, bool required);

  TextLines lines_;
  TableLayout layout_;
  std::vector<ColumnSpec> requested_;  ///< empty by position
  TextLine line_;
  std::vector<std::string_view> cells_;
  bool cut_short_ = false;

  // The decimal marks seen so far.
  std::optional<std::pair<std::int64_t, std::string>> comma_;
  bool decimal_comma_confirmed_ = false;
  bool point_ = false;
  bool whole_number_ = false;
};

}  // namespace beadtrack
