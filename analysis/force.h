#pragma once

// Forces from the beads' fluctuations, for each bead at each position of the magnet. docs/force.md has the method.

#include <algorithm>

#include "analysis/force/magnet_steps.h"
#include "analysis/tethers/worm_like_chain.h"
#include "core/progress.h"
#include "io/trace_source.h"

namespace beadtrack {

/// The one along the magnet's field, in which the bead cannot pivot. `automatic` takes that of the smaller variance.
enum class ForceAxis : std::uint8_t { x, y, automatic };
inline constexpr std::array<std::string_view, 3> force_axis_names{"x", "y", "auto"};

struct ForceSettings {
  std::optional<PixelSize> pixel{};        ///< if the traces have none
  std::optional<double> exposure_s{};      ///< instead of the traces'
  std::optional<double> fps{};             ///< instead of the traces' times
  std::vector<std::int32_t> beads{};       ///< with none, all but the references
  std::vector<std::int32_t> references{};  ///< with none, the recorded drift is subtracted, if there is any
  std::optional<double> from_s{};
  std::optional<double> to_s{};
  double settle_s = 0.5;

  // The surface is the first of these three that is given.
  std::vector<double> surface_z_um{};  ///< after subtraction and `z_scale`: one for all, or one for each of `beads`
  std::optional<double> surface_magnet_mm{};  ///< each bead's lowest z with the magnet here,
  std::string surface_section = "surface";    ///< or in this section
  /// The total factor: one that the traces record is not applied again. 1 and -1 keep the recorded one.
  double z_scale = 1;

  ForceAxis axis = ForceAxis::automatic;
  double temperature_c = 24;
  std::optional<double> drag_pn_s_per_um{};  ///< for where the bead is too fast for the camera to show its drag
  std::optional<double> noise_nm{};          ///< of a position after subtraction, instead of what the traces imply
  ChainModel chain = ChainModel::marko_siggia;
  double chain_max_pn = 10;
  int threads = 0;

  [[nodiscard]] double get_kt_pn_nm() const { return 1.380649e-2 * (temperature_c + 273.15); }
};

enum class ForceStatus : std::uint8_t {
  ok,
  few_frames,        ///< the bead was lost, or its trace is all gaps
  stuck,             ///< it moves no more than the noise, or does not rise
  no_z,              ///< z is missing in a tenth of the frames
  no_surface,        ///< the same where the surface was to be found, or the tethers were taut there
  below_surface,     ///< so the surface or the sign of z is wrong
  slack,             ///< this is where the surface was found
  too_fast,          ///< the bead relaxes well within a frame, and its drag is unknown
  too_short,         ///< it relaxes too slowly for the length of the step
  no_fit,            ///< it does not move as a bead in a well does
  moving_reference,  ///< what was subtracted is not drift
};
inline constexpr std::array<std::string_view, 11> force_status_names{
    "ok",    "few_frames", "stuck",     "no_z",   "no_surface",      "below_surface",
    "slack", "too_fast",   "too_short", "no_fit", "moving_reference"};

/// One bead in one step. The forces are NaN unless it is `ok`; `too_fast`, `too_short` and `no_fit` leave the
/// uncorrected one.
struct StepForce {
  ForceStatus status = ForceStatus::few_frames;
  double extension_nm = not_measured;
  double uncorrected_pn = not_measured;  ///< kT times the extension over the plain variance
  Estimate equipartition_pn{};
  Estimate spectrum_pn{};
  Estimate allan_pn{};
  bool drag_given = false;  ///< by the bead's other steps, by the other beads, or by the settings
  Fluctuations measured{};  ///< in nanometres, as are the fits
  TrapFit spectrum_fit{};
  TrapFit allan_fit{};
};

struct BeadForces {
  std::int32_t bead = 0;
  double surface_z_um = not_measured;
  std::vector<StepForce> steps{};
  ChainFit chain{};  ///< to the spectra's forces, in the steps with the fewest turns

  [[nodiscard]] bool has_force() const { return std::ranges::count(steps, ForceStatus::ok, &StepForce::status) > 0; }
};

struct ForceStep : MagnetStep {
  ForceAxis axis = ForceAxis::x;
  double duty = 1;
  bool at_surface = false;
  double axis_offset_deg = 0;  ///< of the field from `axis`, in the sense from x to y
  bool has_moving_reference = false;
};

struct Forces {
  double kt_pn_nm = 0;
  ChainModel chain = ChainModel::marko_siggia;
  bool subtracted = false;  ///< whether there were references
  std::vector<ForceStep> steps{};
  std::vector<BeadForces> beads{};
  std::vector<std::string> warnings{};  ///< one line each
};

/// Throws, and names the options, if the pixel size, the exposure, the times or the surface are unknown. It holds at
/// most 256 MiB of positions at a time, or one bead's step, and 5 kB for each bead and step.
Forces measure_forces(std::unique_ptr<TraceSource> traces, const ForceSettings& settings,
                      const ProgressCallback& progress = {});

}  // namespace beadtrack
