// libpng's simplified reader would apply gamma, which changes the pixel values.

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstring>

#include "core/error.h"
#include "io/frames/frame_formats.h"
#include "io/frames/samples.h"
#include "io/input_file.h"

namespace beadtrack {
namespace {

/// One pass over a file's bytes, to rows of grey or RGB samples of 8 or 16 bits.
class PngDecoder {
 public:
  PngDecoder(const std::filesystem::path& path, std::string_view content)
      : path_(path),
        remaining_(content),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) {
      throw std::bad_alloc();
    }
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageFormat read_header() {
    guarded([this] {
      png_set_read_fn(png_, this, read_png_bytes);
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_strip_alpha(png_);
      png_set_swap(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    return {static_cast<int>(png_get_image_width(png_, info_)), static_cast<int>(png_get_image_height(png_, info_)),
            get_coding().get_pixel_type()};
  }

  /// After read_header.
  [[nodiscard]] bool is_colour() const { return png_get_channels(png_, info_) != 1; }

  void read_pixels(std::byte* destination, Colours requested) {
    const ImageFormat format = read_header();
    const bool direct = !is_colour() || requested == Colours::rgb;
    const std::size_t row_bytes = png_get_rowbytes(png_, info_);
    std::vector<std::byte> colours(direct ? 0 : row_bytes * format.height);
    std::vector<png_bytep> rows(format.height);
    for (int y = 0; y < format.height; ++y) {
      rows[y] = reinterpret_cast<png_bytep>((direct ? destination : colours.data()) + y * row_bytes);
    }
    guarded([&] { png_read_image(png_, rows.data()); });
    for (int y = 0; !direct && y < format.height; ++y) {
      const std::byte* row = colours.data() + y * row_bytes;
      const std::array<Channel, 3> channels{{{row, 0, 3}, {row, 1, 3}, {row, 2, 3}}};
      convert_row(get_coding(), channels, format.width, destination + y * format.row_bytes());
    }
  }

 private:
  [[nodiscard]] SampleCoding get_coding() const {
    return {SampleKind::unsigned_integer, png_get_bit_depth(png_, info_)};
  }

  /// libpng leaves by longjmp, so `calls` may own nothing.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw Error("{}: cannot read as PNG: {}", path_.string(), fault_);
    }
    calls();
  }

  static void fail(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->fault_ = message;
    png_longjmp(png, 1);
  }

  static void read_png_bytes(png_structp png, png_bytep destination, std::size_t count) {
    std::string_view& remaining = static_cast<PngDecoder*>(png_get_io_ptr(png))->remaining_;
    if (count > remaining.size()) {
      png_error(png, "the file is truncated");
    }
    std::memcpy(destination, remaining.data(), count);
    remaining.remove_prefix(count);
  }

  std::filesystem::path path_;
  std::string_view remaining_;
  std::string fault_;
  png_structp png_;
  png_infop info_;
};

class PngSource final : public FrameSource {
 public:
  explicit PngSource(const std::filesystem::path& path)
      : FrameSource(path), content_(InputFile(path).read_all(max_file_bytes)) {
    PngDecoder decoder(path, content_);
    describe(decoder.read_header(), 1);
    set_colour(decoder.is_colour());
    if (format().pixel_count() / max_pixels_per_byte > content_.size()) {
      throw Error("{}: the file is truncated: {} bytes cannot hold {} x {} px", path.string(), content_.size(),
                  format().width, format().height);
    }
  }

 private:
  static constexpr std::uint64_t max_file_bytes = 1U << 31U;
  static constexpr std::size_t max_pixels_per_byte = 8256;  // one-bit pixels at Deflate's limit of 1032 to 1

  void read_frame(std::uint64_t /*index*/, std::byte* destination) override {
    PngDecoder(get_path(), content_).read_pixels(destination, Colours::grey);
  }

  void read_colour_frame(std::uint64_t /*index*/, std::byte* destination) override {
    PngDecoder(get_path(), content_).read_pixels(destination, Colours::rgb);
  }

  std::string content_;
};

}  // namespace

std::unique_ptr<FrameSource> open_png(const std::filesystem::path& path) { return std::make_unique<PngSource>(path); }

}  // namespace beadtrack
