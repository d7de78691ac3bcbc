#include "tests/stages/support.h"

#include <cstdlib>
#include <numbers>
#include <random>

namespace beadtrack {

void ComputeTest::SetUp() {
  try {
    compute_ = std::make_unique<Compute>(ComputeSettings{.backend = GetParam(), .threads = 2});
  } catch (const Error& error) {
    ASSERT_EQ(std::getenv("BEADTRACK_REQUIRE_GPU"), nullptr) << error.what();
    GTEST_SKIP() << error.what();
  }
}

Doubles make_normal_noise(std::size_t count, unsigned seed, double sigma) {
  return add_gaussian_noise(Doubles(count), seed, sigma);
}

Doubles add_gaussian_noise(Doubles values, unsigned seed, double sigma) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  for (double& value : values) {
    value = static_cast<float>(value + sigma * normal(random));
  }
  return values;
}

Doubles make_blobs(const Grid& size, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> position(0.3, 0.7);
  Doubles values(size.count());
  for (int blob = 0; blob < 6; ++blob) {
    const std::array centre{position(random) * size.depth, position(random) * size.height,
                            position(random) * size.width};
    const double width = 3 * position(random);
    double* value = values.data();
    for (int z = 0; z < size.depth; ++z) {
      for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x) {
          *value++ += std::exp(-0.5 * std::pow(std::hypot(z - centre[0], y - centre[1], x - centre[2]) / width, 2));
        }
      }
    }
  }
  return values;
}

Spectrum compute_slow_dft(Spectrum values, const std::vector<int>& sizes, bool inverse) {
  std::size_t stride = values.size();
  for (const int length : sizes) {
    stride /= length;
    Spectrum roots;
    for (int k = 0; k < length; ++k) {
      roots.push_back(std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * k / length));
    }
    Spectrum next(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t k = i / stride % length;
      for (std::size_t j = 0; j < roots.size(); ++j) {
        next[i] += values[i - k * stride + j * stride] * roots[j * k % length];
      }
    }
    values = std::move(next);
  }
  return values;
}

double compute_relative_error(const Doubles& found, const Doubles& expected) {
  EXPECT_EQ(found.size(), expected.size());
  double error = 0;
  double energy = 0;
  for (std::size_t i = 0; i < std::min(found.size(), expected.size()); ++i) {
    error += (found[i] - expected[i]) * (found[i] - expected[i]);
    energy += expected[i] * expected[i];
  }
  return std::sqrt(energy > 0 ? error / energy : error);
}

void expect_refusal(const std::function<void()>& action, const std::string& words) {
  try {
    action();
    ADD_FAILURE() << "nothing was refused; expected: " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

}  // namespace beadtrack
