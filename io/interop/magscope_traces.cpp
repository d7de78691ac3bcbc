#include <algorithm>
#include <functional>

#include "core/statistics.h"
#include "io/files/hdf5_object.h"
#include "io/interop/foreign_traces.h"
#include "io/paths.h"
#include "io/text/text_table.h"
#include "io/traces/spooled_traces.h"

namespace beadtrack {
namespace {

constexpr std::string_view magscope_text_name = "Bead Positions";
constexpr hsize_t magscope_block_records = 1U << 17U;
static_assert(magscope_block_records >= max_beads);

struct MagScopeFrame {
  std::uint64_t epoch_ns = 0;
  std::span<const std::int32_t> beads;
  std::span<const double> positions_nm;  ///< x, y and z of each
};
using MagScopeVisit = std::function<void(const MagScopeFrame&)>;

void visit_magscope_hdf5(const std::filesystem::path& path, const MagScopeVisit& visit) {
  const hdf5::Object root = hdf5::Object::open_file(path);
  const hdf5::Object group = root.get_child("tracking");
  if (const int version = group.get_number<int>("schema_version"); version != 1) {
    throw Error("{}: MagScope's schema version {} is not known; 1 is", path.string(), version);
  }
  const hdf5::Object ids = group.get_child("bead_ids");
  const hdf5::Object positions = group.get_child("positions_nm");
  const hdf5::Shape frames = group.get_child("frame_timestamps_ns").get_shape();
  const hdf5::Shape records = ids.get_shape();
  // Even compressed, a frame takes a byte and a position a hundredth of one.
  const std::uint64_t bytes = std::filesystem::file_size(path);
  if (frames.size() != 1 || frames[0] > bytes || records.size() != 1 || records[0] / 100 > bytes ||
      positions.get_shape() != hdf5::Shape{records[0], 3}) {
    throw Error("{}: the file is damaged: its datasets have impossible shapes", path.string());
  }
  const auto times_ns = group.read<std::uint64_t>("frame_timestamps_ns", frames);
  const auto offsets = group.read<std::uint64_t>("frame_offsets", {frames[0] + 1});

  std::vector<std::int32_t> block_ids;
  std::vector<double> block_nm;
  hsize_t block_start = 0;
  for (std::size_t frame = 0; frame < times_ns.size(); ++frame) {
    const hsize_t start = offsets[frame];
    const hsize_t end = offsets[frame + 1];
    if (end < start || end > records[0] || end - start > max_beads) {
      throw Error("{}: the file is damaged: frame_offsets is impossible at frame {}", path.string(), frame);
    }
    if (end > block_start + block_ids.size()) {
      block_start = start;
      block_ids.resize(std::min(magscope_block_records, records[0] - start));
      block_nm.resize(3 * block_ids.size());
      ids.read_block({start}, {block_ids.size()}, block_ids.data());
      positions.read_block({start, 0}, {block_ids.size(), 3}, block_nm.data());
    }
    visit({times_ns[frame], std::span(block_ids).subspan(start - block_start, end - start),
           std::span(block_nm).subspan(3 * (start - block_start), 3 * (end - start))});
  }
}

/// Each row has the time in seconds since 1970, x, y, z, the bead, and its region's corner.
void visit_magscope_text(const std::filesystem::path& path, const MagScopeVisit& visit) {
  TableRows rows(path);
  if (rows.get_columns() != 7) {
    throw Error("{}: it has {} columns, where MagScope's bead positions have 7", path.string(), rows.get_columns());
  }
  std::uint64_t frame_ns = 0;
  std::vector<std::int32_t> beads;
  std::vector<double> positions_nm;
  while (rows.read_next()) {
    const double time_s = rows.get_number(0);
    if (time_s < 0 || time_s > 1e10) {
      rows.fail(fmt::format("{} is not a time in seconds since 1970", time_s));
    }
    // A double holds such a time to a quarter of a microsecond.
    const auto time_ns = static_cast<std::uint64_t>(std::llround(time_s * 1e6)) * 1000;
    const auto bead = static_cast<std::int32_t>(rows.get_index(4, max_bead_id));
    if (!beads.empty() && (time_ns != frame_ns || bead == beads.front())) {
      visit({frame_ns, beads, positions_nm});
      beads.clear();
      positions_nm.clear();
    }
    frame_ns = time_ns;
    beads.push_back(bead);
    positions_nm.insert(positions_nm.end(),
                        {rows.get_measurement(1), rows.get_measurement(2), rows.get_measurement(3)});
  }
  rows.check_decimal_marks();
  if (!beads.empty()) {
    visit({frame_ns, beads, positions_nm});
  }
}

/// Skips the numbers of dropped frames. A time stamp that is only late is followed by an early one, so a gap must show
/// over two intervals as well.
std::vector<std::uint64_t> number_frames_by_time(std::span<const std::pair<std::uint64_t, std::uint64_t>> by_time) {
  std::vector<double> intervals_ns;
  for (std::size_t index = 1; index < by_time.size(); ++index) {
    intervals_ns.push_back(static_cast<double>(by_time[index].first - by_time[index - 1].first));
  }
  const double period_ns = compute_median(intervals_ns);
  std::vector<std::uint64_t> numbers(by_time.size());
  for (std::size_t index = 0; index < intervals_ns.size(); ++index) {
    const double before_ns = index > 0 ? intervals_ns[index - 1] : period_ns;
    const double after_ns = index + 1 < intervals_ns.size() ? intervals_ns[index + 1] : period_ns;
    const double periods = (intervals_ns[index] + std::min({before_ns, after_ns, period_ns})) / period_ns - 1;
    numbers[index + 1] = numbers[index] + (period_ns > 0 ? std::llround(std::clamp(periods, 1.0, 1e12)) : 1);
  }
  return numbers;
}

std::vector<std::filesystem::path> list_magscope_files(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) {
    return {path};
  }
  const std::vector<std::filesystem::path> files = list_files(path, "Tracking Data*.h5");
  return files.empty() ? list_files(path, std::string(magscope_text_name) + "*.txt") : files;
}

}  // namespace

bool is_magscope_traces(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) {
    return !list_magscope_files(path).empty();
  }
  return is_hdf5_file(path) ? hdf5::Object::open_file(path).has_child("tracking")
                            : path.filename().string().starts_with(magscope_text_name) && !has_trace_header(path);
}

std::unique_ptr<TraceFile> open_magscope_traces(const std::filesystem::path& path) {
  auto traces = std::make_unique<SpooledTraces>(path);
  TraceContents& contents = traces->get_contents();
  contents.files = list_magscope_files(path);
  const auto visit_all = [&](const MagScopeVisit& visit) {
    for (const std::filesystem::path& file : contents.files) {
      (is_hdf5_file(file) ? visit_magscope_hdf5 : visit_magscope_text)(file, visit);
    }
  };

  // The frames have no numbers, and may be stored out of order.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> by_time;
  bool has_z = false;
  visit_all([&](const MagScopeFrame& frame) {
    by_time.emplace_back(frame.epoch_ns, by_time.size());
    for (std::size_t z = 2; z < frame.positions_nm.size() && !has_z; z += 3) {
      has_z = std::isfinite(frame.positions_nm[z]);
    }
  });
  std::ranges::sort(by_time);

  const std::vector<std::uint64_t> numbers = number_frames_by_time(by_time);

  std::uint64_t stored = 0;
  visit_all([&](const MagScopeFrame& frame) {
    const std::uint64_t rank = std::ranges::lower_bound(by_time, std::pair(frame.epoch_ns, stored++)) - by_time.begin();
    if (rank >= by_time.size()) {
      throw Error("{}: it grew while it was being read", path.string());
    }
    const FrameInfo info{numbers[rank], static_cast<double>(frame.epoch_ns - by_time.front().first) / 1e9,
                         FrameStatus::tracked};
    traces->add_frame(info);
    for (std::size_t i = 0; i < frame.beads.size(); ++i) {
      if (frame.beads[i] < 0 || frame.beads[i] > max_bead_id) {
        throw Error("{}: the bead id {} is not from 0 to {}", path.string(), frame.beads[i], max_bead_id);
      }
      Result result = make_unmeasured_result(info, frame.beads[i], Status::ok);
      result.x_px = frame.positions_nm[3 * i] / nominal_pixel.x_nm;
      result.y_px = frame.positions_nm[3 * i + 1] / nominal_pixel.y_nm;
      result.z_um = frame.positions_nm[3 * i + 2] / 1000;
      result.status = get_status_of_position(result);
      if (result.status == Status::ok && has_z && !std::isfinite(result.z_um)) {
        result.status = Status::out_of_range;
      }
      traces->add_result(result);
    }
  });
  traces->finish();
  contents.description.backend = "MagScope";
  contents.units.nominal_pixels = true;
  contents.description.pixel = nominal_pixel;
  contents.warnings.push_back(fmt::format("times count from the first frame, {}.{:06} s after the start of 1970 (UTC)",
                                          by_time.front().first / 1'000'000'000,
                                          by_time.front().first / 1000 % 1'000'000));
  return traces;
}

}  // namespace beadtrack
