#pragma once

// What a user can do in the live view. Each returns at once; the outcome shows in the views, the state and the
// messages.

#include "gui/model/gui_controller.h"

namespace beadtrack {

using BeadIds = std::vector<std::int32_t>;

// Beads. All but the last three can be undone.

/// Adds the usable beads that are not tracked yet.
void find_new_beads(GuiController& controller);
void add_bead_at(GuiController& controller, PointPx centre);
void move_beads(GuiController& controller, BeadIds beads, PointPx step);
void delete_beads(GuiController& controller, BeadIds beads);
void mark_references(GuiController& controller, BeadIds beads, bool reference);
void choose_references(GuiController& controller);
void load_bead_list(GuiController& controller, std::filesystem::path path);
void undo_edit(GuiController& controller);
void redo_edit(GuiController& controller);
void save_bead_list(GuiController& controller, std::filesystem::path path);
/// Their extension counts from the lowest z that they have just had.
void set_surface(GuiController& controller, BeadIds beads);

// Calibration

/// Sweeps the focus, or takes the recording on show as a focus stack. No beads means all.
void calibrate(GuiController& controller, BeadIds beads = {});
/// With no beads yet, it brings its own. Otherwise each bead takes the table that was built where it is.
void use_tables(GuiController& controller, std::shared_ptr<const LookupTables> loaded);
void save_tables(GuiController& controller, std::filesystem::path path);
void set_radial_weights(GuiController& controller, std::vector<float> weights);
void load_radial_weights(GuiController& controller, std::filesystem::path path);

enum class Field : bool { dark, flat };
/// Saves the mean of the next frames in the recordings' directory, and corrects the pixels with it.
void capture_field(GuiController& controller, Field field, int frames);
/// `files`, with this one as their dark or flat.
CalibrationFiles with_field(CalibrationFiles files, Field field, const std::filesystem::path& path);
void set_calibration_files(GuiController& controller, CalibrationFiles files);

// The experiment

void load_rig(GuiController& controller, std::filesystem::path path);
void save_rig(GuiController& controller, std::filesystem::path path);
void set_frame_stages(GuiController& controller, FrameStageSettings stages);

void move_stage(GuiController& controller, Axis axis, double target);
/// Ends the protocol, the job and the focus lock too.
void halt_stages(GuiController& controller);
void lock_focus(GuiController& controller);

/// Until Activity::recording is cancelled, which then saves it. It never replaces a file.
void record(GuiController& controller);
void add_mark(GuiController& controller, MarkKind kind, std::string text);
/// With `recorded`, and no recording under way, one lasts from its start to its end.
void run_protocol_text(GuiController& controller, std::string text, bool recorded);

/// All frames of the recording on show, with the present beads, tables and settings.
void track_recording(GuiController& controller);
/// A file of the regions' pixels, as it was tracked live.
void track_saved_pixels(GuiController& controller, std::filesystem::path path);

/// FOLDER/NAME_DATE_TIME.EXTENSION, which no file has. Makes the directory.
std::filesystem::path make_unique_path(const std::filesystem::path& directory, const std::string& name,
                                       const std::string& extension);

}  // namespace beadtrack
