// SPIDER images, volumes and stacks of images. All is float32, the header too. A stack has a header of its own, and
// then one before each image.

#include <cmath>

#include "io/frames/frame_formats.h"
#include "io/frames/headed_file.h"
#include "io/frames/header_fields.h"
#include "io/frames/strided_source.h"
#include "io/frames/writer_formats.h"

namespace beadtrack {
namespace {

namespace spider {

constexpr double um_per_angstrom = 1e-4;
constexpr int min_header_bytes = 1024;
constexpr int image_form = 1;
constexpr int volume_form = 3;

/// Numbered from 1, as in SPIDER's manual.
enum Word : std::uint8_t {
  slices = 1,
  rows = 2,
  records = 3,
  form = 5,
  deviation = 10,
  columns = 12,
  header_records = 13,
  scale = 21,
  header_bytes = 22,
  record_bytes = 23,
  stack = 24,
  image_count = 26,
  image_number = 27,
  pixel_angstrom = 38,
};

constexpr std::size_t get_position_of(Word word) { return 4 * (word - 1); }

}  // namespace spider

class SpiderSource final : public StridedSource {
 public:
  explicit SpiderSource(const std::filesystem::path& path)
      : StridedSource(path), header_(get_file(), 0, spider::min_header_bytes) {
    header_.big_endian = !is_plausible();
    if (!is_plausible()) {
      throw Error("{}: not a SPIDER file", path.string());
    }
    const int slices = std::abs(get_integer_word(spider::slices));
    const bool stack = get_integer_word(spider::stack) > 0;
    const int images = stack ? get_integer_word(spider::image_count) : 1;
    if (get_integer_word(spider::form) != spider::image_form && get_integer_word(spider::form) != spider::volume_form) {
      throw Error("{}: SPIDER's form {} is not supported; images and volumes are", path.string(),
                  get_integer_word(spider::form));
    }
    if (get_integer_word(spider::stack) < 0 || (images > 1 && slices > 1)) {
      throw Error("{}: indexed SPIDER stacks, and stacks of volumes, are not supported", path.string());
    }
    describe({get_integer_word(spider::columns), get_integer_word(spider::rows), PixelType::f32}, std::max(images, 0));
    const std::uint64_t header_bytes = get_integer_word(spider::header_bytes);
    lay_out({.width = format().width,
             .height = format().height,
             .coding = get_coding_of(PixelType::f32),
             .big_endian = header_.big_endian,
             .first_byte = (stack ? 2 : 1) * header_bytes,
             .stride_bytes = format().bytes() + (images > 1 ? header_bytes : 0),
             .declared_count = static_cast<std::uint64_t>(images) * slices});
    const double pixel_um = header_.get<float>(get_position_of(spider::pixel_angstrom)) * spider::um_per_angstrom;
    set_geometry({pixel_um, pixel_um, slices > 1 ? pixel_um : 0, slices > 1});
  }

 private:
  /// Zero unless the word is a whole number.
  [[nodiscard]] int get_integer_word(spider::Word word) const {
    const auto value = header_.get<float>(get_position_of(word));
    return std::abs(value) < 1e9F && value == std::floor(value) ? static_cast<int>(value) : 0;
  }

  [[nodiscard]] bool is_plausible() const {
    return get_integer_word(spider::slices) != 0 && get_integer_word(spider::rows) > 0 &&
           get_integer_word(spider::columns) > 0 && get_integer_word(spider::form) != 0 &&
           get_integer_word(spider::header_bytes) >= spider::min_header_bytes;
  }

  HeaderFields header_;
};

class SpiderEncoder final : public FrameEncoder {
 public:
  SpiderEncoder(OutputFile file, const FramePlan& plan)
      : plan_(plan),
        stack_(!plan.geometry.volume && plan.frame_count != 1),
        record_bytes_(4 * plan.format.width),
        header_records_((spider::min_header_bytes + record_bytes_ - 1) / record_bytes_),
        file_(std::move(file), header_records_ * record_bytes_) {}

  void add(std::span<const std::byte> pixels) override {
    ++frames_;
    if (stack_) {
      HeaderFields header = get_header_for(1);
      header.put<float>(get_position_of(spider::image_number), frames_);
      file_.write(header.bytes);
    }
    const std::vector<float> values = to_floats({plan_.format, pixels.data()});
    file_.write(std::as_bytes(std::span(values)));
  }

  void finish() override {
    HeaderFields header = get_header_for(stack_ ? 1 : frames_);
    if (stack_) {
      header.put<float>(get_position_of(spider::stack), 2);
      header.put<float>(get_position_of(spider::image_count), frames_);
    }
    file_.commit(header.bytes);
  }

 private:
  /// SPIDER has one size for all axes. Zero if ours differ.
  [[nodiscard]] double get_pixel_um() const {
    const Geometry& geometry = plan_.geometry;
    const auto alike = [&](double side_um) { return std::abs(side_um - geometry.pixel_x_um) < 1e-4 * side_um; };
    return alike(geometry.pixel_y_um) && (!geometry.volume || alike(geometry.z_step_um)) ? geometry.pixel_x_um : 0;
  }

  [[nodiscard]] HeaderFields get_header_for(int slices) const {
    HeaderFields header(header_records_ * record_bytes_);
    const auto put = [&](spider::Word word, double value) { header.put<float>(get_position_of(word), value); };
    put(spider::slices, slices);
    put(spider::rows, plan_.format.height);
    put(spider::columns, plan_.format.width);
    put(spider::records, header_records_ + static_cast<double>(slices) * plan_.format.height);
    put(spider::form, slices > 1 ? spider::volume_form : spider::image_form);
    put(spider::deviation, -1);  // not computed
    put(spider::header_records, header_records_);
    put(spider::scale, 1);
    put(spider::header_bytes, header_records_ * record_bytes_);
    put(spider::record_bytes, record_bytes_);
    put(spider::pixel_angstrom, get_pixel_um() / spider::um_per_angstrom);
    return header;
  }

  FramePlan plan_;
  bool stack_;
  int record_bytes_;
  int header_records_;
  HeadedFile file_;
  int frames_ = 0;
};

}  // namespace

std::unique_ptr<FrameSource> open_spider(const std::filesystem::path& path) {
  return std::make_unique<SpiderSource>(path);
}

std::unique_ptr<FrameEncoder> make_spider_encoder(OutputFile file, const FramePlan& plan) {
  return std::make_unique<SpiderEncoder>(std::move(file), plan);
}

}  // namespace beadtrack
