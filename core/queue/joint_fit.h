#pragma once

#include <span>
#include <vector>

#include "core/packed_tables.h"
#include "core/point_grid.h"
#include "core/queued_tracker.h"

namespace beadtrack {

/// Fits the overlapping beads of one frame in passes. The first sees only each bead's core. Each later one subtracts
/// the neighbours as the pass before found them, so no result depends on the order of the jobs within a pass.
class JointFit {
 public:
  /// Prepares the jobs of the beads with joint tables for the first pass. The arguments must outlive the passes.
  void start(const PackedTables* tables, int roi_px, std::span<const Region> regions, std::vector<RegionJob>& jobs);
  /// Takes the results of a pass. Returns how many jobs the next has, which follow those of the regions.
  std::size_t advance(std::vector<RegionJob>& jobs, std::vector<Measurement>& measurements);

 private:
  struct Member {
    std::size_t job;
    BeadPose pose;     ///< in its own region
    float change = 0;  ///< of its rings in the last pass, as a fraction of their amplitude
    bool missing = false;
    bool provisional = true;  ///< as in RegionJob, for its latest pass
    bool unfinished = true;   ///< it has no result yet that may be reported
  };

  [[nodiscard]] PointPx get_centre(const Member& member) const;
  void collect_results(std::vector<Measurement>& measurements);
  void drop_duplicates(const PointGrid& grid);
  /// Appends the member's pose and its neighbours' to `poses_`, unless they have not changed enough to matter.
  bool append_poses(Member& member, const PointGrid& grid);

  int roi_px_ = 0;
  int pass_ = 0;
  std::span<const Region> regions_;
  std::vector<Member> members_;
  /// The members of the pass under way, each with the index of its own pose in `poses_`.
  std::vector<std::pair<std::size_t, std::size_t>> active_;
  std::vector<BeadPose> poses_;
};

}  // namespace beadtrack
