#include "stages/fftn.h"

#include <algorithm>
#include <numeric>

#include "stages/compute/staged.h"
#include "stages/fft/fft_plan.h"
#include "stages/restore/kernels.h"

namespace beadtrack {
namespace {

/// An array's axes of more than one value, slowest first.
struct LongAxes {
  std::vector<int> sizes;
  std::size_t count = 1;

  explicit LongAxes(const ArrayShape& shape) {
    for (const int size : shape.sizes) {
      if (size < 1) {
        throw Error("an array with an axis of {} values is empty", size);
      }
      if (count *= size; count > max_voxels) {
        throw Error("the array has more than the {} values that one may have", max_voxels);
      }
      if (size > 1) {
        sizes.push_back(size);
      }
    }
    if (shape.order == AxisOrder::first_fastest) {
      std::ranges::reverse(sizes);
    }
  }
};

template <class Real>
void transform(Compute& compute, const ArrayShape& shape, const Complex<Real>* from, Complex<Real>* to, bool inverse) {
  const LongAxes axes(shape);
  const Staged result(compute, to, axes.count);
  if (axes.sizes.empty() || Staged<Real>::needs_stand_in(compute, from)) {
    compute.copy(result.data(), from, axes.count * sizeof(*from));
    from = result.data();
  }
  // Three axes at a time, from the fastest.
  std::size_t inner = 1;
  for (auto end = axes.sizes.end(); end != axes.sizes.begin(); from = result.data()) {
    const std::vector<int> group(end - std::min<std::ptrdiff_t>(3, end - axes.sizes.begin()), end);
    const std::size_t values = std::accumulate(group.begin(), group.end(), inner, std::multiplies());
    const ComplexFft<Real> plan(compute, group, axes.count / values, inner);
    inverse ? plan.run_inverse(from, result.data()) : plan.run_forward(from, result.data());
    inner = values;
    end -= std::ssize(group);
  }
  if (inverse) {
    on_backend(compute, [&](auto side) {
      scale_on(side, compute, reinterpret_cast<Real*>(result.data()), 2 * axes.count,
               static_cast<Real>(1.0 / axes.count));
    });
  }
  result.deliver();
  compute.wait();
}

template <class Value>
void shift(Compute& compute, const ArrayShape& shape, const Value* from, Value* to, bool inverse) {
  LongAxes axes(shape);
  axes.sizes.insert(axes.sizes.begin(), 2, 1);
  const auto skip_of = [inverse](int size) { return inverse ? size / 2 : size - size / 2; };
  std::vector<unsigned> planes{0};
  for (const int size : std::span(axes.sizes).first(axes.sizes.size() - 2)) {
    std::vector<unsigned> finer;
    finer.reserve(planes.size() * size);
    for (const unsigned plane : planes) {
      for (unsigned i = 0; i < static_cast<unsigned>(size); ++i) {
        finer.push_back(plane * size + (i + skip_of(size)) % size);
      }
    }
    planes = std::move(finer);
  }
  const Buffer<unsigned> plane_table(compute, planes);
  const Grid size{static_cast<int>(planes.size()), axes.sizes.end()[-2], axes.sizes.back()};
  const Roll roll{size, plane_table.data(), skip_of(size.height), skip_of(size.width)};

  const Staged result(compute, to, axes.count);
  Buffer<Value> source;
  if (from == result.data() || Staged<Value>::needs_stand_in(compute, from)) {
    source = Buffer<Value>(compute, std::span(from, axes.count));
    from = source.data();
  }
  on_backend(compute, [&](auto side) { advance_roll(side, compute, roll, from, result.data()); });
  result.deliver();
  compute.wait();
}

}  // namespace

template <class Real>
void fftn(Compute& compute, const ArrayShape& shape, const Complex<Real>* from, Complex<Real>* to) {
  transform(compute, shape, from, to, false);
}

template <class Real>
void ifftn(Compute& compute, const ArrayShape& shape, const Complex<Real>* from, Complex<Real>* to) {
  transform(compute, shape, from, to, true);
}

template <class Value>
void fftshift(Compute& compute, const ArrayShape& shape, const Value* from, Value* to) {
  shift(compute, shape, from, to, false);
}

template <class Value>
void ifftshift(Compute& compute, const ArrayShape& shape, const Value* from, Value* to) {
  shift(compute, shape, from, to, true);
}

template void fftn(Compute&, const ArrayShape&, const Complex<float>*, Complex<float>*);
template void fftn(Compute&, const ArrayShape&, const Complex<double>*, Complex<double>*);
template void ifftn(Compute&, const ArrayShape&, const Complex<float>*, Complex<float>*);
template void ifftn(Compute&, const ArrayShape&, const Complex<double>*, Complex<double>*);
template void fftshift(Compute&, const ArrayShape&, const float*, float*);
template void fftshift(Compute&, const ArrayShape&, const double*, double*);
template void fftshift(Compute&, const ArrayShape&, const Complex<float>*, Complex<float>*);
template void fftshift(Compute&, const ArrayShape&, const Complex<double>*, Complex<double>*);
template void ifftshift(Compute&, const ArrayShape&, const float*, float*);
template void ifftshift(Compute&, const ArrayShape&, const double*, double*);
template void ifftshift(Compute&, const ArrayShape&, const Complex<float>*, Complex<float>*);
template void ifftshift(Compute&, const ArrayShape&, const Complex<double>*, Complex<double>*);

}  // namespace beadtrack
