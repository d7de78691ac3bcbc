#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/progress.h"
#include "engine/table_builder.h"
#include "io/frame_range.h"
#include "io/frame_source.h"

namespace beadtrack {

/// The stage's z for each frame of a stack in even steps. Throws unless the frames make whole planes.
std::vector<double> get_stepped_z_um(double start_um, double step_um, int frames_per_plane, std::uint64_t frame_count);

/// The stage's z for each frame in `range`, from a list that covers either the range or the whole stack.
std::vector<double> get_listed_z_um(std::vector<double> list_um, const FrameSource& stack, const FrameRange& range);

/// The z that the stack itself gives each frame in `range`. Empty unless it gives them all, and they differ.
std::vector<double> get_recorded_z_um(const FrameSource& stack, const FrameRange& range);

/// Gives the builder one frame for each z, from `first_frame` on. `progress` counts frames.
void add_stack(TableBuilder& builder, FrameSource& stack, std::uint64_t first_frame, std::span<const double> stage_z_um,
               const ProgressCallback& progress = {});

/// Throws, with the first bead's reason, if no bead has a table.
void require_usable_table(const LookupTables& tables);

}  // namespace beadtrack
