#include "analysis/force/step_reader.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "analysis/force/positions.h"
#include "analysis/force/step_checks.h"
#include "core/statistics.h"
#include "core/thread_pool.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_held_bytes = std::size_t{256} << 20U;
constexpr std::size_t results_per_read = 100'000;
constexpr double min_z_fraction = 0.9;
constexpr double surface_quantile = 0.005;

/// Reads the drift into `rows`, and the beads' noise into `motions`.
std::vector<StepTrace> read_traces(TraceSource& traces, const MagnetStep& step, std::span<const int> columns,
                                   const StepReading& reading, StepRows& rows, std::span<StepMotion> motions,
                                   const std::function<void(std::uint64_t)>& progress) {
  std::vector<StepTrace> beads(columns.size());
  for (StepTrace& bead : beads) {
    bead.fill(std::vector<float>(step.rows, NAN));
  }
  std::vector<Coordinates> origins(columns.size());  // so that floats keep their precision
  std::vector<double> counts(columns.size());
  const Coordinates scales{reading.pixel.x_nm, reading.pixel.y_nm, 1000 * reading.z_scale};
  const std::uint64_t piece_rows = 1 + results_per_read / (columns.size() + 4);
  std::uint64_t first_frame = 0;
  rows = {};
  for (std::uint64_t done = 0; done < step.rows; done += piece_rows) {
    const std::uint64_t count = std::min(piece_rows, step.rows - done);
    for (const FrameRecord& frame : traces.read(step.first_row + done, count, columns)) {
      const std::size_t row = rows.frames.size();
      first_frame = row == 0 ? frame.info.number : first_frame;
      rows.frames.push_back(static_cast<double>(frame.info.number - first_frame));
      Coordinates drift = get_coordinates(frame.info.drift);
      for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
        drift[axis] = reading.subtract[axis] ? drift[axis] : 0;
      }
      rows.drift_nm[0].push_back(static_cast<float>(drift[0] * scales[0]));
      rows.drift_nm[1].push_back(static_cast<float>(drift[1] * scales[1]));
      // The references are taken to be as noisy as the bead.
      const double noise_factor = frame.info.drift.references > 0 ? 1 + 1.0 / frame.info.drift.references : 1;
      for (std::size_t index = 0; index < beads.size(); ++index) {
        const Result& result = frame.results[index];
        const bool is_raw = motions[index].is_reference && reading.reference_columns.size() == 1;
        Coordinates position = get_trusted_position(result);
        // Other programs write zeros for a bead that they are not tracking.
        const bool is_blank = position[0] == 0 && position[1] == 0;
        for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
          position[axis] -= is_raw ? 0 : drift[axis];
        }
        if (is_blank || !std::isfinite(position[0] + position[1])) {
          continue;
        }
        origins[index] = counts[index]++ == 0 ? Coordinates{position[0], position[1], 0} : origins[index];
        for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
          beads[index][axis][row] = static_cast<float>((position[axis] - origins[index][axis]) * scales[axis]);
        }
        const std::array sigma_nm{result.sigma_x_px * scales[0], result.sigma_y_px * scales[1]};
        for (std::size_t axis = 0; axis < sigma_nm.size(); ++axis) {
          motions[index].noise_variance[axis] += sigma_nm[axis] * sigma_nm[axis] * noise_factor;
        }
      }
    }
    progress(count * columns.size());
  }
  for (std::size_t index = 0; index < beads.size(); ++index) {
    for (double& variance : motions[index].noise_variance) {
      variance /= counts[index];
    }
  }
  return beads;
}

void measure_height(std::vector<float> z_nm, bool finds_surface, StepMotion& motion) {
  std::erase_if(z_nm, [](float value) { return std::isnan(value); });
  const double frame_count = motion.moments.frame_count;
  // A z that is missing more often has left the table, and what remains is biased.
  if (static_cast<double>(z_nm.size()) > min_z_fraction * frame_count) {
    motion.mean_z_nm = std::accumulate(z_nm.begin(), z_nm.end(), 0.0) / static_cast<double>(z_nm.size());
    if (finds_surface && 2 * frame_count >= min_step_frames) {
      motion.lowest_z_nm = compute_quantile(std::move(z_nm), surface_quantile);
    }
  }
}

}  // namespace

std::vector<StepMotion> read_step(TraceSource& traces, ForceStep& step, std::span<const int> columns,
                                  const StepReading& reading, const std::function<void(std::uint64_t)>& progress) {
  constexpr double quarter_turn_rad = std::numbers::pi / 2;
  std::vector<StepMotion> all_motions(columns.size());
  for (std::size_t index = 0; index < columns.size(); ++index) {
    all_motions[index].is_reference = std::ranges::count(reading.reference_columns, columns[index]) > 0;
  }
  const std::size_t group = std::max<std::size_t>(1, max_held_bytes / (step.rows * coordinate_count * sizeof(float)));
  double rotation_rad = 0;
  bool angle_is_open = reading.finds_field_angle;
  StepRows rows;
  for (std::size_t first = 0; first < columns.size(); first += group) {
    const std::span motions = std::span(all_motions).subspan(first, std::min(group, columns.size() - first));
    std::vector<StepTrace> beads =
        read_traces(traces, step, columns.subspan(first, motions.size()), reading, rows, motions, progress);
    parallel_for(static_cast<int>(beads.size()), reading.threads, [&](int index) {
      clean_trace(beads[index], rows);
      motions[index].moments = measure_moments(beads[index], rows);
      measure_height(std::move(beads[index][2]), step.at_surface, motions[index]);
    });
    if (angle_is_open && !std::ranges::all_of(motions, &StepMotion::is_reference)) {
      angle_is_open = false;
      if (const std::optional<double> angle_rad = find_field_angle_rad(motions)) {
        step.axis = *angle_rad > quarter_turn_rad / 2 ? ForceAxis::y : ForceAxis::x;
        rotation_rad = *angle_rad - (step.axis == ForceAxis::y ? quarter_turn_rad : 0);
        step.axis_offset_deg = rotation_rad * 90 / quarter_turn_rad;
      }
    }
    parallel_for(static_cast<int>(beads.size()), reading.threads, [&](int index) {
      for (int axis = 0; axis < 2; ++axis) {
        // The other axis is needed only while the vote on the axes is open.
        if (step.axis == ForceAxis::automatic || axis == std::to_underlying(step.axis)) {
          motions[index].lateral[axis] =
              measure_fluctuations(project_trace(beads[index], rows, rotation_rad + axis * quarter_turn_rad));
        }
      }
    });
  }
  return all_motions;
}

}  // namespace beadtrack
