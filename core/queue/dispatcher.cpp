#include "core/queue/dispatcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"

namespace beadtrack {

Dispatcher::Dispatcher(std::unique_ptr<Backend> backend, BackendFactory fallback, DoneHandler on_done,
                       std::vector<std::string> notices)
    : fallback_(std::move(fallback)), on_done_(std::move(on_done)), notices_(std::move(notices)) {
  try {
    const Lock lock(mutex_);
    adopt(std::move(backend));
  } catch (...) {
    stop();
    throw;
  }
}

Dispatcher::~Dispatcher() { stop(); }

void Dispatcher::adopt(std::unique_ptr<Backend> backend) {
  Backend& adopted = *backends_.emplace_back(std::move(backend));
  traits_ = adopted.get_traits();
  for (auto& executor : adopted.make_executors()) {
    Worker& worker = workers_.emplace_back();
    worker.executor = std::move(executor);
    try {
      worker.thread = std::thread([this, &worker] { serve(worker); });
    } catch (const std::system_error& error) {
      workers_.pop_back();
      throw Error("cannot start tracking thread {}: {}", active_workers_ + 1, error.what());
    }
    ++active_workers_;
  }
  asynchronous_ = traits_.asynchronous;
  active_ = &adopted;
}

void Dispatcher::stop() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  for (Worker& worker : workers_) {
    worker.wake.notify_one();
  }
  for (Worker& worker : workers_) {
    worker.thread.join();
  }
}

void Dispatcher::add(FrameWork& work) {
  work.unmeasured = work.jobs.size();
  Lock lock(mutex_);
  const bool idle = pending_.empty() && busy_workers_ == 0;
  pending_.push_back({&work, 0, work.jobs.size()});
  pending_regions_ += work.jobs.size();
  if (failed_) {
    fail_pending_frames(lock);
    return;
  }
  Worker* worker = wake_idle_worker();
  if (worker == nullptr) {
    return;
  }
  if (idle && traits_.asynchronous && pending_regions_ <= traits_.small_batch_regions) {
    take_batch(*worker);
    lock.unlock();
    if (!try_step(&BatchExecutor::start, *worker, lock)) {
      return;
    }
    lock.lock();
    worker->state = State::started;
  }
  lock.unlock();
  worker->wake.notify_one();
}

void Dispatcher::assist_dispatch() {
  Lock lock(mutex_);
  const auto worker = std::ranges::find(workers_, State::started, &Worker::state);
  if (worker != workers_.end()) {
    finish_batch(*worker, lock);
    if (Worker* next = pending_.empty() ? nullptr : wake_idle_worker()) {
      next->wake.notify_one();
    }
  }
}

void Dispatcher::serve(Worker& worker) {
  Lock lock(mutex_);
  while (true) {
    worker.wake.wait(lock, [&] {
      return stopping_ || worker.state == State::started || worker.state == State::called ||
             (worker.state == State::idle && !worker.retired && !pending_.empty());
    });
    if (worker.state == State::started) {
      finish_batch(worker, lock);
      continue;
    }
    if (stopping_) {
      return;
    }
    if (worker.retired || pending_.empty()) {
      worker.state = State::idle;
      continue;
    }
    take_batch(worker);
    // Each lane wakes two more, so that many cores start soon without the submitter waking them all.
    std::array<Worker*, 2> others{};
    for (std::size_t i = 0; i < others.size() && pending_regions_ > i * traits_.small_batch_regions; ++i) {
      others.at(i) = wake_idle_worker();
    }
    lock.unlock();
    for (Worker* other : others) {
      if (other != nullptr) {
        other->wake.notify_one();
      }
    }
    if (try_step(&BatchExecutor::start, worker, lock)) {
      lock.lock();
      finish_batch(worker, lock);
    }
  }
}

Dispatcher::Worker* Dispatcher::wake_idle_worker() {
  for (Worker& worker : workers_) {
    if (worker.state == State::idle && !worker.retired) {
      worker.state = State::called;
      return &worker;
    }
  }
  return nullptr;
}

void Dispatcher::take_batch(Worker& worker) {
  const std::size_t batch_size =
      std::clamp(pending_regions_ / active_workers_, traits_.small_batch_regions, traits_.large_batch_regions);
  Batch& batch = worker.batch;
  batch.slices.clear();
  batch.regions = 0;
  const auto& snapshot = pending_.front().work->snapshot;
  // Whole frames where they fit, since a device may copy a frame in one piece.
  while (!pending_.empty() && pending_.front().work->snapshot == snapshot &&
         batch.regions + pending_.front().count <= batch_size) {
    batch.regions += batch.slices.emplace_back(pending_.front()).count;
    pending_.pop_front();
  }
  if (batch.slices.empty()) {
    Slice& remaining = pending_.front();
    const std::size_t parts = (remaining.count + batch_size - 1) / batch_size;
    batch.regions = remaining.count / parts;
    batch.slices.push_back({remaining.work, remaining.first, batch.regions});
    remaining.first += batch.regions;
    remaining.count -= batch.regions;
  }
  pending_regions_ -= batch.regions;
  batch.alone = pending_.empty() && busy_workers_ == 0 && batch.slices.size() == 1;
  worker.state = State::busy;
  ++busy_workers_;
}

bool Dispatcher::try_step(void (BatchExecutor::*step)(const Batch&), Worker& worker, Lock& lock) {
  try {
    (*worker.executor.*step)(worker.batch);
    return true;
  } catch (const std::exception& error) {
    lock.lock();
    retire_device(worker, error.what(), lock);
    return false;
  }
}

void Dispatcher::finish_batch(Worker& worker, Lock& lock) {
  worker.state = State::busy;
  lock.unlock();
  if (try_step(&BatchExecutor::finish, worker, lock)) {
    report(worker.batch.slices, worker.completed);
    lock.lock();
    release(worker);
  }
}

void Dispatcher::report(std::span<const Slice> slices, std::vector<FrameWork*>& completed) {
  completed.clear();
  for (const Slice& slice : slices) {
    if (slice.work->unmeasured.fetch_sub(slice.count) == slice.count && !start_next_pass(*slice.work)) {
      slice.work->frame.owner.reset();
      completed.push_back(slice.work);
    }
  }
  if (!completed.empty()) {
    on_done_(completed);
  }
}

bool Dispatcher::start_next_pass(FrameWork& work) {
  try {
    const Slice slice{&work, work.regions.size(), work.joint_fit.advance(work.jobs, work.measurements)};
    if (slice.count == 0) {
      return false;
    }
    work.unmeasured = slice.count;
    const Lock lock(mutex_);
    if (!failed_) {
      // Ahead of later frames, whose results wait for this one's.
      pending_.push_front(slice);
      pending_regions_ += slice.count;
      if (Worker* worker = wake_idle_worker()) {
        worker->wake.notify_one();
      }
      return true;
    }
  } catch (const std::bad_alloc&) {
    // The results of an unfinished fit are not reported.
  }
  Slice{&work, 0, work.regions.size()}.set_missing();
  return false;
}

void Dispatcher::release(Worker& worker) {
  worker.state = State::idle;
  --busy_workers_;
}

void Dispatcher::retire_device(Worker& worker, std::string_view cause, Lock& lock) {
  pending_.insert(pending_.begin(), worker.batch.slices.begin(), worker.batch.slices.end());
  pending_regions_ += worker.batch.regions;
  release(worker);
  if (!worker.retired && !stopping_) {
    const std::string device = worker.executor->get_device_name();
    for (Worker& other : workers_) {
      if (!other.retired && other.executor->get_device_name() == device) {
        other.retired = true;
        --active_workers_;
      }
    }
    failure_ = fmt::format("{} failed ({})", device, cause);
    std::string successor = "the remaining devices";
    if (active_workers_ == 0 && fallback_) {
      try {
        adopt(std::exchange(fallback_, nullptr)());
        successor = traits_.description;
      } catch (const std::exception& error) {
        failure_ += fmt::format(", and so did its replacement ({})", error.what());
      }
    }
    failed_ = active_workers_ == 0;
    if (!failed_) {
      notices_.push_back(fmt::format("{}; its frames go to {}", failure_, successor));
    }
  }
  if (failed_) {
    fail_pending_frames(lock);
  }
  for (Worker& other : workers_) {
    other.wake.notify_one();
  }
}

void Dispatcher::fail_pending_frames(Lock& lock) {
  const std::vector<Slice> slices(pending_.begin(), pending_.end());
  pending_.clear();
  pending_regions_ = 0;
  lock.unlock();
  std::ranges::for_each(slices, &Slice::set_missing);
  std::vector<FrameWork*> completed;
  report(slices, completed);
  lock.lock();
}

void Dispatcher::throw_if_failed() const {
  if (failed_) {
    const Lock lock(mutex_);
    throw Error("{}; nothing is left to track with", failure_);
  }
}

std::vector<std::string> Dispatcher::take_notices() {
  const Lock lock(mutex_);
  return std::exchange(notices_, {});
}

}  // namespace beadtrack
