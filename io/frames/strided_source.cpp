#include "io/frames/strided_source.h"

#include <algorithm>
#include <array>

namespace beadtrack {

void StridedSource::lay_out(const FrameStorage& storage) {
  storage_ = storage;
  describe({storage.width, storage.height, storage.coding.get_pixel_type()}, 1);
  const std::uint64_t row_bytes = static_cast<std::uint64_t>(storage.width) * storage.samples * storage.coding.bits / 8;
  storage_.pitch_bytes = std::max(storage.pitch_bytes, row_bytes);
  const std::uint64_t frame_bytes = storage_.pitch_bytes * storage.height;
  storage_.stride_bytes = std::max(storage.stride_bytes, frame_bytes);
  file_.require(storage.first_byte, frame_bytes);
  const std::uint64_t whole = 1 + (file_.size() - storage.first_byte - frame_bytes) / storage_.stride_bytes;
  describe(format(), storage.declared_count != 0 ? std::min(whole, storage.declared_count) : whole);
  set_colour(storage.samples > 1);
  if (whole < storage.declared_count) {
    note_truncation(storage.declared_count);
  }
}

void StridedSource::read_samples(std::uint64_t offset, std::span<std::byte> samples) const {
  file_.read(offset, samples);
  if (storage_.big_endian) {
    reverse_byte_order(samples, storage_.coding.bits / 8);
  }
}

void StridedSource::decode(std::uint64_t index, std::byte* destination, Colours colours) {
  const std::uint64_t pitch = storage_.pitch_bytes;
  if (storage_.coding.is_native() && pitch == format().row_bytes() && !storage_.bottom_up) {
    read_samples(get_offset_of(index), {destination, format().bytes()});
    return;
  }
  constexpr std::uint64_t band_bytes = 1U << 18U;
  const int band_rows = static_cast<int>(1 + band_bytes / pitch);
  const std::size_t row_bytes = format().row_bytes() * static_cast<int>(colours);
  const int red = storage_.blue_first ? 2 : 0;
  for (int top = 0; top < format().height; top += band_rows) {
    const int rows = std::min(band_rows, format().height - top);
    band_.resize(rows * pitch);
    read_samples(get_offset_of(index) + top * pitch, band_);
    for (int y = top; y < top + rows; ++y) {
      const std::byte* row = band_.data() + (y - top) * pitch;
      const int step = storage_.samples;
      const std::array<Channel, 3> channels{{{row, red, step}, {row, 1, step}, {row, 2 - red, step}}};
      convert_row(storage_.coding, std::span(channels).first(is_colour() ? 3 : 1), format().width,
                  destination + (storage_.bottom_up ? format().height - 1 - y : y) * row_bytes, colours);
    }
  }
}

}  // namespace beadtrack
