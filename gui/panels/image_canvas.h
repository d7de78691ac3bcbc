#pragma once

#include <QImage>

#include "gui/ui_context.h"

namespace beadtrack {

/// The frame with the beads' regions, and the mouse's work on them.
class ImageCanvas : public QWidget {
 public:
  explicit ImageCanvas(UiContext& ui);

  /// Takes the UI context's view and selection, and redraws if anything has changed.
  void show_view(ValueRange contrast);
  /// Until the user zooms or pans, the whole frame stays in view.
  void fit();
  /// Screen pixels per pixel of the frame.
  [[nodiscard]] double zoom() const { return zoom_; }
  void set_zoom(double zoom) { zoom_about(QRectF(rect()).center(), zoom); }

  [[nodiscard]] QPointF to_screen(PointPx position) const;
  [[nodiscard]] PointPx to_frame(QPointF point) const;
  /// The pixel under the mouse, if there is one.
  [[nodiscard]] std::optional<QPoint> get_pointed_pixel() const;

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  enum class Drag : std::uint8_t { none, undecided, pan, band, regions };

  [[nodiscard]] ImageFormat format() const;
  [[nodiscard]] bool is_in_frame(PointPx position) const;
  [[nodiscard]] double get_fitting_zoom() const;
  [[nodiscard]] QRectF get_region_of(const Bead& bead) const;
  [[nodiscard]] const BeadRow* get_bead_at(QPointF point) const;
  void zoom_about(QPointF point, double zoom);
  void inspect_at(PointPx centre);
  void reveal_selection();
  void begin_drag(const QMouseEvent& event);
  void click(const QMouseEvent& event);
  void show_menu(const QMouseEvent& event);

  void draw_frame(QPainter& painter);
  void draw_regions(QPainter& painter) const;
  void draw_legend(QPainter& painter) const;
  void draw_scale(QPainter& painter) const;

  UiContext& ui_;
  std::shared_ptr<const View> view_;
  BeadIds selection_;
  ValueRange contrast_;
  ImageFormat fitted_format_;
  bool fitted_ = true;
  double zoom_ = 1;
  PointPx centre_;
  QImage image_;

  Drag drag_ = Drag::none;
  QPointF pressed_at_;
  QPointF mouse_at_;
};

}  // namespace beadtrack
