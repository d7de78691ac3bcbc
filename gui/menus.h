#pragma once

#include "gui/dialogs/file_opener.h"

class QMainWindow;
class QMenu;

namespace beadtrack {

/// Fills the window's menu bar and the UI context's commands.
class Menus {
 public:
  Menus(QMainWindow& window, UiContext& ui, FileOpener& opener);

  /// Enables what can be done now.
  void refresh();
  /// For the window to add its panels to.
  [[nodiscard]] QMenu& get_view_menu() const { return *view_menu_; }

 private:
  using Condition = std::function<bool()>;
  struct Entry {
    const char* name;
    QString text;
    QString keys;
    QString tip;
  };

  QAction* add(QMenu* menu, const Entry& entry, std::function<void()> triggered, Condition enabled = {});
  /// An action that asks for a file, and gives it to `use`.
  QAction* add_file_action(QMenu* menu, const Entry& entry, const QString& filter, const char* name_to_save,
                           std::function<void(std::filesystem::path)> use, Condition enabled = {});
  void add_file_menu();
  void add_edit_menu();
  void add_experiment_menu();
  void add_view_menu();
  void add_help_menu();
  void restore_current_stack();

  QMainWindow& window_;
  UiContext& ui_;
  FileOpener& opener_;
  std::vector<std::pair<QAction*, Condition>> conditions_;
  QMenu* view_menu_ = nullptr;
  QAction* undo_ = nullptr;
  QAction* redo_ = nullptr;
};

}  // namespace beadtrack
