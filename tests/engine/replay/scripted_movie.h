#pragma once

#include <functional>
#include <vector>

#include "devices/bead_simulator.h"
#include "engine/replay.h"

namespace beadtrack {

/// Four beads that look alike, moved by a script that can give any frame at any time.
class ScriptedMovie : public FrameSource {
 public:
  static constexpr int roi_px = 32;
  using Beads = std::vector<SimulatedBead>;
  /// Changes the beads from their starting positions.
  using Script = std::function<void(double frame, Beads& beads)>;

  ScriptedMovie(std::uint64_t frames, double jitter_px, Script script, std::uint64_t seed = 1);

  [[nodiscard]] Beads get_truth(std::uint64_t frame) const;
  [[nodiscard]] std::vector<Bead> get_listed_beads(std::uint64_t frame = 0) const;
  /// One bead's table, lent to all, so that a neighbour fits as well as the bead itself.
  static const LookupTables& get_tables();
  static TrackerSettings get_tracker_settings();
  [[nodiscard]] TrackingSetup make_setup(std::uint64_t listed_frame = 0) const;

  /// Into memory.
  std::vector<Result> track(const ReplaySettings& settings, const TrackingSetup& setup, Method method = Method::fit);
  std::vector<Result> track(const FrameRange& range) { return track(make_settings_for(range), make_setup()); }
  static ReplaySettings make_settings_for(const FrameRange& range);

  std::uint64_t reads = 0;

 private:
  void read_frame(std::uint64_t index, std::byte* destination) override;

  BeadSimulator simulator_;
  double jitter_px_;
  Script script_;
};

void move_all(ScriptedMovie::Beads& beads, double x_px, double y_px);

/// How many of `part` differ, in any bit of any field, from the same bead and frame of `whole`, which starts at 0.
std::size_t count_differences(std::span<const Result> whole, std::span<const Result> part);

}  // namespace beadtrack
