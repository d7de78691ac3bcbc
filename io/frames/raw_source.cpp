#include <algorithm>
#include <array>
#include <numeric>

#include "core/error.h"
#include "core/parse_number.h"
#include "io/frames/frame_formats.h"
#include "io/frames/strided_source.h"

namespace beadtrack {
namespace {

class RawSource final : public StridedSource {
 public:
  RawSource(const std::filesystem::path& path, const RawLayout& layout) : StridedSource(path) {
    describe(layout.format, 1);
    const std::uint64_t stride_bytes = layout.frame_header_bytes + layout.format.bytes();
    const bool ragged = get_file().size() % stride_bytes != 0;
    if (get_file().size() >= stride_bytes) {
      lay_out({.width = layout.format.width,
               .height = layout.format.height,
               .coding = get_coding_of(layout.format.type),
               .first_byte = layout.frame_header_bytes,
               .stride_bytes = stride_bytes});
    }
    if (ragged && !are_frames_aligned(stride_bytes)) {
      throw Error("{}: {} bytes are not a whole number of {}-byte frames; the file is truncated, or --raw is wrong",
                  path.string(), get_file().size(), stride_bytes);
    }
    if (ragged) {
      note_truncation();
    }
  }

 private:
  /// Tells a recording that was cut short from a wrong layout, under which each frame is displaced from the one before.
  /// Successive frames must match better as they lie than a pixel or a row aside, and far better than out of register.
  bool are_frames_aligned(std::uint64_t stride_bytes) {
    constexpr std::uint64_t max_pairs = 16;
    constexpr std::size_t max_pixels = std::size_t{1} << 24U;
    const std::ptrdiff_t row = format().width;
    const auto count = static_cast<std::ptrdiff_t>(format().pixel_count());
    // What is left over may be a whole frame, of which the layout takes several for one.
    const auto parts = static_cast<std::ptrdiff_t>(stride_bytes / std::gcd(stride_bytes, get_file().size()));
    const std::ptrdiff_t far = parts <= 8 ? count / parts : format().height / 7 * row + row / 7 + 2;
    const std::array<std::ptrdiff_t, 6> shifts{0, 1, -1, row, -row, far};
    const std::uint64_t pairs = std::min({get_frame_count() - 1, max_pairs, std::uint64_t{1} + max_pixels / count});
    std::array<double, shifts.size()> mismatch{};
    for (std::uint64_t pair = 0; pair < pairs; ++pair) {
      const std::uint64_t index = pair * ((get_frame_count() - 1) / pairs);
      const std::vector<float> before = to_floats(read(index).view());
      const std::vector<float> after = to_floats(read(index + 1).view());
      for (std::size_t trial = 0; trial < shifts.size(); ++trial) {
        for (std::ptrdiff_t i = 0, j = (count + shifts[trial]) % count; i < count; ++i, j = j + 1 < count ? j + 1 : 0) {
          const double difference = static_cast<double>(after[j]) - before[i];
          mismatch[trial] += difference * difference;
        }
      }
    }
    return mismatch.front() < 0.8 * mismatch.back() &&
           mismatch.front() < *std::min_element(mismatch.begin() + 1, mismatch.end());
  }
};

}  // namespace

RawLayout parse_raw_layout(std::string_view text) {
  std::string_view remaining = text;
  const auto take = [&](std::string_view word) {
    const bool found = remaining.starts_with(word);
    remaining.remove_prefix(found ? word.size() : 0);
    return found;
  };
  const auto take_number = [&]<class Number>(Number& value) {
    const std::string_view digits = remaining.substr(0, remaining.find_first_of("xX:"));
    remaining.remove_prefix(digits.size());
    const auto number = parse_number<Number>(digits);
    value = number.value_or(0);
    return number.has_value();
  };
  constexpr std::array<std::string_view, 3> type_names{":u8", ":u16", ":f32"};
  RawLayout layout;
  const bool sized = take_number(layout.format.width) && (take("x") || take("X")) && take_number(layout.format.height);
  const auto type = std::ranges::find_if(type_names, take) - type_names.begin();
  std::uint32_t header_bytes = 0;
  if (!sized || type == std::ssize(type_names) || (take(":") && !take_number(header_bytes)) || !remaining.empty()) {
    throw Error("--raw '{}' is not WxH:u8|u16|f32[:FRAME_HEADER_BYTES], such as 640x480:u16", text);
  }
  layout.format.type = static_cast<PixelType>(type);
  layout.frame_header_bytes = header_bytes;
  return layout;
}

std::unique_ptr<FrameSource> open_raw(const std::filesystem::path& path, const RawLayout& layout) {
  return std::make_unique<RawSource>(path, layout);
}

}  // namespace beadtrack
