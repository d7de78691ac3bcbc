#include "io/traces/spooled_traces.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/error.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_segment_items = 512;
// Every bead gets a result in every frame.
constexpr std::uint64_t max_expansion = 200;
constexpr std::uint64_t always_allowed_results = 1'000'000;

std::uint64_t get_frame_number(const Result& result) { return result.frame; }
std::uint64_t get_frame_number(const FrameInfo& frame) { return frame.number; }
constexpr auto by_frame_number = [](const auto& item) { return get_frame_number(item); };

bool seek_spool(std::FILE* file, std::uint64_t offset) {
#ifdef _WIN32
  return _fseeki64(file, static_cast<std::int64_t>(offset), SEEK_SET) == 0;
#else
  return fseeko(file, static_cast<off_t>(offset), SEEK_SET) == 0;
#endif
}

void require_spool(bool succeeded, const std::filesystem::path& path) {
  if (!succeeded) {
    throw Error("{}: cannot sort its traces in a temporary file: {}", path.string(),
                std::generic_category().message(errno));
  }
}

}  // namespace

SpooledTraces::SpooledTraces(std::filesystem::path path, std::size_t memory_bytes)
    : TraceFile(std::move(path)), memory_bytes_(memory_bytes) {}

bool SpooledTraces::add_frame(const FrameInfo& frame) {
  const auto after = frame_runs_.upper_bound(frame.number);
  const auto before = after != frame_runs_.begin() ? std::prev(after) : frame_runs_.end();
  if (before != frame_runs_.end() && before->second >= frame.number) {
    return false;
  }
  const bool extends = before != frame_runs_.end() && before->second + 1 == frame.number;
  std::uint64_t& last = (extends ? before : frame_runs_.emplace_hint(after, frame.number, 0))->second;
  last = frame.number;
  if (after != frame_runs_.end() && after->first == frame.number + 1) {
    last = after->second;
    frame_runs_.erase(after);
  }
  frames_.held.push_back(frame);
  hold(sizeof frame);
  return true;
}

void SpooledTraces::add_result(const Result& result) {
  if (next_spool_ == beads_.end() || next_spool_->first != result.bead) {
    next_spool_ = beads_.try_emplace(result.bead).first;
    if (beads_.size() > max_beads) {
      throw Error("{}: it has more beads than the limit of {}", get_path().string(), max_beads);
    }
  }
  BeadSpool& spool = (next_spool_++)->second;
  if (result.frame < spool.first_detected.frame && get_status_of_position(result) == Status::ok) {
    spool.first_detected = result;
  }
  spool.held.push_back(result);
  ++result_count_;
  hold(sizeof result);
}

void SpooledTraces::hold(std::size_t bytes) {
  held_bytes_ += bytes;
  if (held_bytes_ <= memory_bytes_) {
    return;
  }
  if (!file_) {
    file_ = {std::tmpfile(), [](std::FILE* file) { return std::fclose(file); }};
    require_spool(file_ != nullptr, get_path());
  }
  spill(frames_);
  for (auto& [id, spool] : beads_) {
    spill(spool);
  }
  require_spool(std::fflush(file_.get()) == 0, get_path());
  held_bytes_ = 0;
}

template <class Item>
void SpooledTraces::spill(Spool<Item>& spool) {
  if (!std::ranges::is_sorted(spool.held, {}, by_frame_number)) {
    std::ranges::sort(spool.held, {}, by_frame_number);
  }
  for (std::size_t start = 0; start < spool.held.size(); start += max_segment_items) {
    const auto items = std::span(spool.held).subspan(start, std::min(max_segment_items, spool.held.size() - start));
    require_spool(std::fwrite(items.data(), sizeof(Item), items.size(), file_.get()) == items.size(), get_path());
    spool.segments.push_back(
        {get_frame_number(items.front()), get_frame_number(items.back()), 0, file_bytes_, items.size()});
    file_bytes_ += items.size_bytes();
  }
  spool.held = std::vector<Item>();
}

template <class Item>
void SpooledTraces::close(Spool<Item>& spool) {
  if (!std::ranges::is_sorted(spool.held, {}, by_frame_number)) {
    std::ranges::sort(spool.held, {}, by_frame_number);
  }
  std::ranges::sort(spool.segments, {}, &Segment::lowest);
  std::uint64_t highest = 0;
  for (Segment& segment : spool.segments) {
    highest = std::max(highest, segment.highest);
    segment.highest_so_far = highest;
  }
}

void SpooledTraces::finish() {
  if (beads_.empty()) {
    throw Error("{}: there are no positions in it", get_path().string());
  }
  for (const auto& [first, last] : frame_runs_) {
    runs_.push_back({get_contents().frames, first});
    get_contents().frames += last - first + 1;
  }
  frame_runs_.clear();
  if (get_contents().frames * beads_.size() > std::max(max_expansion * result_count_, always_allowed_results)) {
    throw Error(
        "{}: its {} positions belong to {} beads in {} frames, so under 1 in {} is present; check that the bead column "
        "holds ids that repeat",
        get_path().string(), result_count_, beads_.size(), get_contents().frames, max_expansion);
  }
  close(frames_);
  for (auto& [id, spool] : beads_) {
    close(spool);
    columns_.push_back(&spool);
    get_contents().description.beads.push_back({id, spool.first_detected.x_px, spool.first_detected.y_px});
  }
}

template <class Item, class Visit>
void SpooledTraces::visit(const Spool<Item>& spool, std::uint64_t lowest, std::uint64_t highest,
                          const Visit& visit_item) {
  const auto visit_sorted = [&](const std::vector<Item>& items) {
    std::for_each(std::ranges::lower_bound(items, lowest, {}, by_frame_number),
                  std::ranges::upper_bound(items, highest, {}, by_frame_number), visit_item);
  };
  std::vector<Item> items;
  for (auto segment = std::ranges::lower_bound(spool.segments, lowest, {}, &Segment::highest_so_far);
       segment != spool.segments.end() && segment->lowest <= highest; ++segment) {
    if (segment->highest >= lowest) {
      items.resize(segment->count);
      require_spool(seek_spool(file_.get(), segment->offset) &&
                        std::fread(items.data(), sizeof(Item), items.size(), file_.get()) == items.size(),
                    get_path());
      visit_sorted(items);
    }
  }
  visit_sorted(spool.held);
}

std::uint64_t SpooledTraces::get_number_of(std::uint64_t row) const {
  const FrameRun run = std::ranges::upper_bound(runs_, row, {}, &FrameRun::first_row)[-1];
  return run.first_number + (row - run.first_row);
}

void SpooledTraces::fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) {
  const std::uint64_t lowest = get_number_of(first);
  const std::uint64_t highest = get_number_of(first + frames.size() - 1);
  const auto row_of = [&](std::uint64_t number) {
    if (highest - lowest + 1 == frames.size()) {
      return number - lowest;
    }
    const FrameRun run = std::ranges::upper_bound(runs_, number, {}, &FrameRun::first_number)[-1];
    return run.first_row + (number - run.first_number) - first;
  };
  visit(frames_, lowest, highest, [&](const FrameInfo& frame) { frames[row_of(frame.number)].info = frame; });
  std::vector<bool> filled;
  for (std::size_t position = 0; position < columns.size(); ++position) {
    filled.assign(frames.size(), false);
    visit(*columns_[columns[position]], lowest, highest, [&](const Result& result) {
      const std::uint64_t row = row_of(result.frame);
      if (filled[row]) {
        throw Error("{}: bead {} is in frame {} twice", get_path().string(), result.bead, result.frame);
      }
      filled[row] = true;
      frames[row].results[position] = result;
    });
  }
}

}  // namespace beadtrack
