#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stages/compute.h"
#include "stages/volume.h"

namespace beadtrack {

/// Runs on each backend, and skips one that is missing. A missing GPU fails it if BEADTRACK_REQUIRE_GPU is set.
class ComputeTest : public testing::TestWithParam<BackendKind> {
 protected:
  void SetUp() override;
  [[nodiscard]] Compute& compute() const { return *compute_; }

 private:
  std::unique_ptr<Compute> compute_;
};

#define BEADTRACK_ON_EACH_BACKEND(Suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(BackendKind::cpu, BackendKind::cuda), \
                           [](const auto& backend) { return std::string(get_name(backend.param)); })

using Doubles = std::vector<double>;
using Spectrum = std::vector<std::complex<double>>;

/// Normal, and exactly representable in float.
Doubles make_normal_noise(std::size_t count, unsigned seed, double sigma = 1);
/// Gaussian blobs near the middle, with a peak of about 1.
Doubles make_blobs(const Grid& size, unsigned seed);
Doubles add_gaussian_noise(Doubles values, unsigned seed, double sigma);

/// From the definition, one axis at a time, and not scaled. The sizes are slowest first.
Spectrum compute_slow_dft(Spectrum values, const std::vector<int>& sizes, bool inverse);

template <class To, class From>
std::vector<To> convert_value(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

/// |found - expected| / |expected|, or |found| if the expected values are all zero.
double compute_relative_error(const Doubles& found, const Doubles& expected);
inline double compute_relative_error(const std::vector<float>& found, const Doubles& expected) {
  return compute_relative_error(convert_value<double>(found), expected);
}

/// Expects an Error whose text holds `words`.
void expect_refusal(const std::function<void()>& action, const std::string& words);

}  // namespace beadtrack
