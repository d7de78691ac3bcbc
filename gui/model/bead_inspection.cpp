#include "gui/model/bead_inspection.h"

#include "core/math/rings.h"
#include "core/packed_tables.h"
#include "core/region_job.h"
#include "cputrack/region_kernel.h"
#include "cputrack/serial_group.h"

namespace beadtrack {
namespace {

constexpr int image_planes = 160;
constexpr int image_samples_per_px = 4;

/// The tracker's image model for one table.
class TableModel {
 public:
  TableModel(const BeadTable& table, int roi_px) : packed_(LookupTables{roi_px, 1, {table}, {}}), workspace_(roi_px) {
    setup_.settings.roi_px = roi_px;
    install(setup_);
  }

  void install(KernelSetup& setup) const {
    setup.tables = packed_.get_headers().data();
    setup.table_data = packed_.data().data();
  }

  /// `z` counts the table's intervals. The rings hold until the next call.
  Rings<float> get_rings_at(float z) { return load_rings_from_table(context_, z); }

  /// NaN beyond the table's radius.
  [[nodiscard]] float get_value(const Rings<float>& rings, const Parameters<float>& parameters, int x, int y) const {
    const auto pixel = get_model_at(context_, rings, parameters, x, y);
    return pixel.weight > 0 ? pixel.value : NAN;
  }

 private:
  PackedTables packed_;
  OwnedWorkspace<float> workspace_;
  ScalarGroup<float> group_;
  KernelSetup setup_;
  RegionJob job_{};
  Context<ScalarGroup<float>> context_{group_, workspace_.get(), setup_, job_, packed_.get_headers().data()};
};

void add_profiles(BeadInspection& bead, PointPx centre) {
  struct Ring {
    double count = 0;
    double radius_px = 0;
    double measured = 0;
    double model = 0;
  };
  std::vector<Ring> rings(static_cast<std::size_t>(bead.roi_px / 2.0 / default_radial_step_px));
  double squares = 0;
  double count = 0;
  for (int i = 0; i < bead.roi_px * bead.roi_px; ++i) {
    const int row = i / bead.roi_px;
    const double radius_px = std::hypot(i % bead.roi_px - centre.x, row - centre.y);
    const auto ring = static_cast<std::size_t>(radius_px / default_radial_step_px);
    const double model = bead.model.empty() ? 0 : bead.model[i];
    if (ring < rings.size() && std::isfinite(bead.pixels[i] + model)) {
      Ring& sums = rings[ring];
      sums = {sums.count + 1, sums.radius_px + radius_px, sums.measured + bead.pixels[i], sums.model + model};
      squares += square(bead.pixels[i] - model);
      ++count;
    }
  }
  std::erase_if(rings, [](const Ring& ring) { return ring.count == 0; });
  for (const Ring& ring : rings) {
    bead.radius_px.push_back(ring.radius_px / ring.count);
    bead.measured_profile.push_back(ring.measured / ring.count);
    if (!bead.model.empty()) {
      bead.model_profile.push_back(ring.model / ring.count);
    }
  }
  bead.residual_rms = bead.model.empty() ? not_measured : std::sqrt(squares / count);
}

}  // namespace

const BeadTable* get_table_for(const LookupTables* tables, std::int32_t bead) {
  if (tables == nullptr) {
    return nullptr;
  }
  const auto usable_table = [&](std::int32_t id) {
    const auto found =
        std::ranges::find_if(tables->beads, [&](const BeadTable& t) { return t.bead.id == id && t.is_usable(); });
    return found != tables->beads.end() ? &*found : nullptr;
  };
  const BeadTable* own = usable_table(bead);
  return own == nullptr && tables->lender ? usable_table(*tables->lender) : own;
}

BeadInspection inspect_bead(const ImageView& frame, const Bead& bead, const BeadSetup& setup,
                            const MethodSettings& settings) {
  const int roi_px = settings.roi_px;
  KernelSetup kernel_setup{.settings = settings};
  if (const PixelCalibration* calibration = setup.calibration.calibration.get()) {
    kernel_setup.gain = calibration->get_gain();
    kernel_setup.offset = calibration->get_offset();
    kernel_setup.calibration_width = calibration->get_width();
  }
  std::vector<float> weights;
  if (!setup.radial_weights.empty()) {
    weights = resample_radial_weights(setup.radial_weights, roi_px);
    kernel_setup.radial_weights = weights.data();
  }
  RegionJob job =
      make_region_job(frame, 0, 0, get_region_start(bead.x_px, roi_px), get_region_start(bead.y_px, roi_px), roi_px);
  std::optional<TableModel> model;
  if (const BeadTable* table = get_table_for(setup.tables.get(), bead.id)) {
    model.emplace(*table, roi_px).install(kernel_setup);
    job.table = 0;
    job.borrowed_table = table->bead.id != bead.id;
  }

  BeadInspection inspection{bead.id, roi_px, std::vector<float>(square(roi_px), NAN)};
  FitDetail fit{};
  fit.pixels = inspection.pixels.data();
  const Measurement measurement = get_simd_kernels().front().make(roi_px)->measure(kernel_setup, job, &fit);
  const bool detected = std::isfinite(measurement.residual);
  if (model && detected && measurement.status != Status::out_of_range) {
    const Rings<float> rings = model->get_rings_at(fit.parameters[at_z]);
    for (int i = 0; i < square(roi_px); ++i) {
      inspection.model.push_back(model->get_value(rings, fit.parameters, i % roi_px, i / roi_px));
    }
  }
  const double middle_px = (roi_px - 1) / 2.0;
  add_profiles(inspection,
               detected ? PointPx{fit.parameters[at_x], fit.parameters[at_y]} : PointPx{middle_px, middle_px});
  return inspection;
}

TableImage get_image_of(const BeadTable& table, int roi_px) {
  TableModel model(table, roi_px);
  TableImage image{roi_px * image_samples_per_px / 2 + 1, image_planes};
  Parameters<float> parameters{};
  parameters[contrast] = 1;
  for (int plane = 0; plane < image.planes; ++plane) {
    Rings<float> rings = model.get_rings_at(static_cast<float>(table.get_z_intervals() * plane) / (image_planes - 1));
    rings.shape.terms = {};
    for (int radius = 0; radius < image.radii; ++radius) {
      parameters[at_x] = -static_cast<float>(radius) / image_samples_per_px;
      image.values.push_back(model.get_value(rings, parameters, 0, 0));
    }
  }
  return image;
}

}  // namespace beadtrack
