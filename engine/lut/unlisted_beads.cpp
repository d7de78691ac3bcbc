#include "engine/lut/unlisted_beads.h"

#include <numeric>
#include <utility>

#include "core/statistics.h"
#include "core/thread_pool.h"
#include "engine/find/ring_object.h"

namespace beadtrack {
namespace {

constexpr int searched_frames = 3;
/// Of the median listed bead's.
constexpr double min_strength_fraction = 0.3;
constexpr double min_roundness = 0.45;

/// The standard deviation over a disc, from values at evenly spaced radii.
double compute_ring_strength(std::span<const float> profile) {
  std::array<double, 3> sums{};
  for (double radius = 0; const double value : profile) {
    sums = {sums[0] + radius, sums[1] + radius * value, sums[2] + radius * value * value};
    radius += 1;
  }
  return std::sqrt(sums[2] / sums[0] - sums[1] / sums[0] * sums[1] / sums[0]);
}

double compute_usual_strength(const StackField& field, int radius_px) {
  std::vector<double> strengths;
  for (const BeadModel& model : field.get_models()) {
    const BeadTable& table = model.table;
    const int radii =
        std::min(static_cast<int>(static_cast<float>(radius_px) / table.radial_step_px), table.radial_intervals);
    for (int row = 1; row <= table.get_z_intervals() && !model.poses.empty(); ++row) {
      strengths.push_back(compute_ring_strength(
          {&table.coefficients[row * (table.radial_intervals + 3) + 1], static_cast<std::size_t>(radii)}));
    }
  }
  return compute_median(strengths);
}

/// Frames spread over the stack, of the rectangle that holds its tiles, with the beads subtracted.
std::vector<Image> make_residual_frames(const StackData& stack, const StackField& field, int threads) {
  const RectanglePx bounds = stack.spool.get_bounds();
  std::vector<Image> frames;
  for (int i = 0; i < searched_frames; ++i) {
    Image& frame = frames.emplace_back(ImageFormat{bounds.width, bounds.height, PixelType::f32});
    std::fill_n(frame.data(), frame.format().bytes(), std::byte{});
  }
  const std::vector<SquarePx>& tiles = stack.spool.get_tiles();
  parallel_for(static_cast<int>(tiles.size()), threads, [&](int index) {
    const auto [left, top, side] = tiles[index];
    StackReader reader(stack, field.find_rings_in(tiles[index]));
    std::vector<float> pixels(static_cast<std::size_t>(side) * side);
    std::size_t next = 0;
    stack.spool.replay(tiles[index], [&](int frame, const StackSpool::Part& part) {
      if (next < frames.size() && std::cmp_equal(frame, (2 * next + 1) * stack.z_um.size() / (2 * frames.size()))) {
        reader.export_region(frame, part, left, top, nullptr, pixels.data());
        auto* corner = reinterpret_cast<float*>(frames[next++].data()) +
                       std::ptrdiff_t{top - bounds.top} * bounds.width + (left - bounds.left);
        for (std::ptrdiff_t y = 0; y < part.image.height; ++y) {
          std::copy_n(&pixels[y * side], part.image.width, corner + y * bounds.width);
        }
      }
    });
  });
  return frames;
}

}  // namespace

std::vector<Bead> find_unlisted_beads(const StackData& stack, const StackField& field, int threads) {
  const int roi_px = stack.get_roi_px();
  const RectanglePx bounds = stack.spool.get_bounds();
  const double min_strength = min_strength_fraction * compute_usual_strength(field, roi_px / 4);
  // A position in the list may be this far from its bead.
  const double tolerance_px = roi_px / 4.0;
  PointGrid taken(stack.spool.format(), roi_px);
  for (const BeadModel& model : field.get_models()) {
    taken.add({model.bead.x_px, model.bead.y_px});
  }
  std::vector<Bead> found;
  for (const Image& frame : make_residual_frames(stack, field, threads)) {
    for (RingObject& object : detect_rings(frame.view(), roi_px, threads)) {
      const PointPx centre = object.centre + PointPx{1.0 * bounds.left, 1.0 * bounds.top};
      const bool inside = object.centre.x > 0 && object.centre.y > 0 && object.centre.x < bounds.width - 1 &&
                          object.centre.y < bounds.height - 1;
      object.profile.resize(roi_px / 4);
      if (inside && object.roundness >= min_roundness && compute_ring_strength(object.profile) >= min_strength &&
          !taken.has_point_near(centre, tolerance_px) &&
          taken.has_point_near(centre, get_max_neighbour_distance_px(roi_px),
                               [&](int index) { return index < std::ssize(field.get_models()); })) {
        taken.add(centre);
        found.push_back({0, centre.x, centre.y});
      }
    }
  }
  return found;
}

}  // namespace beadtrack
