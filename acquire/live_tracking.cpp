#include "acquire/live_tracking.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace beadtrack {
namespace {

constexpr double loss_report_interval_s = 10;

}  // namespace

LiveTracking::LiveTracking(const TrackerSettings& settings, bool follow, const CameraState& camera, Outputs outputs)
    : format_(camera.format),
      paced_(camera.paced),
      outputs_(std::move(outputs)),
      pipeline_(settings, {.follow = follow}, *this) {}

void LiveTracking::submit_frame(CapturedFrame frame) {
  // First, so that the state of the recording below is that of the frames before.
  while (in_flight_.size() >= RegionFollower::lag_frames) {
    deliver_results();
  }
  const bool recording = recording_ == RecordingState::on;
  const bool disk_behind = recording && !recorder_->wait_for_capacity(paced_ ? no_wait : no_deadline);
  if (disk_behind) {
    frame.info.status = FrameStatus::dropped;
  }
  if (frame.info.status != FrameStatus::tracked) {
    frame.pixels.reset();
  }
  pipeline_.submit_frame({.info = frame.info,
                          .image = {format_, frame.pixels.get()},
                          .owner = frame.pixels,
                          .writable_pixels = frame.pixels.get(),
                          .save_pixels = recording && recorder_->saves_pixels()});
  in_flight_.push_back({std::move(frame), disk_behind});
}

void LiveTracking::append(const Record& incoming) {
  if (const auto* frame = std::get_if<FrameRecord>(&incoming)) {
    finish_frame(*frame);
  } else if (const auto* pixels = std::get_if<PixelRecord>(&incoming)) {
    pixels_ = *pixels;
  } else {
    record(incoming);
    if (std::string event = describe_change(incoming); !event.empty()) {
      mark(MarkKind::event, std::move(event));
    }
  }
}

void LiveTracking::finish_frame(FrameRecord frame) {
  auto [captured, disk_behind] = std::move(in_flight_.front());
  in_flight_.pop_front();
  std::vector<std::int32_t> loose;
  if (frame.info.status != FrameStatus::tracked) {
    frame.results.clear();
  } else if (!drift_paused_) {
    frame.info.drift = drift_.update(frame.results, loose);
  }
  for (const std::int32_t bead : loose) {
    report(fmt::format("bead {} has come loose, and is no longer a reference", bead));
  }
  for (const std::string& notice : get_tracker().take_notices()) {
    report(notice);
  }
  count(frame.info, disk_behind);
  record_frame(frame);
  outputs_.frame(frame, std::move(captured));
}

void LiveTracking::count(const FrameInfo& info, bool disk_behind) {
  if (info.number < counts_.captured) {
    throw Error("the camera gave frame {} after frame {}", info.number, counts_.captured - 1);
  }
  const std::uint64_t skipped = info.number - counts_.captured;
  counts_.add(FrameStatus::dropped, skipped);
  counts_.add(info.status);
  if ((skipped > 0 || info.status != FrameStatus::tracked) && info.time_s >= next_loss_report_s_) {
    next_loss_report_s_ = info.time_s + loss_report_interval_s;
    report(fmt::format("{}; frames so far: {} dropped, {} incomplete",
                       disk_behind ? "the disk is not keeping up (use a faster one, or record less)"
                       : info.status == FrameStatus::incomplete
                           ? "the camera sent part of a frame (check its cable and its bandwidth)"
                           : "frames are being lost before tracking (lower the rate, or track fewer beads)",
                       counts_.dropped, counts_.incomplete));
  }
  counts_.captured = info.number + 1;
  last_frame_ = info;
}

void LiveTracking::record_frame(FrameRecord frame) {
  std::optional<PixelRecord> pixels = std::exchange(pixels_, {});
  if (recording_ != RecordingState::on) {
    return;
  }
  const bool first = !recording_start_s_;
  recording_start_s_ = recording_start_s_.value_or(frame.info.time_s);
  // Rounding must not add a frame to a duration that is a whole number of them.
  constexpr double rounding_s = 1e-7;
  const std::string failure = recorder_->get_failure();
  if (!failure.empty() ||
      frame.info.time_s - *recording_start_s_ + rounding_s >= recorder_->get_duration_s().value_or(INFINITY)) {
    end_recording();
    if (!failure.empty()) {
      report(fmt::format("the recording has stopped: {}", failure));
    }
  } else if (!first && frame.info.status == FrameStatus::dropped && !recorder_->wait_for_capacity(no_wait)) {
    unrecorded_ = frame.info;
  } else {
    unrecorded_.reset();
    if (pixels) {
      record(std::move(*pixels));
    }
    record(std::move(frame));
  }
}

void LiveTracking::record(Record record) {
  if (recording_ == RecordingState::on) {
    recorder_->add(std::move(record));
  }
}

void LiveTracking::end_recording() {
  if (unrecorded_) {
    record(FrameRecord{*std::exchange(unrecorded_, {})});
  }
  recording_ = RecordingState::ended;
}

void LiveTracking::start_recording(RecorderSettings settings) {
  if (recorder_) {
    throw Error("a recording is under way; stop it first");
  }
  if (pipeline_.get_regions().empty()) {
    throw Error("there are no beads to record");
  }
  recorder_ = std::make_unique<Recorder>(std::move(settings));
  recording_ = RecordingState::on;
  recording_start_s_.reset();
  for (Record& setup_record : pipeline_.get_setup_records()) {
    record(std::move(setup_record));
  }
  set_references(drift_.get_references());
}

std::unique_ptr<Recorder> LiveTracking::stop_recording() {
  end_recording();
  recording_ = RecordingState::off;
  return std::move(recorder_);
}

void LiveTracking::mark(MarkKind kind, std::string text) {
  Mark mark{kind, counts_.captured, last_frame_.time_s, std::move(text)};
  outputs_.mark(mark);
  record(std::move(mark));
}

void LiveTracking::report(const std::string& text) {
  mark(MarkKind::event, text);
  outputs_.notice(text);
}

BeadSetup LiveTracking::get_setup() const { return {pipeline_.get_setup(), drift_.get_references()}; }

void LiveTracking::add_beads(std::span<const Bead> beads) {
  require_inside(beads, format_);
  std::vector<Bead> sorted(beads.begin(), beads.end());
  std::ranges::sort(sorted, {}, &Bead::id);
  std::int32_t next_id = next_bead_id_;
  for (const Bead& bead : sorted) {
    if (bead.id < next_id || bead.id > max_bead_id) {
      throw Error("a new bead has the id {}; it must be from {} to {}", bead.id, next_id, max_bead_id);
    }
    next_id = bead.id + 1;
  }
  next_bead_id_ = next_id;
  std::vector<Bead> all = get_setup().beads;
  all.insert(all.end(), sorted.begin(), sorted.end());
  pipeline_.set_beads(std::move(all));
}

std::int32_t LiveTracking::get_next_bead_id() const {
  std::int32_t id = next_bead_id_;
  if (const auto tables = get_setup().tables) {
    for (const BeadTable& table : tables->beads) {
      id = std::max(id, table.bead.id + 1);
    }
  }
  return id;
}

void LiveTracking::remove_beads(std::span<const std::int32_t> ids) {
  require_beads(ids);
  const auto listed = [&](std::int32_t id) { return std::ranges::count(ids, id) > 0; };
  std::vector<Bead> all = get_setup().beads;
  std::erase_if(all, [&](const Bead& bead) { return listed(bead.id); });
  pipeline_.set_beads(std::move(all));
  if (std::vector<std::int32_t> references = drift_.get_references(); std::erase_if(references, listed) > 0) {
    set_references(references);
  }
}

void LiveTracking::restore_beads(std::span<const Bead> beads) {
  require_inside(beads, format_);
  std::vector<Bead> all = get_setup().beads;
  for (const Bead& bead : beads) {
    const auto position = std::ranges::lower_bound(all, bead.id, {}, &Bead::id);
    if (bead.id < 0 || bead.id >= next_bead_id_ || (position != all.end() && position->id == bead.id)) {
      throw Error("bead {} was not removed, and cannot be restored", bead.id);
    }
    all.insert(position, bead);
  }
  pipeline_.set_beads(std::move(all));
}

void LiveTracking::move_bead(std::int32_t id, PointPx centre) {
  const Bead moved{id, centre.x, centre.y};
  require_beads({&id, 1});
  require_inside({&moved, 1}, format_);
  std::vector<Bead> all = get_setup().beads;
  *std::ranges::lower_bound(all, id, {}, &Bead::id) = moved;
  pipeline_.set_beads(std::move(all));
  // It may be on another bead now, so as a reference it starts anew.
  const std::vector<std::int32_t> references = drift_.get_references();
  std::vector<std::int32_t> others = references;
  std::erase(others, id);
  drift_.set_references(others);
  drift_.set_references(references);
  mark(MarkKind::event, fmt::format("bead {} was moved to ({:.1f}, {:.1f})", id, centre.x, centre.y));
}

void LiveTracking::require_beads(std::span<const std::int32_t> ids) const {
  for (const std::int32_t id : ids) {
    if (!std::ranges::binary_search(pipeline_.get_regions(), id, {}, &Region::bead)) {
      throw Error("there is no bead {}", id);
    }
  }
}

void LiveTracking::set_references(std::span<const std::int32_t> ids) {
  require_beads(ids);
  drift_.set_references(ids);
  std::string text = ids.empty() ? "references: none" : "references:";
  for (const std::int32_t id : ids) {
    text += fmt::format(" {}", id);
  }
  mark(MarkKind::event, text);
}

void LiveTracking::update_tables(LookupTables tables) {
  if (const auto current = get_setup().tables; current && current->z_scale == tables.z_scale) {
    const std::size_t new_count = tables.beads.size();
    for (const BeadTable& old : current->beads) {
      const auto found = std::ranges::find(tables.beads, old.bead.id, [](const BeadTable& t) { return t.bead.id; });
      if (found == tables.beads.end()) {
        tables.beads.push_back(old);
      } else if (!found->is_usable() && old.is_usable()) {
        *found = old;
      }
    }
    if (tables.beads.size() > new_count) {
      merge_field_model(tables, *current);
    }
    if (std::ranges::any_of(tables.beads, [](const BeadTable& t) { return t.is_usable() && t.from_profiles(); })) {
      tables.min_radius_px = std::max(tables.min_radius_px, current->min_radius_px);
    }
  }
  validate(tables);
  const TrackingSetup next{.tables = std::make_shared<LookupTables>(std::move(tables)),
                           .calibration = get_setup().calibration};
  require_matching_size(next.choose_calibration(), format_);
  pipeline_.set_tables(next.tables);
  drift_.restart_z();
}

void LiveTracking::set_calibration(CalibrationRecord calibration) {
  require_matching_size(calibration, format_);
  pipeline_.set_calibration(std::move(calibration));
}

}  // namespace beadtrack
