#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace beadtrack {

/// 0xRRGGBB. They stand out on white and on dark grey.
inline constexpr std::array<std::uint32_t, 8> series_colours{0x2f86d6, 0xe8821e, 0x2ba66a, 0xd9509c,
                                                             0x9370db, 0x1fb0c0, 0xb5a020, 0xa9705a};

enum class SeriesStyle : std::uint8_t { line, markers, dots };

struct FigureSeries {
  std::string name{};  ///< for the legend; may be empty
  SeriesStyle style = SeriesStyle::line;
  std::size_t colour = 0;  ///< wraps around
  std::vector<double> x{};
  std::vector<double> y{};
  std::vector<double> y_error{};

  void add(double at_x, double at_y, double error = 0) {
    x.push_back(at_x);
    y.push_back(at_y);
    y_error.push_back(error);
  }
};

struct FigureAxis {
  std::string label{};
  bool logarithmic = false;
};

/// A plot, apart from how it is drawn. Points that the axes cannot show are left out.
struct Figure {
  std::string title{};
  FigureAxis x{};
  FigureAxis y{};
  bool equal_scales = false;
  std::vector<FigureSeries> series{};
};

struct FigureRange {
  double low = 0;
  double high = 1;
};

/// The next 1, 2 or 5 times a power of ten.
double round_step(double minimum);

[[nodiscard]] bool can_show(const Figure& figure, double x, double y);
/// Of x and y: all points, and a margin.
std::array<FigureRange, 2> get_figure_ranges(const Figure& figure);

}  // namespace beadtrack
