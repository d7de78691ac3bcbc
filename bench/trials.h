#pragma once

// Timed runs through the public queue, from submit to fetch. Every result is compared with the truth.

#include <cmath>
#include <filesystem>
#include <functional>

#include "bench/scene.h"

namespace beadtrack {

enum class FrameMemory : std::uint8_t { ordinary, pinned, device, copied };

/// How the results compare with a scene's truth.
class Accuracy {
 public:
  /// Takes C++ or C results.
  void add(const Scene& scene, const auto& results) {
    Accuracy sums = *this;
    for (const auto& result : results) {
      if (static_cast<Status>(result.status) == Status::ok) {
        const auto [x, y, z] = scene.get_truth(result.frame, result.bead);
        sums.ok_ += 1;
        sums.xy_squares_ += (result.x_px - x) * (result.x_px - x) + (result.y_px - y) * (result.y_px - y);
        sums.z_squares_ += (result.z_um - z) * (result.z_um - z);
      }
    }
    *this = sums;
    all_ += static_cast<double>(results.size());
  }

  [[nodiscard]] double get_ok_fraction() const { return ok_ / all_; }
  /// RMS over the results that are ok.
  [[nodiscard]] double compute_xy_error_px() const { return std::sqrt(xy_squares_ / ok_ / 2); }
  [[nodiscard]] double compute_z_error_um() const { return std::sqrt(z_squares_ / ok_); }
  /// The limits are several times the noise of the smallest regions, and far below the beads' spread.
  [[nodiscard]] bool is_accurate() const {
    return get_ok_fraction() > 0.95 && compute_xy_error_px() < 0.1 && compute_z_error_um() < 0.1;
  }

 private:
  double all_ = 0;
  double ok_ = 0;
  double xy_squares_ = 0;
  double z_squares_ = 0;
};

struct Throughput {
  double regions_per_s = 0;
  Accuracy accuracy;
};

struct Latency {
  double median_s = 0;
  double p99_s = 0;
  std::uint64_t frames_dropped = 0;
  Accuracy accuracy;
};

/// A tracker with a scene's tables, and more of its frames than the caches hold. It serves for one measurement.
class Trial {
 public:
  explicit Trial(const Scene& scene) : scene_(scene) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  virtual ~Trial() = default;

  /// One thread keeps the queue full while another fetches. A warm-up comes first.
  Throughput measure_throughput(double seconds);
  /// Sleeps for `pause`, submits a frame to the idle tracker and fetches it, again and again.
  Latency measure_idle_latency(double seconds, std::chrono::milliseconds pause);

  /// The count of frames to prepare.
  [[nodiscard]] std::size_t get_frame_count() const;
  /// The numbers keep rising, and still tell the scene which frame this is.
  [[nodiscard]] std::uint64_t get_frame_number(std::uint64_t index) const {
    return index % get_frame_count() + index / get_frame_count() * Scene::period;
  }
  virtual void submit_frame(std::uint64_t index, double time_s) = 0;
  /// Waits up to `fetch_timeout`. Returns how many results it added.
  virtual std::size_t fetch_results(Accuracy& accuracy) = 0;

 protected:
  static constexpr std::chrono::milliseconds fetch_timeout{20};
  static constexpr std::size_t max_fetch_count = 4096;

  const Scene& scene_;
};

/// Through QueuedTracker.
class QueueTrial final : public Trial {
 public:
  QueueTrial(const Scene& scene, const LookupTables& tables, TrackerSettings settings, FrameMemory memory);

  [[nodiscard]] QueuedTracker& get_tracker() { return *tracker_; }
  /// Frames arrive by the clock, and the results go to a trace file. `poll` is called often, and may throw.
  Latency measure_live(double seconds, double frame_rate_hz, const std::filesystem::path& traces,
                       const std::function<void()>& poll);

  void submit_frame(std::uint64_t index, double time_s) override;
  std::size_t fetch_results(Accuracy& accuracy) override;

 private:
  const LookupTables& tables_;
  TrackerSettings settings_;
  bool copies_;
  std::unique_ptr<QueuedTracker> tracker_;
  std::vector<Frame> frames_;
  std::vector<Result> results_{max_fetch_count};
};

/// The time that TableBuilder takes over a stack of the scene's beads. `poll` is called often, and may throw.
double measure_table_build_s(const Scene& scene, int planes, int threads, const std::function<void()>& poll);

}  // namespace beadtrack
