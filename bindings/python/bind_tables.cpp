// Lookup tables, and the lists that they are built from.

#include "bindings/python/core_module.h"
#include "engine/focus_stack.h"
#include "engine/table_import.h"
#include "io/journal/record_codec.h"
#include "io/lists.h"
#include "io/table_file.h"

namespace beadtrack::python {
namespace {

/// The bead, its usable range of z, its typical sigmas and held-out error, and why it has no table.
using TableRow = std::tuple<std::int32_t, double, double, double, double, double, double, double, std::string>;

std::vector<TableRow> describe_tables(const LookupTables& tables) {
  std::vector<TableRow> rows;
  for (const BeadTable& table : tables.beads) {
    const auto [low_um, high_um] =
        table.is_usable() ? table.get_usable_range_um() : std::array{not_measured, not_measured};
    const auto typical = [&](float IntervalCheck::* field) {
      return table.is_usable() ? table.compute_rms_check(field) : not_measured;
    };
    rows.emplace_back(table.bead.id, table.bead.x_px, table.bead.y_px, low_um, high_um,
                      typical(&IntervalCheck::sigma_xy_px), typical(&IntervalCheck::sigma_z_um),
                      typical(&IntervalCheck::held_out_error_um), table.failure);
  }
  return rows;
}

LookupTables build_tables(FrameSource& stack, std::uint64_t first, const std::vector<double>& z_um,
                          const std::vector<BeadRow>& beads, const BuildSettings& settings,
                          const PythonProgress& progress) {
  TableBuilder builder(to_beads(beads), settings);
  ProgressMonitor watch(progress);
  const std::uint64_t steps = z_um.size() + beads.size();
  add_stack(builder, stack, first, z_um, [&](std::uint64_t frames, auto) { watch.update(frames, steps); });
  LookupTables tables = builder.finish([&](std::uint64_t built, auto) { watch.update(z_um.size() + built, steps); });
  require_usable_table(tables);
  return tables;
}

nb::bytes encode_tables(const std::shared_ptr<const LookupTables>& tables) {
  std::vector<std::byte> bytes;
  encode(TablesRecord{tables}, bytes);
  return nb::bytes(bytes.data(), bytes.size());
}

LookupTables decode_tables(const nb::bytes& bytes) {
  const Record record =
      decode(Record(TablesRecord{}).index(), {static_cast<const std::byte*>(bytes.data()), bytes.size()});
  return *std::get<TablesRecord>(record).tables;
}

LookupTables import_tables(const std::filesystem::path& path, TableImport settings) {
  settings.progress = [](auto...) { check_signals(); };
  ImportedTables imported = open_any_tables(path, settings);
  std::ranges::for_each(imported.warnings, warn);
  return std::move(imported.tables);
}

void bind_lists(nb::module_& module) {
  module.def(
      "read_bead_list",
      [](const std::filesystem::path& path) {
        const BeadList list = read_bead_list(path);
        return std::pair(to_rows(list.beads), list.has_ids);
      },
      "path"_a, WithoutGil());
  module.def("read_z_list", read_z_list, "path"_a, WithoutGil());
  module.def("read_radial_weights", read_radial_weights, "path"_a, WithoutGil());

  nb::class_<FrameRange>(module, "FrameRange")
      .def(nb::init<std::uint64_t, std::optional<std::uint64_t>>(), "first"_a, "end"_a.none())
      .def_ro("first", &FrameRange::first)
      .def("count_in", &FrameRange::count_frames_in, "source"_a);
  module.def("listed_z_um", get_listed_z_um, "list_um"_a, "stack"_a, "frames"_a);
  module.def("recorded_z_um", get_recorded_z_um, "stack"_a, "frames"_a);
}

}  // namespace

void bind_tables(nb::module_& module) {
  bind_lists(module);
  nb::class_<LookupTables>(module, "LookupTables")
      .def_ro("roi_px", &LookupTables::roi_px)
      .def_ro("z_scale", &LookupTables::z_scale)
      .def("rows", describe_tables)
      .def("encode", encode_tables)
      .def(
          "save",
          [](const LookupTables& self, const std::filesystem::path& path, bool overwrite) {
            write_lookup_tables(create_output(path, overwrite), self);
          },
          "path"_a, "overwrite"_a, WithoutGil());
  module.def("decode_tables", decode_tables, "data"_a);

  nb::class_<TableImport>(module, "TableImport")
      .def(nb::init<>())
      .def_rw("settings", &TableImport::settings)
      .def_rw("beads", &TableImport::beads)
      .def_rw("roi", &TableImport::roi)
      .def_rw("z_step", &TableImport::z_step)
      .def_rw("z_start", &TableImport::z_start)
      .def_rw("z_scale", &TableImport::z_scale)
      .def_rw("min_radius", &TableImport::min_radius)
      .def_rw("max_radius", &TableImport::max_radius)
      .def_rw("oversample", &TableImport::oversample);
  module.def("read_tables", import_tables, "path"_a, "settings"_a, WithoutGil());

  nb::class_<BuildSettings>(module, "BuildSettings")
      .def(nb::init<>())
      .def_rw("roi_px", &BuildSettings::roi_px)
      .def_rw("z_scale", &BuildSettings::z_scale)
      .def_rw("saturation_level", &BuildSettings::saturation_level)
      .def_rw("threads", &BuildSettings::threads)
      .def_rw("nm_per_px", &BuildSettings::nm_per_px)
      .def_rw("calibration", &BuildSettings::calibration);
  module.def("build_tables", build_tables, "stack"_a, "first"_a, "z_um"_a, "beads"_a, "settings"_a, "progress"_a.none(),
             WithoutGil());
}

}  // namespace beadtrack::python
