#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace beadtrack {

struct Outcome {
  int exit_code;  ///< minus the signal's number, if one ended the program
  std::string out;
  std::string err;
};

/// One row of a CSV file, by column name.
struct CsvRow : std::map<std::string, std::string> {
  [[nodiscard]] double get_number(const std::string& column) const { return std::stod(at(column)); }
};

/// Runs the real program in an empty directory of its own. File names are relative to that.
class ProgramTest : public testing::Test {
 protected:
  ProgramTest();
  ~ProgramTest() override;

  /// `arguments` are separated by spaces.
  [[nodiscard]] pid_t start(const std::string& arguments) const;
  [[nodiscard]] Outcome finish(pid_t process) const;
  /// Expects success and nothing on standard error. Returns standard output.
  std::string run(const std::string& arguments);
  /// Expects exit code 1, one line that holds all of `words`, and the directory unchanged.
  void expect_failure(const std::string& arguments, const std::vector<std::string>& words);

  [[nodiscard]] std::filesystem::path get_path(const std::string& name) const { return root_ / "work" / name; }
  [[nodiscard]] std::string read(const std::string& name) const;
  [[nodiscard]] std::vector<CsvRow> read_csv(const std::string& name) const;
  void write(const std::string& name, const std::string& text) const;
  /// The size and time of change of every file, hidden ones too.
  [[nodiscard]] std::map<std::string, std::string> get_snapshot() const;

 private:
  std::filesystem::path root_;
};

}  // namespace beadtrack
