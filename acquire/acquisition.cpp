#include "acquire/acquisition.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "io/utc_time.h"

namespace beadtrack {
namespace {

constexpr std::size_t min_buffers = 8;
constexpr std::size_t max_buffers = 4096;
constexpr std::size_t max_notices = 1000;
constexpr double max_wait_for_frame_s = 30;

CameraState get_state_of(const Devices& devices) {
  if (!devices.camera) {
    throw Error("there is no camera");
  }
  CameraState state = devices.camera->get_state();
  validate(state.format);
  return state;
}

TrackerSettings with_live_queue(TrackerSettings settings) {
  settings.queue_capacity_frames = RegionFollower::lag_frames;
  return settings;
}

std::vector<std::shared_ptr<std::byte>> allocate_buffers(QueuedTracker& tracker, const CameraState& camera,
                                                         std::size_t total_bytes) {
  const std::size_t bytes = camera.format.bytes();
  const std::size_t count = camera.paced ? std::clamp(total_bytes / bytes, min_buffers, max_buffers) : min_buffers;
  const auto block = tracker.allocate_frame(count * bytes);
  std::vector<std::shared_ptr<std::byte>> buffers;
  for (std::size_t i = 0; i < count; ++i) {
    buffers.emplace_back(block, block.get() + i * bytes);
  }
  return buffers;
}

}  // namespace

void Acquisition::run_on_engine_thread(const std::function<void()>& action) {
  // Kept here and not in the future, so that the thread that handles the exception is the one that frees it.
  std::exception_ptr failure;
  std::packaged_task<void()> task([&] {
    try {
      action();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    status_.recording = tracking_->get_recording_state();
    changed_.notify_all();
  });
  std::future<void> done = task.get_future();
  {
    const std::scoped_lock lock(mutex_);
    commands_.push_back(std::move(task));
  }
  feed_.wake();
  done.get();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

Acquisition::Acquisition(Devices devices, const AcquisitionSettings& settings)
    : devices_(std::move(devices)),
      settings_(settings),
      camera_(get_state_of(devices_)),
      source_(devices_.camera->get_description()),
      tracking_(std::in_place, with_live_queue(settings.tracker), settings.follow, camera_,
                LiveTracking::Outputs{.frame = [this](const FrameRecord& frame,
                                                      CapturedFrame captured) { publish(frame, std::move(captured)); },
                                      .notice =
                                          [this](const std::string& text) {
                                            const std::scoped_lock lock(mutex_);
                                            if (notices_.size() < max_notices) {
                                              notices_.push_back(text);
                                            }
                                          },
                                      .mark =
                                          [this](const Mark& mark) {
                                            const std::scoped_lock lock(mutex_);
                                            if (settings_.history_frames > 0 && marks_.size() < max_notices) {
                                              marks_.push_back(mark);
                                            }
                                          }}),
      feed_(devices_, allocate_buffers(tracking_->get_tracker(), camera_, settings.queue_bytes)),
      notices_(devices_.warnings),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Acquisition::~Acquisition() {
  thread_.request_stop();
  feed_.wake();
  thread_.join();
  tracking_->stop_recording();
  tracking_.reset();
}

void Acquisition::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::string failure;
    try {
      step();
      if (!feed_.is_exhausted()) {
        continue;
      }
      if (!ended_) {
        tracking_->flush_frames();
        failure = feed_.get_failure();
      }
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (!std::exchange(ended_, true)) {
      if (!failure.empty()) {
        tracking_->mark(MarkKind::event, failure);
      }
      const std::scoped_lock lock(mutex_);
      status_.ended = true;
      status_.failure = failure;
      changed_.notify_all();
    }
  }
}

void Acquisition::step() {
  run_commands();
  if (feed_.take_silence()) {
    tracking_->report("the camera has stopped sending frames; check its cable and its trigger");
  }
  auto frame = feed_.take();
  if (frame && !ended_) {
    tracking_->submit_frame(std::move(*frame));
  } else if (!frame && (ended_ || !tracking_->deliver_results())) {
    feed_.wait();
  }
}

void Acquisition::run_commands() {
  std::unique_lock lock(mutex_);
  if (commands_.empty()) {
    return;
  }
  lock.unlock();
  if (!ended_) {
    tracking_->flush_frames();
  }
  lock.lock();
  auto commands = std::exchange(commands_, {});
  lock.unlock();
  for (auto& command : commands) {
    command();
  }
}

void Acquisition::publish(const FrameRecord& frame, CapturedFrame captured) {
  const std::scoped_lock lock(mutex_);
  status_.counts = tracking_->get_counts();
  status_.time_s = frame.info.time_s;
  status_.recording = tracking_->get_recording_state();
  if (captured.pixels) {
    status_.latency_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - captured.arrived).count();
    latest_ = frame;
    latest_pixels_ = std::move(captured.pixels);
  }
  if (settings_.history_frames > 0) {
    if (history_.size() == settings_.history_frames) {
      history_.pop_front();
      ++status_.frames_unviewed;
    }
    history_.push_back(frame);
  }
  changed_.notify_all();
}

Stage& Acquisition::get_stage(Axis axis) const {
  if (devices_.get_stage(axis) == nullptr) {
    throw Error("there is no {} stage", get_name(axis));
  }
  return *devices_.get_stage(axis);
}

BeadSetup Acquisition::get_setup() {
  BeadSetup setup;
  run_on_engine_thread([&] { setup = tracking_->get_setup(); });
  return setup;
}

std::int32_t Acquisition::add_bead(PointPx centre) {
  Bead bead{0, centre.x, centre.y};
  run_on_engine_thread([&] {
    bead.id = tracking_->get_next_bead_id();
    tracking_->add_beads({&bead, 1});
  });
  return bead.id;
}

void Acquisition::add_beads(std::span<const Bead> beads) {
  run_on_engine_thread([&] { tracking_->add_beads(beads); });
}

void Acquisition::remove_beads(std::span<const std::int32_t> ids) {
  run_on_engine_thread([&] { tracking_->remove_beads(ids); });
}

void Acquisition::restore_beads(std::span<const Bead> beads) {
  run_on_engine_thread([&] { tracking_->restore_beads(beads); });
}

void Acquisition::move_bead(std::int32_t id, PointPx centre) {
  run_on_engine_thread([&] { tracking_->move_bead(id, centre); });
}

void Acquisition::set_references(std::span<const std::int32_t> ids) {
  run_on_engine_thread([&] { tracking_->set_references(ids); });
}

void Acquisition::update_tables(LookupTables tables) {
  run_on_engine_thread([&] { tracking_->update_tables(std::move(tables)); });
}

void Acquisition::set_calibration(CalibrationRecord calibration) {
  run_on_engine_thread([&] { tracking_->set_calibration(std::move(calibration)); });
}

void Acquisition::set_radial_weights(std::span<const float> weights) {
  run_on_engine_thread([&] { tracking_->set_radial_weights(weights); });
}

void Acquisition::set_stages(FrameStages stages) {
  run_on_engine_thread([&] { tracking_->set_stages(std::move(stages)); });
}

void Acquisition::pause_drift(bool paused) {
  run_on_engine_thread([&] { tracking_->pause_drift(paused); });
}

std::unique_ptr<RecordSink> Acquisition::make_journal(OutputFile file, Pixels pixels, std::string command,
                                                      std::optional<double> nm_per_px) {
  const double own_nm_per_px = devices_.rig ? 1000 * devices_.rig->get_settings().pixel_um : not_measured;
  const RecordingHeader header{static_cast<const MethodSettings&>(settings_.tracker),
                               camera_.format,
                               source_,
                               get_backend(),
                               std::move(command),
                               get_now_utc(),
                               pixels == Pixels::copy,
                               get_setup().beads,
                               camera_.exposure_s,
                               {},
                               nm_per_px.value_or(own_nm_per_px),
                               settings_.follow};
  return std::make_unique<JournalWriter>(std::move(file), header);
}

void Acquisition::start_recording(RecorderSettings settings) {
  run_on_engine_thread([&] { tracking_->start_recording(std::move(settings)); });
}

void Acquisition::stop_recording() {
  std::unique_ptr<Recorder> recorder;
  run_on_engine_thread([&] { recorder = tracking_->stop_recording(); });
  if (recorder) {
    recorder->close();
  }
}

void Acquisition::mark(MarkKind kind, std::string text) {
  run_on_engine_thread([&] { tracking_->mark(kind, std::move(text)); });
}

void Acquisition::report(const std::string& text) {
  run_on_engine_thread([&] { tracking_->report(text); });
}

AcquisitionStatus Acquisition::get_status() const {
  const std::scoped_lock lock(mutex_);
  AcquisitionStatus status = status_;
  status.frames_refused = feed_.get_rejected_count();
  status.frames_waiting = feed_.get_queued_count();
  return status;
}

bool Acquisition::wait_until(const std::function<bool(const AcquisitionStatus&)>& done, const std::stop_token& cancel) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, cancel, [&] { return status_.ended || done(status_); });
  return done(status_);
}

std::optional<LiveFrame> Acquisition::wait_for_next_frame(std::uint64_t first_id, Pixels pixels,
                                                          const std::stop_token& cancel) {
  const std::chrono::duration<double> timeout(max_wait_for_frame_s + (camera_.rate_hz > 0 ? 10 / camera_.rate_hz : 0));
  std::unique_lock lock(mutex_);
  const auto arrived = [&] { return latest_pixels_ && latest_.info.number >= first_id; };
  changed_.wait_for(lock, cancel, timeout, [&] { return arrived() || status_.ended; });
  if (cancel.stop_requested()) {
    return std::nullopt;
  }
  if (!arrived()) {
    throw Error("{}", !status_.ended            ? fmt::format("no whole frame has come for {:.0f} s", timeout.count())
                      : status_.failure.empty() ? "the camera has no more frames"
                                                : status_.failure);
  }
  LiveFrame frame{latest_};
  const auto held = latest_pixels_;
  lock.unlock();
  if (pixels == Pixels::copy) {
    frame.image = Image(ImageView(camera_.format, held.get()));
  }
  return frame;
}

std::deque<FrameRecord> Acquisition::take_history() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(history_, {});
}

std::vector<std::string> Acquisition::take_notices() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notices_, {});
}

std::vector<Mark> Acquisition::take_marks() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(marks_, {});
}

}  // namespace beadtrack
