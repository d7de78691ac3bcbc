#pragma once

#include <atomic>

#include "acquire/acquisition.h"
#include "gui/model/bead_inspection.h"
#include "gui/model/bead_statistics.h"
#include "gui/model/frame_display.h"
#include "gui/model/recording_player.h"

namespace beadtrack {

struct BeadRow : Bead, BeadFigures {
  Status status = Status::not_tracked;
  bool reference = false;
  bool has_table = false;
  double table_z_um = not_measured;  ///< in this frame, with the drift
};

/// All that a display shows of one moment. Immutable.
struct View {
  std::shared_ptr<const Image> image{};  ///< null before the first frame
  PixelHistogram histogram{};
  bool corrected = false;        ///< whether the histogram is of corrected values
  std::vector<BeadRow> beads{};  ///< by rising id
  int roi_px = 0;
  std::shared_ptr<const LookupTables> tables{};
  CalibrationRecord calibration{};
  std::optional<BeadInspection> inspection{};
  AcquisitionStatus status{};
  double rate_hz = not_measured;  ///< of tracked frames, by the wall's clock
  std::array<double, all_axes.size()> stage_positions{not_measured, not_measured, not_measured};

  /// Null if there is none.
  [[nodiscard]] const BeadRow* get_bead(std::int32_t id) const;
  [[nodiscard]] std::vector<std::int32_t> get_references() const;
  /// Null for the raw view.
  [[nodiscard]] const PixelCalibration* get_shown_calibration() const {
    return corrected ? calibration.calibration.get() : nullptr;
  }
};

/// What has happened since the display last asked.
struct ViewUpdate {
  bool restarted = false;  ///< earlier frames and marks belong to another run
  std::deque<FrameRecord> frames{};
  std::vector<Mark> marks{};
  std::vector<std::string> notices{};
};

/// Between the viewers, which come and go, and the display. Any thread may call any function, and none waits.
class ViewMailbox {
 public:
  /// Never null.
  [[nodiscard]] std::shared_ptr<const View> view() const;
  ViewUpdate take_update();
  /// The oldest frames are dropped if the display does not take them.
  void post(std::shared_ptr<const View> view, ViewUpdate update);

  // What the display requests.
  std::atomic<std::int32_t> inspected_bead = -1;
  std::atomic<bool> corrected = true;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const View> view_ = std::make_shared<View>();
  ViewUpdate update_;
  std::size_t waiting_results_ = 0;
};

/// Makes views on a thread of its own, up to 30 a second and in at most a quarter of one core's time.
class Viewer {
 public:
  /// `player` is null unless it is the camera.
  Viewer(Acquisition& acquisition, const RecordingPlayer* player, ViewMailbox& mailbox);

  /// Call after changing the beads, references, tables or calibration: asking the engine for each view would slow it.
  void invalidate_setup() { stale_ = true; }
  /// As BeadStatistics::set_surface. Returns for how many it could.
  std::size_t set_surfaces(std::span<const std::int32_t> beads);

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop);
  void search_near();
  void read_setup();
  void follow_player(ViewUpdate& update);
  void read_frame(const AcquisitionStatus& status);
  void measure_rate(const AcquisitionStatus& status);
  [[nodiscard]] std::vector<BeadRow> get_rows() const;

  Acquisition& acquisition_;
  const RecordingPlayer* player_;
  ViewMailbox& mailbox_;
  std::atomic<bool> stale_ = true;

  BeadSetup setup_;
  std::vector<std::int32_t> tabled_;  ///< the beads with a usable table of their own, by rising id
  View view_;
  std::vector<Result> results_;  ///< of the view's image
  std::optional<std::uint64_t> played_index_;
  std::deque<std::pair<Clock::time_point, std::uint64_t>> recent_counts_;

  std::mutex mutex_;  ///< guards the statistics
  BeadStatistics statistics_;
  std::jthread thread_;
};

}  // namespace beadtrack
