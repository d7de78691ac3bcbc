#include "analysis/figure.h"

#include <algorithm>
#include <cmath>

namespace beadtrack {
namespace {

FigureRange with_margin(FigureRange range, bool logarithmic) {
  if (range.low > range.high) {
    return logarithmic ? FigureRange{1, 10} : FigureRange{};
  }
  if (logarithmic) {
    // At least a decade, so that there is a tick to read.
    const double ratio = range.high / range.low;
    const double margin = std::max(std::pow(ratio, 0.05), std::sqrt(11 / ratio));
    return {range.low / margin, range.high * margin};
  }
  const double margin = range.high > range.low ? 0.06 * (range.high - range.low) : 0.5;
  return {range.low - margin, range.high + margin};
}

}  // namespace

double round_step(double minimum) {
  const double decade = std::pow(10, std::floor(std::log10(minimum)));
  return decade * (minimum <= 2 * decade ? 2 : minimum <= 5 * decade ? 5 : 10);
}

bool can_show(const Figure& figure, double x, double y) {
  return std::isfinite(x) && std::isfinite(y) && (x > 0 || !figure.x.logarithmic) && (y > 0 || !figure.y.logarithmic);
}

std::array<FigureRange, 2> get_figure_ranges(const Figure& figure) {
  FigureRange x{INFINITY, -INFINITY};
  FigureRange y = x;
  for (const FigureSeries& series : figure.series) {
    for (std::size_t index = 0; index < series.x.size(); ++index) {
      if (can_show(figure, series.x[index], series.y[index])) {
        x = {std::min(x.low, series.x[index]), std::max(x.high, series.x[index])};
        y = {std::min(y.low, series.y[index]), std::max(y.high, series.y[index])};
      }
    }
  }
  return {with_margin(x, figure.x.logarithmic), with_margin(y, figure.y.logarithmic)};
}

}  // namespace beadtrack
