#include "io/trace_source.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "io/journal.h"
#include "io/traces/trace_readers.h"

namespace beadtrack {

TraceFile::TraceFile(std::filesystem::path path) : path_(std::move(path)) {
  contents_.description.source = path_.string();
  contents_.files = {path_};
}

std::vector<FrameRecord> TraceFile::read(std::uint64_t first, std::size_t count, std::span<const int> columns) {
  const std::vector<Bead>& beads = contents_.description.beads;
  std::vector<int> all(columns.empty() ? beads.size() : 0);
  std::iota(all.begin(), all.end(), 0);
  columns = columns.empty() ? all : columns;
  for (const int column : columns) {
    if (column < 0 || column >= std::ssize(beads)) {
      throw Error("{}: there is no column {} among its {} beads", path_.string(), column, beads.size());
    }
  }
  const FrameRecord blank{{.status = FrameStatus::tracked},
                          std::vector(columns.size(), make_unmeasured_result({}, 0, Status::not_tracked))};
  std::vector frames(std::min<std::uint64_t>(count, contents_.frames - std::min(first, contents_.frames)), blank);
  if (!frames.empty()) {
    fill(first, columns, frames);
  }
  const FrameInfo* before = nullptr;
  for (FrameRecord& frame : frames) {
    if (before != nullptr && frame.info.number <= before->number) {
      throw Error("{}: the file is damaged: frame {} comes after frame {}", path_.string(), frame.info.number,
                  before->number);
    }
    before = &frame.info;
    bool missing = false;
    bool arrived = false;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      Result& result = frame.results[i];
      result.frame = frame.info.number;
      result.time_s = frame.info.time_s;
      result.bead = beads[columns[i]].id;
      missing = missing || result.status == Status::frame_missing;
      arrived = arrived || (result.status != Status::frame_missing && result.status != Status::not_tracked);
    }
    if (missing && !arrived && frame.info.status == FrameStatus::tracked) {
      frame.info.status = FrameStatus::dropped;
    }
  }
  return frames;
}

std::uint64_t find_row_of_frame(TraceSource& traces, std::uint64_t number) {
  const auto number_at = [&](std::uint64_t row) { return traces.read(row, 1, std::array{0}).front().info.number; };
  const std::uint64_t frames = traces.get_contents().frames;
  if (frames == 0) {
    return 0;
  }
  // The numbers rise, so it lies no further on than it would without gaps.
  std::uint64_t high = std::min(number - std::min(number, number_at(0)), frames);
  std::uint64_t low = high > 0 && number_at(high - 1) < number ? high : 0;
  while (low < high) {
    const std::uint64_t middle = std::midpoint(low, high);
    if (number_at(middle) < number) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::unique_ptr<TraceSource> open_traces(const std::filesystem::path& path) {
  if (is_journal(path) || is_hdf5_file(path)) {
    return open_hdf5_traces(path);
  }
  std::unique_ptr<TraceFile> traces = open_csv_traces(path);
  if (const TraceUnits& units = traces->get_contents().units; !units.are_all_known() || units.nominal_pixels) {
    throw Error("{}: its columns are not x_px, y_px, z_um and time_s; `beadtrack convert` makes them so",
                path.string());
  }
  return traces;
}

}  // namespace beadtrack
