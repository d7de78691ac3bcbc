#include <QCheckBox>
#include <QDoubleSpinBox>
#include <QEvent>
#include <QGridLayout>
#include <QPushButton>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// Where the stages are and where to send them, and the focus lock.
class StagePanel : public Panel {
 public:
  explicit StagePanel(UiContext& ui) : Panel(ui) {
    grid_->setContentsMargins(8, 4, 8, 4);
    grid_->setVerticalSpacing(4);
    grid_->setColumnStretch(2, 1);
    add_axis(Axis::focus, "focus", "Focus", {.step = 0.1, .decimals = 3, .unit = "µm"});
    add_axis(Axis::magnet_height, "magnet", "Magnet", {.step = 0.1, .decimals = 2, .unit = "mm"});
    add_axis(Axis::magnet_rotation, "rotation", "Rotation", {.step = 1, .decimals = 2, .unit = "turns"});
    grid_->addWidget(lock_, 3, 0, 1, 2);
    grid_->addWidget(make_button(ui.commands.halt, "Halt all"), 3, 2);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  }

  void refresh() override {
    const ControllerState& state = ui_.state;
    const bool locked = state.is_running(Activity::focus_lock);
    const bool free = !state.is_running(Activity::job) && !state.is_running(Activity::protocol);
    lock_->setEnabled(state.has(Axis::focus));
    if (!state.commands_waiting) {
      lock_->setChecked(locked);
    }
    const bool reopened = have_settings_changed();
    const bool readable = is_refresh_due(100);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::optional<StageInfo>& stage = state.stages.at(i);
      QDoubleSpinBox* target = rows_[i].target;
      const double position = ui_.view->stage_positions.at(i);
      target->setEnabled(stage && free && !(locked && all_axes.at(i) == Axis::focus));
      if (reopened) {
        const QSignalBlocker quiet(target);
        target->setRange(stage ? stage->limits.low : 0, stage ? stage->limits.high : 0);
        target->clearFocus();
        rows_[i].position->setToolTip(
            format_tip_text(stage ? to_qt_text(stage->description) : "Connect one under Setup"));
      }
      if (readable) {
        rows_[i].position->setText(!stage                 ? "none"
                                   : std::isnan(position) ? "silent"
                                                          : format_number_text(position, target->decimals()));
        rows_[i].position->set_tone(!stage                 ? Tone::muted
                                    : std::isnan(position) ? std::optional(Tone::bad)
                                                           : std::nullopt);
        if (!target->hasFocus() && std::isfinite(position)) {
          show_number(target, position);
        }
      }
    }
  }

 private:
  struct Row {
    TextLabel* position;
    QDoubleSpinBox* target;
  };

  void add_axis(Axis axis, const char* name, const QString& label, const NumberRange& range) {
    const Row row{
        new TextLabel,
        make_number(name, range, "Type a position and press Enter, or step with the arrows; Ctrl takes ten steps.",
                    [this, axis](double target) { move_stage(ui_.controller, axis, target); })};
    row.position->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    row.position->setFixedWidth(fontMetrics().horizontalAdvance("-000.000"));
    // Digits that were typed and then abandoned must not move anything.
    row.target->installEventFilter(this);
    const int line = static_cast<int>(rows_.size());
    grid_->addWidget(new TextLabel(label), line, 0);
    grid_->addWidget(row.position, line, 1);
    grid_->addWidget(row.target, line, 2);
    rows_.push_back(row);
  }

  bool eventFilter(QObject* watched, QEvent* event) override {
    if (auto* box = qobject_cast<QDoubleSpinBox*>(watched); box != nullptr && event->type() == QEvent::FocusOut) {
      show_number(box, box->value());
    }
    return false;
  }

  QGridLayout* grid_ = new QGridLayout(this);
  std::vector<Row> rows_;
  QCheckBox* lock_ = make_check(
      "focus_lock", "Focus lock", "Move the focus to keep the references' z. It holds still while it sees none.",
      [this](bool on) { on ? lock_focus(ui_.controller) : ui_.controller.cancel(Activity::focus_lock); });
};

}  // namespace

Panel* make_stage_panel(UiContext& ui) { return new StagePanel(ui); }

}  // namespace beadtrack
