#include <QAction>
#include <QHBoxLayout>
#include <QPainter>
#include <QProgressBar>
#include <QPushButton>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

enum class StepStage : std::uint8_t { later, next, done, live };

struct StepStyle {
  QString title;
  QString detail;
  StepStage stage = StepStage::later;

  bool operator==(const StepStyle&) const = default;
};

class StepButton : public QAbstractButton {
 public:
  StepButton(int number, QAction* action) : number_(number), action_(action) {
    setObjectName(QString("step_%1").arg(number));
    setAttribute(Qt::WA_Hover);
    setFocusPolicy(Qt::TabFocus);
    setCursor(Qt::PointingHandCursor);
    connect(this, &QAbstractButton::clicked, action, &QAction::trigger);
  }

  void show_look(const StepStyle& look) {
    setEnabled(action_->isEnabled());
    setToolTip(action_->toolTip());
    setText(look.title);
    if (std::exchange(look_, look) != look) {
      update();
    }
  }

  [[nodiscard]] QSize sizeHint() const override {
    return {fontMetrics().horizontalAdvance("1000 of 1000 have tables") + 3 * fontMetrics().height() + 8,
            3 * fontMetrics().height()};
  }

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    const Theme theme = get_theme(palette());
    const bool live = look_.stage == StepStage::live;
    const bool filled = isEnabled() && (live || look_.stage == StepStage::next);
    const QColor strong = live ? get_colour(Tone::bad, Theme::light) : palette().color(QPalette::Highlight);
    const QColor ink = filled ? Qt::white : palette().color(QPalette::ButtonText);
    const QColor paper = filled ? strong : palette().color(QPalette::Base);
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(hasFocus() ? ink : filled ? strong : palette().color(QPalette::Mid), 1));
    painter.setBrush(blend(paper, ink, isDown() ? 0.18 : underMouse() && isEnabled() ? 0.08 : 0));
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7);

    const double radius = 0.85 * fontMetrics().height();
    const QPointF centre(radius + 9, height() / 2.0);
    const bool done = look_.stage == StepStage::done;
    painter.setPen(Qt::NoPen);
    painter.setBrush(done ? get_colour(Tone::good, theme) : blend(paper, ink, filled ? 1 : 0.14));
    painter.drawEllipse(centre, radius, radius);
    QFont bold = font();
    bold.setBold(true);
    painter.setFont(bold);
    const double unit = radius / 10;
    if (done) {
      painter.setPen(QPen(paper, 2.2, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
      painter.drawPolyline(QPolygonF({centre + unit * QPointF(-4.5, 0.3), centre + unit * QPointF(-1.3, 3.5),
                                      centre + unit * QPointF(4.5, -3.2)}));
    } else if (live) {
      painter.fillRect(QRectF(centre - unit * QPointF(4, 4), centre + unit * QPointF(4, 4)), strong);
    } else {
      painter.setPen(filled ? strong : ink);
      painter.drawText(QRectF(centre - QPointF(radius, radius), centre + QPointF(radius, radius)), Qt::AlignCenter,
                       QString::number(number_));
    }

    const QRectF upper(centre.x() + radius + 8, 0, width() - centre.x() - radius - 10, height() / 2.0);
    painter.setPen(ink);
    painter.drawText(upper, Qt::AlignBottom, look_.title);
    painter.setFont(font());
    painter.setPen(blend(ink, paper, filled ? 0.1 : 0.3));
    painter.drawText(upper.translated(0, upper.height() + 1), Qt::AlignTop,
                     fontMetrics().elidedText(look_.detail, Qt::ElideRight, static_cast<int>(upper.width())));
  }

 private:
  int number_;
  QAction* action_;
  StepStyle look_;
};

/// The four steps from a new sample to its traces, and the job that is under way.
class StepBar : public Panel {
 public:
  explicit StepBar(UiContext& ui) : Panel(ui) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(4, 2, 4, 2);
    const Commands& commands = ui.commands;
    for (QAction* action : {commands.find_beads, commands.pick_references, commands.calibrate, commands.record}) {
      steps_.push_back(new StepButton(static_cast<int>(steps_.size()) + 1, action));
      row->addWidget(steps_.back());
    }
    row->addSpacing(8);
    hint_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    row->addWidget(hint_, 1);
    progress_->setTextVisible(false);
    progress_->setFixedSize(150, 10);
    for (QWidget* occasional : std::initializer_list<QWidget*>{progress_, cancel_, open_traces_}) {
      row->addWidget(occasional);
      occasional->hide();
    }
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    setFixedHeight(steps_.front()->sizeHint().height() + 4);
  }

  void refresh() override {
    const ControllerState& state = ui_.state;
    std::array looks{get_find_step_style(), get_reference_step_style(), get_calibrate_step_style(), get_recording()};
    static constexpr std::array hints{
        "Start here: find the beads, or click on them in the image.",
        "Beads that are stuck to the glass measure the drift. Pick them here, or tick them in the table.",
        "A sweep of the focus gives each bead the table that turns its rings into z.",
        "Ready. Select beads to plot them, and move the magnet under Stages."};
    auto* next = std::ranges::find(looks, StepStage::later, &StepStyle::stage);
    QString hint;
    if (next != looks.end() && !state.is_running(Activity::recording)) {
      next->stage = StepStage::next;
      hint = state.player && next - looks.begin() >= 2 ? "For z, load tables, or build them from a focus stack."
                                                       : hints.at(next - looks.begin());
    }
    if (next == &looks.back() && state.player) {
      hint = "Ready to track every frame into a file.";
    }
    for (std::size_t i = 0; i < looks.size(); ++i) {
      steps_[i]->show_look(looks.at(i));
    }
    const TaskProgress& job = state.get_progress(Activity::job);
    const bool has_traces = !job.running && !state.is_running(Activity::recording) && !state.last_traces.path.empty();
    hint_->setText(job.running ? to_qt_text(job.title) + "…"
                   : state.is_running(Activity::recording)
                       ? "Recording to " + to_qt_path(state.recording_path.filename())
                   : has_traces ? "Saved " + to_qt_path(state.last_traces.path.filename())
                                : hint);
    hint_->setAlignment(Qt::AlignVCenter | (job.running || has_traces ? Qt::AlignRight : Qt::AlignLeft));
    progress_->setVisible(job.running);
    cancel_->setVisible(job.running);
    open_traces_->setVisible(has_traces);
    progress_->setMaximum(job.fraction || !job.running ? 100 : 0);
    progress_->setValue(qRound(100 * job.fraction.value_or(0)));
  }

 private:
  static StepStage finish_if(bool done) { return done ? StepStage::done : StepStage::later; }

  [[nodiscard]] StepStyle get_find_step_style() const {
    const std::size_t count = ui_.view->beads.size();
    return {"Find beads", count > 0 ? to_qt_text(format_bead_count(count)) : "in the image", finish_if(count > 0)};
  }

  [[nodiscard]] StepStyle get_reference_step_style() const {
    const std::size_t count = ui_.view->get_references().size();
    return {"Pick references", count > 0 ? QString("%1 stuck").arg(count) : "to remove the drift",
            finish_if(count > 0)};
  }

  [[nodiscard]] StepStyle get_calibrate_step_style() const {
    const View& view = *ui_.view;
    const auto served = std::ranges::count(view.beads, true, &BeadRow::has_table);
    const bool can_sweep = ui_.state.has(Axis::focus);
    return {can_sweep ? "Calibrate" : "Load tables",
            served > 0  ? QString("%1 of %2 have tables").arg(served).arg(view.beads.size())
            : can_sweep ? "sweep the focus for z"
                        : "from a file, for z",
            finish_if(served > 0)};
  }

  [[nodiscard]] StepStyle get_recording() const {
    const ControllerState& state = ui_.state;
    if (state.player) {
      return {"Track", "every frame, into a file"};
    }
    if (!state.is_running(Activity::recording)) {
      return {"Record", "x, y and z of every bead"};
    }
    if (state.recording_path.empty()) {
      return {"Record", to_qt_text(state.get_progress(Activity::recording).title) + "…", StepStage::live};
    }
    return {"Stop", "recording " + format_clock_text(ui_.view->status.time_s - state.recording_start_s),
            StepStage::live};
  }

  std::vector<StepButton*> steps_;
  TextLabel* hint_ = (new TextLabel({}, Tone::muted))->with_word_wrap();
  QProgressBar* progress_ = new QProgressBar;
  QPushButton* cancel_ = make_button("cancel_job", "Cancel", "Stop this. What was there before stays.",
                                     [this] { ui_.controller.cancel(Activity::job); });
  QPushButton* open_traces_ = make_button(ui_.commands.open_last_traces, "Open traces");
};

}  // namespace

Panel* make_step_bar(UiContext& ui) { return new StepBar(ui); }

}  // namespace beadtrack
