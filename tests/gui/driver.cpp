#include "tests/gui/driver.h"

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>

#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QDockWidget>
#include <QFileDialog>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSettings>

#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr int timeout_ms = 60'000;

void start_qt() {
  static int argc = 1;
  static std::string name = "gui_test";
  static char* argv = name.data();
  if (QApplication::instance() == nullptr) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    // Qt's own statics would be gone before a static one of ours was destroyed.
    new QApplication(argc, &argv);
    QApplication::setOrganizationName("beadtrack");
    apply_theme(Theme::light);
  }
}

}  // namespace

GuiTest::GuiTest() {
  start_qt();
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, to_qt_path(get_path("settings")));
}

GuiTest::~GuiTest() = default;

void GuiTest::launch(const std::string& camera) {
  window = std::make_unique<MainWindow>(get_path("data"));
  window->resize(1366, 768);
  window->show();
  get_ui().controller.connect_devices_and_start([camera](RigConfig config) {
    if (!camera.empty()) {
      config.devices.camera = camera;
      config.sweep = {.step_um = 0.2, .frames_per_plane = 1};
    }
    return config;
  });
  settle();
}

void GuiTest::prepare() {
  for (const char* step : {"step_1", "step_2", "step_3"}) {
    click(step);
    settle();
  }
}

void GuiTest::wait_for(const std::string& what, const std::function<bool()>& done) {
  QElapsedTimer waited;
  for (waited.start(); !done(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (waited.elapsed() > timeout_ms) {
      throw Error("waited in vain for {}; the log says:\n{}", what, get_log());
    }
    QApplication::processEvents();
    QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
  }
}

void GuiTest::settle() {
  QApplication::processEvents();
  wait_for("the file", [this] { return window->get_opener().get_activity().empty(); });
  QApplication::processEvents();
  wait_for("the session", [this] { return !get_ui().controller.get_state().is_busy(); });
  // One view may have been under way, and the next may be of a frame that was.
  for (int views = 0; views < 3 && get_ui().controller.get_state().open; ++views) {
    wait_for("a view", [this, before = get_ui().view] {
      return view().image && view().status.counts.tracked != before->status.counts.tracked;
    });
  }
}

QWidget& GuiTest::find_widget(const char* name) {
  QWidget* found = nullptr;
  wait_for(name, [&] {
    for (QWidget* candidate : window->findChildren<QWidget*>(name)) {
      found = candidate->isVisible() ? candidate : found;
    }
    return found != nullptr;
  });
  for (QWidget* parent = found; parent != nullptr; parent = parent->parentWidget()) {
    if (auto* dock = qobject_cast<QDockWidget*>(parent); dock != nullptr && dock->visibleRegion().isEmpty()) {
      dock->raise();
      settle();
    }
  }
  return *found;
}

void GuiTest::click(const char* name) {
  QWidget& target = get_widget(name);
  wait_for(fmt::format("{} to be enabled", name), [&] { return target.isEnabled(); });
  // Near its left end, where a check box has its box.
  QTest::mouseClick(&target, Qt::LeftButton, {}, {8, target.height() / 2});
}

void GuiTest::trigger(const char* action_name) {
  auto* action = window->findChild<QAction*>(action_name);
  wait_for(fmt::format("{} to be enabled", action_name), [&] { return action->isEnabled(); });
  action->trigger();
}

void GuiTest::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
  window->activateWindow();
  get_canvas().setFocus();
  settle();
  QTest::keyClick(&get_canvas(), key, modifiers);
  settle();
}

void GuiTest::enter(const char* name, const QString& text) {
  QWidget& target = get_widget(name);
  wait_for(fmt::format("{} to be enabled", name), [&] { return target.isEnabled(); });
  QTest::keyClick(&target, Qt::Key_A, Qt::ControlModifier);
  QTest::keyClicks(&target, text);
  QTest::keyClick(&target, Qt::Key_Return);
}

void GuiTest::select(const char* name, const QString& text) {
  auto& box = get_widget<QComboBox>(name);
  ASSERT_GE(box.findText(text), 0) << text.toStdString();
  box.setCurrentIndex(box.findText(text));
  Q_EMIT box.activated(box.currentIndex());
}

void GuiTest::choose_file(const std::filesystem::path& file) {
  // Typing would open the completer, which takes the first Enter.
  auto& name = get_widget<QLineEdit>("fileNameEdit");
  name.setText(to_qt_path(file));
  QTest::keyClick(&name, Qt::Key_Return);
  wait_for("the file dialog to close", [this] { return window->findChild<QFileDialog*>() == nullptr; });
}

void GuiTest::drag(QWidget& target, QPointF from, QPointF to, Qt::MouseButton button) {
  QTest::mousePress(&target, button, {}, from.toPoint());
  for (const QPointF point : {(from + to) / 2, to}) {
    QMouseEvent move(QEvent::MouseMove, point, target.mapToGlobal(point), Qt::NoButton, button, {});
    QApplication::sendEvent(&target, &move);
  }
  QTest::mouseRelease(&target, button, {}, to.toPoint());
  settle();
}

std::shared_ptr<SimulatedRig> GuiTest::get_rig() {
  std::promise<std::shared_ptr<SimulatedRig>> found;
  get_ui().controller.post_command({"find the rig"},
                                   [&](RigConnection& open) { found.set_value(open.acquisition.get_devices().rig); });
  return found.get_future().get();
}

std::string GuiTest::get_log() { return window->findChild<QPlainTextEdit*>("log")->toPlainText().toStdString(); }

}  // namespace beadtrack
