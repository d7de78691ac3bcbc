#include "analysis/history/trace_history.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace beadtrack {
namespace {

constexpr std::size_t frames_per_block = 256;
constexpr std::size_t block_summaries = 64;
constexpr std::size_t column_overhead_bytes = 80;
constexpr float unseen = std::numeric_limits<float>::quiet_NaN();
constexpr float absent = std::numeric_limits<float>::infinity();  // not on the bead list, which is no gap

// A summary holds the lows of x, y and z, raw and subtracted; then their negated highs; then -1 if it has a gap. So
// two summaries merge by taking the minimum of each value, and `absent` is the empty one.
constexpr std::size_t summary_highs = 2 * coordinate_count;
constexpr std::size_t summary_gap = 2 * summary_highs;
using Summary = std::array<float, summary_gap + 1>;

std::uint64_t get_rows_per_entry(std::size_t level) { return level == 0 ? 1 : std::uint64_t{4} << (2 * level); }
std::size_t get_entries_per_block(std::size_t level) { return level == 0 ? frames_per_block : block_summaries; }
std::uint64_t get_rows_per_block(std::size_t level) { return get_rows_per_entry(level) * get_entries_per_block(level); }
std::size_t get_floats_per_entry(std::size_t level) { return level == 0 ? coordinate_count : Summary{}.size(); }

/// A NaN leaves it as it is.
void reduce_to(float& minimum, float value) { minimum = value < minimum ? value : minimum; }

Summary get_summary_of(const float* position, const std::array<float, coordinate_count>& drift) {
  Summary summary;
  summary.fill(absent);
  if (position[0] == absent) {
    return summary;
  }
  for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
    summary[axis] = position[axis];
    summary[coordinate_count + axis] = position[axis] - drift[axis];
    summary[summary_highs + axis] = -summary[axis];
    summary[summary_highs + coordinate_count + axis] = -summary[coordinate_count + axis];
  }
  summary[summary_gap] = std::isnan(position[0]) ? -1 : 0;
  return summary;
}

void merge_summary(float* into, const Summary& other) {
  for (std::size_t index = 0; index < other.size(); ++index) {
    reduce_to(into[index], other[index]);
  }
}

void merge_span(TraceSpan& into, const TraceSpan& later) {
  for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
    into.low[axis] = std::fmin(into.low[axis], later.low[axis]);
    into.high[axis] = std::fmax(into.high[axis], later.high[axis]);
  }
  into.end_s = later.end_s;
  into.magnet_height_mm = later.magnet_height_mm;
  into.magnet_turns = later.magnet_turns;
  into.has_gap |= later.has_gap;
}

float* get_column(std::unordered_map<std::int32_t, std::vector<float>>& columns, std::int32_t bead, std::size_t level) {
  return columns.try_emplace(bead, get_entries_per_block(level) * get_floats_per_entry(level), absent)
      .first->second.data();
}

}  // namespace

void TraceHistory::add(const FrameRecord& frame) {
  const FrameInfo& info = frame.info;
  const bool tracked = info.status == FrameStatus::tracked;
  if (empty()) {
    if (!tracked) {
      return;
    }
    timed_ = std::isfinite(info.time_s);
    last_s_ = timed_ ? info.time_s : 0;
  }
  const double time_s = std::fmax(last_s_, timed_ ? info.time_s : static_cast<double>(info.number));
  Moment moment{.start_s = time_s,
                .end_s = time_s,
                .magnet_height_mm = static_cast<float>(info.magnet_height_mm),
                .magnet_turns = static_cast<float>(info.magnet_turns)};
  const Coordinates drift = get_coordinates(info.drift);
  for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
    has_drift_[axis] |= std::isfinite(drift[axis]);
    moment.drift[axis] = has_drift_[axis] ? static_cast<float>(drift[axis]) : 0;
  }
  if (!tracked) {
    return;  // the next tracked frame finds it skipped, and knows when the gap ended
  }
  if (!empty() && info.number != last_frame_ + 1) {
    Moment gap = moment;
    gap.start_s = last_s_;
    gap.missing = true;
    add_row(gap, {});
  }
  add_row(moment, frame.results);
  last_frame_ = info.number;
  last_s_ = time_s;
}

void TraceHistory::add_row(const Moment& moment, std::span<const Result> results) {
  Block& block = get_block(0, rows_);
  const std::size_t entry = block.moments.size();
  if (entry == 0) {
    open_columns_.clear();
  }
  block.moments.push_back(moment);
  open_columns_.resize(std::max(open_columns_.size(), results.size()));
  for (std::size_t index = 0; index < results.size(); ++index) {
    const Result& result = results[index];
    if (result.status == Status::not_tracked) {
      continue;
    }
    auto& [bead, column] = open_columns_[index];
    if (column == nullptr || bead != result.bead) {
      bead = result.bead;
      column = get_column(block.columns, bead, 0);
    }
    std::ranges::copy(get_trusted_position(result), column + entry * coordinate_count);
  }
  if (++rows_ % frames_per_block == 0) {
    summarise(block);
    summarised_rows_ = rows_;
    for (std::size_t level = 0; level < level_count; ++level) {
      trim(level);
    }
  }
}

TraceHistory::Block& TraceHistory::get_block(std::size_t level, std::uint64_t row) {
  std::deque<Block>& blocks = levels_[level].blocks;
  if (blocks.empty() || row >= blocks.back().first_row + get_rows_per_block(level)) {
    levels_[level].whole_bytes += blocks.empty() ? 0 : get_bytes_of(blocks.back());
    blocks.push_back({.first_row = row});
    blocks.back().moments.reserve(get_entries_per_block(level));
  }
  return blocks.back();
}

void TraceHistory::summarise(const Block& frames) {
  constexpr std::size_t piece_frames = 16;
  const auto entry_of = [&](std::size_t level, std::size_t frame) {
    return (frames.first_row + frame) / get_rows_per_entry(level) % block_summaries;
  };
  for (std::size_t level = 1; level < level_count; ++level) {
    std::vector<Moment>& moments = get_block(level, frames.first_row).moments;
    for (std::size_t frame = 0; frame < frames_per_block; ++frame) {
      Moment merged = frames.moments[frame];
      if (entry_of(level, frame) < moments.size()) {
        merged.start_s = moments.back().start_s;
        merged.missing |= moments.back().missing;
        moments.pop_back();
      }
      moments.push_back(merged);
    }
  }
  for (const auto& [bead, positions] : frames.columns) {
    std::array<Summary, frames_per_block / piece_frames> pieces{};
    for (Summary& piece : pieces) {
      piece.fill(absent);
    }
    for (std::size_t frame = 0; frame < frames_per_block; ++frame) {
      merge_summary(pieces[frame / piece_frames].data(),
                    get_summary_of(&positions[frame * coordinate_count], frames.moments[frame].drift));
    }
    for (std::size_t level = 1; level < level_count; ++level) {
      float* column = get_column(levels_[level].blocks.back().columns, bead, level);
      for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        merge_summary(column + entry_of(level, piece * piece_frames) * get_floats_per_entry(level), pieces[piece]);
      }
    }
  }
}

void TraceHistory::trim(std::size_t level) {
  // Single frames get half of the budget, and each of the seven other levels a fourteenth.
  const std::size_t whole_limit = budget_bytes_ / (level == 0 ? 4 : 16);
  const std::size_t thinned_limit = budget_bytes_ / (level == 0 ? 4 : 112);
  Level& stored = levels_[level];
  // There must be space for the last block and for the one that will follow it.
  while (stored.thinned_blocks + 1 < stored.blocks.size() &&
         stored.whole_bytes + 2 * get_bytes_of(stored.blocks.back()) > whole_limit) {
    Block& block = stored.blocks[stored.thinned_blocks++];
    stored.whole_bytes -= get_bytes_of(block);
    decltype(block.columns) kept;
    for (const std::int32_t bead : watched_) {
      kept.insert(block.columns.extract(bead));
    }
    block.columns = std::move(kept);
    block.thinned = true;
    stored.thinned_bytes += get_bytes_of(block);
  }
  for (; stored.thinned_bytes > thinned_limit; --stored.thinned_blocks) {
    stored.thinned_bytes -= get_bytes_of(stored.blocks.front());
    stored.blocks.pop_front();
  }
}

std::size_t TraceHistory::get_bytes_of(const Block& block) {
  const std::size_t floats = block.columns.empty() ? 0 : block.columns.begin()->second.size();
  return sizeof(Block) + block.moments.capacity() * sizeof(Moment) +
         block.columns.size() * (floats * sizeof(float) + column_overhead_bytes);
}

std::size_t TraceHistory::get_byte_count() const {
  std::size_t total = 0;
  for (const Level& level : levels_) {
    total += level.thinned_bytes + level.whole_bytes + (level.blocks.empty() ? 0 : get_bytes_of(level.blocks.back()));
  }
  return total;
}

bool TraceHistory::holds_singly(std::uint64_t frames, std::size_t beads) const {
  const std::size_t frame_bytes = sizeof(Moment) + 1 + beads * (coordinate_count * sizeof(float) + 1);
  return frames + 3 * frames_per_block <= budget_bytes_ / 4 / frame_bytes;
}

double TraceHistory::get_first_s() const {
  double first_s = last_s_;
  for (const Level& level : levels_) {
    first_s = level.blocks.empty() ? first_s : std::min(first_s, level.blocks.front().moments.front().start_s);
  }
  return first_s;
}

const TraceHistory::Block* TraceHistory::find_block(std::size_t level, std::uint64_t row) const {
  const std::deque<Block>& blocks = levels_[level].blocks;
  if (blocks.empty() || row < blocks.front().first_row) {
    return nullptr;
  }
  return &blocks[(row - blocks.front().first_row) / get_rows_per_block(level)];
}

std::uint64_t TraceHistory::get_row_near(double time_s, bool after) const {
  std::uint64_t oldest_row = rows_;
  for (std::size_t level = 0; level < level_count && !levels_[level].blocks.empty(); ++level) {
    const std::deque<Block>& blocks = levels_[level].blocks;
    const auto next =
        std::ranges::upper_bound(blocks, time_s, {}, [](const Block& block) { return block.moments.front().start_s; });
    if (next != blocks.begin()) {
      const Block& block = *std::prev(next);
      const auto entries =
          std::ranges::upper_bound(block.moments, time_s, {}, &Moment::start_s) - block.moments.begin();
      return std::min(rows_, block.first_row + (entries - (after ? 0 : 1)) * get_rows_per_entry(level));
    }
    oldest_row = std::min(oldest_row, blocks.front().first_row);
  }
  return oldest_row;
}

TraceSpan TraceHistory::get_span_at(std::size_t level, const Block& block, const float* column, std::size_t entry,
                                    DriftMode mode) {
  const Moment& moment = block.moments[entry];
  Summary summary;
  summary.fill(absent);
  if (column != nullptr) {
    const float* values = column + entry * get_floats_per_entry(level);
    if (level == 0) {
      summary = get_summary_of(values, moment.drift);
    } else {
      std::copy_n(values, summary.size(), summary.begin());
    }
  }
  TraceSpan span{.start_s = moment.start_s,
                 .end_s = moment.end_s,
                 .magnet_height_mm = moment.magnet_height_mm,
                 .magnet_turns = moment.magnet_turns,
                 .has_gap = moment.missing || summary[summary_gap] < 0};
  for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
    const std::size_t index = axis + (mode == DriftMode::subtracted ? coordinate_count : 0);
    span.low[axis] = std::isfinite(summary[index]) ? summary[index] : unseen;
    span.high[axis] = std::isfinite(summary[index]) ? -summary[summary_highs + index] : unseen;
  }
  return span;
}

std::vector<TraceSpan> TraceHistory::get_spans(std::int32_t bead, double start_s, double end_s, int columns,
                                               DriftMode mode) const {
  std::uint64_t row = get_row_near(start_s, false);
  const std::uint64_t end_row = std::min(rows_, get_row_near(end_s, true) + 1);
  std::size_t finest = 0;
  while (finest + 1 < level_count && row + columns * get_rows_per_entry(finest + 1) <= end_row) {
    ++finest;
  }
  // Columns are fixed in time, so that the image does not shimmer as it scrolls.
  const double column_s = (end_s - start_s) / columns;
  double open_column = not_measured;
  std::vector<TraceSpan> spans;
  while (row < end_row) {
    std::size_t level = row < summarised_rows_ ? finest : 0;
    const Block* block = find_block(level, row);
    while (level + 1 < level_count && (block == nullptr || (block->thinned && !block->columns.contains(bead)))) {
      block = find_block(++level, row);
    }
    const std::uint64_t next_row = (row / get_rows_per_entry(level) + 1) * get_rows_per_entry(level);
    if (block != nullptr) {
      const auto found = block->columns.find(bead);
      const TraceSpan span = get_span_at(level, *block, found == block->columns.end() ? nullptr : found->second.data(),
                                         (row - block->first_row) / get_rows_per_entry(level), mode);
      const double column = std::floor((span.start_s + span.end_s) / 2 / column_s);
      if (column == open_column) {
        merge_span(spans.back(), span);
      } else {
        spans.push_back(span);
        open_column = column;
      }
    }
    row = level == 0 ? next_row : std::min(next_row, summarised_rows_);
  }
  return spans;
}

TraceSamples TraceHistory::get_samples(std::int32_t bead, double start_s, double end_s, std::size_t maximum,
                                       DriftMode mode) const {
  TraceSamples samples;
  std::vector<double> intervals_s;
  const std::uint64_t end_row = get_row_near(end_s, true);
  for (std::uint64_t row = std::max(get_row_near(start_s, false), end_row - std::min<std::uint64_t>(end_row, maximum));
       row < end_row; ++row) {
    const Block* block = find_block(0, row);
    const bool kept = block != nullptr && block->columns.contains(bead);
    if (!kept && samples.values[0].empty()) {
      continue;
    }
    const TraceSpan span =
        get_span_at(0, *block, kept ? block->columns.at(bead).data() : nullptr, row % frames_per_block, mode);
    if (samples.values[0].empty()) {
      samples.start_s = span.start_s;
    } else if (std::isfinite(span.low[0]) && std::isfinite(samples.values[0].back())) {
      intervals_s.push_back(span.end_s - samples.end_s);
    }
    samples.end_s = span.end_s;
    for (std::size_t axis = 0; axis < coordinate_count; ++axis) {
      samples.values[axis].push_back(span.low[axis]);
    }
  }
  if (!intervals_s.empty()) {
    // Not the median, which coarse time stamps would round.
    samples.interval_s = std::reduce(intervals_s.begin(), intervals_s.end()) / static_cast<double>(intervals_s.size());
  }
  return samples;
}

}  // namespace beadtrack
