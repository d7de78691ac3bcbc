#pragma once

#include <map>

#include "core/lookup_table.h"
#include "stages/volume.h"

namespace beadtrack {

/// The regions of a focus sweep's first beads, as many as fit in 64 MiB, kept to be looked at and restored.
struct SweepStacks {
  std::vector<double> z_um;                     ///< of the stage, for each frame
  std::map<std::int32_t, Volume<float>> beads;  ///< raw values; the frame's edge is repeated beyond it

  /// Give the same beads and counts with every frame.
  void add(const ImageView& frame, double stage_z_um, std::span<const Bead> swept, int roi_px, std::size_t frames);
};

struct StackTreatment {
  enum class Kind : std::uint8_t { restore, deconvolve };

  Kind kind = Kind::restore;
  double sigma_xy_px = 0.8;  ///< of the Gaussian blur that deconvolution undoes
  double sigma_z_frames = 0;
};

struct TreatedStack {
  Volume<float> frames;
  std::string warning;  ///< for the user
};

/// Restoration takes the odd and even frames as its halves.
TreatedStack treat_stack(const Volume<float>& stack, const StackTreatment& treatment,
                         const ProgressCallback& progress = {});

}  // namespace beadtrack
