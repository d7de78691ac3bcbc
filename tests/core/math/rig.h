#pragma once

#include <functional>

#include "devices/bead_simulator.h"
#include "engine/table_builder.h"
#include "tests/core/queue/support.h"

namespace beadtrack {

struct OpticsRigSettings {
  int roi_px = 64;
  Optics optics{};
  Sensor sensor{};
  Illumination light{};
  SimulatedBead bead{};  ///< its shape; the rig places it
  double z_first_um = 3;
  double z_last_um = 8;
  int planes = 80;
  int frames_per_plane = 2;
  /// A second bead this far away, unless both are zero.
  double neighbour_x_px = 0;
  double neighbour_y_px = 0;
};

/// Errors of the results that are ok, for x, y and z.
struct Score {
  std::array<double, 3> over_bound{};
  std::array<double, 3> over_sigma{};
  std::array<double, 3> mean{};
  double ok_fraction = 0;
};

/// One bead in the middle of a small frame, with truth from the simulator.
class Rig {
 public:
  /// May change a frame's beads before they are rendered, or its pixels afterwards.
  using Disturb = std::function<void(int frame, std::vector<SimulatedBead>&)>;
  using CorruptImage = std::function<void(int frame, Image&)>;

  explicit Rig(const OpticsRigSettings& settings = {});

  [[nodiscard]] const BeadSimulator& get_simulator() const { return simulator_; }
  [[nodiscard]] double get_middle_px() const { return (simulator_.format().width - 1) / 2.0; }
  [[nodiscard]] Region get_region() const;
  /// The bead, offset from the middle, and then its neighbour if it has one.
  [[nodiscard]] std::vector<SimulatedBead> get_beads_at(double dx_px, double dy_px, double z_um, int frame) const;
  [[nodiscard]] LookupTables build(const Disturb& disturb = {}, const CorruptImage& corrupt = {}) const;
  /// `tables` may be null.
  [[nodiscard]] std::unique_ptr<QueuedTracker> get_tracker(BackendKind backend, const LookupTables* tables,
                                                           Method method = Method::fit) const;
  Result track_one(QueuedTracker& tracker, std::span<const SimulatedBead> beads, int frame,
                   const CorruptImage& corrupt = {}) const;
  /// Over random positions, up to `wander_px` from the middle and across four fifths of the stack's range.
  Score score(QueuedTracker& tracker, int frames, double wander_px = 1.5, const Disturb& disturb = {},
              const CorruptImage& corrupt = {}) const;

 private:
  OpticsRigSettings settings_;
  BeadSimulator simulator_;
};

/// The default rig and its table, made once.
const Rig& get_plain_rig();
const LookupTables& get_plain_tables();

/// Nearly all ok, without bias, within `limit` times the bound, and with honest sigmas.
void expect_precise(const Score& score, double limit, int axes = 3);

/// Whatever is ok must be right: within a few of its sigmas, or a hundredth of a pixel and 5 nm.
void expect_right_if_ok(const Result& result, const SimulatedBead& truth);

/// Tracks 400 frames of the plain rig, each with a speck or a second bead somewhere. Those that are ok must be right,
/// and debris must cost few frames unless it lies on the rings.
void expect_tracks_among_debris(QueuedTracker& tracker, double min_distance_px = 0);

/// Runs on the CPU and, where there is one, on a GPU.
class OnEachBackend : public testing::TestWithParam<BackendKind> {
 protected:
  void SetUp() override {
    if (GetParam() == BackendKind::cuda) {
      require_gpu();
    }
  }
};

#define ON_EACH_BACKEND(Suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(BackendKind::cpu, BackendKind::cuda), \
                           [](const auto& test) { return std::string(get_name(test.param)); })

}  // namespace beadtrack
