#include "gui/menus.h"

#include <QApplication>
#include <QMainWindow>
#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>

#include "gui/model/sweep_stacks.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

QString get_recording_filter() {
  QString patterns;
  for (const std::string_view extension : get_frame_extensions()) {
    patterns += "*" + to_qt_text(extension) + " ";
  }
  return "Recordings (" + patterns + "*.raw *.bin *.pixels);;All files (*)";
}

void show_text(QWidget* parent, const QString& title, const QString& html) {
  auto* box = new QMessageBox(QMessageBox::NoIcon, title, html, QMessageBox::Close, parent);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setIconPixmap(make_application_icon().pixmap(56));
  box->open();
}

}  // namespace

Menus::Menus(QMainWindow& window, UiContext& ui, FileOpener& opener) : window_(window), ui_(ui), opener_(opener) {
  add_file_menu();
  add_edit_menu();
  add_experiment_menu();
  add_view_menu();
  add_help_menu();
  for (QMenu* menu : window_.menuBar()->findChildren<QMenu*>()) {
    menu->setToolTipsVisible(true);
  }
}

void Menus::refresh() {
  for (const auto& [action, enabled] : conditions_) {
    action->setEnabled(enabled());
  }
  undo_->setText(to_qt_text("&Undo " + ui_.state.edits.undo));
  redo_->setText(to_qt_text("&Redo " + ui_.state.edits.redo));
}

QAction* Menus::add(QMenu* menu, const Entry& entry, std::function<void()> triggered, Condition enabled) {
  QAction* action = menu->addAction(entry.text);
  action->setObjectName(entry.name);
  action->setShortcut(QKeySequence(entry.keys));
  const QString keys = action->shortcut().toString(QKeySequence::NativeText);
  action->setToolTip(format_tip_text(keys.isEmpty() ? entry.tip : QString("%1 (%2)").arg(entry.tip, keys)));
  QObject::connect(action, &QAction::triggered, action, std::move(triggered));
  if (enabled) {
    conditions_.emplace_back(action, std::move(enabled));
  }
  return action;
}

QAction* Menus::add_file_action(QMenu* menu, const Entry& entry, const QString& filter, const char* name_to_save,
                                std::function<void(std::filesystem::path)> use, Condition enabled) {
  const auto ask = [=, this, title = QString(entry.text).remove('&').remove("…"), use = std::move(use)] {
    const std::filesystem::path directory = ui_.state.recording_options.directory;
    ask_for_file(&window_, name_to_save != nullptr ? FileUse::save : FileUse::open, title, filter,
                 directory / (name_to_save != nullptr ? name_to_save : ""), use);
  };
  return add(menu, entry, ask, std::move(enabled));
}

void Menus::add_file_menu() {
  GuiController& controller = ui_.controller;
  const ControllerState& state = ui_.state;
  Commands& commands = ui_.commands;
  const Condition free = [&state] { return state.can_reopen(); };
  const Condition idle = [&state] { return state.open && !state.is_running(Activity::job); };
  QMenu* menu = window_.menuBar()->addMenu("&File");
  const auto open_frames_at = [this](const std::filesystem::path& path) { opener_.open_recording({path}); };
  add_file_action(menu, {"open_recording", "&Open recording…", "Ctrl+O", "Scrub, play and track a file of images"},
                  get_recording_filter(), nullptr, open_frames_at, free);
  add(
      menu, {"open_folder", "Open &directory of images…", {}, "Take a directory's images as one recording"},
      [=, this] {
        ask_for_file(&window_, FileUse::open_directory, "Open directory of images", {}, {}, open_frames_at);
      },
      free);
  commands.go_live = add(
      menu, {"go_live", "Back to the &camera", {}, "Close the recording, and go on with the live beads"},
      [&controller] { controller.connect_devices_and_start(); },
      [&state] { return state.player && state.can_reopen(); });
  menu->addSeparator();
  add_file_action(
      menu, {"open_traces", "Open &traces…", "Ctrl+T", "Plot and export ours, QTrk's, BeadTracker's or MagScope's"},
      "Traces (*.h5 *.hdf5 *.csv *.txt *.bin);;All files (*)", nullptr,
      [this](const std::filesystem::path& path) { opener_.open_traces({path}); });
  commands.open_last_traces = add(
      menu,
      {"open_last_traces", "Open the &last traces", "Ctrl+Shift+T",
       "Plot, export and measure forces from what was saved last"},
      [this] {
        const LastTraces& last = ui_.state.last_traces;
        opener_.open_traces({.path = last.path, .references = last.references, .nm_per_px = last.nm_per_px});
      },
      [&state] { return !state.last_traces.path.empty(); });
  menu->addSeparator();
  add_file_action(menu, {"load_beads", "Load &beads…", {}, "Track the beads of a list, instead of the present ones"},
                  "Bead lists (*.csv *.txt *.xml *.h5);;All files (*)", nullptr,
                  std::bind_front(load_bead_list, std::ref(controller)), idle);
  add_file_action(menu, {"save_beads", "Save b&eads…", {}, "Write their ids and positions"},
                  "Bead list (*.csv);;BeadTracker's bead list (*.txt)", "beads.csv",
                  std::bind_front(save_bead_list, std::ref(controller)), [this] { return !ui_.view->beads.empty(); });
  commands.load_tables = add_file_action(
      menu, {"load_tables", "Load t&ables…", {}, "From a file of tables, an earlier recording, QTrk or MagScope"},
      "Lookup tables (*.h5 *.hdf5 *.radialzlut *.txt *.png *.jpg *.jpeg *.bmp *.tif);;All files (*)", nullptr,
      [this](const std::filesystem::path& path) { opener_.open_tables(path); }, idle);
  commands.save_tables = add_file_action(
      menu, {"save_tables", "Sa&ve tables…", {}, "Every recording holds its tables too"},
      "Lookup tables (*.h5);;QTrk's lookup tables (*.radialzlut)", "tables.h5",
      std::bind_front(save_tables, std::ref(controller)), [=, this] { return idle() && ui_.view->tables; });
  menu->addSeparator();
  const auto remembering = [&controller](void (*use)(GuiController&, std::filesystem::path)) {
    return [&controller, use](const std::filesystem::path& path) {
      QSettings().setValue("last_rig", to_qt_path(path));
      use(controller, path);
    };
  };
  add_file_action(
      menu, {"load_rig", "Load &rig…", {}, "Connect to the devices of a settings file, or take BeadTracker's settings"},
      "Rig settings (*.toml *.xml)", nullptr, remembering(load_rig), free);
  QAction* last_rig = add(
      menu, {"load_last_rig", "Load the last rig", "Ctrl+Shift+O", "The settings file that was loaded or saved last"},
      [&controller] { load_rig(controller, to_path(QSettings().value("last_rig").toString())); }, free);
  const auto name_last_rig = [last_rig] {
    const QString name = to_qt_path(to_path(QSettings().value("last_rig").toString()).filename());
    last_rig->setText("Load " + QString(name).replace('&', "&&"));
    last_rig->setVisible(!name.isEmpty());
  };
  name_last_rig();
  QObject::connect(menu, &QMenu::aboutToShow, menu, name_last_rig);
  add_file_action(menu, {"save_rig", "&Save rig…", "Ctrl+S", "As the TOML that beadtrack acquire --config reads"},
                  "Rig settings (*.toml)", "rig.toml", remembering(save_rig));
  menu->addSeparator();
  add(menu, {"quit", "&Quit", "Ctrl+Q", "A recording is saved first"}, [this] { window_.close(); });
}

void Menus::add_edit_menu() {
  GuiController& controller = ui_.controller;
  Commands& commands = ui_.commands;
  QMenu* menu = window_.menuBar()->addMenu("&Beads");
  undo_ = add(
      menu, {"undo", "&Undo", "Ctrl+Z", "A deleted bead comes back with its id and its table"},
      [&controller] { undo_edit(controller); }, [this] { return !ui_.state.edits.undo.empty(); });
  redo_ = add(
      menu, {"redo", "&Redo", "Ctrl+Shift+Z", "Redo"}, [&controller] { redo_edit(controller); },
      [this] { return !ui_.state.edits.redo.empty(); });
  menu->addSeparator();
  const auto selecting = [&](const Entry& entry, const std::function<bool(const BeadRow&)>& requested) {
    commands.selecting << add(menu, entry, [this, requested] { ui_.select_if(requested); });
  };
  selecting({"select_all", "Select &all", "Ctrl+A", "Select every bead"}, [](const BeadRow&) { return true; });
  selecting({"select_none", "Select &none", "Esc", "Clear the selection"}, [](const BeadRow&) { return false; });
  selecting({"select_others", "Select the &others", "Ctrl+I", "Invert the selection"},
            [this](const BeadRow& bead) { return !ui_.is_selected(bead.id); });
  selecting({"select_references", "Select the re&ferences", {}, "The beads that measure the drift"},
            &BeadRow::reference);
  selecting({"select_troubled", "Select those no&t ok", {}, "Lost, saturated, at the edge, out of range and so on"},
            [](const BeadRow& bead) { return bead.status != Status::ok; });
  menu->addSeparator();

  const Condition some = [this] { return !ui_.get_selection().empty(); };
  commands.toggle_reference = add(
      menu, {"toggle_reference", "Reference on or off", "R", "Take the selected beads as stuck, or no longer"},
      [this] { mark_references(ui_.controller, ui_.get_selection(), !ui_.get_current_bead()->reference); },
      [=, this] { return some() && ui_.get_current_bead() != nullptr; });
  commands.calibrate_selected = add(
      menu,
      {"calibrate_selected", "&Calibrate the selected", "Shift+F7",
       "Sweep the focus for these beads; the others keep their tables"},
      [this] { calibrate(ui_.controller, ui_.get_selection()); },
      [=, this] { return some() && ui_.commands.calibrate->isEnabled() && ui_.state.has(Axis::focus); });
  commands.set_surface = add(
      menu,
      {"set_surface",
       "Set the &surface",
       {},
       "With the magnet far away, press this: the selected beads' lowest z of the last two seconds becomes the zero of "
       "their extension"},
      [this] { set_surface(ui_.controller, ui_.get_selection()); }, some);
  commands.delete_beads = add(
      menu, {"delete_beads", "&Delete", "Del", "Stop tracking the selected beads. The others keep their ids"},
      [this] { delete_beads(ui_.controller, ui_.get_selection()); }, some);
  commands.on_selection = {commands.toggle_reference, commands.calibrate_selected, commands.set_surface,
                           commands.delete_beads};
}

void Menus::add_experiment_menu() {
  GuiController& controller = ui_.controller;
  const ControllerState& state = ui_.state;
  Commands& commands = ui_.commands;
  const Condition idle = [&state] { return state.open && !state.is_running(Activity::job); };
  const Condition with_beads = [=, this] { return idle() && !ui_.view->beads.empty(); };
  QMenu* menu = window_.menuBar()->addMenu("&Experiment");
  commands.find_beads = add(
      menu, {"find_beads", "&Find beads", "F5", "Add every clean, single bead in the image"},
      [&controller] { find_new_beads(controller); }, idle);
  commands.pick_references = add(
      menu,
      {"pick_references", "&Pick references", "F6",
       "Watch the beads briefly, and take the stuck ones to measure the drift"},
      [&controller] { choose_references(controller); }, with_beads);
  commands.calibrate = add(
      menu,
      {"calibrate", "&Calibrate", "F7",
       "Sweep the focus to build each bead's lookup table. Without a focus stage, load tables"},
      [&] {
        if (!state.has(Axis::focus)) {
          commands.load_tables->trigger();
        } else if (state.is_running(Activity::recording)) {
          ask_to_confirm(&window_, "Sweep the focus during the recording?",
                         "The sweep will show in the traces, and z gets a new zero.", "Sweep",
                         [&controller] { calibrate(controller); });
        } else {
          calibrate(controller);
        }
      },
      [=, &state] {
        return (state.has(Axis::focus) ? with_beads() : idle()) && !state.is_running(Activity::protocol);
      });
  commands.record = add(
      menu,
      {"record", "&Record or stop", "F8", "Save every bead's traces to a new file in the directory under Experiment"},
      [&] {
        state.is_running(Activity::recording) ? controller.cancel(Activity::recording)
        : state.player                        ? track_recording(controller)
                                              : record(controller);
      },
      [=, &state] { return with_beads() || state.is_running(Activity::recording); });
  menu->addSeparator();
  commands.halt = add(
      menu,
      {"halt", "&Halt all", "F12", "Stop every stage, the protocol, the sweep and the focus lock. A recording goes on"},
      [&controller] { halt_stages(controller); }, [&state] { return state.open && !state.player; });
  menu->addSeparator();
  commands.restore_stack = add(
      menu,
      {"restore_stack",
       "Restore the focus &stack…",
       {},
       "See the selected bead's last sweep before and after denoising or deconvolution"},
      [this] { restore_current_stack(); },
      [this] { return ui_.state.last_sweep && ui_.get_current_bead() != nullptr; });
}

void Menus::restore_current_stack() {
  const std::int32_t bead = ui_.get_current_bead()->id;
  if (ui_.state.last_sweep->beads.contains(bead)) {
    show_restoration_dialog(&window_, ui_.state.last_sweep, bead);
  } else {
    ui_.controller.post_message(
        Severity::warning,
        fmt::format("The frames of bead {} were not kept. Select it, and calibrate only the selected.", bead));
  }
}

void Menus::add_view_menu() {
  view_menu_ = window_.menuBar()->addMenu("&View");
  QAction* dark = add(view_menu_, {"dark_theme", "&Dark", "Ctrl+D", "A dark palette, for a dark room"}, [] {
    const bool to_dark = get_theme(QApplication::palette()) == Theme::light;
    QSettings().setValue("dark", to_dark);
    apply_theme(to_dark ? Theme::dark : Theme::light);
  });
  dark->setCheckable(true);
  dark->setChecked(get_theme(QApplication::palette()) == Theme::dark);
  add(view_menu_, {"full_screen", "&Full screen", "F11", "Fill the screen, or go back"},
      [this] { window_.setWindowState(window_.windowState() ^ Qt::WindowFullScreen); });
  add(
      view_menu_,
      {"gain_map", "&Gain map…", {}, "The dust that the last calibration found, and that tracking divides out"},
      [this] { show_gain_map(&window_, *ui_.view->tables->gain_map); },
      [this] { return ui_.view->tables && ui_.view->tables->gain_map; });
  view_menu_->addSeparator();
}

void Menus::add_help_menu() {
  QMenu* menu = window_.menuBar()->addMenu("&Help");
  add(menu, {"mouse_help", "&Mouse and keys", "F1", "What the mouse does in the image"}, [this] {
    QString rows;
    for (const auto& [how, what] : {std::pair("Click on a bead", "Add it, or select its region"),
                                    {"Ctrl+click", "Select one more"},
                                    {"Drag a region", "Move the selected regions"},
                                    {"Drag elsewhere, or Shift+drag", "Select many"},
                                    {"Wheel", "Zoom"},
                                    {"Right or middle drag", "Pan"},
                                    {"F5, F6, F7, F8", "The four steps"},
                                    {"R, Del, Ctrl+Z", "Reference, delete, undo"},
                                    {"F12", "Halt all stages"}}) {
      rows += QString("<tr><td style='white-space:pre'><b>%1</b></td><td style='white-space:pre'>%2</td></tr>")
                  .arg(how, what);
    }
    show_text(&window_, "Mouse and keys", "<table cellspacing='6'>" + rows + "</table>");
  });
  add(menu, {"about", "&About", {}, "The version and the licence"}, [this] {
    show_text(&window_, "About beadtrack",
              "<h3>beadtrack " BEADTRACK_VERSION
              "</h3><p>Real-time 3D bead tracking for magnetic tweezers.</p>"
              "<p>The source is under the MIT licence. This program links QCustomPlot, and so is under the GPL.</p>");
  });
}

}  // namespace beadtrack
