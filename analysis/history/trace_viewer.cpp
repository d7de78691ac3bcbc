#include "analysis/trace_viewer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace beadtrack {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_waiting_bytes = std::size_t{64} << 20U;
constexpr std::size_t max_marks = 100'000;
constexpr std::size_t results_per_load = 1U << 16U;

std::size_t get_record_bytes(const FrameRecord& frame) { return sizeof(frame) + frame.results.size() * sizeof(Result); }

}  // namespace

TraceViewer::TraceViewer() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void TraceViewer::add_frames(std::deque<FrameRecord> frames) {
  if (frames.empty()) {
    return;
  }
  const std::lock_guard lock(mutex_);
  for (FrameRecord& frame : frames) {
    orders_.frame_bytes += get_record_bytes(frame);
    orders_.frames.push_back(std::move(frame));
  }
  for (; orders_.frame_bytes > max_waiting_bytes; orders_.frames.pop_front()) {
    orders_.frame_bytes -= get_record_bytes(orders_.frames.front());
  }
  ordered_.notify_one();
}

void TraceViewer::add_mark(Mark mark) {
  const std::lock_guard lock(mutex_);
  orders_.marks.push_back(std::move(mark));
  ordered_.notify_one();
}

void TraceViewer::reset(Opener open) {
  const std::lock_guard lock(mutex_);
  orders_ = {.reset = std::move(open), .request = std::move(orders_.request)};
  ordered_.notify_one();
}

void TraceViewer::request(ViewRequest request) {
  const std::lock_guard lock(mutex_);
  orders_.request = std::move(request);
  ordered_.notify_one();
}

std::optional<TraceView> TraceViewer::take_view() {
  const std::lock_guard lock(mutex_);
  return std::exchange(view_, {});
}

bool TraceViewer::has_view() const {
  const std::lock_guard lock(mutex_);
  return view_.has_value();
}

bool TraceViewer::is_working() const {
  const std::lock_guard lock(mutex_);
  return orders_.has_changes() || stale_;
}

void TraceViewer::run(const std::stop_token& stop) {
  auto next_view = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const auto ordered = [this] { return orders_.has_changes(); };
    if (!stale_) {
      ordered_.wait(lock, stop, ordered);
    } else if (!is_loading()) {
      ordered_.wait_until(lock, stop, next_view, ordered);
    }
    Orders orders = std::exchange(orders_, {});
    stale_ = true;
    lock.unlock();

    const bool asked = orders.request || orders.reset;
    std::optional<TraceView> made;
    try {
      execute_command(std::move(orders));
      if (const auto start = std::chrono::steady_clock::now(); asked || start >= next_view) {
        made = view();
        // Unasked views take at most a fifth of the time, and figures change slowly enough to be read.
        const auto pause = request_.kind == ViewKind::time && !is_loading() ? 25ms : 250ms;
        next_view = start + std::max<std::chrono::nanoseconds>(pause, 5 * (std::chrono::steady_clock::now() - start));
      }
    } catch (const std::exception& error) {
      shown_.failure = error.what();
      next_view = std::chrono::steady_clock::now() + 25ms;
    }

    lock.lock();
    if (made) {
      view_ = std::move(made);
      stale_ = is_loading();
    }
  }
}

void TraceViewer::execute_command(Orders orders) {
  if (orders.request) {
    if (orders.request->drift != request_.drift) {
      shown_.origins.clear();
    }
    request_ = std::move(*orders.request);
  }
  if (orders.reset) {
    shown_ = {};
    if (*orders.reset) {
      shown_.source = (*orders.reset)();
      const TraceContents& contents = shown_.source->get_contents();
      orders.marks.insert(orders.marks.end(), contents.marks.begin(), contents.marks.end());
      if (!contents.description.beads.empty()) {
        shown_.first_bead = contents.description.beads.front().id;
      }
    }
  }
  if (shown_.source) {
    choose_columns();
  }
  shown_.history.watch(get_beads());
  for (const FrameRecord& frame : orders.frames) {
    add_live(frame);
  }
  std::vector<Mark>& marks = shown_.marks;
  if (is_loading()) {
    load_more();
  }
  if (!orders.marks.empty()) {
    for (Mark& mark : orders.marks) {
      mark.time_s = shown_.history.has_times() ? mark.time_s : static_cast<double>(mark.frame);
      if (std::isfinite(mark.time_s)) {
        marks.push_back(std::move(mark));
      }
    }
    std::ranges::stable_sort(marks, {}, &Mark::time_s);
    marks.erase(marks.begin(), marks.end() - std::min(marks.size(), max_marks));
  }
}

void TraceViewer::add_live(const FrameRecord& frame) {
  if (!shown_.history.empty() && frame.info.number <= shown_.history.get_last_frame()) {
    shown_ = {};
  }
  if (!frame.results.empty()) {
    shown_.first_bead = frame.results.front().bead;
  }
  shown_.history.add(frame);
}

void TraceViewer::choose_columns() {
  const TraceContents& contents = shown_.source->get_contents();
  const std::vector<Bead>& all = contents.description.beads;
  if (shown_.history.holds_singly(contents.frames, all.size())) {
    return;
  }
  std::vector<int> columns;
  for (const std::int32_t bead : get_beads()) {
    if (const auto found = std::ranges::find(all, bead, &Bead::id); found != all.end()) {
      columns.push_back(static_cast<int>(found - all.begin()));
    }
  }
  std::ranges::sort(columns);
  if (columns.empty() && shown_.columns.empty() && !all.empty()) {
    columns = {0};
  }
  if (!std::ranges::includes(shown_.columns, columns)) {
    shown_.columns = std::move(columns);
    shown_.history = TraceHistory();
    shown_.rows_read = 0;
  }
}

void TraceViewer::load_more() {
  const TraceContents& contents = shown_.source->get_contents();
  const std::size_t width = shown_.columns.empty() ? contents.description.beads.size() : shown_.columns.size();
  const auto count = std::min<std::uint64_t>(contents.frames - shown_.rows_read, 1 + results_per_load / (width + 16));
  for (const FrameRecord& frame : shown_.source->read(shown_.rows_read, count, shown_.columns)) {
    shown_.history.add(frame);
  }
  shown_.rows_read += count;
}

bool TraceViewer::is_loading() const {
  return shown_.source && shown_.failure.empty() && shown_.rows_read < shown_.source->get_contents().frames;
}

std::vector<std::int32_t> TraceViewer::get_beads() const {
  return request_.beads.empty() && shown_.first_bead ? std::vector{*shown_.first_bead} : request_.beads;
}

TraceView TraceViewer::view() {
  ViewRequest request = request_;
  request.beads = get_beads();
  if (shown_.source) {
    const TraceContents& contents = shown_.source->get_contents();
    request.units = contents.units;
    request.pixel = !contents.units.xy_known     ? std::nullopt
                    : contents.description.pixel ? contents.description.pixel
                                                 : request.pixel;
  }
  TraceView view = make_view(shown_.history, shown_.marks, request, shown_.origins);
  if (!shown_.failure.empty()) {
    view.message = shown_.failure;
  } else if (is_loading()) {
    view.message = fmt::format("Loading: {}%", 100 * shown_.rows_read / shown_.source->get_contents().frames);
  }
  return view;
}

}  // namespace beadtrack
