#include "bench/benchmark.h"

#include <algorithm>
#include <random>

#include "bench/trials.h"
#include "core/error.h"
#include "core/thread_pool.h"
#include "cudatrack/cuda_backend.h"
#include "engine/make_tracker.h"

namespace beadtrack {
namespace {

struct Workload {
  SceneSettings scene;
  Method method = Method::fit;
  bool calibrated = false;

  [[nodiscard]] std::string get_display_name() const {
    return fmt::format(
        "{} x {} px {}{}{}{}", scene.beads, scene.roi_px, get_name(scene.type), scene.scattered ? ", scattered" : "",
        method == Method::fit ? "" : fmt::format(", {}", get_name(method)), calibrated ? ", calibrated" : "");
  }
};

/// A workload with its scene and tables made.
struct Prepared : Workload {
  explicit Prepared(const Workload& workload) : Workload(workload), frames(scene), tables(frames.make_tables()) {}

  Scene frames;
  LookupTables tables;
};

class Benchmark {
 public:
  Benchmark(const BenchSettings& settings, const std::function<void(std::string_view)>& print,
            const std::function<void()>& poll)
      : settings_(settings),
        print_(print),
        poll_(poll),
        has_gpu_(!settings.devices.empty() || get_cuda_device_count() > 0) {
    cpu_.backend = BackendKind::cpu;
    cpu_.threads = settings.threads;
    gpu_ = cpu_;
    gpu_.backend = BackendKind::cuda;
    gpu_.devices = settings.devices;
  }

  void run() {
    print_(make_tracker(cpu_)->description());
    if (has_gpu_) {
      print_(make_tracker(gpu_)->description());
      const int device = settings_.devices.empty() ? 0 : settings_.devices.front();
      bus_bytes_per_s_ = measure_bus_bytes_per_s(device);
      print_(fmt::format("bus to GPU {}: {:.1f} GB/s", device, bus_bytes_per_s_ / 1e9));
    } else {
      print_("no GPU, so the gpu, latency and live parts are left out");
    }
    print_("");
    print_(fmt::format("{:<38}{:<17}{:<37}{:>7}{:>9}{:>8}", "workload", "on", "measured", "ok", "xy px", "z nm"));
    constexpr std::array parts{&Benchmark::benchmark_cpu,  &Benchmark::benchmark_gpu,    &Benchmark::benchmark_latency,
                               &Benchmark::benchmark_live, &Benchmark::benchmark_tables, &Benchmark::benchmark_sweep};
    for (const BenchPart part : settings_.parts) {
      if (has_gpu_ || (part != BenchPart::gpu && part != BenchPart::latency && part != BenchPart::live)) {
        (this->*parts.at(static_cast<std::size_t>(part)))();
      }
    }
    if (!wrong_.empty()) {
      throw Error("the results for {} are far from the simulated truth", wrong_);
    }
  }

 private:
  [[nodiscard]] Workload make_default_workload(int roi_px = 64, PixelType type = PixelType::u8) const {
    return {{.roi_px = roi_px, .type = type, .beads = settings_.beads}};
  }

  void benchmark_cpu() {
    for (const int roi_px : {64, 100}) {
      const Prepared work(make_default_workload(roi_px));
      const double one = measure_on_cpu(work, 1, 0);
      if (get_thread_count(cpu_.threads) > 1) {
        measure_on_cpu(work, get_thread_count(cpu_.threads), one);
      }
    }
  }

  void benchmark_gpu() {
    const Prepared dense(make_default_workload());
    measure_on_gpu(dense, FrameMemory::pinned);
    measure_on_gpu(Prepared(make_default_workload(100)), FrameMemory::pinned);
    measure_on_gpu(Prepared(make_default_workload(100, PixelType::u16)), FrameMemory::pinned);
    const Prepared scattered({{.beads = settings_.beads, .scattered = true}});
    measure_on_gpu(scattered, FrameMemory::pinned);
    measure_on_gpu(scattered, FrameMemory::ordinary);
    measure_on_gpu(dense, FrameMemory::device);
    measure_on_gpu(Prepared({make_default_workload().scene, Method::qi}), FrameMemory::pinned);
  }

  void benchmark_latency() {
    for (const int beads : {1, 100, settings_.beads}) {
      const Prepared work({{.beads = beads}});
      // A caller that has slept comes back to cold caches.
      for (const int pause_ms : {0, 1}) {
        QueueTrial trial(work.frames, work.tables, gpu_, FrameMemory::pinned);
        const Latency measured = trial.measure_idle_latency(settings_.seconds, std::chrono::milliseconds(pause_ms));
        report(work, pause_ms == 0 ? "GPU, lone frame" : "GPU, after sleep", format_percentiles(measured),
               measured.accuracy, trial);
      }
    }
  }

  void benchmark_live() {
    const Prepared work(make_default_workload());
    TrackerSettings settings = gpu_;
    settings.when_full = WhenFull::refuse;
    QueueTrial trial(work.frames, work.tables, settings, FrameMemory::pinned);
    const std::filesystem::path traces =
        (settings_.directory.empty() ? std::filesystem::temp_directory_path() : settings_.directory) /
        fmt::format("beadtrack-bench-{:08x}.h5", std::random_device()());
    const Latency measured = trial.measure_live(settings_.live_seconds, 1000, traces, poll_);
    std::filesystem::remove(traces);
    report(work, "GPU, 1 kHz, HDF5",
           fmt::format("{}, {} dropped", format_percentiles(measured), measured.frames_dropped), measured.accuracy,
           trial);
  }

  void benchmark_tables() {
    constexpr int planes = 500;
    const Workload work = make_default_workload();
    const double seconds = measure_table_build_s(Scene(work.scene), planes, cpu_.threads, poll_);
    print_(fmt::format("{:<38}{:<17}tables from {} frames in {:.1f} s", work.get_display_name(),
                       get_cpu_name(get_thread_count(cpu_.threads)), planes, seconds));
  }

  void benchmark_sweep() {
    std::vector<Workload> workloads;
    for (const int roi_px : {24, 32, 48, 64, 65, 80, 100, 128, 160, 200, 256}) {
      workloads.push_back(make_default_workload(roi_px));
    }
    for (const PixelType type : {PixelType::u16, PixelType::f32}) {
      for (const int roi_px : {24, 64, 256}) {
        workloads.push_back(make_default_workload(roi_px, type));
      }
    }
    for (std::size_t method = 1; method < method_names.size(); ++method) {
      workloads.push_back({make_default_workload().scene, static_cast<Method>(method)});
    }
    for (const int beads : {1, 10, 100, 5000}) {
      workloads.push_back({{.beads = beads}});
    }
    workloads.push_back({make_default_workload().scene, Method::fit, true});
    for (const Workload& workload : workloads) {
      const Prepared work(workload);
      measure_on_cpu(work, get_thread_count(cpu_.threads), 0);
      if (has_gpu_) {
        measure_on_gpu(work, FrameMemory::pinned);
        measure_on_gpu(work, FrameMemory::device);
      }
    }
  }

  static std::string get_cpu_name(int threads) {
    return fmt::format("CPU, {} thread{}", threads, threads == 1 ? "" : "s");
  }

  static std::string format_percentiles(const Latency& latency) {
    return fmt::format("p50 {:.0f} us, p99 {:.0f} us", latency.median_s * 1e6, latency.p99_s * 1e6);
  }

  /// `one_thread_per_s` is zero if there is nothing to compare with.
  double measure_on_cpu(const Prepared& work, int threads, double one_thread_per_s) {
    TrackerSettings settings = cpu_;
    settings.threads = threads;
    return measure_throughput(work, settings, FrameMemory::ordinary, get_cpu_name(threads), [&](double rate) {
      return one_thread_per_s > 0 ? fmt::format(", {:.1f} x one", rate / one_thread_per_s) : "";
    });
  }

  void measure_on_gpu(const Prepared& work, FrameMemory memory) {
    constexpr std::array<std::string_view, 3> names{"GPU, ordinary", "GPU, pinned", "GPU, on device"};
    const double region_bytes = work.scene.roi_px * work.scene.roi_px * get_bytes_per_pixel(work.scene.type);
    measure_throughput(work, gpu_, memory, names.at(static_cast<std::size_t>(memory)), [&](double rate) {
      return memory == FrameMemory::device
                 ? ""
                 : fmt::format(", {:.0f}% of bus", 100 * rate * region_bytes / bus_bytes_per_s_);
    });
  }

  double measure_throughput(const Prepared& work, TrackerSettings settings, FrameMemory memory, std::string_view where,
                            const std::function<std::string(double)>& format_suffix) {
    settings.method = work.method;
    QueueTrial trial(work.frames, work.tables, settings, memory);
    if (work.calibrated) {
      const ImageFormat& format = work.frames.format();
      trial.get_tracker().set_calibration(std::make_shared<PixelCalibration>(
          format.width, format.height, std::span<const float>(), std::vector<float>(format.pixel_count(), 1)));
    }
    const auto [rate, accuracy] = trial.measure_throughput(settings_.seconds);
    const std::string speed = rate >= 1e6 ? fmt::format("{:.2f} M", rate / 1e6) : fmt::format("{:.1f} k", rate / 1e3);
    report(work, where, fmt::format("{} regions/s{}", speed, format_suffix(rate)), accuracy, trial);
    return rate;
  }

  void report(const Workload& work, std::string_view where, std::string_view figure, const Accuracy& accuracy,
              QueueTrial& trial) {
    print_(fmt::format("{:<38}{:<17}{:<37}{:>6.1f}%{:>9.4f}{:>8.1f}", work.get_display_name(), where, figure,
                       100 * accuracy.get_ok_fraction(), accuracy.compute_xy_error_px(),
                       1000 * accuracy.compute_z_error_um()));
    std::ranges::for_each(trial.get_tracker().take_notices(), print_);
    if (work.method == Method::fit && !accuracy.is_accurate()) {
      wrong_ = fmt::format("{} ({})", work.get_display_name(), where);
    }
    poll_();
  }

  const BenchSettings& settings_;
  const std::function<void(std::string_view)>& print_;
  const std::function<void()>& poll_;
  bool has_gpu_;
  TrackerSettings cpu_;
  TrackerSettings gpu_;
  double bus_bytes_per_s_ = 0;
  std::string wrong_;
};

}  // namespace

void run_benchmark(const BenchSettings& settings, const std::function<void(std::string_view)>& print,
                   const std::function<void()>& poll) {
  Benchmark(settings, print, poll).run();
}

}  // namespace beadtrack
