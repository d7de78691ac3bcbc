#include "core/parse_number.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace beadtrack {
namespace {

TEST(ParseNumber, ReadsBackAnyFiniteDouble) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 1000; ++i) {
    const auto value = std::bit_cast<double>(random());
    ASSERT_EQ(parse_finite_number(fmt::format("{:+}", value)).value_or(0), std::isfinite(value) ? value : 0);
  }
}

TEST(ParseNumber, RejectsAllButAWholeNumberText) {
  for (const char* text : {"", "+", "+-1", "++1", "1 ", " 1", "1,5", "1e", "0x10"}) {
    EXPECT_EQ(parse_number<double>(text), std::unexpected(std::errc::invalid_argument)) << text;
  }
  EXPECT_EQ(parse_number<std::uint8_t>("256"), std::unexpected(std::errc::result_out_of_range));
  EXPECT_FALSE(parse_finite_number("inf"));
}

}  // namespace
}  // namespace beadtrack
