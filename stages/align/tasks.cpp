#include "stages/align/tasks.h"

#include "stages/align/compare_math.h"
#include "stages/align/search_math.h"

namespace beadtrack {
inline namespace BT_ISA {

/// What a block works through.
inline int get_cells(const Level& level) { return level.width * std::min(level.height, level.bands.rows_each); }
inline int get_cells(const LoadTask& task) { return get_cells(task.level); }
inline int get_cells(const StandardiseTask& task) { return get_cells(task.level); }
inline int get_cells(const HalveTask& task) { return get_cells(task.to); }
inline int get_cells(const PaintTask& task) {
  return task.canvas.width * std::min(task.canvas.height, task.bands.rows_each);
}
inline int get_cells(const ProductTask& task) { return task.bins / task.pieces * task.terms * task.rows; }
inline int get_cells(const SpreadTask& task) {
  return task.canvas.get_window_columns() * task.canvas.get_window_rows();
}
inline int get_cells(const ShiftPeakTask& task) {
  return task.canvas.get_window_columns() * task.canvas.get_window_rows();
}
inline int get_cells(const RingTask& task) { return task.rings * task.angles; }
inline int get_cells(const AnglePeakTask& task) { return task.centres * task.angles; }
inline int get_cells(const CompareTask& task) { return get_cells(task.level); }

/// A small block spends less on its reductions.
inline int get_threads(int cells) { return cells <= 4096 ? 64 : cells <= 8192 ? 128 : 256; }

template <class Task>
struct TaskKernel {
  Task task;
  BT_INLINE void operator()(const Block& block) const { run_task(block, task); }
};

template <CompareTask::Purpose Purpose, bool Rotation>
struct Compare {
  CompareTask task;
  BT_INLINE void operator()(const Block& block) const { compare<Purpose, Rotation>(block, task); }
};

template <CompareTask::Purpose Purpose>
void launch_compare(Compute& compute, const Blocks& blocks, const CompareTask& task) {
  if (task.rotation) {
    for_each_block(compute, blocks, Compare<Purpose, true>{task});
  } else {
    for_each_block(compute, blocks, Compare<Purpose, false>{task});
  }
}

}  // namespace BT_ISA

template <class Side, class Task>
void launch_task(Side, Compute& compute, std::size_t blocks, const Task& task) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  const int threads = get_threads(get_cells(task));
  if constexpr (std::is_same_v<Task, CompareTask>) {
    using Purpose = CompareTask::Purpose;
    const auto start = task.purpose == Purpose::step ? launch_compare<Purpose::step> : launch_compare<Purpose::score>;
    start(compute, {blocks, threads}, task);
  } else if constexpr (std::is_same_v<Task, AnglePeakTask>) {
    for_each_block(compute, {blocks, std::min(threads, 128), task.angles * sizeof(float)}, TaskKernel<Task>{task});
  } else {
    for_each_block(compute, {blocks, threads}, TaskKernel<Task>{task});
  }
}

template void launch_task(CurrentBackend, Compute&, std::size_t, const LoadTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const StandardiseTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const HalveTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const PaintTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const ProductTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const SpreadTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const ShiftPeakTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const RingTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const AnglePeakTask&);
template void launch_task(CurrentBackend, Compute&, std::size_t, const CompareTask&);

}  // namespace beadtrack
