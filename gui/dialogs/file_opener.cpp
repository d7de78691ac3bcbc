#include "gui/dialogs/file_opener.h"

#include <QInputDialog>

#include "engine/bead_matching.h"
#include "engine/convert.h"
#include "gui/widgets/widgets.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

QInputDialog* make_question(QWidget* parent, const QString& text) {
  auto* dialog = new QInputDialog(parent);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle("About this recording");
  dialog->setLabelText(text);
  return dialog;
}

std::string format_open_title(const std::filesystem::path& path) { return "Opening " + path.filename().string(); }

}  // namespace

void FileOpener::open_any(const std::filesystem::path& path) {
  const std::string extension = get_extension(path);
  if (extension == ".toml" || extension == ".xml") {
    load_rig(ui_.controller, path);
    return;
  }
  if (!is_named_as_data(path)) {
    open_recording({path});
    return;
  }
  // A file of unknown kind is opened as traces, which asks for the columns or says what is wrong.
  const auto kind = std::make_shared<FileKind>(FileKind::traces);
  reader_.start(
      format_open_title(path), [=](Task&) { *kind = get_kind_of(path); },
      [=, this](const std::exception_ptr&) {
        if (*kind == FileKind::frames) {
          open_recording({path});
        } else if (*kind == FileKind::tables) {
          open_tables(path);
        } else if (*kind == FileKind::beads) {
          load_bead_list(ui_.controller, path);
        } else if (*kind == FileKind::script) {
          ui_.commands.open_protocol(path);
        } else {
          open_traces({path});
        }
      });
}

void FileOpener::open_recording(const RecordingName& name) {
  const std::string extension = get_extension(name.path);
  if (extension == ".pixels") {
    track_saved_pixels(ui_.controller, name.path);
    return;
  }
  const bool may_be_raw = (extension == ".raw" || extension == ".bin") && name.raw_layout.empty();
  const auto player = std::make_shared<std::shared_ptr<RecordingPlayer>>();
  reader_.start(
      format_open_title(name.path), [=](Task&) { *player = std::make_shared<RecordingPlayer>(name); },
      [=, this](const std::exception_ptr& failure) {
        if (const auto needed = get_failure_as<AmbiguousSourceError>(failure)) {
          ask_for_choice(name, *needed);
        } else if (failure && may_be_raw) {
          ask_for_raw_layout(name);
        } else if (failure) {
          fail({"open the recording", "For a file of positions, use File > Open traces."}, failure);
        } else {
          ui_.controller.open_recording(*player);
        }
      });
}

void FileOpener::ask_for_raw_layout(RecordingName name) {
  QInputDialog* dialog = make_question(window_,
                                       "A raw file does not say what its frames are like.\n"
                                       "Give WIDTHxHEIGHT:u8|u16|f32[:FRAME_HEADER_BYTES], such as 640x480:u8.");
  QObject::connect(dialog, &QInputDialog::textValueSelected, window_,
                   [this, name = std::move(name)](const QString& text) {
                     open_recording({name.path, text.trimmed().toStdString()});
                   });
  dialog->open();
}

void FileOpener::ask_for_choice(RecordingName name, const AmbiguousSourceError& needed) {
  const bool channel = needed.get_axis() == AmbiguousSourceError::Axis::channel;
  QStringList choices;
  for (const std::string& choice : needed.get_names()) {
    choices << QString("%1  %2").arg(choices.size()).arg(to_qt_text(choice));
  }
  QInputDialog* dialog = make_question(window_, channel ? "Which channel?" : "Which stage position?");
  dialog->setComboBoxItems(choices);
  QObject::connect(dialog, &QInputDialog::textValueSelected, window_,
                   [=, this, name = std::move(name)](const QString& text) mutable {
                     (channel ? name.choice.channel : name.choice.position) = static_cast<int>(choices.indexOf(text));
                     open_recording(name);
                   });
  dialog->open();
}

void FileOpener::open_traces(SavedTraces traces) {
  const auto opened = std::make_shared<SavedTraces>(std::move(traces));
  reader_.start(
      format_open_title(opened->path),
      [opened](Task&) { opened->contents = open_any_traces(opened->path, opened->import)->get_contents(); },
      [this, opened](const std::exception_ptr& failure) {
        if (const auto needed = get_failure_as<MissingOptionsError>(failure)) {
          ask_for_options(window_, *needed, opened->import, [this, opened](const TraceImport& import) {
            opened->import = import;
            open_traces(*opened);
          });
        } else if (failure) {
          fail({"open the traces", "For a file of images, use File > Open recording."}, failure);
        } else {
          show_trace_window(window_, std::move(*opened));
        }
      });
}

void FileOpener::open_tables(const std::filesystem::path& path, const TableImport& import) {
  const auto opened = std::make_shared<ImportedTables>();
  reader_.start(
      format_open_title(path),
      [=](Task& task) {
        TableImport cancellable = import;
        cancellable.progress = [&](auto...) { task.end_if_cancelled(); };
        *opened = open_any_tables(path, cancellable);
        if (opened->tables.beads.size() > 1 && !has_positions(opened->tables)) {
          throw MissingOptionsError({"--beads"},
                                    "The file does not say where its beads are. Give the bead list that goes with it.");
        }
      },
      [=, this](const std::exception_ptr& failure) {
        if (const auto needed = get_failure_as<MissingOptionsError>(failure)) {
          ask_for_options(window_, *needed, import, [=, this](const TableImport& input) { open_tables(path, input); });
        } else if (failure) {
          fail({"load the tables", "Choose a file of tables, or an earlier recording."}, failure);
        } else {
          ui_.controller.post_messages(Severity::warning, opened->warnings);
          use_tables(ui_.controller, {opened, &opened->tables});
        }
      });
}

void FileOpener::fail(const ErrorContext& attempt, const std::exception_ptr& failure) {
  ui_.controller.post_message(Severity::error, attempt.format_failure(get_cause(failure)));
}

}  // namespace beadtrack
