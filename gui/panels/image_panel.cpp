#include <QAction>
#include <QMouseEvent>
#include <QPainter>
#include <QToolButton>
#include <QVBoxLayout>

#include "gui/panels/image_canvas.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// The histogram, with a handle each for black and for white.
class ContrastBar : public QWidget {
 public:
  explicit ContrastBar(std::function<void(ValueRange)> dragged) : dragged_(std::move(dragged)) {
    setObjectName("contrast");
    setMinimumSize(110, 26);
    setMaximumWidth(320);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    setCursor(Qt::SizeHorCursor);
    setToolTip(
        format_tip_text("The pixels' histogram, on a logarithmic scale. Drag the handles to set black and white."));
  }

  void show_histogram(const PixelHistogram& histogram, ValueRange range) {
    histogram_ = histogram;
    range_ = range;
    update();
  }

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    const Theme theme = get_theme(palette());
    QPainter painter(this);
    painter.fillRect(rect(), palette().base());
    const QColor accent = get_colour(Tone::accent, theme);
    painter.fillRect(QRectF(QPointF(get_x(range_.low), 0), QPointF(get_x(range_.high), height())),
                     blend(palette().color(QPalette::Base), accent, 0.18));
    const double tallest = std::log1p(std::max<double>(std::ranges::max(histogram_.counts), 1));
    const double bin_width = get_span() / static_cast<double>(histogram_.counts.size());
    QPolygonF outline{QPointF(margin, height())};
    for (std::size_t bin = 0; bin < histogram_.counts.size(); ++bin) {
      outline << QPointF(margin + (bin + 0.5) * bin_width,
                         height() - (height() - 3) * std::log1p(histogram_.counts.at(bin)) / tallest);
    }
    outline << QPointF(margin + get_span(), height());
    painter.setPen(Qt::NoPen);
    painter.setBrush(get_colour(Tone::muted, theme));
    painter.drawPolygon(outline);
    if (histogram_.saturated_fraction > 0) {
      painter.fillRect(width() - margin, 0, margin, height(), get_colour(Tone::bad, theme));
    }
    for (const float value : {range_.low, range_.high}) {
      painter.fillRect(QRectF(get_x(value) - 1, 0, 2, height()), accent);
      painter.fillRect(QRectF(get_x(value) - 3, height() / 2.0 - 5, 6, 10), accent);
    }
    painter.setPen(palette().color(QPalette::Mid));
    painter.setBrush(Qt::NoBrush);
    painter.drawRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5));
  }

  void mousePressEvent(QMouseEvent* event) override {
    holding_white_ = event->position().x() > (get_x(range_.low) + get_x(range_.high)) / 2;
    mouseMoveEvent(event);
  }

  void mouseMoveEvent(QMouseEvent* event) override {
    const ValueRange axis = histogram_.axis;
    const auto fraction = static_cast<float>(std::clamp((event->position().x() - margin) / get_span(), 0.0, 1.0));
    const float value = std::lerp(axis.low, axis.high, fraction);
    const float minimum = (axis.high - axis.low) / 256;
    dragged_(holding_white_ ? ValueRange{range_.low, std::max(value, range_.low + minimum)}
                            : ValueRange{std::min(value, range_.high - minimum), range_.high});
  }

 private:
  static constexpr int margin = 4;

  [[nodiscard]] double get_span() const { return width() - 2 * margin; }
  [[nodiscard]] double get_x(float value) const {
    const ValueRange axis = histogram_.axis;
    return margin + get_span() * std::clamp((value - axis.low) / (axis.high - axis.low), 0.0F, 1.0F);
  }

  std::function<void(ValueRange)> dragged_;
  PixelHistogram histogram_;
  ValueRange range_;
  bool holding_white_ = false;
};

class ImagePanel : public Panel {
 public:
  explicit ImagePanel(UiContext& ui) : Panel(ui) {
    setObjectName("image");
    tools_->setContentsMargins(2, 2, 2, 2);
    tools_->setSpacing(3);
    add_tool("fit", "Fit", "Show the whole frame", QKeySequence("Ctrl+0"), [this] { canvas_->fit(); });
    add_tool("actual_size", "1:1", "Show one pixel per pixel", QKeySequence("Ctrl+1"),
             [this] { canvas_->set_zoom(1); });
    add_tool("zoom_out", "−", "Zoom out", QKeySequence::ZoomOut, [this] { canvas_->set_zoom(canvas_->zoom() / 1.5); });
    add_tool("zoom_in", "+", "Zoom in; so does the wheel. Drag with the right button to pan", QKeySequence::ZoomIn,
             [this] { canvas_->set_zoom(canvas_->zoom() * 1.5); });
    tools_->addSpacing(6);
    tools_->addWidget(readout_, 2);
    corrected_ =
        add_tool("corrected", "Corrected", "Show the pixels after dark and flat correction, or raw",
                 QKeySequence("Ctrl+K"), [this] { ui_.controller.get_mailbox().corrected = corrected_->isChecked(); });
    corrected_->setCheckable(true);
    tools_->addWidget(contrast_bar_, 3);
    automatic_ =
        add_tool("auto_contrast", "Auto", "Keep the contrast fitted to the image", QKeySequence("Ctrl+U"), [] {});
    automatic_->setCheckable(true);
    automatic_->setChecked(true);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(0, 0, 0, 0);
    column->setSpacing(0);
    column->addLayout(tools_);
    column->addWidget(canvas_, 1);
  }

  void refresh() override {
    const View& view = *ui_.view;
    if (automatic_->isChecked() && view.image) {
      follow(view.histogram.bulk);
    }
    canvas_->show_view(contrast_);
    if (is_refresh_due(100)) {
      contrast_bar_->show_histogram(view.histogram, contrast_);
      corrected_->setEnabled(view.calibration.calibration != nullptr);
      corrected_->setChecked(corrected_->isEnabled() && ui_.controller.get_mailbox().corrected);
      readout_->setText(get_readout());
    }
  }

 private:
  QAction* add_tool(const char* name, const QString& text, const QString& tip, const QKeySequence& keys,
                    std::function<void()> triggered) {
    auto* action = new QAction(text, this);
    action->setShortcut(keys);
    action->setToolTip(format_tip_text(QString("%1 (%2)").arg(tip, keys.toString(QKeySequence::NativeText))));
    connect(action, &QAction::triggered, this, std::move(triggered));
    auto* button = new QToolButton;
    button->setObjectName(name);
    button->setDefaultAction(action);
    tools_->addWidget(button);
    return action;
  }

  /// Not with every frame's noise, which would make the image flicker.
  void follow(ValueRange requested) {
    const float slack = 0.08F * (requested.high - requested.low);
    if (std::abs(requested.low - contrast_.low) > slack || std::abs(requested.high - contrast_.high) > slack) {
      contrast_ = requested;
    }
  }

  [[nodiscard]] QString get_readout() const {
    const View& view = *ui_.view;
    if (!view.image) {
      return {};
    }
    const ImageFormat& format = view.image->format();
    if (const auto pixel = canvas_->get_pointed_pixel()) {
      const float value = get_value_at(view.image->view(), view.get_shown_calibration(), pixel->x(), pixel->y());
      return QString("x %1  y %2  value %3").arg(pixel->x()).arg(pixel->y()).arg(value, 0, 'g', 5);
    }
    return QString("%1 × %2 px at %3%").arg(format.width).arg(format.height).arg(qRound(100 * canvas_->zoom()));
  }

  ValueRange contrast_;
  QHBoxLayout* tools_ = new QHBoxLayout;
  ImageCanvas* canvas_ = new ImageCanvas(ui_);
  TextLabel* readout_ = (new TextLabel({}, Tone::muted))->with_elision();
  ContrastBar* contrast_bar_ = new ContrastBar([this](ValueRange range) {
    automatic_->setChecked(false);
    contrast_ = range;
    contrast_bar_->show_histogram(ui_.view->histogram, range);
  });
  QAction* corrected_ = nullptr;
  QAction* automatic_ = nullptr;
};

}  // namespace

Panel* make_image_panel(UiContext& ui) { return new ImagePanel(ui); }

}  // namespace beadtrack
