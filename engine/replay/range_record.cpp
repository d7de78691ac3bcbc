#include "engine/replay/range_record.h"

#include "core/error.h"
#include "io/files/hdf5_object.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

constexpr int range_format_version = 1;
constexpr const char* range_group = "range";
/// Bead, left, top and seen.
constexpr hsize_t followed_columns = 4;
constexpr hsize_t max_made_with_lines = 256;

void write_boundary(const hdf5::Object& range, const char* name, const BoundaryState& boundary) {
  hdf5::Object group = range.create_group(name);
  group.set_number("shift_x_px", boundary.shift.x_px);
  group.set_number("shift_y_px", boundary.shift.y_px);
  std::vector<std::int32_t> values;
  for (const auto& [region, detected] : boundary.beads) {
    values.insert(values.end(), {region.bead, region.left, region.top, detected ? 1 : 0});
  }
  if (!values.empty()) {
    group.write("regions", "", {boundary.beads.size(), followed_columns}, values);
  }
  group.close();
}

hsize_t to_rows(const hdf5::Object& group, const char* name, hsize_t limit) {
  const hdf5::Shape shape = group.get_child(name).get_shape();
  // Reading then refuses the shape.
  return shape.empty() ? 0 : std::min(shape.front(), limit);
}

BoundaryState read_boundary(const hdf5::Object& group) {
  BoundaryState boundary{.shift = {group.get_number<double>("shift_x_px"), group.get_number<double>("shift_y_px")}};
  if (group.has_child("regions")) {
    const auto values = group.read<std::int32_t>("regions", {to_rows(group, "regions", max_beads), followed_columns});
    for (std::size_t i = 0; i < values.size(); i += followed_columns) {
      boundary.beads.push_back({{values[i], values[i + 1], values[i + 2]}, values[i + 3] != 0});
    }
  }
  return boundary;
}

}  // namespace

void write_range_record(const hdf5::Object& root, const RangeRecord& record) {
  hdf5::Object group = root.create_group(range_group);
  group.set_number("format_version", range_format_version);
  group.set_number("first", record.first);
  group.set_number("end", record.end);
  group.set_number("recording_frames", record.recording_frames);
  group.write_texts("made_with", record.made_with);
  write_boundary(group, "entry", record.entry);
  write_boundary(group, "exit", record.exit);
  group.close();
}

RangeRecord read_range_record(const std::filesystem::path& path) {
  if (get_extension(path) == ".csv") {
    throw Error("{}: CSV does not record how traces were made, so it cannot be merged; track the parts to .h5",
                path.string());
  }
  const hdf5::Object root = hdf5::Object::open_file(path);
  if (!root.has_child(range_group)) {
    throw Error("{}: it holds no range of frames; only what `beadtrack track` wrote can be merged", path.string());
  }
  const hdf5::Object group = root.get_child(range_group);
  if (const int version = group.get_number<int>("format_version"); version > range_format_version) {
    throw Error("{}: its range has format version {}, but this beadtrack reads up to {}; use a newer beadtrack",
                path.string(), version, range_format_version);
  }
  RangeRecord record{.first = group.get_number<std::uint64_t>("first"),
                     .end = group.get_number<std::uint64_t>("end"),
                     .recording_frames = group.get_number<std::uint64_t>("recording_frames"),
                     .made_with = group.read_texts("made_with", to_rows(group, "made_with", max_made_with_lines)),
                     .entry = read_boundary(group.get_child("entry")),
                     .exit = read_boundary(group.get_child("exit"))};
  if (record.first >= record.end || record.end > record.recording_frames) {
    throw Error("{}: the file is damaged: its range is {}:{} of {} frames", path.string(), record.first, record.end,
                record.recording_frames);
  }
  return record;
}

}  // namespace beadtrack
