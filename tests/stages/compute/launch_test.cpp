#include <algorithm>
#include <numeric>

#include "tests/stages/compute/launch_probes.h"
#include "tests/stages/restore/reference_restoration.h"

namespace beadtrack {
namespace {

class Launch : public ComputeTest {
 protected:
  template <class Real>
  void expect_cdf(const Doubles& wide_values, const std::string& name) {
    SCOPED_TRACE(name + " of " + std::to_string(wide_values.size()));
    const auto values = convert_value<Real>(wide_values);
    Doubles included;
    std::ranges::copy_if(values, std::back_inserter(included), [](Real value) { return value >= 0; });
    const SortedCdf expected(included);
    std::vector<Real> points{0, std::numeric_limits<Real>::max()};
    for (const double knot : expected.get_knots()) {
      points.insert(points.end(),
                    {static_cast<Real>(knot), static_cast<Real>(0.99 * knot), static_cast<Real>(1.3 * knot)});
    }
    const auto found = on_backend(compute(), [&](auto side) { return probe_cdf(side, compute(), values, points); });
    ASSERT_EQ(Doubles(found.begin(), found.begin() + 202), expected.get_knots());
    for (std::size_t i = 0; i < points.size(); ++i) {
      ASSERT_NEAR(found[202 + i], expected(points[i]), 1e-6) << "at " << points[i];
    }
  }
};
BEADTRACK_ON_EACH_BACKEND(Launch);

TEST_P(Launch, VisitsEachCellOnce) {
  for (const Grid grid : {Grid{1, 1, 1}, Grid{3, 5, 7}, Grid{1, 1, 100003}, Grid{50001, 1, 1}, Grid{61, 131, 149}}) {
    const auto count = static_cast<double>(grid.count());
    EXPECT_EQ(on_backend(compute(), [&](auto side) { return probe_grid(side, compute(), grid); }),
              (std::array{count, count * (count - 1) / 2, 0.0}));
  }
}

TEST_P(Launch, SelectsExactlyWhatSortingGives) {
  const std::vector<std::pair<std::string, std::function<double(double)>>> shapes{
      {"squares", [](double x) { return x * x; }},
      {"sixty decades", [](double x) { return std::pow(10, std::clamp(8 * x, -30.0, 30.0)); }},
      {"a narrow range", [](double x) { return 1 + 1e-6 * x; }},
      {"whole numbers", [](double x) { return std::round(3 * std::abs(x)); }},
      {"mostly zeros", [](double x) { return std::max(x - 1, 0.0); }},
      {"zeros", [](double /*x*/) { return 0; }},
      {"a constant", [](double /*x*/) { return 7; }},
      {"half left out", [](double x) { return x; }},
      {"nearly all left out", [](double x) { return x - 3.5; }},
  };
  for (const std::size_t count : {1, 2, 199, 200, 400, 5000, 140001}) {
    for (const auto& [name, shape] : shapes) {
      Doubles values = make_normal_noise(count, count);
      values[0] = 4;
      std::ranges::transform(values, values.begin(), shape);
      expect_cdf<float>(values, name);
      expect_cdf<double>(values, name);
    }
  }
}

TEST_P(Launch, LargeBuffersSurviveTheRoundTrip) {
  // Several of the pieces in which they cross the bus, and part of one more.
  std::vector<unsigned> values(7'000'001);
  std::iota(values.begin(), values.end(), 1U);
  const Buffer<unsigned> first(compute(), values);
  const Buffer<unsigned> second(compute(), values.size());
  compute().copy(second.data(), first.data(), values.size() * sizeof(unsigned));
  first.zero();
  EXPECT_TRUE(second.download() == values);
  EXPECT_TRUE(first.download() == std::vector<unsigned>(values.size()));
  EXPECT_EQ(compute().get_peak_bytes(), 2 * values.size() * sizeof(unsigned));
}

TEST_P(Launch, RefusesMoreMemoryThanThereIs) {
  EXPECT_THROW(compute().require_bytes(std::size_t{1} << 50U, "the job"), OutOfMemoryError);
  expect_refusal([&] { compute().require_bytes(std::size_t{1} << 50U, "the job"); }, "the job needs 1125899.9 GB");
  EXPECT_EQ(Buffer<int>(compute(), std::vector{4, 2}).download(), (std::vector{4, 2}));
}

TEST(ChoiceOfBackend, NamesAMissingGpu) {
  expect_refusal([] { Compute({.backend = BackendKind::cuda, .device = 999}); }, "CUDA cannot be used");
  expect_refusal([] { Compute({.device = 999}); }, "CUDA cannot be used");
  EXPECT_EQ(Compute({.backend = BackendKind::cpu, .threads = 3}).description(), "CPU, 3 threads");
}

}  // namespace
}  // namespace beadtrack
