#include <tiffio.h>

#include <cstring>
#include <map>

#include "io/frame_source.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int width = 37;
constexpr int height = 21;

struct Storage {
  const char* mode;
  int bits;
  int sample_format;
  int compression;
  int channels;
  bool separate;
  bool tiled;

  /// Colours differ from grey by -1, 0 and 1, so that their mean is exact.
  [[nodiscard]] double get_value(int page, int x, int y, int channel = 1) const {
    const int levels = (1 << std::min(bits, 16)) - 2;
    const int grey = 1 + (page * 7919 + y * 1009 + x * 131) % levels;
    return grey + channel - 1 - (sample_format == SAMPLEFORMAT_UINT ? 0 : levels / 2 + 1);
  }

  void put(std::uint8_t* row, int index, double value) const {
    const auto store = [&](auto sample) { std::memcpy(row + index * sizeof(sample), &sample, sizeof(sample)); };
    const auto whole = static_cast<std::int32_t>(value);
    if (sample_format == SAMPLEFORMAT_IEEEFP) {
      bits == 32 ? store(static_cast<float>(value)) : store(value);
    } else if (bits == 16 || bits == 32) {
      bits == 32 ? store(whole) : store(static_cast<std::uint16_t>(whole));
    } else {
      for (int bit = 0, at = index * bits; bit < bits; ++bit, ++at) {
        row[at / 8] |= (whole >> (bits - 1 - bit) & 1) << (7 - at % 8);
      }
    }
  }

  void write_block(TIFF* tiff, int page, int left, int top, int plane) const {
    const int columns = tiled ? 16 : width;
    const int rows = tiled ? 16 : std::min(16, height - top);
    const int samples = separate ? 1 : channels;
    const int row_bytes = (columns * samples * bits + 7) / 8;
    std::vector<std::uint8_t> block(row_bytes * rows);
    for (int y = 0; y < rows; ++y) {
      for (int i = 0; i < columns * samples; ++i) {
        put(&block[y * row_bytes], i,
            get_value(page, left + i / samples, top + y, channels == 1 ? 1 : plane + i % samples));
      }
    }
    ASSERT_GT(tiled ? TIFFWriteTile(tiff, block.data(), left, top, 0, plane)
                    : TIFFWriteEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.data(), std::ssize(block)),
              0);
  }

  void write(const fs::path& path, int pages) const {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(path.c_str(), mode), TIFFClose);
    for (int page = 0; page < pages; ++page) {
      for (const auto& [tag, setting] :
           {std::pair{TIFFTAG_IMAGEWIDTH, width},
            {TIFFTAG_IMAGELENGTH, height},
            {TIFFTAG_BITSPERSAMPLE, bits},
            {TIFFTAG_SAMPLEFORMAT, sample_format},
            {TIFFTAG_SAMPLESPERPIXEL, channels},
            {TIFFTAG_COMPRESSION, compression},
            {TIFFTAG_PHOTOMETRIC, channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
            {TIFFTAG_PLANARCONFIG, separate ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
            {tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_ROWSPERSTRIP, 16},
            {tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, 16}}) {
        TIFFSetField(tiff.get(), tag, setting);
      }
      for (int plane = 0; plane < (separate ? channels : 1); ++plane) {
        for (int top = 0; top < height; top += 16) {
          for (int left = 0; left < width; left += tiled ? 16 : width) {
            write_block(tiff.get(), page, left, top, plane);
          }
        }
      }
      TIFFWriteDirectory(tiff.get());
    }
  }
};

class TiffTest : public FileTest {
 protected:
  static constexpr std::uint32_t directory_offset = 8;
  static constexpr std::uint32_t description_offset = 200;
  static constexpr std::uint32_t pixel_offset = 300;

  /// A big-endian page of 2 x 1 16-bit pixels, put together by hand.
  fs::path make_manual_table(std::string_view pixels, std::map<int, std::uint32_t> tags = {},
                             std::string_view description = "", std::uint32_t next = 0) {
    tags.insert({{TIFFTAG_IMAGEWIDTH, 2},
                 {TIFFTAG_IMAGELENGTH, 1},
                 {TIFFTAG_BITSPERSAMPLE, 16},
                 {TIFFTAG_PHOTOMETRIC, 1},
                 {TIFFTAG_IMAGEDESCRIPTION, description_offset},
                 {TIFFTAG_STRIPOFFSETS, pixel_offset},
                 {TIFFTAG_STRIPBYTECOUNTS, 4}});
    std::string file = "MM";
    const auto put = [&](std::uint32_t value, int bytes) {
      while (bytes-- > 0) {
        file += static_cast<char>(value >> (8 * bytes));
      }
    };
    put(42, 2);
    put(directory_offset, 4);
    put(tags.size(), 2);
    for (const auto& [tag, value] : tags) {
      put(tag, 2);
      put(tag == TIFFTAG_IMAGEDESCRIPTION ? TIFF_ASCII : TIFF_LONG, 2);
      put(tag == TIFFTAG_IMAGEDESCRIPTION ? pixel_offset - description_offset : 1, 4);
      put(value, 4);
    }
    put(next, 4);
    file.resize(description_offset);
    file.append(description).resize(pixel_offset);
    return save("a.tif", file.append(pixels));
  }

  static std::string open_error(const fs::path& path) {
    return capture_error([&] { open_frames(path); });
  }
};

TEST_F(TiffTest, EveryStorageGivesTheSameValues) {
  std::mt19937 random(4);
  const auto pick = [&]<class Value>(std::initializer_list<Value> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int trial = 0; trial < 250; ++trial) {
    const auto [bits, format] = pick({std::pair{8, 1},
                                      {16, 1},
                                      {32, 1},
                                      {4, 1},
                                      {10, 1},
                                      {12, 1},
                                      {14, 1},
                                      {8, 2},
                                      {16, 2},
                                      {32, 2},
                                      {32, 3},
                                      {64, 3}});
    const Storage storage{pick({"wl", "wb", "w8l", "w8b"}),
                          bits,
                          format,
                          pick({COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_ADOBE_DEFLATE}),
                          pick({1, 1, 3}),
                          pick({false, true}),
                          pick({false, true})};
    fs::remove(get_path("a.tif"));
    storage.write(get_path("a.tif"), 3);
    const auto source = open_frames(get_path("a.tif"));
    ASSERT_EQ(source->get_frame_count(), 3);
    for (const int page : {0, 1, 2, 1}) {
      const std::vector<float> values = get_values(source->read(page));
      for (int i = 0; i < width * height; ++i) {
        ASSERT_EQ(values[i], storage.get_value(page, i % width, i / width)) << "trial " << trial << ", pixel " << i;
      }
    }
  }
}

TEST_F(TiffTest, PagesMayDifferInStorageButNotInFormat) {
  const Image image = make_random_image({5, 3, PixelType::u16}, 1);
  {
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpen(get_path("a.tif").c_str(), "wb"), TIFFClose);
    for (int page = 0; page < 8; ++page) {
      TIFFSetField(tiff.get(), TIFFTAG_IMAGEWIDTH, page == 6 ? 3 : 5);
      TIFFSetField(tiff.get(), TIFFTAG_IMAGELENGTH, page == 6 ? 5 : 3);
      TIFFSetField(tiff.get(), TIFFTAG_BITSPERSAMPLE, 16);
      TIFFSetField(tiff.get(), TIFFTAG_COMPRESSION, page == 2 ? COMPRESSION_LZW : COMPRESSION_NONE);
      TIFFSetField(tiff.get(), TIFFTAG_FILLORDER, page == 4 || page == 5 ? FILLORDER_LSB2MSB : FILLORDER_MSB2LSB);
      TIFFWriteEncodedStrip(tiff.get(), 0, Image(image).data(), static_cast<tmsize_t>(image.format().bytes()));
      TIFFWriteDirectory(tiff.get());
    }
  }
  const auto source = open_frames(get_path("a.tif"));
  for (const int page : {0, 1, 2, 3, 4, 5, 7}) {
    EXPECT_EQ(get_values(source->read(page)), get_values(image)) << page;
  }
  EXPECT_THAT(capture_error([&] { return source->read(6); }), HasSubstr("page 6: it is 3 x 5"));
}

TEST_F(TiffTest, ReadsAnImageJStackWithOneDirectory) {
  const std::string_view description = "ImageJ=1.53\nimages=2\nframes=2\nfinterval=0.25\n";
  const auto source = open_frames(make_manual_table("\1\2\3\4\5\6\7\1", {}, description));
  ASSERT_EQ(source->get_frame_count(), 2);
  EXPECT_THAT(get_values(source->read(1)), ElementsAre(0x0506, 0x0701));
  EXPECT_EQ(source->get_time_s(1), 0.25);
  EXPECT_THAT(open_frames(make_manual_table("\1\2\3\4\5\6\7", {}, description))->get_truncation_warning(),
              HasSubstr("1 whole frame of 2"));
}

TEST_F(TiffTest, FindsTheFramesOfAStackThatLostItsDirectories) {
  const char* pixels = "\0\1\0\2\0\3\xFF\xFE\0\5";
  const std::string_view description = "ImageJ=1.53\nimages=5\n";
  const auto source =
      open_frames(make_manual_table({pixels, 10}, {{TIFFTAG_SAMPLEFORMAT, 2}}, description, pixel_offset + 20));
  ASSERT_EQ(source->get_frame_count(), 2);
  EXPECT_THAT(get_values(source->read(1)), ElementsAre(3, -2));
  EXPECT_THAT(source->get_truncation_warning(), HasSubstr("2 whole frames of 5"));
  const std::map<int, std::uint32_t> wide{{TIFFTAG_IMAGEWIDTH, 200}, {TIFFTAG_STRIPBYTECOUNTS, 400}};
  EXPECT_EQ(open_frames(make_manual_table(std::string(1300, 'p'), wide, "", pixel_offset + 2000))->get_frame_count(),
            3);
  // Here the next directory lay right behind the first frame, so what follows that is no frame.
  EXPECT_EQ(open_frames(make_manual_table({pixels, 10}, {}, description, pixel_offset + 4))->get_frame_count(), 1);
}

TEST_F(TiffTest, RefusesBrokenHeadersOnOpening) {
  EXPECT_EQ(open_frames(make_manual_table("abcd"))->get_time_s(0), std::nullopt);
  EXPECT_THAT(open_error(make_manual_table("abc")), HasSubstr("truncated"));
  EXPECT_THAT(open_error(make_manual_table("abcd", {}, "", directory_offset)), HasSubstr("loop"));
  EXPECT_THAT(open_frames(make_manual_table("abcd", {}, "", 5000))->get_truncation_warning(), HasSubstr("truncated"));
  EXPECT_THAT(open_error(make_manual_table("abcd", {{TIFFTAG_BITSPERSAMPLE, 24}})), HasSubstr("24-bit"));
  for (const std::uint32_t compression : {COMPRESSION_NONE, COMPRESSION_LZW}) {
    for (const std::uint32_t side : {0U, 30'000U, 4'000'000'000U}) {
      EXPECT_THAT(
          open_error(make_manual_table(
              "abcd", {{TIFFTAG_IMAGEWIDTH, side}, {TIFFTAG_IMAGELENGTH, side}, {TIFFTAG_COMPRESSION, compression}})),
          HasSubstr("a.tif: "));
    }
  }
  EXPECT_THAT(open_error(save("a.tif", "x_px,y_px\n1,2\n")), HasSubstr("not a TIFF"));
}

TEST_F(TiffTest, DamagedBytesGiveFramesOrAnError) {
  std::mt19937 random(5);
  for (const int compression : {COMPRESSION_NONE, COMPRESSION_LZW}) {
    Storage{"w", 8, SAMPLEFORMAT_UINT, compression, 1, false, compression == COMPRESSION_LZW}.write(get_path("a.tif"),
                                                                                                    3);
    const std::string whole = load("a.tif");
    for (int trial = 0; trial < 400; ++trial) {
      std::string damaged = whole;
      damaged[trial % 2 == 0 ? random() % whole.size() : whole.size() - 1 - random() % 200] =
          static_cast<char>(random());
      EXPECT_THAT(capture_error([&] { compute_mean_frame(*open_frames(save("a.tif", damaged))); }),
                  testing::AnyOf("(no error)", HasSubstr("a.tif: ")));
    }
  }
}

}  // namespace
}  // namespace beadtrack
