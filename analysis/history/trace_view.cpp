#include "analysis/trace_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/force/fluctuations.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_view_samples = std::size_t{1} << 20U;  // over all beads
constexpr std::size_t max_scatter_dots = 8000;

/// To the units of a figure.
Coordinates get_figure_scales(const ViewRequest& request) {
  const PixelSize pixel = request.pixel.value_or(PixelSize{1, 1});
  return {pixel.x_nm, pixel.y_nm, request.units.z_known ? 1000.0 : 1.0};
}

void move_to_origin(BeadSpans& bead, const Coordinates& scales, BeadOrigins& origins) {
  for (TraceSpan& span : bead.spans) {
    if (std::isnan(span.low[0])) {
      continue;
    }
    const std::array middle{(span.low[0] + span.high[0]) / 2, (span.low[1] + span.high[1]) / 2};
    const auto& origin = origins.try_emplace(bead.bead, middle).first->second;
    for (std::size_t axis = 0; axis < origin.size(); ++axis) {
      span.low[axis] = static_cast<float>((span.low[axis] - origin[axis]) * scales[axis]);
      span.high[axis] = static_cast<float>((span.high[axis] - origin[axis]) * scales[axis]);
    }
  }
}

void add_time_curves(TraceView& view, const TraceHistory& history, std::span<const Mark> marks,
                     const ViewRequest& request, BeadOrigins& origins) {
  const int sides = request.extent == ViewExtent::fixed ? 1 : 0;
  const double length_s = view.end_s - view.start_s;
  const double start_s = view.start_s - sides * length_s;
  const double end_s = view.end_s + sides * length_s;
  for (const std::int32_t bead : request.beads) {
    view.beads.push_back(
        {bead, history.get_spans(bead, start_s, end_s, (1 + 2 * sides) * request.columns, request.drift)});
    move_to_origin(view.beads.back(), get_figure_scales(request), origins);
  }
  std::array<double, 3> free_from_s{start_s, start_s, start_s};
  for (const Mark& mark : marks) {
    double& free_s = free_from_s.at(static_cast<std::size_t>(mark.kind));
    if (mark.time_s >= free_s && mark.time_s <= end_s) {
      view.marks.push_back(mark);
      free_s = mark.time_s + length_s / request.columns;
    }
  }
}

void add_scatter(FigureSeries& series, const TraceSamples& samples, const Coordinates& scales, std::size_t max_dots) {
  const std::size_t count = samples.values[0].size();
  std::array<double, 2> sum{};
  for (std::size_t index = 0; index < count; index += 1 + count / max_dots) {
    if (std::isfinite(samples.values[0][index] + samples.values[1][index])) {
      series.add(samples.values[0][index] * scales[0], samples.values[1][index] * scales[1]);
      sum = {sum[0] + series.x.back(), sum[1] + series.y.back()};
    }
  }
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    series.x[index] -= sum[0] / static_cast<double>(series.x.size());
    series.y[index] -= sum[1] / static_cast<double>(series.x.size());
  }
  series.style = SeriesStyle::dots;
}

Figure make_labelled_figure(const TraceView& view, const ViewRequest& request) {
  const std::string_view name = coordinate_names.at(request.axis);
  const std::string unit = request.axis == 2 && request.units.z_known ? "nm" : view.units.at(request.axis);
  if (request.kind == ViewKind::scatter) {
    return {
        .x = {fmt::format("x ({})", view.units[0])}, .y = {fmt::format("y ({})", view.units[1])}, .equal_scales = true};
  }
  if (request.kind == ViewKind::allan) {
    return {.x = {fmt::format("Averaging time ({})", view.time_unit), true},
            .y = {fmt::format("Allan dev. of {} ({})", name, unit), true}};
  }
  const std::string per_time = view.in_seconds ? "Hz" : "1/" + view.time_unit;
  return {.x = {fmt::format("Frequency ({})", per_time), true},
          .y = {fmt::format("PSD of {} ({}²{})", name, unit, view.in_seconds ? "/Hz" : " " + view.time_unit), true}};
}

void add_figure(TraceView& view, const TraceHistory& history, const ViewRequest& request) {
  view.figure = make_labelled_figure(view, request);
  const double scale = get_figure_scales(request).at(request.axis);
  FigureRange used_s{INFINITY, -INFINITY};
  const auto samples_from = [&](std::int32_t bead, double start_s) {
    return history.get_samples(bead, start_s, view.end_s, max_view_samples / request.beads.size(), request.drift);
  };
  // Some beads may be kept for longer than others, and all are to show the same times.
  double start_s = view.start_s;
  for (const std::int32_t bead : request.beads) {
    start_s = request.beads.size() > 1 ? std::fmax(start_s, samples_from(bead, start_s).start_s) : start_s;
  }
  for (const std::int32_t bead : request.beads) {
    const TraceSamples samples = samples_from(bead, start_s);
    const double interval_s = samples.interval_s;
    FigureSeries series{.name = fmt::format("Bead {}", bead), .colour = view.figure.series.size()};
    if (request.kind == ViewKind::scatter) {
      add_scatter(series, samples, get_figure_scales(request), max_scatter_dots / request.beads.size());
    } else if (request.kind == ViewKind::allan) {
      for (const AllanPoint& point : compute_allan_variance(samples.values.at(request.axis), 3)) {
        series.add(static_cast<double>(point.samples) * interval_s, std::sqrt(point.variance) * scale);
      }
    } else {
      const PowerSpectrum spectrum = compute_power_spectrum(samples.values.at(request.axis), Taper::hann);
      for (const SpectrumBand& band : spectrum.bands) {
        series.add(spectrum.get_frequency(band) / interval_s, 2 * interval_s * band.power * scale * scale);
      }
    }
    if (!series.x.empty()) {
      used_s = {std::min(used_s.low, samples.start_s), std::max(used_s.high, samples.end_s)};
    }
    view.figure.series.push_back(std::move(series));
  }
  if (used_s.low > used_s.high) {
    view.message = "Too few frames. Show a longer or a later stretch under Time, or choose another axis.";
  } else {
    view.figure.title =
        fmt::format("{1:.{0}f} to {2:.{0}f} {3}", view.in_seconds ? 1 : 0, used_s.low, used_s.high, view.time_unit);
  }
}

}  // namespace

TraceView make_view(const TraceHistory& history, std::span<const Mark> marks, const ViewRequest& request,
                    BeadOrigins& origins) {
  TraceView view{.kind = request.kind,
                 .in_seconds = history.has_times() && request.units.time_known,
                 .has_drift = history.has_drift(),
                 .first_s = history.get_first_s(),
                 .last_s = history.get_last_s(),
                 .start_s = request.start_s,
                 .end_s = request.end_s};
  const std::string unknown = "a.u.";
  view.units[0] = view.units[1] = request.pixel ? "nm" : request.units.xy_known ? "px" : unknown;
  view.units[2] = request.units.z_known ? "µm" : unknown;
  view.time_unit = view.in_seconds ? "s" : history.has_times() ? unknown : "frames";
  if (request.extent == ViewExtent::latest) {
    const double length_s = request.end_s - request.start_s;
    view.start_s = std::max(view.first_s, view.last_s - length_s);
    view.end_s = view.start_s + length_s;
  } else if (request.extent == ViewExtent::all) {
    view.start_s = view.first_s;
    view.end_s = view.last_s > view.first_s ? view.last_s : view.first_s + 1;
  }
  if (request.kind == ViewKind::time) {
    add_time_curves(view, history, marks, request, origins);
  } else {
    add_figure(view, history, request);
  }
  if (history.empty() || request.beads.empty()) {
    view.message = "No beads are being tracked.";
  }
  return view;
}

}  // namespace beadtrack
