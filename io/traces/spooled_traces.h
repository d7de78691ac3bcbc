#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <vector>

#include "io/traces/trace_readers.h"

namespace beadtrack {

/// Traces from a file whose results may come in any order. They are sorted by bead into a temporary file, once they
/// exceed `memory_bytes`, so that reading one bead costs nothing for the others.
class SpooledTraces final : public TraceFile {
 public:
  explicit SpooledTraces(std::filesystem::path path, std::size_t memory_bytes = 32U << 20U);

  /// Returns false, and ignores it, if a frame of this number was added before.
  bool add_frame(const FrameInfo& frame);
  /// Its frame must be added too.
  void add_result(const Result& result);
  /// Sets the contents' frames and beads, which are in the order of their ids and start where they were first seen.
  void finish();

 private:
  /// Some items of a spool, sorted by frame.
  struct Segment {
    std::uint64_t lowest = 0;
    std::uint64_t highest = 0;
    std::uint64_t highest_so_far = 0;  ///< over this and the earlier segments, once they are sorted
    std::uint64_t offset = 0;
    std::size_t count = 0;
  };
  template <class Item>
  struct Spool {
    std::vector<Item> held;
    std::vector<Segment> segments;
  };
  struct BeadSpool : Spool<Result> {
    Result first_detected = make_unmeasured_result({.number = UINT64_MAX}, 0, Status::not_tracked);
  };
  /// Consecutive frame numbers.
  struct FrameRun {
    std::uint64_t first_row = 0;
    std::uint64_t first_number = 0;
  };

  void fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) override;
  void hold(std::size_t bytes);
  template <class Item>
  void spill(Spool<Item>& spool);
  template <class Item>
  void close(Spool<Item>& spool);
  template <class Item, class Visit>
  void visit(const Spool<Item>& spool, std::uint64_t lowest, std::uint64_t highest, const Visit& visit_item);
  [[nodiscard]] std::uint64_t get_number_of(std::uint64_t row) const;

  std::size_t memory_bytes_;
  std::size_t held_bytes_ = 0;
  std::uint64_t result_count_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, nullptr};
  std::uint64_t file_bytes_ = 0;
  std::map<std::uint64_t, std::uint64_t> frame_runs_;  ///< runs of frame numbers: the first and the last of each
  std::vector<FrameRun> runs_;
  Spool<FrameInfo> frames_;
  std::map<std::int32_t, BeadSpool> beads_;
  std::map<std::int32_t, BeadSpool>::iterator next_spool_ = beads_.end();  ///< the spool after the last one used
  std::vector<const BeadSpool*> columns_;
};

}  // namespace beadtrack
