#include "gui/main_window.h"

#include <QCloseEvent>
#include <QDialog>
#include <QDockWidget>
#include <QMenu>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QScreen>
#include <QScrollArea>
#include <QSettings>
#include <QStandardPaths>
#include <QStatusBar>
#include <QToolBar>
#include <QVBoxLayout>

#include "gui/panels/message_views.h"
#include "gui/plots/plots_panel.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr std::chrono::milliseconds tick_interval(30);
constexpr int info_timeout_ms = 8000;
/// Raise it when panels are added or renamed, so that a remembered layout is not applied to them.
constexpr int layout_version = 1;

RecordingOptions get_remembered_options(const std::filesystem::path& directory) {
  const QSettings settings;
  const QString usual = QStandardPaths::writableLocation(QStandardPaths::DocumentsLocation) + "/beadtrack";
  return {directory.empty() ? to_path(settings.value("folder", usual).toString()) : directory,
          settings.value("name", "run").toString().toStdString()};
}

QWidget* make_scroll_area(QWidget* content) {
  auto* area = new QScrollArea;
  area->setWidget(content);
  area->setWidgetResizable(true);
  area->setFrameShape(QFrame::NoFrame);
  return area;
}

/// The engine words its notices as parts of a line.
std::string to_sentence(std::string text) {
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text + ".";
}

}  // namespace

MainWindow::MainWindow(const std::filesystem::path& directory)
    : ui_(get_remembered_options(directory)),
      plots_(new PlotsPanel),
      banner_(new MessageBanner),
      log_(make_message_log()) {
  setWindowIcon(make_application_icon());
  setAcceptDrops(true);
  setDockOptions(AllowNestedDocks | AllowTabbedDocks);
  setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
  setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
  setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
  add_centre();
  add_docks();
  statusBar()->addPermanentWidget(keep(make_status_line(ui_)));
  statusBar()->setSizeGripEnabled(false);

  const QSettings settings;
  resize(screen()->availableSize().boundedTo({1920, 1080}));
  restoreGeometry(settings.value("geometry").toByteArray());
  default_layout_ = saveState(layout_version);
  if (!restoreState(settings.value("layout").toByteArray(), layout_version)) {
    reset_layout();
  }
  connect(&timer_, &QTimer::timeout, this, [this] { tick(); });
  timer_.start(tick_interval);
  menus_.refresh();
}

/// The widgets go before the UI context that they refer to.
MainWindow::~MainWindow() {
  qDeleteAll(findChildren<QDialog*>(Qt::FindDirectChildrenOnly));
  qDeleteAll(panels_);
}

void MainWindow::add_centre() {
  QToolBar* steps = addToolBar("Steps");
  steps->setObjectName("steps");
  steps->setMovable(false);
  steps->toggleViewAction()->setVisible(false);
  steps->addWidget(keep(make_step_bar(ui_)));

  setCentralWidget(new QWidget);
  auto* column = new QVBoxLayout(centralWidget());
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addWidget(banner_);
  column->addWidget(keep(make_image_panel(ui_)), 1);
  column->addWidget(player_bar_ = keep(make_player_bar(ui_)));
  player_bar_->hide();
}

QDockWidget* MainWindow::add_dock(const char* name, const QString& title, QWidget* content, Qt::DockWidgetArea area) {
  auto* dock = new QDockWidget(title, this);
  dock->setObjectName(name);
  dock->setWidget(content);
  addDockWidget(area, dock);
  menus_.get_view_menu().addAction(dock->toggleViewAction());
  connect(dock->toggleViewAction(), &QAction::triggered, dock, &QWidget::raise);
  return dock;
}

void MainWindow::add_docks() {
  const auto tabbed = [this](std::initializer_list<QDockWidget*> docks) {
    for (QDockWidget* dock : std::span(docks).subspan(1)) {
      tabifyDockWidget(*docks.begin(), dock);
    }
    (*docks.begin())->raise();
  };
  constexpr auto left = Qt::LeftDockWidgetArea;
  constexpr auto right = Qt::RightDockWidgetArea;
  add_dock("stages_dock", "Stages", keep(make_stage_panel(ui_)), left);
  tabbed({add_dock("setup_dock", "Setup", make_scroll_area(keep(make_setup_panel(ui_))), left),
          add_dock("calibration_dock", "Calibration", make_scroll_area(keep(make_calibration_panel(ui_))), left),
          add_dock("experiment_dock", "Experiment", make_scroll_area(keep(make_experiment_panel(ui_))), left)});
  add_dock("beads_dock", "Beads", keep(make_bead_table(ui_)), right);
  tabbed({add_dock("fit_dock", "Fit", keep(make_bead_panel(ui_)), right),
          add_dock("table_dock", "Lookup table", keep(make_table_panel(ui_)), right),
          add_dock("weights_dock", "Radial weights", keep(make_weights_panel(ui_)), right),
          add_dock("log_dock", "Log", log_, right)});
  add_dock("plots_dock", "Plots", plots_, Qt::BottomDockWidgetArea);
  menus_.get_view_menu().addSeparator();
  menus_.get_view_menu()
      .addAction("&Reset the layout", this, [this] { reset_layout(); })
      ->setObjectName("reset_layout");
}

void MainWindow::reset_layout() {
  restoreState(default_layout_, layout_version);
  const auto dock = [this](const char* name) { return findChild<QDockWidget*>(name); };
  const int line = fontMetrics().height();
  resizeDocks({dock("setup_dock"), dock("beads_dock")},
              {std::max(19 * line, width() / 6), std::max(27 * line, width() / 4)}, Qt::Horizontal);
  resizeDocks({dock("plots_dock"), dock("beads_dock"), dock("fit_dock")},
              {height() * 42 / 100, height() * 40 / 100, height() * 47 / 100}, Qt::Vertical);
}

void MainWindow::tick() {
  ui_.poll();
  const ControllerState& state = ui_.state;
  if (closing_ && !state.commands_waiting && !state.is_running(Activity::recording)) {
    // If the recording could not be finished, the window stays to say so.
    const std::vector<Message> messages = ui_.controller.take_messages();
    std::ranges::for_each(messages, [this](const Message& message) { tell(message); });
    closing_ = false;
    if (std::ranges::count(messages, Severity::error, &Message::severity) == 0) {
      close();
    }
    return;
  }
  forward_updates();
  menus_.refresh();
  setWindowTitle(QString(state.is_running(Activity::recording) ? "● Recording – " : "") +
                 (state.open ? to_qt_text(state.source) + " – " : "") + "beadtrack");
  player_bar_->setVisible(state.player != nullptr);
  for (Panel* panel : panels_) {
    if (panel->isVisible() && !panel->visibleRegion().isEmpty()) {
      panel->refresh();
    }
  }
}

void MainWindow::forward_updates() {
  ViewUpdate update = ui_.controller.get_mailbox().take_update();
  if (update.restarted) {
    plots_->clear();
  }
  if (!update.frames.empty()) {
    plots_->add_frames(std::move(update.frames));
  }
  for (Mark& mark : update.marks) {
    plots_->add_mark(std::move(mark));
  }
  const BeadRow* current = ui_.get_current_bead();
  const BeadIds requested =
      ui_.get_selection().empty() && current != nullptr ? BeadIds{current->id} : ui_.get_selection();
  if (std::exchange(plotted_, requested) != requested) {
    plots_->select_beads(plotted_);
  }
  if (std::exchange(plotted_nm_per_px_, ui_.state.get_nm_per_px()) != ui_.state.get_nm_per_px()) {
    plots_->set_nm_per_px(plotted_nm_per_px_);
  }
  // The user has moved on from whatever failed.
  if (!std::exchange(job_was_running_, ui_.state.is_running(Activity::job)) && job_was_running_) {
    banner_->hide();
  }
  for (const std::string& notice : update.notices) {
    tell({Severity::warning, to_sentence(notice)});
  }
  for (const Message& message : closing_ ? std::vector<Message>{} : ui_.controller.take_messages()) {
    tell(message);
  }
  if (const std::string opening = opener_.get_activity(); !opening.empty()) {
    statusBar()->showMessage(to_qt_text(opening) + "…", 200);
  }
}

void MainWindow::tell(const Message& message) {
  add_to_log(*log_, message);
  banner_->show_message(message);
  if (message.severity == Severity::info) {
    statusBar()->showMessage(to_qt_text(message.text), info_timeout_ms);
  }
}

void MainWindow::closeEvent(QCloseEvent* event) {
  ui_.poll();
  if (ui_.state.is_running(Activity::recording)) {
    event->ignore();
    if (!closing_) {
      ask_to_confirm(this, "A recording is under way. Stop it and quit?",
                     "All that has been recorded is saved before the window closes.", "Save and quit", [this] {
                       ui_.controller.cancel(Activity::protocol);
                       ui_.controller.cancel(Activity::recording);
                       closing_ = true;
                     });
    }
    return;
  }
  QSettings settings;
  settings.setValue("geometry", saveGeometry());
  settings.setValue("layout", saveState(layout_version));
  settings.setValue("folder", to_qt_path(ui_.state.recording_options.directory));
  settings.setValue("name", to_qt_text(ui_.state.recording_options.name));
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  event->setAccepted(event->mimeData()->urls().value(0).isLocalFile());
}

void MainWindow::dropEvent(QDropEvent* event) {
  opener_.open_any(to_path(event->mimeData()->urls().value(0).toLocalFile()));
}

}  // namespace beadtrack
