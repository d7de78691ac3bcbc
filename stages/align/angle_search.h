#pragma once

#include <span>
#include <vector>

#include "stages/align/job_fft.h"
#include "stages/align/pyramids.h"

namespace beadtrack {

/// Polar correlation on one level: the sum over rings of the radius times each ring's circular correlation. A ring's
/// mean adds the same to every angle, so it only helps to choose among centres.
class AngleSearch {
 public:
  /// From the image's centre, in the level's pixels.
  struct Centre {
    float x;
    float y;
  };

  /// The rings' spectra about some centres of some images.
  struct Rings {
    Buffer<Complex<float>> spectra;
    Buffer<float> inverse_norms;
  };

  /// A reference's rings about its middle, against an image's about each of a fixed set of centres.
  struct GridQuery {
    int image;
    int reference;
  };

  /// The same about one centre of its own.
  struct Query {
    int image;
    int reference;
    Centre centre;
  };

  /// A search makes only the queries that match its `centres`, which are one or many.
  AngleSearch(Compute& compute, const Level& level, double radius_px, std::vector<Centre> centres = {{0, 0}});

  /// Centres on `level` that cover every shift that the layout allows.
  [[nodiscard]] static std::vector<Centre> get_grid_for(const AlignLayout& layout, const Level& level);
  [[nodiscard]] static std::size_t get_bytes_per_centre(const Level& level, double radius_px);
  [[nodiscard]] double get_step_rad() const;

  [[nodiscard]] Rings prepare_references(const Pyramids& references, std::size_t count);
  [[nodiscard]] Rings prepare_images(const Pyramids& images, std::size_t count);
  std::vector<AnglePeakTask::Peaks> search(std::span<const GridQuery> queries, const Rings& images,
                                           const Rings& references);
  std::vector<AnglePeakTask::Peaks> search(std::span<const Query> queries, const Pyramids& images,
                                           const Rings& references);

 private:
  Rings prepare(const Pyramids& pyramids, std::size_t count, std::span<const Centre> centres);
  void transform(const RingTask::Job* jobs, std::size_t count, Complex<float>* spectra, float* inverse_norms);
  void correlate(const ProductTask::Job* jobs, const float* const* inverse_norms, std::size_t count,
                 AnglePeakTask::Peaks* peaks);

  Compute& compute_;
  Level level_;
  int rings_;
  int angles_;
  std::vector<Centre> centres_;
  Buffer<float> directions_;
  JobFft rings_fft_;
  JobFft sums_fft_;
};

}  // namespace beadtrack
