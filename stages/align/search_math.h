#pragma once

// The steps around the transforms of the shift and angle correlations.

#include <numbers>

#include "stages/align/parabola.h"
#include "stages/align/plane_math.h"

namespace beadtrack::inline BT_ISA {

/// The highest key seen, and the first index that had it.
struct Argmax {
  float key = -std::numeric_limits<float>::infinity();
  int position = -1;
};

struct CombineArgmax {
  BT_INLINE Argmax operator()(Argmax a, Argmax b) const {
    return b.key > a.key || (b.key == a.key && b.position < a.position) ? b : a;
  }
};

BT_INLINE void run_task(const Block& block, const PaintTask& task) {
  const BandOfJob band = get_band(block, task.bands);
  const PaintTask::Job job = task.jobs[band.job];
  const Level level = task.level;
  const float* pixels = job.pyramid + level.origin;
  float* canvas = task.canvases + band.job * task.canvas.get_floats();
  const bool upright = job.turn.sin == 0 && job.turn.cos > 0;
  for_cells<lane_count>(block, task.canvas.width, band.rows, [&](int x, int y) BT_LAMBDA {
    const int column = x + task.left;
    const int row = y + task.top;
    const Lanes support = load_lanes(task.support + y * task.canvas.width + x);
    Lanes value{};
    if (upright) {
      if (row >= 0 && row < level.height && column > -lane_count && column < level.width) {
        value = zero_if_nan(load_lanes(pixels + row * level.stride + column));
      }
    } else if (fold_lanes(support, MaxOperator{}) > 0) {
      const Lanes dx = make_ramp_from(column) - level.centre_x;
      const float dy = static_cast<float>(row) - level.centre_y;
      value = interpolate_bilinear(
          pixels, level.stride,
          locate(job.turn.cos * dx + (job.turn.sin * dy + level.centre_x),
                 (job.turn.cos * dy + level.centre_y) - job.turn.sin * dx, level.width, level.height, level.stride));
    }
    store_lanes(canvas + y * task.canvas.width + x, support * (task.squared ? value * value : value));
  });
}

BT_INLINE void run_task(const Block& block, const ProductTask& task) {
  const auto index = static_cast<unsigned>(block.get_index());
  const ProductTask::Job job = task.jobs[index / task.pieces];
  const int bins = task.bins;
  Complex<float>* products = task.products + static_cast<std::size_t>(index / task.pieces) * task.rows * bins;
  const int piece = static_cast<int>(index % task.pieces);
  const int first = bins / task.pieces * piece;
  const int end = piece + 1 == task.pieces ? bins : first + bins / task.pieces;
  const int steps = (end - first) / complex_lanes;
  const int remaining = (end - first) % complex_lanes;
  const auto sum_terms = [&](int row, int bin, const auto& multiply) BT_LAMBDA {
    const Complex<float>* a = job.first + static_cast<std::size_t>(row) * task.terms * bins + bin;
    const Complex<float>* b = job.second + bin;
    auto sum = multiply(a, b);
    for (int term = 1; term < task.terms; ++term) {
      sum = sum + multiply(a + term * bins, b + term * bins);
    }
    return sum;
  };
  for_flat_cells(block, steps, task.rows, [&](int step, int row) BT_LAMBDA {
    const int bin = first + step * complex_lanes;
    store_complex(products + row * bins + bin,
                  sum_terms(row, bin, [](const auto* a, const auto* b) BT_LAMBDA { return multiply_conjugate(a, b); }));
  });
  for_flat_cells(block, remaining, task.rows, [&](int i, int row) BT_LAMBDA {
    products[row * bins + end - remaining + i] =
        sum_terms(row, end - remaining + i, [](const auto* a, const auto* b) BT_LAMBDA { return *a * conj(*b); });
  });
}

BT_INLINE void run_task(const Block& block, const SpreadTask& task) {
  // Less of the image's spread than this is rounding, or the mere tail of a feature.
  constexpr float min_fraction = 0.01F;
  const Canvas canvas = task.canvas;
  const float* __restrict sums = task.sums + block.get_index() * canvas.get_floats();
  float* __restrict means = task.windows + 2 * block.get_index() * canvas.get_window_floats();
  float* __restrict weights = means + canvas.get_window_floats();
  const float* __restrict overlap = task.overlap;
  const float scale = 1 / static_cast<float>(canvas.get_floats());
  const int stride = canvas.get_window_stride();
  const auto spread_at = [&](int x, int y) BT_LAMBDA {
    return scale * sums[y * canvas.width + x] - square(means[y * stride + x]) * overlap[y * stride + x];
  };
  const RowSpan rows{0, canvas.get_window_rows()};
  if (task.squared) {
    const float minimum = min_fraction * abs(spread_at(canvas.radius_x, canvas.radius_y));
    for_cells<1>(block, canvas.get_window_columns(), rows, [&](int x, int y) BT_LAMBDA {
      const float spread = spread_at(x, y);
      weights[y * stride + x] = rsqrt(spread > minimum ? spread : not_a_number<float>);
    });
  } else {
    for_cells<1>(block, canvas.get_window_columns(), rows, [&](int x, int y) BT_LAMBDA {
      means[y * stride + x] = scale * sums[y * canvas.width + x] / overlap[y * stride + x];
    });
  }
}

/// Overwrites the window of a correlation with its normalised values. Returns the highest of those allowed.
BT_INLINE float normalise(const Block& block, const ShiftPeakTask& task, float* values) {
  const ShiftPeakTask::Job job = task.jobs[block.get_index()];
  const Canvas canvas = task.canvas;
  const int stride = canvas.get_window_stride();
  const std::size_t second = canvas.get_window_floats();
  const float scale = 1 / static_cast<float>(canvas.get_floats());
  const bool upright = job.turn.sin == 0 && job.turn.cos > 0;
  Lanes highest = broadcast(-std::numeric_limits<float>::infinity());
  for_cells<lane_count>(block, canvas.get_window_columns(), {0, canvas.get_window_rows()}, [&](int x, int y) BT_LAMBDA {
    const int here = y * stride + x;
    std::array<Lanes, 2> reference;
    if (upright) {
      reference = {load_lanes(job.reference_windows + here), load_lanes(job.reference_windows + second + here)};
    } else {
      // The support is a disc, so turning the reference only turns its windows.
      const Lanes dx = make_ramp_from(x - canvas.radius_x);
      const auto dy = static_cast<float>(y - canvas.radius_y);
      const auto inside = [](Lanes lag, int extent) BT_LAMBDA {
        const auto middle = static_cast<float>(extent);
        return min(max(lag + middle, Lanes{}), broadcast(2 * middle - 0.01F));
      };
      const SamplePosition at = locate(inside(job.turn.cos * dx + job.turn.sin * dy, canvas.radius_x),
                                       inside(job.turn.cos * dy - job.turn.sin * dx, canvas.radius_y),
                                       canvas.get_window_columns(), canvas.get_window_rows(), stride);
      reference = {interpolate_bilinear(job.reference_windows, stride, at),
                   interpolate_bilinear(job.reference_windows + second, stride, at)};
    }
    float* value = values + y * canvas.width + x;
    const Lanes covariance = scale * load_lanes(value) -
                             load_lanes(task.overlap + here) * load_lanes(job.image_windows + here) * reference[0];
    const Lanes score = covariance * load_lanes(job.image_windows + second + here) * reference[1];
    store_lanes(value, score);
    highest = max(score + load_lanes(task.allowed + here), highest);
  });
  return block.reduce(fold_lanes(highest, MaxOperator{}), MaxOperator{});
}

BT_INLINE void run_task(const Block& block, const ShiftPeakTask& task) {
  // A peak between the pixels can look this much lower than it is.
  constexpr float max_peak_loss = 0.4F;
  constexpr float competing_peak_margin = 0.2F;
  const Canvas canvas = task.canvas;
  const int width = canvas.width;
  float* values = task.correlations + block.get_index() * canvas.get_floats();
  const float top = normalise(block, task, values);

  const auto peak_at = [&](int position) BT_LAMBDA {
    const float* here = values + position;
    const Vertex across = get_vertex_of(here[-1], *here, here[1]);
    const Vertex down = get_vertex_of(here[-width], *here, here[width]);
    const int row = position / width;
    return ShiftPeak{static_cast<float>(position % width - canvas.radius_x) + across.offset,
                     static_cast<float>(row - canvas.radius_y) + down.offset, *here + across.gain + down.gain};
  };
  // No lag on the window's rim is allowed.
  const auto best_peak = [&](const auto& key_of) BT_LAMBDA {
    Argmax argmax;
    const float minimum = top - max_peak_loss * abs(top);
    for_cells<1>(block, canvas.get_window_columns(), {1, canvas.get_window_rows() - 1}, [&](int x, int y) BT_LAMBDA {
      const int position = y * width + x;
      const float* allowed = task.allowed + y * canvas.get_window_stride() + x;
      if (values[position] + *allowed >= minimum) {
        bool is_local_maximum = true;
        BT_UNROLL
        for (int i = 0; i < 9; ++i) {
          const int row = i / 3 - 1;
          const int column = i % 3 - 1;
          is_local_maximum = is_local_maximum && !(values[position + row * width + column] +
                                                       allowed[row * canvas.get_window_stride() + column] >
                                                   values[position]);
        }
        if (is_local_maximum) {
          argmax = CombineArgmax{}(argmax, {key_of(peak_at(position)), position});
        }
      }
    });
    const int position = block.reduce(argmax, CombineArgmax{}).position;
    return position < 0 ? ShiftPeak{0, 0, not_a_number<float>} : peak_at(position);
  };
  const ShiftPeak highest = best_peak([](const ShiftPeak& peak) BT_LAMBDA { return peak.score; });
  const ShiftPeak nearest = best_peak([&](const ShiftPeak& peak) BT_LAMBDA {
    const bool competitor = peak.score >= highest.score - competing_peak_margin * abs(highest.score);
    return competitor ? -square(peak.x) - square(peak.y) : not_a_number<float>;
  });
  if (block.is_first_thread()) {
    task.peaks[block.get_index()] = {highest, nearest};
  }
}

BT_INLINE void run_task(const Block& block, const RingTask& task) {
  const RingTask::Job job = task.jobs[block.get_index()];
  const Level level = task.level;
  float* samples = task.samples + block.get_index() * task.rings * task.angles;
  std::array<Lanes, 1> energy{};
  for_cells<lane_count>(block, task.angles, {0, task.rings}, [&](int angle, int ring) BT_LAMBDA {
    const auto radius = static_cast<float>(ring + 1);
    const SamplePosition at =
        locate(radius * load_lanes(task.directions + angle) + (level.centre_x + job.x),
               radius * load_lanes(task.directions + task.angles + angle) + (level.centre_y + job.y), level.width,
               level.height, level.stride);
    const Lanes value = interpolate_bilinear(job.pyramid + level.origin, level.stride, at) * (radius * rsqrt(radius));
    store_lanes(samples + ring * task.angles + angle, value);
    energy[0] += value * value;
  });
  const float total = sum_lanes(block, energy)[0];
  if (block.is_first_thread()) {
    task.inverse_norms[block.get_index()] = total > 0 ? rsqrt(total) : 0;
  }
}

BT_INLINE void run_task(const Block& block, const AnglePeakTask& task) {
  const int angles = task.angles;
  const float* values = task.correlations + block.get_index() * task.centres * angles;
  const float* inverse_norms = task.inverse_norms[block.get_index()];
  auto* best = block.get_scratch<float>();
  block.for_each(angles / lane_count, [&](int step) BT_LAMBDA {
    Lanes highest = broadcast(-std::numeric_limits<float>::infinity());
    for (int centre = 0; centre < task.centres; ++centre) {
      highest = max(load_lanes(values + centre * angles + step * lane_count) * inverse_norms[centre], highest);
    }
    store_lanes(best + step * lane_count, highest);
  });
  block.sync();

  AnglePeakTask::Peaks peaks;
  int taken = -1;
  for (AnglePeakTask::Peak& peak : peaks) {
    Argmax argmax;
    const auto before = [&](int angle) BT_LAMBDA { return best[(angle == 0 ? angles : angle) - 1]; };
    const auto after = [&](int angle) BT_LAMBDA { return best[angle + 1 == angles ? 0 : angle + 1]; };
    block.for_each(angles, [&](int angle) BT_LAMBDA {
      if (angle != taken && best[angle] >= before(angle) && best[angle] >= after(angle)) {
        argmax = CombineArgmax{}(argmax,
                                 {best[angle] + get_vertex_of(before(angle), best[angle], after(angle)).gain, angle});
      }
    });
    argmax = block.reduce(argmax, CombineArgmax{});
    taken = max(argmax.position, 0);
    const float steps = static_cast<float>(taken) + get_vertex_of(before(taken), best[taken], after(taken)).offset;
    peak = {2 * std::numbers::pi_v<float> * steps / static_cast<float>(angles), argmax.key};
  }
  if (block.is_first_thread()) {
    task.peaks[block.get_index()] = peaks;
  }
}

}  // namespace beadtrack::inline BT_ISA
