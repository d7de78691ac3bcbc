// The C API's throughput and latency beside the C++ queue's, on the same frames and with the same loops. The queue
// does not follow beads, so the C API is compared with that off, and then timed with it on.
//
// usage: c_api_benchmark [SECONDS_PER_RUN [BEADS...]]

#include <random>

#include "bench/trials.h"
#include "bindings/c/beadtrack.h"
#include "core/error.h"
#include "core/statistics.h"
#include "cudatrack/cuda_backend.h"
#include "io/table_file.h"

using namespace beadtrack;

namespace {

struct Job {
  const Scene& scene;
  const LookupTables& tables;
  BackendKind backend;
  bool borrowed;
};

class CTrial final : public Trial {
 public:
  CTrial(const Job& job, bool follow) : Trial(job.scene), borrowed_(job.borrowed) {
    bt_settings settings{};
    check(bt_default_settings(&settings, sizeof settings));
    settings.backend = static_cast<std::int32_t>(job.backend);
    settings.follow_beads = follow ? 1 : 0;
    settings.submit_timeout_ms = -1;
    check(bt_create_tracker(&settings, sizeof settings, nullptr, 0, &tracker_));

    const auto path = std::filesystem::temp_directory_path() / fmt::format("beadtrack-{:x}.h5", std::random_device{}());
    write_lookup_tables({path, IfExists::refuse}, job.tables);
    bt_handle handle = 0;
    const std::int32_t loaded = bt_load_tables(path.c_str(), &handle);
    std::filesystem::remove(path);
    check(loaded);
    check(bt_set_tables(tracker_, handle, -1));

    std::vector<double> xy_px;
    for (const Bead& bead : job.scene.get_beads()) {
      xy_px.insert(xy_px.end(), {bead.x_px, bead.y_px});
    }
    check(bt_set_beads(tracker_, nullptr, xy_px.data(), job.scene.get_settings().beads));
    const std::size_t bytes = scene_.format().bytes();
    check(bt_allocate_buffer(tracker_, static_cast<std::int64_t>(get_frame_count() * bytes), &handle, &memory_));
    for (std::size_t index = 0; index < get_frame_count(); ++index) {
      scene_.paint(index, get_pixels(index));
    }
  }
  ~CTrial() override { bt_release_all(); }

  void submit_frame(std::uint64_t index, double /*time_s*/) override {
    bt_frame frame{};
    frame.number = get_frame_number(index);
    frame.width = scene_.format().width;
    frame.height = scene_.format().height;
    frame.borrowed = borrowed_ ? 1 : 0;
    check(bt_submit_frame(tracker_, &frame, get_pixels(index), static_cast<std::int64_t>(scene_.format().bytes())));
  }

  std::size_t fetch_results(Accuracy& accuracy) override {
    std::int32_t count = 0;
    check(bt_fetch(tracker_, results_.data(), max_fetch_count, fetch_timeout.count(), &count));
    accuracy.add(scene_, std::span(results_).first(count));
    return count;
  }

 private:
  [[nodiscard]] std::byte* get_pixels(std::uint64_t index) const {
    return static_cast<std::byte*>(memory_) + index % get_frame_count() * scene_.format().bytes();
  }

  void check(std::int32_t code) const {
    if (code != BT_OK) {
      std::array<char, 1024> text{};
      bt_error_text(tracker_, text.data(), text.size());
      throw Error("{}", text.data());
    }
  }

  bool borrowed_;
  bt_handle tracker_ = 0;
  void* memory_ = nullptr;
  std::vector<bt_result> results_{max_fetch_count};
};

auto require_accurate(const auto& measurement) {
  if (!measurement.accuracy.is_accurate()) {
    throw Error("the results are far from the simulated truth");
  }
  return measurement;
}

void compare_interfaces(const Job& job, double seconds) {
  TrackerSettings settings;
  settings.backend = job.backend;
  const auto make_queue = [&] {
    return QueueTrial(job.scene, job.tables, settings, job.borrowed ? FrameMemory::pinned : FrameMemory::copied);
  };
  const auto measure_rate = [&](Trial&& trial) {
    return require_accurate(trial.measure_throughput(seconds)).regions_per_s;
  };
  const auto measure_latency_us = [&](Trial&& trial) {
    return 1e6 * require_accurate(trial.measure_idle_latency(seconds / 3, std::chrono::milliseconds(1))).median_s;
  };
  std::vector<double> cpp_rates;
  std::vector<double> c_rates;
  for (int round = 0; round < 3; ++round) {
    cpp_rates.push_back(measure_rate(make_queue()));
    c_rates.push_back(measure_rate(CTrial(job, false)));
  }
  // One at a time: the temporaries of one expression would coexist.
  const double following_rate = measure_rate(CTrial(job, true));
  const double cpp_latency_us = measure_latency_us(make_queue());
  const double c_latency_us = measure_latency_us(CTrial(job, false));
  fmt::print("{:5} {:8} {:10.0f} {:10.0f} {:7.1f}% {:12.0f} {:7.0f} {:7.0f}  {}\n", job.scene.get_regions().size(),
             job.borrowed ? "borrowed" : "copied", compute_median(cpp_rates), compute_median(c_rates),
             100 * compute_median(c_rates) / compute_median(cpp_rates), following_rate, cpp_latency_us, c_latency_us,
             get_name(job.backend));
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

int main(int argc, char** argv) try {
  const double seconds = argc > 1 ? std::stod(argv[1]) : 1;
  const auto bead_counts =
      argc > 2 ? std::vector<std::string>(argv + 2, argv + argc) : std::vector<std::string>{"1000", "100", "10"};
  fmt::print("{:15}{:-^43} {:-^15}\n", "", " regions/s ", " latency, us ");
  fmt::print("{:5} {:8} {:>10} {:>10} {:>8} {:>12} {:>7} {:>7}\n", "beads", "frames", "C++", "C", "share",
             "C, following", "C++", "C");
  for (const std::string& beads : bead_counts) {
    const Scene scene({.beads = std::stoi(beads)});
    const LookupTables tables = scene.make_tables();
    for (const BackendKind backend : {BackendKind::cuda, BackendKind::cpu}) {
      for (const bool borrowed : {true, false}) {
        if (backend == BackendKind::cpu || get_cuda_device_count() > 0) {
          compare_interfaces({scene, tables, backend, borrowed}, seconds);
        }
      }
    }
  }
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "c_api_benchmark: %s\n", error.what()));
  return 1;
}
