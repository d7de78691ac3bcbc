#pragma once

#include <QWidget>

#include "gui/main_window.h"
#include "gui/panels/image_canvas.h"
#include "tests/apps/program.h"

namespace beadtrack {

/// Uses the real window as a person does: by the mouse and the keys. Its settings and files go to a directory of its
/// own. What is waited for in vain throws, which ends the test.
class GuiTest : public ProgramTest {
 protected:
  GuiTest();
  ~GuiTest() override;

  /// An empty `camera` takes the defaults that users get, and any other a quick sweep.
  void launch(const std::string& camera = "sim:beads=6,references=3");
  /// The first three steps.
  void prepare();

  void wait_for(const std::string& what, const std::function<bool()>& done);
  /// Until the controller has done all that was asked, and the window shows frames from after that.
  void settle();

  /// The one of this name that can be seen, once its dock has been raised.
  template <class Widget = QWidget>
  Widget& get_widget(const char* name) {
    return dynamic_cast<Widget&>(find_widget(name));
  }
  void click(const char* name);
  void trigger(const char* action_name);
  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
  /// Replaces the text, and presses Enter.
  void enter(const char* name, const QString& text);
  void select(const char* name, const QString& text);
  /// In the file dialog that is open.
  void choose_file(const std::filesystem::path& file);
  void drag(QWidget& target, QPointF from, QPointF to, Qt::MouseButton button = Qt::LeftButton);

  ImageCanvas& get_canvas() { return get_widget<ImageCanvas>("canvas"); }
  UiContext& get_ui() { return window->get_ui(); }
  const View& view() { return *get_ui().view; }
  std::shared_ptr<SimulatedRig> get_rig();
  std::string get_log();

  std::unique_ptr<MainWindow> window;

 private:
  QWidget& find_widget(const char* name);
};

}  // namespace beadtrack
