// Windows bitmaps: 24 and 32 bits, and palettes of 1, 4 and 8 bits, the last also with run-length coding.

#include <algorithm>
#include <array>

#include "io/frames/frame_formats.h"
#include "io/frames/header_fields.h"
#include "io/frames/strided_source.h"

namespace beadtrack {
namespace {

struct BmpHeader {
  enum Compression : std::uint8_t { none = 0, run_lengths = 1, bit_fields = 3 };

  explicit BmpHeader(InputFile& file) {
    constexpr std::uint64_t file_header_bytes = 14;
    const HeaderFields fields(file, 0, 54);
    if (fields.get<std::array<char, 2>>(0) != std::array{'B', 'M'} || fields.get<std::uint32_t>(14) < 40) {
      throw Error("{}: not a Windows BMP file", file.get_path().string());
    }
    const auto rows = std::max(fields.get<std::int32_t>(22), -INT32_MAX);
    format = {fields.get<std::int32_t>(18), std::abs(rows), PixelType::u8};
    bottom_up = rows > 0;
    bits = fields.get<std::uint16_t>(28);
    compression = fields.get<std::uint32_t>(30);
    pixels_at = fields.get<std::uint32_t>(10);
    palette_at = file_header_bytes + fields.get<std::uint32_t>(14);
    palette_size = fields.get<std::uint32_t>(46);
    using Masks = std::array<std::uint32_t, 3>;
    if (compression == bit_fields && bits == 32 &&
        HeaderFields(file, 54, 12).get<Masks>(0) == Masks{0xFF0000, 0xFF00, 0xFF}) {
      compression = none;
    }
    const bool plain = compression == none && (bits == 1 || bits == 4 || bits == 8 || bits == 24 || bits == 32);
    if (!plain && (compression != run_lengths || bits != 8)) {
      throw Error("{}: a BMP file of {} bits with compression {} is not supported", file.get_path().string(), bits,
                  compression);
    }
  }

  [[nodiscard]] std::uint64_t get_pitch_bytes() const {
    return (static_cast<std::uint64_t>(std::max(format.width, 0)) * bits + 31) / 32 * 4;
  }

  ImageFormat format;
  bool bottom_up;
  int bits;
  std::uint32_t compression;
  std::uint64_t pixels_at;
  std::uint64_t palette_at;
  std::uint32_t palette_size;
};

class TrueColourBmp final : public StridedSource {
 public:
  TrueColourBmp(const std::filesystem::path& path, const BmpHeader& header) : StridedSource(path) {
    lay_out({.width = header.format.width,
             .height = header.format.height,
             .samples = header.bits / 8,
             .blue_first = true,
             .bottom_up = header.bottom_up,
             .first_byte = header.pixels_at,
             .pitch_bytes = header.get_pitch_bytes(),
             .declared_count = 1});
  }
};

class PaletteBmp final : public FrameSource {
 public:
  PaletteBmp(const std::filesystem::path& path, const BmpHeader& header)
      : FrameSource(path), file_(path), header_(header) {
    describe(header.format, 1);
    constexpr std::uint64_t max_pixels_per_byte = 128;  // in a run
    file_.require(header.pixels_at, encode_values() ? format().pixel_count() / max_pixels_per_byte
                                                    : header.get_pitch_bytes() * format().height);
    const std::uint32_t maximum = 1U << header.bits;
    const std::uint32_t entries = header.palette_size == 0 ? maximum : std::min(header.palette_size, maximum);
    const HeaderFields palette(file_, header.palette_at, 4 * entries);
    for (std::uint32_t entry = 0; entry < entries; ++entry) {
      const auto [blue, green, red] = palette.get<std::array<std::byte, 3>>(4 * entry);
      std::ranges::copy(std::array{red, green, blue}, &rgb_[3 * entry]);
      set_colour(is_colour() || red != green || green != blue);
    }
    const std::array<Channel, 3> channels{{{rgb_.data(), 0, 3}, {rgb_.data(), 1, 3}, {rgb_.data(), 2, 3}}};
    convert_row({}, channels, static_cast<int>(grey_.size()), grey_.data());
  }

 private:
  [[nodiscard]] bool encode_values() const { return header_.compression == BmpHeader::run_lengths; }

  [[nodiscard]] std::byte* get_row_in(std::byte* frame, int stored_row) const {
    return frame + (header_.bottom_up ? format().height - 1 - stored_row : stored_row) * format().row_bytes();
  }

  /// Each pixel's index in the palette.
  void read_entries(std::byte* frame) {
    const std::uint64_t pitch = header_.get_pitch_bytes();
    const std::uint64_t maximum = 2 * (pitch + 2) * format().height + 2;
    const HeaderFields stored(file_, header_.pixels_at, std::min(file_.size() - header_.pixels_at, maximum));
    if (encode_values()) {
      expand_runs(stored.bytes, frame);
      return;
    }
    for (int y = 0; y < format().height; ++y) {
      const Channel row{&stored.bytes[y * pitch]};
      convert_row({SampleKind::unsigned_integer, header_.bits}, {&row, 1}, format().width, get_row_in(frame, y));
    }
  }

  void expand_runs(std::span<const std::byte> codes, std::byte* frame) const {
    std::fill_n(frame, format().bytes(), std::byte{});
    std::size_t at = 0;
    const auto next = [&] {
      if (at >= codes.size()) {
        throw Error("{}: the file is truncated", get_path().string());
      }
      return std::to_integer<int>(codes[at++]);
    };
    int x = 0;
    int y = 0;
    const auto put = [&](int entry) {
      if (x < format().width) {
        get_row_in(frame, y)[x++] = static_cast<std::byte>(entry);
      }
    };
    enum Escape : std::uint8_t { end_of_row, end_of_image, jump };
    while (y < format().height) {
      const int repeats = next();
      const int code = next();
      if (repeats > 0 || code > jump) {
        for (int i = 0; i < (repeats > 0 ? repeats : code); ++i) {
          put(repeats > 0 ? code : next());
        }
        at += at % 2;
      } else if (code == jump) {
        x = std::min(x + next(), format().width);
        y += next();
      } else {
        x = 0;
        y = code == end_of_row ? y + 1 : format().height;
      }
    }
  }

  void read_frame(std::uint64_t /*index*/, std::byte* destination) override {
    read_entries(destination);
    std::transform(destination, destination + format().bytes(), destination,
                   [grey = grey_](std::byte entry) { return grey[std::to_integer<int>(entry)]; });
  }

  void read_colour_frame(std::uint64_t /*index*/, std::byte* destination) override {
    read_entries(destination);
    for (std::size_t pixel = format().pixel_count(); pixel-- > 0;) {
      std::copy_n(&rgb_[3 * std::to_integer<int>(destination[pixel])], 3, destination + 3 * pixel);
    }
  }

  InputFile file_;
  BmpHeader header_;
  std::array<std::byte, 3 * 256> rgb_{};
  std::array<std::byte, 256> grey_{};
};

}  // namespace

std::unique_ptr<FrameSource> open_bmp(const std::filesystem::path& path) {
  InputFile file(path);
  const BmpHeader header(file);
  if (header.bits > 8) {
    return std::make_unique<TrueColourBmp>(path, header);
  }
  return std::make_unique<PaletteBmp>(path, header);
}

}  // namespace beadtrack
