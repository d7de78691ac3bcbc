#pragma once

// Volumes in files. engine/convert/volume_file.cpp defines these, since the stages themselves open no file.

#include <cstdint>
#include <memory>
#include <string_view>

#include "stages/volume.h"

namespace beadtrack {

class FrameSource;
class FrameWriter;
class OutputFile;
struct Geometry;

/// Throws OutOfMemoryError unless the host has memory for so many more bytes for each voxel.
void require_memory(const Grid& size, std::size_t bytes_per_voxel, std::string_view job);

/// Of `count` of its frames.
Grid get_size_of_frames(const FrameSource& source, std::uint64_t count);
/// `count` frames from `first` on, as z slices. Throws, with the file's name, if they are too many for memory.
Volume<float> read_volume(FrameSource& source, std::uint64_t first, std::uint64_t count);
/// All frames. Throws also if the file was cut short.
Volume<float> read_volume(FrameSource& source);

/// For a volume of floats, in the format that the file's extension names.
std::unique_ptr<FrameWriter> make_volume_writer(OutputFile file, const Grid& size, const Geometry& geometry);
/// Writes the slices, which are on the host, and leaves the writer to be closed.
void write_volume(FrameWriter& writer, const VolumeView<float>& volume);

}  // namespace beadtrack
