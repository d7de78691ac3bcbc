#include "core/queue/frame_work.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/error.h"
#include "core/region_job.h"

namespace beadtrack {
namespace {

constexpr int max_region_offset_px = 1'000'000;
/// A thread copies about this much at a time.
constexpr std::size_t piece_bytes = std::size_t{64} * 1024;
constexpr std::size_t cache_line_bytes = 64;

std::size_t get_row_bytes(const RegionJob& job) { return std::size_t{job.columns} * get_bytes_per_pixel(job.type); }

void reserve_copy(FrameWork& work, std::size_t bytes, Backend& backend) {
  if (work.copy_bytes < bytes) {
    // With spare capacity, because pinned memory is slow to allocate.
    const std::size_t capacity = work.copy_bytes == 0 ? bytes : bytes + bytes / 4;
    work.copy = backend.allocate(capacity);
    work.copy_bytes = capacity;
  }
}

/// The processor does not foresee reads of short rows that lie far apart.
void prefetch([[maybe_unused]] const std::byte* row, [[maybe_unused]] std::size_t bytes) {
#ifdef __GNUC__
  for (std::size_t offset = 0; offset < bytes; offset += cache_line_bytes) {
    __builtin_prefetch(row + offset, 0, 2);
  }
  __builtin_prefetch(row + bytes - 1, 0, 2);
#endif
}

/// Moves each job's pixels to a slot of its own.
void pack(std::span<RegionJob> jobs, std::byte* slots, std::size_t slot_bytes) {
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    RegionJob& job = jobs[i];
    const RegionJob next = i + 1 < jobs.size() ? jobs[i + 1] : RegionJob{};
    std::byte* slot = slots + i * slot_bytes;
    const std::size_t bytes = get_row_bytes(job);
    for (std::size_t y = 0; y < job.rows; ++y) {
      if (y < next.rows) {
        prefetch(next.pixels + y * next.pitch_bytes, get_row_bytes(next));
      }
      std::memcpy(slot + y * bytes, job.pixels + y * job.pitch_bytes, bytes);
    }
    job.pixels = slot;
    job.pitch_bytes = static_cast<std::uint32_t>(bytes);
  }
}

/// Calls `copy(first, count)` for pieces of `items`, which are `item_bytes` each.
template <class Copy>
void copy_in_pieces(ThreadPool& pool, std::size_t items, std::size_t item_bytes, const Copy& copy) {
  const std::size_t step = piece_bytes / item_bytes + 1;
  const auto copy_piece = [&](std::size_t piece) { copy(piece * step, std::min(step, items - piece * step)); };
  // Fewer pieces than this are copied before a worker wakes.
  constexpr std::size_t min_parallel_pieces = 8;
  if (const std::size_t pieces = (items + step - 1) / step; pieces >= min_parallel_pieces) {
    pool.run(pieces, std::cref(copy_piece));
  } else {
    copy(0, items);
  }
}

void copy_whole_frame(FrameWork& work, Backend& backend, ThreadPool& pool) {
  const ImageView& image = work.frame.image;
  reserve_copy(work, image.bytes(), backend);
  copy_in_pieces(pool, image.height, image.row_bytes(), [&](std::size_t first, std::size_t count) {
    copy_pixels(image.crop(0, static_cast<int>(first), image.width, static_cast<int>(count)),
                work.copy.get() + first * image.row_bytes());
  });
  const ImageView copy(image, work.copy.get());
  for (RegionJob& job : work.jobs) {
    if (job.columns > 0) {
      job.pixels = copy.address(job.left - work.frame.left, job.top - work.frame.top);
      job.pitch_bytes = static_cast<std::uint32_t>(copy.pitch_bytes);
    }
  }
}

void validate_pixels(const Frame& frame, const PixelCalibration* calibration) {
  const ImageView& image = frame.image;
  validate(image);
  if (image.pitch_bytes > std::numeric_limits<std::int32_t>::max()) {
    throw Error("frame {} has a row pitch of {} bytes; the limit is 2 GB", frame.number, image.pitch_bytes);
  }
  if (frame.left < 0 || frame.top < 0 || frame.left > max_frame_side_px - image.width ||
      frame.top > max_frame_side_px - image.height) {
    throw Error("frame {} has its corner at ({}, {}); all its pixels must lie from 0 to {}", frame.number, frame.left,
                frame.top, max_frame_side_px - 1);
  }
  if (frame.device >= 0 && !frame.owner) {
    throw Error("frame {} is in GPU memory, so it needs an owner", frame.number);
  }
  if (calibration != nullptr &&
      (frame.left + image.width > calibration->get_width() || frame.top + image.height > calibration->get_height())) {
    throw Error("the pixel calibration of {} x {} px does not cover frame {}, which reaches to {} x {} px",
                calibration->get_width(), calibration->get_height(), frame.number, frame.left + image.width,
                frame.top + image.height);
  }
}

}  // namespace

void validate(const Frame& frame, std::span<const Region> regions, const Snapshot& snapshot) {
  if (frame.image.data != nullptr) {
    validate_pixels(frame, snapshot.calibration.get());
  }
  for (const Region& region : regions) {
    if (std::min(region.left, region.top) < -max_region_offset_px ||
        std::max(region.left, region.top) > max_region_offset_px) {
      throw Error("the region of bead {} at ({}, {}) is nowhere near frame {}", region.bead, region.left, region.top,
                  frame.number);
    }
  }
}

void make_jobs(FrameWork& work, int roi_px) {
  const Frame& frame = work.frame;
  const PackedTables* tables = work.snapshot->tables.get();
  work.jobs.resize(work.regions.size());
  for (std::size_t i = 0; i < work.jobs.size(); ++i) {
    const Region& region = work.regions[i];
    RegionJob& job = work.jobs[i];
    job = make_region_job(frame.image, frame.left, frame.top, region.left, region.top, roi_px);
    if (tables != nullptr) {
      const PackedTables::Choice choice = tables->select(region.bead);
      job.table = choice.index;
      job.borrowed_table = choice.borrowed;
    }
  }
  work.joint_fit.start(tables, roi_px, work.regions, work.jobs);
}

void copy_regions(FrameWork& work, Backend& backend, ThreadPool& pool) {
  std::size_t slot_bytes = 1;
  for (const RegionJob& job : work.jobs) {
    slot_bytes = std::max(slot_bytes, get_row_bytes(job) * job.rows);
  }
  slot_bytes = round_up(static_cast<int>(slot_bytes), 16);
  if (slot_bytes * work.jobs.size() >= work.frame.image.bytes()) {
    copy_whole_frame(work, backend, pool);
  } else {
    reserve_copy(work, slot_bytes * work.jobs.size(), backend);
    copy_in_pieces(pool, work.jobs.size(), slot_bytes, [&](std::size_t first, std::size_t count) {
      pack({&work.jobs[first], count}, work.copy.get() + first * slot_bytes, slot_bytes);
    });
  }
  work.frame.owner.reset();
}

void write_results(const FrameWork& work, std::size_t first, std::span<Result> results) {
  const PackedTables* tables = work.snapshot->tables.get();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Measurement& measured = work.measurements[first + i];
    const Region& region = work.regions[first + i];
    const std::int32_t table = measured.status == Status::frame_missing ? -1 : work.jobs[first + i].table;
    constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
    const PackedTables::ZAxis axis =
        tables != nullptr && table >= 0 ? tables->get_z_axis(table) : PackedTables::ZAxis{unknown, unknown};
    const bool lacks_table = tables != nullptr && table < 0 && measured.status == Status::ok;
    results[i] = {.frame = work.frame.number,
                  .time_s = work.frame.time_s,
                  .x_px = region.left + double{measured.position[at_x]},
                  .y_px = region.top + double{measured.position[at_y]},
                  .z_um = axis.first_um + axis.step_um * measured.position[at_z],
                  .sigma_x_px = measured.sigma[at_x],
                  .sigma_y_px = measured.sigma[at_y],
                  .sigma_z_um = static_cast<float>(axis.step_um * measured.sigma[at_z]),
                  .residual = measured.residual,
                  .bead = region.bead,
                  .status = lacks_table ? Status::no_table : measured.status};
  }
}

}  // namespace beadtrack
