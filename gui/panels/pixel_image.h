#pragma once

#include <QImage>
#include <QWidget>
#include <span>

#include "gui/model/frame_display.h"

namespace beadtrack {

/// A small array of values as a square image, over a caption. NaN is left blank.
class PixelImage : public QWidget {
 public:
  enum class Colours : bool { grey, blue_to_red };

  explicit PixelImage(Colours colours = Colours::grey);

  /// Without values, only the caption and an empty square.
  void show_values(std::span<const float> values, int width, ValueRange range, const QString& caption);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  QList<QRgb> colour_table_;
  QImage image_;
  QString caption_;
};

/// From the lowest finite value to the highest.
ValueRange get_range_of(std::span<const float> values);

}  // namespace beadtrack
