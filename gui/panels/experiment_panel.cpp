#include <QCheckBox>
#include <QDoubleSpinBox>
#include <QFontDatabase>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QTextBlock>

#include "gui/ui_context.h"
#include "gui/widgets/background.h"
#include "gui/widgets/widgets.h"
#include "io/input_file.h"
#include "io/interop/motor_script.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t max_edited_protocol_bytes = 1 << 20;
constexpr const char* example_protocol =
    "# move focus|magnet|rotation\n# wait SECONDS\n# section TEXT, note TEXT\n"
    "section high force\nwait 3\nmove magnet 6\nsection low force\nwait 3\nmove magnet 1 speed 5\n";

/// Where and how to record, notes, and the protocol runner.
class ExperimentPanel : public Panel {
 public:
  explicit ExperimentPanel(UiContext& ui) : Panel(ui) {
    QFormLayout* form = make_form(this);
    add_recording(form);
    add_notes(form);
    add_protocol(form);
    ui.commands.open_protocol = [this](const std::filesystem::path& path) { open_protocol(path); };
  }

  void refresh() override {
    const ControllerState& state = ui_.state;
    for (QWidget* control : std::initializer_list<QWidget*>{directory_, browse_, name_, duration_, pixels_}) {
      control->setEnabled(!state.is_running(Activity::recording));
    }
    const TaskProgress& protocol = state.get_progress(Activity::protocol);
    run_->setText(protocol.running ? "Stop" : "Run");
    run_->setEnabled(state.open && !state.player);
    editor_->setReadOnly(protocol.running);
    step_->setText(to_qt_text(protocol.title));
    highlight_step(protocol);
  }

 private:
  void add_recording(QFormLayout* form) {
    const RecordingOptions& options = ui_.state.recording_options;
    directory_->setObjectName("folder");
    directory_->setText(to_qt_path(options.directory));
    directory_->setToolTip(format_tip_text("Recordings, darks and flats go here. No file is ever replaced."));
    name_->setObjectName("recording_name");
    name_->setText(to_qt_text(options.name));
    name_->setToolTip(format_tip_text("The date and time are added to it"));
    duration_->setSpecialValueText("until stopped");
    for (QLineEdit* line : {directory_, name_}) {
      connect(line, &QLineEdit::textChanged, this, [this] { apply_options(); });
    }
    add_heading(form, "Recording");
    browse_->setFixedWidth(browse_->minimumWidth());
    form->addRow("Folder", make_row({directory_, browse_}));
    form->addRow("Name", name_);
    form->addRow("Length", duration_);
    form->addRow(pixels_);
  }

  void apply_options() {
    const RecordingOptions options{to_path(directory_->text()), name_->text().toStdString(),
                                   duration_->value() > 0 ? std::optional(duration_->value()) : std::nullopt,
                                   pixels_->isChecked()};
    ui_.controller.update([&](ControllerState& state) { state.recording_options = options; });
  }

  void add_notes(QFormLayout* form) {
    note_->setObjectName("note_text");
    note_->setPlaceholderText("such as: protein added");
    connect(note_, &QLineEdit::returnPressed, this, [this] { mark(MarkKind::note); });
    add_heading(form, "Notes");
    form->addRow(note_);
    form->addRow(
        make_row({make_button("add_note", "Add note", "Put this text in the plots and the recording, at this moment",
                              [this] { mark(MarkKind::note); }),
                  make_button("add_section", "New section", "Begin a section with this name; traces export by section",
                              [this] { mark(MarkKind::section); })}));
  }

  void mark(MarkKind kind) {
    const QString text = note_->text().trimmed();
    if (text.isEmpty() && kind == MarkKind::note) {
      note_->setFocus();
      return;
    }
    add_mark(ui_.controller, kind,
             (text.isEmpty() ? QString("section %1").arg(++unnamed_sections_) : text).toStdString());
    note_->clear();
  }

  void add_protocol(QFormLayout* form) {
    editor_->setObjectName("protocol_text");
    QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    fixed.setPointSizeF(font().pointSizeF());
    editor_->setFont(fixed);
    editor_->setLineWrapMode(QPlainTextEdit::NoWrap);
    editor_->setPlainText(QSettings().value("protocol", example_protocol).toString());
    editor_->setMinimumHeight(6 * fontMetrics().height());

    editor_->setToolTip(
        format_tip_text("A step on each line:\nmove focus|magnet|rotation POSITION [speed SPEED]\nwait SECONDS\n"
                        "section TEXT\nnote TEXT"));
    connect(editor_, &QPlainTextEdit::textChanged, this,
            [this] { QSettings().setValue("protocol", editor_->toPlainText()); });
    recorded_->setChecked(true);
    add_heading(form, "Protocol");
    form->addRow(editor_);
    form->addRow(make_row({recorded_, step_}));
    form->addRow(make_row(
        {make_button("open_protocol", "Open…", "Read a protocol, or BeadTracker's script",
                     [this] {
                       ask_for_file(this, FileUse::open, "Open a protocol",
                                    "Protocols and scripts (*.txt *.protocol *.xml);;All files (*)", {},
                                    ui_.commands.open_protocol);
                     }),
         make_button("save_protocol", "Save…", "Save it for beadtrack acquire --protocol", [this] { save_protocol(); }),
         run_}));
  }

  void open_protocol(const std::filesystem::path& path) {
    const auto protocol = std::make_shared<Translation>();
    reader_.start(
        "Reading",
        [=](Task&) {
          protocol->text = InputFile(path).read_all(max_edited_protocol_bytes);
          if (get_extension(path) == ".xml" || looks_like_motor_script(protocol->text)) {
            *protocol = read_motor_script(path);
          }
        },
        [this, protocol](const std::exception_ptr& failure) {
          if (failure) {
            ui_.controller.post_message(Severity::error,
                                        ErrorContext{"open the protocol"}.format_failure(get_cause(failure)));
            return;
          }
          editor_->setPlainText(to_qt_text(protocol->text));
          ui_.controller.post_messages(Severity::warning, protocol->warnings);
        });
  }

  void save_protocol() {
    ask_for_file(this, FileUse::save, "Save the protocol", "Protocols (*.txt);;All files (*)", "protocol.txt",
                 [this](const std::filesystem::path& path) {
                   ui_.controller.post({"save the protocol", "Choose another directory."},
                                       [path, text = editor_->toPlainText().toStdString()] {
                                         OutputFile file(path, IfExists::overwrite);
                                         file.write(text);
                                         file.commit();
                                       });
                 });
  }

  void run_or_stop() {
    if (ui_.state.is_running(Activity::protocol)) {
      ui_.controller.cancel(Activity::protocol);
    } else {
      run_protocol_text(ui_.controller, editor_->toPlainText().toStdString(), recorded_->isChecked());
    }
  }

  void highlight_step(const TaskProgress& protocol) {
    if (std::exchange(highlighted_, protocol.fraction) == protocol.fraction) {
      return;
    }
    QList<QTextBlock> steps;
    for (QTextBlock line = editor_->document()->begin(); line.isValid(); line = line.next()) {
      if (!line.text().section('#', 0, 0).trimmed().isEmpty()) {
        steps << line;
      }
    }
    QList<QTextEdit::ExtraSelection> highlights;
    if (protocol.fraction && !steps.empty()) {
      const auto step =
          std::min<qsizetype>(qRound(*protocol.fraction * static_cast<double>(steps.size())), steps.size() - 1);
      QTextEdit::ExtraSelection line{QTextCursor(steps[step]), {}};
      line.format.setBackground(blend(palette().color(QPalette::Base), palette().color(QPalette::Highlight), 0.35));
      line.format.setProperty(QTextFormat::FullWidthSelection, true);
      editor_->setTextCursor(line.cursor);
      highlights << line;
    }
    editor_->setExtraSelections(highlights);
  }

  QLineEdit* directory_ = new QLineEdit;
  QPushButton* browse_ = make_button("browse_folder", "…", "Choose the directory", [this] {
    ask_for_file(this, FileUse::open_directory, "Record into", {}, to_path(directory_->text()),
                 [this](const std::filesystem::path& path) { directory_->setText(to_qt_path(path)); });
  });
  QLineEdit* name_ = new QLineEdit;
  QDoubleSpinBox* duration_ =
      make_number("duration", {0, 1e7, 10, 1, "s"}, "By the camera's clock", [this](double) { apply_options(); });
  QCheckBox* pixels_ = make_check("save_pixels", "Save the regions' pixels too",
                                  "To track them again later. This takes about a hundred times the space.",
                                  [this](bool) { apply_options(); });
  QLineEdit* note_ = new QLineEdit;
  int unnamed_sections_ = 0;
  QPlainTextEdit* editor_ = new QPlainTextEdit;
  QCheckBox* recorded_ = make_check("record_protocol", "Record it", "Record from the protocol's start to its end");
  TextLabel* step_ = new TextLabel({}, Tone::accent);
  QPushButton* run_ =
      make_button("run_protocol", "Run", "Every line is checked before anything moves", [this] { run_or_stop(); });
  std::optional<double> highlighted_;
  Background reader_;
};

}  // namespace

Panel* make_experiment_panel(UiContext& ui) { return new ExperimentPanel(ui); }

}  // namespace beadtrack
