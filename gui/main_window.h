#pragma once

#include <QMainWindow>
#include <QTimer>

#include "gui/menus.h"

class QPlainTextEdit;

namespace beadtrack {

class MessageBanner;
class PlotsPanel;

/// Lays out the panels, and passes them the controller's updates 30 times a second. It starts without a camera.
class MainWindow : public QMainWindow {
 public:
  /// An empty `directory` takes the one that was used last.
  explicit MainWindow(const std::filesystem::path& directory = {});
  ~MainWindow() override;

  [[nodiscard]] UiContext& get_ui() { return ui_; }
  [[nodiscard]] FileOpener& get_opener() { return opener_; }

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  Panel* keep(Panel* panel) { return panels_.emplace_back(panel); }
  QDockWidget* add_dock(const char* name, const QString& title, QWidget* content, Qt::DockWidgetArea area);
  void add_centre();
  void add_docks();
  void reset_layout();
  void tick();
  void forward_updates();
  void tell(const Message& message);

  UiContext ui_;
  FileOpener opener_{ui_, this};
  Menus menus_{*this, ui_, opener_};
  std::vector<Panel*> panels_;
  Panel* player_bar_ = nullptr;
  PlotsPanel* plots_;
  MessageBanner* banner_;
  QPlainTextEdit* log_;
  QByteArray default_layout_;
  BeadIds plotted_;
  std::optional<double> plotted_nm_per_px_;
  bool job_was_running_ = false;
  bool closing_ = false;
  QTimer timer_;
};

}  // namespace beadtrack
