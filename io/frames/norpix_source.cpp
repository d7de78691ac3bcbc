// StreamPix sequences. Each frame is followed by its time: uint32 seconds since 1970, uint16 milliseconds and, from
// version 5, uint16 microseconds.

#include <cmath>

#include "io/frames/frame_formats.h"
#include "io/frames/header_fields.h"
#include "io/frames/jpeg_decoder.h"
#include "io/frames/strided_source.h"

namespace beadtrack {
namespace {

struct NorpixHeader {
  static constexpr std::uint64_t short_bytes = 1024;
  static constexpr std::uint64_t long_bytes = 8192;  ///< from version 5

  enum Pixels : std::uint16_t {
    mono = 100,
    bayer = 101,
    mono_jpeg = 102,
    bgr = 200,
    bgr_jpeg = 201,
    rgb = 400,
    bgrx = 500
  };

  explicit NorpixHeader(InputFile& file) {
    const HeaderFields fields(file, 0, short_bytes);
    if (fields.get<std::uint32_t>(0) != 0xFEED) {
      throw Error("{}: not a NorPix sequence", file.get_path().string());
    }
    version = fields.get<std::int32_t>(28);
    width = fields.get<std::int32_t>(548);
    height = fields.get<std::int32_t>(552);
    bits = fields.get<std::uint32_t>(556);
    image_bytes = fields.get<std::uint32_t>(564);
    pixels = fields.get<std::uint32_t>(568);
    frame_count = fields.get<std::uint32_t>(572);
    origin = fields.get<std::uint32_t>(576);
    stride_bytes = fields.get<std::uint32_t>(580);
    rate_hz = fields.get<double>(584);
    compression = version >= 5 ? fields.get<std::uint32_t>(620) : 0;
  }

  [[nodiscard]] std::uint64_t stamp_bytes() const { return version >= 5 ? 8 : 6; }

  [[nodiscard]] std::int64_t stamp_us(InputFile& file, std::uint64_t offset) const {
    const HeaderFields stamp(file, offset, stamp_bytes());
    return (stamp.get<std::uint32_t>(0) * std::int64_t{1000} + stamp.get<std::uint16_t>(4)) * 1000 +
           (version >= 5 ? stamp.get<std::uint16_t>(6) : 0);
  }

  int version;
  int width;
  int height;
  std::uint32_t bits;  ///< of a pixel, with all its colours
  std::uint64_t image_bytes;
  std::uint32_t pixels;
  std::uint64_t frame_count;  ///< StreamPix may not have lived to update it
  std::uint64_t origin;       ///< where a recording in a loop starts
  std::uint64_t stride_bytes;
  double rate_hz;
  std::uint32_t compression;
};

/// Times from the frames' stamps, or from the nominal rate if those do not advance.
class NorpixClock {
 public:
  NorpixClock() = default;
  NorpixClock(std::int64_t first_us, std::int64_t last_us, double rate_hz)
      : first_us_(first_us), stamped_(first_us > 0 && last_us > first_us), rate_hz_(rate_hz) {}

  [[nodiscard]] SeriesPart get_part() const {
    return {.start_s = stamped_ ? std::optional(static_cast<double>(first_us_) / 1e6) : std::nullopt};
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index, std::int64_t stamp_us) const {
    if (stamped_) {
      return stamp_us >= first_us_ ? std::optional(static_cast<double>(stamp_us - first_us_) / 1e6) : std::nullopt;
    }
    return std::isnormal(rate_hz_) && rate_hz_ > 0 ? std::optional(static_cast<double>(index) / rate_hz_)
                                                   : std::nullopt;
  }

 private:
  std::int64_t first_us_ = 0;
  bool stamped_ = false;
  double rate_hz_ = 0;
};

class PlainSequence final : public StridedSource {
 public:
  PlainSequence(const std::filesystem::path& path, const NorpixHeader& header) : StridedSource(path), header_(header) {
    const FrameStorage frames = get_storage();
    lay_out(frames);
    const std::uint64_t body_bytes = get_file().size() - frames.first_byte;
    const std::uint64_t used_bytes = header.image_bytes + (add_stamp() ? header.stamp_bytes() : 0);
    get_file().require(frames.first_byte, used_bytes);
    std::uint64_t count = 1 + (body_bytes - used_bytes) / header.stride_bytes;
    bool cut = count < header.frame_count || body_bytes > count * header.stride_bytes;
    // The file may have been made longer than the recording turned out.
    if (const std::uint64_t stated = header.frame_count;
        stated > 0 && (stated == count || (stated < count && stamp_us(stated) <= stamp_us(stated - 1)))) {
      count = stated;
      cut = false;
    }
    describe(format(), count);
    if (header.origin > 0 && header.origin < count && stamp_us(header.origin) < stamp_us(header.origin - 1)) {
      first_slot_ = header.origin;
    }
    if (cut) {
      note_truncation(header.frame_count);
    }
    clock_ = {stamp_us(0), stamp_us(count - 1), header.rate_hz};
    set_part(clock_.get_part());
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    return index < get_frame_count() ? clock_.get_time_s(index, stamp_us(index)) : std::nullopt;
  }

 private:
  [[nodiscard]] FrameStorage get_storage() const {
    const std::uint32_t pixels = header_.pixels;
    const int samples = pixels == NorpixHeader::mono || pixels == NorpixHeader::bayer ? 1
                        : pixels == NorpixHeader::bgr || pixels == NorpixHeader::rgb  ? 3
                        : pixels == NorpixHeader::bgrx                                ? 4
                                                                                      : 0;
    if (samples == 0 || header_.compression != 0 || (header_.bits != 8U * samples && header_.bits != 16U * samples)) {
      throw Error("{}: NorPix format {} with {} bits a pixel and compression {} is not supported", get_path().string(),
                  pixels, header_.bits, header_.compression);
    }
    const std::uint64_t rows = std::max(header_.height, 1);
    const std::uint64_t row_bytes = static_cast<std::uint64_t>(std::max(header_.width, 0)) * (header_.bits / 8);
    if (header_.image_bytes / rows < row_bytes || header_.stride_bytes < header_.image_bytes) {
      throw Error("{}: the file is damaged: {} x {} px do not fit its frames of {} bytes", get_path().string(),
                  header_.width, header_.height, std::min(header_.image_bytes, header_.stride_bytes));
    }
    // Programs other than StreamPix write version 5 with the short header.
    const bool short_header =
        header_.version < 5 ||
        get_file().size() == NorpixHeader::short_bytes + header_.frame_count * header_.stride_bytes;
    const std::uint64_t pitch_bytes = header_.image_bytes / rows;
    return {.width = header_.width,
            .height = header_.height,
            .coding = {SampleKind::unsigned_integer, static_cast<int>(header_.bits) / samples},
            .samples = samples,
            .blue_first = samples > 1 && pixels != NorpixHeader::rgb,
            .first_byte = short_header ? NorpixHeader::short_bytes : NorpixHeader::long_bytes,
            .pitch_bytes = header_.image_bytes % rows == 0 ? pitch_bytes : row_bytes,
            .stride_bytes = header_.stride_bytes};
  }

  [[nodiscard]] std::uint64_t get_offset_of(std::uint64_t index) const override {
    return StridedSource::get_offset_of((first_slot_ + index) % get_frame_count());
  }

  [[nodiscard]] bool add_stamp() const { return header_.stride_bytes >= header_.image_bytes + header_.stamp_bytes(); }

  [[nodiscard]] std::int64_t stamp_us(std::uint64_t index) const {
    return add_stamp() ? header_.stamp_us(get_file(), get_offset_of(index) + header_.image_bytes) : 0;
  }

  NorpixHeader header_;
  std::uint64_t first_slot_ = 0;
  NorpixClock clock_;
};

/// Each frame is its length, which counts its own four bytes, a JPEG image, and its time.
class JpegSequence final : public FrameSource {
 public:
  JpegSequence(const std::filesystem::path& path, const NorpixHeader& header)
      : FrameSource(path), file_(path), header_(header), decoder_(path) {
    std::uint64_t at = starts_frame(NorpixHeader::short_bytes) ? NorpixHeader::short_bytes : NorpixHeader::long_bytes;
    bool cut = false;
    while (starts_frame(at) && !cut) {
      const std::uint64_t end = end_of(at) + 8;
      cut = end > file_.size();
      if (!cut) {
        starts_.push_back(at);
        at = starts_frame(end) ? end : end + 8;  // some versions pad the time
      }
    }
    if (starts_.empty()) {
      throw Error("{}: the file is truncated, or damaged: it has no whole frame", path.string());
    }
    const JpegDecoder::Header first = decoder_.read_header(get_image(0).bytes);
    describe(first.format, starts_.size());
    set_colour(first.colour);
    if (cut || get_frame_count() < header.frame_count) {
      note_truncation(header.frame_count);
    }
    clock_ = {stamp_us(0), stamp_us(get_frame_count() - 1), header.rate_hz};
    set_part(clock_.get_part());
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    return index < get_frame_count() ? clock_.get_time_s(index, stamp_us(index)) : std::nullopt;
  }

 private:
  [[nodiscard]] bool starts_frame(std::uint64_t offset) const {
    constexpr std::uint16_t start_of_image = 0xD8FF;
    return offset + 6 <= file_.size() && HeaderFields(file_, offset, 6).get<std::uint16_t>(4) == start_of_image &&
           end_of(offset) > offset + 6;
  }

  [[nodiscard]] std::uint64_t end_of(std::uint64_t start) const {
    return start + HeaderFields(file_, start, 4).get<std::uint32_t>(0);
  }

  [[nodiscard]] std::int64_t stamp_us(std::uint64_t index) const {
    return header_.stamp_us(file_, end_of(starts_[index]));
  }

  [[nodiscard]] HeaderFields get_image(std::uint64_t index) const {
    return {file_, starts_[index] + 4, end_of(starts_[index]) - starts_[index] - 4};
  }

  void read_frame(std::uint64_t index, std::byte* destination) override {
    decoder_.read_pixels(get_image(index).bytes, format(), Colours::grey, destination);
  }

  void read_colour_frame(std::uint64_t index, std::byte* destination) override {
    decoder_.read_pixels(get_image(index).bytes, format(), Colours::rgb, destination);
  }

  mutable InputFile file_;
  NorpixHeader header_;
  JpegDecoder decoder_;
  std::vector<std::uint64_t> starts_;
  NorpixClock clock_;
};

}  // namespace

std::unique_ptr<FrameSource> open_norpix(const std::filesystem::path& path) {
  InputFile file(path);
  const NorpixHeader header(file);
  if (header.compression == 1 || header.pixels == NorpixHeader::mono_jpeg || header.pixels == NorpixHeader::bgr_jpeg) {
    return std::make_unique<JpegSequence>(path, header);
  }
  return std::make_unique<PlainSequence>(path, header);
}

}  // namespace beadtrack
