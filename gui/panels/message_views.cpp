#include "gui/panels/message_views.h"

#include <QHBoxLayout>
#include <QPainter>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTime>

#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr std::chrono::seconds warning_life(15);
constexpr int max_log_lines = 5000;
constexpr int max_banner_characters = 600;

}  // namespace

MessageBanner::MessageBanner() : text_((new TextLabel)->with_word_wrap()) {
  setObjectName("banner");
  text_->setObjectName("banner_text");
  text_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  text_->with_word_wrap();
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(12, 5, 6, 5);
  row->addWidget(text_, 1);
  row->addWidget(make_button("dismiss", "Dismiss", "It stays in the log", [this] { hide(); }));
  expiry_.setSingleShot(true);
  connect(&expiry_, &QTimer::timeout, this, &QWidget::hide);
  hide();
}

void MessageBanner::show_message(const Message& message) {
  if (message.severity == Severity::info || (!isHidden() && message.severity < severity_)) {
    return;
  }
  severity_ = message.severity;
  text_->setText(to_qt_text(message.text).left(max_banner_characters));
  expiry_.stop();
  if (severity_ == Severity::warning) {
    expiry_.start(warning_life);
  }
  show();
  update();
}

void MessageBanner::paintEvent(QPaintEvent* /*event*/) {
  const QColor colour = get_colour(severity_ == Severity::error ? Tone::bad : Tone::caution, get_theme(palette()));
  QPainter painter(this);
  painter.fillRect(rect(), blend(palette().color(QPalette::Base), colour, 0.16));
  painter.fillRect(0, 0, 4, height(), colour);
}

QPlainTextEdit* make_message_log() {
  auto* log = new QPlainTextEdit;
  log->setObjectName("log");
  log->setReadOnly(true);
  log->setMaximumBlockCount(max_log_lines);
  log->setPlaceholderText("Notes, warnings and errors are listed here.");
  return log;
}

void add_to_log(QPlainTextEdit& log, const Message& message) {
  const char* kind = message.severity == Severity::error     ? "  Error: "
                     : message.severity == Severity::warning ? "  Warning: "
                                                             : "  ";
  log.appendPlainText(QTime::currentTime().toString("HH:mm:ss") + kind + to_qt_text(message.text));
}

}  // namespace beadtrack
