#include <algorithm>
#include <numeric>

#include "stages/fft/fft_plan.h"
#include "stages/fftn.h"
#include "tests/stages/support.h"

namespace beadtrack {
namespace {

class Fft : public ComputeTest {};
BEADTRACK_ON_EACH_BACKEND(Fft);

std::size_t get_product(const std::vector<int>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies());
}

/// Real and imaginary parts in turn.
template <class Value>
Doubles get_parts(const std::vector<Value>& values) {
  Doubles parts;
  for (const Value& value : values) {
    if constexpr (requires { value.re; }) {
      parts.insert(parts.end(), {value.re, value.im});
    } else {
      parts.insert(parts.end(), {value.real(), value.imag()});
    }
  }
  return parts;
}

/// A few dozen roundings.
template <class Real>
constexpr double fft_tolerance = 50 * std::numeric_limits<Real>::epsilon();

template <class Real>
void expect_definition(Compute& compute, const std::vector<int>& sizes) {
  SCOPED_TRACE(testing::PrintToString(sizes));
  const Doubles parts = make_normal_noise(2 * get_product(sizes), 1);
  Spectrum exact;
  std::vector<Complex<Real>> values;
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    exact.emplace_back(parts[i], parts[i + 1]);
    values.push_back({static_cast<Real>(parts[i]), static_cast<Real>(parts[i + 1])});
  }
  std::vector<Complex<Real>> spectrum(values.size());
  fftn(compute, {sizes}, values.data(), spectrum.data());
  EXPECT_EQ(get_parts(values), parts);
  EXPECT_LT(compute_relative_error(get_parts(spectrum), get_parts(compute_slow_dft(exact, sizes, false))),
            fft_tolerance<Real>);
  // In place, and in the backend's own memory.
  const Buffer<Complex<Real>> resident(compute, spectrum);
  ifftn(compute, {sizes}, resident.data(), resident.data());
  EXPECT_LT(compute_relative_error(get_parts(resident.download()), parts), fft_tolerance<Real>);
}

template <class Real>
void expect_real_plan(Compute& compute, const std::vector<int>& sizes, std::size_t batch) {
  SCOPED_TRACE(testing::PrintToString(sizes));
  const RealFft<Real> plan(compute, sizes, batch);
  const Doubles values = make_normal_noise(batch * plan.get_real_count(), 2);
  Spectrum expected;
  for (auto start = values.begin(); start != values.end(); start += plan.get_real_count()) {
    const Spectrum whole = compute_slow_dft({start, start + plan.get_real_count()}, sizes, false);
    for (auto row = whole.begin(); row != whole.end(); row += sizes.back()) {
      expected.insert(expected.end(), row, row + sizes.back() / 2 + 1);
    }
  }
  const Buffer<Real> reals(compute, convert_value<Real>(values));
  const Buffer<Complex<Real>> spectrum(compute, batch * plan.get_spectrum_count());
  plan.run_forward(reals.data(), spectrum.data());
  EXPECT_EQ(convert_value<double>(reals.download()), values);
  EXPECT_LT(compute_relative_error(get_parts(spectrum.download()), get_parts(expected)), fft_tolerance<Real>);
  plan.run_inverse(spectrum.data(), reals.data());
  std::vector<Real> back = reals.download();
  std::ranges::for_each(back, [&](Real& value) { value /= plan.get_real_count(); });
  EXPECT_LT(compute_relative_error(back, values), fft_tolerance<Real>);
}

TEST_P(Fft, MatchesTheDefinitionInAnyNumberOfAxes) {
  const std::vector<std::vector<int>> shapes{{},           {1},          {211},           {7, 1, 34},
                                             {40, 21, 18}, {3, 4, 5, 6}, {2, 3, 2, 5, 3}, {2, 3, 2, 2, 3, 2, 5}};
  for (const std::vector<int>& sizes : shapes) {
    expect_definition<float>(compute(), sizes);
    expect_definition<double>(compute(), sizes);
  }
}

TEST_P(Fft, RealPlansMatchTheDefinition) {
  const std::vector<std::pair<std::vector<int>, int>> plans{{{1}, 1},         {{45}, 101},     {{12, 38}, 9},
                                                            {{9, 7}, 1},      {{6, 5, 1}, 1},  {{1, 1, 8}, 2},
                                                            {{11, 9, 15}, 2}, {{2, 64, 48}, 1}};
  for (const auto& [sizes, batch] : plans) {
    expect_real_plan<float>(compute(), sizes, batch);
    expect_real_plan<double>(compute(), sizes, batch);
  }
}

TEST_P(Fft, GivesMatlabsResultForItsFiveByThreeByFourArray) {
  // By page, row and column, as MATLAB prints it.
  const std::array<std::array<int, 15>, 4> pages{{{2, 5, 6, 9, 4, 6, 4, 6, 8, 5, 0, 3, 3, 7, 9},
                                                  {1, 8, 6, 5, 8, 9, 5, 2, 3, 4, 8, 0, 5, 7, 9},
                                                  {5, 9, 8, 7, 1, 3, 6, 8, 1, 6, 5, 2, 7, 6, 9},
                                                  {1, 2, 0, 6, 9, 5, 4, 7, 3, 5, 7, 8, 2, 9, 3}}};
  std::vector<Complex<double>> array(60);
  const auto at = [&](int row, int column, int page) -> auto& {
    return array[row - 1 + 5 * (column - 1) + 15 * (page - 1)];
  };
  for (int i = 0; i < 60; ++i) {
    at(i % 15 / 3 + 1, i % 3 + 1, i / 15 + 1) = {static_cast<double>(pages[i / 15][i % 15]), 0};
  }
  const ArrayShape shape{{5, 3, 4}, AxisOrder::first_fastest};
  fftn(compute(), shape, array.data(), array.data());

  const auto expect = [](Complex<double> found, double re, double im) {
    EXPECT_NEAR(found.re, re, 1e-6);
    EXPECT_NEAR(found.im, im, 1e-6);
  };
  expect(at(1, 1, 1), 311, 0);
  expect(at(2, 1, 1), 9.742646, 1.453085);
  expect(at(1, 2, 1), -17.5, -14.722432);
  expect(at(1, 1, 2), -6, -9);
  expect(at(2, 2, 2), 12.505161, -2.478856);
  expect(at(3, 2, 4), 8.576496, -16.831562);
  EXPECT_NEAR(std::accumulate(array.begin(), array.end(), 0.0, [](double sum, auto x) { return sum + norm(x); }),
              122700, 1e-6);
  fftshift(compute(), shape, array.data(), array.data());
  expect(at(3, 2, 3), 311, 0);
}

TEST_P(Fft, TheShiftsDifferForAnOddSize) {
  const std::vector<float> values{0, 1, 2, 3, 4};
  std::vector<float> shifted(5);
  fftshift(compute(), {{5}}, values.data(), shifted.data());
  EXPECT_EQ(shifted, (std::vector<float>{3, 4, 0, 1, 2}));
  ifftshift(compute(), {{5}}, values.data(), shifted.data());
  EXPECT_EQ(shifted, (std::vector<float>{2, 3, 4, 0, 1}));
}

TEST_P(Fft, ShiftsMoveEachAxisByHalfAndBack) {
  for (const std::vector<int>& sizes : std::vector<std::vector<int>>{{1}, {4, 7}, {5, 1, 3, 4}, {3, 2, 5, 7, 9}}) {
    Doubles values(get_product(sizes));
    std::iota(values.begin(), values.end(), 0);
    Doubles expected(values.size());
    for (std::size_t from = 0; from < values.size(); ++from) {
      std::size_t to = 0;
      std::size_t stride = values.size();
      for (const int size : sizes) {
        stride /= size;
        to += (from / stride + size / 2) % size * stride;
      }
      expected[to] = values[from];
    }
    const Buffer<double> resident(compute(), values);
    fftshift(compute(), {sizes}, resident.data(), resident.data());
    EXPECT_EQ(resident.download(), expected);
    ifftshift(compute(), {{sizes.rbegin(), sizes.rend()}, AxisOrder::first_fastest}, resident.data(), expected.data());
    EXPECT_EQ(expected, values);
  }
}

TEST_P(Fft, RefusesEmptyAndHugeArrays) {
  Complex<float> value{};
  expect_refusal([&] { fftn(compute(), {{3, 0}}, &value, &value); }, "empty");
  expect_refusal([&] { fftshift(compute(), {{65536, 65536, 65536, 65536}}, &value, &value); }, "more than");
}

TEST(FastFftSize, IsEvenAndSmooth) {
  for (const auto& [size, expected] : {std::pair{1, 2}, {21, 24}, {128, 128}, {139, 140}, {257, 270}}) {
    EXPECT_EQ(get_fast_fft_size(size), expected);
  }
}

}  // namespace
}  // namespace beadtrack
