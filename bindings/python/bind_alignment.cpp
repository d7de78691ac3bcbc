// Alignment, warping and pixel repair.

#include "bindings/python/stages_module.h"
#include "stages/align/pixel_repair.h"
#include "stages/align/warp.h"

namespace beadtrack::python {
namespace {

/// On the host or on a GPU.
using Stack = nb::ndarray<nb::ro, nb::ndim<3>>;
/// Image, reference, dx, dy, angle, mirrored, score and status.
using MatchRow = std::tuple<std::size_t, int, double, double, double, bool, double, std::string_view>;

template <class Array>
std::vector<ImageView> get_images(const Array& stack) {
  std::vector<ImageView> images;
  for (std::size_t i = 0; i < (stack.ndim() == 3 ? stack.shape(0) : 1); ++i) {
    images.push_back(get_image(stack, i));
  }
  return images;
}

void copy_image(const Image& image, const nb::ndarray<nb::c_contig, nb::device::cpu>& result, std::size_t index = 0) {
  const std::size_t bytes = image.format().bytes();
  if (result.nbytes() < (index + 1) * bytes) {
    throw Error("the result's array is too small");
  }
  copy_pixels(image.view(), static_cast<std::byte*>(result.data()) + index * bytes);
}

class SharedAligner {
 public:
  SharedAligner(const std::shared_ptr<SharedCompute>& shared, const Pixels& references, const AlignSettings& settings,
                const std::optional<Pixels>& mask)
      : shared_(shared),
        aligner_(get_images(references), settings, shared->settings, mask ? get_image(*mask) : ImageView()) {}

  /// A few batches at a time, so that Ctrl-C is seen.
  std::vector<MatchRow> align(const Stack& stack, const PythonProgress& progress) {
    require_reachable(shared_->compute, stack);
    const std::lock_guard lock(mutex_);
    const std::vector<ImageView> images = get_images(stack);
    const std::size_t at_once = 4 * aligner_.get_batch_images();
    ProgressMonitor watch(progress);
    std::vector<MatchRow> rows;
    for (std::size_t first = 0; first < images.size(); first += at_once) {
      const std::size_t count = std::min(at_once, images.size() - first);
      for (const auto& [image, reference, pose, score, status] :
           aligner_.align(std::span(images).subspan(first, count))) {
        rows.emplace_back(first + image, reference, pose.dx_px, pose.dy_px, pose.angle_deg, pose.mirrored, score,
                          match_status_names[static_cast<std::size_t>(status)]);
      }
      watch.update(first + count, images.size());
    }
    return rows;
  }

 private:
  std::shared_ptr<SharedCompute> shared_;
  Aligner aligner_;
  std::mutex mutex_;
};

/// Returns how many matches went into each.
std::vector<std::size_t> get_average_classes(const Pixels& stack, const std::vector<MatchRow>& rows,
                                             const nb::ndarray<nb::c_contig, nb::device::cpu>& result) {
  const std::vector<ImageView> images = get_images(stack);
  const int references = get_length(result.shape(0));
  std::vector<Match> matches;
  for (const auto& [image, reference, dx_px, dy_px, angle_deg, mirrored, score, status] : rows) {
    if (image >= images.size() || reference >= references) {
      throw Error("a match is of image {} and reference {}, but there are {} and {}", image, reference, images.size(),
                  references);
    }
    matches.push_back({image,
                       reference,
                       {dx_px, dy_px, angle_deg, mirrored},
                       score,
                       get_choice<MatchStatus>("a match's status", status, match_status_names)});
  }
  ClassAverages averages(references, images.at(0).width, images.at(0).height);
  averages.add(images, matches);
  std::vector<std::size_t> members;
  for (int reference = 0; reference < references; ++reference) {
    copy_image(averages.get_average(reference), result, reference);
    members.push_back(averages.get_members(reference));
  }
  return members;
}

template <class Array>
StillImageFormat get_image_of(const Compute& compute, const Array& array) {
  require_reachable(compute, array);
  if (array.ndim() != 2 && (array.ndim() != 3 || array.shape(2) != 3)) {
    throw Error("an image is [row, column] or [row, column, 3]");
  }
  return {{get_length(array.shape(1)), get_length(array.shape(0)), get_pixel_type_of(array.dtype())},
          array.ndim() == 3 ? 3 : 1};
}

std::uint8_t* get_flags(const Compute& compute, const StillImageFormat& format, const Output& flags) {
  require_reachable(compute, flags);
  if (flags.nbytes() != format.plane.pixel_count()) {
    throw Error("the flags need a byte for each pixel");
  }
  return static_cast<std::uint8_t*>(flags.data());
}

void bind_repair(nb::module_& module) {
  nb::class_<RepairSettings>(module, "RepairSettings")
      .def(nb::init<>())
      .def_rw("radius_px", &RepairSettings::radius_px)
      .def_rw("threshold", &RepairSettings::threshold);
  module.def(
      "find_contaminated_pixels",
      [](SharedCompute& shared, const Input& source_image, const Output& flags, const RepairSettings& settings) {
        const std::lock_guard lock(shared.mutex);
        const StillImageFormat format = get_image_of(shared.compute, source_image);
        find_contaminated_pixels(shared.compute, format, source_image.data(), get_flags(shared.compute, format, flags),
                                 settings);
      },
      "compute"_a, "picture"_a.noconvert(), "flags"_a.noconvert(), "settings"_a, WithoutGil());
  module.def(
      "repair_pixels",
      [](SharedCompute& shared, const Output& source_image, const Output& flags, const RepairSettings& settings) {
        const std::lock_guard lock(shared.mutex);
        const StillImageFormat format = get_image_of(shared.compute, source_image);
        const RepairReport report = repair_pixels(shared.compute, format, source_image.data(), settings,
                                                  get_flags(shared.compute, format, flags));
        return std::pair(report.repaired, report.threshold);
      },
      "compute"_a, "picture"_a.noconvert(), "flags"_a.noconvert(), "settings"_a, WithoutGil());
  module.def(
      "mean_squared_error",
      [](SharedCompute& shared, const Input& first, const Input& second, int border_px) {
        const std::lock_guard lock(shared.mutex);
        const StillImageFormat format = get_image_of(shared.compute, first);
        const StillImageFormat other = get_image_of(shared.compute, second);
        if (other.plane != format.plane || other.channels != format.channels) {
          throw Error("the images differ in size or pixel type");
        }
        return mean_squared_error(shared.compute, format, first.data(), second.data(), border_px);
      },
      "compute"_a, "first"_a.noconvert(), "second"_a.noconvert(), "border_px"_a, WithoutGil());
}

}  // namespace

void bind_alignment(nb::module_& module) {
  nb::class_<AlignSettings>(module, "AlignSettings")
      .def(nb::init<>())
      .def_rw("rotation", &AlignSettings::rotation)
      .def_rw("mirror", &AlignSettings::mirror)
      .def_rw("max_shift_px", &AlignSettings::max_shift_px)
      .def_rw("min_overlap", &AlignSettings::min_overlap)
      .def_rw("keep_best", &AlignSettings::keep_best)
      .def_rw("search_binning", &AlignSettings::search_binning);
  nb::class_<SharedAligner>(module, "Aligner")
      .def("align", &SharedAligner::align, "images"_a, "progress"_a.none(), WithoutGil());
  module.def(
      "make_aligner",
      [](const std::shared_ptr<SharedCompute>& shared, const Pixels& references, const AlignSettings& settings,
         const std::optional<Pixels>& mask) {
        return std::make_unique<SharedAligner>(shared, references, settings, mask);
      },
      "compute"_a, "references"_a, "settings"_a, "mask"_a.none(), WithoutGil());
  module.def(
      "warp",
      [](const Pixels& image, const std::tuple<double, double, double, bool>& input, bool inverse,
         const nb::ndarray<nb::c_contig, nb::device::cpu>& result) {
        const auto [dx_px, dy_px, angle_deg, mirrored] = input;
        copy_image((inverse ? unwarp : warp)(get_image(image), {dx_px, dy_px, angle_deg, mirrored}), result);
      },
      "image"_a, "pose"_a, "inverse"_a, "result"_a.noconvert(), WithoutGil());
  module.def("class_averages", get_average_classes, "images"_a, "matches"_a, "result"_a.noconvert(), WithoutGil());
  bind_repair(module);
}

}  // namespace beadtrack::python
