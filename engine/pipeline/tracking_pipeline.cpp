#include "engine/tracking_pipeline.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "engine/make_tracker.h"

namespace beadtrack {
namespace {

/// Results per wake-up of the waiting threads: few enough to stay in the cache. A larger frame is a batch by itself.
constexpr std::size_t max_batch_results = 4096;

PixelRecord copy_region_pixels(const Frame& frame, std::span<const Region> regions, int roi_px) {
  PixelRecord record{{regions.begin(), regions.end()}, {}};
  record.pixels.reserve(regions.size() * ImageFormat{roi_px, roi_px, frame.image.type}.bytes());
  for (const Region& region : regions) {
    const ImageView part = frame.image.crop(region.left - frame.left, region.top - frame.top, roi_px, roi_px);
    if (part.bytes() > 0) {
      record.pixels.resize(record.pixels.size() + part.bytes());
      copy_pixels(part, &record.pixels[record.pixels.size() - part.bytes()]);
    }
  }
  return record;
}

}  // namespace

CalibrationRecord TrackingSetup::choose_calibration() const {
  if (calibration.calibration || !tables || !tables->provenance.calibration) {
    return calibration;
  }
  const std::string& description = tables->provenance.calibration_description;
  return {description.empty() ? "that of the lookup tables" : description, tables->provenance.calibration};
}

void require_matching_size(const CalibrationRecord& calibration, const ImageFormat& frames) {
  const PixelCalibration* pixels = calibration.calibration.get();
  if (pixels != nullptr && (pixels->get_width() != frames.width || pixels->get_height() != frames.height)) {
    throw Error("the pixel calibration is {} x {} px, but the frames are {} x {}{}", pixels->get_width(),
                pixels->get_height(), frames.width, frames.height,
                calibration.description.empty() ? "" : fmt::format(" ({})", calibration.description));
  }
}

TrackingPipeline::TrackingPipeline(TrackerSettings settings, TrackingSetup setup, RecordSink& sink, Delivery delivery)
    : settings_(std::move(settings)),
      setup_(std::move(setup)),
      sink_(sink),
      waiters_deliver_(delivery == Delivery::by_any_waiter),
      has_own_calibration_(setup_.calibration.calibration != nullptr),
      planner_(settings_.roi_px, setup_.follow) {
  settings_.when_full = WhenFull::wait;
  setup_.calibration = setup_.choose_calibration();
  tracker_ = make_tracker(settings_);
  tracker_->set_tables(setup_.tables.get());
  tracker_->set_calibration(setup_.calibration.calibration);
  tracker_->set_radial_weights(setup_.radial_weights);
  neighbour_regions_ = {setup_.tables.get(), setup_.beads};
  planner_.set_beads(std::exchange(setup_.beads, {}));
}

template <class Condition>
bool TrackingPipeline::wait(Lock& lock, Deadline deadline, bool may_deliver, const Condition& condition) {
  const auto can_deliver = [&] { return may_deliver && !delivering_ && !pending_.empty(); };
  while (wait_until(changed_, lock, deadline, [&] { return failure_ || condition() || can_deliver(); })) {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (condition() || !deliver_ready_frames(lock, deadline)) {
      break;
    }
  }
  return condition();
}

bool TrackingPipeline::submit_frame(const SourceFrame& source, Deadline deadline) {
  const Frame frame{source.image, source.info.number, source.info.time_s, source.left, source.top, source.owner};
  const bool missing = source.image.data == nullptr;
  const bool planned = !missing && source.regions.empty();
  // Without regions this only validates, so that a bad frame cannot reach the stages or the follower.
  if (missing || setup_.follow || setup_.stages.alignment || setup_.stages.repair || source.save_pixels) {
    tracker_->submit(frame, {});
  }
  const bool restarts = planned && planner_.needs_restart(frame);
  Lock lock(mutex_);
  if (!wait(lock, deadline, waiters_deliver_, [&] {
        return std::ssize(pending_) < settings_.queue_capacity_frames &&
               (!planned || followed_count_ < (restarts ? 1 : RegionFollower::lag_frames));
      })) {
    return false;
  }
  lock.unlock();
  if (restarts) {
    planner_.restart(frame);
  }

  PendingFrame pending{.record = {source.info, {}, {source.columns.begin(), source.columns.end()}},
                       .followed = setup_.follow && (planned || (!missing && source.regions_were_followed))};
  FrameInfo& info = pending.record.info;
  if (missing) {
    info.status = info.status == FrameStatus::tracked ? FrameStatus::dropped : info.status;
    for (const Region& region : source.regions.empty() ? get_regions() : source.regions) {
      pending.record.results.push_back(make_unmeasured_result(info, region.bead, Status::frame_missing));
    }
    if (source.regions.empty()) {
      planner_.count_missing_frame();
    }
  } else {
    info.status = FrameStatus::tracked;
    track_frame(source, frame, pending);
  }
  lock.lock();
  followed_count_ += pending.followed ? 1 : 0;
  pending_.push_back(std::move(pending));
  ++submitted_count_;
  lock.unlock();
  changed_.notify_all();
  return true;
}

void TrackingPipeline::track_frame(const SourceFrame& source, Frame frame, PendingFrame& pending) {
  const bool planned = source.regions.empty();
  if (planned && setup_.stages.alignment) {
    pending.record.info.shift = setup_.stages.alignment->measure(frame.image);
  }
  try {
    if (planned) {
      planner_.plan_regions(frame, pending.record.info.shift);
    }
    const std::span<const Region> own = planned ? get_regions() : source.regions;
    const std::span<const Region> regions =
        planned || source.regions_were_followed ? neighbour_regions_.append_to(own) : own;
    pending.neighbour_count = regions.size() - own.size();
    if (setup_.stages.repair) {
      repair_pixels(source, regions, frame);
    }
    if (source.save_pixels) {
      pending.pixels = copy_region_pixels(frame, regions, settings_.roi_px);
    }
    tracker_->submit(frame, regions);
    pending.result_count = regions.size();
  } catch (...) {
    // The follower would wait for results that never come.
    if (planned) {
      flush_frames();
      planner_.restart(frame);
    }
    throw;
  }
}

void TrackingPipeline::repair_pixels(const SourceFrame& source, std::span<const Region> regions, Frame& frame) {
  const int roi_px = settings_.roi_px;
  // The tracker rejects the regions that the clamp changes.
  const auto to_image = [](std::int64_t offset_px) {
    return static_cast<std::int32_t>(
        std::clamp<std::int64_t>(offset_px, -2 * max_frame_side_px, 2 * max_frame_side_px));
  };
  std::vector<Region> in_image;
  for (const Region& region : regions) {
    in_image.push_back({region.bead, to_image(std::int64_t{region.left} - frame.left),
                        to_image(std::int64_t{region.top} - frame.top)});
  }
  std::byte* pixels = source.writable_pixels;
  if (pixels == nullptr) {
    if (repaired_.format() != frame.image) {
      repaired_ = Image(static_cast<const ImageFormat&>(frame.image));
    }
    pixels = repaired_.data();
    // The repair reads a border of one pixel.
    for (const Region& region : in_image) {
      const ImageView from = frame.image.crop(region.left - 1, region.top - 1, roi_px + 2, roi_px + 2);
      const ImageView to = repaired_.view().crop(region.left - 1, region.top - 1, roi_px + 2, roi_px + 2);
      for (int row = 0; row < from.height && from.width > 0; ++row) {
        std::memcpy(pixels + (to.address(0, row) - pixels), from.address(0, row), from.row_bytes());
      }
    }
    frame.image = repaired_.view();
    frame.owner.reset();
  }
  setup_.stages.repair->repair(frame.image, pixels, in_image, roi_px);
}

bool TrackingPipeline::deliver_results(Deadline deadline) {
  Lock lock(mutex_);
  return wait(lock, deadline, true, [this, before = delivered_count_.load()] { return delivered_count_ > before; });
}

bool TrackingPipeline::wait_for_frames(std::uint64_t frame_count, Deadline deadline) {
  Lock lock(mutex_);
  return wait(lock, deadline, waiters_deliver_, [&] { return delivered_count_ >= frame_count; });
}

void TrackingPipeline::cancel() {
  const Lock lock(mutex_);
  failure_ = failure_ ? failure_ : std::make_exception_ptr(Error("tracking was cancelled"));
  changed_.notify_all();
}

bool TrackingPipeline::deliver_ready_frames(Lock& lock, Deadline deadline) {
  // A deque's elements stay where they are while others are appended.
  batch_.clear();
  std::size_t result_count = 0;
  for (PendingFrame& pending : pending_) {
    if (!batch_.empty() && result_count + pending.result_count > max_batch_results) {
      break;
    }
    result_count += pending.result_count;
    batch_.push_back(&pending);
  }
  delivering_ = true;
  lock.unlock();
  const auto timeout = std::chrono::ceil<std::chrono::microseconds>(deadline - std::chrono::steady_clock::now());
  std::size_t count = 0;
  std::exception_ptr failure;
  try {
    // One fetch for the batch keeps small frames off the tracker's lock. A frame's results become ready together.
    fetched_.resize(result_count);
    std::span<const Result> ready(fetched_.data(),
                                  tracker_->fetch(fetched_, batch_.front()->result_count > 0 ? timeout : 0 * timeout));
    for (; count < batch_.size() && batch_[count]->result_count <= ready.size(); ++count) {
      deliver_frame(*batch_[count], ready.first(batch_[count]->result_count));
      ready = ready.subspan(batch_[count]->result_count);
    }
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  for (std::size_t i = 0; i < count; ++i) {
    followed_count_ -= pending_.front().followed ? 1 : 0;
    pending_.pop_front();
  }
  delivered_count_ += count;
  delivering_ = false;
  failure_ = failure_ ? failure_ : failure;
  // A thread that is woken under the lock would only sleep again.
  lock.unlock();
  changed_.notify_all();
  lock.lock();
  return count > 0 || failure;
}

void TrackingPipeline::deliver_frame(PendingFrame& pending, std::span<const Result> results) {
  auto& record = std::get<FrameRecord>(frame_record_);
  if (pending.result_count == 0) {
    record.results = std::move(pending.record.results);
  } else {
    record.results.assign(results.begin(), results.end() - static_cast<std::ptrdiff_t>(pending.neighbour_count));
  }
  if (pending.followed) {
    planner_.review_results(record.results);
  }
  record.info = pending.record.info;
  record.columns = std::move(pending.record.columns);
  if (pending.pixels) {
    sink_.append(std::move(*pending.pixels));
  }
  sink_.append(frame_record_);
}

void TrackingPipeline::set_beads(std::vector<Bead> beads) {
  flush_frames();
  planner_.set_beads(beads);
  neighbour_regions_ = {setup_.tables.get(), beads};
  sink_.append(BeadListRecord{std::move(beads)});
}

void TrackingPipeline::set_tables(std::shared_ptr<const LookupTables> tables) {
  tracker_->set_tables(tables.get());
  setup_.tables = std::move(tables);
  flush_frames();
  neighbour_regions_ = {setup_.tables.get(), planner_.get_beads()};
  if (setup_.tables) {
    sink_.append(TablesRecord{setup_.tables});
  }
  if (CalibrationRecord inherited = TrackingSetup{.tables = setup_.tables}.choose_calibration();
      !has_own_calibration_ && inherited.calibration != setup_.calibration.calibration) {
    set_calibration(std::move(inherited));
    has_own_calibration_ = false;
  }
}

void TrackingPipeline::set_calibration(CalibrationRecord calibration) {
  tracker_->set_calibration(calibration.calibration);
  has_own_calibration_ = calibration.calibration != nullptr;
  setup_.calibration = std::move(calibration);
  flush_frames();
  sink_.append(setup_.calibration);
}

void TrackingPipeline::set_radial_weights(std::vector<float> weights) {
  tracker_->set_radial_weights(weights);
  setup_.radial_weights = std::move(weights);
  flush_frames();
  sink_.append(get_processing_record());
}

void TrackingPipeline::set_stages(FrameStages stages) {
  flush_frames();
  if (stages.alignment != setup_.stages.alignment) {
    planner_.forget_shift();
  }
  setup_.stages = std::move(stages);
  sink_.append(get_processing_record());
}

void TrackingPipeline::skip_frames(std::span<const Result> ahead, std::uint64_t count) {
  flush_frames();
  planner_.skip_frames(ahead, count);
}

TrackingSetup TrackingPipeline::get_setup() const {
  TrackingSetup setup = setup_;
  setup.beads = planner_.get_beads();
  return setup;
}

std::vector<Record> TrackingPipeline::get_setup_records() const {
  std::vector<Record> records{BeadListRecord{planner_.get_beads()}, get_processing_record()};
  if (setup_.tables) {
    records.emplace_back(TablesRecord{setup_.tables});
  }
  records.emplace_back(setup_.calibration);  // last, since it overrides that of the tables
  return records;
}

ProcessingRecord TrackingPipeline::get_processing_record() const {
  return {setup_.radial_weights, setup_.stages.get_settings()};
}

}  // namespace beadtrack
