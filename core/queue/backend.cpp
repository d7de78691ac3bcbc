#include "core/backend.h"

#include <algorithm>
#include <limits>
#include <new>

#include "core/error.h"

namespace beadtrack {

KernelSetup Snapshot::get_host_setup(const MethodSettings& settings) const {
  KernelSetup setup{settings};
  if (tables) {
    tables->fill_setup(setup);
  }
  if (calibration) {
    setup.gain = calibration->get_gain();
    setup.offset = calibration->get_offset();
    setup.calibration_width = calibration->get_width();
  }
  if (radial_weights) {
    setup.radial_weights = radial_weights->data();
  }
  return setup;
}

void Slice::set_missing() const {
  constexpr float unknown = std::numeric_limits<float>::quiet_NaN();
  std::ranges::fill(
      get_measurements(),
      Measurement{{unknown, unknown, unknown}, {unknown, unknown, unknown}, unknown, Status::frame_missing});
}

bool Backend::reads_in_place(const Frame& frame) const {
  if (frame.device >= 0) {
    throw Error("frame {} is in the memory of GPU {}, but the tracker runs on the CPU", frame.number, frame.device);
  }
  return true;
}

std::shared_ptr<const void> Backend::upload(const Snapshot& /*snapshot*/, const Snapshot& /*previous*/) {
  return nullptr;
}

std::shared_ptr<std::byte> Backend::allocate(std::size_t bytes) {
  static constexpr std::align_val_t cache_line{64};
  auto* memory = static_cast<std::byte*>(::operator new(bytes, cache_line, std::nothrow));
  if (memory == nullptr) {
    throw Error("there is not enough memory for a frame buffer of {} bytes", bytes);
  }
  return {memory, [](std::byte* unused) { ::operator delete(unused, cache_line); }};
}

std::shared_ptr<void> Backend::register_memory(std::span<std::byte> memory) {
  return {memory.data(), [](void* /*memory*/) {}};
}

}  // namespace beadtrack
