#include "bindings/c/tracker_handle.h"

#include "engine/table_provenance.h"
#include "io/utc_time.h"
#include "stages/align/frame_stages.h"

namespace beadtrack::capi {

TrackerHandle::TrackerHandle(const bt_settings& input, TrackerSettings settings)
    : c_settings_(input), settings_(std::move(settings)) {
  pipeline_.emplace(settings_, TrackingSetup{.follow = input.follow_beads != 0}, static_cast<RecordSink&>(*this),
                    TrackingPipeline::Delivery::by_deliver_calls);
  deliverer_ = std::jthread([this] { run_delivery(); });
}

TrackerHandle::~TrackerHandle() { stop_delivering(); }

void TrackerHandle::close() {
  {
    const Lock lock(mutex_);
    closed_ = true;
  }
  has_tracked_.notify_all();
  slot_available_.notify_all();
  const Lock control(control_);
  const auto recording = recording_ ? take_recording() : nullptr;
  stop_delivering();
  pipeline_.reset();
  if (recording) {
    recording->finish();
  }
}

TrackerHandle::Lock TrackerHandle::take_control() {
  Lock control(control_);
  if (closed_) {
    throw CodedError(BT_ERROR_HANDLE, "the tracker was released");
  }
  return control;
}

TrackerHandle::Lock TrackerHandle::drain() {
  Lock lock(mutex_);
  has_tracked_.wait(lock, [this] { return counters_.frames_tracked == counters_.frames_accepted || failure_; });
  return lock;
}

template <class Condition>
bool TrackerHandle::await(std::condition_variable& signal, Lock& lock, std::int32_t timeout_ms,
                          const Condition& condition) {
  const auto ended = [&] { return closed_ || failure_ || condition(); };
  if (timeout_ms < 0) {
    signal.wait(lock, ended);
  } else if (timeout_ms > 0 && !ended()) {
    signal.wait_for(lock, std::chrono::milliseconds(timeout_ms), ended);
  }
  if (closed_) {
    throw CodedError(BT_ERROR_HANDLE, "the tracker was released");
  }
  if (failure_ && !condition()) {
    std::rethrow_exception(failure_);
  }
  return condition();
}

std::string TrackerHandle::get_backend() {
  const Lock control = take_control();
  return pipeline_->get_tracker().description();
}

std::vector<std::string> TrackerHandle::take_notices() {
  const Lock control = take_control();
  return pipeline_->get_tracker().take_notices();
}

TrackingSetup TrackerHandle::get_setup() {
  const Lock control = take_control();
  return pipeline_->get_setup();
}

void TrackerHandle::set_beads(std::vector<Bead> beads) {
  const Lock control = take_control();
  pipeline_->set_beads(std::move(beads));
}

void TrackerHandle::set_tables(std::shared_ptr<const LookupTables> tables) {
  const Lock control = take_control();
  const bool removes = tables == nullptr;
  pipeline_->set_tables(std::move(tables));
  if (removes && recording_) {
    recording_->mark(MarkKind::event, "no lookup tables");
  }
}

void TrackerHandle::set_calibration(CalibrationRecord calibration) {
  const Lock control = take_control();
  pipeline_->set_calibration(std::move(calibration));
}

void TrackerHandle::set_radial_weights(std::span<const float> weights) {
  const Lock control = take_control();
  pipeline_->set_radial_weights({weights.begin(), weights.end()});
}

void TrackerHandle::set_frame_stages(FrameStageSettings stages) {
  const Lock control = take_control();
  pipeline_->set_stages(make_frame_stages(stages, {}, settings_));
}

void TrackerHandle::set_callback(Callback callback) {
  const Lock control = take_control();
  const Lock lock = drain();
  callback_ = std::move(callback);
}

std::shared_ptr<void> TrackerHandle::allocate(std::size_t bytes) {
  const Lock control = take_control();
  return remember(pipeline_->get_tracker().allocate_frame(bytes), bytes);
}

std::shared_ptr<void> TrackerHandle::register_memory(std::span<std::byte> memory) {
  const Lock control = take_control();
  return remember(pipeline_->get_tracker().register_memory(memory), memory.size());
}

std::shared_ptr<void> TrackerHandle::remember(std::shared_ptr<void> owner, std::size_t bytes) {
  const Lock lock(mutex_);
  std::erase_if(buffers_, [](const auto& entry) { return entry.second.owner.expired(); });
  buffers_.try_emplace(static_cast<const std::byte*>(owner.get()), RegisteredBuffer{bytes, owner});
  return owner;
}

std::shared_ptr<void> TrackerHandle::get_owner(const std::byte* address) const {
  const auto after = buffers_.upper_bound(address);
  if (after == buffers_.begin()) {
    return nullptr;
  }
  const auto& [start, memory] = *std::prev(after);
  return std::less{}(address, start + memory.bytes) ? memory.owner.lock() : nullptr;
}

void TrackerHandle::submit(const InputFrame& input, std::span<const Region> regions) {
  const FrameInfo info{.number = input.get_description().number, .time_s = input.get_description().time_s};
  // The slot is reserved without `control_`, which the thread that fetches may need first.
  Lock lock(mutex_);
  const auto buffer = get_owner(input.get_address());
  const auto capacity = static_cast<std::uint64_t>(settings_.queue_capacity_frames);
  if (!await(slot_available_, lock, c_settings_.submit_timeout_ms,
             [&] { return !failure_ && counters_.frames_queued < capacity; })) {
    ++counters_.frames_refused;
    if (recording_) {
      recording_->refuse(info);
    }
    throw CodedError(BT_ERROR_QUEUE_FULL,
                     "frame {} rejected: the queue is full (queue_capacity_frames={}, {} results not fetched)",
                     info.number, capacity, counters_.results_ready);
  }
  ++counters_.frames_queued;
  lock.unlock();
  try {
    enqueue(input, info, regions, buffer);
  } catch (...) {
    lock.lock();
    release_slots(1);
    throw;
  }
}

void TrackerHandle::enqueue(const InputFrame& input, const FrameInfo& info, std::span<const Region> regions,
                            const std::shared_ptr<void>& buffer) {
  const Lock control = take_control();
  SourceFrame frame{.info = info, .regions = regions};
  if (!input.is_missing()) {
    frame.image = input.view(unpacked_);
    frame.left = input.get_description().left;
    frame.top = input.get_description().top;
  }
  if (input.is_borrowed()) {
    frame.owner = std::shared_ptr<const void>(buffer, input.get_address());
  }
  // Following moves the beads' regions, but keeps their ids and their address.
  const std::span<const Region> tracked = regions.empty() ? pipeline_->get_regions() : regions;
  if (tracked.empty()) {
    throw CodedError(BT_ERROR_STATE, "there are no beads; call bt_set_beads first");
  }
  Lock lock(mutex_, std::defer_lock);
  std::shared_ptr<const std::vector<double>> columns;
  if (recording_) {
    lock.lock();
    columns = columns_;
    lock.unlock();
    recording_->check(info.number, tracked);
    frame.columns = columns ? *columns : std::span<const double>();
  }
  pipeline_->submit_frame(frame);
  lock.lock();
  counters_.frames_accepted = pipeline_->get_submitted_count();
  lock.unlock();
  if (recording_) {
    recording_->accept(info, tracked);
  }
}

void TrackerHandle::release_slots(std::size_t count) {
  counters_.frames_queued -= count;
  if (count > 0) {
    slot_available_.notify_all();
  }
}

void TrackerHandle::append(const Record& record) {
  if (const auto* frame = std::get_if<FrameRecord>(&record)) {
    deliver_frame(*frame);
  } else if (recording_) {
    recording_->add(record);
    if (std::string event = describe_change(record); !event.empty()) {
      recording_->mark(MarkKind::event, std::move(event));
    }
  }
}

void TrackerHandle::deliver_frame(const FrameRecord& frame) {
  if (callback_ && !closed_) {
    callback_(frame.results);
  }
  if (recording_) {
    recording_->add_results(frame.info, frame.columns, frame.results);
  }
  auto kept =
      c_settings_.keep_results != 0 && !callback_ ? std::make_shared<std::vector<Result>>(frame.results) : nullptr;
  const Lock lock(mutex_);
  // The submitting thread may not have counted the frame yet.
  counters_.frames_accepted = std::max(counters_.frames_accepted, ++counters_.frames_tracked);
  if (frame.info.status == FrameStatus::tracked) {
    last_shift_ = frame.info.shift;
  }
  if (kept) {
    counters_.results_ready += kept->size();
    ready_.push_back({std::move(kept)});
  } else {
    release_slots(1);
  }
}

void TrackerHandle::run_delivery() {
  mark_callback_thread();
  try {
    while (pipeline_->deliver_results()) {
      has_tracked_.notify_all();
    }
  } catch (...) {
    const Lock lock(mutex_);
    failure_ = std::current_exception();
    has_tracked_.notify_all();
    slot_available_.notify_all();
  }
}

void TrackerHandle::stop_delivering() {
  if (deliverer_.joinable()) {
    pipeline_->cancel();
    deliverer_.join();
  }
}

std::size_t TrackerHandle::fetch(std::size_t capacity, std::int32_t timeout_ms, const Callback& take) {
  if (c_settings_.keep_results == 0) {
    throw CodedError(BT_ERROR_STATE, "there is nothing to fetch, because keep_results is 0");
  }
  Lock lock(mutex_);
  await(has_tracked_, lock, timeout_ms, [this] { return !ready_.empty(); });
  // The copying happens without the lock, so each piece keeps its frame alive.
  std::vector<std::pair<std::span<const Result>, std::shared_ptr<const void>>> pieces;
  pieces.reserve(std::min(ready_.size(), capacity));
  const std::size_t frames_before = ready_.size();
  std::size_t count = 0;
  while (count < capacity && !ready_.empty()) {
    ReadyFrame& first = ready_.front();
    const std::size_t part = std::min(first.results->size() - first.fetched_count, capacity - count);
    pieces.emplace_back(std::span(*first.results).subspan(first.fetched_count, part), first.results);
    count += part;
    first.fetched_count += part;
    if (first.fetched_count == first.results->size()) {
      ready_.pop_front();
    }
  }
  counters_.results_ready -= count;
  release_slots(frames_before - ready_.size());
  lock.unlock();
  for (const auto& [results, owner] : pieces) {
    take(results);
  }
  return count;
}

void TrackerHandle::flush_frames(std::int32_t timeout_ms) {
  Lock lock(mutex_);
  const std::uint64_t frames = counters_.frames_accepted;
  if (!await(has_tracked_, lock, timeout_ms, [&] { return counters_.frames_tracked >= frames; })) {
    throw CodedError(BT_ERROR_TIMEOUT, "{} frames are not tracked yet", frames - counters_.frames_tracked);
  }
}

void TrackerHandle::clear_results() {
  const Lock control = take_control();
  const Lock lock = drain();
  release_slots(ready_.size());
  ready_.clear();
  counters_.results_ready = 0;
}

bt_counters TrackerHandle::get_counters() {
  const Lock lock(mutex_);
  bt_counters counters = counters_;
  counters.frames_recorded = recording_ ? recording_->get_frames_recorded() : 0;
  return counters;
}

FrameShift TrackerHandle::get_frame_shift() {
  const Lock lock(mutex_);
  return last_shift_;
}

void TrackerHandle::start_recording(OutputFile file, std::vector<std::string> column_names, double exposure_s,
                                    double nm_per_px) {
  const Lock control = take_control();
  if (recording_) {
    throw CodedError(BT_ERROR_STATE, "a recording is under way; stop it first");
  }
  if (pipeline_->get_regions().empty()) {
    throw CodedError(BT_ERROR_STATE, "there are no beads to record; call bt_set_beads first");
  }
  if (const auto tables = pipeline_->get_setup().tables) {
    require_same_pixel_size(*tables, {nm_per_px});
  }
  RecordingHeader header{.settings = static_cast<const MethodSettings&>(settings_),
                         .source = "the C API",
                         .backend = pipeline_->get_tracker().description(),
                         .started_utc = get_now_utc(),
                         .beads = pipeline_->get_setup().beads,
                         .exposure_s = exposure_s,
                         .nm_per_px = nm_per_px,
                         .follow = c_settings_.follow_beads != 0};
  auto recording = std::make_unique<RecordingWriter>(std::move(file), std::move(header), std::move(column_names));
  for (const Record& record : pipeline_->get_setup_records()) {
    recording->add(record);
  }
  const Lock lock = drain();
  if (columns_ && columns_->size() != recording->get_column_count()) {
    columns_.reset();
  }
  recording_ = std::move(recording);
}

void TrackerHandle::set_columns(std::span<const double> values) {
  auto columns = std::make_shared<const std::vector<double>>(values.begin(), values.end());
  const Lock lock(mutex_);
  if (recording_ && values.size() != recording_->get_column_count()) {
    throw CodedError(BT_ERROR_ARGUMENT, "there are {} values for {} columns", values.size(),
                     recording_->get_column_count());
  }
  columns_ = std::move(columns);
}

void TrackerHandle::mark(MarkKind mark_kind, std::string text) {
  const Lock lock(mutex_);
  if (!recording_) {
    throw CodedError(BT_ERROR_STATE, "nothing is being recorded");
  }
  recording_->mark(mark_kind, std::move(text));
}

std::unique_ptr<RecordingWriter> TrackerHandle::take_recording() {
  const Lock lock = drain();
  columns_.reset();
  return std::move(recording_);
}

void TrackerHandle::stop_recording() {
  Lock control = take_control();
  if (!recording_) {
    throw CodedError(BT_ERROR_STATE, "nothing is being recorded");
  }
  const auto recording = take_recording();
  control.unlock();
  recording->finish();
}

}  // namespace beadtrack::capi
