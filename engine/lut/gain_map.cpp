#include "engine/lut/gain_map.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/thread_pool.h"
#include "engine/lut/radial_gain.h"

namespace beadtrack {
namespace {

/// Indexed by (x, y). NaN where unknown.
using Plane = Eigen::ArrayXXf;

/// Dust is told from noise over windows of about this radius.
constexpr int window_radius_px = 3;
/// Of the variance that chance gives a window, below which it has no dust.
constexpr float min_dust_ratio = 1.5F;
/// Rings that were not subtracted average out over z as this many independent frames would.
constexpr float independent_ring_frames = 3;
/// Between two beads at one height, their interference does not change with z either. This is half the square of the
/// light's coherence.
constexpr float interference_factor = 0.25F;
/// Of the noise variance of one frame. Weaker dust adds less than a seventh to a bead's error.
constexpr float min_dust_per_noise = 0.035F;

/// Of the variance of the rings' mean over the stack. A table's own defects leave as much.
constexpr float min_dust_per_mean_rings = 0.003F;

/// Each pixel over the frames of the stack.
struct TemporalStatistics {
  Plane mean;             ///< with the rings
  Plane mean_residual;    ///< without them
  Plane white_variance;   ///< of the residual, from frame to frame
  Plane excess_variance;  ///< the rest of it, which changes slowly with z
  Plane ring_products;    ///< over pairs of beads, the product of the variances of their rings
};

/// Means along y over 2 * radius + 1 pixels, with zeros outside. The result is transposed.
Plane blur_and_transpose(const Plane& source, int radius) {
  const double scale = 1.0 / (2 * radius + 1);
  Eigen::ArrayXd sum = Eigen::ArrayXd::Zero(source.rows());
  Plane blurred(source.rows(), source.cols());
  for (Eigen::Index y = -radius; y < source.cols(); ++y) {
    if (y + radius < source.cols()) {
      sum += source.col(y + radius).cast<double>();
    }
    if (y > radius) {
      sum -= source.col(y - radius - 1).cast<double>();
    }
    if (y >= 0) {
      blurred.col(y) = (scale * sum).cast<float>();
    }
  }
  return blurred.transpose();
}

/// The mean of the finite values in a triangular window.
Plane compute_local_mean(const Plane& values, int radius) {
  std::array<Plane, 2> planes{values.isFinite().select(values, 0), values.isFinite().cast<float>()};
  for (Plane& plane : planes) {
    for (int pass = 0; pass < 4; ++pass) {
      plane = blur_and_transpose(plane, radius);
    }
  }
  return (planes[1] > 1e-3F).select(planes[0] / planes[1], NAN);
}

/// Like `compute_local_mean`, but from a plane through each window, so that a slope holds up to the edges.
Plane fit_local_planes(const Plane& values, int radius) {
  const Plane mean = compute_local_mean(values, radius);
  Plane fitted = mean;
  for (int axis = 0; axis < 2; ++axis) {
    const Plane position = Plane::NullaryExpr(values.rows(), values.cols(), [&](Eigen::Index x, Eigen::Index y) {
      const Eigen::Index offset = axis == 0 ? x - values.rows() / 2 : y - values.cols() / 2;
      return std::isfinite(values(x, y)) ? static_cast<float>(offset) : NAN;
    });
    const Plane centroid = compute_local_mean(position, radius);
    const Plane variance = compute_local_mean(position.square(), radius) - centroid.square();
    fitted +=
        (compute_local_mean(position * values, radius) - centroid * mean) / variance.max(1) * (position - centroid);
  }
  return fitted;
}

/// The variance of a table's rings over z, at each radial interval.
Eigen::ArrayXf compute_ring_variances(const BeadTable& table) {
  const Eigen::Map<const Plane> rows(table.coefficients.data(), table.radial_intervals + 3,
                                     table.get_z_intervals() + 3);
  const Plane rings = rows.middleCols(2, rows.cols() - 4).rowwise() -
                      rows.middleCols(2, rows.cols() - 4).middleRows(rows.rows() / 2, rows.rows() / 3).colwise().mean();
  return rings.square().rowwise().mean();
}

Plane compute_ring_products(std::span<const BeadModel* const> models, SquarePx tile) {
  Plane products = Plane::Zero(tile.side, tile.side);
  Plane sums = products;
  for (const BeadModel* model : models) {
    const Eigen::ArrayXf variances = compute_ring_variances(model->table);
    const Plane own = Plane::NullaryExpr(tile.side, tile.side, [&](Eigen::Index x, Eigen::Index y) {
      const PointPx offset{static_cast<double>(tile.left + x) - model->bead.x_px,
                           static_cast<double>(tile.top + y) - model->bead.y_px};
      const auto interval = static_cast<int>(offset.length() / model->table.radial_step_px);
      return interval < model->table.radial_intervals ? variances(interval + 1) : 0.0F;
    });
    products += sums * own;
    sums += own;
  }
  return products;
}

void measure_tile(const StackData& stack, const StackField& field, SquarePx tile, RectanglePx origin,
                  TemporalStatistics& statistics) {
  StackReader reader(stack, field.find_rings_in(tile));
  const Plane zero = Plane::Zero(tile.side, tile.side);
  Plane pixels = zero;
  Plane residual = zero;
  Plane previous = zero + NAN;
  struct {
    Plane count, pixels, residual, deviation, squares, steps;
  } sums{zero, zero, zero, zero, zero, zero};
  stack.spool.replay(tile, [&](int frame, const StackSpool::Part& part) {
    reader.export_region(frame, part, tile.left, tile.top, pixels.data(), residual.data());
    // Without the tile's mean, which flickers with the light.
    double total = 0;
    int count = 0;
    for (const float value : residual.reshaped()) {
      total += std::isfinite(value) ? value : 0;
      count += std::isfinite(value) ? 1 : 0;
    }
    const auto level = static_cast<float>(total / std::max(count, 1));
    for (Eigen::Index i = 0; i < zero.size(); ++i) {
      const float deviation = residual(i) - level;
      const float step = deviation - previous(i);
      const bool usable = deviation == deviation;
      sums.count(i) += usable ? 1 : 0;
      sums.pixels(i) += usable ? pixels(i) : 0;
      sums.residual(i) += usable ? level : 0;
      sums.deviation(i) += usable ? deviation : 0;
      sums.squares(i) += usable ? deviation * deviation : 0;
      sums.steps(i) += step == step ? step * step : 0;
      previous(i) = usable ? deviation : previous(i);
    }
  });
  const Plane count = (2 * sums.count > static_cast<float>(stack.z_um.size())).select(sums.count, NAN);
  const int left = tile.left - origin.left;
  const int top = tile.top - origin.top;
  const Eigen::Index columns = std::min<Eigen::Index>(tile.side, statistics.mean.rows() - left);
  const Eigen::Index rows = std::min<Eigen::Index>(tile.side, statistics.mean.cols() - top);
  const auto store = [&](Plane& plane, const Plane& values) {
    plane.block(left, top, columns, rows) = values.topLeftCorner(columns, rows);
  };
  const Plane white_variance = sums.steps / (2 * (count - 1));
  store(statistics.mean, sums.pixels / count);
  store(statistics.mean_residual, (sums.residual + sums.deviation) / count);
  store(statistics.ring_products, compute_ring_products(field.find_rings_in(tile), tile));
  store(statistics.white_variance, white_variance);
  store(statistics.excess_variance, (sums.squares - sums.deviation.square() / count) / (count - 1) - white_variance);
}

}  // namespace

std::shared_ptr<const GainMap> estimate_gain_map(StackData stack, const StackField& field, int threads) {
  stack.setup.gain_map = nullptr;
  const ImageFormat& format = stack.spool.format();
  const int roi_px = stack.get_roi_px();
  const std::vector<SquarePx>& tiles = stack.spool.get_tiles();
  const RectanglePx origin = stack.spool.get_bounds();
  const Plane unknown = Plane::Constant(origin.width, origin.height, NAN);
  TemporalStatistics statistics{unknown, unknown, unknown, unknown, unknown};
  parallel_for(static_cast<int>(tiles.size()), threads,
               [&](int i) { measure_tile(stack, field, tiles[i], origin, statistics); });

  // Shading is left to the fit's background and slope.
  const Plane background = fit_local_planes(statistics.mean_residual, roi_px / 4);
  const Plane deviation = statistics.mean_residual - background;
  const Plane clean_mean = statistics.mean - deviation;
  const Plane noise_variance = compute_local_mean(statistics.white_variance, window_radius_px);
  const Plane excess_variance = compute_local_mean(statistics.excess_variance, window_radius_px).max(0);
  const Plane chance_variance =
      noise_variance / static_cast<float>(stack.z_um.size()) + excess_variance / independent_ring_frames +
      interference_factor * compute_local_mean(statistics.ring_products, window_radius_px) / background.square();
  const Plane mean_ring_squares = (statistics.mean - statistics.mean_residual).square();
  statistics = {};
  const Plane trust = 1 - min_dust_ratio * chance_variance / compute_local_mean(deviation.square(), window_radius_px);
  // A dark pixel says nothing of its gain.
  Plane dust = (trust > 0 && clean_mean > 0 && clean_mean.square() > 9 * noise_variance)
                   .select(trust * deviation / clean_mean, 0);

  const std::vector<BeadModel>& models = field.get_models();
  std::vector<RadialGain> radial_parts(models.size());
  std::atomic<bool> disturbs = false;
  const auto get_block = [&](auto& plane, SquarePx square) {
    const int left = std::max(square.left - origin.left, 0);
    const int top = std::max(square.top - origin.top, 0);
    return plane.block(left, top, std::min<Eigen::Index>(square.left + square.side - origin.left, plane.rows()) - left,
                       std::min<Eigen::Index>(square.top + square.side - origin.top, plane.cols()) - top);
  };
  for (const BeadModel& model : models) {
    if (model.poses.empty()) {
      get_block(dust, model.get_region(roi_px / 2)).setZero();  // the mean of its rings is no dust
    }
  }
  parallel_for(static_cast<int>(models.size()), threads, [&](int i) {
    const SquarePx region = models[i].get_region(roi_px);
    const auto get_relative_mean = [&](const Plane& variances) {
      const Plane relative = get_block(variances, region) / get_block(background, region).square();
      return relative.isFinite().select(relative, 0).sum() / static_cast<float>(relative.isFinite().count());
    };
    const float noise = get_relative_mean(noise_variance);
    const float variance = get_block(dust, region).square().mean();
    const float explained = min_dust_per_noise * noise + get_relative_mean(excess_variance) +
                            min_dust_per_mean_rings * get_relative_mean(mean_ring_squares);
    if (!models[i].poses.empty() && variance > explained) {
      disturbs = true;
      radial_parts[i] = estimate_radial_gain(stack, field, i, variance, noise);
    }
  });
  if (!disturbs) {
    return nullptr;
  }
  for (std::size_t i = 0; i < models.size(); ++i) {
    const SquarePx square = models[i].get_region(roi_px + roi_px / 2);
    auto block = get_block(dust, square);
    for (int y = 0; y < block.cols() && !radial_parts[i].values.empty(); ++y) {
      for (int x = 0; x < block.rows(); ++x) {
        block(x, y) += radial_parts[i].get_value(
            {1.0 * std::max(square.left, origin.left) + x, 1.0 * std::max(square.top, origin.top) + y});
      }
    }
  }

  auto map = std::make_shared<GainMap>(format.width, format.height, std::vector<float>(format.pixel_count(), NAN));
  const Plane gain = 1 / (1 + dust);
  Eigen::Map<Plane>(map->values.data(), format.width, format.height)
      .block(origin.left, origin.top, gain.rows(), gain.cols()) =
      (deviation.isFinite() && gain > 1 / max_map_gain && gain < max_map_gain).select(gain, NAN);
  return map;
}

}  // namespace beadtrack
