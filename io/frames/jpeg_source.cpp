#include <turbojpeg.h>

#include "core/error.h"
#include "io/frames/frame_formats.h"
#include "io/frames/jpeg_decoder.h"
#include "io/input_file.h"

namespace beadtrack {
namespace {

class JpegSource final : public FrameSource {
 public:
  explicit JpegSource(const std::filesystem::path& path)
      : FrameSource(path), content_(InputFile(path).read_all(max_file_bytes)), decoder_(path) {
    const JpegDecoder::Header header = decoder_.read_header(get_byte_count());
    describe(header.format, 1);
    set_colour(header.colour);
  }

 private:
  static constexpr std::uint64_t max_file_bytes = 1U << 31U;

  void read_frame(std::uint64_t /*index*/, std::byte* destination) override {
    decoder_.read_pixels(get_byte_count(), format(), Colours::grey, destination);
  }

  void read_colour_frame(std::uint64_t /*index*/, std::byte* destination) override {
    decoder_.read_pixels(get_byte_count(), format(), Colours::rgb, destination);
  }

  [[nodiscard]] std::span<const std::byte> get_byte_count() const { return std::as_bytes(std::span(content_)); }

  std::string content_;
  JpegDecoder decoder_;
};

}  // namespace

JpegDecoder::JpegDecoder(std::filesystem::path path) : path_(std::move(path)), handle_(tjInitDecompress(), tjDestroy) {}

JpegDecoder::Header JpegDecoder::read_header(std::span<const std::byte> jpeg) {
  ImageFormat format;
  int subsampling = 0;
  int colour_space = 0;
  check(tjDecompressHeader3(handle_.get(), reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size(),
                            &format.width, &format.height, &subsampling, &colour_space));
  // A block of 8 x 8 pixels takes a bit at the very least.
  if (format.pixel_count() / 512 > jpeg.size()) {
    throw Error("{}: the file is truncated: {} bytes cannot hold {} x {} px", path_.string(), jpeg.size(), format.width,
                format.height);
  }
  return {format, colour_space != TJCS_GRAY};
}

void JpegDecoder::read_pixels(std::span<const std::byte> jpeg, const ImageFormat& format, Colours colours,
                              std::byte* destination) {
  // TurboJPEG would scale the image to fit.
  if (const ImageFormat found = read_header(jpeg).format; found != format) {
    throw Error("{}: a frame is {} x {} px instead of {} x {}", path_.string(), found.width, found.height, format.width,
                format.height);
  }
  check(tjDecompress2(handle_.get(), reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size(),
                      reinterpret_cast<unsigned char*>(destination), format.width, 0, format.height,
                      colours == Colours::rgb ? TJPF_RGB : TJPF_GRAY,
                      TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
}

void JpegDecoder::check(int result) const {
  if (result != 0) {
    throw Error("{}: cannot read as JPEG: {}", path_.string(), tjGetErrorStr2(handle_.get()));
  }
}

std::unique_ptr<FrameSource> open_jpeg(const std::filesystem::path& path) { return std::make_unique<JpegSource>(path); }

}  // namespace beadtrack
