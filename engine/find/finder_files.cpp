#include "engine/finder_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <string>

#include "core/lookup_table.h"
#include "io/frame_writer.h"

namespace beadtrack {
namespace {

using Colour = std::array<std::uint8_t, 3>;
/// In the order of Verdict: green, blue, red, orange, purple, yellow.
constexpr std::array<Colour, classification_names.size()> colours{
    {{0, 230, 90}, {40, 120, 255}, {240, 30, 30}, {255, 150, 0}, {200, 60, 220}, {240, 230, 60}}};

class Canvas {
 public:
  /// In grey, stretched between the darkest and the brightest thousandth.
  explicit Canvas(const ImageView& frame) : width_(frame.width), height_(frame.height), rgb_(3 * frame.pixel_count()) {
    std::vector<float> values = to_floats(frame);
    std::ranges::replace_if(values, [](float value) { return !std::isfinite(value); }, 0.0F);
    std::vector<float> sample;
    for (std::size_t i = 0; i < values.size(); i += values.size() / 200'003 + 1) {
      sample.push_back(values[i]);
    }
    std::ranges::sort(sample);
    const double black = sample[sample.size() / 1000];
    const double span = std::max(sample[sample.size() - 1 - sample.size() / 1000] - black, 1e-30);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::fill_n(&rgb_[3 * i], 3, static_cast<std::uint8_t>(255 * std::clamp((values[i] - black) / span, 0.0, 1.0)));
    }
  }

  void fill(int left, int top, int columns, int rows, Colour colour) {
    for (int y = std::max(top, 0); y < std::min(top + rows, height_); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + columns, width_); ++x) {
        std::ranges::copy(colour, &rgb_[3 * (static_cast<std::size_t>(y) * width_ + x)]);
      }
    }
  }

  void square(int left, int top, int side, Colour colour) {
    fill(left, top, side, line_px, colour);
    fill(left, top + side - line_px, side, line_px, colour);
    fill(left, top, line_px, side, colour);
    fill(left + side - line_px, top, line_px, side, colour);
  }

  void draw_circle(PointPx centre, double radius_px, Colour colour) {
    const int steps = static_cast<int>(8 * radius_px);
    for (int i = 0; i < steps; ++i) {
      const double angle = 2 * std::numbers::pi * i / steps;
      fill(static_cast<int>(centre.x + radius_px * std::cos(angle)),
           static_cast<int>(centre.y + radius_px * std::sin(angle)), line_px, line_px, colour);
    }
  }

  /// Black on the colour.
  void draw_number(int left, int top, std::size_t value, Colour colour) {
    // Three by five dots, an octal digit a row.
    constexpr std::array<int, 10> glyphs{075557, 026227, 071747, 071717, 055711,
                                         074717, 074757, 071111, 075757, 075717};
    for (const char digit : std::to_string(value)) {
      fill(left, top, 5 * line_px, 7 * line_px, colour);
      for (int dot = 0; dot < 15; ++dot) {
        if ((glyphs[digit - '0'] >> (14 - dot) & 1) != 0) {
          fill(left + (1 + dot % 3) * line_px, top + (1 + dot / 3) * line_px, line_px, line_px, {});
        }
      }
      left += 4 * line_px;
    }
  }

  [[nodiscard]] std::span<const std::uint8_t> get_rgb() const { return rgb_; }

 private:
  static constexpr int line_px = 2;

  int width_;
  int height_;
  std::vector<std::uint8_t> rgb_;
};

Image read_calibrated(FrameSource& source, std::uint64_t index, const PixelCalibration* calibration) {
  Image raw = source.read(index);
  if (calibration == nullptr) {
    return raw;
  }
  Image image(ImageFormat{raw.format().width, raw.format().height, PixelType::f32});
  for (std::size_t i = 0; const float value : to_floats(raw.view())) {
    image.pixels<float>()[i] = (value + calibration->get_offset()[i]) * calibration->get_gain()[i];
    ++i;
  }
  return image;
}

}  // namespace

FinderFrames read_finder_frames(FrameSource& source, const FrameRange& range, const PixelCalibration* calibration) {
  constexpr std::uint64_t other_count = 3;
  constexpr double min_focus_change_um = 1;
  FinderFrames frames{read_calibrated(source, range.first, calibration), {}, false};
  const std::uint64_t last = range.count_frames_in(source) - 1;
  for (std::uint64_t i = 1; i <= other_count && last >= other_count; ++i) {
    if (const std::uint64_t index = range.first + last * i / other_count; !source.is_missing(index)) {
      frames.others.push_back(read_calibrated(source, index, calibration));
      frames.is_focus_stack |= std::abs(source.get_z_um(index).value_or(NAN) -
                                        source.get_z_um(range.first).value_or(NAN)) >= min_focus_change_um;
    }
  }
  return frames;
}

void write_found_beads(OutputFile file, std::span<const FoundObject> objects) {
  file.write("x_px,y_px,quality,roundness,strength_px,radius_px,signal_to_noise\n");
  for (const FoundObject& bead : objects) {
    if (bead.classification == ObjectClass::chosen) {
      file.write(fmt::format("{:.2f},{:.2f},{:.3f},{:.3f},{:.2f},{:.1f},{:.0f}\n", bead.centre.x, bead.centre.y,
                             bead.quality, bead.roundness, bead.strength_px, bead.radius_px, bead.signal_to_noise));
    }
  }
  file.commit();
}

void write_finder_image(OutputFile file, const ImageView& frame, std::span<const FoundObject> objects, int roi_px) {
  Canvas canvas(frame);
  for (std::size_t i = objects.size(); i-- > 0;) {
    const FoundObject& object = objects[i];
    const Colour colour = colours[static_cast<std::size_t>(object.classification)];
    if (object.classification == ObjectClass::chosen) {
      const int left = get_region_start(object.centre.x, roi_px);
      const int top = get_region_start(object.centre.y, roi_px);
      canvas.square(left, top, roi_px, colour);
      canvas.draw_number(std::max(left, 0), std::max(top, 0), i, colour);
    } else {
      canvas.draw_circle(object.centre, object.radius_px + 3, colour);
    }
  }
  write_rgb_png(std::move(file), frame.width, frame.height, canvas.get_rgb());
}

}  // namespace beadtrack
