#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/calibration.h"
#include "core/image.h"
#include "core/kernel_data.h"

namespace beadtrack {

inline constexpr int max_beads = 100'000;
inline constexpr std::int32_t max_bead_id = 9'999'999;

struct Bead {
  std::int32_t id = 0;
  double x_px = 0;  ///< of its centre, in the frame
  double y_px = 0;
};

/// The first column (or row) of the region around a bead's centre.
int get_region_start(double centre_px, int roi_px);

/// Throws if its position is not a number, or further than `radius_px` from the first pixel.
void require_in_some_frame(const Bead& bead, int radius_px);
/// Throws if a bead's centre is outside the frame.
void require_inside(std::span<const Bead> beads, const ImageFormat& frame);

/// What the focus stack says of one z interval of a table. NaN where it has no frames.
struct IntervalCheck {
  bool usable = false;
  float residual_variance = 0;  ///< of image minus model, in squared pixel values
  float sigma_xy_px = 0;        ///< the precision to expect of one frame
  float sigma_z_um = 0;
  float held_out_error_um = 0;  ///< RMS, of frames that were left out of a trial table
};

/// One bead's rings as a cubic B-spline surface over radius and z. docs/method.md has the equations.
struct BeadTable {
  Bead bead;
  /// Why the bead has no table; empty if it has one. Nothing below holds then.
  std::string failure{};

  double z_first_um = 0;  ///< z_scale is applied already
  double z_step_um = 0;   ///< positive
  float radial_step_px = default_radial_step_px;
  int radial_intervals = 0;
  /// [checks.size() + 3][radial_intervals + 3], in pixel values less the stack's mean level
  std::vector<float> coefficients{};
  std::vector<IntervalCheck> checks{};  ///< one per z interval
  AsymmetryTerms asymmetry{};
  float noise_variance = 0;  ///< of a pixel at the mean level
  float noise_slope = 0;     ///< its relative change per pixel value
  /// Empty, or [cells][cells] with cells = get_cells_per_side(roi_px): how far debris lets each part count
  std::vector<float> neighbour_weights{};
  std::array<float, 2> centre_in_region_px{};  ///< the bead's mean position among those cells
  int frames_used = 0;
  int frames_rejected = 0;

  [[nodiscard]] bool is_usable() const { return failure.empty(); }
  [[nodiscard]] int get_z_intervals() const { return static_cast<int>(checks.size()); }
  /// Whether it was made from another program's radial profiles, and so is round and knows nothing of the noise.
  [[nodiscard]] bool from_profiles() const;
  /// The longest run of usable intervals: its lowest and highest z in micrometres.
  [[nodiscard]] std::array<double, 2> get_usable_range_um() const;
  /// The RMS of one field of the checks, over the usable intervals that have it.
  [[nodiscard]] double compute_rms_check(float IntervalCheck::* field) const;
};

/// How the focus stack was taken. Zero or empty where unknown.
struct TableProvenance {
  std::array<int, 2> frame_size_px{};
  std::optional<std::array<int, 2>> crop_origin_px{};  ///< on the sensor
  double nm_per_px = 0;
  std::string calibration_description{};
  std::shared_ptr<const PixelCalibration> calibration{};
};

inline constexpr float max_map_gain = 4;

/// Dust and fixed patterns as the focus stack showed them: a factor for each calibrated pixel, NaN where unknown.
struct GainMap {
  int width = 0;
  int height = 0;
  std::vector<float> values;
};

struct LookupTables {
  int roi_px = 0;
  double z_scale = 1;  ///< the factor that was applied to the stage's z, for the record
  std::vector<BeadTable> beads;
  /// The bead whose table serves those that have no usable one of their own.
  std::optional<std::int32_t> lender{};
  /// Tables from other programs may say nothing of a bead's core. Pixels nearer its centre than this get no weight.
  float min_radius_px = 0;
  TableProvenance provenance{};
  std::shared_ptr<const GainMap> gain_map{};  ///< null if the stack showed no dust
  /// Of beads that were not listed, but whose rings reach one that was. Their ids count from zero.
  std::vector<BeadTable> unlisted{};
};

/// Whether the table reaches beyond its region, so that the bead is fitted jointly with its neighbours.
inline bool is_joint(const BeadTable& table, int roi_px) {
  return table.is_usable() && table.radial_intervals > get_max_radial_intervals(roi_px);
}

/// Beads whose centres are further apart do not disturb each other.
inline double get_max_neighbour_distance_px(int roi_px) { return 1.5 * roi_px; }

/// The `Region::bead` of a bead that is fitted only to be subtracted. `index` counts `beads`, and then `unlisted`.
inline std::int32_t get_neighbour_id(std::size_t index) { return -1 - static_cast<std::int32_t>(index); }

/// For tables of some beads that join older ones: takes over what `older` knows of other parts of the field.
void merge_field_model(LookupTables& tables, const LookupTables& older);

/// Throws unless the ids are distinct and within limits, and every usable table is whole and finite.
void validate(const LookupTables& tables);

}  // namespace beadtrack
