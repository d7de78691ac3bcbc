#include "stages/align/angle_search.h"

#include <cmath>
#include <numbers>

namespace beadtrack {
namespace {

int get_ring_count(const Level& level, double radius_px) {
  return std::max(2, static_cast<int>(radius_px / level.binning));
}

/// At least one for each pixel of the outer ring.
int get_angle_count(int rings) {
  return get_padded_fft_size(static_cast<int>(std::ceil(2 * std::numbers::pi * rings)));
}

std::vector<float> get_directions(int angles) {
  std::vector<float> values(2 * angles);
  for (int i = 0; i < angles; ++i) {
    values[i] = static_cast<float>(std::cos(2 * std::numbers::pi * i / angles));
    values[angles + i] = static_cast<float>(std::sin(2 * std::numbers::pi * i / angles));
  }
  return values;
}

}  // namespace

AngleSearch::AngleSearch(Compute& compute, const Level& level, double radius_px, std::vector<Centre> centres)
    : compute_(compute),
      level_(level),
      rings_(get_ring_count(level, radius_px)),
      angles_(get_angle_count(rings_)),
      centres_(std::move(centres)),
      directions_(compute, get_directions(angles_)),
      rings_fft_(compute, {angles_}, rings_),
      sums_fft_(compute, {angles_}, centres_.size()) {}

std::vector<AngleSearch::Centre> AngleSearch::get_grid_for(const AlignLayout& layout, const Level& level) {
  const double longest_px = std::min(layout.max_shift_px, 2 * layout.radius_px * (1 - layout.settings.min_overlap));
  const double radius = longest_px / level.binning + 0.5;
  // No point is farther from this hexagonal lattice than from the pixels, and it has a quarter fewer centres.
  const double across = std::sqrt(1.5);
  const double down = std::sqrt(1.125);
  const int extent = static_cast<int>(radius) + 1;
  std::vector<Centre> centres;
  for (int row = -extent; row <= extent; ++row) {
    for (int column = -extent; column <= extent; ++column) {
      if (const double x = across * (column + (row % 2 == 0 ? 0 : 0.5)); std::hypot(x, down * row) <= radius) {
        centres.push_back({static_cast<float>(x), static_cast<float>(down * row)});
      }
    }
  }
  return centres;
}

std::size_t AngleSearch::get_bytes_per_centre(const Level& level, double radius_px) {
  const int rings = get_ring_count(level, radius_px);
  return rings * (get_angle_count(rings) / 2 + 1) * sizeof(Complex<float>);
}

double AngleSearch::get_step_rad() const { return 2 * std::numbers::pi / angles_; }

void AngleSearch::transform(const RingTask::Job* jobs, std::size_t count, Complex<float>* spectra,
                            float* inverse_norms) {
  launch(compute_, count,
         RingTask{jobs, level_, rings_, angles_, directions_.data(), rings_fft_.get_reals(), inverse_norms});
  rings_fft_.run_forward(count, spectra);
}

void AngleSearch::correlate(const ProductTask::Job* jobs, const float* const* inverse_norms, std::size_t count,
                            AnglePeakTask::Peaks* peaks) {
  const auto centres = static_cast<int>(centres_.size());
  launch(compute_, count, ProductTask{jobs, angles_ / 2 + 1, rings_, centres, 1, sums_fft_.get_spectra()});
  sums_fft_.run_inverse(count);
  launch(compute_, count, AnglePeakTask{inverse_norms, centres, angles_, sums_fft_.get_reals(), peaks});
}

AngleSearch::Rings AngleSearch::prepare(const Pyramids& pyramids, std::size_t count, std::span<const Centre> centres) {
  std::vector<RingTask::Job> samplings;
  for (std::size_t i = 0; i < count; ++i) {
    for (const Centre& centre : centres) {
      samplings.push_back({pyramids[i], centre.x, centre.y});
    }
  }
  const std::size_t bins = rings_fft_.get_bins_per_job();
  const Buffer<RingTask::Job> jobs(compute_, samplings);
  Rings rings{{compute_, rings_fft_.get_padded_size(jobs.size()) * bins}, {compute_, jobs.size()}};
  JobFft::in_chunks(jobs.size(), rings_fft_.get_capacity(), [&](std::size_t first, std::size_t chunk) {
    transform(jobs.data() + first, chunk, rings.spectra.data() + first * bins, rings.inverse_norms.data() + first);
  });
  return rings;
}

AngleSearch::Rings AngleSearch::prepare_references(const Pyramids& references, std::size_t count) {
  return prepare(references, count, std::array{Centre{0, 0}});
}

AngleSearch::Rings AngleSearch::prepare_images(const Pyramids& images, std::size_t count) {
  return prepare(images, count, centres_);
}

std::vector<AnglePeakTask::Peaks> AngleSearch::search(std::span<const GridQuery> queries, const Rings& images,
                                                      const Rings& references) {
  const std::size_t bins = rings_fft_.get_bins_per_job();
  std::vector<ProductTask::Job> products;
  std::vector<const float*> norms;
  for (const GridQuery& query : queries) {
    const std::size_t first_centre = query.image * centres_.size();
    products.push_back(
        {images.spectra.data() + first_centre * bins, references.spectra.data() + query.reference * bins});
    norms.push_back(images.inverse_norms.data() + first_centre);
  }
  const Buffer<ProductTask::Job> product_jobs(compute_, products);
  const Buffer<const float*> norm_jobs(compute_, norms);
  const Buffer<AnglePeakTask::Peaks> peaks(compute_, queries.size());
  JobFft::in_chunks(queries.size(), sums_fft_.get_capacity(), [&](std::size_t first, std::size_t count) {
    correlate(product_jobs.data() + first, norm_jobs.data() + first, count, peaks.data() + first);
  });
  return peaks.download();
}

std::vector<AnglePeakTask::Peaks> AngleSearch::search(std::span<const Query> queries, const Pyramids& images,
                                                      const Rings& references) {
  const std::size_t bins = rings_fft_.get_bins_per_job();
  const std::size_t chunk = std::min(rings_fft_.get_capacity(), sums_fft_.get_capacity());
  const Buffer<float> inverse_norms(compute_, chunk);
  std::vector<RingTask::Job> samplings;
  std::vector<ProductTask::Job> products;
  std::vector<const float*> norms;
  for (const Query& query : queries) {
    const std::size_t slot = samplings.size() % chunk;
    samplings.push_back({images[query.image], query.centre.x, query.centre.y});
    products.push_back({rings_fft_.get_spectra() + slot * bins, references.spectra.data() + query.reference * bins});
    norms.push_back(inverse_norms.data() + slot);
  }
  const Buffer<RingTask::Job> ring_jobs(compute_, samplings);
  const Buffer<ProductTask::Job> product_jobs(compute_, products);
  const Buffer<const float*> norm_jobs(compute_, norms);
  const Buffer<AnglePeakTask::Peaks> peaks(compute_, queries.size());
  JobFft::in_chunks(queries.size(), chunk, [&](std::size_t first, std::size_t count) {
    transform(ring_jobs.data() + first, count, rings_fft_.get_spectra(), inverse_norms.data());
    correlate(product_jobs.data() + first, norm_jobs.data() + first, count, peaks.data() + first);
  });
  return peaks.download();
}

}  // namespace beadtrack
