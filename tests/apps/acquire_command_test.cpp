#include <gmock/gmock.h>

#include <csignal>
#include <random>
#include <thread>

#include "io/journal.h"
#include "tests/acquire/saved_traces.h"
#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;

class AcquireCommand : public ProgramTest {
 protected:
  /// Sends the signal at a random moment of the recording, trying later whenever it comes before the start.
  Outcome get_signal_while_recording(const std::string& arguments, int signal) {
    while (true) {
      std::filesystem::remove(get_path("cut.h5"));
      const pid_t process = start(arguments + " -o cut.h5");
      std::this_thread::sleep_for(start_up_ + std::chrono::microseconds(random_() % 60'000));
      kill(process, signal);
      Outcome outcome = finish(process);
      if (exists(get_path("cut.h5")) || outcome.exit_code > 0) {
        return outcome;
      }
      start_up_ += start_up_ / 4;
    }
  }

  std::string sim = "acquire --backend cpu --camera sim:paced=0,beads=4,references=2";

 private:
  std::mt19937 random_{1};
  std::chrono::milliseconds start_up_{40};
};

TEST_F(AcquireCommand, RecordsUnaidedAndReplaysItsPixels) {
  EXPECT_THAT(run(sim + " --seconds 0.5 --note hello --pixels run.pixels -o run.h5"),
              HasSubstr("4 beads; 100 frames captured = 100 tracked + 0 dropped + 0 incomplete"));
  EXPECT_THAT(read_saved(get_path("run.h5"), "status"), testing::Each(0));
  EXPECT_THAT(read_saved(get_path("run.h5"), "acquisition/drift_references"), testing::Contains(2));
  EXPECT_THAT(read_saved_texts(get_path("run.h5"), "acquisition/notes/text"), testing::ElementsAre("hello"));
  run("retrack run.pixels --backend cpu -o again.h5");
  EXPECT_TRUE(read_saved_bits(get_path("run.h5"), "z_um") == read_saved_bits(get_path("again.h5"), "z_um"));
  expect_failure(sim + " -o run.h5", {"run.h5", "--overwrite"});
}

TEST_F(AcquireCommand, FiftyKillsAtRandomMomentsEachRecover) {
  run(sim + " --seconds 0.01 -o tables.h5");
  const std::string repeatable = sim + " --lut tables.h5 --references 0,1";
  run(repeatable + " --seconds 5 -o whole.h5");
  const std::string whole = read_saved_bits(get_path("whole.h5"), "z_um");
  std::size_t compared = 0;
  for (int i = 0; i < 50; ++i) {
    ASSERT_EQ(get_signal_while_recording(repeatable, SIGKILL).exit_code, -SIGKILL);
    ASSERT_TRUE(is_journal(get_path("cut.h5")));
    const Outcome outcome = finish(start(i % 2 == 0 ? "recover cut.h5" : "info cut.h5"));
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    const std::string cut = read_saved_bits(get_path("cut.h5"), "z_um").substr(0, whole.size());
    ASSERT_TRUE(whole.starts_with(cut));
    compared += cut.size();
  }
  EXPECT_GT(compared, 0);
}

TEST_F(AcquireCommand, CtrlCClosesTheRecording) {
  std::signal(SIGINT, SIG_DFL);  // a shell's background job ignores it, and so would the program as it starts
  run(sim + " --seconds 0.01 -o tables.h5");
  EXPECT_EQ(get_signal_while_recording(sim + " --lut tables.h5 --references 0,1", SIGINT).exit_code, 0);
  EXPECT_FALSE(is_journal(get_path("cut.h5")));
  EXPECT_THAT(run("info cut.h5 --json"), HasSubstr(R"("beads": 4)"));
}

TEST_F(AcquireCommand, APlayedRecordingGivesWhatTrackGives) {
  const std::string data = BEADTRACK_DATA "/two_beads/";
  run("lut " + data + "stack.tif --z " + data + "stack_z.csv --beads " + data + "beads.csv --roi 48 -o lut.h5");
  run("track " + data + "movie.tif --lut lut.h5 --backend cpu -o tracked.h5");
  run("acquire --camera file:" + data + "movie.tif --lut lut.h5 --backend cpu --references 0 -o live.h5");
  EXPECT_TRUE(read_saved_bits(get_path("live.h5"), "z_um") == read_saved_bits(get_path("tracked.h5"), "z_um"));
}

TEST_F(AcquireCommand, CapturesAMeanFrame) {
  run("capture --camera sim:paced=0 --count 3 -o flat.tif");
  EXPECT_THAT(run("info flat.tif"), testing::AllOf(HasSubstr("1 frame of"), HasSubstr("float32")));
}

TEST_F(AcquireCommand, RefusesABadPlanBeforeWritingAnything) {
  write("steps.txt", "wait 1\nmove magnet -2\n");
  expect_failure(sim + " --protocol steps.txt -o run.h5", {"steps.txt: line 2"});
  expect_failure(sim + " --references 9 -o run.h5", {"no bead 9"});
  expect_failure(sim + " --focus none --focus-lock -o run.h5", {"focus stage"});
  expect_failure(sim + " --pixels run.h5 -o run.h5", {"same file"});
  expect_failure(sim + " -o run.csv", {"run.csv", ".h5"});
  expect_failure("recover steps.txt", {"steps.txt", "not a recording"});
}

}  // namespace
}  // namespace beadtrack
