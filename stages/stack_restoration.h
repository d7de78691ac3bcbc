#pragma once

#include "core/progress.h"
#include "stages/restore.h"

namespace beadtrack {

/// The stages that suit a focus stack.
RestoreSettings get_default_stack_settings();

struct RestoredStack {
  Volume<float> frames;  ///< one for each of the stack's, in its grey levels, so the stack's z list still applies
  RestoreReport report;
};

/// Restores a focus stack on the host, of at least two frames, whose even and odd frames are the halves. The rings are
/// taken as a signed signal on the stack's mean level. With a known PSF, call `deconvolve` on the stack instead.
RestoredStack restore_stack(Compute& compute, const VolumeView<float>& stack,
                            const RestoreSettings& settings = get_default_stack_settings(),
                            const ProgressCallback& progress = {});

}  // namespace beadtrack
