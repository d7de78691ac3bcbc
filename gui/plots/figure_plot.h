#pragma once

#include <QWidget>

#include "analysis/figure.h"

class QCustomPlot;

namespace beadtrack {

class FigurePlot : public QWidget {
 public:
  explicit FigurePlot(QWidget* parent = nullptr);

  /// `message` is written across it.
  void set_figure(Figure figure, std::string message = {});
  [[nodiscard]] const Figure& make_figure() const { return figure_; }

 protected:
  void changeEvent(QEvent* event) override;

 private:
  void add_series(const FigureSeries& series);
  void fit_ranges();
  void draw_labels(QPainter& painter) const;

  QCustomPlot* plot_;
  Figure figure_;
  std::string message_;
};

}  // namespace beadtrack
