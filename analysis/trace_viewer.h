#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "analysis/trace_view.h"
#include "io/trace_source.h"

namespace beadtrack {

/// Keeps a TraceHistory on a thread of its own, and makes views of it there. No call waits for that thread's work.
/// At most 64 MiB of live frames wait for it; older ones then become a gap.
class TraceViewer {
 public:
  using Opener = std::function<std::unique_ptr<TraceSource>()>;

  TraceViewer();

  /// Clears the history first if the numbers start again. Not while it holds saved traces.
  void add_frames(std::deque<FrameRecord> frames);
  void add_mark(Mark mark);
  /// Starts anew, with these saved traces if `open` is not empty. Of a file too large to keep, only the requested
  /// beads are read, and it is read again when they change.
  void reset(Opener open = {});
  void request(ViewRequest request);

  /// The newest view, if there is one that was not taken yet.
  std::optional<TraceView> take_view();
  [[nodiscard]] bool has_view() const;
  /// Whether a view is yet to be made.
  [[nodiscard]] bool is_working() const;

 private:
  struct Orders {
    std::optional<Opener> reset{};
    std::deque<FrameRecord> frames{};
    std::size_t frame_bytes = 0;
    std::vector<Mark> marks{};
    std::optional<ViewRequest> request{};

    [[nodiscard]] bool has_changes() const { return reset || !frames.empty() || !marks.empty() || request; }
  };
  /// The worker's own.
  struct DisplayedState {
    TraceHistory history{};
    std::vector<Mark> marks{};
    BeadOrigins origins{};
    std::optional<std::int32_t> first_bead{};
    std::unique_ptr<TraceSource> source{};
    std::vector<int> columns{};  ///< those being read; empty for all
    std::uint64_t rows_read = 0;
    std::string failure{};
  };

  void run(const std::stop_token& stop);
  void execute_command(Orders orders);
  void add_live(const FrameRecord& frame);
  void choose_columns();
  void load_more();
  [[nodiscard]] bool is_loading() const;
  [[nodiscard]] std::vector<std::int32_t> get_beads() const;
  TraceView view();

  DisplayedState shown_;
  ViewRequest request_;

  mutable std::mutex mutex_;  ///< guards the next four
  std::condition_variable_any ordered_;
  Orders orders_;
  std::optional<TraceView> view_;
  bool stale_ = false;  ///< whether the history or the request has changed since the last view
  std::jthread thread_;
};

}  // namespace beadtrack
