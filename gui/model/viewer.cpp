#include "gui/model/viewer.h"

#include <algorithm>
#include <utility>

#include "core/pixel_format.h"

namespace beadtrack {
namespace {

constexpr std::chrono::milliseconds view_interval(33);
constexpr std::chrono::seconds rate_window(2);
constexpr std::size_t max_waiting_results = 2'000'000;
constexpr std::size_t max_waiting_texts = 10'000;

template <class Item>
void append_some(std::vector<Item>& waiting, std::vector<Item>& more) {
  if (waiting.size() < max_waiting_texts) {
    std::ranges::move(more, std::back_inserter(waiting));
  }
}

/// A recording's format is named after its type, which says nothing of the camera's depth.
int get_depth(const CameraState& camera) {
  return camera.pixel_format.starts_with("Mono") ? get_pixel_format_named(camera.pixel_format).bits : 0;
}

}  // namespace

const BeadRow* View::get_bead(std::int32_t id) const {
  const auto found = std::ranges::lower_bound(beads, id, {}, &Bead::id);
  return found != beads.end() && found->id == id ? &*found : nullptr;
}

std::vector<std::int32_t> View::get_references() const {
  std::vector<std::int32_t> ids;
  for (const BeadRow& row : beads) {
    if (row.reference) {
      ids.push_back(row.id);
    }
  }
  return ids;
}

std::shared_ptr<const View> ViewMailbox::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

ViewUpdate ViewMailbox::take_update() {
  const std::scoped_lock lock(mutex_);
  waiting_results_ = 0;
  return std::exchange(update_, {});
}

void ViewMailbox::post(std::shared_ptr<const View> view, ViewUpdate update) {
  const std::scoped_lock lock(mutex_);
  view_.swap(view);
  if (update.restarted) {
    update_ = {.restarted = true, .notices = std::move(update_.notices)};
    waiting_results_ = 0;
  }
  for (FrameRecord& frame : update.frames) {
    waiting_results_ += frame.results.size() + 1;
    update_.frames.push_back(std::move(frame));
  }
  for (; waiting_results_ > max_waiting_results; update_.frames.pop_front()) {
    waiting_results_ -= update_.frames.front().results.size() + 1;
  }
  append_some(update_.marks, update.marks);
  append_some(update_.notices, update.notices);
}

Viewer::Viewer(Acquisition& acquisition, const RecordingPlayer* player, ViewMailbox& mailbox)
    : acquisition_(acquisition),
      player_(player),
      mailbox_(mailbox),
      view_{.roi_px = acquisition.get_settings().tracker.roi_px},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::size_t Viewer::set_surfaces(std::span<const std::int32_t> beads) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(beads, [&](std::int32_t bead) { return statistics_.set_surface(bead); });
}

void Viewer::run(const std::stop_token& stop) {
  mailbox_.post(std::make_shared<View>(view_), {.restarted = true});
  std::mutex idle;
  std::condition_variable_any never;
  std::string last_failure;
  while (!stop.stop_requested()) {
    const Clock::time_point start = Clock::now();
    try {
      search_near();
    } catch (const std::exception& error) {
      if (std::exchange(last_failure, error.what()) != error.what()) {
        mailbox_.post(mailbox_.view(), {.notices = {"the display cannot follow: " + last_failure}});
      }
    }
    const auto period = std::clamp<Clock::duration>(4 * (Clock::now() - start), view_interval, std::chrono::seconds(1));
    std::unique_lock lock(idle);
    never.wait_until(lock, stop, start + period, [] { return false; });
  }
}

void Viewer::search_near() {
  ViewUpdate update{.notices = acquisition_.take_notices()};
  // A reference that comes loose is announced by a notice.
  if (stale_.exchange(false) || !update.notices.empty()) {
    read_setup();
  }
  update.frames = acquisition_.take_history();
  update.marks = acquisition_.take_marks();
  if (player_ != nullptr) {
    follow_player(update);
  }
  const AcquisitionStatus status = acquisition_.get_status();
  read_frame(status);
  measure_rate(status);
  view_.status = status;
  for (std::size_t i = 0; i < all_axes.size(); ++i) {
    const Stage* stage = acquisition_.get_devices().get_stage(all_axes.at(i));
    view_.stage_positions.at(i) = stage != nullptr ? stage->get_position() : not_measured;
  }
  const std::scoped_lock lock(mutex_);
  for (const FrameRecord& frame : update.frames) {
    statistics_.add(frame, !setup_.references.empty());
  }
  view_.beads = get_rows();
  view_.inspection.reset();
  if (const BeadRow* bead = view_.get_bead(mailbox_.inspected_bead); bead != nullptr && view_.image) {
    view_.inspection = inspect_bead(view_.image->view(), *bead, setup_, acquisition_.get_settings().tracker);
  }
  mailbox_.post(std::make_shared<View>(view_), std::move(update));
}

void Viewer::read_setup() {
  setup_ = acquisition_.get_setup();
  std::ranges::sort(setup_.references);
  results_.clear();
  if (setup_.tables != view_.tables) {
    const std::scoped_lock lock(mutex_);
    statistics_ = {};
    tabled_.clear();
    for (const BeadTable& table : setup_.tables->beads) {
      if (table.is_usable()) {
        tabled_.push_back(table.bead.id);
      }
    }
    std::ranges::sort(tabled_);
  }
  view_.tables = setup_.tables;
  view_.calibration = setup_.calibration;
}

/// Gives the frames the recording's own numbers and times, and leaves out those that a pause repeats.
void Viewer::follow_player(ViewUpdate& update) {
  for (FrameRecord& frame : std::exchange(update.frames, {})) {
    const PlayerPosition position = player_->get_motor_position(frame.info.number);
    const std::optional<std::uint64_t> before = std::exchange(played_index_, position.index);
    if (before > position.index) {
      update.restarted = true;
      update.frames.clear();
    }
    if (before != position.index) {
      frame.info.number = position.index;
      frame.info.time_s = position.time_s;
      update.frames.push_back(std::move(frame));
    }
  }
}

void Viewer::read_frame(const AcquisitionStatus& status) {
  const bool corrected = mailbox_.corrected && setup_.calibration.calibration;
  const bool fresh = status.counts.tracked != view_.status.counts.tracked || results_.size() != setup_.beads.size();
  if (status.counts.tracked == 0 || (!fresh && corrected == view_.corrected)) {
    return;
  }
  LiveFrame frame = acquisition_.wait_for_next_frame(0, Pixels::copy).value();
  results_ = std::move(frame.results);
  view_.image = std::make_shared<Image>(std::move(frame.image));
  view_.corrected = corrected;
  view_.histogram =
      get_histogram(view_.image->view(), view_.get_shown_calibration(),
                    acquisition_.get_settings().tracker.saturation_level, get_depth(acquisition_.get_camera()));
  for (const Result& result : results_) {
    const auto bead = std::ranges::lower_bound(setup_.beads, result.bead, {}, &Bead::id);
    if (bead != setup_.beads.end() && bead->id == result.bead && std::isfinite(result.x_px + result.y_px)) {
      *bead = {result.bead, result.x_px, result.y_px};
    }
  }
}

void Viewer::measure_rate(const AcquisitionStatus& status) {
  const Clock::time_point now = Clock::now();
  recent_counts_.emplace_back(now, status.counts.tracked);
  while (recent_counts_.size() > 2 && now - recent_counts_[1].first > rate_window) {
    recent_counts_.pop_front();
  }
  const auto [then, tracked] = recent_counts_.front();
  const double elapsed_s = std::chrono::duration<double>(now - then).count();
  view_.rate_hz = elapsed_s > 0.5 ? static_cast<double>(status.counts.tracked - tracked) / elapsed_s : not_measured;
}

std::vector<BeadRow> Viewer::get_rows() const {
  std::vector<BeadRow> rows;
  rows.reserve(setup_.beads.size());
  for (const Bead& bead : setup_.beads) {
    const auto result = std::ranges::lower_bound(results_, bead.id, {}, &Result::bead);
    const bool tracked = result != results_.end() && result->bead == bead.id;
    rows.push_back({bead, statistics_.get_of(bead.id), tracked ? result->status : Status::not_tracked,
                    std::ranges::binary_search(setup_.references, bead.id),
                    std::ranges::binary_search(tabled_, bead.id) || (setup_.tables && setup_.tables->lender),
                    tracked ? result->z_um : not_measured});
    // A paused recording has no last seconds.
    if (BeadRow& row = rows.back(); std::isnan(row.z_um) && setup_.references.empty()) {
      row.z_um = row.table_z_um;
    }
  }
  return rows;
}

}  // namespace beadtrack
