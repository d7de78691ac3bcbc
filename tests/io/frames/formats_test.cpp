// Files of other programs, put together here byte by byte.

#include <turbojpeg.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "io/frame_source.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

struct Bytes {
  std::string text{};
  bool big_endian = false;

  template <class... Number>
  Bytes& at(std::size_t offset, Number... values) {
    ((put(offset, values), offset += sizeof(values)), ...);
    return *this;
  }
  template <class... Number>
  Bytes& add(Number... values) {
    return at(text.size(), values...);
  }
  template <class Number>
  void put(std::size_t offset, Number value) {
    text.resize(std::max(text.size(), offset + sizeof(value)));
    std::memcpy(&text[offset], &value, sizeof(value));
    if (big_endian) {
      std::reverse(&text[offset], &text[offset] + sizeof(value));
    }
  }
};

using Short = std::uint16_t;

class FormatsTest : public FileTest {
 protected:
  std::vector<float> get_pixels_of(std::string_view name, const std::string& content, std::uint64_t frame = 0) {
    return get_values(open_frames(save(name, content))->read(frame));
  }

  static Bytes make_mrc_header(int width, int height, int sections, int mode, bool big_endian = false) {
    return Bytes{std::string(1024, '\0'), big_endian}.at(0, width, height, sections, mode);
  }

  static Bytes make_spider_header(float width, float height, float slices) {
    return Bytes{std::string(1024, '\0'), true}.at(0, slices, height).at(16, 3.F).at(44, width).at(84, 1024.F);
  }

  static Bytes make_bmp_header(int width, int height, Short bits, int compression, const std::string& palette = "") {
    Bytes file{"BM"};
    file.at(10, 54 + static_cast<int>(palette.size()), 40, width, height, Short{1}, bits, compression);
    file.at(46, static_cast<int>(palette.size() / 4), 0).text += palette;
    return file;
  }

  static Bytes make_norpix_header(int version, int width, int height, int bits, int pixels, int frames, int stride) {
    Bytes file{std::string(version >= 5 && stride != 0 ? 8192 : 1024, '\0')};
    const int bytes = static_cast<int>(static_cast<std::uint64_t>(width) * height * bits / 8);
    return file.at(0, 0xFEED)
        .at(28, version, 1024)
        .at(548, width, height, bits, 8, bytes, pixels, frames, 0, stride, 4.0);
  }

  /// Uncompressed, at 50 Hz. Frame i is grey i, but for its top row, which is 200.
  static std::string make_avi_file(int frames) {
    constexpr int side = 16;
    const auto chunk = [](const std::string& name, const std::string& body) {
      return Bytes{name}.add(static_cast<int>(body.size())).text + body;
    };
    const std::string main = Bytes{}.at(0, 20000, 0, 0, 0, frames, 0, 1, 0, side, side).at(52, 0).text;
    const std::string stream = Bytes{"vidsDIB "}.at(20, 1, 50, 0, frames).at(52, 0).text;
    const std::string bitmap = Bytes{}.add(40, side, side, Short{1}, Short{24}).at(36, 0).text;
    std::string movie = "movi";
    for (int frame = 0; frame < frames; ++frame) {
      movie +=
          chunk("00db", std::string(3 * side * (side - 1), static_cast<char>(frame)) + std::string(3 * side, '\xC8'));
    }
    const std::string streams = chunk("LIST", "strl" + chunk("strh", stream) + chunk("strf", bitmap));
    return chunk("RIFF", "AVI " + chunk("LIST", "hdrl" + chunk("avih", main) + streams) + chunk("LIST", movie));
  }
};

TEST_F(FormatsTest, MrcHasItsModesInEitherByteOrder) {
  for (const bool big : {false, true}) {
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(2, 1, 1, 0, big).text + "\x05\xFE"), ElementsAre(5, -2));
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(2, 1, 1, 0, big).at(152, 1146047817).text + "\x05\xFE"),
                ElementsAre(5, 254));
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(1, 1, 2, 1, big).add(Short{1}, Short{65533}).text, 1),
                ElementsAre(-3));
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(1, 1, 1, 2, big).at(92, 4).add(9.F, 2.5F).text),
                ElementsAre(2.5));
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(1, 1, 1, 6, big).add(Short{65533}).text), ElementsAre(65533));
    EXPECT_THAT(get_pixels_of("a.mrc", make_mrc_header(2, 1, 1, 12, big).add(Short{0xC100}, Short{1}).text),
                ElementsAre(-2.5, 0x1p-24));
  }
  EXPECT_THAT(capture_error([&] { get_pixels_of("a.mrc", make_mrc_header(1, 1, 1, 4).add(0.0).text); }),
              HasSubstr("mode 4"));
}

TEST_F(FormatsTest, SpiderMayBeBigEndian) {
  EXPECT_THAT(get_pixels_of("a.vol", make_spider_header(2, 1, 2).add(1.F, 2.F, 3.F, -4.F).text, 1), ElementsAre(3, -4));
}

TEST_F(FormatsTest, BitmapsStartAtTheBottom) {
  const std::string greys = "\x0A\x0A\x0A\0\x14\x14\x14\0\x1E\x1E\x1E\0"s;
  EXPECT_THAT(get_pixels_of("a.bmp", make_bmp_header(2, 2, 8, 0, greys).text + "\0\1..\2\0.."s),
              ElementsAre(30, 10, 10, 20));
  EXPECT_FALSE(open_frames(get_path("a.bmp"))->is_colour());
  EXPECT_THAT(get_pixels_of("a.bmp", make_bmp_header(2, -2, 4, 0, greys).text + "\x01...\x20..."),
              ElementsAre(10, 20, 30, 10));
  EXPECT_THAT(get_pixels_of("a.bmp", make_bmp_header(3, 2, 8, 1, greys).text + "\3\1\0\0\0\3\2\0\1\0\0\1"s),
              ElementsAre(30, 10, 20, 20, 20, 20));
  for (const std::string& file :
       {make_bmp_header(1, 2, 24, 0).text + "\3\2\1.\6\5\4.", make_bmp_header(1, 2, 32, 0).text + "\3\2\1.\6\5\4.",
        make_bmp_header(1, 2, 1, 0, "\3\2\1.\6\5\4.").text + "\0...\x80..."s}) {
    EXPECT_THAT(get_pixels_of("a.bmp", file), ElementsAre(5, 2));
    Image rgb({3, 2});
    open_frames(get_path("a.bmp"))->read_rgb(0, rgb.data());
    EXPECT_THAT(get_values(rgb), ElementsAre(4, 5, 6, 1, 2, 3));
  }
}

TEST_F(FormatsTest, LabviewArraysNeedNoLayout) {
  for (const bool big : {false, true}) {
    EXPECT_THAT(get_pixels_of("a.bin", Bytes{"", big}.add(1, 2).text + "\3\4"), ElementsAre(3, 4));
    EXPECT_THAT(get_pixels_of("a.bin", Bytes{"", big}.add(1, 2, Short{300}, Short{4}).text), ElementsAre(300, 4));
    EXPECT_THAT(get_pixels_of("a.bin", Bytes{"", big}.add(1, 2, 0.5F, 4.F).text), ElementsAre(0.5, 4));
    EXPECT_EQ(open_frames(get_path("a.bin"), "4x4:u8")->format(), (ImageFormat{2, 1, PixelType::f32}));
  }
  EXPECT_THAT(capture_error([&] { get_pixels_of("a.bin", "just some pixels"); }), HasSubstr("--raw"));
  EXPECT_EQ(open_frames(get_path("a.bin"), "4x2:u8")->get_frame_count(), 2);
}

TEST_F(FormatsTest, NorpixFramesHaveTheirTimes) {
  for (const int version : {3, 5}) {
    Bytes file = make_norpix_header(version, 2, 1, 16, 100, 3, 16);
    for (const Short frame : {2, 0, 1}) {
      file.add(frame, Short{900}, 1'500'000'000 + frame, Short{7}, static_cast<Short>(100 * frame), 0);
    }
    const auto source = open_frames(save("a.seq", file.at(576, 1).text));  // recorded in a loop
    ASSERT_EQ(source->get_frame_count(), 3);
    EXPECT_THAT(get_values(source->read(2)), ElementsAre(2, 900));
    EXPECT_EQ(source->get_time_s(2), version == 5 ? 2.0002 : 2);
    EXPECT_EQ(source->get_truncation_warning(), "");
    EXPECT_EQ(open_frames(save("a.seq", file.text + std::string(64, '\0')))->get_frame_count(), 3);
    EXPECT_THAT(open_frames(save("a.seq", file.text.substr(0, file.text.size() - 14)))->get_truncation_warning(),
                HasSubstr("2 whole frames of 3"));
  }
}

TEST_F(FormatsTest, NorpixFramesMayBeJpegs) {
  const std::unique_ptr<void, int (*)(tjhandle)> encoder(tjInitCompress(), tjDestroy);
  Bytes file = make_norpix_header(5, 8, 8, 8, 100, 3, 0).at(620, 1);
  for (int frame = 0; frame < 3; ++frame) {
    const std::vector<unsigned char> flat(64, 50 * frame);
    unsigned long size = tjBufSize(8, 8, TJSAMP_GRAY);
    std::string jpeg(size, '\0');
    auto* bytes = reinterpret_cast<unsigned char*>(jpeg.data());
    tjCompress2(encoder.get(), flat.data(), 8, 0, 8, TJPF_GRAY, &bytes, &size, TJSAMP_GRAY, 100, TJFLAG_NOREALLOC);
    file.add(static_cast<int>(size + 4)).text += jpeg.substr(0, size);
    file.add(0, 0);
  }
  EXPECT_THAT(get_pixels_of("a.seq", file.text, 2), testing::Each(100));
  EXPECT_EQ(open_frames(get_path("a.seq"))->get_time_s(2), 0.5);  // by the nominal rate
  EXPECT_THAT(open_frames(save("a.seq", file.text.substr(0, file.text.size() - 20)))->get_truncation_warning(),
              HasSubstr("2 whole"));
}

TEST_F(FormatsTest, VideoIsReadInAnyOrder) {
  const std::string whole = make_avi_file(150);
  if (BEADTRACK_HAS_VIDEO == 0) {
    EXPECT_THAT(capture_error([&] { get_pixels_of("a.avi", whole); }), HasSubstr("OpenCV"));
    GTEST_SKIP() << "built without OpenCV";
  }
  const auto source = open_frames(save("a.avi", whole));
  ASSERT_EQ(source->get_frame_count(), 150);
  EXPECT_EQ(source->get_time_s(100), 2);
  EXPECT_EQ(source->get_truncation_warning(), "");
  for (const int frame : {0, 1, 1, 140, 149, 70, 3, 30}) {
    const std::vector<float> values = get_values(source->read(frame));
    EXPECT_EQ(values.front(), 200);
    EXPECT_EQ(values.back(), frame);
  }
  EXPECT_THAT(open_frames(save("b.avi", whole.substr(0, whole.size() - 1000)))->get_truncation_warning(),
              HasSubstr("148 whole frames of 150"));
  EXPECT_THAT(capture_error([&] { get_pixels_of("c.avi", "no video at all"); }), HasSubstr("cannot read as video"));
}

/// While this lives, the process may map only so much more memory.
class MemoryLimit {
 public:
  explicit MemoryLimit(rlim_t bytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit limit{std::min(pages * sysconf(_SC_PAGESIZE) + bytes, before_.rlim_max), before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

TEST_F(FormatsTest, AbsurdSizesAreRefusedOnOpeningWithinAGigabyte) {
#ifndef __SANITIZE_ADDRESS__  // which reserves terabytes of address space
  const MemoryLimit limit(1U << 29U);
#endif
  const std::string filling(200'000, '\1');
  for (const int side : {30'000, 65'535, INT32_MAX, -1}) {
    const auto real = static_cast<float>(side);
    std::vector<std::pair<std::string, Bytes>> files{
        {"a.mrc", make_mrc_header(side, side, side, 2)},
        {"b.mrc", make_mrc_header(4, 4, 1, 2).at(92, INT32_MAX)},
        {"a.vol", make_spider_header(real, real, real)},
        {"a.bmp", make_bmp_header(side, side, 24, 0)},
        {"b.bmp", make_bmp_header(side, side, 8, 1)},
        {"a.bin", Bytes{}.add(side, side)},
        {"a.seq", make_norpix_header(5, side, side, 8, 100, side, INT32_MAX)}};
    for (const int compression : {1, 5, 8, 32773}) {
      Bytes tiff = Bytes{"II"}.add(Short{42}, 8, Short{7});
      for (const auto& [tag, value] :
           {std::pair{256, side}, {257, side}, {258, 16}, {259, compression}, {262, 1}, {273, 200}, {279, 100'000}}) {
        tiff.add(static_cast<Short>(tag), Short{4}, 1, value);
      }
      files.emplace_back(fmt::format("{}.tif", compression), tiff.add(0));
    }
    for (const auto& file : files) {
      const fs::path saved = save(file.first, file.second.text + filling);
      EXPECT_THAT(capture_error([&] { open_frames(saved); }), HasSubstr(file.first)) << side;
    }
  }
  // Counts cost nothing: there are as many frames as the file holds.
  EXPECT_EQ(open_frames(save("a.mrc", make_mrc_header(100, 100, INT32_MAX, 2).text + filling))->get_frame_count(), 5);
}

}  // namespace
}  // namespace beadtrack
