#pragma once

#include "io/trace_source.h"

namespace beadtrack {

/// Where the beads with these ids are among the traces' beads, in rising order. Throws if one is not.
std::vector<int> get_columns_of(const TraceContents& contents, std::span<const std::int32_t> beads);

/// The same traces, with the references' ReferenceMean as each frame's drift. `traces` is returned as it is if there
/// are no references.
std::unique_ptr<TraceSource> with_references(std::unique_ptr<TraceSource> traces,
                                             std::span<const std::int32_t> references);

}  // namespace beadtrack
