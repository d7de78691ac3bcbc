#include "analysis/figures/svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace beadtrack {
namespace {

constexpr int cell_width_px = 520;
constexpr int cell_height_px = 380;
constexpr int area_left_px = 72;
constexpr int area_right_px = cell_width_px - 16;
constexpr int area_top_px = 44;
constexpr int area_bottom_px = cell_height_px - 48;

struct SvgScale {
  FigureRange range;
  bool logarithmic;
  double low_px;
  double high_px;

  /// Error bars end at the frame.
  [[nodiscard]] double operator()(double value) const {
    const double inside = std::clamp(value, range.low, range.high);
    const double fraction = logarithmic ? std::log(inside / range.low) / std::log(range.high / range.low)
                                        : (inside - range.low) / (range.high - range.low);
    return low_px + fraction * (high_px - low_px);
  }

  [[nodiscard]] std::vector<double> get_ticks() const {
    std::vector<double> values;
    if (logarithmic) {
      const bool few_decades = range.high < 300 * range.low;
      for (int power = static_cast<int>(std::floor(std::log10(range.low))); power <= std::log10(range.high); ++power) {
        for (const int digit : few_decades ? std::vector{1, 2, 5} : std::vector{1}) {
          values.push_back(digit * std::pow(10, power));
        }
      }
    } else {
      const double step = round_step((range.high - range.low) / 8);
      for (int index = 0; index <= 8; ++index) {
        values.push_back((std::ceil(range.low / step) + index) * step);
      }
    }
    std::erase_if(values, [this](double value) { return value < range.low || value > range.high; });
    return values;
  }
};

std::string format_xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  }
  return escaped;
}

std::string format_svg_colour(const FigureSeries& series) {
  return fmt::format("#{:06x}", series_colours[series.colour % series_colours.size()]);
}

std::string make_svg_axes(const Figure& figure, const SvgScale& x, const SvgScale& y) {
  std::string svg;
  for (const double tick : x.get_ticks()) {
    svg += fmt::format(R"(<path d="M{0:.1f} {1}V{2}" stroke="#e4e4e4"/><text x="{0:.1f}" y="{3}">{4:g}</text>)",
                       x(tick), area_top_px, area_bottom_px, area_bottom_px + 16, tick);
  }
  for (const double tick : y.get_ticks()) {
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#e4e4e4"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
        area_left_px, y(tick), area_right_px, area_left_px - 5, y(tick) + 4, tick);
  }
  svg += fmt::format(R"(<path d="M{0} {1}H{2}V{3}H{0}Z" fill="none" stroke="#777"/>)", area_left_px, area_top_px,
                     area_right_px, area_bottom_px);
  svg += fmt::format(R"(<text x="{}" y="{}">{}</text>)", (area_left_px + area_right_px) / 2, area_bottom_px + 36,
                     format_xml_text(figure.x.label));
  svg += fmt::format(R"svg(<text transform="translate(18 {}) rotate(-90)">{}</text>)svg",
                     (area_top_px + area_bottom_px) / 2, format_xml_text(figure.y.label));
  svg += fmt::format(R"(<text x="{}" y="18" text-anchor="start" font-weight="bold">{}</text>)", area_left_px,
                     format_xml_text(figure.title));
  svg += fmt::format(R"(<text x="{}" y="36" text-anchor="start" font-size="11">)", area_left_px - 8);
  for (const FigureSeries& series : figure.series) {
    if (!series.name.empty()) {
      svg +=
          fmt::format(R"(<tspan dx="8" fill="{}">{}</tspan>)", format_svg_colour(series), format_xml_text(series.name));
    }
  }
  return svg + "</text>\n";
}

std::string make_svg_series(const Figure& figure, const FigureSeries& series, const SvgScale& x, const SvgScale& y) {
  const bool line = series.style == SeriesStyle::line;
  std::string points;
  std::string bars;
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    const double value = series.y[index];
    if (!can_show(figure, series.x[index], value)) {
      continue;
    }
    // A marker is a stroke without length, with round ends.
    points += fmt::format("{}{:.1f} {:.1f}{}", line && !points.empty() ? 'L' : 'M', x(series.x[index]), y(value),
                          line ? "" : "h.01");
    if (const double error = series.y_error[index]; error > 0) {
      bars += fmt::format("M{:.1f} {:.1f}V{:.1f}", x(series.x[index]), y(value - error), y(value + error));
    }
  }
  return fmt::format(
      R"(<g fill="none" stroke="{}"><path d="{}" stroke-width="{}" stroke-linecap="round"/><path d="{}"/></g>)"
      "\n",
      format_svg_colour(series), points,
      line                                ? 1.3
      : series.style == SeriesStyle::dots ? 2.5
                                          : 5,
      bars);
}

}  // namespace

std::string to_svg(std::span<const Figure> figures) {
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="12" text-anchor="middle"><rect width="{0}" height="{1}" fill="#fff"/>)"
      "\n",
      std::min<std::size_t>(figures.size(), 2) * cell_width_px, (figures.size() + 1) / 2 * cell_height_px);
  for (std::size_t index = 0; index < figures.size(); ++index) {
    const Figure& figure = figures[index];
    const auto [x_range, y_range] = get_figure_ranges(figure);
    const SvgScale x{x_range, figure.x.logarithmic, area_left_px, area_right_px};
    const SvgScale y{y_range, figure.y.logarithmic, area_bottom_px, area_top_px};
    svg +=
        fmt::format(R"svg(<g transform="translate({} {})">)svg", index % 2 * cell_width_px, index / 2 * cell_height_px);
    svg += make_svg_axes(figure, x, y);
    for (const FigureSeries& series : figure.series) {
      svg += make_svg_series(figure, series, x, y);
    }
    svg += "</g>\n";
  }
  return svg + "</svg>\n";
}

}  // namespace beadtrack
