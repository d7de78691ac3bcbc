#pragma once

#include <QFrame>
#include <QTimer>

#include "gui/model/gui_controller.h"

class QPlainTextEdit;

namespace beadtrack {

class TextLabel;

/// The latest warning or error, in the user's way but blocking nothing. An error stays until it is dismissed, and a
/// warning does not replace it.
class MessageBanner : public QFrame {
 public:
  MessageBanner();

  void show_message(const Message& message);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  TextLabel* text_;
  Severity severity_ = Severity::info;
  QTimer expiry_;
};

QPlainTextEdit* make_message_log();
void add_to_log(QPlainTextEdit& log, const Message& message);

}  // namespace beadtrack
