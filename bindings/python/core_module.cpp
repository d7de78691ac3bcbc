#include "bindings/python/core_module.h"

namespace beadtrack::python {

std::vector<BeadRow> to_rows(std::span<const Bead> beads) {
  std::vector<BeadRow> rows;
  for (const Bead& bead : beads) {
    rows.emplace_back(bead.id, bead.x_px, bead.y_px);
  }
  return rows;
}

std::vector<Bead> to_beads(const std::vector<BeadRow>& rows) {
  if (rows.empty()) {
    throw Error("there are no beads");
  }
  std::vector<Bead> beads;
  LookupTables unbuilt{64, 1, {}, {}};
  for (const auto& [id, x_px, y_px] : rows) {
    BeadTable& table = unbuilt.beads.emplace_back();
    table.bead = beads.emplace_back(Bead{id, x_px, y_px});
    table.failure = "not built";
  }
  validate(unbuilt);
  return beads;
}

namespace {

/// A message may quote a file's name or contents, which need not be UTF-8.
void translate_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const std::string_view text = error.what();
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
    PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
  }
}

}  // namespace
}  // namespace beadtrack::python

NB_MODULE(_core, module) {  // NOLINT
  using namespace beadtrack::python;
  // Daemon threads, such as Dask's, may still hold objects at exit.
  nb::set_leak_warnings(false);
  const nb::handle error = nb::object(nb::module_::import_("beadtrack._support").attr("Error")).release();
  nb::register_exception_translator(translate_error, error.ptr());
  module.def("version", [] { return BEADTRACK_VERSION; });
  bind_frames(module);
  bind_tables(module);
  bind_tracking(module);
  bind_traces(module);
}
