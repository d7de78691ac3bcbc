#pragma once

// All that the rest of the project sees of CUDA. A build without CUDA has the same functions, and finds no GPU.

#include "core/backend.h"

namespace beadtrack {

/// Zero without a driver.
int get_cuda_device_count();

/// On `settings.devices`, all of which must work. If that is empty, on every GPU that works, with a notice for each
/// that does not. Throws if there is none.
std::unique_ptr<Backend> make_cuda_backend(const TrackerSettings& settings, std::vector<std::string>& notices);

/// A copy in the memory of a GPU, which can be a Frame's pixels and its owner.
std::shared_ptr<const std::byte> copy_to_device(std::span<const std::byte> bytes, int device);

/// The best of several large copies from pinned memory to the GPU.
double measure_bus_bytes_per_s(int device);

}  // namespace beadtrack
