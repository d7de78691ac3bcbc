// Reading and merging traces, and how results lie in memory.

#include <cstddef>

#include "bindings/python/core_module.h"
#include "engine/merge.h"
#include "io/trace_import.h"

namespace beadtrack::python {
namespace {

/// The size of a struct, and each field's name, numpy type and offset.
using Layout = std::pair<std::size_t, std::vector<std::tuple<std::string_view, std::string_view, std::size_t>>>;

Layout get_result_layout() {
  return {sizeof(Result),
          {{"frame", "u8", offsetof(Result, frame)},
           {"time_s", "f8", offsetof(Result, time_s)},
           {"x_px", "f8", offsetof(Result, x_px)},
           {"y_px", "f8", offsetof(Result, y_px)},
           {"z_um", "f8", offsetof(Result, z_um)},
           {"sigma_x_px", "f4", offsetof(Result, sigma_x_px)},
           {"sigma_y_px", "f4", offsetof(Result, sigma_y_px)},
           {"sigma_z_um", "f4", offsetof(Result, sigma_z_um)},
           {"residual", "f4", offsetof(Result, residual)},
           {"bead", "i4", offsetof(Result, bead)},
           {"status", "u1", offsetof(Result, status)}}};
}
// Traces.xyz is a view of the three.
static_assert(offsetof(Result, y_px) == offsetof(Result, x_px) + sizeof(double) &&
              offsetof(Result, z_um) == offsetof(Result, y_px) + sizeof(double));

Layout get_frame_info_layout() {
  return {sizeof(FrameInfo),
          {{"frame", "u8", offsetof(FrameInfo, number)},
           {"time_s", "f8", offsetof(FrameInfo, time_s)},
           {"frame_status", "u1", offsetof(FrameInfo, status)},
           {"focus_um", "f8", offsetof(FrameInfo, focus_um)},
           {"magnet_height_mm", "f8", offsetof(FrameInfo, magnet_height_mm)},
           {"magnet_turns", "f8", offsetof(FrameInfo, magnet_turns)},
           {"drift_x_px", "f8", offsetof(FrameInfo, drift.x_px)},
           {"drift_y_px", "f8", offsetof(FrameInfo, drift.y_px)},
           {"drift_z_um", "f8", offsetof(FrameInfo, drift.z_um)},
           {"shift_x_px", "f8", offsetof(FrameInfo, shift.x_px)},
           {"shift_y_px", "f8", offsetof(FrameInfo, shift.y_px)}}};
}

/// The second array is empty unless the file says more of its frames than their numbers and times.
std::pair<Bytes, Bytes> read_rows(TraceSource& source, std::uint64_t first, std::uint64_t count,
                                  const std::vector<int>& columns) {
  constexpr std::size_t results_at_once = 100'000;
  const TraceContents& contents = source.get_contents();
  const bool with_infos = contents.live || contents.description.stages.align_frames;
  std::vector<Result> results;
  std::vector<FrameInfo> infos;
  {
    const nb::gil_scoped_release released;
    const PythonProgress none;
    ProgressMonitor watch(none);
    const std::size_t beads = columns.empty() ? contents.description.beads.size() : columns.size();
    const std::uint64_t rows_at_once = results_at_once / std::max<std::size_t>(beads, 1) + 1;
    results.reserve(count * beads);
    for (std::uint64_t done = 0; done < count; done += rows_at_once) {
      for (const FrameRecord& record : source.read(first + done, std::min(rows_at_once, count - done), columns)) {
        results.insert(results.end(), record.results.begin(), record.results.end());
        if (with_infos) {
          infos.push_back(record.info);
        }
      }
      watch.update(done, count);
    }
  }
  return {to_bytes(std::move(results)), to_bytes(std::move(infos))};
}

/// Frame, kind and text. A user typed the text, in any encoding.
std::vector<std::tuple<std::uint64_t, int, nb::bytes>> get_marks(const TraceSource& source) {
  std::vector<std::tuple<std::uint64_t, int, nb::bytes>> rows;
  for (const Mark& mark : source.get_contents().marks) {
    rows.emplace_back(mark.frame, static_cast<int>(mark.kind), nb::bytes(mark.text.data(), mark.text.size()));
  }
  return rows;
}

using PixelPair = std::optional<std::pair<double, double>>;
PixelPair to_pixel_pair(const std::optional<PixelSize>& pixel) {
  return pixel ? PixelPair({pixel->x_nm, pixel->y_nm}) : std::nullopt;
}

void bind_trace_import(nb::module_& module) {
  nb::class_<TraceImport> settings(module, "TraceImport");
  settings.def(nb::init<>())
      .def_rw("fps", &TraceImport::fps)
      .def_prop_rw(
          "nm_per_px", [](const TraceImport& self) { return to_pixel_pair(self.nm_per_px); },
          [](TraceImport& self, std::pair<double, double> size) {
            self.nm_per_px = PixelSize{size.first, size.second};
          })
      .def_rw("columns", &TraceImport::columns)
      .def_rw("settings", &TraceImport::settings);
  def_choice(settings, "xy_unit", &TraceImport::xy_unit, length_unit_names);
  def_choice(settings, "z_unit", &TraceImport::z_unit, length_unit_names);
  def_choice(settings, "time_unit", &TraceImport::time_unit, time_unit_names);
  def_choice(settings, "layout", &TraceImport::layout, qtrk_layout_names);
}

auto merge_parts(const std::vector<std::filesystem::path>& parts, const std::filesystem::path& path, bool overwrite,
                 bool partial, bool drop_disputed, const PythonProgress& progress) {
  ProgressMonitor watch(progress);
  const MergeSummary summary =
      merge_traces(parts, create_output(path, overwrite),
                   {.partial = partial,
                    .drop_disputed = drop_disputed,
                    .command = "beadtrack.merge",
                    .progress = [&](std::uint64_t done, std::uint64_t total) { watch.update(done, total); }});
  return std::tuple(summary.first, summary.end, summary.inexact_regions, summary.dropped_beads);
}

}  // namespace

void bind_traces(nb::module_& module) {
  module.def("result_layout", get_result_layout);
  module.def("frame_info_layout", get_frame_info_layout);
  module.def("status_names", [] { return status_names; });

  bind_trace_import(module);
  nb::class_<TraceSource>(module, "TraceSource")
      .def_prop_ro("rows", [](const TraceSource& self) { return self.get_contents().frames; })
      .def_prop_ro("beads", [](const TraceSource& self) { return to_rows(self.get_contents().description.beads); })
      .def_prop_ro("nm_per_px",
                   [](const TraceSource& self) { return to_pixel_pair(self.get_contents().description.pixel); })
      .def_prop_ro("marks", get_marks)
      .def("read", read_rows, "first"_a, "count"_a, "columns"_a);
  module.def(
      "open_traces",
      [](const std::filesystem::path& path, const TraceImport& settings) {
        auto source = open_any_traces(path, settings);
        std::ranges::for_each(source->get_contents().warnings, warn);
        return source;
      },
      "path"_a, "settings"_a, WithoutGil());
  module.def("merge", merge_parts, "parts"_a, "path"_a, "overwrite"_a, "partial"_a, "drop_disputed"_a,
             "progress"_a.none(), WithoutGil());
}

}  // namespace beadtrack::python
