#include "bindings/python/stages_module.h"

#include "stages/align/frame_stages.h"

NB_MODULE(_stages, module) {  // NOLINT
  using namespace beadtrack;
  using namespace beadtrack::python;
  nb::module_::import_("beadtrack._core");  // for its types and its errors

  nb::class_<ComputeSettings> settings(module, "ComputeSettings");
  settings.def(nb::init<>()).def_rw("device", &ComputeSettings::device).def_rw("threads", &ComputeSettings::threads);
  def_choice(settings, "backend", &ComputeSettings::backend, backend_names);
  nb::class_<SharedCompute>(module, "Compute")
      .def(nb::init<const ComputeSettings&>(), "settings"_a)
      .def_prop_ro("description", [](const SharedCompute& self) { return self.compute.description(); });

  module.def(
      "make_frame_stages",
      [](bool repair_pixels, bool align_frames, int roi_px, int threads) {
        TrackerSettings tracker;
        tracker.roi_px = roi_px;
        tracker.threads = threads;
        validate(tracker);
        return make_frame_stages({repair_pixels, align_frames}, {}, tracker);
      },
      "repair_pixels"_a, "align_frames"_a, "roi_px"_a, "threads"_a);
  bind_alignment(module);
  bind_volumes(module);
}
