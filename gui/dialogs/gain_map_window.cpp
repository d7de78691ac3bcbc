#include <QDialog>
#include <QLabel>
#include <QScrollArea>
#include <QVBoxLayout>
#include <algorithm>
#include <cmath>

#include "gui/dialogs/dialogs.h"

namespace beadtrack {

void show_gain_map(QWidget* parent, const GainMap& map) {
  double squares = 0;
  double count = 1e-9;
  for (const float gain : map.values) {
    if (!std::isnan(gain)) {
      squares += std::pow(1 / gain - 1, 2);
      count += 1;
    }
  }
  const double rms = std::sqrt(squares / count);
  const double range = std::max(4 * rms, 0.005);
  QImage image(map.width, map.height, QImage::Format_RGB32);
  for (int y = 0; y < map.height; ++y) {
    auto* row = reinterpret_cast<QRgb*>(image.scanLine(y));
    for (const float gain : std::span(map.values).subspan(static_cast<std::size_t>(y) * map.width, map.width)) {
      const int grey =
          std::isnan(gain) ? 0 : static_cast<int>(127.5 * (1 + std::clamp((1 / gain - 1) / range, -1.0, 1.0)));
      *row++ = std::isnan(gain) ? qRgb(70, 90, 130) : qRgb(grey, grey, grey);
    }
  }

  auto* dialog = new QDialog(parent);
  dialog->setObjectName("gain_map_window");
  dialog->setWindowTitle("Gain map");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  auto* picture = new QLabel;
  picture->setPixmap(QPixmap::fromImage(std::move(image)));
  auto* area = new QScrollArea;
  area->setAlignment(Qt::AlignCenter);
  area->setWidget(picture);
  auto* caption = new QLabel(
      QString(
          "Dust and fixed patterns in the focus stack: %1% RMS. Black to white is ±%2% of the light; blue is unknown.")
          .arg(100 * rms, 0, 'f', 1)
          .arg(100 * range, 0, 'f', 1));
  caption->setWordWrap(true);
  auto* column = new QVBoxLayout(dialog);
  column->addWidget(area, 1);
  column->addWidget(caption);
  dialog->resize(std::clamp(map.width + 40, 420, 1000), std::min(map.height + 90, 720));
  dialog->show();
}

}  // namespace beadtrack
