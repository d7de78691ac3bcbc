#include <QAction>
#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpressionValidator>
#include <QStyle>

#include "gui/dialogs/dialogs.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// Edits the fields of `values`, each named after its command-line option. A field that is left empty stays unset.
template <class Values>
class ImportForm : public QDialog {
 public:
  ImportForm(QWidget* parent, const MissingOptionsError& needed, Values start)
      : QDialog(parent), values(std::move(start)), needed_(needed.get_options()) {
    setObjectName("import_form");
    setWindowTitle("About this file");
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(480);
    form_->addRow((new TextLabel(to_qt_text(needed.what()), Tone::muted))->with_word_wrap());
  }

  template <class Enum>
  void add(const char* option, const QString& label, std::optional<Enum>& field,
           std::span<const std::string_view> names) {
    QComboBox* box = make_choice(option, names, {}, [&field](int index) {
      field = index > 0 ? std::optional(static_cast<Enum>(index - 1)) : std::nullopt;
    });
    box->insertItem(0, "");
    box->setCurrentIndex(field ? static_cast<int>(*field) + 1 : 0);
    add_row(option, label, box);
  }

  template <class Number>
  void add(const char* option, const QString& label, std::optional<Number>& field) {
    QLineEdit* line = add_line(option, label, field ? QString::number(*field) : QString(), [&field](QString text) {
      bool valid = false;
      const double value = text.replace(',', '.').toDouble(&valid);
      field = valid ? std::optional(static_cast<Number>(value)) : std::nullopt;
    });
    const char* pattern = std::is_integral_v<Number> ? R"(\d{0,6})" : R"(-?\d{0,9}([.,]\d*)?)";
    line->setValidator(new QRegularExpressionValidator(QRegularExpression(pattern), line));
  }

  void add(const char* option, const QString& label, std::filesystem::path& field) {
    QLineEdit* line =
        add_line(option, label, to_qt_path(field), [&field](const QString& text) { field = to_path(text); });
    connect(line->addAction(style()->standardIcon(QStyle::SP_DirOpenIcon), QLineEdit::TrailingPosition),
            &QAction::triggered, this, [=, this] {
              ask_for_file(this, FileUse::open, label, {}, {},
                           [line](const std::filesystem::path& path) { line->setText(to_qt_path(path)); });
            });
  }

  QLineEdit* add_line(const char* option, const QString& label, const QString& text,
                      std::function<void(const QString&)> edited) {
    auto* line = new QLineEdit(text);
    line->setObjectName(option);
    connect(line, &QLineEdit::textChanged, this, std::move(edited));
    add_row(option, label, line);
    return line;
  }

  void ask(std::function<void(const Values&)> input) {
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Open | QDialogButtonBox::Cancel);
    buttons->button(QDialogButtonBox::Open)->setObjectName("confirm");
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(this, &QDialog::accepted, this, [this, input = std::move(input)] { input(values); });
    form_->addRow(buttons);
    open();
  }

  Values values;
  std::optional<double> nm_per_px;

 private:
  void add_row(const char* option, const QString& label, QWidget* field) {
    const bool needed = std::ranges::count(needed_, std::string(option)) > 0;
    field->setToolTip(option);
    form_->addRow(new TextLabel(needed ? label + " *" : label, needed ? std::optional(Tone::accent) : std::nullopt),
                  field);
  }

  std::vector<std::string> needed_;
  QFormLayout* form_ = make_form(this);
};

}  // namespace

void ask_for_options(QWidget* parent, const MissingOptionsError& needed, const TraceImport& import,
                     std::function<void(const TraceImport&)> input) {
  auto* form = new ImportForm<TraceImport>(parent, needed, import);
  TraceImport& values = form->values;
  form->nm_per_px = import.nm_per_px ? std::optional(import.nm_per_px->x_nm) : std::nullopt;
  form->add("--xy-unit", "Unit of x and y", values.xy_unit, length_unit_names);
  form->add("--z-unit", "Unit of z", values.z_unit, length_unit_names);
  form->add("--time-unit", "Unit of time", values.time_unit, time_unit_names);
  form->add("--fps", "Frames a second", values.fps);
  form->add("--nm-per-px", "Pixel size (nm)", form->nm_per_px);
  form->add_line("--columns", "Columns", to_qt_text(values.columns),
                 [&values](const QString& text) { values.columns = text.toStdString(); })
      ->setPlaceholderText("such as time,magnet,skip,x,y,z");
  form->add("--layout", "QTrk's binary layout", values.layout, qtrk_layout_names);
  form->add("--settings", "BeadTracker's XML", values.settings);
  form->ask([form, input = std::move(input)](TraceImport result) {
    result.nm_per_px = form->nm_per_px ? std::optional(PixelSize{*form->nm_per_px, *form->nm_per_px}) : std::nullopt;
    input(result);
  });
}

void ask_for_options(QWidget* parent, const MissingOptionsError& needed, const TableImport& import,
                     std::function<void(const TableImport&)> input) {
  auto* form = new ImportForm<TableImport>(parent, needed, import);
  TableImport& values = form->values;
  form->add("--settings", "BeadTracker's XML", values.settings);
  form->add("--beads", "Bead list", values.beads);
  form->add("--roi", "Region (px)", values.roi);
  form->add("--z-step", "z step (µm)", values.z_step);
  form->add("--z-start", "First z (µm)", values.z_start);
  form->add("--z-scale", "z scale", values.z_scale);
  form->add("--min-radius", "Smallest radius (px)", values.min_radius);
  form->add("--max-radius", "Largest radius (px)", values.max_radius);
  form->add("--oversample", "MagScope's bins per pixel", values.oversample);
  form->ask(std::move(input));
}

}  // namespace beadtrack
