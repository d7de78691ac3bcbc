#pragma once

#include "engine/find/ring_object.h"

namespace beadtrack {

/// The correlation of two objects' rings.
double compute_similarity(const RingObject& a, const RingObject& b);

/// Moves the dust on the optics out of `objects`, and returns it. Dust is blurred where beads have sharp rings, and
/// stays the same in `other_frames`. The others get the best roundness that any frame shows.
std::vector<RingObject> remove_dust(std::vector<RingObject>& objects, std::span<const Image> other_frames,
                                    bool is_focus_stack, int threads);

}  // namespace beadtrack
