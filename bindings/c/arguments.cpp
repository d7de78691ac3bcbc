#include "bindings/c/arguments.h"

#include <unordered_set>

#include "bindings/c/boundary.h"

namespace beadtrack::capi {
namespace {

const PixelFormat* get_packed_format(std::int32_t constant) {
  static const std::array formats{get_pixel_format_named("Mono10p"), get_pixel_format_named("Mono12p"),
                                  get_pixel_format_named("Mono12Packed")};
  return constant < BT_PIXELS_MONO10P ? nullptr : &formats.at(constant - BT_PIXELS_MONO10P);
}

}  // namespace

InputFrame::InputFrame(const bt_frame* frame, const void* pixels, std::int64_t pixel_bytes)
    : description_(required(frame, "frame")) {
  const bt_frame& input = description_;
  to_flag(input.borrowed, "the frame's borrowed");
  if (to_flag(input.missing, "the frame's missing")) {
    return;
  }
  packed_ =
      get_packed_format(to_constant<int>(input.pixel_format, BT_PIXELS_MONO12PACKED + 1, "the frame's pixel_format"));
  format_ = {input.width, input.height,
             packed_ != nullptr ? packed_->get_type() : static_cast<PixelType>(input.pixel_format)};
  if (std::min(input.width, input.height) < 1 || std::min(input.left, input.top) < 0 ||
      std::max(std::int64_t{input.left} + input.width, std::int64_t{input.top} + input.height) > max_frame_side_px) {
    throw CodedError(BT_ERROR_ARGUMENT, "the frame is {} x {} px at ({}, {}); it must have pixels, all from 0 to {}",
                     input.width, input.height, input.left, input.top, max_frame_side_px - 1);
  }
  const std::int64_t row_bits =
      std::int64_t{input.width} * (packed_ != nullptr ? packed_->bits : 8 * get_bytes_per_pixel(format_.type));
  const std::int64_t pitch_bits = input.pitch_bytes == 0 ? row_bits : std::int64_t{input.pitch_bytes} * 8;
  if (pitch_bits < row_bits) {
    throw CodedError(BT_ERROR_ARGUMENT, "the frame's pitch_bytes is {}, but a row takes {}", input.pitch_bytes,
                     (row_bits + 7) / 8);
  }
  if (const std::int64_t needed = ((input.height - 1) * pitch_bits + row_bits + 7) / 8; pixel_bytes < needed) {
    throw CodedError(BT_ERROR_ARGUMENT, "pixel_bytes is {}, but this frame of {} x {} px takes {}", pixel_bytes,
                     input.width, input.height, needed);
  }
  sent_ = to_span(static_cast<const std::byte*>(pixels), pixel_bytes, "pixels");
}

ImageView InputFrame::view(Image& scratch) const {
  if (is_missing()) {
    throw CodedError(BT_ERROR_ARGUMENT, "the frame is marked as missing, but its pixels are needed");
  }
  const auto pitch_bytes = static_cast<std::size_t>(description_.pitch_bytes);
  if (packed_ == nullptr) {
    return {format_, sent_.data(), pitch_bytes};
  }
  if (scratch.format() != format_) {
    scratch = Image(format_);
  }
  // With a pitch, each row starts on a byte even if there is no padding.
  const int rows_at_once = pitch_bytes == 0 ? format_.height : 1;
  for (int y = 0; y < format_.height; y += rows_at_once) {
    unpack_frame(*packed_, format_.width, rows_at_once, 0, sent_.subspan(y * pitch_bytes),
                 scratch.data() + y * format_.row_bytes());
  }
  return scratch.view();
}

std::vector<Bead> to_image_coordinates(int left, int top, std::vector<Bead> beads) {
  for (Bead& bead : beads) {
    bead.x_px -= left;
    bead.y_px -= top;
  }
  return beads;
}

std::vector<Bead> read_beads(const std::int32_t* ids, const double* xy_px, std::int32_t count) {
  if (count > max_beads) {
    throw Error("{} beads are more than the limit of {}", count, max_beads);
  }
  const std::span positions = to_span(xy_px, std::int64_t{2} * count, "xy_px");
  std::vector<Bead> beads;
  std::unordered_set<std::int32_t> used;
  for (std::int32_t i = 0; i < count; ++i) {
    const Bead& bead = beads.emplace_back(Bead{ids != nullptr ? ids[i] : i, positions[2 * i], positions[2 * i + 1]});
    if (bead.id < 0 || bead.id > max_bead_id) {
      throw Error("bead id {} is not from 0 to {}", bead.id, max_bead_id);
    }
    if (!used.insert(bead.id).second) {
      throw Error("bead id {} is used twice", bead.id);
    }
    require_in_some_frame(bead, 2 * max_frame_side_px);
  }
  return beads;
}

void write_beads(std::span<const Bead> beads, std::int32_t* ids, double* xy_px, std::int32_t capacity,
                 std::int32_t* count) {
  required(count, "count") = static_cast<std::int32_t>(beads.size());
  const std::span numbers = to_span(ids, capacity, "ids");
  const std::span positions = to_span(xy_px, std::int64_t{2} * capacity, "xy_px");
  if (numbers.size() < beads.size()) {
    throw CodedError(BT_ERROR_ARGUMENT, "capacity is {}, but there are {} beads", capacity, beads.size());
  }
  for (std::size_t i = 0; i < beads.size(); ++i) {
    numbers[i] = beads[i].id;
    positions[2 * i] = beads[i].x_px;
    positions[2 * i + 1] = beads[i].y_px;
  }
}

}  // namespace beadtrack::capi
