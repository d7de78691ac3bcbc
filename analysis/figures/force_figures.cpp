#include "analysis/force_figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/figures/svg.h"
#include "analysis/force_table.h"
#include "core/error.h"

namespace beadtrack {
namespace {

bool has_heights(const Forces& forces) { return std::isfinite(forces.steps.back().height_mm); }

double get_position_of(const Forces& forces, std::size_t step) {
  return has_heights(forces) ? forces.steps[step].height_mm : static_cast<double>(step);
}

Figure make_empty_force_figure(const Forces& forces, std::string title) {
  return {
      .title = std::move(title), .x = {has_heights(forces) ? "Magnet height (mm)" : "Step"}, .y = {"Force (pN)", true}};
}

std::string get_title(const BeadForces& bead) { return fmt::format("Bead {}", bead.bead); }

/// `fill` is given a step, and the series for its measurement and for its fit.
template <class Fill>
Figure with_fitted_steps(Figure figure, const Forces& forces, const BeadForces& bead, const Fill& fill) {
  std::vector<std::size_t> fitted;
  for (std::size_t step = 0; step < bead.steps.size(); ++step) {
    if (bead.steps[step].status == ForceStatus::ok) {
      fitted.push_back(step);
    }
  }
  const std::size_t count = std::min(fitted.size(), series_colours.size());
  for (std::size_t colour = 0; colour < count; ++colour) {
    const std::size_t step = fitted[colour * (fitted.size() - 1) / std::max<std::size_t>(count - 1, 1)];
    FigureSeries measured{.name = fmt::format("{:.3g} pN", bead.steps[step].spectrum_pn.value),
                          .style = SeriesStyle::markers,
                          .colour = colour};
    FigureSeries fit{.colour = colour};
    fill(forces.steps[step], bead.steps[step], measured, fit);
    figure.series.push_back(std::move(measured));
    figure.series.push_back(std::move(fit));
  }
  return figure;
}

}  // namespace

Figure make_force_figure(const Forces& forces, const BeadForces& bead) {
  Figure figure = make_empty_force_figure(forces, get_title(bead));
  for (const char* name : {"spectrum", "Allan", "equipartition", "uncorrected"}) {
    figure.series.push_back({.name = name, .style = SeriesStyle::markers, .colour = figure.series.size()});
  }
  for (std::size_t step = 0; step < bead.steps.size(); ++step) {
    const StepForce& force = bead.steps[step];
    const std::array estimates{force.spectrum_pn, force.allan_pn, force.equipartition_pn,
                               Estimate{force.uncorrected_pn, 0}};
    for (std::size_t method = 0; method < estimates.size(); ++method) {
      figure.series[method].add(get_position_of(forces, step), estimates[method].value, estimates[method].get_error());
    }
  }
  // The spectrum's goes on top.
  std::ranges::reverse(figure.series);
  return figure;
}

Figure make_extension_figure(const Forces& forces, const BeadForces& bead) {
  FigureSeries points{.style = SeriesStyle::markers};
  FigureRange force_pn{INFINITY, 0};
  for (const StepForce& force : bead.steps) {
    points.add(force.extension_nm, force.spectrum_pn.value, force.spectrum_pn.get_error());
    force_pn = {std::fmin(force_pn.low, points.y.back()), std::fmax(force_pn.high, points.y.back())};
  }
  const auto& [contour_nm, persistence_nm] = bead.chain;
  FigureSeries chain{.colour = 1};
  if (std::isfinite(contour_nm.value)) {
    chain.name = fmt::format("L = {:.0f} ± {:.0f} nm, P = {:.1f} ± {:.1f} nm", contour_nm.value, contour_nm.get_error(),
                             persistence_nm.value, persistence_nm.get_error());
    for (int node = 1; node < 200; ++node) {
      const double stretch = 1 - std::pow(1 - node / 200.0, 2);
      const double tension_pn = compute_chain_tension(forces.chain, stretch) * forces.kt_pn_nm / persistence_nm.value;
      if (tension_pn > 0.7 * force_pn.low && tension_pn < 1.4 * force_pn.high) {
        chain.add(stretch * contour_nm.value, tension_pn);
      }
    }
  }
  return {.title = get_title(bead), .x = {"Extension (nm)"}, .y = {"Force (pN)", true}, .series = {chain, points}};
}

Figure make_spectrum_figure(const Forces& forces, const BeadForces& bead) {
  return with_fitted_steps(
      {.title = get_title(bead), .x = {"Frequency (Hz)", true}, .y = {"PSD (nm²/Hz)", true}}, forces, bead,
      [](const ForceStep& step, const StepForce& force, FigureSeries& measured, FigureSeries& fit) {
        const PowerSpectrum& spectrum = force.measured.spectrum;
        const TrapModel model = force.spectrum_fit.get_model(step.duty);
        SpectrumBand shown{.first = spectrum.bands.front().first};
        for (const SpectrumBand& band : spectrum.bands) {
          const double frequency = spectrum.get_frequency(band);
          const double expected = model.get_power(std::polar(1.0, 2 * std::numbers::pi * frequency),
                                                  static_cast<double>(spectrum.block_samples));
          fit.add(frequency / step.interval_s, 2 * step.interval_s * expected);
          // A single value scatters over decades, so the narrowest bands are shown together.
          const int width = band.last - band.first + 1;
          shown = {shown.first, band.last, shown.power + band.power * width};
          if (const int count = shown.last - shown.first + 1; count * spectrum.blocks >= 4) {
            measured.add(spectrum.get_frequency(shown) / step.interval_s, 2 * step.interval_s * shown.power / count);
            shown = {.first = band.last + 1};
          }
        }
      });
}

Figure make_allan_figure(const Forces& forces, const BeadForces& bead) {
  return with_fitted_steps(
      {.title = get_title(bead), .x = {"Averaging time (s)", true}, .y = {"Allan deviation (nm)", true}}, forces, bead,
      [](const ForceStep& step, const StepForce& force, FigureSeries& measured, FigureSeries& fit) {
        for (const AllanPoint& point : force.measured.allan) {
          measured.add(static_cast<double>(point.samples) * step.interval_s, std::sqrt(point.variance));
        }
        const TrapModel model = force.allan_fit.get_model(step.duty);
        for (std::size_t frames = 1; frames <= force.measured.allan.back().samples; frames += 1 + frames / 6) {
          fit.add(static_cast<double>(frames) * step.interval_s,
                  std::sqrt(model.compute_allan_variance(static_cast<double>(frames))));
        }
      });
}

Figure make_all_forces_figure(const Forces& forces) {
  Figure figure = make_empty_force_figure(forces, "All beads");
  FigureSeries each{.name = "each", .style = SeriesStyle::dots};
  FigureSeries middle{.name = "median", .style = SeriesStyle::markers, .colour = 1};
  for (std::size_t step = 0; step < forces.steps.size(); ++step) {
    for (const BeadForces& bead : forces.beads) {
      each.add(get_position_of(forces, step), bead.steps[step].spectrum_pn.value);
    }
    const Estimate force = compute_median_force(forces, step, &StepForce::spectrum_pn);
    middle.add(get_position_of(forces, step), force.value, force.get_error());
  }
  figure.series = {each, middle};
  return figure;
}

Figure make_all_extensions_figure(const Forces& forces) {
  FigureSeries each{.style = get_row_count(forces) > 300 ? SeriesStyle::dots : SeriesStyle::markers};
  for (const BeadForces& bead : forces.beads) {
    for (const StepForce& force : bead.steps) {
      each.add(force.extension_nm, force.spectrum_pn.value);
    }
  }
  return {.title = "All beads", .x = {"Extension (nm)"}, .y = {"Force (pN)", true}, .series = {each}};
}

void write_force_plots(const Forces& forces, const std::filesystem::path& directory, IfExists if_exists) {
  if (std::error_code error; !std::filesystem::create_directories(directory, error) && error) {
    throw Error("{}: cannot make the directory: {}", directory.string(), error.message());
  }
  const auto write = [&](const std::string& name, const std::string& text) {
    OutputFile file(directory / name, if_exists);
    file.write(text);
    file.commit();
  };
  write("all_beads.svg", to_svg(std::array{make_all_forces_figure(forces), make_all_extensions_figure(forces)}));
  for (const BeadForces& bead : forces.beads) {
    if (bead.has_force()) {
      write(fmt::format("bead_{}.svg", bead.bead),
            to_svg(std::array{make_force_figure(forces, bead), make_extension_figure(forces, bead),
                              make_spectrum_figure(forces, bead), make_allan_figure(forces, bead)}));
    }
  }
}

}  // namespace beadtrack
