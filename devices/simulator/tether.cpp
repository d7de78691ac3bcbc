#include "devices/simulator/tether.h"

#include <algorithm>

namespace beadtrack {
namespace {

constexpr double kt_pn_um = 4.116e-3;
constexpr double viscosity_pn_s_per_um2 = 0.89e-3;

/// Marko and Siggia's interpolation, in units of kT over the persistence length.
double compute_chain_force(double stretch) { return 0.25 / ((1 - stretch) * (1 - stretch)) - 0.25 + stretch; }
double compute_chain_slope(double stretch) { return 0.5 / std::pow(1 - stretch, 3) + 1; }

/// The extension as a fraction of the contour length.
double compute_chain_stretch(double force) {
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (low + high) / 2;
    (compute_chain_force(middle) < force ? low : high) = middle;
  }
  return high;
}

/// Of a sphere's centre, as it pivots about the point where it is pulled.
double get_pivot_variance_um2(double radius_um, double force_pn) {
  const double pull = force_pn * radius_um / kt_pn_um;
  return radius_um * radius_um * (pull < 1e-3 ? 1.0 / 3 : (1 / std::tanh(pull) - 1 / pull) / pull);
}

}  // namespace

TetherWell compute_tether_well(const Tether& tether, double force_pn) {
  const double force_unit_pn = kt_pn_um / tether.persistence_length_um;
  const double stretch = compute_chain_stretch(force_pn / force_unit_pn);
  TetherWell well{.extension_um = stretch * tether.contour_length_um, .sigma_um = {}, .relaxation_s = {}};
  const double pendulum_um2 = kt_pn_um * well.extension_um / force_pn;
  // The field keeps the bead from pivoting along x.
  const std::array variance_um2{pendulum_um2, pendulum_um2 + get_pivot_variance_um2(tether.bead_radius_um, force_pn),
                                kt_pn_um * tether.contour_length_um / (force_unit_pn * compute_chain_slope(stretch))};
  const double drag_pn_s_per_um = 6 * std::numbers::pi * viscosity_pn_s_per_um2 * tether.bead_radius_um;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    well.sigma_um[axis] = std::sqrt(variance_um2[axis]);
    well.relaxation_s[axis] = drag_pn_s_per_um * variance_um2[axis] / kt_pn_um;
  }
  return well;
}

std::array<double, 3> BrownianBead::advance(const TetherWell& well, double duration_s) {
  std::array<double, 3> mean_um = offset_um_;
  if (duration_s <= 0) {
    return mean_um;
  }
  const std::array<double, 3> centre_um{0, 0, well.extension_um};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double steps = duration_s / well.relaxation_s[axis];
    const double sigma_um = well.sigma_um[axis];
    const double start_um = offset_um_[axis] - centre_um[axis];
    const double end_um =
        start_um * std::exp(-steps) + sigma_um * std::sqrt(-std::expm1(-2 * steps)) * random_.draw_normal();
    // The path's integral is normal, given both of its ends.
    const double weight = std::tanh(steps / 2);
    const double spread_um = sigma_um * std::sqrt(2 * std::max(steps - 2 * weight, 0.0));
    mean_um[axis] = centre_um[axis] + ((start_um + end_um) * weight + spread_um * random_.draw_normal()) / steps;
    offset_um_[axis] = centre_um[axis] + end_um;
  }
  return mean_um;
}

}  // namespace beadtrack
