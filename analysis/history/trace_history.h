#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/force/positions.h"

namespace beadtrack {

/// With `subtracted`, positions are raw until the first frame that has a drift, and NaN in later frames without one.
enum class DriftMode : bool { raw, subtracted };

/// One bead from the first to the last of some frames.
struct TraceSpan {
  double start_s = 0;
  double end_s = 0;
  std::array<float, coordinate_count> low{};  ///< NaN if the bead was never seen
  std::array<float, coordinate_count> high{};
  float magnet_height_mm = 0;  ///< in the last frame
  float magnet_turns = 0;
  bool has_gap = false;  ///< whether a frame is missing, or the bead was lost in one
};

/// Consecutive frames of one bead. A NaN stands for one or more that are missing.
struct TraceSamples {
  std::array<std::vector<double>, coordinate_count> values{};
  double interval_s = not_measured;
  double start_s = not_measured;
  double end_s = not_measured;
};

/// The positions of all beads, for plotting. Recent frames are kept singly, and older ones as the extremes of 16, 64,
/// ... 65,536 frames, so that no spike or gap vanishes. Watched beads keep their detail for longer.
///
/// It takes at most `budget_bytes`, for up to one bead per 64 KiB of that. One thread at a time.
class TraceHistory {
 public:
  /// Holds 8,000 single frames of 1,000 beads, 1.8 million of one watched bead, and extremes of 25 million.
  static constexpr std::size_t default_budget_bytes = std::size_t{384} << 20U;

  explicit TraceHistory(std::size_t budget_bytes = default_budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Frame numbers must rise.
  void add(const FrameRecord& frame);
  void watch(std::span<const std::int32_t> beads) { watched_.assign(beads.begin(), beads.end()); }
  /// Whether this many frames of this many beads would all be kept singly.
  [[nodiscard]] bool holds_singly(std::uint64_t frames, std::size_t beads) const;

  [[nodiscard]] bool empty() const { return rows_ == 0; }
  /// If the frames have no times, every time here is a frame number.
  [[nodiscard]] bool has_times() const { return timed_; }
  [[nodiscard]] bool has_drift() const { return has_drift_[0]; }
  [[nodiscard]] double get_first_s() const;
  [[nodiscard]] double get_last_s() const { return last_s_; }
  [[nodiscard]] std::uint64_t get_last_frame() const { return last_frame_; }
  [[nodiscard]] std::size_t get_byte_count() const;

  /// About `columns` spans that cover the range, or fewer where there is no such detail. The time it takes does not
  /// depend on the range.
  [[nodiscard]] std::vector<TraceSpan> get_spans(std::int32_t bead, double start_s, double end_s, int columns,
                                                 DriftMode mode) const;
  /// The last `maximum` frames within the range, as far as they are kept singly.
  [[nodiscard]] TraceSamples get_samples(std::int32_t bead, double start_s, double end_s, std::size_t maximum,
                                         DriftMode mode) const;

 private:
  static constexpr std::size_t level_count = 8;

  /// What the beads of one entry share.
  struct Moment {
    double start_s = 0;
    double end_s = 0;
    std::array<float, coordinate_count> drift{};
    float magnet_height_mm = 0;
    float magnet_turns = 0;
    bool missing = false;
  };
  struct Block {
    std::uint64_t first_row = 0;
    std::vector<Moment> moments{};
    std::unordered_map<std::int32_t, std::vector<float>> columns{};
    bool thinned = false;  ///< to the beads that were watched then
  };
  /// Its blocks follow each other without holes, the thinned ones first.
  struct Level {
    std::deque<Block> blocks;
    std::size_t thinned_blocks = 0;
    std::size_t thinned_bytes = 0;
    std::size_t whole_bytes = 0;  ///< without the last block, which is still growing
  };

  static std::size_t get_bytes_of(const Block& block);
  static TraceSpan get_span_at(std::size_t level, const Block& block, const float* column, std::size_t entry,
                               DriftMode mode);

  void add_row(const Moment& moment, std::span<const Result> results);
  Block& get_block(std::size_t level, std::uint64_t row);
  void summarise(const Block& frames);
  void trim(std::size_t level);
  [[nodiscard]] const Block* find_block(std::size_t level, std::uint64_t row) const;
  /// The first row of the last entry that starts before the time, or with `after` the row that follows that entry.
  [[nodiscard]] std::uint64_t get_row_near(double time_s, bool after) const;

  std::size_t budget_bytes_;
  std::array<Level, level_count> levels_{};
  std::vector<std::int32_t> watched_;
  std::vector<std::pair<std::int32_t, float*>> open_columns_;  ///< by a result's index in its frame
  std::uint64_t rows_ = 0;                                     ///< a row is a frame, or a run of skipped ones
  std::uint64_t summarised_rows_ = 0;
  std::uint64_t last_frame_ = 0;
  double last_s_ = 0;
  bool timed_ = true;
  std::array<bool, coordinate_count> has_drift_{};
};

}  // namespace beadtrack
