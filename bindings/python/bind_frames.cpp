// Frames from files, arrays and Python functions; pixel calibration; finding beads.

#include "bindings/python/core_module.h"
#include "core/calibration.h"
#include "core/require_range.h"
#include "engine/bead_finder.h"
#include "io/frame_source.h"

namespace beadtrack::python {
namespace {

using Plane = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using OwnedPlane = nb::ndarray<nb::numpy, float, nb::ndim<2>>;
using FrameReader = nb::typed<nb::callable, nb::object(std::uint64_t)>;

class ArrayFrames final : public FrameSource {
 public:
  explicit ArrayFrames(Pixels stack) : FrameSource("the array"), stack_(std::move(stack)) {
    describe(get_image(stack_), stack_.ndim() == 3 ? stack_.shape(0) : 1);
  }
  [[nodiscard]] ImageView view(std::uint64_t index) const override { return get_image(stack_, index); }

 private:
  void read_frame(std::uint64_t index, std::byte* destination) override { copy_pixels(view(index), destination); }

  Pixels stack_;
};

/// Takes the GIL for each frame, in whichever thread reads.
class CallbackFrames final : public FrameSource {
 public:
  CallbackFrames(FrameReader read, std::uint64_t count, const Pixels& first)
      : FrameSource("the sequence"), read_(std::move(read)) {
    describe(get_image(first), count);
  }

 private:
  void read_frame(std::uint64_t index, std::byte* destination) override {
    const nb::gil_scoped_acquire gil;
    const auto pixels = nb::cast<Pixels>(read_(index));
    const ImageView image = get_image(pixels);
    if (pixels.ndim() != 2 || static_cast<const ImageFormat&>(image) != format()) {
      throw Error("frame {} of the sequence differs from the first in size or pixel type", index);
    }
    const nb::gil_scoped_release released;
    copy_pixels(image, destination);
  }

  FrameReader read_;
};

void read_into(FrameSource& source, std::uint64_t index, const nb::ndarray<nb::c_contig, nb::device::cpu>& frame) {
  if (frame.nbytes() != source.format().bytes()) {
    throw Error("a frame has {} bytes, not {}", source.format().bytes(), frame.nbytes());
  }
  source.read(index, static_cast<std::byte*>(frame.data()));
}

OwnedPlane get_mean(FrameSource& source) {
  auto mean = std::make_unique<std::vector<float>>();
  {
    const nb::gil_scoped_release released;
    *mean = compute_mean_frame(source);
  }
  float* data = mean->data();
  const ImageFormat& format = source.format();
  return adopt<OwnedPlane>(std::move(mean), data,
                           {static_cast<std::size_t>(format.height), static_cast<std::size_t>(format.width)});
}

/// From offset and gain, or from dark and flat.
PixelCalibration make_calibration(const std::optional<Plane>& first, const std::optional<Plane>& second,
                                  bool dark_and_flat) {
  if (!first && !second) {
    throw Error("a calibration needs dark or flat, or offset or gain");
  }
  const Plane& model = first ? *first : *second;
  if (first && second && (first->shape(0) != second->shape(0) || first->shape(1) != second->shape(1))) {
    throw Error("the calibration's images differ in size: {} x {} and {} x {} px", first->shape(1), first->shape(0),
                second->shape(1), second->shape(0));
  }
  const auto values = [](const std::optional<Plane>& plane) {
    return plane ? std::span(plane->data(), plane->size()) : std::span<const float>();
  };
  const int width = get_length(model.shape(1));
  const int height = get_length(model.shape(0));
  return dark_and_flat ? PixelCalibration::from_dark_and_flat(width, height, values(first), values(second))
                       : PixelCalibration(width, height, values(first), values(second));
}

/// The columns of `beadtrack find`, and the verdict.
using FoundRow = std::tuple<double, double, double, double, double, double, double, std::string_view>;

std::vector<FoundRow> find_in(FrameSource& source, std::uint64_t index, const FinderSettings& settings) {
  require_range("min_strength", settings.min_strength, 0, 1);
  require_range("min_roundness", settings.min_roundness, 0, 1);
  std::vector<FoundRow> rows;
  for (const FoundObject& found : find_beads(source.read(index).view(), settings)) {
    rows.emplace_back(found.centre.x, found.centre.y, found.quality, found.roundness, found.strength_px,
                      found.radius_px, found.signal_to_noise,
                      classification_names[static_cast<std::size_t>(found.classification)]);
  }
  return rows;
}

}  // namespace

void bind_frames(nb::module_& module) {
  nb::class_<FrameSource>(module, "FrameSource")
      .def_prop_ro("frame_count", &FrameSource::get_frame_count)
      .def_prop_ro("width", [](const FrameSource& self) { return self.format().width; })
      .def_prop_ro("height", [](const FrameSource& self) { return self.format().height; })
      .def_prop_ro("dtype", [](const FrameSource& self) { return get_name(self.format().type); })
      .def("read_into", read_into, "index"_a, "frame"_a.noconvert(), WithoutGil())
      .def("mean", get_mean);
  module.def(
      "open_frames",
      [](const std::filesystem::path& path, std::string_view raw, std::optional<int> channel,
         std::optional<int> position) {
        auto source = open_frames(path, raw, {channel, position});
        if (!source->get_truncation_warning().empty()) {
          warn(source->get_truncation_warning());
        }
        return source;
      },
      "path"_a, "raw"_a, "channel"_a.none(), "position"_a.none(), WithoutGil());
  module.def(
      "array_frames",
      [](const Pixels& stack) -> std::unique_ptr<FrameSource> { return std::make_unique<ArrayFrames>(stack); },
      "stack"_a);
  module.def(
      "callback_frames",
      [](const FrameReader& read, std::uint64_t count, const Pixels& first) -> std::unique_ptr<FrameSource> {
        return std::make_unique<CallbackFrames>(read, count, first);
      },
      "read"_a, "count"_a, "first"_a);

  const nb::class_<PixelCalibration> calibration(module, "PixelCalibration");
  module.def("make_calibration", make_calibration, "first"_a.none(), "second"_a.none(), "dark_and_flat"_a,
             WithoutGil());

  using Location = std::optional<std::pair<double, double>>;
  nb::class_<FinderSettings>(module, "FinderSettings")
      .def(nb::init<>())
      .def_rw("roi_px", &FinderSettings::roi_px)
      .def_prop_rw(
          "example",
          [](const FinderSettings& self) {
            return self.example ? Location({self.example->x, self.example->y}) : Location();
          },
          [](FinderSettings& self, std::pair<double, double> position) {
            self.example = PointPx{position.first, position.second};
          })
      .def_rw("min_strength", &FinderSettings::min_strength)
      .def_rw("min_roundness", &FinderSettings::min_roundness)
      .def_rw("threads", &FinderSettings::threads);
  module.def("find_beads", find_in, "source"_a, "index"_a, "settings"_a, WithoutGil());
}

}  // namespace beadtrack::python
