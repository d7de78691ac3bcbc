#include "gui/widgets/chart.h"

#include "gui/plots/plot_style.h"

namespace beadtrack {

Chart::Chart(const QString& x_label, const QString& y_label) {
  xAxis->setLabel(x_label);
  yAxis->setLabel(y_label);
  axisRect()->setMinimumMargins({4, 8, 8, 4});
  setMinimumSize(160, 110);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  restyle();
}

QCPGraph* Chart::add_line(Tone tone, double width, QCPAxis* key, QCPAxis* value) {
  lines_.push_back({addGraph(key, value), tone, width});
  restyle();
  return lines_.back().graph;
}

void Chart::restyle() {
  const Theme theme = get_theme(palette());
  style_plot(*this, *this);
  for (QCPAxisRect* area : axisRects()) {
    for (QCPAxis* axis : area->axes()) {
      axis->setSubTicks(false);
      axis->ticker()->setTickCount(4);
    }
  }
  legend->setFont(plot_font(*this));
  legend->setTextColor(palette().color(QPalette::Text));
  legend->setBrush(Qt::NoBrush);
  legend->setBorderPen(Qt::NoPen);
  legend->setIconSize(16, 8);
  legend->setRowSpacing(-2);
  legend->setMargins({0, 0, 0, 0});
  axisRect()->insetLayout()->setMargins({2, 0, 2, 0});
  for (const Line& line : lines_) {
    line.graph->setPen(QPen(get_colour(line.tone, theme), line.width));
  }
  redraw();
}

void Chart::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) {
    restyle();
  }
  QCustomPlot::changeEvent(event);
}

}  // namespace beadtrack
