#pragma once

#include "analysis/figure.h"
#include "analysis/force.h"

namespace beadtrack {

/// Against the magnet's height, or without one against the step. One bead's by each method, and the uncorrected one.
Figure make_force_figure(const Forces& forces, const BeadForces& bead);
/// Against the extension, with the chain.
Figure make_extension_figure(const Forces& forces, const BeadForces& bead);
/// These two show the measurement and the fit of up to eight steps, spread over all that have a fit.
Figure make_spectrum_figure(const Forces& forces, const BeadForces& bead);
Figure make_allan_figure(const Forces& forces, const BeadForces& bead);

/// Every bead's force and their median, against the magnet's height.
Figure make_all_forces_figure(const Forces& forces);
Figure make_all_extensions_figure(const Forces& forces);

/// all_beads.svg, and bead_ID.svg for each bead that has a force. The directory is made if need be.
void write_force_plots(const Forces& forces, const std::filesystem::path& directory, IfExists if_exists);

}  // namespace beadtrack
