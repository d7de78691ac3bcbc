#include "engine/lut/bead_builder.h"

#include <Eigen/Core>
#include <algorithm>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/math/cell_weights.h"
#include "core/statistics.h"
#include "engine/lut/residual_analysis.h"
#include "engine/lut/stage_stall.h"
#include "engine/lut/surface.h"
#include "engine/lut/table_checks.h"
#include "engine/lut/wide_region.h"

namespace beadtrack {
namespace {

/// Ends one bead's build, and no other's.
struct BeadFailure {
  std::string reason;
};

/// A table whose outer rings are its strongest is of no bead, and subtracting it would ruin its neighbours' too.
bool fades_outwards(const BeadTable& table) {
  const int radii = table.radial_intervals + 3;
  const Eigen::Map<const Eigen::ArrayXXf> rows(table.coefficients.data(), radii, table.get_z_intervals() + 3);
  return rows.middleRows(radii * 2 / 3, radii / 3 - 2).square().mean() < rows.topRows(radii * 2 / 3).square().mean();
}

/// The radius, in intervals, beyond which the rings are too faint to disturb a neighbour.
int find_ring_extent(const BeadTable& table) {
  constexpr float min_variance_per_noise = 0.005F;
  constexpr int window = 12;
  const Eigen::Map<const Eigen::ArrayXXf> rows(table.coefficients.data(), table.radial_intervals + 3,
                                               table.get_z_intervals() + 3);
  int radius = table.radial_intervals;
  for (; radius > window; --radius) {
    // The first and last rows are extrapolated.
    const auto block = rows.block(radius - window, 2, window, rows.cols() - 4);
    if ((block.rowwise() - block.colwise().mean()).square().mean() > min_variance_per_noise * table.noise_variance) {
      break;
    }
  }
  return radius;
}

/// Alternates between fitting the frames with the table and the table to the frames.
class BeadBuilder {
 public:
  BeadBuilder(const StackData& stack, SquarePx region, std::vector<const BeadModel*> neighbours, bool joint)
      : spool_(stack.spool),
        region_(region),
        roi_px_(region.side),
        joint_(joint),
        reader_(stack, std::move(neighbours)),
        frames_(stack.z_um.size()),
        pixels_(square(roi_px_)),
        weights_(pixels_.size(), 1) {
    const std::span<const double> z_um = stack.z_um;
    std::vector<double> planes(z_um.begin(), z_um.end());
    std::ranges::sort(planes);
    planes.erase(std::unique(planes.begin(), planes.end()), planes.end());
    for (std::size_t i = 0; i < z_um.size(); ++i) {
      frames_[i].z_um = z_um[i];
      frames_[i].plane = static_cast<int>(std::ranges::lower_bound(planes, z_um[i]) - planes.begin());
    }
  }

  /// Among neighbours a bead may be invisible to a fit without a table. Then it is taken to be at `listed`.
  void build_draft(Point<float> listed) {
    fit_first_table(listed);
    track_frames(true);
    fit_table();
    if (joint_) {
      extend_table();
    }
    set_table(&table_);
  }

  /// Returns why the table must not be used, or nothing.
  std::string build_checked() {
    fit_first_table();
    // Each round that changes the asymmetry or the neighbours much earns another.
    for (int round = 0; round < 4; ++round) {
      const BeadTable before = table_;
      analyse_residuals(round == 0 ? 40 : 70);
      if (round == 0 && differs_from(before)) {
        analyse_residuals(40);
      }
      const int used_before = table_.frames_used;
      track_frames(true);
      fit_table();
      if (!differs_from(before) && table_.frames_used >= used_before) {
        break;
      }
    }
    track_held_out_planes();
    if (joint_) {
      extend_table();
    }
    track_frames(false);
    reject_imprecise_intervals(frames_, table_);
    return get_failure_of(frames_, table_);
  }

  [[nodiscard]] const BeadTable& get_table() const { return table_; }

  /// A frame that was left out gets the usual pose at the stage's z, if the table rests on other frames near that z.
  [[nodiscard]] std::vector<StackPose> get_poses() const {
    const auto get_usual = [&](Parameter parameter) {
      std::vector<float> values;
      for (const StackFrame& frame : frames_ | std::views::filter(&StackFrame::used)) {
        values.push_back(frame.fit.parameters[parameter]);
      }
      return compute_median(values);
    };
    const StackPose usual{get_usual(at_x), get_usual(at_y), 0, get_usual(contrast)};
    std::vector<StackPose> poses;
    std::set<double> used_z_um;
    for (const StackFrame& frame : frames_ | std::views::filter(&StackFrame::used)) {
      used_z_um.insert(frame.z_um);
    }
    for (const StackFrame& frame : frames_) {
      const auto& p = frame.fit.parameters;
      const auto above = used_z_um.lower_bound(frame.z_um - table_.z_step_um);
      const bool bridged = !frame.stalled && above != used_z_um.end() && *above < frame.z_um + table_.z_step_um;
      poses.push_back(
          frame.used ? StackPose{p[at_x], p[at_y], frame.z_um + frame.error_um, p[contrast], {p[slope_x], p[slope_y]}}
                     : StackPose{usual.x_px, usual.y_px, frame.z_um, bridged ? usual.contrast : 0});
    }
    return std::isfinite(usual.contrast) && fades_outwards(table_) ? poses : std::vector<StackPose>{};
  }

 private:
  using Visit = std::function<void(StackFrame&)>;

  void set_table(const BeadTable* table) {
    try {
      reader_.set_table(table);
    } catch (const Error&) {
      throw BeadFailure{"its images do not settle into a table"};
    }
  }

  /// Fits the frames that `requested` picks with `table`, or each with its own profile if that is null, and hands them
  /// to `visit` with their pixels in `pixels_`.
  void measure(const BeadTable* table, const std::function<bool(int)>& requested, const Visit& visit) {
    set_table(table);
    const auto select = [&](int number) {
      frames_[number].fit.pixels = pixels_.data();
      return requested(number) && !frames_[number].stalled ? &frames_[number].fit : nullptr;
    };
    reader_.measure(region_, select, [&](int number, const Measurement& measurement) {
      StackFrame& frame = frames_[number];
      frame.measurement = measurement;

      if (table != nullptr) {
        frame.error_um = table->z_first_um + table->z_step_um * frame.measurement.position[at_z] - frame.z_um;
      }
      visit(frame);
    });
  }

  [[nodiscard]] double get_height_of(const StackFrame& frame) const {
    return (frame.z_um - table_.z_first_um) / (table_.z_step_um * table_.get_z_intervals());
  }

  [[nodiscard]] RingShape<float> get_shape(const StackFrame& frame) const {
    return {table_.asymmetry, table_.radial_step_px,
            table_.checks.empty() ? 0 : static_cast<float>(get_height_of(frame))};
  }

  void sum_frame(StackFrame& frame) {
    frame.sums =
        sum_radially(pixels_, weights_, roi_px_, table_.radial_intervals, get_shape(frame), frame.fit.parameters);
  }

  /// The radius, in intervals, out to which a frame has enough pixels.
  [[nodiscard]] int get_covered_radius(const StackFrame& frame, int min_radius) const {
    int radius = table_.radial_intervals;
    while (radius > min_radius && frame.sums.get_coverage(radius + 1) < 5) {
      --radius;
    }
    return radius;
  }

  void crop_table(int radius) {
    std::vector<float> cropped;
    for (auto row = table_.coefficients.begin(); row != table_.coefficients.end(); row += table_.radial_intervals + 3) {
      cropped.insert(cropped.end(), row, row + radius + 3);
    }
    table_.coefficients = cropped;
    table_.radial_intervals = radius;
  }

  /// Fits the table again, to the region and the eight around it.
  void extend_table() {
    WideRegion wide(region_, static_cast<int>(frames_.size()));
    std::vector<float> radii;
    table_.radial_intervals = get_max_joint_intervals(roi_px_);
    spool_.replay(wide.get_square(), [&](int number, const StackSpool::Part& part) {
      StackFrame& frame = frames_[number];
      if (!frame.used) {
        return;
      }
      wide.read(reader_, spool_, number, part, weights_, frame.fit.noise_variance);
      frame.sums = wide.sum_radially(table_.radial_intervals, get_shape(frame), frame.fit.parameters);
      radii.push_back(static_cast<float>(get_covered_radius(frame, get_max_radial_intervals(roi_px_) + 1)));
    });
    const int radius = static_cast<int>(compute_quantile(radii, 0.1));
    for (StackFrame& frame : frames_ | std::views::filter(&StackFrame::used)) {
      frame.sums.gram.resize(radius + 3);
      frame.sums.right.resize(radius + 3);
    }
    table_.radial_intervals = radius;
    fit_table();
    crop_table(std::max(find_ring_extent(table_), get_max_radial_intervals(roi_px_) + 1));
  }

  /// With centres from symmetry alone. The table ends at the radius that nearly all frames cover.
  void fit_first_table(std::optional<Point<float>> fallback = {}) {
    table_.radial_intervals = get_max_radial_intervals(roi_px_);
    std::vector<float> radii;
    measure(nullptr, select_every_frame, [&](StackFrame& frame) {
      frame.used = std::isfinite(frame.measurement.residual);
      if (auto& p = frame.fit.parameters;
          fallback &&
          (!frame.used || std::hypot(p[at_x] - fallback->x, p[at_y] - fallback->y) > static_cast<float>(roi_px_) / 4)) {
        p = {fallback->x, fallback->y, 0, 1, p[background]};
        frame.used = std::isfinite(p[background]);
      }
      if (frame.used) {
        sum_frame(frame);
        radii.push_back(static_cast<float>(get_covered_radius(frame, 6)));
      }
    });
    if (radii.size() < std::max<std::size_t>(min_planes, frames_.size() / 4)) {
      throw BeadFailure{fmt::format("a bead is seen there in only {} of {} frames", radii.size(), frames_.size())};
    }
    exclude_stalled_frames();
    fit_table();
    crop_table(static_cast<int>(compute_quantile(radii, 0.1)));
  }

  /// At an end of the stack, a stall is the stage's limit. Elsewhere, nothing tells where the stage went afterwards.
  void exclude_stalled_frames() {
    auto used_z_um = frames_ | std::views::filter(&StackFrame::used) | std::views::transform(&StackFrame::z_um);
    const auto [lowest_um, highest_um] = std::ranges::minmax(used_z_um);
    for (const auto& [from_um, to_um] : find_stalls_um(frames_)) {
      if (from_um > lowest_um && to_um < highest_um) {
        throw BeadFailure{fmt::format("its image does not change from z = {:.2f} to {:.2f} um: the stage stalled there",
                                      from_um, to_um)};
      }
      for (StackFrame& frame : frames_) {
        frame.stalled |= frame.z_um >= from_um && frame.z_um <= to_um;
        frame.used &= !frame.stalled;
      }
    }
  }

  /// Until it is checked a table accepts any residual, since its own defects are not known yet.
  static void accept_any_residual(BeadTable& table) {
    table.checks.assign(table.checks.size(), {true, 1e20F * table.noise_variance});
  }

  [[nodiscard]] std::vector<StackSample> get_samples(const std::function<bool(int)>& requested) const {
    std::vector<StackSample> samples;
    for (int number = 0; const StackFrame& frame : frames_) {
      if (requested(number++) && frame.used) {
        samples.push_back({get_height_of(frame), &frame.sums});
      }
    }
    return samples;
  }

  void fit_table() {
    std::set<double> planes;
    std::vector<float> noise;
    for (const StackFrame& frame : frames_) {
      if (frame.used) {
        planes.insert(frame.z_um);
        noise.push_back(std::max(frame.fit.noise_variance, frame.fit.variance / 100));
      }
    }
    if (planes.size() < min_planes) {
      throw BeadFailure{fmt::format("only {} planes agree with the stage's z: check the z list", planes.size())};
    }
    const double range_um = *planes.rbegin() - *planes.begin();
    table_.z_first_um = *planes.begin();
    table_.z_step_um = range_um;
    table_.checks.resize(1);
    const std::vector<StackSample> all = get_samples(select_every_frame);
    smoothing_ = choose_smoothing(all, static_cast<int>(planes.size()));
    table_.coefficients = fit_surface(all, smoothing_);
    table_.z_step_um = range_um / smoothing_.z_intervals;
    table_.checks.resize(smoothing_.z_intervals);
    table_.noise_variance = std::min(compute_median(noise), 1e10F);
    table_.frames_used = static_cast<int>(all.size());
    table_.frames_rejected = static_cast<int>(frames_.size() - all.size());
    accept_any_residual(table_);
  }

  /// Studies about `count` frames, spread over the stack.
  void analyse_residuals(int count) {
    const auto total = static_cast<int>(frames_.size());
    std::vector<float> variances;
    for (const StackFrame& frame : frames_) {
      if (frame.used) {
        variances.push_back(frame.fit.variance);
      }
    }
    const float max_variance = 4 * compute_quantile(variances, 0.8);
    ResidualAnalysis study(roi_px_, joint_);
    measure(
        &table_, [&](int number) { return frames_[number].used && number * count % total < count; },
        [&](StackFrame& frame) {
          if (std::abs(frame.error_um) < 2 * table_.z_step_um && frame.fit.variance < max_variance) {
            study.add(reader_.get_setup(), frame.fit, pixels_, weights_);
          }
        });
    study.improve(table_);
    for (int i = 0; i < std::ssize(weights_); ++i) {
      const std::div_t pixel = std::div(i, roi_px_);
      weights_[i] = table_.neighbour_weights.empty()
                        ? 1
                        : interpolate_cells(table_.neighbour_weights.data(), get_cells_per_side(roi_px_), roi_px_,
                                            static_cast<float>(pixel.rem), static_cast<float>(pixel.quot));
    }
  }

  [[nodiscard]] bool differs_from(const BeadTable& before) const {
    float change = 0;
    for (int term = 0; term < asymmetry_terms; ++term) {
      // In about the phase that it gives the outer rings.
      const float radius_px = static_cast<float>(roi_px_) / 4;
      const float scale = term < lopsided_x ? radius_px : term < coma_x ? 1 : square(radius_px);
      for (int order = 0; order < asymmetry_orders; ++order) {
        change = std::max(change, scale * std::abs(table_.asymmetry[term][order] - before.asymmetry[term][order]));
      }
    }
    return change > 0.08F || table_.neighbour_weights.size() != before.neighbour_weights.size();
  }

  /// Tracks every frame with the table, rejected ones too, and checks it. With `for_next_table`, sums them again.
  void track_frames(bool for_next_table) {
    measure(&table_, select_every_frame, [&](StackFrame& frame) {
      frame.used = std::isfinite(frame.error_um);
      if (frame.used && for_next_table) {
        sum_frame(frame);
      }
    });
    reject_corrupted_frames(frames_, table_);
    check_intervals(frames_, table_);
  }

  void track_held_out_planes() {
    const auto held_out = [&](int number) {
      const double height = get_height_of(frames_[number]);
      return frames_[number].plane % 4 == 2 && height > 1e-6 && height < 1 - 1e-6;
    };
    BeadTable trial = table_;
    trial.coefficients = fit_surface(get_samples(std::not_fn(held_out)), smoothing_);
    measure(&trial, held_out, [&](StackFrame& frame) {
      frame.held_out_variance = frame.fit.variance;
      // A frame that cannot be placed at all has missed by the whole range.
      frame.held_out_error_um =
          std::isfinite(frame.error_um) ? frame.error_um : table_.z_step_um * table_.get_z_intervals();
    });
  }

  static bool select_every_frame(int /*number*/) { return true; }

  const StackSpool& spool_;
  SquarePx region_;
  int roi_px_;
  bool joint_;
  StackReader reader_;
  std::vector<StackFrame> frames_;
  std::vector<float> pixels_;
  std::vector<float> weights_;  ///< per pixel, from the table's map of neighbours
  Smoothing smoothing_;
  BeadTable table_;
};

}  // namespace

BeadModel build_bead_model(const StackData& stack, const Bead& bead, std::vector<const BeadModel*> neighbours,
                           BeadBuildOptions options) {
  BeadModel model{.bead = bead, .is_draft = options.draft};
  try {
    const SquarePx region = model.get_region(stack.get_roi_px());
    BeadBuilder builder(stack, region, std::move(neighbours), options.joint);
    if (options.draft) {
      builder.build_draft({static_cast<float>(bead.x_px - region.left), static_cast<float>(bead.y_px - region.top)});
    } else {
      model.failure = builder.build_checked();
    }
    model.table = builder.get_table();
    model.table.bead = bead;
    model.poses = builder.get_poses();
  } catch (const BeadFailure& failure) {
    model.failure = failure.reason;
  }
  return model;
}

}  // namespace beadtrack
