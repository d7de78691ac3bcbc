#pragma once

// Windows beside the main one. Each shows itself, returns at once, and is deleted when it is closed.

#include "engine/table_import.h"
#include "gui/ui_context.h"
#include "io/trace_import.h"

namespace beadtrack {

/// A file of traces that has been opened once, and what the user knows of it.
struct SavedTraces {
  std::filesystem::path path{};
  TraceImport import{};
  TraceContents contents{};
  BeadIds references{};  ///< for a file that holds no drift
  std::optional<double> nm_per_px{};
};

/// Its beads, plots and forces.
void show_trace_window(QWidget* parent, SavedTraces traces);
/// `selected` is offered instead of all beads.
void show_export_dialog(QWidget* parent, const SavedTraces& traces, const BeadIds& selected);
/// A bead's frames of the last sweep, before and after restoration or deconvolution.
void show_restoration_dialog(QWidget* parent, std::shared_ptr<const SweepStacks> stacks, std::int32_t bead);

/// The dust that the focus stack showed, pixel for pixel.
void show_gain_map(QWidget* parent, const GainMap& map);

// Forms for what another program's file leaves unsaid. `input` is called unless the user cancels.
void ask_for_options(QWidget* parent, const MissingOptionsError& needed, const TraceImport& import,
                     std::function<void(const TraceImport&)> input);
void ask_for_options(QWidget* parent, const MissingOptionsError& needed, const TableImport& import,
                     std::function<void(const TableImport&)> input);

}  // namespace beadtrack
