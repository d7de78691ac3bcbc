#include "tests/stages/compute/launch_probes.h"

#include "stages/restore/empirical_cdf.h"

namespace beadtrack {

template <class Side>
std::array<double, 3> probe_grid(Side /*side*/, Compute& compute, const Grid& grid) {
  return sum<std::array<double, 3>>(compute, grid, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    const bool right =
        y < grid.height && x < grid.width && (std::size_t{1} * z * grid.height + y) * grid.width + x == i;
    return std::array{1.0, static_cast<double>(i), right ? 0.0 : 1.0};
  });
}

template <class Side, class Real>
std::vector<Real> probe_cdf(Side /*side*/, Compute& compute, const std::vector<Real>& values,
                            const std::vector<Real>& points) {
  const Buffer<Real> value_buffer(compute, values);
  const Buffer<Real> point_buffer(compute, points);
  const Buffer<EmpiricalCdf<Real>> cdf_buffer(compute, 1);
  const Real* samples = value_buffer.data();
  Real* levels = point_buffer.data();
  EmpiricalCdf<Real>* cdf = cdf_buffer.data();
  const auto included = std::count_if(values.begin(), values.end(), [](Real value) { return value >= 0; });
  const auto term = [=] BT_KERNEL(std::size_t i) { return samples[i]; };
  build_cdf(compute, values.size(), included, term, cdf);
  for_each(compute, points.size(), [=] BT_KERNEL(std::size_t i) { levels[i] = (*cdf)(levels[i]); });

  std::vector<Real> found(EmpiricalCdf<Real>::knot_count + points.size());
  compute.copy(found.data(), cdf, EmpiricalCdf<Real>::knot_count * sizeof(Real));
  point_buffer.download(std::span(found).last(points.size()));
  return found;
}

template std::array<double, 3> probe_grid(CurrentBackend, Compute&, const Grid&);
template std::vector<float> probe_cdf(CurrentBackend, Compute&, const std::vector<float>&, const std::vector<float>&);
template std::vector<double> probe_cdf(CurrentBackend, Compute&, const std::vector<double>&,
                                       const std::vector<double>&);

}  // namespace beadtrack
