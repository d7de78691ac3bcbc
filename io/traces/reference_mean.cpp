#include "io/reference_mean.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr std::array position_fields{&Result::x_px, &Result::y_px, &Result::z_um};
constexpr std::array sigma_fields{&Result::sigma_x_px, &Result::sigma_y_px, &Result::sigma_z_um};

constexpr std::size_t block_frames = 200;
constexpr std::uint64_t max_sampled_blocks = 256;
/// A reference moves if its steps are so many times both its noise and those of the stillest.
constexpr double moving_step_ratio = 3;
constexpr double min_moving_step_px = 2e-3;

/// The robust deviation of the lateral steps from frame to frame, less those of `base`. NaN if it is mostly lost.
double measure_step_px(std::span<const FrameRecord> frames, std::size_t index, std::optional<std::size_t> base) {
  double sum_px2 = 0;
  for (const auto field : {&Result::x_px, &Result::y_px}) {
    const auto get_position = [&](const FrameRecord& frame) {
      return frame.results[index].*field - (base ? frame.results[*base].*field : 0);
    };
    std::vector<double> steps_px;
    for (std::size_t row = 1; row < frames.size(); ++row) {
      if (const double step_px = get_position(frames[row]) - get_position(frames[row - 1]); std::isfinite(step_px)) {
        steps_px.push_back(step_px);
      }
    }
    sum_px2 +=
        steps_px.size() >= block_frames / 4 ? std::pow(compute_robust_deviation(steps_px, 0.0), 2) : not_measured;
  }
  return std::sqrt(sum_px2 / 2);
}

}  // namespace

void ReferenceMean::find_moving_references(TraceSource& traces, std::span<const int> columns) {
  const std::uint64_t frame_count = traces.get_contents().frames;
  const std::uint64_t stride = std::max<std::uint64_t>(block_frames / 2, frame_count / max_sampled_blocks + 1);
  std::uint64_t last_good_frame = 0;
  for (std::uint64_t row = 0; columns.size() > 1 && row < frame_count; row += stride) {
    const std::vector<FrameRecord> frames = traces.read(row, block_frames, columns);
    // Steps against the stillest reference are free of the whole sample's vibration, but need a third to compare with.
    std::optional<std::size_t> stillest;
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<double> steps_px(columns.size(), INFINITY);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (end_frames_[i] == UINT64_MAX && i != stillest) {
          steps_px[i] = std::fmin(measure_step_px(frames, i, stillest), INFINITY);
        }
      }
      const auto lowest = std::ranges::min_element(steps_px);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const double noise_px = 2 * frames[frames.size() / 2].results[i].sigma_x_px;
        if (*lowest > 0 && std::isfinite(steps_px[i]) &&
            steps_px[i] > std::max(min_moving_step_px, moving_step_ratio * std::fmax(*lowest, noise_px))) {
          end_frames_[i] = last_good_frame;
          warnings_.push_back(
              fmt::format("reference {} moves like a tether or a loose bead, and is left out from frame {} on",
                          frames.front().results[i].bead, last_good_frame));
        }
      }
      stillest = lowest - steps_px.begin();
    }
    last_good_frame = frames.front().info.number;
  }
}

ReferenceMean::ReferenceMean(TraceSource& traces, std::span<const int> columns)
    : end_frames_(columns.size(), UINT64_MAX), offsets_(columns.size()) {
  find_moving_references(traces, columns);
  constexpr std::size_t frames_to_average = 200;
  std::size_t used = 0;
  for (std::uint64_t row = 0; row < traces.get_contents().frames && used < frames_to_average;
       row += frames_to_average) {
    for (const FrameRecord& frame : traces.read(row, frames_to_average, columns)) {
      if (std::ranges::count(frame.results, Status::ok, &Result::status) < std::ssize(columns)) {
        continue;
      }
      ++used;
      for (int axis = 0; axis < 3; ++axis) {
        double mean = 0;
        for (const Result& result : frame.results) {
          mean += result.*position_fields.at(axis) / static_cast<double>(columns.size());
        }
        for (std::size_t i = 0; i < columns.size(); ++i) {
          const double offset = frame.results[i].*position_fields.at(axis) - mean;
          offsets_[i].at(axis) += std::isnan(offset) ? 0 : (offset - offsets_[i].at(axis)) / static_cast<double>(used);
        }
      }
    }
  }
  if (used == 0) {
    throw Error("--references: there is no frame in which all of them are ok");
  }
}

Origin ReferenceMean::operator()(std::span<const Result> references) const {
  Origin origin;
  for (int axis = 0; axis < 3; ++axis) {
    double sum = 0;
    double variance = 0;
    int count = 0;
    for (std::size_t i = 0; i < references.size(); ++i) {
      if (const double position = references[i].*position_fields.at(axis);
          references[i].status == Status::ok && !std::isnan(position) && references[i].frame < end_frames_[i]) {
        const double sigma = references[i].*sigma_fields.at(axis);
        sum += position - offsets_[i].at(axis);
        variance += sigma * sigma;
        ++count;
      }
    }
    origin.reference_count = std::max(origin.reference_count, count);
    if (count > 0) {
      origin.position.at(axis) = sum / count;
      origin.variance.at(axis) = variance / count / count;
    }
  }
  return origin;
}

bool subtract_origin(const Origin& origin, Result& result) {
  bool loses = false;
  for (int axis = 0; axis < 3; ++axis) {
    double& position = result.*position_fields.at(axis);
    float& sigma = result.*sigma_fields.at(axis);
    loses = loses || (!std::isnan(position) && std::isnan(origin.position.at(axis)));
    position -= origin.position.at(axis);
    sigma =
        static_cast<float>(std::isnan(position) ? not_measured : std::sqrt(sigma * sigma + origin.variance.at(axis)));
  }
  if (loses && (result.status == Status::ok || std::isnan(result.x_px))) {
    result.status = Status::lost;
  }
  return loses;
}

}  // namespace beadtrack
