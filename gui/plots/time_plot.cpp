#include "gui/plots/time_plot.h"

#include "gui/plots/plot_style.h"

namespace beadtrack {
namespace {

constexpr double shortest_view_s = 1e-3;
constexpr double longest_view_s = 1e9;

/// "12.5 s" for the first ten minutes, and "1:02:30" beyond.
class ClockTicker : public QCPAxisTickerTime {
 public:
  explicit ClockTicker(const TraceView& view) : view_(view) { setTimeFormat("%h:%m:%s.%z"); }

 private:
  double getTickStep(const QCPRange& range) override {
    clock_ = view_.in_seconds && range.upper > 600 && range.lower >= -range.size() && range.upper < 1e7;
    step_s_ = clock_ ? QCPAxisTickerTime::getTickStep(range) : cleanMantissa(range.size() / tickCount());
    return step_s_;
  }
  QString getTickLabel(double tick, const QLocale& locale, QChar format, int precision) override {
    if (!clock_) {
      return QString("%1 %2").arg(tick, 0, 'g', 13).arg(QString::fromStdString(view_.time_unit));
    }
    const QString label = QCPAxisTickerTime::getTickLabel(tick, locale, format, precision);
    return step_s_ == std::floor(step_s_) ? label.chopped(4) : label;
  }

  const TraceView& view_;
  bool clock_ = false;
  double step_s_ = 1;
};

/// Ticks that fit a row of any height, and stay off its neighbours'.
class RowTicker : public QCPAxisTicker {
 public:
  explicit RowTicker(const QCPAxisRect& rect) : rect_(rect) {}

 private:
  double getTickStep(const QCPRange& range) override {
    return round_step(range.size() / std::clamp(rect_.height() / 16.0, 7.0, 9.0));
  }
  QVector<double> createTickVector(double step, const QCPRange& range) override {
    QVector<double> ticks = QCPAxisTicker::createTickVector(step, range);
    const double margin = range.size() * 3 / std::max(rect_.height(), 30);
    ticks.removeIf([&](double tick) { return tick < range.lower + margin || tick > range.upper - margin; });
    // A low row has space for two, which is the minimum that gives a scale.
    const bool crowded = ticks.size() > 2 && step / range.size() * rect_.height() < 15;
    return crowded ? QVector<double>{ticks.front(), ticks.back()} : ticks;
  }

  const QCPAxisRect& rect_;
};

using Extremes = std::pair<float, float>;
using Quantity = std::function<Extremes(const TraceSpan&)>;

Quantity get_position_along(std::size_t axis) {
  return [axis](const TraceSpan& span) { return Extremes{span.low[axis], span.high[axis]}; };
}
Extremes get_magnet_height(const TraceSpan& span) { return {span.magnet_height_mm, span.magnet_height_mm}; }
Extremes get_magnet_turns(const TraceSpan& span) { return {span.magnet_turns, span.magnet_turns}; }

/// Those within the times, and one more on each side.
std::span<const TraceSpan> get_spans_within(const BeadSpans& bead, FigureRange times_s) {
  const auto first = std::ranges::lower_bound(bead.spans, times_s.low, {}, &TraceSpan::end_s);
  const auto end = std::ranges::upper_bound(bead.spans, times_s.high, {}, &TraceSpan::start_s);
  return {first == bead.spans.begin() ? first : first - 1, end == bead.spans.end() ? end : end + 1};
}

/// Returns whether there is any value.
bool fit_axis(QCPAxis& axis, std::span<const BeadSpans> beads, FigureRange times_s, const Quantity& quantity,
              double min_size) {
  float low = INFINITY;
  float high = -INFINITY;
  for (const BeadSpans& bead : beads) {
    for (const TraceSpan& span : get_spans_within(bead, times_s)) {
      const auto [span_low, span_high] = quantity(span);
      low = span_low < low ? span_low : low;
      high = span_high > high ? span_high : high;
    }
  }
  if (low > high) {
    return false;
  }
  // An axis that still fits stays, so that live traces do not jitter.
  const double size = std::max<double>(high - low, min_size);
  if (const QCPRange now = axis.range(); low < now.lower || high > now.upper || now.size() > 1.6 * size) {
    axis.setRange((static_cast<double>(low) + high) / 2, 1.25 * size, Qt::AlignCenter);
  }
  return true;
}

/// A bar for each span, stretched to meet the one before; single frames that lie apart are joined by lines.
void draw_curve(QPainter& painter, const QCPAxis& time, const QCPAxis& value, std::span<const TraceSpan> spans,
                const Quantity& quantity, const QColor& colour) {
  painter.setPen(QPen(colour, 0));
  const double thinnest = 1 / painter.device()->devicePixelRatioF();
  const auto to_x = [&](double time_s) { return std::clamp(time.coordToPixel(time_s), -1e5, 1e5); };
  std::optional<QRectF> last;
  for (const TraceSpan& span : spans) {
    const auto [low, high] = quantity(span);
    if (std::isnan(low)) {
      last.reset();
      continue;
    }
    const QRectF box(QPointF(to_x(span.start_s), value.coordToPixel(high)),
                     QPointF(to_x(span.end_s), value.coordToPixel(low)));
    QRectF bar = box;
    if (last && box.left() - last->right() > 1.5) {
      painter.drawLine(QPointF(last->right(), last->center().y()), QPointF(box.left(), box.center().y()));
    } else if (last) {
      bar.setCoords(last->right(), std::min(box.top(), last->bottom()), box.right(),
                    std::max(box.bottom(), last->top()));
    }
    painter.fillRect(QRectF(bar.topLeft(), bar.size().expandedTo({thinnest, thinnest})), colour);
    last = box;
  }
}

}  // namespace

TimePlot::TimePlot(Moved moved, QWidget* parent) : QWidget(parent), plot_(add_plot(*this)), moved_(std::move(moved)) {
  plot_->installEventFilter(this);
  plot_->setCursor(Qt::OpenHandCursor);
  plot_->plotLayout()->setRowSpacing(4);
  new Drawing(plot_, "main", [this](QPainter& painter) { draw_data(painter); });
  new Drawing(plot_, "legend", [this](QPainter& painter) { draw_labels(painter); });
  arrange_rows();
}

void TimePlot::set_view(TraceView view, bool take_times) {
  view_ = std::move(view);
  if (take_times) {
    times_s_ = {view_.start_s, view_.end_s};
  }
  if (!view_.beads.empty() && !view_.beads.front().spans.empty()) {
    const bool has_magnet = std::ranges::any_of(view_.beads.front().spans, [](const TraceSpan& span) {
      return std::isfinite(span.magnet_height_mm) || std::isfinite(span.magnet_turns);
    });
    if (std::exchange(has_magnet_, has_magnet) != has_magnet) {
      arrange_rows();
    }
  }
  redraw();
}

void TimePlot::set_rows(Rows rows) {
  requested_rows_ = rows;
  arrange_rows();
  redraw();
}

void TimePlot::arrange_rows() {
  Rows shown = requested_rows_;
  shown[magnet_row] &= has_magnet_;
  shown[2] |= shown == Rows{};
  QCPLayoutGrid& layout = *plot_->plotLayout();
  layout.clear();
  delete plot_->findChild<QCPMarginGroup*>();
  rows_.clear();
  auto* margins = new QCPMarginGroup(plot_);
  const QFontMetrics metrics(plot_font(*this));
  for (std::size_t kind = 0; kind < shown.size(); ++kind) {
    if (!shown[kind]) {
      continue;
    }
    auto* rect = new QCPAxisRect(plot_);
    layout.addElement(static_cast<int>(rows_.size()), 0, rect);
    rect->setMinimumSize(50, 10);
    rect->setMarginGroup(QCP::msLeft | QCP::msRight, margins);
    // The top margin holds the marks' texts.
    rect->setMinimumMargins({5 * metrics.height(), rows_.empty() ? metrics.height() + 2 : 0, 20, 0});
    for (QCPAxis* axis : rect->axes()) {
      axis->setLayer("axes");
      axis->grid()->setLayer("grid");
      axis->setSubTicks(false);
      axis->setTickLength(3);
      axis->setTicker(QSharedPointer<RowTicker>::create(*rect));
    }
    rect->axis(QCPAxis::atBottom)->setTicker(QSharedPointer<ClockTicker>::create(view_));
    rect->axis(QCPAxis::atBottom)->setTickLabels(false);
    rows_.push_back({kind, rect});
  }
  get_time_axis().setTickLabels(true);
  style_plot(*plot_, *this);
}

QCPAxis& TimePlot::get_time_axis() const { return *rows_.back().rect->axis(QCPAxis::atBottom); }

void TimePlot::redraw() {
  // The rows' own heights are to be equal, whatever their margins take.
  const int text_px = QFontMetrics(plot_font(*this)).height() + 4;
  const double row_px = std::max(10.0, (plot_->height() - 2.0 * text_px) / static_cast<double>(rows_.size()));
  for (int row = 0; const auto& [kind, rect] : rows_) {
    const int margins = (rect == rows_.front().rect ? 1 : 0) + (rect == rows_.back().rect ? 1 : 0);
    plot_->plotLayout()->setRowStretchFactor(row++, row_px + margins * text_px);
    rect->axis(QCPAxis::atBottom)->setRange(times_s_.low, times_s_.high);
    QCPAxis& left = *rect->axis(QCPAxis::atLeft);
    if (kind == magnet_row) {
      QCPAxis& right = *rect->axis(QCPAxis::atRight);
      const auto first = std::span(view_.beads).first(std::min<std::size_t>(view_.beads.size(), 1));
      left.setLabel("magnet\n(mm)");
      left.setTickLabels(fit_axis(left, first, times_s_, get_magnet_height, 1));
      right.setVisible(fit_axis(right, first, times_s_, get_magnet_turns, 2));
      right.setLabel("turns");
      right.setLabelColor(palette().color(QPalette::Link));
      right.setTickLabelColor(right.labelColor());
    } else {
      left.setLabel(
          QString("%1\n(%2)").arg(QChar(coordinate_names[kind][0]), QString::fromStdString(view_.units[kind])));
      left.setTickLabels(fit_axis(left, view_.beads, times_s_, get_position_along(kind), 0.004));
    }
  }
  plot_->replot(QCustomPlot::rpQueuedRefresh);
}

void TimePlot::draw_data(QPainter& painter) const {
  for (const auto& [kind, rect] : rows_) {
    painter.setClipRect(rect->rect());
    draw_gaps(painter, rect->rect());
    const QCPAxis& left = *rect->axis(QCPAxis::atLeft);
    // The first bead goes on top.
    for (std::size_t index = view_.beads.size(); index-- > 0;) {
      const std::span<const TraceSpan> spans = get_spans_within(view_.beads[index], times_s_);
      if (kind != magnet_row) {
        draw_curve(painter, get_time_axis(), left, spans, get_position_along(kind), get_series_colour(index));
      } else if (index == 0) {
        const QCPAxis& right = *rect->axis(QCPAxis::atRight);
        draw_curve(painter, get_time_axis(), right, spans, get_magnet_turns, right.labelColor());
        draw_curve(painter, get_time_axis(), left, spans, get_magnet_height, left.labelColor());
      }
    }
    draw_marks(painter, rect->rect());
  }
}

void TimePlot::draw_gaps(QPainter& painter, const QRect& area) const {
  const auto column_of = [&](double time_s) {
    return static_cast<int>(std::clamp<double>(get_time_axis().coordToPixel(time_s) - area.left(), -1, area.width()));
  };
  std::vector<bool> in_gap(area.width() + 3);
  for (const BeadSpans& bead : view_.beads) {
    const std::span<const TraceSpan> spans = get_spans_within(bead, times_s_);
    for (std::size_t index = 0; index < spans.size(); ++index) {
      if (spans[index].has_gap) {
        const int first = column_of(spans[index - (index > 0 ? 1 : 0)].end_s);
        const int last = column_of(spans[std::min(index + 1, spans.size() - 1)].start_s);
        std::fill(in_gap.begin() + 1 + std::min(first, column_of(spans[index].start_s)),
                  in_gap.begin() + 2 + std::max(last, column_of(spans[index].end_s)), true);
      }
    }
  }
  const QColor red(0xe5, 0x48, 0x4d);
  for (auto end = in_gap.begin(); end != in_gap.end();) {
    const auto begin = std::find(end, in_gap.end(), true);
    end = std::find(begin, in_gap.end(), false);
    const QRect band(area.left() + static_cast<int>(begin - in_gap.begin()) - 1, area.top(),
                     static_cast<int>(end - begin), area.height());
    painter.fillRect(band, apply_fade(red, 48));
    painter.fillRect(band.adjusted(0, area.height() - 3, 0, 0), red);
  }
}

void TimePlot::draw_marks(QPainter& painter, const QRect& area) const {
  for (const Mark& mark : view_.marks) {
    if (mark.time_s >= times_s_.low && mark.time_s <= times_s_.high) {
      const double x = get_time_axis().coordToPixel(mark.time_s);
      const Qt::PenStyle style = mark.kind == MarkKind::section ? Qt::SolidLine
                                 : mark.kind == MarkKind::note  ? Qt::DashLine
                                                                : Qt::DotLine;
      painter.setPen(QPen(apply_fade(palette().color(QPalette::Text), 150), 0, style));
      painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()));
    }
  }
}

void TimePlot::draw_labels(QPainter& painter) const {
  QRect strip = rows_.front().rect->rect();
  strip.moveTop(1);
  std::vector<LegendEntry> entries;
  for (const BeadSpans& bead : view_.beads) {
    entries.push_back({QString(entries.empty() ? "Bead %1" : "%1").arg(bead.bead), get_series_colour(entries.size())});
  }
  draw_legend(painter, *this, strip, entries);
  int right = strip.right();
  for (const LegendEntry& entry : entries) {
    right -= painter.fontMetrics().horizontalAdvance(entry.name) + 8;
  }
  // Each text may run up to the next one.
  for (std::size_t index = view_.marks.size(); index-- > 0;) {
    const Mark* mark = &view_.marks[index];
    if (mark->kind == MarkKind::event || mark->time_s < times_s_.low || mark->time_s > times_s_.high) {
      continue;
    }
    const int left = static_cast<int>(get_time_axis().coordToPixel(mark->time_s));
    if (right - left > 24) {
      QFont font = plot_font(*this);
      font.setItalic(mark->kind == MarkKind::note);
      painter.setFont(font);
      painter.setPen(palette().color(QPalette::Text));
      const QString text = QString::fromStdString(mark->text).left(200).simplified();
      painter.drawText(left, strip.top() + painter.fontMetrics().ascent(),
                       painter.fontMetrics().elidedText(text, Qt::ElideRight, right - left - 4));
      right = left;
    }
  }
  draw_message(painter, *this, view_.message);
}

void TimePlot::show_marks_near(const QPoint& point, const QPoint& on_screen) {
  QStringList texts;
  for (const Mark& mark : view_.marks) {
    if (std::abs(get_time_axis().coordToPixel(mark.time_s) - point.x()) < 6) {
      texts << QString::fromStdString(mark.text).toHtmlEscaped();
    }
  }
  if (texts.empty()) {
    texts << "Drag to pan, and turn the wheel to zoom. Red marks missing frames and lost beads.";
  }
  QToolTip::showText(on_screen, "<qt>" + texts.join("<br>"), this);
}

void TimePlot::move_to(FigureRange times_s, bool zoomed) {
  times_s_ = times_s;
  redraw();
  moved_(times_s_, zoomed);
}

bool TimePlot::eventFilter(QObject* /*watched*/, QEvent* event) {
  const double length_s = times_s_.high - times_s_.low;
  if (event->type() == QEvent::MouseButtonPress || event->type() == QEvent::MouseMove) {
    const auto& mouse = *static_cast<QMouseEvent*>(event);
    const double x = mouse.position().x();
    const double moved_px = x - std::exchange(dragged_px_, x);
    if (event->type() == QEvent::MouseMove && mouse.buttons().testFlag(Qt::LeftButton) && moved_px != 0) {
      const double shift_s = -moved_px * length_s / rows_.back().rect->width();
      move_to({times_s_.low + shift_s, times_s_.high + shift_s}, false);
    }
    return true;
  }
  if (event->type() == QEvent::Wheel) {
    const auto& wheel = *static_cast<QWheelEvent*>(event);
    const double centre_s = get_time_axis().pixelToCoord(wheel.position().x());
    const double factor =
        std::clamp(length_s * std::pow(0.8, wheel.angleDelta().y() / 120.0), shortest_view_s, longest_view_s) /
        length_s;
    move_to({centre_s + (times_s_.low - centre_s) * factor, centre_s + (times_s_.high - centre_s) * factor}, true);
    return true;
  }
  if (event->type() == QEvent::ToolTip) {
    show_marks_near(static_cast<QHelpEvent*>(event)->pos(), static_cast<QHelpEvent*>(event)->globalPos());
    return true;
  }
  return false;
}

void TimePlot::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) {
    arrange_rows();
    redraw();
  }
}

}  // namespace beadtrack
