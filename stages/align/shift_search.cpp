#include "stages/align/shift_search.h"

#include <cmath>

namespace beadtrack {
namespace {

/// In the search level's pixels, with a margin to round to the nearest.
double get_longest_lag(const AlignLayout& layout) { return layout.max_shift_px / layout.search().binning + 0.71; }

Canvas get_canvas_for(const AlignLayout& layout) {
  const auto radius = [&](int extent) {
    return 1 + static_cast<int>(std::min(get_longest_lag(layout), extent * (1 - layout.settings.min_overlap)));
  };
  const Support& support = layout.support;
  const int narrow = std::min(support.width, support.height);
  const int radius_x = radius(layout.settings.rotation ? narrow : support.width);
  const int radius_y = radius(layout.settings.rotation ? narrow : support.height);
  return {get_padded_fft_size(std::max(support.width, radius_x + 1) + radius_x),
          get_padded_fft_size(std::max(support.height, radius_y + 1) + radius_y), radius_x, radius_y};
}

}  // namespace

ShiftSearch::ShiftSearch(Compute& compute, const AlignLayout& layout)
    : compute_(compute),
      layout_(layout),
      canvas_(get_canvas_for(layout)),
      fft_(compute, {canvas_.height, canvas_.width}, 1),
      image_placing_(position(canvas_.radius_x, canvas_.radius_y)),
      reference_placing_(position(0, 0)) {
  measure_overlap();
}

ShiftSearch::CanvasLayout ShiftSearch::position(int x, int y) {
  const Support& support = layout_.support;
  std::vector<float> values(canvas_.get_floats());
  for (std::size_t row = 0; row < static_cast<std::size_t>(support.height); ++row) {
    std::copy_n(&support.inside[row * support.width], support.width, &values[(row + y) * canvas_.width + x]);
  }
  CanvasLayout placing{support.left - x, support.top - y, Buffer<float>(compute_, values),
                       Buffer<Complex<float>>(compute_, fft_.get_bins_per_job())};
  compute_.copy(fft_.get_reals(), values.data(), values.size() * sizeof(float));
  fft_.run_forward(1, fft_.get_spectra());
  compute_.copy(placing.spectrum.data(), fft_.get_spectra(), fft_.get_bins_per_job() * sizeof(Complex<float>));
  return placing;
}

void ShiftSearch::measure_overlap() {
  const std::array job{ProductTask::Job{image_placing_.spectrum.data(), reference_placing_.spectrum.data()}};
  correlate(Buffer<ProductTask::Job>(compute_, job).data(), 1);
  std::vector<float> sums(canvas_.get_floats());
  compute_.copy(sums.data(), fft_.get_reals(), sums.size() * sizeof(float));

  const auto overlap_at = [&](int x, int y) {
    return std::round(sums[static_cast<std::size_t>(y) * canvas_.width + x] / static_cast<float>(sums.size()));
  };
  const double minimum = layout_.settings.min_overlap * overlap_at(canvas_.radius_x, canvas_.radius_y);
  std::vector<float> overlap(canvas_.get_window_floats(), NAN);
  std::vector<float> allowed(canvas_.get_window_floats(), NAN);
  for (int y = 0; y < canvas_.get_window_rows(); ++y) {
    for (int x = 0; x < canvas_.get_window_columns(); ++x) {
      const std::size_t here = static_cast<std::size_t>(y) * canvas_.get_window_stride() + x;
      const int dx = std::abs(x - canvas_.radius_x);
      const int dy = std::abs(y - canvas_.radius_y);
      overlap[here] = overlap_at(x, y) > 2 ? overlap_at(x, y) : NAN;
      if (dx < canvas_.radius_x && dy < canvas_.radius_y && std::hypot(dx, dy) <= get_longest_lag(layout_) &&
          overlap[here] >= minimum) {
        allowed[here] = 0;
      }
    }
  }
  overlap_ = Buffer<float>(compute_, overlap);
  allowed_ = Buffer<float>(compute_, allowed);
}

std::size_t ShiftSearch::get_prepared_bytes(const AlignLayout& layout) {
  const Canvas canvas = get_canvas_for(layout);
  return (canvas.get_floats() + 2 * canvas.get_window_floats()) * sizeof(float);
}

ShiftSearch::Prepared ShiftSearch::reserve_capacity(std::size_t count) const {
  Prepared prepared{{compute_, fft_.get_padded_size(count) * fft_.get_bins_per_job()},
                    {compute_, 2 * count * canvas_.get_window_floats()}};
  prepared.windows.zero();
  return prepared;
}

void ShiftSearch::paint(const PaintTask::Job* jobs, std::size_t count, const CanvasLayout& placing, bool squared,
                        Complex<float>* spectra) {
  const Bands bands(canvas_.width, canvas_.height);
  launch(compute_, count * bands.count,
         PaintTask{jobs, layout_.search(), canvas_, bands, placing.left, placing.top, placing.support.data(), squared,
                   fft_.get_reals()});
  fft_.run_forward(count, spectra);
}

void ShiftSearch::correlate(const ProductTask::Job* jobs, std::size_t count) {
  const auto bins = static_cast<int>(fft_.get_bins_per_job());
  const int pieces = std::max(1, bins / 8192);
  launch(compute_, count * pieces, ProductTask{jobs, bins, 1, 1, pieces, fft_.get_spectra()});
  fft_.run_inverse(count);
}

void ShiftSearch::prepare(const Pyramids& pyramids, std::size_t count, Role role, const Prepared& prepared) {
  const std::size_t bins = fft_.get_bins_per_job();
  std::vector<PaintTask::Job> paintings;
  // First those of the values, which are kept, and then those of the squares, which are not.
  std::vector<ProductTask::Job> products(2 * count);
  const auto with_support = [&](const Complex<float>* own) {
    return role == Role::image ? ProductTask::Job{own, reference_placing_.spectrum.data()}
                               : ProductTask::Job{image_placing_.spectrum.data(), own};
  };
  for (std::size_t i = 0; i < count; ++i) {
    paintings.push_back({pyramids[i], {}});
    products[i] = with_support(prepared.spectra.data() + i * bins);
    products[count + i] = with_support(fft_.get_spectra() + i % fft_.get_capacity() * bins);
  }
  const Buffer<PaintTask::Job> paint_jobs(compute_, paintings);
  const Buffer<ProductTask::Job> product_jobs(compute_, products);
  JobFft::in_chunks(count, fft_.get_capacity(), [&](std::size_t first, std::size_t jobs) {
    for (const bool squared : {false, true}) {
      paint(paint_jobs.data() + first, jobs, role == Role::image ? image_placing_ : reference_placing_, squared,
            squared ? fft_.get_spectra() : prepared.spectra.data() + first * bins);
      correlate(product_jobs.data() + (squared ? count : 0) + first, jobs);
      launch(compute_, jobs,
             SpreadTask{canvas_, overlap_.data(), fft_.get_reals(), squared,
                        prepared.windows.data() + 2 * first * canvas_.get_window_floats()});
    }
  });
}

std::vector<ShiftPeakTask::Peaks> ShiftSearch::search(std::span<const Query> queries, const Prepared& images,
                                                      const Prepared& references, const Pyramids& reference_pyramids) {
  const bool turned = std::ranges::any_of(queries, [](const Query& query) { return query.angle_rad != 0; });
  const std::size_t bins = fft_.get_bins_per_job();
  const std::size_t windows = 2 * canvas_.get_window_floats();
  std::vector<PaintTask::Job> paintings;
  std::vector<ProductTask::Job> products;
  std::vector<ShiftPeakTask::Job> searches;
  for (const Query& query : queries) {
    const Turn turn = turned ? Turn{std::cos(query.angle_rad), std::sin(query.angle_rad)} : Turn{};
    if (turned) {
      paintings.push_back({reference_pyramids[query.reference], turn});
    }
    products.push_back({images.spectra.data() + query.image * bins,
                        turned ? fft_.get_spectra() + products.size() % fft_.get_capacity() * bins
                               : references.spectra.data() + query.reference * bins});
    searches.push_back(
        {images.windows.data() + query.image * windows, references.windows.data() + query.reference * windows, turn});
  }
  const Buffer<PaintTask::Job> paint_jobs(compute_, paintings);
  const Buffer<ProductTask::Job> product_jobs(compute_, products);
  const Buffer<ShiftPeakTask::Job> peak_jobs(compute_, searches);
  const Buffer<ShiftPeakTask::Peaks> peaks(compute_, queries.size());
  JobFft::in_chunks(queries.size(), fft_.get_capacity(), [&](std::size_t first, std::size_t jobs) {
    if (turned) {
      paint(paint_jobs.data() + first, jobs, reference_placing_, false, fft_.get_spectra());
    }
    correlate(product_jobs.data() + first, jobs);
    launch(compute_, jobs,
           ShiftPeakTask{peak_jobs.data() + first, canvas_, overlap_.data(), allowed_.data(), fft_.get_reals(),
                         peaks.data() + first});
  });
  return peaks.download();
}

}  // namespace beadtrack
