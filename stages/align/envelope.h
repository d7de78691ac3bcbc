#pragma once

// An image's envelope is its local contrast, in cells of a few pixels. A bead's is one blob about its centre, whatever
// the focus does to its rings. Hot pixels do not reach it.

#include <vector>

#include "core/frame_stages.h"

namespace beadtrack {

struct EnvelopePeak {
  FrameShift shift;
  double score;  ///< normalised cross-correlation
};

class Envelope {
 public:
  /// `cell_px` is 4 or 8. With a `noise`, the pixels' standard deviation, what that alone would give is cut away.
  Envelope(const ImageView& image, int cell_px, float noise = 0, int threads = 1);

  [[nodiscard]] int get_columns() const { return columns_; }
  [[nodiscard]] int get_rows() const { return rows_; }
  [[nodiscard]] int get_cell_px() const { return cell_px_; }
  [[nodiscard]] float at(int column, int row) const {
    return values_[static_cast<std::size_t>(row) * columns_ + column];
  }
  /// Of a column or a row.
  [[nodiscard]] int get_centre_px(int cell) const { return (2 * cell + 3) * cell_px_ / 2; }

  /// The correlation with `moved`, an envelope of the same size, at each shift of up to `radius` cells, row by row.
  /// Zero where little overlaps or either is flat.
  [[nodiscard]] std::vector<float> correlate(const Envelope& moved, int radius, int threads = 1) const;

 private:
  [[nodiscard]] float compute_correlation(const Envelope& moved, int dx, int dy) const;

  int cell_px_;
  int columns_;
  int rows_;
  std::vector<float> values_;
};

/// The local maxima inside the rim of what `Envelope::correlate` gave, the highest first.
std::vector<EnvelopePeak> find_peaks(const std::vector<float>& correlations, int radius, int cell_px);

/// The standard deviation of single pixels about their surroundings, the fixed pattern included.
float compute_pixel_noise(const ImageView& image);

}  // namespace beadtrack
