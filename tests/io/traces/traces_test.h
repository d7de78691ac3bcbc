#pragma once

#include <cmath>

#include "io/journal.h"
#include "io/trace_source.h"
#include "tests/io/file_test.h"

namespace beadtrack {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

inline std::vector<FrameRecord> read_whole(TraceSource& traces) { return traces.read(0, traces.get_contents().frames); }

/// Every number differs, and survives a CSV file's rounding.
inline Result make_known_result(std::uint64_t frame, std::int32_t bead) {
  const auto f = static_cast<double>(frame);
  return {frame, f / 8,     100.0 * bead + f / 16, 50.0 * bead - f / 32, bead + f / 64, 0.25F, 0.5F, 0.125F, 1.5F,
          bead,  Status::ok};
}

class TracesTest : public FileTest {
 protected:
  /// An unfinished live recording of beads 2, 5 and 7 in frames 10 to 29. Frames 14 and 15 were dropped, and bead 5 is
  /// lost in frame 22. The sections low, =high, "up" and low begin at frames 12, 20 and 26.
  fs::path record(std::string_view name = "run.h5") {
    const std::vector<Bead> beads{{2, 200, 100}, {5, 500, 250}, {7, 700, 350}};
    JournalWriter journal(get_output(name), {.source = "a camera", .beads = beads, .exposure_s = 0.002});
    journal.append(BeadListRecord{beads});
    journal.append(Mark{MarkKind::section, 12, 1.375, "low"});
    journal.append(Mark{MarkKind::note, 17, 2, "protein"});
    journal.append(Mark{MarkKind::section, 20, 2.375, "=high, \"up\" here"});
    journal.append(Mark{MarkKind::section, 26, 3.125, "low"});
    for (std::uint64_t number = 10; number < 30; number += number == 13 ? 3 : 1) {
      const auto f = static_cast<double>(number);
      FrameRecord frame{{number, f / 8, FrameStatus::tracked, 40, f / 4, -f, {f / 16, -f / 32, f / 64, 2}}};
      for (const Bead& bead : beads) {
        frame.results.push_back(make_known_result(number, bead.id));
      }
      if (number == 22) {
        frame.results[1].x_px = frame.results[1].y_px = frame.results[1].z_um = not_measured;
        frame.results[1].status = Status::lost;
      }
      journal.append(frame);
    }
    journal.flush();
    return get_path(name);
  }
};

}  // namespace beadtrack
