#include <png.h>

#include "core/error.h"
#include "io/frames/writer_formats.h"

namespace beadtrack {
namespace {

class PngEncoder final : public FrameEncoder {
 public:
  PngEncoder(OutputFile file, const FramePlan& plan) : file_(std::move(file)), plan_(plan) {
    require(plan.frame_count <= 1 && plan.format.type != PixelType::f32);
  }

  void add(std::span<const std::byte> pixels) override {
    require(!written_);
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = plan_.format.width;
    image.height = plan_.format.height;
    image.format = (plan_.colours == Colours::rgb ? PNG_FORMAT_FLAG_COLOR : 0) |
                   (plan_.format.type == PixelType::u16 ? PNG_FORMAT_FLAG_LINEAR : 0);
    image.flags = PNG_IMAGE_FLAG_FAST;
    if (png_image_write_to_file(&image, file_.get_temporary_path().c_str(), 0, pixels.data(), 0, nullptr) == 0) {
      throw Error("{}: cannot write: {}", file_.get_path().string(), static_cast<const char*>(image.message));
    }
    written_ = true;
  }

  void finish() override {
    require(written_);
    file_.commit();
  }

 private:
  void require(bool fits) const {
    if (!fits) {
      throw Error("{}: a PNG file holds one frame of 8 or 16 bits; write .tif instead", file_.get_path().string());
    }
  }

  OutputFile file_;
  FramePlan plan_;
  bool written_ = false;
};

}  // namespace

std::unique_ptr<FrameEncoder> make_png_encoder(OutputFile file, const FramePlan& plan) {
  return std::make_unique<PngEncoder>(std::move(file), plan);
}

}  // namespace beadtrack
