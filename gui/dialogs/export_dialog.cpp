#include <QComboBox>
#include <QDialog>
#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QProgressBar>
#include <QPushButton>
#include <QTimer>

#include "gui/dialogs/dialogs.h"
#include "gui/widgets/background.h"
#include "gui/widgets/widgets.h"
#include "io/trace_export.h"

namespace beadtrack {
namespace {

constexpr std::array<std::string_view, 4> export_formats{"CSV", "HDF5", "QTrk text", "QTrk binary, for MATLAB"};
constexpr std::array<std::string_view, 4> export_extensions{".csv", ".h5", ".txt", ".bin"};
constexpr std::array<std::string_view, 3> export_units{"x, y in px and z in µm", "µm", "nm"};

class ExportDialog : public QDialog {
 public:
  ExportDialog(QWidget* parent, SavedTraces traces, BeadIds selected)
      : QDialog(parent), traces_(std::move(traces)), selected_(std::move(selected)) {
    setObjectName("export_dialog");
    setWindowTitle("Export traces");
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(420);
    fill_choices();
    QFormLayout* form = make_form(this);
    form->setContentsMargins(12, 12, 12, 12);
    form->setVerticalSpacing(6);
    form->addRow("Format", format_);
    form->addRow("Beads", beads_);
    form->addRow("Section", section_);
    form->addRow("Time", make_row({from_, to_}));
    form->addRow("Subtract", subtract_);
    form->addRow("Unit", unit_);
    form->addRow("Pixel size", pixel_size_);
    form->addRow(progress_);
    form->addRow(outcome_);
    form->addRow(make_row(
        {make_button("close", "Close", "This cancels an export that is under way", [this] { close(); }), start_}));
    progress_->hide();
    outcome_->setObjectName("export_outcome");
    outcome_->setMinimumHeight(3 * fontMetrics().height());
    connect(&timer_, &QTimer::timeout, this,
            [this] { progress_->setValue(qRound(100 * writer_.get_task().get_progress().fraction.value_or(0))); });
    timer_.start(100);
  }

 private:
  enum Subtraction { nothing, drift, references };

  void fill_choices() {
    beads_->addItem(QString("All %1").arg(traces_.contents.description.beads.size()));
    if (!selected_.empty()) {
      beads_->addItem(QString("The %1 selected").arg(selected_.size()));
    }
    section_->addItem("All");
    for (const Mark& mark : traces_.contents.marks) {
      if (mark.kind == MarkKind::section) {
        section_->addItem(QString("%1: %2").arg(section_->count() - 1).arg(to_qt_text(mark.text)));
      }
    }
    subtract_->addItem("Nothing: raw positions", nothing);
    if (traces_.contents.live) {
      subtract_->addItem("The drift that was recorded", drift);
    }
    if (!traces_.references.empty()) {
      subtract_->addItem(QString("The mean of the %1 ticked").arg(traces_.references.size()), references);
    }
    from_->setSpecialValueText("from the start");
    to_->setSpecialValueText("to the end");
    pixel_size_->setSpecialValueText("not known");
    show_number(pixel_size_, traces_.nm_per_px.value_or(0));
    pixel_size_->setEnabled(!traces_.contents.description.pixel);
  }

  [[nodiscard]] TraceExport get_settings() const {
    TraceExport settings;
    if (section_->currentIndex() > 0) {
      settings.sections = {std::to_string(section_->currentIndex() - 1)};
    }
    settings.beads = beads_->currentIndex() > 0 ? selected_ : BeadIds{};
    settings.from_s = from_->value() > 0 ? std::optional(from_->value()) : std::nullopt;
    settings.to_s = to_->value() > 0 ? std::optional(to_->value()) : std::nullopt;
    settings.subtract_drift = subtract_->currentData() == drift;
    settings.references = subtract_->currentData() == references ? traces_.references : BeadIds{};
    settings.unit = static_cast<LengthUnit>(unit_->currentIndex());
    if (pixel_size_->isEnabled() && pixel_size_->value() > 0) {
      settings.nm_per_px = {pixel_size_->value(), pixel_size_->value()};
    }
    return settings;
  }

  void choose_file() {
    const std::string extension(export_extensions.at(format_->currentIndex()));
    ask_for_file(this, FileUse::save, "Export traces", format_->currentText() + " (*" + to_qt_text(extension) + ")",
                 traces_.path.parent_path() / (traces_.path.stem().string() + "_export" + extension),
                 [this](const std::filesystem::path& path) { write(path); });
  }

  void write(const std::filesystem::path& path) {
    const auto summary = std::make_shared<ExportSummary>();
    start_->setEnabled(false);
    progress_->show();
    outcome_->clear();
    const auto work = [=, input = traces_.path, import = traces_.import, requested = get_settings()](Task& task) {
      if (std::error_code missing; std::filesystem::equivalent(input, path, missing)) {
        throw Error("that is the file being exported; choose another name");
      }
      const auto source = open_any_traces(input, import);
      // The file dialog has asked about this file, but not about others that go beside it.
      const IfExists if_exists = std::filesystem::exists(path) ? IfExists::overwrite : IfExists::refuse;
      *summary = export_traces(*source, path, if_exists, requested, [&](std::uint64_t done, std::uint64_t total) {
        task.end_if_cancelled();
        task.report("Exporting", done, total);
      });
    };
    writer_.start("Exporting", work, [=, this](const std::exception_ptr& failure) {
      start_->setEnabled(true);
      progress_->hide();
      std::string text = failure ? ErrorContext{"export"}.format_failure(get_cause(failure))
                                 : fmt::format("Wrote {} in {} frames to {}.", format_bead_count(summary->beads),
                                               summary->frames, path.filename().string());
      for (const std::string& warning : summary->warnings) {
        text += "\n" + warning;
      }
      outcome_->setText(to_qt_text(text));
      outcome_->set_tone(failure ? Tone::bad : Tone::good);
      adjustSize();
    });
  }

  SavedTraces traces_;
  BeadIds selected_;
  QComboBox* format_ = make_choice(
      "export_format", export_formats, "QTrk's formats come with files of motors and sections", [this](int format) {
        // QTrk's files do not name their unit, and its scripts take it to be micrometres.
        const std::string_view extension = export_extensions.at(format);
        if (extension != ".csv") {
          unit_->setCurrentIndex(static_cast<int>(extension == ".h5" ? LengthUnit::px : LengthUnit::um));
        }
        unit_->setEnabled(extension != ".h5");
      });
  QComboBox* beads_ = make_choice("export_beads", {}, "Select beads in the list to export only those");
  QComboBox* section_ = make_choice("export_section", {}, "A section lasts until the next one begins");
  QDoubleSpinBox* from_ = make_number("export_from", {0, 1e9, 1, 2, "s"}, "By the plots' time axis");
  QDoubleSpinBox* to_ = make_number("export_to", {0, 1e9, 1, 2, "s"}, "By the plots' time axis");
  QComboBox* subtract_ = make_choice("export_subtract", {}, "What to take from every position");
  QComboBox* unit_ = make_choice("export_unit", export_units, "Lengths need the pixel size");
  QDoubleSpinBox* pixel_size_ = make_number("export_pixel_size", {0, 100'000, 1, 2, "nm"}, "In the sample");
  QProgressBar* progress_ = new QProgressBar;
  TextLabel* outcome_ = (new TextLabel)->with_word_wrap();
  QPushButton* start_ =
      make_button("start_export", "Export…", "Choose the file, and write it", [this] { choose_file(); });
  QTimer timer_;
  Background writer_;
};

}  // namespace

void show_export_dialog(QWidget* parent, const SavedTraces& traces, const BeadIds& selected) {
  (new ExportDialog(parent, traces, selected))->open();
}

}  // namespace beadtrack
