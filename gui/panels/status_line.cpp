#include <QHBoxLayout>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr double hour_s = 3600;

QString format_disk_text(double seconds) {
  return !std::isfinite(seconds)       ? "–"
         : seconds < 2 * hour_s        ? QString("%1 min").arg(std::floor(seconds / 60))
         : seconds < 72 * hour_s       ? QString("%1 h").arg(std::floor(seconds / hour_s))
         : seconds < 365 * 24 * hour_s ? QString("%1 days").arg(std::floor(seconds / (24 * hour_s)))
                                       : "over a year";
}

/// Whether the engine is keeping up.
class StatusLine : public Panel {
 public:
  explicit StatusLine(UiContext& ui) : Panel(ui) {
    row_->setContentsMargins(0, 0, 0, 0);
    row_->setSpacing(12);
  }

  void refresh() override {
    if (!is_refresh_due(250)) {
      return;
    }
    const ControllerState& state = ui_.state;
    const View& view = *ui_.view;
    const AcquisitionStatus& status = view.status;
    const std::uint64_t lost = status.counts.dropped + status.counts.incomplete;
    const auto warn_if = [](bool bad, Tone tone) { return bad ? std::optional(tone) : std::nullopt; };
    backend_->setText(to_qt_text(state.backend));
    rate_->setText(format_number_text(view.rate_hz, 1) + " frames/s");
    rate_->set_tone(warn_if(!state.player && view.rate_hz < 0.9 * state.camera.rate_hz, Tone::caution));
    latency_->setText("Latency " + format_number_text(status.latency_s * 1000, 1) + " ms");
    queue_->setText(QString("Queue %1").arg(status.frames_waiting));
    queue_->set_tone(warn_if(static_cast<double>(status.frames_waiting) > state.camera.rate_hz / 4, Tone::caution));
    dropped_->setText(QString("Dropped %1").arg(lost));
    dropped_->set_tone(warn_if(lost > 0, Tone::bad));
    disk_->setText("Disk " + format_disk_text(state.disk_left_s));
    disk_->set_tone(warn_if(state.disk_left_s < hour_s, Tone::bad));
  }

 private:
  TextLabel* add(const char* name, const QString& widest, const QString& tip) {
    auto* label = new TextLabel;
    label->setObjectName(name);
    label->setMinimumWidth(fontMetrics().horizontalAdvance(widest));
    label->setToolTip(format_tip_text(tip));
    row_->addWidget(label);
    return label;
  }

  QHBoxLayout* row_ = new QHBoxLayout(this);
  TextLabel* backend_ = add("status_backend", "cpu", "What does the tracking");
  TextLabel* rate_ = add("status_rate", "0000.0 frames/s", "Frames tracked a second");
  TextLabel* latency_ = add("status_latency", "Latency 000.0 ms", "From the last frame's arrival to its results");
  TextLabel* queue_ = add("status_queue", "Queue 000", "Frames that wait for the tracker");
  TextLabel* dropped_ = add("status_dropped", "Dropped 000",
                            "Frames lost since the camera started. If it rises, lower the rate or track fewer beads.");
  TextLabel* disk_ =
      add("status_disk", "Disk over a year", "How long the directory's disk can record these beads at this rate");
};

}  // namespace

Panel* make_status_line(UiContext& ui) { return new StatusLine(ui); }

}  // namespace beadtrack
