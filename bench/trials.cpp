#include "bench/trials.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "core/error.h"
#include "cudatrack/cuda_backend.h"
#include "engine/make_tracker.h"
#include "engine/table_builder.h"
#include "io/async_sink.h"
#include "io/trace_sink.h"

namespace beadtrack {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t uncached_bytes = std::size_t{256} << 20U;

constexpr std::size_t max_unwritten_frames = 512;

double get_seconds_since(Clock::time_point start) { return Seconds(Clock::now() - start).count(); }

void set_percentiles(Latency& latency, std::vector<double> delays_s) {
  std::ranges::sort(delays_s);
  latency.median_s = delays_s.at(delays_s.size() / 2);
  latency.p99_s = delays_s.at(delays_s.size() * 99 / 100);
}

/// Calls `step(0)`, `step(1)` and so on in a thread of its own, until that returns false or this is destroyed.
class Producer {
 public:
  Producer(Trial& trial, std::function<bool(std::uint64_t)> step)
      : trial_(trial), done_(std::async(std::launch::async, [this, step = std::move(step)] {
          for (std::uint64_t number = 0; !stopping_ && step(number); ++number) {
          }
        })) {}

  /// Frees a slot of the queue, which the thread may be waiting for.
  ~Producer() {
    stopping_ = true;
    try {
      for (Accuracy ignored; is_running();) {
        trial_.fetch_results(ignored);
      }
    } catch (const std::exception&) {
      return;  // A tracker that has failed stops the thread too.
    }
  }

  /// Throws what `step` threw.
  bool is_running() {
    if (done_.valid() && done_.wait_for(Seconds(0)) == std::future_status::ready) {
      done_.get();
    }
    return done_.valid();
  }

 private:
  Trial& trial_;
  std::atomic<bool> stopping_ = false;
  std::future<void> done_;
};

}  // namespace

std::size_t Trial::get_frame_count() const {
  return std::clamp<std::size_t>(uncached_bytes / scene_.format().bytes(), 1, Scene::period);
}

QueueTrial::QueueTrial(const Scene& scene, const LookupTables& tables, TrackerSettings settings, FrameMemory memory)
    : Trial(scene), tables_(tables), settings_(std::move(settings)), copies_(memory == FrameMemory::copied) {
  settings_.roi_px = scene.get_settings().roi_px;
  tracker_ = make_tracker(settings_);
  tracker_->set_tables(&tables);
  const std::size_t bytes = scene.format().bytes();
  frames_.resize(get_frame_count());
  for (std::size_t number = 0; number < frames_.size(); ++number) {
    Frame& frame = frames_[number];
    std::shared_ptr<const std::byte> pixels;
    if (memory == FrameMemory::pinned || memory == FrameMemory::copied) {
      const auto buffer = tracker_->allocate_frame(bytes);
      scene.paint(number, buffer.get());
      pixels = buffer;
    } else {
      const auto image = std::make_shared<Image>(scene.render(number));
      pixels = {image, image->data()};
    }
    if (memory == FrameMemory::device) {
      frame.device = settings_.devices.empty() ? 0 : settings_.devices.front();
      pixels = copy_to_device({pixels.get(), bytes}, frame.device);
    }
    frame.image = {scene.format(), pixels.get()};
    frame.owner = pixels;
  }
}

void QueueTrial::submit_frame(std::uint64_t index, double time_s) {
  Frame frame = frames_[index % frames_.size()];
  frame.number = get_frame_number(index);
  frame.time_s = time_s;
  if (copies_) {
    frame.owner.reset();
  }
  tracker_->submit(frame, scene_.get_regions());
}

std::size_t QueueTrial::fetch_results(Accuracy& accuracy) {
  const std::size_t count = tracker_->fetch(results_, fetch_timeout);
  accuracy.add(scene_, std::span(results_).first(count));
  return count;
}

Throughput Trial::measure_throughput(double seconds) {
  Throughput measured;
  Producer producer(*this, [this](std::uint64_t index) {
    submit_frame(index, 0);
    return true;
  });
  // Both ends of an interval fall where a frame's last result comes out.
  const auto measure_rate = [&](double duration_s) {
    const auto start = Clock::now();
    std::size_t regions = 0;
    std::size_t count = 0;
    do {
      regions += count = fetch_results(measured.accuracy);
    } while (count == 0 ? producer.is_running()
                        : regions % scene_.get_regions().size() != 0 || get_seconds_since(start) < duration_s);
    return static_cast<double>(regions) / get_seconds_since(start);
  };
  measure_rate(seconds / 3);
  measured.regions_per_s = measure_rate(seconds);
  return measured;
}

Latency Trial::measure_idle_latency(double seconds, std::chrono::milliseconds pause) {
  Latency measured;
  std::vector<double> delays_s;
  const auto start = Clock::now();
  do {
    std::this_thread::sleep_for(pause);
    const auto submitted = Clock::now();
    submit_frame(delays_s.size(), 0);
    for (std::size_t count = 0; count < scene_.get_regions().size();) {
      count += fetch_results(measured.accuracy);
    }
    delays_s.push_back(get_seconds_since(submitted));
  } while (get_seconds_since(start) < seconds);
  set_percentiles(measured, std::move(delays_s));
  return measured;
}

Latency QueueTrial::measure_live(double seconds, double frame_rate_hz, const std::filesystem::path& traces,
                                 const std::function<void()>& poll) {
  TraceDescription description;
  description.beads = scene_.get_beads();
  description.settings = settings_;
  description.source = "beadtrack bench";
  description.backend = tracker_->description();
  description.tables = std::make_shared<LookupTables>(tables_);
  const auto sink = make_trace_sink({traces, IfExists::refuse}, description);
  Latency measured;
  struct CheckingSink final : RecordSink {
    CheckingSink(const Scene& truth, Accuracy& sum, RecordSink& file) : scene(truth), accuracy(sum), next(file) {}
    void append(const Record& record) override {
      next.append(record);
      accuracy.add(scene, std::get<FrameRecord>(record).results);
    }
    const Scene& scene;
    Accuracy& accuracy;
    RecordSink& next;
  } checker(scene_, measured.accuracy, *sink);
  AsyncSink writer(checker, max_unwritten_frames * scene_.get_regions().size() * sizeof(Result));

  const auto frames = static_cast<std::uint64_t>(std::ceil(seconds * frame_rate_hz));
  std::vector<double> delays_s;
  delays_s.reserve(frames);
  const auto start = Clock::now();
  // Delays count from when a frame was scheduled, so that a stalled submitter cannot hide them.
  Producer camera(*this, [&](std::uint64_t number) {
    const double scheduled_s = static_cast<double>(number) / frame_rate_hz;
    std::this_thread::sleep_until(start + Seconds(scheduled_s));
    submit_frame(number, scheduled_s);
    return number + 1 < frames;
  });
  std::vector<Result> results(scene_.get_regions().size());
  while (camera.is_running() || tracker_->counters().queue_length() > 0) {
    poll();
    if (tracker_->fetch(results, fetch_timeout) > 0) {
      delays_s.push_back(get_seconds_since(start) - results.front().time_s);
      writer.wait_for_capacity(no_deadline);
      writer.enqueue(FrameRecord{{results.front().frame, results.front().time_s, FrameStatus::tracked}, results});
    }
  }
  writer.close();
  sink->close();
  measured.frames_dropped = tracker_->counters().frames_refused;
  set_percentiles(measured, std::move(delays_s));
  return measured;
}

double measure_table_build_s(const Scene& scene, int planes, int threads, const std::function<void()>& poll) {
  BuildSettings settings;
  settings.roi_px = scene.get_settings().roi_px;
  settings.threads = threads;
  TableBuilder builder(scene.get_beads(), settings);
  Image frame(scene.format());
  double seconds = 0;
  for (int plane = 0; plane < planes; ++plane) {
    poll();
    const double z_um = scene.paint_stack(plane, planes, frame.data());
    const auto start = Clock::now();
    builder.add_frame(frame.view(), z_um);
    seconds += get_seconds_since(start);
  }
  const auto start = Clock::now();
  const LookupTables tables = builder.finish([&](auto...) { poll(); });
  seconds += get_seconds_since(start);
  if (const auto failed = std::ranges::find(tables.beads, false, &BeadTable::is_usable); failed != tables.beads.end()) {
    throw Error("the table of simulated bead {} could not be built: {}", failed->bead.id, failed->failure);
  }
  return seconds;
}

}  // namespace beadtrack
