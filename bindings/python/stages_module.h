#pragma once

#include <mutex>

#include "bindings/python/support.h"
#include "stages/compute.h"

namespace beadtrack::python {

/// Dense arrays, on the host or on a GPU.
using Input = nb::ndarray<nb::ro, nb::c_contig>;
using Output = nb::ndarray<nb::c_contig>;

/// A Compute that Python's threads may share. Take the lock without the GIL.
struct SharedCompute {
  explicit SharedCompute(const ComputeSettings& input) : settings(input), compute(input) {}

  ComputeSettings settings;
  Compute compute;
  std::mutex mutex;
};

/// Throws if the array is on a GPU other than the Compute's.
template <class Array>
void require_reachable(const Compute& compute, const Array& array) {
  const int type = array.device_type();
  if (type != nb::device::cpu::value && type != nb::device::cuda_host::value &&
      !(compute.is_on_gpu() && compute.reaches(array.data()))) {
    throw Error("an array is on GPU {}, but the work is to be done on {}", array.device_id(), compute.description());
  }
}

// Each adds a part of beadtrack._stages.
void bind_alignment(nb::module_& module);
void bind_volumes(nb::module_& module);

}  // namespace beadtrack::python
