#pragma once

#include <QAction>
#include <QApplication>
#include <QMouseEvent>
#include <QThread>
#include <QWidget>

namespace beadtrack {

/// Off the screen, unless QT_QPA_PLATFORM says otherwise.
inline void start_application() {
  static int count = 1;
  static char name[] = "plots";
  static char* arguments[] = {name, nullptr};
  if (QApplication::instance() == nullptr) {
    if (!qEnvironmentVariableIsSet("QT_QPA_PLATFORM")) {
      qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    new QApplication(count, arguments);
  }
}

template <class Panel>
void settle(const Panel& panel) {
  do {
    QThread::msleep(2);
    QApplication::processEvents();
  } while (panel.is_busy());
}

/// The widgets have no meta-objects of their own, so findChild cannot tell them apart.
template <class Widget>
Widget& get_child_of(const QWidget& parent) {
  for (QWidget* child : parent.findChildren<QWidget*>()) {
    if (auto* found = dynamic_cast<Widget*>(child)) {
      return *found;
    }
  }
  throw std::logic_error("there is no such child");
}

inline void trigger(const QWidget& panel, const QString& action) { panel.findChild<QAction*>(action)->trigger(); }

inline void drag(QWidget& plot, int from_x, int to_x) {
  for (const auto& [type, x] : {std::pair{QEvent::MouseButtonPress, from_x}, std::pair{QEvent::MouseMove, to_x}}) {
    QMouseEvent event(type, QPointF(x, 50), QPointF(x, 50), Qt::LeftButton, Qt::LeftButton, Qt::NoModifier);
    QApplication::sendEvent(plot.findChild<QWidget*>(), &event);
  }
}

inline void zoom(QWidget& plot, int x, int notches) {
  QWheelEvent event(QPointF(x, 50), QPointF(x, 50), {}, {0, 120 * notches}, Qt::NoButton, Qt::NoModifier,
                    Qt::NoScrollPhase, false);
  QApplication::sendEvent(plot.findChild<QWidget*>(), &event);
}

inline QPalette make_dark_palette() {
  QPalette palette(QColor(0x35, 0x37, 0x3b));
  palette.setColor(QPalette::Base, QColor(0x1e, 0x1f, 0x22));
  palette.setColor(QPalette::Link, QColor(0x6c, 0xb4, 0xff));
  return palette;
}

}  // namespace beadtrack
