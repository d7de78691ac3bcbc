#pragma once

#include <QWidget>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "io/trace_source.h"

namespace beadtrack {

/// Called on a worker thread, which then reads the source. What it throws is shown in the panel.
using TraceOpener = std::function<std::unique_ptr<TraceSource>()>;

/// The selected beads against time, as an xy scatter, as an Allan deviation and as a spectrum. It keeps the history of
/// all beads, redraws itself and follows the widget's palette. For the UI thread only; no call waits for a worker.
class PlotsPanel : public QWidget {
 public:
  explicit PlotsPanel(QWidget* parent = nullptr);
  ~PlotsPanel() override;

  /// Live frames, as from Acquisition::take_history. Skipped frame numbers show as gaps. If the numbers start again,
  /// or saved traces are on show, the history is cleared first.
  void add_frames(std::deque<FrameRecord> frames);
  /// Placed by its time.
  void add_mark(Mark mark);
  /// Replaces the history by saved traces, which appear as they load.
  void show_traces(TraceOpener open);
  /// Keeps the selection and the pixel size.
  void clear();

  /// The first eight are drawn. With none, the first bead is.
  void select_beads(std::span<const std::int32_t> beads);
  /// For the saved traces on show: their mean position is subtracted, instead of any recorded drift. Loads them again.
  void set_references(std::span<const std::int32_t> beads);
  /// Without it, x and y are in pixels.
  void set_nm_per_px(std::optional<double> nm_per_px);

  /// Whether frames or saved traces are still on their way to the screen.
  [[nodiscard]] bool is_busy() const;

 private:
  class Content;
  Content* content_;  ///< a child widget
};

}  // namespace beadtrack
