#pragma once

// The two ends of a frame's way through the queue: from regions to jobs, and from measurements to results.

#include "core/backend.h"
#include "core/thread_pool.h"

namespace beadtrack {

/// Throws unless the frame and its regions can be tracked with this snapshot.
void validate(const Frame& frame, std::span<const Region> regions, const Snapshot& snapshot);

/// Fills `work.jobs` from its frame, regions and snapshot.
void make_jobs(FrameWork& work, int roi_px);

/// Copies the pixels that the jobs read into memory from `backend`, and releases the caller's.
void copy_regions(FrameWork& work, Backend& backend, ThreadPool& pool);

/// The results of the regions from `first` on.
void write_results(const FrameWork& work, std::size_t first, std::span<Result> results);

}  // namespace beadtrack
