#pragma once

// For this directory's sources only: it brings in QCustomPlot.

#include <qcustomplot.h>

#include "analysis/figure.h"

namespace beadtrack {

inline QColor get_series_colour(std::size_t index) {
  return QColor::fromRgb(series_colours[index % series_colours.size()]);
}

inline QColor apply_fade(QColor colour, int alpha) {
  colour.setAlpha(alpha);
  return colour;
}

inline QFont plot_font(const QWidget& widget) {
  QFont font = widget.font();
  font.setPointSizeF(0.9 * QFontInfo(font).pointSizeF());
  return font;
}

/// Gives the plot and its axes the palette and the font of `host`.
inline void style_plot(QCustomPlot& plot, const QWidget& host) {
  const QColor text = host.palette().color(QPalette::Text);
  plot.setBackground(host.palette().color(QPalette::Base));
  for (QCPAxisRect* rect : plot.axisRects()) {
    for (QCPAxis* axis : rect->axes()) {
      axis->setBasePen(QPen(apply_fade(text, 140), 0));
      axis->setTickPen(axis->basePen());
      axis->setSubTickPen(QPen(apply_fade(text, 80), 0));
      axis->setLabelColor(text);
      axis->setTickLabelColor(text);
      axis->setLabelFont(plot_font(host));
      axis->setTickLabelFont(plot_font(host));
      axis->setLabelPadding(2);
      axis->setTickLabelPadding(3);
      axis->setPadding(3);
      axis->grid()->setPen(QPen(apply_fade(text, 28), 0));
      axis->grid()->setZeroLinePen(Qt::NoPen);
    }
  }
}

/// Drawn over a plot's data by a function.
class Drawing : public QCPLayerable {
 public:
  Drawing(QCustomPlot* plot, const QString& layer, std::function<void(QPainter&)> paint)
      : QCPLayerable(plot, layer), paint_(std::move(paint)) {}

 private:
  void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
  void draw(QCPPainter* painter) override { paint_(*painter); }

  std::function<void(QPainter&)> paint_;
};

struct LegendEntry {
  QString name;
  QColor colour;
};

/// In the area's top right corner, in as many lines as it takes.
inline void draw_legend(QPainter& painter, const QWidget& host, const QRect& area,
                        const std::vector<LegendEntry>& entries) {
  painter.setFont(plot_font(host));
  const QFontMetrics metrics = painter.fontMetrics();
  const auto width_of = [&](const LegendEntry& entry) { return metrics.horizontalAdvance(entry.name) + 8; };
  int top = area.top();
  for (auto entry = entries.begin(); entry != entries.end(); top += metrics.height()) {
    auto end = entry;
    int width = 0;
    while (end != entries.end() && (end == entry || width + width_of(*end) <= area.width())) {
      width += width_of(*end++);
    }
    for (int left = area.right() - width; entry != end; left += width_of(*entry++)) {
      const QRect box(left, top, width_of(*entry), metrics.height());
      painter.fillRect(box, apply_fade(host.palette().color(QPalette::Base), 220));
      painter.setPen(entry->colour);
      painter.drawText(box, Qt::AlignCenter, entry->name);
    }
  }
}

inline void draw_message(QPainter& painter, const QWidget& host, const std::string& message) {
  if (message.empty()) {
    return;
  }
  const QString text = QString::fromStdString(message);
  constexpr int flags = static_cast<int>(Qt::AlignCenter) | Qt::TextWordWrap;
  painter.setFont(host.font());
  const QRect box = painter.boundingRect(host.rect().adjusted(70, 0, -40, -20), flags, text);
  painter.fillRect(box.adjusted(-8, -4, 8, 4), host.palette().color(QPalette::Base));
  painter.setPen(host.palette().color(QPalette::Text));
  painter.drawText(box, flags, text);
}

/// A plot that fills `host`.
inline QCustomPlot* add_plot(QWidget& host) {
  auto* plot = new QCustomPlot(&host);
  auto* layout = new QVBoxLayout(&host);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->addWidget(plot);
  plot->setMinimumSize(200, 110);
  return plot;
}

}  // namespace beadtrack
