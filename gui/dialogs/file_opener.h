#pragma once

#include "gui/dialogs/dialogs.h"
#include "gui/widgets/background.h"

namespace beadtrack {

/// Opens files off the UI thread, and asks the user for what they leave unsaid. Failures become the controller's
/// messages.
class FileOpener {
 public:
  FileOpener(UiContext& ui, QWidget* window) : ui_(ui), window_(window) {}

  /// Any file that the menus open, by its name and content.
  void open_any(const std::filesystem::path& path);
  void open_recording(const RecordingName& name);
  void open_traces(SavedTraces traces);
  void open_tables(const std::filesystem::path& path, const TableImport& import = {});

  /// The title of what is being opened; empty if nothing is.
  [[nodiscard]] std::string get_activity() { return reader_.get_task().get_progress().title; }

 private:
  void ask_for_raw_layout(RecordingName name);
  void ask_for_choice(RecordingName name, const AmbiguousSourceError& needed);
  void fail(const ErrorContext& attempt, const std::exception_ptr& failure);

  UiContext& ui_;
  QWidget* window_;
  Background reader_;
};

}  // namespace beadtrack
