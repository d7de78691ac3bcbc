#pragma once

#include <QElapsedTimer>
#include <QWidget>

#include "gui/model/actions.h"

class QAction;

namespace beadtrack {

/// The actions that menus, buttons and shortcuts share; gui/menus.cpp makes them.
struct Commands {
  QAction* find_beads;
  QAction* pick_references;
  QAction* calibrate;
  QAction* record;
  QAction* calibrate_selected;
  QAction* toggle_reference;
  QAction* set_surface;
  QAction* delete_beads;
  QAction* load_tables;
  QAction* save_tables;
  QAction* open_last_traces;
  QAction* go_live;
  QAction* halt;
  QAction* restore_stack;
  std::function<void(const std::filesystem::path&)> open_protocol;
  QList<QAction*> selecting;
  QList<QAction*> on_selection;
};

/// What the panels share: the controller, its state and view as of the last `poll`, and the selection. For the UI
/// thread.
class UiContext {
 public:
  explicit UiContext(RecordingOptions options) : controller(std::move(options)) { poll(); }

  void poll();

  /// By rising id.
  [[nodiscard]] const BeadIds& get_selection() const { return selection_; }
  [[nodiscard]] bool is_selected(std::int32_t bead) const;
  void select(BeadIds beads);
  void select_if(const std::function<bool(const BeadRow&)>& requested);
  /// The first that is selected, or else the first that is no reference, or else the first. Null without beads.
  [[nodiscard]] const BeadRow* get_current_bead() const;

  GuiController controller;
  ControllerState state;
  std::shared_ptr<const View> view;
  Commands commands{};
  Crop visible_crop;  ///< the part of the frame that is on the screen

 private:
  BeadIds selection_;
};

/// A widget that shows some of the UI context.
class Panel : public QWidget {
 public:
  explicit Panel(UiContext& ui) : ui_(ui) {}

  /// Called about 30 times a second while it can be seen.
  virtual void refresh() = 0;

 protected:
  /// True at most once in `interval_ms`, for what nobody can read faster.
  bool is_refresh_due(int interval_ms);
  /// True once after the controller has set the settings that forms show.
  bool have_settings_changed();

  UiContext& ui_;

 private:
  QElapsedTimer since_refresh_;
  std::optional<std::uint64_t> settings_revision_;
};

Panel* make_step_bar(UiContext& ui);
Panel* make_image_panel(UiContext& ui);
Panel* make_player_bar(UiContext& ui);
Panel* make_bead_table(UiContext& ui);
Panel* make_bead_panel(UiContext& ui);
Panel* make_table_panel(UiContext& ui);
Panel* make_weights_panel(UiContext& ui);
Panel* make_setup_panel(UiContext& ui);
Panel* make_stage_panel(UiContext& ui);
Panel* make_calibration_panel(UiContext& ui);
Panel* make_experiment_panel(UiContext& ui);
Panel* make_status_line(UiContext& ui);

}  // namespace beadtrack
