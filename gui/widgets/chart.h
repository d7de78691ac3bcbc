#pragma once

#include <qcustomplot.h>

#include "gui/widgets/theme.h"

namespace beadtrack {

/// A small plot in the palette's colours.
class Chart : public QCustomPlot {
 public:
  Chart(const QString& x_label, const QString& y_label);

  /// Its colour follows the theme.
  QCPGraph* add_line(Tone tone, double width, QCPAxis* key = nullptr, QCPAxis* value = nullptr);
  /// Call after adding axes.
  void restyle();
  void redraw() { replot(rpQueuedReplot); }

 protected:
  void changeEvent(QEvent* event) override;

 private:
  struct Line {
    QCPGraph* graph;
    Tone tone;
    double width;
  };
  std::vector<Line> lines_;
};

}  // namespace beadtrack
