#include "engine/replay.h"

#include <algorithm>

#include "engine/replay/frame_prefetcher.h"
#include "engine/replay/warm_up.h"
#include "engine/table_provenance.h"
#include "io/async_sink.h"

namespace beadtrack {
namespace {

constexpr std::size_t result_batch_bytes = 1 << 19;
constexpr std::size_t result_backlog_bytes = 4 * result_batch_bytes;
constexpr std::chrono::milliseconds poll_interval(100);

int get_max_frames_in_flight(const ImageFormat& format, bool follow) {
  constexpr std::size_t max_bytes_in_flight = 64 << 20;
  return static_cast<int>(
      std::clamp<std::size_t>(follow ? 0 : max_bytes_in_flight / format.bytes(), RegionFollower::lag_frames, 128));
}

TrackerSettings validate_replay(FrameSource& source, TrackerSettings tracker, const TrackingSetup& setup,
                                const ReplaySettings& settings) {
  if (setup.tables) {
    require_same_pixel_size(*setup.tables, {1000 * source.get_geometry().pixel_x_um, settings.nm_per_px.value_or(0)});
    if (setup.beads_from_tables) {
      require_same_crop(*setup.tables, source.format(), [&] { return source.read(0); });
    }
  }
  require_inside(setup.beads, source.format());
  require_matching_size(setup.choose_calibration(), source.format());
  if (settings.frame_rate_hz && !(*settings.frame_rate_hz > 0 && std::isfinite(*settings.frame_rate_hz))) {
    throw Error("fps is {:g}; it must be above zero", *settings.frame_rate_hz);
  }
  tracker.queue_capacity_frames = get_max_frames_in_flight(source.format(), setup.follow);
  return tracker;
}

}  // namespace

Replay::Replay(FrameSource& source, const TrackerSettings& tracker, const TrackingSetup& setup, ReplaySettings settings)
    : source_(source),
      settings_(std::move(settings)),
      frame_count_(settings_.frames.count_frames_in(source)),
      roi_px_(tracker.roi_px),
      setup_(setup),
      pipeline_(validate_replay(source, tracker, setup, settings_), setup, *this) {}

ReplaySummary Replay::run(RecordSink& sink) {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t first = settings_.frames.first;
  if ((setup_.follow || setup_.stages.alignment) && first > 0) {
    summary_.entry = warm_up();
  }
  AsyncSink writer(sink, result_backlog_bytes, result_batch_bytes);
  output_ = &writer;
  summary_.exit = track_frames(first, first + frame_count_);
  writer.close();
  summary_.backend = get_backend();
  summary_.elapsed_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return std::move(summary_);
}

void Replay::append(const Record& record) {
  const auto* frame = std::get_if<FrameRecord>(&record);
  if (frame != nullptr && frame->info.number == last_number_) {
    last_frame_ = *frame;
  }
  if (frame != nullptr && output_ != nullptr) {
    for (const Result& result : frame->results) {
      ++summary_.results_by_status[std::to_underlying(result.status)];
    }
    ++summary_.frames;
    output_->append(record);
  }
}

BoundaryState Replay::warm_up() {
  constexpr std::uint64_t settle = RegionFollower::settle_frames;
  const std::uint64_t first = settings_.frames.first;
  const std::uint64_t start = (first - std::clamp<std::uint64_t>(settings_.run_up_frames, 1, first)) / settle * settle;
  const WarmUp context{source_, pipeline_, roi_px_, std::bind_front(&Replay::track_one, this)};
  follow_in_time_lapse(context, start);
  BoundaryState state = track_frames(start, first);
  if (auto listed = setup_.follow ? find_listed_in_frame(context, setup_.beads, first, state.beads) : std::nullopt) {
    pipeline_.set_beads({});  // so that no bead keeps its state
    pipeline_.set_beads(setup_.beads);
    if (settings_.notice) {
      settings_.notice(
          fmt::format("the beads are listed where they are in frame {}, so following starts there", first));
    }
    state.beads = std::move(*listed);
  }
  return state;
}

BoundaryState Replay::track_frames(std::uint64_t first, std::uint64_t end) {
  FramePrefetcher frames(source_, first, end, pipeline_.get_tracker(),
                         get_max_frames_in_flight(source_.format(), setup_.follow));
  last_number_ = end - 1;
  for (std::uint64_t number = first; number < end; ++number) {
    SourceFrame frame = frames.read_next();
    if (settings_.frame_rate_hz) {
      frame.info.time_s = static_cast<double>(number) / *settings_.frame_rate_hz;
    }
    submit_frame(frame);
  }
  flush_frames();
  return {
      setup_.follow ? make_followed_beads(pipeline_.get_regions(), last_frame_.results) : std::vector<FollowedBead>(),
      last_frame_.info.shift};
}

std::vector<Result> Replay::track_one(std::uint64_t index, const ImageView& image, std::span<const Region> regions) {
  last_number_ = index;
  submit_frame({.info = {.number = index}, .image = image, .regions = regions});
  flush_frames();
  return last_frame_.results;
}

void Replay::submit_frame(const SourceFrame& frame) {
  for (bool accepted = false; !accepted; poll()) {
    accepted = pipeline_.submit_frame(frame, make_deadline(poll_interval));
  }
}

void Replay::flush_frames() {
  for (bool flushed = false; !flushed; poll()) {
    flushed = pipeline_.wait_for_frames(pipeline_.get_submitted_count(), make_deadline(poll_interval));
  }
}

void Replay::poll() {
  if (settings_.notice) {
    std::ranges::for_each(pipeline_.get_tracker().take_notices(), std::cref(settings_.notice));
  }
  report_progress(settings_.progress, summary_.frames, frame_count_);
}

}  // namespace beadtrack
