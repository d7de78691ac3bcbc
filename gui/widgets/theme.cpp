#include "gui/widgets/theme.h"

#include <QApplication>
#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>
#include <QToolTip>

namespace beadtrack {
namespace {

QColor select_theme_colour(Theme theme, QRgb light, QRgb dark) { return {theme == Theme::light ? light : dark}; }

/// Fusion, but for what it leaves unclear on a dark palette.
class ClearStyle : public QProxyStyle {
 public:
  ClearStyle() : QProxyStyle("Fusion") {}

  void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override {
    QProxyStyle::drawPrimitive(element, option, painter, widget);
    const QPalette& palette = option->palette;
    const QRectF frame = QRectF(option->rect).adjusted(0.5, 0.5, -0.5, -0.5);
    const bool switched_on = element == PE_PanelButtonTool && option->state.testFlag(State_On);
    if (switched_on || element == PE_IndicatorCheckBox) {
      QColor tint = palette.color(QPalette::Active, QPalette::Highlight);
      painter->save();
      painter->setRenderHint(QPainter::Antialiasing);
      painter->setPen(switched_on ? tint : blend(palette.color(QPalette::Text), palette.color(QPalette::Base), 0.55));
      tint.setAlpha(switched_on ? 60 : 0);
      painter->setBrush(tint);
      painter->drawRoundedRect(frame, 2, 2);
      painter->restore();
    }
  }

  int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                QStyleHintReturn* result) const override {
    return hint == SH_DialogButtonBox_ButtonsHaveIcons ? 0 : QProxyStyle::styleHint(hint, option, widget, result);
  }

  void drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                   const QWidget* widget) const override {
    if (element != CE_ToolBar) {
      QProxyStyle::drawControl(element, option, painter, widget);
    }
  }
};

}  // namespace

void apply_theme(Theme theme) {
  const QColor window = select_theme_colour(theme, 0xF1F3F6, 0x25282E);
  const QColor text = select_theme_colour(theme, 0x1C2128, 0xE3E6EB);
  QPalette palette(select_theme_colour(theme, 0xF6F7F9, 0x363A43), window);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
    palette.setColor(role, text);
    palette.setColor(QPalette::Disabled, role, blend(text, window, 0.55));
  }
  palette.setColor(QPalette::Base, select_theme_colour(theme, 0xFFFFFF, 0x1A1C21));
  palette.setColor(QPalette::Disabled, QPalette::Base, window);
  palette.setColor(QPalette::AlternateBase, select_theme_colour(theme, 0xF6F8FA, 0x202329));
  palette.setColor(QPalette::ToolTipBase, select_theme_colour(theme, 0xFFFFFF, 0x363A43));
  palette.setColor(QPalette::PlaceholderText, get_colour(Tone::muted, theme));
  palette.setColor(QPalette::Highlight, select_theme_colour(theme, 0x1F6FD6, 0x2F6FC4));
  palette.setColor(QPalette::HighlightedText, Qt::white);
  palette.setColor(QPalette::Link, get_colour(Tone::accent, theme));
  palette.setColor(QPalette::Mid, blend(text, window, 0.78));
  if (dynamic_cast<ClearStyle*>(QApplication::style()) == nullptr) {
    QApplication::setStyle(new ClearStyle);
  }
  QApplication::setPalette(palette);
  QToolTip::setPalette(palette);
}

Theme get_theme(const QPalette& palette) {
  return palette.color(QPalette::Window).lightness() < 128 ? Theme::dark : Theme::light;
}

QColor get_colour(Tone tone, Theme theme) {
  switch (tone) {
    case Tone::good:
      return select_theme_colour(theme, 0x1A7F4B, 0x4CD48A);
    case Tone::caution:
      return select_theme_colour(theme, 0xB25E00, 0xFFB040);
    case Tone::bad:
      return select_theme_colour(theme, 0xCF222E, 0xFF6166);
    case Tone::accent:
      return select_theme_colour(theme, 0x1F6FD6, 0x62AEFF);
    case Tone::muted:
      break;
  }
  return select_theme_colour(theme, 0x66707C, 0x98A1AE);
}

QColor get_colour(Status status, Theme theme) {
  switch (status) {
    case Status::ok:
      return get_colour(Tone::good, theme);
    case Status::lost:
      return get_colour(Tone::bad, theme);
    case Status::ambiguous_z:
    case Status::out_of_range:
      return get_colour(Tone::caution, theme);
    case Status::edge:
      return select_theme_colour(theme, 0x7A4FD6, 0xB79CFF);
    case Status::saturated:
      return select_theme_colour(theme, 0xBF3989, 0xFF80D0);
    case Status::poor_fit:
      return select_theme_colour(theme, 0x857500, 0xF5E642);
    case Status::no_table:
      return select_theme_colour(theme, 0x087F8C, 0x50E0E6);
    default:
      return get_colour(Tone::muted, theme);
  }
}

QColor get_reference_colour(Theme theme) { return get_colour(Tone::accent, theme); }

QColor blend(const QColor& from, const QColor& to, double fraction) {
  const auto mix = [fraction](int a, int b) { return qRound(a + (b - a) * fraction); };
  return {mix(from.red(), to.red()), mix(from.green(), to.green()), mix(from.blue(), to.blue())};
}

QIcon make_application_icon() {
  QPixmap image(128, 128);
  image.fill(Qt::transparent);
  QPainter painter(&image);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(QColor(0x1B2A41));
  painter.drawRoundedRect(QRectF(4, 4, 120, 120), 26, 26);
  painter.setBrush(Qt::white);
  painter.drawEllipse(QPointF(64, 64), 11, 11);
  painter.setBrush(Qt::NoBrush);
  for (const auto& [radius, width, colour] : {std::tuple(23, 8, 0x9CCBFF), {37, 6, 0x62AEFF}, {49, 3, 0x4CD48A}}) {
    painter.setPen(QPen(QColor(colour), width));
    painter.drawEllipse(QPointF(64, 64), radius, radius);
  }
  painter.end();
  return image;
}

}  // namespace beadtrack
