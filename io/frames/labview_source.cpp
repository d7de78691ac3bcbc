// A 2-D array as LabVIEW writes it, and BeadTracker its .bin images and calibrations: int32 rows and columns, then the
// elements. The file's size gives their type and the byte order.

#include "io/frames/frame_formats.h"
#include "io/frames/header_fields.h"
#include "io/frames/strided_source.h"

namespace beadtrack {
namespace {

class LabviewSource final : public StridedSource {
 public:
  explicit LabviewSource(const std::filesystem::path& path) : StridedSource(path) {
    constexpr std::uint64_t header_bytes = 8;
    HeaderFields header =
        get_file().size() > header_bytes ? HeaderFields(get_file(), 0, header_bytes) : HeaderFields(8);
    header.big_endian = header.get<std::uint32_t>(0) > max_frame_side_px;
    for (const PixelType type : {PixelType::u8, PixelType::u16, PixelType::f32}) {
      const ImageFormat guess{header.get<std::int32_t>(4), header.get<std::int32_t>(0), type};
      if (guess.width > 0 && guess.height > 0 && header_bytes + guess.bytes() == get_file().size()) {
        lay_out({.width = guess.width,
                 .height = guess.height,
                 .coding = get_coding_of(type),
                 .big_endian = header.big_endian,
                 .first_byte = header_bytes});
        return;
      }
    }
    throw Error("{}: not a whole LabVIEW array; for raw frames give --raw WxH:u8|u16|f32[:FRAME_HEADER_BYTES]",
                path.string());
  }
};

}  // namespace

std::unique_ptr<FrameSource> open_labview_array(const std::filesystem::path& path) {
  return std::make_unique<LabviewSource>(path);
}

}  // namespace beadtrack
