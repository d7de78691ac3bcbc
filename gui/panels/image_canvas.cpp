#include "gui/panels/image_canvas.h"

#include <QApplication>
#include <QMenu>
#include <QMouseEvent>
#include <QPainter>

#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr double max_zoom = 40;
constexpr double zoom_per_wheel_step = 1.25;
/// Regions smaller than this on the screen have no labels, and a drag that starts on one selects.
constexpr double min_labelled_region_px = 34;
constexpr QRgb canvas_colour = 0xFF101216;
constexpr double warning_saturated_fraction = 1e-4;

/// Text on a dark pill, with a dot of `colour` before it. Returns its width.
double draw_chip(QPainter& painter, QPointF corner, const QString& text, const QColor& colour) {
  const double height = painter.fontMetrics().height() + 4;
  const QRectF chip(corner, QSizeF(painter.fontMetrics().horizontalAdvance(text) + height + 6, height));
  painter.setPen(Qt::NoPen);
  painter.setBrush(QColor(16, 18, 22, 210));
  painter.drawRoundedRect(chip, height / 2, height / 2);
  painter.setBrush(colour);
  painter.drawEllipse(corner + QPointF(height / 2, height / 2), 4, 4);
  painter.setPen(Qt::white);
  painter.drawText(chip.adjusted(height - 1, 0, 0, 0), Qt::AlignVCenter, text);
  return chip.width();
}

QColor get_region_colour(const BeadRow& bead) {
  return bead.reference && bead.status == Status::ok ? get_reference_colour(Theme::dark)
                                                     : get_colour(bead.status, Theme::dark);
}

}  // namespace

ImageCanvas::ImageCanvas(UiContext& ui) : ui_(ui), view_(ui.view) {
  setObjectName("canvas");
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMouseTracking(true);
  setFocusPolicy(Qt::ClickFocus);
  setContextMenuPolicy(Qt::PreventContextMenu);
  setCursor(Qt::CrossCursor);
  setMinimumSize(200, 140);
}

void ImageCanvas::show_view(ValueRange contrast) {
  if (view_ == ui_.view && selection_ == ui_.get_selection() && contrast_ == contrast && view_->image) {
    return;
  }
  view_ = ui_.view;
  contrast_ = contrast;
  if (view_->image && std::exchange(fitted_format_, format()) != format()) {
    fit();
  }
  if (std::exchange(selection_, ui_.get_selection()) != ui_.get_selection()) {
    reveal_selection();
  }
  update();
}

void ImageCanvas::fit() {
  zoom_ = get_fitting_zoom();
  inspect_at({(format().width - 1) / 2.0, (format().height - 1) / 2.0});
  fitted_ = true;
}

QPointF ImageCanvas::to_screen(PointPx position) const {
  return QRectF(rect()).center() + zoom_ * QPointF(position.x - centre_.x, position.y - centre_.y);
}

PointPx ImageCanvas::to_frame(QPointF point) const {
  const QPointF step = (point - QRectF(rect()).center()) / zoom_;
  return centre_ + PointPx{step.x(), step.y()};
}

std::optional<QPoint> ImageCanvas::get_pointed_pixel() const {
  const PointPx position = to_frame(mouse_at_);
  return underMouse() && is_in_frame(position) ? std::optional(QPointF(position.x, position.y).toPoint())
                                               : std::nullopt;
}

ImageFormat ImageCanvas::format() const { return view_->image ? view_->image->format() : fitted_format_; }

bool ImageCanvas::is_in_frame(PointPx position) const {
  return view_->image && position.x >= 0 && position.y >= 0 && position.x <= format().width - 1 &&
         position.y <= format().height - 1;
}

double ImageCanvas::get_fitting_zoom() const {
  return std::min(
      {1.0 * width() / std::max(format().width, 1), 1.0 * height() / std::max(format().height, 1), max_zoom});
}

QRectF ImageCanvas::get_region_of(const Bead& bead) const {
  const QPointF half = QPointF(0.5, 0.5) * view_->roi_px * zoom_;
  const QPointF centre = to_screen({bead.x_px, bead.y_px});
  return {centre - half, centre + half};
}

const BeadRow* ImageCanvas::get_bead_at(QPointF point) const {
  const PointPx position = to_frame(point);
  const auto nearest = std::ranges::min_element(view_->beads, {}, [&](const Bead& bead) {
    return (position - PointPx{bead.x_px, bead.y_px}).get_squared_length();
  });
  return nearest != view_->beads.end() && get_region_of(*nearest).contains(point) ? &*nearest : nullptr;
}

void ImageCanvas::zoom_about(QPointF point, double zoom) {
  const PointPx anchor = to_frame(point);
  zoom_ = std::clamp(zoom, std::min(get_fitting_zoom() / 2, 1.0), max_zoom);
  inspect_at(centre_ + anchor - to_frame(point));
}

void ImageCanvas::inspect_at(PointPx centre) {
  fitted_ = false;
  centre_ = {std::clamp<double>(centre.x, 0, format().width), std::clamp<double>(centre.y, 0, format().height)};
  const PointPx first = to_frame({0, 0});
  const PointPx last = to_frame(QRectF(rect()).bottomRight());
  const QRect visible = QRectF(QPointF(first.x + 0.5, first.y + 0.5), QPointF(last.x + 0.5, last.y + 0.5)).toRect() &
                        QRect(0, 0, format().width, format().height);
  ui_.visible_crop = {visible.left(), visible.top(), visible.width(), visible.height()};
  update();
}

void ImageCanvas::reveal_selection() {
  const BeadRow* bead = selection_.size() == 1 ? view_->get_bead(selection_.front()) : nullptr;
  if (bead != nullptr && !get_region_of(*bead).intersects(rect())) {
    inspect_at({bead->x_px, bead->y_px});
  }
}

void ImageCanvas::resizeEvent(QResizeEvent* /*event*/) {
  if (fitted_) {
    fit();
  } else {
    inspect_at(centre_);
  }
}

void ImageCanvas::wheelEvent(QWheelEvent* event) {
  zoom_about(event->position(), zoom_ * std::pow(zoom_per_wheel_step, event->angleDelta().y() / 120.0));
}

void ImageCanvas::mousePressEvent(QMouseEvent* event) {
  pressed_at_ = mouse_at_ = event->position();
  drag_ = Drag::undecided;
}

void ImageCanvas::mouseMoveEvent(QMouseEvent* event) {
  if (drag_ == Drag::undecided) {
    if ((event->position() - pressed_at_).manhattanLength() < QApplication::startDragDistance() / 2.0) {
      return;
    }
    begin_drag(*event);
  }
  const QPointF before = std::exchange(mouse_at_, event->position());
  if (drag_ == Drag::pan) {
    inspect_at(centre_ + to_frame(before) - to_frame(mouse_at_));
  } else if (drag_ != Drag::none) {
    update();
  } else {
    setCursor(get_bead_at(mouse_at_) != nullptr ? Qt::ArrowCursor : Qt::CrossCursor);
  }
}

void ImageCanvas::begin_drag(const QMouseEvent& event) {
  const BeadRow* bead = event.modifiers() == Qt::NoModifier ? get_bead_at(pressed_at_) : nullptr;
  if (!event.buttons().testFlag(Qt::LeftButton)) {
    drag_ = Drag::pan;
    setCursor(Qt::ClosedHandCursor);
  } else if (bead != nullptr && (ui_.is_selected(bead->id) || view_->roi_px * zoom_ >= min_labelled_region_px)) {
    drag_ = Drag::regions;
    if (!ui_.is_selected(bead->id)) {
      ui_.select({bead->id});
    }
  } else {
    drag_ = Drag::band;
  }
}

void ImageCanvas::mouseReleaseEvent(QMouseEvent* event) {
  const Drag drag = std::exchange(drag_, Drag::none);
  if (drag == Drag::undecided) {
    click(*event);
  } else if (drag == Drag::regions) {
    move_beads(ui_.controller, ui_.get_selection(), to_frame(event->position()) - to_frame(pressed_at_));
  } else if (drag == Drag::band) {
    const QRectF band = QRectF(pressed_at_, event->position()).normalized();
    const bool adding = event->modifiers().testFlag(Qt::ControlModifier);
    ui_.select_if([&](const BeadRow& bead) {
      return band.contains(get_region_of(bead).center()) || (adding && ui_.is_selected(bead.id));
    });
  }
  setCursor(Qt::CrossCursor);
  update();
}

void ImageCanvas::click(const QMouseEvent& event) {
  const BeadRow* hit = get_bead_at(event.position());
  const bool plain = event.modifiers() == Qt::NoModifier;
  if (event.button() == Qt::RightButton) {
    if (hit != nullptr && !ui_.is_selected(hit->id)) {
      ui_.select({hit->id});
    }
    show_menu(event);
  } else if (event.button() == Qt::LeftButton && hit != nullptr) {
    ui_.select_if([&](const BeadRow& bead) { return (bead.id == hit->id) != (!plain && ui_.is_selected(bead.id)); });
  } else if (event.button() == Qt::LeftButton && plain) {
    ui_.select({});
    if (is_in_frame(to_frame(event.position()))) {
      add_bead_at(ui_.controller, to_frame(event.position()));
    }
  }
}

void ImageCanvas::show_menu(const QMouseEvent& event) {
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  const PointPx position = to_frame(event.position());
  menu->addAction("Add a bead here", this, [this, position] { add_bead_at(ui_.controller, position); })
      ->setEnabled(is_in_frame(position));
  menu->addSeparator();
  menu->addActions(ui_.commands.on_selection);
  menu->popup(event.globalPosition().toPoint());
}

void ImageCanvas::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  if (!view_->image || !(ui_.state.open || ui_.state.commands_waiting)) {
    painter.fillRect(rect(), QColor(canvas_colour));
    painter.setPen(get_colour(Tone::muted, Theme::dark));
    painter.drawText(rect(), Qt::AlignCenter,
                     ui_.state.open || ui_.state.commands_waiting ? "Waiting for the camera…"
                                                                  : "No camera. Connect one under Setup.");
    return;
  }
  draw_frame(painter);
  draw_regions(painter);
  if (drag_ == Drag::band) {
    painter.setPen(Qt::white);
    painter.setBrush(QColor(98, 174, 255, 60));
    painter.drawRect(QRectF(pressed_at_, mouse_at_).normalized());
  }
  painter.setRenderHint(QPainter::Antialiasing);
  draw_legend(painter);
  draw_scale(painter);
}

void ImageCanvas::draw_frame(QPainter& painter) {
  const double density = devicePixelRatioF();
  if (const QSize pixels = size() * density; image_.size() != pixels) {
    image_ = QImage(pixels, QImage::Format_RGB32);
  }
  image_.setDevicePixelRatio(density);
  const PointPx corner = to_frame({0, 0});
  render_frame(view_->image->view(), view_->get_shown_calibration(),
               {.range = contrast_, .saturation_level = view_->histogram.saturation_level, .outside = canvas_colour},
               {corner.x, corner.y, zoom_ * density, image_.width(), image_.height()},
               reinterpret_cast<std::uint32_t*>(image_.bits()));
  painter.drawImage(0, 0, image_);
}

void ImageCanvas::draw_regions(QPainter& painter) const {
  const bool has_margin = view_->roi_px * zoom_ >= min_labelled_region_px;
  QFont small = font();
  small.setPointSizeF(small.pointSizeF() * 0.85);
  small.setBold(true);
  painter.setFont(small);
  const QFontMetrics metrics(small);
  const auto outline = [&](const QRect& box, int thickness, const QColor& colour) {
    painter.fillRect(box.left(), box.top(), box.width(), thickness, colour);
    painter.fillRect(box.left(), box.bottom() + 1 - thickness, box.width(), thickness, colour);
    painter.fillRect(box.left(), box.top(), thickness, box.height(), colour);
    painter.fillRect(box.right() + 1 - thickness, box.top(), thickness, box.height(), colour);
  };
  for (const BeadRow& bead : view_->beads) {
    const bool selected = ui_.is_selected(bead.id);
    const QPointF dragged = selected && drag_ == Drag::regions ? mouse_at_ - pressed_at_ : QPointF();
    const QRect box(get_region_of(bead).translated(dragged).topLeft().toPoint(), get_region_of(bead).size().toSize());
    if (!box.intersects(rect())) {
      continue;
    }
    const QColor colour = get_region_colour(bead);
    outline(box.adjusted(-1, -1, 1, 1), has_margin ? 4 : 2, QColor(canvas_colour));
    outline(box, has_margin ? 2 : 1, colour);
    if (selected) {
      outline(box.adjusted(-3, -3, 3, 3), 3, Qt::white);
    }
    if (has_margin) {
      const QString label = QString::number(bead.id) + (bead.reference ? " ref" : "");
      const QRect tag(box.topLeft(), QSize(metrics.horizontalAdvance(label) + 6, metrics.height()));
      painter.fillRect(tag, colour);
      painter.setPen(QColor(canvas_colour));
      painter.drawText(tag.left() + 3, tag.top() + metrics.ascent(), label);
    }
  }
  painter.setFont(font());
}

void ImageCanvas::draw_legend(QPainter& painter) const {
  std::array<int, status_names.size()> counts{};
  int references = 0;
  for (const BeadRow& bead : view_->beads) {
    ++(bead.reference && bead.status == Status::ok ? references : counts.at(static_cast<std::size_t>(bead.status)));
  }
  QPointF corner(6, height() - fontMetrics().height() - 10);
  const auto add = [&](int count, const QString& name, const QColor& colour) {
    if (count > 0) {
      corner.rx() += draw_chip(painter, corner, QString("%1 %2").arg(count).arg(name), colour) + 4;
    }
  };
  add(references, "ref", get_reference_colour(Theme::dark));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    add(counts.at(i), format_status_text(static_cast<Status>(i)), get_colour(static_cast<Status>(i), Theme::dark));
  }
  if (const double fraction = view_->histogram.saturated_fraction; fraction > warning_saturated_fraction) {
    draw_chip(painter, {6, 6},
              QString("%1% of the pixels are saturated: lower the exposure, the gain or the light")
                  .arg(100 * fraction, 0, 'f', fraction < 0.01 ? 2 : 0),
              QColor(Shading{}.saturated));
  }
}

void ImageCanvas::draw_scale(QPainter& painter) const {
  if (!ui_.state.get_nm_per_px()) {
    return;
  }
  const double um_per_screen_px = *ui_.state.get_nm_per_px() / 1000 / zoom_;
  const double longest_um = 90 * um_per_screen_px;
  const double decade_um = std::pow(10, std::floor(std::log10(longest_um)));
  const double length_um = decade_um * (longest_um >= 5 * decade_um ? 5 : longest_um >= 2 * decade_um ? 2 : 1);
  const QString text = QString("%1 µm").arg(length_um);
  const double bar = length_um / um_per_screen_px;
  const double chip_width = bar + fontMetrics().horizontalAdvance(text) + 22;
  const QRectF chip(width() - chip_width - 6, height() - fontMetrics().height() - 10, chip_width,
                    fontMetrics().height() + 4);
  painter.setPen(Qt::NoPen);
  painter.setBrush(QColor(16, 18, 22, 210));
  painter.drawRoundedRect(chip, chip.height() / 2, chip.height() / 2);
  painter.fillRect(QRectF(chip.left() + 8, chip.center().y() - 1.5, bar, 3), Qt::white);
  painter.setPen(Qt::white);
  painter.drawText(chip.adjusted(0, 0, -8, 0), Qt::AlignRight | Qt::AlignVCenter, text);
}

}  // namespace beadtrack
