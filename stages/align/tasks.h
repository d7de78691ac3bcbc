#pragma once

// The launches of alignment, as plain data. Pointers are to the Compute's memory. A task has a block for each job, or
// for each band of each job where it has `bands`.

#include <algorithm>
#include <array>

#include "core/kernel_data.h"
#include "stages/compute.h"
#include "stages/fft/complex.h"

namespace beadtrack {

/// Rows that are worked on are padded to a multiple of this.
inline constexpr int row_multiple = 8;

/// Rows in pieces, whose sums stay accurate in floats and which share out a large image.
struct Bands {
  int rows = 0;
  int rows_each = 1;
  int count = 0;

  Bands() = default;
  Bands(int columns, int all_rows)
      : rows(all_rows), rows_each(std::max(8, 16384 / columns)), count((rows + rows_each - 1) / rows_each) {}
};

/// One level of an image's pyramid: floats that are NaN where masked out, in a border of NaN.
struct Level {
  static constexpr int border_columns = 8;
  static constexpr int border_rows = 4;

  int binning;
  int width;
  int height;
  int stride;
  std::size_t origin;  ///< of its first pixel in the pyramid
  float centre_x;      ///< of the image, in this level's pixels
  float centre_y;
  Bands bands;
};

struct Turn {
  float cos = 1;
  float sin = 0;
};

/// Reads images into level 0 of consecutive pyramids.
struct LoadTask {
  struct Job {
    const std::byte* pixels;
    std::size_t pitch_bytes;
    PixelType type;
    const float* mask;  ///< a pyramid, with zero where pixels count
  };
  struct Range {
    float count, sum, lowest, highest;
  };
  const Job* jobs;
  float* pyramids;
  std::size_t pyramid_floats;
  Level level;
  Range* ranges;  ///< by block
};

struct StandardiseTask {
  struct Job {
    float mean, scale;
  };
  const Job* jobs;
  float* pyramids;
  std::size_t pyramid_floats;
  Level level;
};

struct HalveTask {
  float* pyramids;
  std::size_t pyramid_floats;
  Level from;
  Level to;
};

/// Where a shift correlation lies. Lag (x, y) is in column `radius_x + x` and row `radius_y + y` of a canvas, and of
/// the window at the canvas's corner.
struct Canvas {
  int width;
  int height;
  int radius_x;
  int radius_y;

  [[nodiscard]] BT_INLINE std::size_t get_floats() const { return static_cast<std::size_t>(width) * height; }
  [[nodiscard]] BT_INLINE int get_window_columns() const { return 2 * radius_x + 1; }
  [[nodiscard]] BT_INLINE int get_window_rows() const { return 2 * radius_y + 1; }
  [[nodiscard]] BT_INLINE int get_window_stride() const {
    return round_up(get_window_columns(), row_multiple) + row_multiple;
  }
  [[nodiscard]] BT_INLINE std::size_t get_window_floats() const {
    return static_cast<std::size_t>(get_window_stride()) * (get_window_rows() + 1);
  }
};

/// Draws a level, turned about its centre, on a canvas.
struct PaintTask {
  struct Job {
    const float* pyramid;
    Turn turn;
  };
  const Job* jobs;
  Level level;
  Canvas canvas;
  Bands bands;
  int left;  ///< the level's pixel at the canvas's corner
  int top;
  const float* support;  ///< a canvas of zeros and ones
  bool squared;
  float* canvases;
};

/// For each of `rows` rows: the sum over `terms` spectra of `first` times the conjugate of `second`. The rows of
/// `first` follow each other, and all use the one of `second`. With one term, either may be the products' array.
struct ProductTask {
  struct Job {
    const Complex<float>* first;
    const Complex<float>* second;
  };
  const Job* jobs;
  int bins;
  int terms;
  int rows;
  int pieces;  ///< blocks for each job, which share out the bins
  Complex<float>* products;
};

/// Turns the sums of an image's values and of their squares over each overlap into two windows: the mean, and the
/// inverse root of the spread, which is NaN where there is next to none.
struct SpreadTask {
  Canvas canvas;
  const float* overlap;  ///< a window
  const float* sums;     ///< canvases
  bool squared;          ///< the second call, which needs the first one's result
  float* windows;
};

struct ShiftPeak {
  float x, y;  ///< in the level's pixels
  float score;
};

/// The highest peak of a normalised correlation, and the nearest that is almost as high. NaN if there is none.
struct ShiftPeakTask {
  struct Job {
    const float* image_windows;
    const float* reference_windows;
    Turn turn;
  };
  struct Peaks {
    ShiftPeak highest, nearest;
  };
  const Job* jobs;
  Canvas canvas;
  const float* overlap;
  const float* allowed;  ///< a window, which is 0 at the lags to search and NaN elsewhere
  float* correlations;   ///< canvases, which are overwritten
  Peaks* peaks;
};

/// Samples rings of radius 1, 2, ..., each times the root of its radius.
struct RingTask {
  struct Job {
    const float* pyramid;
    float x, y;  ///< from the centre, in the level's pixels
  };
  const Job* jobs;
  Level level;
  int rings;
  int angles;
  const float* directions;  ///< all cosines, then all sines
  float* samples;
  float* inverse_norms;  ///< by job
};

/// The two highest peaks over the angle, each at its best centre. It needs a float of scratch for each angle.
struct AnglePeakTask {
  struct Peak {
    float angle_rad, score;
  };
  using Peaks = std::array<Peak, 2>;
  const float* const* inverse_norms;  ///< by job, and then by centre
  int centres;
  int angles;
  const float* correlations;
  Peaks* peaks;
};

/// Sums over the overlap of an image and a posed reference.
struct CompareTask {
  struct Job {
    const float* image;
    const float* reference;
    Turn turn;
    float x, y;  ///< in the level's pixels
  };
  enum class Purpose : std::uint8_t { step, score };
  /// Where the sums lie. f is the image and g the reference. The three from `df`, `dg` and so on are their slopes along
  /// x, y and the angle, which is measured at the radius `lever_px`; `df_dg` starts a lower triangle.
  enum Sum : std::uint8_t { n, f, g, gg, fg, ff, df, dg = 9, df_f = 12, df_g = 15, dg_g = 18, df_dg = 21, count = 27 };
  using Sums = std::array<float, count>;

  const Job* jobs;
  Level level;
  Purpose purpose;
  bool rotation;
  float lever_px;
  Sums* sums;  ///< by block
};

template <class Side, class Task>
void launch_task(Side, Compute& compute, std::size_t blocks, const Task& task);

template <class Task>
void launch(Compute& compute, std::size_t blocks, const Task& task) {
#ifdef BEADTRACK_AVX2
  if (blocks > 0 && !compute.is_on_gpu() && has_avx2()) {
    launch_task(OnAvx2{}, compute, blocks, task);
    return;
  }
#endif
  if (blocks > 0) {
    on_backend(compute, [&](auto side) { launch_task(side, compute, blocks, task); });
  }
}

}  // namespace beadtrack
