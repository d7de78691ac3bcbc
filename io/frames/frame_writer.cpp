#include "io/frame_writer.h"

#include "core/error.h"
#include "io/format_table.h"
#include "io/frames/writer_formats.h"

namespace beadtrack {
namespace {

class RawEncoder final : public FrameEncoder {
 public:
  explicit RawEncoder(OutputFile file) : file_(std::move(file)) {}

  void add(std::span<const std::byte> pixels) override { file_.write(pixels); }
  void finish() override { file_.commit(); }

 private:
  OutputFile file_;
};

std::unique_ptr<FrameEncoder> make_encoder(OutputFile file, FramePlan plan) {
  validate(plan.format);
  const FormatName name = format_named(file.get_path());
  if (name.shape != FileShape::either) {
    plan.geometry.volume = name.shape == FileShape::volume;
  }
  if (name.format == FileFormat::tiff) {
    return make_tiff_encoder(std::move(file), plan);
  }
  if (name.format == FileFormat::png) {
    return make_png_encoder(std::move(file), plan);
  }
  if (plan.colours == Colours::rgb) {
    throw Error("{}: colour is written as .tif or .png", file.get_path().string());
  }
  if (name.format == FileFormat::mrc) {
    return make_mrc_encoder(std::move(file), plan);
  }
  if (name.format == FileFormat::spider) {
    return make_spider_encoder(std::move(file), plan);
  }
  if (is_named_as_raw(file.get_path())) {
    return std::make_unique<RawEncoder>(std::move(file));
  }
  throw Error("{}: frames are written as .tif, .raw, .mrc, .spi or .png", file.get_path().string());
}

class CheckedWriter final : public FrameWriter, public RgbWriter {
 public:
  CheckedWriter(OutputFile file, const FramePlan& plan)
      : path_(file.get_path()), format_(plan.format), encoder_(make_encoder(std::move(file), plan)) {}

  void write(const ImageView& frame) override {
    validate(frame);
    if (frame != format_) {
      throw Error("{}: a frame of {} x {} {} does not match the file", path_.string(), frame.width, frame.height,
                  get_name(frame.type));
    }
    // Also aligns the pixels.
    packed_.resize(frame.bytes());
    copy_pixels(frame, packed_.data());
    encoder_->add(packed_);
  }

  void write_rgb(std::span<const std::byte> rgb) override {
    if (rgb.size() != 3 * format_.bytes()) {
      throw Error("{}: {} bytes are not {} x {} RGB pixels", path_.string(), rgb.size(), format_.width, format_.height);
    }
    encoder_->add(rgb);
  }

  void close() override { encoder_->finish(); }

 private:
  std::filesystem::path path_;
  ImageFormat format_;
  std::unique_ptr<FrameEncoder> encoder_;
  std::vector<std::byte> packed_;
};

}  // namespace

std::unique_ptr<FrameWriter> make_frame_writer(OutputFile file, const ImageFormat& format, std::uint64_t frame_count,
                                               const Geometry& geometry) {
  return std::make_unique<CheckedWriter>(std::move(file), FramePlan{format, Colours::grey, frame_count, geometry});
}

std::unique_ptr<RgbWriter> make_rgb_writer(OutputFile file, const ImageFormat& format, std::uint64_t frame_count,
                                           const Geometry& geometry) {
  return std::make_unique<CheckedWriter>(std::move(file), FramePlan{format, Colours::rgb, frame_count, geometry});
}

void write_rgb_png(OutputFile file, int width, int height, std::span<const std::uint8_t> rgb) {
  const auto writer = make_rgb_writer(std::move(file), {width, height, PixelType::u8}, 1);
  writer->write_rgb(std::as_bytes(rgb));
  writer->close();
}

}  // namespace beadtrack
