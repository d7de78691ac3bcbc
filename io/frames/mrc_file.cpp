// MRC2014 and CCP4 maps, with IMOD's unsigned bytes and RGB. Rows are taken in the order that they are stored.

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/format_table.h"
#include "io/frames/frame_formats.h"
#include "io/frames/headed_file.h"
#include "io/frames/header_fields.h"
#include "io/frames/strided_source.h"
#include "io/frames/writer_formats.h"

namespace beadtrack {
namespace {

namespace mrc {

constexpr std::size_t header_bytes = 1024;
constexpr double um_per_angstrom = 1e-4;

/// Byte offsets. The fields up to `axes`, but for `mode`, and `origin` have three words each.
enum Field : std::uint8_t {
  size = 0,
  mode = 12,
  start = 16,
  intervals = 28,
  cell_angstrom = 40,
  cell_degrees = 52,
  axes = 64,
  lowest = 76,
  highest = 80,
  mean = 84,
  space_group = 88,
  extension_bytes = 92,
  version = 108,
  imod_stamp = 152,
  imod_flags = 156,
  origin = 196,
  signature = 208,
  machine_stamp = 212,
  deviation = 216,
};

enum Mode : std::uint8_t { bytes = 0, int16 = 1, float32 = 2, uint16 = 6, float16 = 12, rgb = 16 };

/// The given axes if they are an order of 1, 2 and 3.
std::array<std::int32_t, 3> get_valid_axes(const std::array<std::int32_t, 3>& input) {
  const std::array<std::int32_t, 3> usual{1, 2, 3};
  return std::ranges::is_permutation(input, usual) ? input : usual;
}

}  // namespace mrc

class MrcSource final : public StridedSource {
 public:
  explicit MrcSource(const std::filesystem::path& path)
      : StridedSource(path), header_(get_file(), 0, mrc::header_bytes) {
    // Old files have no machine stamp, and some have a wrong one.
    header_.big_endian =
        std::max(header_.get<std::uint32_t>(mrc::size), header_.get<std::uint32_t>(mrc::mode)) > 0xFFFF;
    if (std::min({get_word(mrc::size, 0), get_word(mrc::size, 1), get_word(mrc::size, 2)}) < 1 ||
        get_word(mrc::extension_bytes) < 0) {
      throw Error("{}: not an MRC file", path.string());
    }
    lay_out({.width = get_word(mrc::size, 0),
             .height = get_word(mrc::size, 1),
             .coding = get_coding(),
             .big_endian = header_.big_endian,
             .samples = get_word(mrc::mode) == mrc::rgb ? 3 : 1,
             .first_byte = mrc::header_bytes + get_word(mrc::extension_bytes),
             .declared_count = static_cast<std::uint64_t>(get_word(mrc::size, 2))});
    set_geometry(read_geometry());
  }

 private:
  [[nodiscard]] std::int32_t get_word(mrc::Field field, int index = 0) const {
    return header_.get<std::int32_t>(field + 4 * index);
  }

  [[nodiscard]] SampleCoding get_coding() const {
    constexpr std::int32_t imod = 1146047817;
    const bool unsigned_bytes = get_word(mrc::imod_stamp) == imod && get_word(mrc::imod_flags) % 2 == 0;
    switch (get_word(mrc::mode)) {
      case mrc::bytes:
        return {unsigned_bytes ? SampleKind::unsigned_integer : SampleKind::signed_integer, 8};
      case mrc::int16:
        return {SampleKind::signed_integer, 16};
      case mrc::float32:
        return {SampleKind::floating_point, 32};
      case mrc::uint16:
        return {SampleKind::unsigned_integer, 16};
      case mrc::float16:
        return {SampleKind::floating_point, 16};
      case mrc::rgb:
        return {SampleKind::unsigned_integer, 8};
      default:
        throw Error("{}: MRC mode {} is not supported; 0, 1, 2, 6, 12 and 16 are", get_path().string(),
                    get_word(mrc::mode));
    }
  }

  [[nodiscard]] Geometry read_geometry() const {
    Geometry geometry;
    MapPlacement& placement = geometry.placement;
    placement.axes = mrc::get_valid_axes({get_word(mrc::axes, 0), get_word(mrc::axes, 1), get_word(mrc::axes, 2)});
    std::array<double, 3> step_um{};
    for (int i = 0; i < 3; ++i) {
      placement.start[i] = get_word(mrc::start, i);
      placement.origin_angstrom[i] = header_.get<float>(mrc::origin + 4 * i);
      const int axis = placement.axes[i] - 1;
      if (const int intervals = get_word(mrc::intervals, axis); intervals > 0) {
        step_um[i] = header_.get<float>(mrc::cell_angstrom + 4 * axis) * mrc::um_per_angstrom / intervals;
      }
    }
    // Space group 0 should mean a stack, but many programs leave it so in a volume.
    const int sections = get_word(mrc::size, 2);
    const bool crystal = get_word(mrc::space_group) >= 1 && get_word(mrc::space_group) <= 230;
    geometry.volume = sections > 1 && format_named(get_path()).shape != FileShape::stack &&
                      (crystal || get_word(mrc::intervals, placement.axes[2] - 1) == sections);
    geometry.pixel_x_um = step_um[0];
    geometry.pixel_y_um = step_um[1];
    geometry.z_step_um = geometry.volume ? step_um[2] : 0;
    return geometry;
  }

  HeaderFields header_;
};

class MrcEncoder final : public FrameEncoder {
 public:
  MrcEncoder(OutputFile file, const FramePlan& plan) : file_(std::move(file), mrc::header_bytes), plan_(plan) {}

  void add(std::span<const std::byte> pixels) override {
    with_pixel_type(plan_.format.type, [&]<class Pixel>(Pixel) { measure<Pixel>(pixels.data()); });
    ++sections_;
    if (plan_.format.type != PixelType::u8) {
      file_.write(pixels);
      return;
    }
    // Programs disagree on whether MRC's bytes have a sign.
    widened_.resize(pixels.size());
    std::ranges::transform(pixels, widened_.begin(), [](std::byte value) { return static_cast<std::uint16_t>(value); });
    file_.write(std::as_bytes(std::span(widened_)));
  }

  void finish() override {
    const Geometry& geometry = plan_.geometry;
    const std::array size{plan_.format.width, plan_.format.height, sections_};
    const std::array step_um{geometry.pixel_x_um, geometry.pixel_y_um,
                             geometry.volume ? geometry.z_step_um : geometry.pixel_x_um};
    const std::array axes = mrc::get_valid_axes(geometry.placement.axes);
    HeaderFields header(mrc::header_bytes);
    for (int i = 0; i < 3; ++i) {
      const int intervals = i == 2 && !geometry.volume ? 1 : size[i];
      header.put<std::int32_t>(mrc::size + 4 * i, size[i]);
      header.put<std::int32_t>(mrc::start + 4 * i, geometry.placement.start[i]);
      header.put<std::int32_t>(mrc::axes + 4 * i, axes[i]);
      header.put<std::int32_t>(mrc::intervals + 4 * (axes[i] - 1), intervals);
      header.put<float>(mrc::cell_angstrom + 4 * (axes[i] - 1), intervals * step_um[i] / mrc::um_per_angstrom);
      header.put<float>(mrc::cell_degrees + 4 * i, 90);
      header.put<float>(mrc::origin + 4 * i, geometry.placement.origin_angstrom[i]);
    }
    const double count = std::max(static_cast<double>(count_), 1.0);
    header.put<std::int32_t>(mrc::mode, plan_.format.type == PixelType::f32 ? mrc::float32 : mrc::uint16);
    header.put<float>(mrc::lowest, lowest_);
    header.put<float>(mrc::highest, highest_);
    header.put<float>(mrc::mean, pivot_ + sum_ / count);
    header.put<float>(mrc::deviation, std::sqrt(std::max(squares_ / count - std::pow(sum_ / count, 2), 0.0)));
    header.put<std::int32_t>(mrc::space_group, geometry.volume ? 1 : 0);
    header.put<std::int32_t>(mrc::version, 20140);
    header.put(mrc::signature, std::array{'M', 'A', 'P', ' '});
    header.put<std::uint16_t>(mrc::machine_stamp, 0x4444);
    file_.commit(header.bytes);
  }

 private:
  /// Viewers set their contrast by the header's statistics.
  template <class Pixel>
  void measure(const std::byte* pixels) {
    for (std::size_t i = 0; i < plan_.format.pixel_count(); ++i) {
      if (const float value = read_pixel<Pixel>(pixels + i * sizeof(Pixel), 0); std::isfinite(value)) {
        pivot_ = count_++ == 0 ? value : pivot_;
        lowest_ = std::min(lowest_, value);
        highest_ = std::max(highest_, value);
        sum_ += value - pivot_;
        squares_ += (value - pivot_) * (value - pivot_);
      }
    }
  }

  HeadedFile file_;
  FramePlan plan_;
  int sections_ = 0;
  std::vector<std::uint16_t> widened_;
  std::uint64_t count_ = 0;
  float lowest_ = std::numeric_limits<float>::max();
  float highest_ = std::numeric_limits<float>::lowest();
  double pivot_ = 0;  ///< the first value, which the sums are about
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

std::unique_ptr<FrameSource> open_mrc(const std::filesystem::path& path) { return std::make_unique<MrcSource>(path); }

std::unique_ptr<FrameEncoder> make_mrc_encoder(OutputFile file, const FramePlan& plan) {
  return std::make_unique<MrcEncoder>(std::move(file), plan);
}

}  // namespace beadtrack
