#pragma once

#include <filesystem>

#include "gui/plots/plots_panel.h"

namespace beadtrack {

/// Forces from saved traces: a form for what the file does not record, a table, the fits and export. It has its own
/// buttons, and works off the UI thread. For the UI thread only.
class ForcePanel : public QWidget {
 public:
  explicit ForcePanel(QWidget* parent = nullptr);
  ~ForcePanel() override;

  /// The file to measure, such as the recording that has just ended. Nothing is read until the user asks. `open` is
  /// called once for each measurement; an empty one takes the traces away.
  void set_traces(const std::filesystem::path& path, TraceOpener open);
  /// Shows the results of the first of them.
  void select_beads(std::span<const std::int32_t> beads);
  /// These three fill in the form.
  void set_references(std::span<const std::int32_t> beads);
  void set_nm_per_px(std::optional<double> nm_per_px);
  void set_exposure_s(std::optional<double> exposure_s);

  [[nodiscard]] bool is_busy() const;

 private:
  class Content;
  Content* content_;  ///< a child widget
};

}  // namespace beadtrack
