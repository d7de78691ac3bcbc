#include "engine/convert/profile_table.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/statistics.h"
#include "engine/lut/surface.h"

namespace beadtrack {
namespace {

constexpr int min_planes = 5;
constexpr int min_profile_intervals = 6;
/// Profiles say nothing of a bead's departures from roundness. This fraction of the rings' variance is allowed for
/// them. With twice as much, a lopsided bead beyond the table can pass for one within it.
constexpr float unseen_asymmetry = 0.05F;

using Profile = std::vector<double>;

float get_knot_step_px(const ProfileGrid& grid) {
  return std::max(default_radial_step_px, static_cast<float>(grid.step_px));
}
double get_bead_radius_px(const ProfileGrid& grid, int index) { return grid.first_px + index * grid.step_px; }

/// Gives the finite values the mean 0 and the variance 1. Returns false if they are all alike.
bool standardise(Profile& profile, std::span<const double> weights) {
  const auto mean_of = [&](const auto& function) {
    double sum = 0;
    double total = 0;
    for (std::size_t i = 0; i < profile.size(); ++i) {
      if (std::isfinite(profile[i])) {
        sum += weights[i] * function(profile[i]);
        total += weights[i];
      }
    }
    return sum / total;
  };
  const double mean = mean_of([](double value) { return value; });
  const double deviation = std::sqrt(mean_of([&](double value) { return square(value - mean); }));
  const bool varies = deviation > 1e-6 * std::abs(mean);
  for (double& value : profile) {
    value = varies ? (value - mean) / deviation : 0;
  }
  return varies;
}

/// Taking a profile blurs it. This adds `sign` times that blur to one row of spline coefficients.
void add_sampling_blur(std::span<float> row, float knot_px, const ProfileGrid& grid, float sign) {
  const bool bilinear = grid.sampling == ProfileGrid::Sampling::bilinear;
  const float blur =
      bilinear ? compute_bilinear_blur(knot_px) : square(static_cast<float>(grid.step_px) / knot_px) / 24;
  // A bin holds more pixels in its outer half, which doubles the Laplacian's second term.
  const float outward = bilinear ? 1 : 2;
  const std::vector<float> c(row.begin(), row.end());
  for (std::size_t k = 1; k + 1 < c.size(); ++k) {
    const float curvature = c[k - 1] - 2 * c[k] + c[k + 1];
    const float slope_over_radius = k > 1 ? (c[k + 1] - c[k - 1]) / static_cast<float>(2 * (k - 1)) : curvature;
    row[k] += sign * blur * (curvature + outward * slope_over_radius);
  }
  row[0] += row[2] - c[2];
}

void add_sampling_blur(BeadTable& table, const ProfileGrid& grid, float sign) {
  const std::size_t columns = table.radial_intervals + 3;
  for (std::size_t start = 0; start < table.coefficients.size(); start += columns) {
    add_sampling_blur(std::span(table.coefficients).subspan(start, columns), table.radial_step_px, grid, sign);
  }
}

/// The first of the four coefficients that count at `position`, and their weights.
std::pair<int, std::array<double, 4>> get_spline_at(double position, int intervals) {
  position = std::clamp<double>(position, 0, intervals);
  const int first = get_spline_interval(position, intervals);
  return {first, compute_spline_basis(position - first)};
}

/// The surface's coefficients over radius, at one z.
Profile get_row_at(const BeadTable& table, double z_um) {
  const int columns = table.radial_intervals + 3;
  const auto [first_row, z_basis] = get_spline_at((z_um - table.z_first_um) / table.z_step_um, table.get_z_intervals());
  Profile row(columns);
  for (int k = 0; k < 4; ++k) {
    for (int column = 0; column < columns; ++column) {
      row[column] += z_basis.at(k) * table.coefficients[(first_row + k) * columns + column];
    }
  }
  return row;
}

/// `radius` counts radial intervals.
double get_value_at(const Profile& row, double radius) {
  const auto [first, basis] = get_spline_at(radius, static_cast<int>(row.size()) - 3);
  return std::inner_product(basis.begin(), basis.end(), row.begin() + first, 0.0);
}

Profile get_surface_at(const BeadTable& table, double z_um, const ProfileGrid& grid) {
  const Profile row = get_row_at(table, z_um);
  Profile profile(grid.radii);
  for (int i = 0; i < grid.radii; ++i) {
    profile[i] = get_value_at(row, get_bead_radius_px(grid, i) / table.radial_step_px);
  }
  return profile;
}

/// The means over circles, which cut across rings that are not round.
Profile get_circle_means_at(const BeadTable& table, double z_um, const ProfileGrid& grid) {
  const Profile row = get_row_at(table, z_um);
  const RingShape<double> shape(table.asymmetry, table.radial_step_px,
                                (z_um - table.z_first_um) / (table.z_step_um * table.get_z_intervals()));
  constexpr int angles = 24;
  Profile profile(grid.radii);
  for (int angle = 0; angle < angles; ++angle) {
    const double angle_rad = 2 * std::numbers::pi * angle / angles;
    const RingPosition<double> unit = shape.position(std::cos(angle_rad), std::sin(angle_rad));
    for (int i = 0; i < grid.radii; ++i) {
      profile[i] += unit.amplitude * get_value_at(row, unit.radius * get_bead_radius_px(grid, i)) / angles;
    }
  }
  return profile;
}

class ProfileFit {
 public:
  ProfileFit(std::span<const float> profiles, std::span<const double> z_um, const ProfileGrid& grid) : grid_(grid) {
    table_.radial_step_px = get_knot_step_px(grid);
    table_.radial_intervals = static_cast<int>(get_bead_radius_px(grid, grid.radii - 1) / table_.radial_step_px + 1e-3);
    for (int i = 0; i < grid.radii; ++i) {
      // Roughly the pixels behind the value.
      const double radius = get_bead_radius_px(grid, i);
      const bool within = radius <= table_.radial_step_px * (table_.radial_intervals + 1e-3);
      weights_.push_back(within ? 6 * grid.step_px * (radius + grid.step_px / 8) : 0);
    }
    for (std::size_t plane = 0; plane < z_um.size() && table_.radial_intervals >= min_profile_intervals; ++plane) {
      const auto values = profiles.subspan(plane * grid.radii, grid.radii);
      Profile profile(values.begin(), values.end());
      const auto finite = std::ranges::count_if(values, [](float value) { return std::isfinite(value); });
      if (2 * finite > grid.radii && standardise(profile, weights_)) {
        planes_.push_back({z_um[plane], profile, get_sums(profile)});
      }
    }
    std::ranges::stable_sort(planes_, {}, &Plane::z_um);
    table_.frames_rejected = static_cast<int>(z_um.size());
  }

  BeadTable build() {
    if (!fit()) {
      return make_failed_table("it has too few planes or radii with rings in them");
    }
    const double usual = compute_median(compute_misfits());
    const auto corrupted_count = [&](const Plane& plane) {
      return !(plane.misfit <= std::clamp(9 * usual, 0.02, 0.5));
    };
    if (!(usual < 0.4) || (std::erase_if(planes_, corrupted_count) > 0 && !fit())) {
      return make_failed_table("its planes do not resemble their neighbours");
    }
    table_.frames_used = static_cast<int>(planes_.size());
    table_.frames_rejected -= table_.frames_used;
    check_intervals();
    add_sampling_blur(table_, grid_, -1);
    if (4 * std::ranges::count_if(table_.checks, &IntervalCheck::usable) < table_.get_z_intervals()) {
      return make_failed_table("its profiles do not tell one z from another");
    }
    return table_;
  }

 private:
  struct Plane {
    double z_um;
    Profile profile;
    RadialSums sums;
    double misfit = 0;  ///< as a fraction of the profile's variance
  };

  static BeadTable make_failed_table(const char* cause) {
    BeadTable table;
    table.failure = cause;
    return table;
  }

  [[nodiscard]] RadialSums get_sums(const Profile& profile) const {
    const std::size_t columns = table_.radial_intervals + 3;
    RadialSums sums{std::vector<std::array<float, 4>>(columns), std::vector<float>(columns)};
    for (int sample = 0; sample < grid_.radii; ++sample) {
      const auto [first, basis] =
          get_spline_at(get_bead_radius_px(grid_, sample) / table_.radial_step_px, table_.radial_intervals);
      for (int i = 0; i < 4 && std::isfinite(profile[sample]); ++i) {
        sums.right[first + i] += static_cast<float>(weights_[sample] * basis.at(i) * profile[sample]);
        for (int j = 0; j <= i; ++j) {
          sums.gram[first + i].at(i - j) += static_cast<float>(weights_[sample] * basis.at(i) * basis.at(j));
        }
      }
    }
    // Where no sample holds the spline, inside the minimum radius and between sparse bins, this keeps it from swinging.
    constexpr std::array<float, 3> bend{1, -2, 1};
    for (std::size_t first = 0; first + 2 < columns; ++first) {
      for (int i = 0; i < 3; ++i) {
        for (int j = 0; j <= i; ++j) {
          sums.gram[first + i].at(i - j) += 0.01F * bend.at(i) * bend.at(j);
        }
      }
    }
    return sums;
  }

  /// The mean square of the difference, over the region's area.
  [[nodiscard]] double compute_distance(const Profile& a, const Profile& b) const {
    double sum = 0;
    double total = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (std::isfinite(a[i])) {
        sum += weights_[i] * square(a[i] - b[i]);
        total += weights_[i];
      }
    }
    return sum / total;
  }

  bool fit() {
    int distinct = 0;
    for (std::size_t i = 0; i < planes_.size(); ++i) {
      distinct += i == 0 || planes_[i].z_um > planes_[i - 1].z_um ? 1 : 0;
    }
    if (distinct < min_planes) {
      return false;
    }
    const double range_um = planes_.back().z_um - planes_.front().z_um;
    std::vector<StackSample> samples;
    for (const Plane& plane : planes_) {
      samples.push_back({(plane.z_um - planes_.front().z_um) / range_um, &plane.sums});
    }
    const Smoothing smoothing = choose_smoothing(samples, distinct);
    table_.coefficients = fit_surface(samples, smoothing);
    table_.z_first_um = planes_.front().z_um;
    table_.z_step_um = range_um / smoothing.z_intervals;
    table_.checks.resize(smoothing.z_intervals);
    for (Plane& plane : planes_) {
      plane.misfit = compute_distance(plane.profile, get_surface_at(table_, plane.z_um, grid_));
    }
    return table_.z_step_um > 0 &&
           std::ranges::all_of(table_.coefficients, [](float value) { return std::abs(value) < 1e6F; });
  }

  [[nodiscard]] std::vector<double> compute_misfits() const {
    std::vector<double> values(planes_.size());
    std::ranges::transform(planes_, values.begin(), &Plane::misfit);
    return values;
  }

  /// Whether the profiles change on the way from interval `from`, and never come back to what they are there.
  [[nodiscard]] bool is_distinct(std::span<const Profile> profiles, int from) const {
    constexpr double alike = 0.02;
    double farthest_of_all = 0;
    for (const int direction : {-1, 1}) {
      double farthest = 0;
      for (int other = from + direction; other >= 0 && other < std::ssize(profiles); other += direction) {
        const double apart = compute_distance(profiles[from], profiles[other]);
        if (apart < alike && farthest > 3 * apart + alike / 10) {
          return false;
        }
        farthest = std::max(farthest, apart);
      }
      farthest_of_all = std::max(farthest_of_all, farthest);
    }
    return farthest_of_all > alike;
  }

  void check_intervals() {
    const auto middle_um = [&](int interval) { return table_.z_first_um + (interval + 0.5) * table_.z_step_um; };
    std::vector<Profile> profiles;
    std::vector<double> gaps_um;
    for (int i = 0; i < table_.get_z_intervals(); ++i) {
      standardise(profiles.emplace_back(get_surface_at(table_, middle_um(i), grid_)), weights_);
    }
    for (std::size_t i = 1; i < planes_.size(); ++i) {
      gaps_um.push_back(planes_[i].z_um - planes_[i - 1].z_um);
    }
    std::erase(gaps_um, 0.0);
    const double widest_gap_um = std::max(table_.z_step_um, 3.2 * compute_median(gaps_um));
    for (int i = 0; i < table_.get_z_intervals(); ++i) {
      // Without the camera's noise there is no precision to expect; tracking measures the noise of each frame.
      table_.checks[i] = {is_distinct(profiles, i), unseen_asymmetry, NAN, NAN, NAN};
    }
    const auto interval_of = [&](const Plane& plane) {
      return get_spline_interval((plane.z_um - table_.z_first_um) / table_.z_step_um, table_.get_z_intervals());
    };
    for (std::size_t i = 1; i < planes_.size(); ++i) {
      for (int interval = interval_of(planes_[i - 1]);
           planes_[i].z_um - planes_[i - 1].z_um > widest_gap_um && interval <= interval_of(planes_[i]); ++interval) {
        table_.checks[interval].usable = false;
      }
    }
  }

  ProfileGrid grid_;
  std::vector<double> weights_;
  std::vector<Plane> planes_;
  BeadTable table_;
};

}  // namespace

float ProfileGrid::get_min_radius_px() const {
  return static_cast<float>(std::ceil(first_px / get_knot_step_px(*this))) * get_knot_step_px(*this);
}

BeadTable build_table_from_profiles(std::span<const float> profiles, std::span<const double> z_um,
                                    const ProfileGrid& grid) {
  return ProfileFit(profiles, z_um, grid).build();
}

std::vector<float> sample_table_profiles(const BeadTable& table, std::span<const double> z_um,
                                         const ProfileGrid& grid) {
  BeadTable blurred = table;
  add_sampling_blur(blurred, grid, 1);
  const std::vector<double> alike(grid.radii, 1);
  std::vector<float> profiles;
  for (const double z : z_um) {
    Profile profile = get_circle_means_at(blurred, z, grid);
    standardise(profile, alike);
    profiles.insert(profiles.end(), profile.begin(), profile.end());
  }
  return profiles;
}

}  // namespace beadtrack
