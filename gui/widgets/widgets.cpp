#include "gui/widgets/widgets.h"

#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QEvent>
#include <QFileDialog>
#include <QFormLayout>
#include <QMessageBox>
#include <QPainter>
#include <QPushButton>
#include <cmath>

namespace beadtrack {
namespace {

/// Scrolling past a control must not move a stage or restart the camera.
template <class Control>
class WheelGuarded : public Control {
 public:
  WheelGuarded() { this->setFocusPolicy(Qt::StrongFocus); }

 protected:
  bool event(QEvent* event) override {
    if (event->type() == QEvent::Wheel && !this->hasFocus()) {
      event->ignore();
      return false;
    }
    return Control::event(event);
  }
};

template <class Control>
Control* with_label(Control* control, const char* name, const QString& tip) {
  control->setObjectName(name);
  control->setToolTip(format_tip_text(tip));
  return control;
}

}  // namespace

QString to_qt_text(std::string_view text) {
  return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}
QString to_qt_path(const std::filesystem::path& path) { return QFile::decodeName(path.string().c_str()); }
std::filesystem::path to_path(const QString& text) { return QFile::encodeName(text).toStdString(); }

QString format_number_text(double value, int decimals) {
  return std::isfinite(value) ? QString::number(value, 'f', decimals) : QString("–");
}

QString format_clock_text(double seconds) {
  const auto whole = static_cast<long long>(std::max(seconds, 0.0));
  return whole < 3600 ? QString::asprintf("%lld:%02lld", whole / 60, whole % 60)
                      : QString::asprintf("%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
}

QString format_status_text(Status status) { return to_qt_text(get_name(status)).replace('_', ' '); }

QString format_tip_text(const QString& text) {
  return text.isEmpty() ? text : "<qt>" + text.toHtmlEscaped().replace('\n', "<br>") + "</qt>";
}

TextLabel::TextLabel(const QString& text, std::optional<Tone> tone) : tone_(tone) {
  setTextFormat(Qt::PlainText);
  setText(text);
}

void TextLabel::set_tone(std::optional<Tone> tone) {
  if (std::exchange(tone_, tone) != tone) {
    update();
  }
}

TextLabel* TextLabel::with_elision() {
  elided_ = true;
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return this;
}

TextLabel* TextLabel::with_word_wrap() {
  setWordWrap(true);
  return this;
}

void TextLabel::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setPen(tone_ ? get_colour(*tone_, get_theme(palette())) : palette().color(QPalette::WindowText));
  const QRect area = contentsRect();
  painter.drawText(area, static_cast<int>(alignment()) | (wordWrap() ? Qt::TextWordWrap : 0),
                   elided_ ? fontMetrics().elidedText(text(), Qt::ElideMiddle, area.width()) : text());
}

QPushButton* make_button(const char* name, const QString& text, const QString& tip, std::function<void()> pressed) {
  auto* button = with_label(new QPushButton(text), name, tip);
  button->setMinimumWidth(button->fontMetrics().horizontalAdvance(text) + 16);
  button->setAutoDefault(false);
  QObject::connect(button, &QPushButton::clicked, button, std::move(pressed));
  return button;
}

QPushButton* make_button(QAction* action, const QString& text) {
  QPushButton* button = make_button(qPrintable(action->objectName()), text, {}, [action] { action->trigger(); });
  const auto follow = [=] {
    button->setEnabled(action->isEnabled());
    button->setToolTip(action->toolTip());
  };
  follow();
  QObject::connect(action, &QAction::changed, button, follow);
  return button;
}

QCheckBox* make_check(const char* name, const QString& text, const QString& tip, std::function<void(bool)> toggled) {
  auto* check = with_label(new QCheckBox(text), name, tip);
  if (toggled) {
    QObject::connect(check, &QCheckBox::clicked, check, std::move(toggled));
  }
  return check;
}

QComboBox* make_choice(const char* name, std::span<const std::string_view> choices, const QString& tip,
                       std::function<void(int)> chosen) {
  QComboBox* box = with_label(new WheelGuarded<QComboBox>, name, tip);
  box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  for (const std::string_view choice : choices) {
    box->addItem(to_qt_text(choice));
  }
  if (chosen) {
    QObject::connect(box, &QComboBox::activated, box, std::move(chosen));
  }
  return box;
}

QDoubleSpinBox* make_number(const char* name, const NumberRange& range, const QString& tip,
                            std::function<void(double)> changed) {
  QDoubleSpinBox* box = with_label(new WheelGuarded<QDoubleSpinBox>, name, tip);
  box->setDecimals(range.decimals);
  box->setRange(range.low, range.high);
  box->setSingleStep(range.step);
  box->setSuffix(range.unit.isEmpty() ? "" : " " + range.unit);
  box->setKeyboardTracking(false);
  box->setMinimumWidth(box->fontMetrics().horizontalAdvance("00000.000"));
  if (changed) {
    QObject::connect(box, &QDoubleSpinBox::valueChanged, box, std::move(changed));
  }
  return box;
}

void show_number(QDoubleSpinBox* box, double value) {
  const QSignalBlocker quiet(box);
  box->setValue(std::isfinite(value) ? value : box->minimum());
}

QHBoxLayout* make_row(std::initializer_list<QWidget*> widgets) {
  auto* row = new QHBoxLayout;
  row->setSpacing(4);
  for (QWidget* widget : widgets) {
    row->addWidget(widget);
  }
  return row;
}

QFormLayout* make_form(QWidget* parent) {
  auto* form = new QFormLayout(parent);
  form->setContentsMargins(8, 6, 8, 6);
  form->setVerticalSpacing(4);
  form->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
  return form;
}

void add_heading(QFormLayout* form, const QString& text) {
  auto* heading = new TextLabel(text, Tone::accent);
  QFont font = heading->font();
  font.setBold(true);
  heading->setFont(font);
  heading->setContentsMargins(0, form->rowCount() == 0 ? 0 : 8, 0, 0);
  form->addRow(heading);
}

void ask_for_file(QWidget* parent, FileUse use, const QString& title, const QString& filter,
                  const std::filesystem::path& suggestion, std::function<void(std::filesystem::path)> chosen) {
  auto* dialog = new QFileDialog(parent, title, to_qt_path(suggestion), filter);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  if (use == FileUse::save) {
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(to_qt_path(suggestion.extension()));
    // The extension chooses the format, so it follows the filter.
    QObject::connect(dialog, &QFileDialog::filterSelected, dialog, [dialog](const QString& chosen_filter) {
      if (const QString suffix = chosen_filter.section("(*.", 1).section(')', 0, 0); !suffix.isEmpty()) {
        dialog->setDefaultSuffix(suffix.section(' ', 0, 0));
      }
    });
  } else {
    dialog->setFileMode(use == FileUse::open ? QFileDialog::ExistingFile : QFileDialog::Directory);
  }
  QObject::connect(dialog, &QFileDialog::fileSelected, parent,
                   [chosen = std::move(chosen)](const QString& name) { chosen(to_path(name)); });
  dialog->open();
}

void ask_to_confirm(QWidget* parent, const QString& question, const QString& detail, const QString& verb,
                    std::function<void()> agreed) {
  auto* box = new QMessageBox(QMessageBox::Question, "beadtrack", question, QMessageBox::Cancel, parent);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->setIconPixmap(make_application_icon().pixmap(48));
  box->setTextFormat(Qt::PlainText);
  box->setInformativeText(format_tip_text(detail));
  QPushButton* button = box->addButton(verb, QMessageBox::AcceptRole);
  button->setObjectName("confirm");
  box->setDefaultButton(QMessageBox::Cancel);
  QObject::connect(button, &QPushButton::clicked, parent, std::move(agreed), Qt::QueuedConnection);
  box->open();
}

}  // namespace beadtrack
