#include "gui/panels/pixel_image.h"

#include <QPainter>
#include <cmath>

#include "gui/widgets/theme.h"

namespace beadtrack {
namespace {

constexpr int last_shade = 254;
constexpr int blank_shade = 255;

}  // namespace

PixelImage::PixelImage(Colours colours) {
  for (int shade = 0; shade <= last_shade; ++shade) {
    const double fraction = 1.0 * shade / last_shade;
    colour_table_ << (colours == Colours::grey ? blend(Qt::black, Qt::white, fraction)
                                               : blend(QColor(0xF4F4F4), QColor(fraction < 0.5 ? 0x2166AC : 0xB2182B),
                                                       std::abs(2 * fraction - 1)))
                         .rgb();
  }
  colour_table_ << qRgba(0, 0, 0, 0);
  setMinimumSize(64, 64 + fontMetrics().height());
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void PixelImage::show_values(std::span<const float> values, int width, ValueRange range, const QString& caption) {
  caption_ = caption;
  image_ = {};
  if (!values.empty()) {
    image_ = QImage(width, static_cast<int>(values.size() / width), QImage::Format_Indexed8);
    image_.setColorTable(colour_table_);
  }
  for (int y = 0; y < image_.height(); ++y) {
    std::ranges::transform(values.subspan(y * width, width), image_.scanLine(y), [&](float value) {
      const float fraction = (value - range.low) / (range.high - range.low);
      return std::isnan(fraction) ? blank_shade : qRound(last_shade * std::clamp(fraction, 0.0F, 1.0F));
    });
  }
  update();
}

void PixelImage::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  const int caption_height = fontMetrics().height() + 2;
  const int side = std::min(width(), height() - caption_height);
  const QRect square((width() - side) / 2, (height() - caption_height - side) / 2, side, side);
  painter.fillRect(square, palette().mid());
  painter.drawImage(square, image_);
  painter.setPen(get_colour(Tone::muted, get_theme(palette())));
  painter.drawText(QRect(0, square.bottom() + 1, width(), caption_height), Qt::AlignCenter, caption_);
}

ValueRange get_range_of(std::span<const float> values) {
  ValueRange range{INFINITY, -INFINITY};
  for (const float value : values) {
    range = {std::fmin(range.low, value), std::fmax(range.high, value)};
  }
  return range.high > range.low ? range : ValueRange{};
}

}  // namespace beadtrack
