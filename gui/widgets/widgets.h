#pragma once

// The small parts that all panels are made of.

#include <QLabel>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>

#include "gui/widgets/theme.h"

class QAction;
class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QFormLayout;
class QHBoxLayout;
class QPushButton;

namespace beadtrack {

QString to_qt_text(std::string_view text);
QString to_qt_path(const std::filesystem::path& path);
std::filesystem::path to_path(const QString& text);
/// A dash for NaN.
QString format_number_text(double value, int decimals);
/// "0:07", or "1:02:07".
QString format_clock_text(double seconds);
/// "out of range" for out_of_range.
QString format_status_text(Status status);
/// A tooltip that wraps, and shows markup as the text that it is.
QString format_tip_text(const QString& text);

/// Never takes its text as markup, and keeps its tone when the theme changes.
class TextLabel : public QLabel {
 public:
  explicit TextLabel(const QString& text = {}, std::optional<Tone> tone = {});
  /// Without a tone, in the colour of ordinary text.
  void set_tone(std::optional<Tone> tone);
  /// Too long a text is cut short, instead of widening the label.
  TextLabel* with_elision();
  TextLabel* with_word_wrap();

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  std::optional<Tone> tone_;
  bool elided_ = false;
};

// Each `name` is the widget's objectName. The callbacks are for what the user does, not for what the code sets.
QPushButton* make_button(const char* name, const QString& text, const QString& tip, std::function<void()> pressed);
/// Has the action's tooltip, and is enabled with it.
QPushButton* make_button(QAction* action, const QString& text);
QCheckBox* make_check(const char* name, const QString& text, const QString& tip,
                      std::function<void(bool)> toggled = {});
QComboBox* make_choice(const char* name, std::span<const std::string_view> choices, const QString& tip,
                       std::function<void(int)> chosen = {});

struct NumberRange {
  double low = 0;
  double high = 0;
  double step = 1;
  int decimals = 0;
  QString unit{};
};
QDoubleSpinBox* make_number(const char* name, const NumberRange& range, const QString& tip,
                            std::function<void(double)> changed = {});
/// Without calling back. NaN shows as the lowest value.
void show_number(QDoubleSpinBox* box, double value);

QHBoxLayout* make_row(std::initializer_list<QWidget*> widgets);
QFormLayout* make_form(QWidget* parent);
void add_heading(QFormLayout* form, const QString& text);

enum class FileUse : std::uint8_t { open, open_directory, save };
/// Returns at once; `chosen` is called unless the user cancels. Saving takes `suggestion`'s extension by default.
void ask_for_file(QWidget* parent, FileUse use, const QString& title, const QString& filter,
                  const std::filesystem::path& suggestion, std::function<void(std::filesystem::path)> chosen);
/// Returns at once; `agreed` is called if the user presses the button with `verb`.
void ask_to_confirm(QWidget* parent, const QString& question, const QString& detail, const QString& verb,
                    std::function<void()> agreed);

}  // namespace beadtrack
