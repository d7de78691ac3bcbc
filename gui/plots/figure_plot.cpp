#include "gui/plots/figure_plot.h"

#include "gui/plots/plot_style.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_legend_entries = 16;

void set_up_axis(QCPAxis& axis, const FigureAxis& requested) {
  axis.setLabel(QString::fromStdString(requested.label));
  axis.setScaleType(requested.logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  axis.setTicker(QSharedPointer<QCPAxisTicker>(requested.logarithmic ? new QCPAxisTickerLog : new QCPAxisTicker));
  axis.setNumberFormat("gb");
  axis.setNumberPrecision(5);
}

}  // namespace

FigurePlot::FigurePlot(QWidget* parent) : QWidget(parent), plot_(add_plot(*this)) {
  plot_->axisRect()->setMinimumMargins({0, fontMetrics().height() + 2, 14, 0});
  new Drawing(plot_, "legend", [this](QPainter& painter) { draw_labels(painter); });
  connect(plot_, &QCustomPlot::afterLayout, this, [this] {
    if (figure_.equal_scales) {
      fit_ranges();
      plot_->axisRect()->update(QCPLayoutElement::upPreparation);
    }
  });
  style_plot(*plot_, *this);
}

void FigurePlot::set_figure(Figure figure, std::string message) {
  figure_ = std::move(figure);
  message_ = std::move(message);
  plot_->clearPlottables();
  set_up_axis(*plot_->xAxis, figure_.x);
  set_up_axis(*plot_->yAxis, figure_.y);
  for (const FigureSeries& series : figure_.series) {
    add_series(series);
  }
  fit_ranges();
  plot_->replot(QCustomPlot::rpQueuedRefresh);
}

void FigurePlot::add_series(const FigureSeries& series) {
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    if (can_show(figure_, series.x[index], series.y[index])) {
      order.push_back(index);
    }
  }
  std::ranges::sort(order, {}, [&](std::size_t index) { return series.x[index]; });
  const auto sorted = [&](const std::vector<double>& values) {
    QVector<double> copy(std::ssize(order));
    std::ranges::transform(order, copy.begin(), [&](std::size_t index) { return values[index]; });
    return copy;
  };
  const QColor colour = get_series_colour(series.colour);
  QCPGraph* graph = plot_->addGraph();
  graph->setData(sorted(series.x), sorted(series.y), true);
  graph->setAdaptiveSampling(false);
  graph->setPen(QPen(colour, 1));
  if (series.style == SeriesStyle::line) {
    return;
  }
  graph->setLineStyle(QCPGraph::lsNone);
  if (series.style == SeriesStyle::dots) {
    QPixmap dot(2, 2);
    dot.fill(apply_fade(colour, 170));
    graph->setScatterStyle(dot);
    graph->setAntialiasedScatters(false);
    return;
  }
  graph->setScatterStyle({QCPScatterStyle::ssDisc, 4});
  if (std::ranges::any_of(series.y_error, [](double error) { return error > 0; })) {
    auto* bars = new QCPErrorBars(plot_->xAxis, plot_->yAxis);
    bars->setDataPlottable(graph);
    bars->setData(sorted(series.y_error));
    bars->setPen(QPen(colour, 0));
    bars->setSymbolGap(0);
    bars->setWhiskerWidth(4);
  }
}

void FigurePlot::fit_ranges() {
  const auto [x, y] = get_figure_ranges(figure_);
  plot_->xAxis->setRange(x.low, x.high);
  plot_->yAxis->setRange(y.low, y.high);
  const QSize size = plot_->axisRect()->size();
  if (figure_.equal_scales && !size.isEmpty()) {
    const double per_px = std::max((x.high - x.low) / size.width(), (y.high - y.low) / size.height());
    plot_->xAxis->setRange((x.low + x.high) / 2, per_px * size.width(), Qt::AlignCenter);
    plot_->yAxis->setRange((y.low + y.high) / 2, per_px * size.height(), Qt::AlignCenter);
  }
}

void FigurePlot::draw_labels(QPainter& painter) const {
  std::vector<LegendEntry> entries;
  if (!figure_.title.empty()) {
    entries.push_back({QString::fromStdString(figure_.title), palette().color(QPalette::Text)});
  }
  for (const FigureSeries& series : figure_.series) {
    if (!series.name.empty() && entries.size() <= max_legend_entries) {
      entries.push_back({QString::fromStdString(series.name), get_series_colour(series.colour)});
    }
  }
  draw_legend(painter, *this, rect().adjusted(4, 1, -10, 0), entries);
  draw_message(painter, *this, message_);
}

void FigurePlot::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) {
    style_plot(*plot_, *this);
    plot_->replot(QCustomPlot::rpQueuedReplot);
  }
}

}  // namespace beadtrack
