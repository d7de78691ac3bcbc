// The FFT, restoration and deconvolution. Python allocates the results.

#include <complex>

#include "bindings/python/stages_module.h"
#include "stages/deconvolve.h"
#include "stages/fftn.h"
#include "stages/stack_restoration.h"

namespace beadtrack::python {
namespace {

using FractionCallback = std::optional<nb::typed<nb::callable, nb::object(double)>>;

/// For a job that runs without the GIL.
ProgressCallback make_interruptible(const FractionCallback& progress) {
  return [&progress](std::uint64_t done, std::uint64_t total) {
    const nb::gil_scoped_acquire gil;
    check_signals();
    if (progress) {
      (*progress)(static_cast<double>(done) / static_cast<double>(total));
    }
  };
}

bool is_complex(const Input& array) {
  return array.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
}

/// Calls `job` with a zero of the array's precision, and with the Compute to itself.
template <class Job>
auto with_precision(SharedCompute& shared, const Input& array, const Job& job) {
  const std::lock_guard lock(shared.mutex);
  return array.dtype().bits == (is_complex(array) ? 128 : 64) ? job(double{}) : job(float{});
}

template <class Array>
Grid get_grid(const Array& array) {
  if (array.ndim() < 1 || array.ndim() > 3) {
    throw Error("a volume has 1 to 3 axes, but the array has {}", array.ndim());
  }
  const auto length = [&](std::size_t from_last) {
    return from_last < array.ndim() ? get_length(array.shape(array.ndim() - 1 - from_last)) : 1;
  };
  return {length(2), length(1), length(0)};
}

template <class Value>
VolumeView<Value> get_volume(const Compute& compute, const Input& array) {
  require_reachable(compute, array);
  if (array.dtype() != nb::dtype<Value>()) {
    throw Error("the arrays differ in type");
  }
  return {get_grid(array), static_cast<const Value*>(array.data())};
}

/// The memory of an array that must be like `model`.
template <class Value>
Value* get_output_like(const Compute& compute, const Input& model, const Output& array) {
  require_reachable(compute, array);
  if (array.size() != model.size() || array.itemsize() != sizeof(Value) || model.itemsize() != sizeof(Value)) {
    throw Error("the result's array differs from the input in size or type");
  }
  return static_cast<Value*>(array.data());
}

ArrayShape get_shape_of(const Compute& compute, const Input& array) {
  require_reachable(compute, array);
  ArrayShape shape;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.sizes.push_back(get_length(array.shape(axis)));
  }
  return shape;
}

void transform_array(SharedCompute& shared, const Input& from, const Output& to, bool inverse) {
  Compute& compute = shared.compute;
  with_precision(shared, from, [&]<class Real>(Real) {
    (inverse ? ifftn<Real> : fftn<Real>)(compute, get_shape_of(compute, from),
                                         static_cast<const Complex<Real>*>(from.data()),
                                         get_output_like<Complex<Real>>(compute, from, to));
  });
}

void shift_array(SharedCompute& shared, const Input& from, const Output& to, bool inverse) {
  Compute& compute = shared.compute;
  const auto shift = [&]<class Value>(Value) {
    (inverse ? ifftshift<Value> : fftshift<Value>)(compute, get_shape_of(compute, from),
                                                   static_cast<const Value*>(from.data()),
                                                   get_output_like<Value>(compute, from, to));
  };
  with_precision(shared, from, [&]<class Real>(Real) { is_complex(from) ? shift(Complex<Real>{}) : shift(Real{}); });
}

/// `maps` are in the order of RestoredMaps. Returns the sigmas and the greatest gain.
std::pair<std::vector<SigmaPair>, double> restore_halves(SharedCompute& shared, const Input& half1, const Input& half2,
                                                         const std::optional<Input>& mask,
                                                         const RestoreSettings& settings,
                                                         const std::vector<std::optional<Output>>& maps,
                                                         const FractionCallback& progress) {
  Compute& compute = shared.compute;
  return with_precision(shared, half1, [&]<class Real>(Real) {
    const auto map = [&](std::size_t index) {
      return maps.at(index) ? get_output_like<Real>(compute, half1, *maps[index]) : nullptr;
    };
    const HalfMaps<Real> input{get_volume<Real>(compute, half1), get_volume<Real>(compute, half2),
                               mask ? get_volume<std::uint8_t>(compute, *mask) : VolumeView<std::uint8_t>{}};
    const RestoreReport report =
        restore<Real>(compute, input, settings, {map(0), map(1), map(2), map(3), map(4), map(5), map(6)},
                      make_interruptible(progress));
    return std::pair(report.sigmas, report.get_greatest_gain());
  });
}

using OwnedVolume = nb::ndarray<nb::numpy, float, nb::ndim<3>>;

OwnedVolume to_span(Volume<float>&& volume) {
  auto owner = std::make_unique<Volume<float>>(std::move(volume));
  const auto [depth, height, width] = owner->size;
  float* data = owner->voxels.data();
  return adopt<OwnedVolume>(
      std::move(owner), data,
      {static_cast<std::size_t>(depth), static_cast<std::size_t>(height), static_cast<std::size_t>(width)});
}

OwnedVolume restore_frames(SharedCompute& shared, const Input& stack, const RestoreSettings& settings,
                           const FractionCallback& progress) {
  Volume<float> frames;
  {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(shared.mutex);
    frames =
        restore_stack(shared.compute, get_volume<float>(shared.compute, stack), settings, make_interruptible(progress))
            .frames;
  }
  return to_span(std::move(frames));
}

auto deconvolve_volume(SharedCompute& shared, const Input& volume, const Input& psf, const DeconvolveSettings& settings,
                       const Output& result, const FractionCallback& progress) {
  Compute& compute = shared.compute;
  const DeconvolveReport report = with_precision(shared, volume, [&]<class Real>(Real) {
    return deconvolve<Real>(compute, get_volume<Real>(compute, volume), get_volume<Real>(compute, psf), settings,
                            get_output_like<Real>(compute, volume, result), make_interruptible(progress));
  });
  return std::tuple(convergence_names[static_cast<std::size_t>(report.convergence)], report.iterations, report.residual,
                    report.residuals, report.regularisation);
}

void bind_restoration(nb::module_& module) {
  nb::class_<RestoreSettings> settings(module, "RestoreSettings");
  settings.def(nb::init<>())
      .def_rw("denoise_iterations", &RestoreSettings::denoise_iterations)
      .def_rw("deconvolve_iterations", &RestoreSettings::deconvolve_iterations)
      .def_rw("start_sigma", &RestoreSettings::start_sigma)
      .def_rw("regularisation", &RestoreSettings::regularisation)
      .def_rw("fixed_sigmas", &RestoreSettings::fixed_sigmas)
      .def_rw("band_step", &RestoreSettings::band_step)
      .def_rw("band_overlap", &RestoreSettings::band_overlap)
      .def_rw("band_power", &RestoreSettings::band_power)
      .def_rw("difference_iterations", &RestoreSettings::difference_iterations)
      .def_rw("difference_width", &RestoreSettings::difference_width)
      .def_rw("signed_signal", &RestoreSettings::signed_signal);
  def_choice(settings, "band_weight", &RestoreSettings::band_weight, band_weight_names);
  module.def("default_stack_settings", get_default_stack_settings);
  module.def("restore", restore_halves, "compute"_a, "half1"_a.noconvert(), "half2"_a.noconvert(),
             "mask"_a.none().noconvert(), "settings"_a, "maps"_a.noconvert(), "progress"_a.none(), WithoutGil());
  module.def("restore_stack", restore_frames, "compute"_a, "stack"_a.noconvert(), "settings"_a, "progress"_a.none());
}

void bind_deconvolution(nb::module_& module) {
  nb::class_<DeconvolveSettings> settings(module, "DeconvolveSettings");
  settings.def(nb::init<>())
      .def_rw("regularisation", &DeconvolveSettings::regularisation)
      .def_rw("tolerance", &DeconvolveSettings::tolerance)
      .def_rw("max_iterations", &DeconvolveSettings::max_iterations);
  def_choice(settings, "regulariser", &DeconvolveSettings::regulariser, regulariser_names);
  def_choice(settings, "boundary", &DeconvolveSettings::boundary, boundary_names);
  module.def("deconvolve", deconvolve_volume, "compute"_a, "volume"_a.noconvert(), "psf"_a.noconvert(), "settings"_a,
             "result"_a.noconvert(), "progress"_a.none(), WithoutGil());
  module.def(
      "gaussian_psf",
      [](const std::array<double, 3>& sigma_px, const std::array<int, 3>& largest) {
        return to_span(make_gaussian_psf(sigma_px[2], sigma_px[1], sigma_px[0], {largest[0], largest[1], largest[2]}));
      },
      "sigma_px"_a, "largest"_a);
}

}  // namespace

void bind_volumes(nb::module_& module) {
  module.def("transform", transform_array, "compute"_a, "source"_a.noconvert(), "result"_a.noconvert(), "inverse"_a,
             WithoutGil());
  module.def("shift", shift_array, "compute"_a, "source"_a.noconvert(), "result"_a.noconvert(), "inverse"_a,
             WithoutGil());
  bind_restoration(module);
  bind_deconvolution(module);
}

}  // namespace beadtrack::python
