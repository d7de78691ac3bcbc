#pragma once

#include <span>

#include "core/calibration.h"
#include "engine/bead_finder.h"
#include "io/frame_source.h"
#include "io/output_file.h"

namespace beadtrack {

struct FinderFrames {
  Image searched;             ///< the first of the range
  std::vector<Image> others;  ///< a few, spread over the rest
  bool is_focus_stack;        ///< the file records that their z differ
};

/// `calibration` may be null.
FinderFrames read_finder_frames(FrameSource& source, const FrameRange& range, const PixelCalibration* calibration);

/// Writes and commits the chosen beads as a bead list. A bead's id is its row, from 0.
void write_found_beads(OutputFile file, std::span<const FoundObject> objects);

/// Writes and commits a PNG of the frame, with the chosen beads' regions and ids, and circles around the rest.
void write_finder_image(OutputFile file, const ImageView& frame, std::span<const FoundObject> objects, int roi_px);

}  // namespace beadtrack
