#pragma once

#include <QObject>
#include <exception>

#include "gui/model/task.h"

namespace beadtrack {

/// A Task whose completion is reported on the UI thread, unless this has been destroyed by then.
class Background : public QObject {
 public:
  using QObject::QObject;

  /// `done` is given what `work` threw, or null. Work that is still running is cancelled first.
  void start(std::string title, Task::Work work, std::function<void(std::exception_ptr)> done) {
    task_.cancel();
    task_.wait();
    task_.start(
        std::move(title),
        [this, work = std::move(work), done = std::move(done)](Task& task) {
          std::exception_ptr failure;
          try {
            work(task);
          } catch (const std::exception&) {
            failure = std::current_exception();
          }
          if (!task.get_stop_token().stop_requested()) {
            QMetaObject::invokeMethod(this, [done, failure] { done(failure); }, Qt::QueuedConnection);
          }
        },
        [](const std::string&) {});
  }

  [[nodiscard]] Task& get_task() { return task_; }

 private:
  Task task_;
};

/// Empty for null.
inline std::string get_cause(const std::exception_ptr& failure) {
  try {
    if (failure) {
      std::rethrow_exception(failure);
    }
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

/// The failure, if it is of this kind.
template <class Kind>
std::optional<Kind> get_failure_as(const std::exception_ptr& failure) {
  try {
    if (failure) {
      std::rethrow_exception(failure);
    }
  } catch (const Kind& error) {
    return error;
  } catch (const std::exception&) {
    // Another kind.
  }
  return std::nullopt;
}

}  // namespace beadtrack
