#pragma once

#include <span>
#include <vector>

#include "stages/align/job_fft.h"
#include "stages/align/pyramids.h"

namespace beadtrack {

/// Masked normalised cross-correlation on the search level. All that depends on one image alone is prepared once, so
/// a pair costs one transform, or two if the reference is turned.
class ShiftSearch {
 public:
  enum class Role : std::uint8_t { image, reference };

  struct Prepared {
    Buffer<Complex<float>> spectra;
    Buffer<float> windows;  ///< two for each; see SpreadTask
  };

  struct Query {
    int image;
    int reference;
    float angle_rad;
  };

  ShiftSearch(Compute& compute, const AlignLayout& layout);

  [[nodiscard]] static std::size_t get_prepared_bytes(const AlignLayout& layout);
  [[nodiscard]] Prepared reserve_capacity(std::size_t count) const;
  void prepare(const Pyramids& pyramids, std::size_t count, Role role, const Prepared& prepared);
  std::vector<ShiftPeakTask::Peaks> search(std::span<const Query> queries, const Prepared& images,
                                           const Prepared& references, const Pyramids& reference_pyramids);

 private:
  /// Images lie `radius` from the canvas's corner and references at it, so that the lags do not wrap around.
  struct CanvasLayout {
    int left;
    int top;
    Buffer<float> support;
    Buffer<Complex<float>> spectrum;
  };

  CanvasLayout position(int x, int y);
  void measure_overlap();
  void paint(const PaintTask::Job* jobs, std::size_t count, const CanvasLayout& placing, bool squared,
             Complex<float>* spectra);
  /// From the Compute's memory into the reals of `fft_`.
  void correlate(const ProductTask::Job* jobs, std::size_t count);

  Compute& compute_;
  const AlignLayout& layout_;
  Canvas canvas_;
  JobFft fft_;
  CanvasLayout image_placing_;
  CanvasLayout reference_placing_;
  Buffer<float> overlap_;
  Buffer<float> allowed_;
};

}  // namespace beadtrack
