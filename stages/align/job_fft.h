#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "stages/align/tasks.h"
#include "stages/fft/fft_plan.h"

namespace beadtrack {

/// The smallest fast size from `size` up that whole lanes fill.
inline int get_padded_fft_size(int size) {
  return row_multiple * get_fast_fft_size((size + row_multiple / 2 - 1) / (row_multiple / 2)) / 2;
}

/// Scratch arrays for a chunk of jobs, and the transforms between them. The CPU takes a job at a time, which stays in
/// its cache, and a GPU enough to hide the launches.
class JobFft {
 public:
  /// Each job has `arrays` arrays of these sizes.
  JobFft(Compute& compute, std::vector<int> sizes, std::size_t arrays)
      : compute_(compute), sizes_(std::move(sizes)), arrays_(arrays) {
    const std::size_t rows = arrays * (sizes_.size() == 2 ? sizes_[0] : 1);
    reals_per_job_ = rows * sizes_.back();
    bins_per_job_ = rows * (sizes_.back() / 2 + 1);
    constexpr std::size_t gpu_chunk_floats = 8 << 20;
    capacity_ = compute.is_on_gpu() ? std::clamp<std::size_t>(gpu_chunk_floats / reals_per_job_, 1, 4096) : 1;
    reals_ = Buffer<float>(compute, capacity_ * reals_per_job_);
    spectra_ = Buffer<Complex<float>>(compute, capacity_ * bins_per_job_);
    reals_.zero();
    spectra_.zero();
  }

  [[nodiscard]] std::size_t get_bins_per_job() const { return bins_per_job_; }
  [[nodiscard]] std::size_t get_capacity() const { return capacity_; }
  [[nodiscard]] float* get_reals() const { return reals_.data(); }
  [[nodiscard]] Complex<float>* get_spectra() const { return spectra_.data(); }

  /// The spectra that `forward` writes for so many jobs, taken in chunks.
  [[nodiscard]] std::size_t get_padded_size(std::size_t jobs) const {
    return jobs % capacity_ == 0 ? jobs : jobs - jobs % capacity_ + get_batch(jobs % capacity_);
  }
  void run_forward(std::size_t jobs, Complex<float>* to) { get_plan_for(jobs).run_forward(get_reals(), to); }
  /// Destroys the spectra.
  void run_inverse(std::size_t jobs) { get_plan_for(jobs).run_inverse(get_spectra(), get_reals()); }

  /// Calls `work(first, count)` for each chunk of `jobs`, which are at most `maximum` long.
  template <class Work>
  static void in_chunks(std::size_t jobs, std::size_t maximum, const Work& work) {
    for (std::size_t first = 0; first < jobs; first += maximum) {
      work(first, std::min(maximum, jobs - first));
    }
  }

 private:
  /// Plans are slow to make, so a few sizes serve all counts.
  [[nodiscard]] std::size_t get_batch(std::size_t jobs) const {
    std::size_t batch = capacity_;
    while (batch / 2 >= std::max(jobs, capacity_ / 32)) {
      batch /= 2;
    }
    return batch;
  }

  const RealFft<float>& get_plan_for(std::size_t jobs) {
    const std::size_t batch = get_batch(jobs);
    return plans_.try_emplace(batch, compute_, sizes_, batch * arrays_).first->second;
  }

  Compute& compute_;
  std::vector<int> sizes_;
  std::size_t arrays_;
  std::size_t reals_per_job_;
  std::size_t bins_per_job_;
  std::size_t capacity_;
  Buffer<float> reals_;
  Buffer<Complex<float>> spectra_;
  std::map<std::size_t, RealFft<float>> plans_;
};

}  // namespace beadtrack
