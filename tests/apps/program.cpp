#include "tests/apps/program.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/error.h"

namespace beadtrack {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(part);
  }
  return parts;
}

}  // namespace

ProgramTest::ProgramTest() : root_(std::filesystem::temp_directory_path() / fmt::format("beadtrack-cli-{}", getpid())) {
  std::filesystem::remove_all(root_);
  std::filesystem::create_directories(get_path(""));
}

ProgramTest::~ProgramTest() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

pid_t ProgramTest::start(const std::string& arguments) const {
  std::vector<std::string> words = split(arguments, ' ');
  words.insert(words.begin(), BEADTRACK_PROGRAM);
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, get_path("").c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "../out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "../err", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t process = 0;
  const int error = posix_spawn(&process, argv.front(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error("cannot start {}", words.front());
  }
  return process;
}

Outcome ProgramTest::finish(pid_t process) const {
  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read("../out"), read("../err")};
}

std::string ProgramTest::run(const std::string& arguments) {
  const Outcome outcome = finish(start(arguments));
  EXPECT_EQ(outcome.exit_code, 0) << arguments;
  EXPECT_EQ(outcome.err, "") << arguments;
  return outcome.out;
}

void ProgramTest::expect_failure(const std::string& arguments, const std::vector<std::string>& words) {
  SCOPED_TRACE(arguments);
  const auto before = get_snapshot();
  const Outcome outcome = finish(start(arguments));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::MatchesRegex("beadtrack: [^\n]+\n"));
  for (const std::string& word : words) {
    EXPECT_THAT(outcome.err, testing::HasSubstr(word));
  }
  EXPECT_EQ(get_snapshot(), before);
}

std::string ProgramTest::read(const std::string& name) const {
  std::ostringstream text;
  text << std::ifstream(get_path(name), std::ios::binary).rdbuf();
  return text.str();
}

std::vector<CsvRow> ProgramTest::read_csv(const std::string& name) const {
  const std::vector<std::string> lines = split(read(name), '\n');
  const std::vector<std::string> columns = split(lines.at(0), ',');
  std::vector<CsvRow> rows(lines.size() - 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::vector<std::string> fields = split(lines[i + 1] + ',', ',');
    for (std::size_t column = 0; column < columns.size(); ++column) {
      rows[i][columns[column]] = fields.at(column);
    }
  }
  return rows;
}

void ProgramTest::write(const std::string& name, const std::string& text) const {
  std::ofstream(get_path(name), std::ios::binary) << text;
}

std::map<std::string, std::string> ProgramTest::get_snapshot() const {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(get_path(""))) {
    files[entry.path().string()] =
        entry.is_regular_file()
            ? fmt::format("{} bytes at {}", entry.file_size(), entry.last_write_time().time_since_epoch().count())
            : "";
  }
  return files;
}

}  // namespace beadtrack
