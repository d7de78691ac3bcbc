#pragma once

#include <QWidget>
#include <functional>

#include "analysis/trace_view.h"

class QCPAxis;
class QCPAxisRect;
class QCustomPlot;

namespace beadtrack {

/// x, y, z and the magnet in rows, over one axis of time. Dragging pans and the wheel zooms.
class TimePlot : public QWidget {
 public:
  static constexpr std::size_t magnet_row = coordinate_count;
  using Rows = std::array<bool, coordinate_count + 1>;
  /// Receives the times that the user has panned or zoomed to.
  using Moved = std::function<void(FigureRange times_s, bool zoomed)>;

  explicit TimePlot(Moved moved, QWidget* parent = nullptr);

  /// Unless `take_times`, the plot stays where the user has put it.
  void set_view(TraceView view, bool take_times);
  /// The magnet's row shows only if there is a magnet.
  void set_rows(Rows rows);

  [[nodiscard]] const TraceView& view() const { return view_; }
  [[nodiscard]] FigureRange get_times_s() const { return times_s_; }

 protected:
  void changeEvent(QEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  struct Row {
    std::size_t kind;
    QCPAxisRect* rect;
  };

  void arrange_rows();
  void redraw();
  void move_to(FigureRange times_s, bool zoomed);
  void draw_data(QPainter& painter) const;
  void draw_gaps(QPainter& painter, const QRect& area) const;
  void draw_marks(QPainter& painter, const QRect& area) const;
  void draw_labels(QPainter& painter) const;
  void show_marks_near(const QPoint& point, const QPoint& on_screen);
  [[nodiscard]] QCPAxis& get_time_axis() const;

  QCustomPlot* plot_;
  Moved moved_;
  TraceView view_;
  FigureRange times_s_{0, 1};
  Rows requested_rows_{true, true, true, true};
  std::vector<Row> rows_;  ///< never empty
  bool has_magnet_ = false;
  double dragged_px_ = 0;
};

}  // namespace beadtrack
