#pragma once

#include <optional>
#include <vector>

#include "stages/align/envelope.h"
#include "stages/align/symmetry_center.h"

namespace beadtrack {

/// A few tiles of a key frame, where it has the most contrast, which are looked for in later frames.
class DriftTiles {
 public:
  /// The minimum overlap with a frame, each way, that holds a tile.
  static constexpr int min_overlap_px = 40;

  /// Takes tiles that lie in a frame that has moved by `offset`; there may be none. `whole` is the key's envelope.
  DriftTiles(Compute& cpu, const ImageView& key, const Envelope& whole, PixelOffset offset);

  [[nodiscard]] bool empty() const { return tiles_.empty(); }
  /// Whether there are tiles, and all lie in a frame that has moved by `offset`, as the calls below require.
  [[nodiscard]] bool fit(PixelOffset offset) const;
  /// The shift by the envelopes, if it lies within a few pixels of `offset`. It is the mean of the beads' own.
  [[nodiscard]] std::optional<EnvelopePeak> match_envelopes(const ImageView& frame, PixelOffset offset) const;
  /// The shift by the pixels, if they agree on one near `rough`, or else `rough`. Nothing if they show only noise.
  std::optional<FrameShift> match_pixels(const ImageView& frame, FrameShift rough, SymmetryCentre& symmetry);

 private:
  struct Tile {
    PixelOffset corner;
    Envelope envelope;
    std::vector<Complex<float>> spectrum;  ///< conjugated, and divided by the root of its power
  };

  [[nodiscard]] std::vector<PixelOffset> choose_corners(const Envelope& whole, PixelOffset offset) const;
  [[nodiscard]] ImageView cut(const ImageView& frame, PixelOffset corner, PixelOffset offset) const;
  /// Into `spectrum_`. Returns its power in the band of a microscope's images, or zero if that is only white noise.
  float transform(const ImageView& tile);
  void remove_fixed_pattern(PixelOffset offset);

  ImageFormat frame_;
  int width_;
  int height_;
  RealFft<float> fft_;
  std::vector<float> fade_x_;
  std::vector<float> fade_y_;
  std::vector<float> signal_band_;  ///< weights of the spectrum's bins, which add up to one
  std::vector<float> noise_band_;
  Buffer<float> pixels_;
  Buffer<Complex<float>> spectrum_;
  Buffer<Complex<float>> products_;
  std::vector<Tile> tiles_;
};

}  // namespace beadtrack
