#include "gui/model/task.h"

#include "core/error.h"

namespace beadtrack {
namespace {

struct TaskCancelled : std::exception {};

}  // namespace

Task::~Task() {
  cancel();
  wait();
}

void Task::start(std::string title, Work work, OnError on_error) {
  {
    const std::scoped_lock lock(mutex_);
    if (progress_.running) {
      throw Error("\"{}\" is still under way", progress_.title);
    }
    progress_ = {true, std::move(title)};
    stop_ = {};
  }
  thread_ = std::jthread([this, work = std::move(work), on_error = std::move(on_error)] {
    try {
      work(*this);
    } catch (const TaskCancelled&) {
      // The user asked for it.
    } catch (const std::exception& error) {
      on_error(error.what());
    }
    const std::scoped_lock lock(mutex_);
    progress_ = {};
  });
}

void Task::cancel() {
  std::unique_lock lock(mutex_);
  const std::stop_source stop = stop_;
  lock.unlock();
  stop.request_stop();
}

void Task::wait() {
  if (thread_.joinable()) {
    thread_.join();
  }
}

TaskProgress Task::get_progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

std::stop_token Task::get_stop_token() const {
  const std::scoped_lock lock(mutex_);
  return stop_.get_token();
}

void Task::report(std::string title, std::uint64_t done, std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  progress_.title = std::move(title);
  progress_.fraction = total > 0 ? std::optional(static_cast<double>(done) / static_cast<double>(total)) : std::nullopt;
}

void Task::end_if_cancelled() const {
  if (get_stop_token().stop_requested()) {
    throw TaskCancelled();
  }
}

}  // namespace beadtrack
