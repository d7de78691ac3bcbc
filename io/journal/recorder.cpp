#include "io/recorder.h"

#include <utility>

#include "core/error.h"

namespace beadtrack {

Recorder::Recorder(RecorderSettings settings)
    : files_(std::move(settings)),
      syncer_([this](const std::stop_token& stop) { files_.sync_periodically(stop); }),
      writer_(files_, files_.settings.backlog_bytes) {}

void Recorder::close() {
  writer_.close();
  syncer_ = {};
  files_.flush();
}

Recorder::Files::Files(RecorderSettings recorder_settings) : settings(std::move(recorder_settings)) {
  if (!settings.traces) {
    throw Error("RecorderSettings::traces is null; a recording needs a sink for its traces");
  }
}

void Recorder::Files::append(const Record& record) {
  if (!std::holds_alternative<PixelRecord>(record)) {
    settings.traces->append(record);
  }
  if (settings.pixels) {
    settings.pixels->append(record);
  }
}

void Recorder::Files::flush() {
  settings.traces->flush();
  if (settings.pixels) {
    settings.pixels->flush();
  }
  if (sync_failed) {
    throw Error("{}", sync_failure);
  }
}

void Recorder::Files::sync() {
  settings.traces->sync();
  if (settings.pixels) {
    settings.pixels->sync();
  }
}

void Recorder::Files::sync_periodically(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds interval(500);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  try {
    for (bool last = false; !last;) {
      last = timer.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); });
      sync();
    }
  } catch (const std::exception& error) {
    sync_failure = error.what();
    sync_failed = true;
  }
}

}  // namespace beadtrack
