#include "gui/plots/plots_panel.h"

#include <QActionGroup>
#include <QStackedWidget>
#include <QTimer>
#include <QToolBar>
#include <QVBoxLayout>

#include "analysis/references.h"
#include "analysis/trace_viewer.h"
#include "gui/plots/figure_plot.h"
#include "gui/plots/time_plot.h"

namespace beadtrack {

class PlotsPanel::Content : public QWidget {
 public:
  explicit Content(QWidget* parent) : QWidget(parent) {
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(0);
    layout->addWidget(bar_);
    layout->addWidget(pages_, 1);
    pages_->addWidget(time_plot_);
    pages_->addWidget(figure_plot_);
    add_actions();
    auto* timer = new QTimer(this);
    connect(timer, &QTimer::timeout, this, [this] { show_newest(); });
    timer->start(33);
    ask();
  }

  TraceViewer viewer;
  ViewRequest request;
  TraceOpener saved;
  std::vector<std::int32_t> references;

  /// Sends `request` on, and makes the buttons show it.
  void ask() {
    const bool one_axis = request.kind == ViewKind::allan || request.kind == ViewKind::spectrum;
    for (std::size_t row = 0; row < row_actions_.size(); ++row) {
      row_actions_[row]->setEnabled(request.kind == ViewKind::time || (one_axis && row != TimePlot::magnet_row));
      row_actions_[row]->setChecked(request.kind == ViewKind::time ? rows_[row] : one_axis && row == request.axis);
    }
    latest_action_->setChecked(request.extent == ViewExtent::latest);
    all_action_->setChecked(request.extent == ViewExtent::all);
    request.columns = std::max(100, static_cast<int>(width() * devicePixelRatioF()));
    viewer.request(request);
  }

  /// Of saved traces, if there are any.
  void load() {
    viewer.reset(saved ? [open = saved, beads = references] { return with_references(open(), beads); } : TraceOpener{});
  }

  void restart_view(TraceOpener open) {
    saved = std::move(open);
    load();
    request.start_s = ViewRequest{}.start_s;
    request.end_s = ViewRequest{}.end_s;
    request.extent = saved ? ViewExtent::all : ViewExtent::latest;
    ask();
  }

 protected:
  void resizeEvent(QResizeEvent* /*event*/) override { ask(); }

 private:
  QAction* add_toggle(const QString& text, const QString& tip, const std::function<void(bool)>& set) {
    QAction* action = bar_->addAction(text);
    action->setObjectName(text);
    action->setToolTip(tip);
    action->setCheckable(true);
    connect(action, &QAction::triggered, this, [this, set](bool checked) {
      set(checked);
      ask();
    });
    return action;
  }

  void add_actions() {
    auto* kinds = new QActionGroup(this);
    const auto add_kind = [&](ViewKind kind, const QString& text, const QString& tip) {
      kinds->addAction(add_toggle(text, tip, [this, kind](bool) { request.kind = kind; }));
    };
    add_kind(ViewKind::time, "Time", "The selected beads against time");
    add_kind(ViewKind::scatter, "XY", "y against x, over the times shown under Time");
    add_kind(ViewKind::allan, "Allan", "The Allan deviation, over the times shown under Time");
    add_kind(ViewKind::spectrum, "Spectrum", "The power spectral density, over the times shown under Time");
    kinds->actions().front()->setChecked(true);
    bar_->addSeparator();
    for (std::size_t row = 0; row < row_actions_.size(); ++row) {
      const bool magnet = row == TimePlot::magnet_row;
      const QString name = magnet ? QString("Magnet") : QChar(coordinate_names[row][0]);
      row_actions_[row] = add_toggle(name, magnet ? "Show the magnet's height and turns" : "Show " + name,
                                     [this, row](bool checked) { choose_row(row, checked); });
    }
    bar_->addSeparator();
    subtract_action_ = add_toggle("Subtract references", "Take away the reference beads' movement",
                                  [this](bool on) { request.drift = on ? DriftMode::subtracted : DriftMode::raw; });
    bar_->addSeparator();
    latest_action_ = add_toggle("Latest", "Follow the newest frames",
                                [this](bool on) { set_extent(on ? ViewExtent::latest : ViewExtent::fixed); });
    all_action_ = add_toggle("All", "Show the whole history",
                             [this](bool on) { set_extent(on ? ViewExtent::all : ViewExtent::fixed); });
  }

  void choose_row(std::size_t row, bool checked) {
    if (request.kind == ViewKind::time) {
      rows_[row] = checked;
      rows_[row] |= rows_ == TimePlot::Rows{};
      time_plot_->set_rows(rows_);
    } else {
      request.axis = row;
    }
  }

  void set_extent(ViewExtent extent) {
    request.extent = extent;
    if (extent == ViewExtent::fixed) {
      request.start_s = shown_s_.low;
      request.end_s = shown_s_.high;
    }
  }

  void handle_range_change(FigureRange times_s, bool zoomed) {
    request.start_s = times_s.low;
    request.end_s = times_s.high;
    request.extent = zoomed && request.extent == ViewExtent::latest ? ViewExtent::latest : ViewExtent::fixed;
    ask();
  }

  void show_newest() {
    // A hidden panel leaves the view where it is, and draws nothing.
    std::optional<TraceView> view = isVisible() ? viewer.take_view() : std::nullopt;
    if (!view) {
      return;
    }
    shown_s_ = {view->start_s, view->end_s};
    subtract_action_->setEnabled(view->has_drift);
    subtract_action_->setChecked(view->has_drift && request.drift == DriftMode::subtracted);
    if (view->kind == ViewKind::time) {
      pages_->setCurrentWidget(time_plot_);
      const bool take_times = request.extent != ViewExtent::fixed || view->start_s == request.start_s;
      time_plot_->set_view(std::move(*view), take_times);
    } else {
      pages_->setCurrentWidget(figure_plot_);
      figure_plot_->set_figure(std::move(view->figure), std::move(view->message));
    }
  }

  QToolBar* bar_ = new QToolBar(this);
  QStackedWidget* pages_ = new QStackedWidget(this);
  TimePlot* time_plot_ =
      new TimePlot([this](FigureRange times_s, bool zoomed) { handle_range_change(times_s, zoomed); });
  FigurePlot* figure_plot_ = new FigurePlot;
  std::array<QAction*, TimePlot::magnet_row + 1> row_actions_{};
  QAction* subtract_action_ = nullptr;
  QAction* latest_action_ = nullptr;
  QAction* all_action_ = nullptr;
  TimePlot::Rows rows_{true, true, true, true};
  FigureRange shown_s_;
};

PlotsPanel::PlotsPanel(QWidget* parent) : QWidget(parent), content_(new Content(this)) {
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->addWidget(content_);
}

PlotsPanel::~PlotsPanel() = default;

void PlotsPanel::add_frames(std::deque<FrameRecord> frames) {
  if (!frames.empty() && content_->saved) {
    clear();
  }
  content_->viewer.add_frames(std::move(frames));
}

void PlotsPanel::add_mark(Mark mark) { content_->viewer.add_mark(std::move(mark)); }

void PlotsPanel::show_traces(TraceOpener open) {
  content_->references.clear();
  content_->restart_view(std::move(open));
}

void PlotsPanel::clear() { content_->restart_view({}); }

void PlotsPanel::select_beads(std::span<const std::int32_t> beads) {
  content_->request.beads.assign(beads.begin(),
                                 beads.begin() + std::min(std::ssize(beads), std::ssize(series_colours)));
  content_->ask();
}

void PlotsPanel::set_references(std::span<const std::int32_t> beads) {
  if (content_->saved && !std::ranges::equal(beads, content_->references)) {
    content_->references.assign(beads.begin(), beads.end());
    content_->load();
  }
}

void PlotsPanel::set_nm_per_px(std::optional<double> nm_per_px) {
  content_->request.pixel = nm_per_px > 0 ? std::optional(PixelSize{*nm_per_px, *nm_per_px}) : std::nullopt;
  content_->ask();
}

bool PlotsPanel::is_busy() const {
  return content_->viewer.is_working() || (isVisible() && content_->viewer.has_view());
}

}  // namespace beadtrack
