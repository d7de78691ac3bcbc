#include <cerrno>

#include "core/error.h"
#include "io/frames/tiff/tiff_handle.h"
#include "io/frames/writer_formats.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

/// In ImageJ's words, which most programs read. With "images=", ImageJ would expect the frames back to back.
std::string make_imagej_description(const FramePlan& plan) {
  const Geometry& geometry = plan.geometry;
  std::string text = fmt::format("ImageJ=1.11a\n{}={}\n", geometry.volume ? "slices" : "frames", plan.frame_count);
  if (geometry.pixel_x_um > 0 || geometry.z_step_um > 0) {
    text += "unit=micron\n";
  }
  if (geometry.volume && geometry.z_step_um > 0) {
    text += fmt::format("spacing={}\n", geometry.z_step_um);
  }
  return text;
}

class TiffEncoder final : public FrameEncoder {
 public:
  TiffEncoder(OutputFile file, const FramePlan& plan) : file_(std::move(file)), plan_(plan) {
    constexpr std::uint64_t directory_bytes = 256;
    const std::uint64_t page_bytes = plan.format.bytes() * static_cast<int>(plan.colours) + directory_bytes;
    const bool big = plan.frame_count >= UINT32_MAX / page_bytes;
    tiff_.reset(
        TIFFOpenExt(file_.get_temporary_path().c_str(), big ? "w8" : "w", make_quiet_tiff_options(fault_).get()));
    check(tiff_ != nullptr);
    if (plan.geometry.volume || plan.geometry.pixel_x_um > 0) {
      TIFFSetField(tiff_.get(), TIFFTAG_IMAGEDESCRIPTION, make_imagej_description(plan).c_str());
    }
  }

  void add(std::span<const std::byte> pixels) override {
    TIFF* tiff = tiff_.get();
    check(tiff != nullptr);
    errno = 0;
    const ImageFormat& format = plan_.format;
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, format.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, format.height);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, format.height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(plan_.colours));
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * get_bytes_per_pixel(format.type));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, format.type == PixelType::f32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, plan_.colours == Colours::rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    if (const Geometry& geometry = plan_.geometry; geometry.pixel_x_um > 0 && geometry.pixel_y_um > 0) {
      TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
      TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1 / geometry.pixel_x_um);
      TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1 / geometry.pixel_y_um);
    }
    // A raw strip is only read.
    void* strip = const_cast<std::byte*>(pixels.data());
    check(TIFFWriteRawStrip(tiff, 0, strip, std::ssize(pixels)) >= 0 && TIFFWriteDirectory(tiff) != 0);
  }

  void finish() override {
    tiff_.reset();
    check(fault_.empty());
    file_.commit();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) {
      throw errno != 0 ? make_system_error(file_.get_path(), "write")
                       : Error("{}: cannot write: {}", file_.get_path().string(), fault_);
    }
  }

  OutputFile file_;
  FramePlan plan_;
  std::string fault_;
  TiffHandle tiff_{nullptr, TIFFClose};
};

}  // namespace

std::unique_ptr<FrameEncoder> make_tiff_encoder(OutputFile file, const FramePlan& plan) {
  return std::make_unique<TiffEncoder>(std::move(file), plan);
}

}  // namespace beadtrack
