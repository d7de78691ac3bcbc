#include "engine/lut/wide_region.h"

#include <algorithm>

namespace beadtrack {

WideRegion::WideRegion(SquarePx region, int frame_count)
    : roi_px_(region.side),
      square_{region.left - region.side, region.top - region.side, 3 * region.side},
      row_step_(std::clamp(frame_count * roi_px_ / 3000, 1, 5)),
      block_(square(roi_px_)),
      pixels_(square(square_.side)),
      weights_(pixels_.size()) {}

void WideRegion::read(StackReader& reader, const StackSpool& spool, int frame, const StackSpool::Part& part,
                      std::span<const float> own_weights, float noise_variance) {
  std::ranges::fill(weights_, 0.0F);
  for (int index = 0; index < 9; ++index) {
    const int left = index % 3 * roi_px_;
    const int top = index / 3 * roi_px_;
    if (!spool.contains({square_.left + left, square_.top + top, roi_px_})) {
      continue;
    }
    const bool own = index == 4;
    const int row_step = own ? 1 : row_step_;
    reader.export_region(frame, part, square_.left + left, square_.top + top, nullptr, block_.data(), row_step);
    for (int y = frame % row_step; y < roi_px_; y += row_step) {
      const int offset = (top + y) * square_.side + left;
      std::copy_n(&block_[y * roi_px_], roi_px_, &pixels_[offset]);
      if (own) {
        std::copy_n(&own_weights[y * roi_px_], roi_px_, &weights_[offset]);
      }
    }
    if (!own) {
      weigh_cells(left, top, frame % row_step, noise_variance);
    }
  }
}

/// No fit discounts debris out here, so each cell of a block counts by the inverse of its variance.
void WideRegion::weigh_cells(int left, int top, int first_row, float noise_variance) {
  constexpr int cells = 3;
  constexpr float max_quiet_variance_ratio = 1.5F;
  for (int cell = 0; cell < cells * cells; ++cell) {
    const int first_x = left + get_cell_start(cell % cells, cells, roi_px_);
    const int end_x = left + get_cell_start(cell % cells + 1, cells, roi_px_);
    const auto for_each_row = [&](const auto& visit) {
      for (int y = first_row; y < roi_px_; y += row_step_) {
        if (y * cells / roi_px_ == cell / cells) {
          visit((top + y) * square_.side + first_x);
        }
      }
    };
    std::array<double, 3> sums{1e-30};
    for_each_row([&](int offset) {
      for (const double value : std::span(pixels_).subspan(offset, end_x - first_x)) {
        sums = std::isfinite(value) ? std::array{sums[0] + 1, sums[1] + value, sums[2] + value * value} : sums;
      }
    });
    const auto variance = static_cast<float>(sums[2] / sums[0] - square(sums[1] / sums[0]));
    const float weight = max_quiet_variance_ratio * noise_variance /
                         std::max({variance, max_quiet_variance_ratio * noise_variance, 1e-30F});
    for_each_row([&](int offset) { std::fill_n(&weights_[offset], end_x - first_x, weight); });
  }
}

RadialSums WideRegion::sum_radially(int intervals, const RingShape<float>& shape, Parameters<float> pose) const {
  pose[at_x] += static_cast<float>(roi_px_);
  pose[at_y] += static_cast<float>(roi_px_);
  return beadtrack::sum_radially(pixels_, weights_, square_.side, intervals, shape, pose);
}

}  // namespace beadtrack
