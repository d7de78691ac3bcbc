#pragma once

#include <algorithm>
#include <functional>

#include "io/trace_source.h"

namespace beadtrack {

/// Traces whose frames a function makes from their row.
class MadeTraces : public TraceSource {
 public:
  using Maker = std::function<FrameRecord(std::uint64_t)>;

  MadeTraces(TraceContents contents, Maker make) : contents_(std::move(contents)), make_(std::move(make)) {}

  [[nodiscard]] const TraceContents& get_contents() const override { return contents_; }

  std::vector<FrameRecord> read(std::uint64_t first, std::size_t count, std::span<const int> columns) override {
    std::vector<FrameRecord> frames;
    for (std::uint64_t row = first; row < std::min(first + count, contents_.frames); ++row) {
      const FrameRecord whole = make_(row);
      frames.push_back(columns.empty() ? whole : FrameRecord{whole.info});
      for (const int column : columns) {
        frames.back().results.push_back(whole.results.at(column));
      }
    }
    return frames;
  }

 private:
  TraceContents contents_;
  Maker make_;
};

inline TraceContents get_contents_with(int beads, std::uint64_t frames) {
  TraceContents contents{.frames = frames};
  for (int bead = 0; bead < beads; ++bead) {
    contents.description.beads.push_back({.id = bead});
  }
  return contents;
}

/// At 100 Hz. Bead b is at x = 100 b, y = 50 and z = b, and z rises by a micrometre in 1,000 frames.
inline FrameRecord make_ramp_frame(std::uint64_t number, int beads) {
  FrameRecord frame{{.number = number, .time_s = static_cast<double>(number) / 100, .status = FrameStatus::tracked}};
  for (int bead = 0; bead < beads; ++bead) {
    frame.results.push_back({.x_px = 100.0 * bead,
                             .y_px = 50,
                             .z_um = bead + static_cast<double>(number) / 1000,
                             .bead = bead,
                             .status = Status::ok});
  }
  return frame;
}

}  // namespace beadtrack
