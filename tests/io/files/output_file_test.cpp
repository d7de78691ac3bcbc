#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;
using OutputFileTest = FileTest;

TEST_F(OutputFileTest, ReplacesAFileOnlyOnCommit) {
  save("a.txt", "old");
  OutputFile file = get_output("a.txt");
  file.write("new");
  EXPECT_EQ(load("a.txt"), "old");
  file.commit();
  EXPECT_EQ(load("a.txt"), "new");
  EXPECT_EQ(get_file_count(), 1);
}

TEST_F(OutputFileTest, LeavesNothingWhenAbandoned) {
  get_output("a.txt").write("new");
  EXPECT_EQ(get_file_count(), 0);
}

TEST_F(OutputFileTest, RejectsInvalidPathsOnCreation) {
  save("a.txt", "old");
  fs::create_directory(get_path("folder"));
  EXPECT_THAT(capture_error([&] { return OutputFile(get_path("a.txt"), IfExists::refuse); }), HasSubstr("--overwrite"));
  EXPECT_THAT(capture_error([&] { return get_output("absent/a.txt"); }),
              HasSubstr("absent/a.txt: cannot write: No such"));
  EXPECT_THAT(capture_error([&] { return get_output("a.txt/b.txt"); }), HasSubstr("Not a directory"));
  EXPECT_THAT(capture_error([&] { return get_output("folder"); }), HasSubstr("it is a directory"));
  EXPECT_EQ(get_file_count(), 2);
}

TEST_F(OutputFileTest, SparesAFileThatAppearsMeanwhile) {
  OutputFile file(get_path("a.txt"), IfExists::refuse);
  save("a.txt", "theirs");
  EXPECT_THAT(capture_error([&] { file.commit(); }), HasSubstr("exists"));
  EXPECT_EQ(load("a.txt"), "theirs");
}

TEST_F(OutputFileTest, ReportsABufferedWriteThatFailsOnCommit) {
  save("a.txt", "old");
  const std::string error = capture_error([&] {
    const FileSizeLimit limit(4);
    OutputFile file = get_output("a.txt");
    file.write("more than four bytes");
    file.commit();
  });
  EXPECT_THAT(error, HasSubstr("a.txt: cannot write: File too large"));
  EXPECT_EQ(load("a.txt"), "old");
  EXPECT_EQ(get_file_count(), 1);
}

}  // namespace
}  // namespace beadtrack
