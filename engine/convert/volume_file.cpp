#include "stages/volume_file.h"

#include <algorithm>

#include "io/frame_source.h"
#include "io/frame_writer.h"
#include "stages/compute.h"

namespace beadtrack {

void require_memory(const Grid& size, std::size_t bytes_per_voxel, std::string_view job) {
  validate(size);
  Compute({.backend = BackendKind::cpu}).require_bytes(size.count() * bytes_per_voxel, job);
}

Grid get_size_of_frames(const FrameSource& source, std::uint64_t count) {
  return {static_cast<int>(std::min<std::uint64_t>(count, max_voxels)), source.format().height, source.format().width};
}

Volume<float> read_volume(FrameSource& source, std::uint64_t first, std::uint64_t count) {
  const ImageFormat& format = source.format();
  const Grid size = get_size_of_frames(source, count);
  try {
    require_memory(size, sizeof(float), "reading it");
  } catch (const Error& error) {
    throw Error("{}: {}", source.get_path().string(), error.what());
  }
  Volume<float> volume(size);
  Image frame(format);
  for (std::uint64_t z = 0; z < count; ++z) {
    if (source.is_missing(first + z)) {
      throw Error("{}; a volume must be whole", source.get_truncation_warning());
    }
    float* slice = volume.voxels.data() + z * format.pixel_count();
    if (format.type == PixelType::f32) {
      source.read(first + z, reinterpret_cast<std::byte*>(slice));
    } else {
      source.read(first + z, frame.data());
      std::ranges::copy(to_floats(frame.view()), slice);
    }
  }
  return volume;
}

Volume<float> read_volume(FrameSource& source) {
  if (!source.get_truncation_warning().empty()) {
    throw Error("{}; a volume must be whole", source.get_truncation_warning());
  }
  return read_volume(source, 0, source.get_frame_count());
}

std::unique_ptr<FrameWriter> make_volume_writer(OutputFile file, const Grid& size, const Geometry& geometry) {
  return make_frame_writer(std::move(file), {size.width, size.height, PixelType::f32}, size.depth, geometry);
}

void write_volume(FrameWriter& writer, const VolumeView<float>& volume) {
  const ImageFormat format{volume.size.width, volume.size.height, PixelType::f32};
  for (int z = 0; z < volume.size.depth; ++z) {
    writer.write({format, volume.voxels + z * format.pixel_count()});
  }
}

}  // namespace beadtrack
