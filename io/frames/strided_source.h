#pragma once

#include <vector>

#include "io/frame_source.h"
#include "io/frames/samples.h"
#include "io/input_file.h"

namespace beadtrack {

/// Uncompressed frames at even distances in a file.
struct FrameStorage {
  int width = 0;
  int height = 0;
  SampleCoding coding{};  ///< of whole bytes
  bool big_endian = false;
  int samples = 1;  ///< of a pixel: 1 for grey; 3 for colour, or 4 with one to ignore
  bool blue_first = false;
  bool bottom_up = false;
  std::uint64_t first_byte = 0;
  std::uint64_t pitch_bytes = 0;     ///< from row to row; zero for no padding
  std::uint64_t stride_bytes = 0;    ///< from frame to frame; zero for no gap
  std::uint64_t declared_count = 0;  ///< zero for as many as the file holds
};

/// The base of the formats that are a header and a FrameStorage.
class StridedSource : public FrameSource {
 protected:
  explicit StridedSource(const std::filesystem::path& path) : FrameSource(path), file_(path) {}

  /// In place of `describe`. Takes the frames that are whole, and notes it if more were declared.
  void lay_out(const FrameStorage& storage);
  [[nodiscard]] InputFile& get_file() const { return file_; }
  /// Where a frame's pixels start.
  [[nodiscard]] virtual std::uint64_t get_offset_of(std::uint64_t index) const {
    return storage_.first_byte + index * storage_.stride_bytes;
  }

 private:
  void read_frame(std::uint64_t index, std::byte* destination) final { decode(index, destination, Colours::grey); }
  void read_colour_frame(std::uint64_t index, std::byte* destination) final {
    decode(index, destination, Colours::rgb);
  }
  void decode(std::uint64_t index, std::byte* destination, Colours colours);
  void read_samples(std::uint64_t offset, std::span<std::byte> samples) const;

  mutable InputFile file_;
  FrameStorage storage_;
  std::vector<std::byte> band_;
};

}  // namespace beadtrack
