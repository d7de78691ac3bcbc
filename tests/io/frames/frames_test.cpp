#include <png.h>
#include <turbojpeg.h>

#include <cmath>

#include "io/frame_source.h"
#include "io/frame_writer.h"
#include "io/paths.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class FramesTest : public FileTest {
 protected:
  /// Frame i is make_random_image(format, first_seed + i).
  void record(std::string_view name, const ImageFormat& format, unsigned frames, unsigned first_seed = 0,
              const Geometry& geometry = {}) {
    const auto writer = make_frame_writer(get_output(name), format, frames, geometry);
    for (unsigned frame = 0; frame < frames; ++frame) {
      writer->write(make_random_image(format, first_seed + frame).view());
    }
    writer->close();
  }

  static void expect_recording(FrameSource& source, const ImageFormat& format, unsigned frames) {
    ASSERT_EQ(source.format(), format);
    ASSERT_EQ(source.get_frame_count(), frames);
    std::mt19937 random(1);
    for (unsigned step = 0; step < 2 * frames; ++step) {
      const unsigned frame = step < frames ? step : random() % frames;
      ASSERT_EQ(get_values(source.read(frame)), get_values(make_random_image(format, frame))) << frame;
    }
  }

  std::string read_error(std::string_view name, std::string_view raw = {}) {
    return capture_error([&] { compute_mean_frame(*open_frames(get_path(name), raw)); });
  }

  /// Wherever it is cut, the file is refused by name.
  void expect_cuts_refused(std::string_view name, std::size_t discardable_bytes) {
    const std::string whole = load(name);
    for (std::size_t size = 0; size < whole.size() - discardable_bytes; ++size) {
      save(name, whole.substr(0, size));
      ASSERT_THAT(read_error(name), HasSubstr(std::string(name))) << size << " of " << whole.size();
    }
  }
};

TEST_F(FramesTest, WrittenFramesComeBack) {
  for (const auto& [type, layout] :
       {std::pair{PixelType::u8, "37x21:u8"}, {PixelType::u16, "37x21:u16"}, {PixelType::f32, "37x21:f32"}}) {
    for (const char* name : {"a.TIF", "a.raw"}) {
      record(name, {37, 21, type}, 5);
      expect_recording(*open_frames(get_path(name), layout), {37, 21, type}, 5);
    }
  }
}

TEST_F(FramesTest, SeeksInALongTiff) {
  record("a.tif", {4, 3}, 1500);
  const auto source = open_frames(get_path("a.tif"));
  expect_recording(*source, {4, 3}, 1500);
  EXPECT_THAT(capture_error([&] { return source->read(1500); }), HasSubstr("no frame 1500"));
}

TEST_F(FramesTest, WritesBigTiffWhenItIsNeeded) {
  const auto writer = make_frame_writer(get_output("a.tif"), {64, 64}, 1'000'000);
  writer->write(make_random_image({64, 64}, 0).view());
  writer->close();
  EXPECT_EQ(load("a.tif")[2], 43);
  expect_recording(*open_frames(get_path("a.tif")), {64, 64}, 1);
}

TEST_F(FramesTest, ACutRecordingYieldsItsWholeFramesAndSaysSo) {
  const ImageFormat format{8, 8, PixelType::f32};
  for (const char* name : {"a.tif", "a.mrc", "a.stk"}) {
    record(name, format, 3);
    const std::string whole = load(name);
    std::uint64_t maximum = 0;
    for (std::size_t size = 0; size < whole.size(); size += 3) {
      std::unique_ptr<FrameSource> source;
      const std::string error = capture_error([&] { source = open_frames(save(name, whole.substr(0, size))); });
      if (!source) {
        ASSERT_THAT(error, HasSubstr(name));
        ASSERT_EQ(maximum, 0) << name << size;
        continue;
      }
      ASSERT_THAT(source->get_truncation_warning(), testing::AllOf(HasSubstr(name), HasSubstr("truncated"))) << size;
      ASSERT_GE(source->get_frame_count(), maximum);
      maximum = source->get_frame_count();
      expect_recording(*source, format, maximum);
    }
    EXPECT_GE(maximum, 2) << name;
    EXPECT_EQ(open_frames(save(name, whole))->get_truncation_warning(), "");
  }
}

TEST_F(FramesTest, ACutRawFileIsToldFromAWrongLayout) {
  std::mt19937 random(3);
  std::string pixels;
  for (int i = 0; i < 40 * 30 * 9 - 700; ++i) {
    const double radius = std::hypot(i % 40 - 19.3, i / 40 % 30 - 14.1);
    pixels += static_cast<char>(100 + 60 * std::cos(radius) * std::exp(-radius / 6) + random() % 9);
  }
  const auto source = open_frames(save("a.raw", pixels), "40x30:u8");
  EXPECT_EQ(source->get_frame_count(), 8);
  EXPECT_THAT(source->get_truncation_warning(), HasSubstr("truncated; it has 8 whole frames"));
  for (const char* wrong : {"40x29:u8", "40x31:u8", "39x30:u8", "41x30:u8", "40x30:u8:1", "40x30:u8:88", "32x32:u16"}) {
    EXPECT_THAT(read_error("a.raw", wrong), HasSubstr("--raw is wrong")) << wrong;
  }
  save("a.raw", pixels.substr(0, 40 * 30 * 7));
  EXPECT_THAT(read_error("a.raw", "40x30:u16"), HasSubstr("--raw is wrong"));
  EXPECT_EQ(open_frames(save("a.raw", pixels.substr(0, 40 * 30 * 15 / 2)), "40x30:u8")->get_frame_count(), 7);
}

TEST_F(FramesTest, GeometryIsKept) {
  for (const auto& [name, volume] : {std::pair{"a.tif", true},
                                     {"a.tif", false},
                                     {"a.mrc", true},
                                     {"a.mrcs", false},
                                     {"a.vol", true},
                                     {"a.stk", false},
                                     {"a.spi", true},
                                     {"a.spi", false}}) {
    const ImageFormat format{300, 3, PixelType::f32};
    record(name, format, 4, 0, {1.14e-3, 1.14e-3, volume ? 1.14e-3 : 0, volume});
    const auto source = open_frames(get_path(name));
    expect_recording(*source, format, 4);
    EXPECT_EQ(source->get_truncation_warning(), "");
    EXPECT_EQ(source->get_geometry().volume, volume) << name;
    EXPECT_NEAR(source->get_geometry().pixel_y_um, 1.14e-3, 1e-9) << name;  // the headers hold float32
    EXPECT_NEAR(source->get_z_um(2).value_or(0), volume ? 2.28e-3 : 0, 1e-9) << name;
  }
  const Geometry turned{1e-4, 2e-4, 4e-4, true, {{-2, 0, 5}, {3, 1, 2}, {1.5, 2.5, -3}}};
  record("a.map", {5, 3, PixelType::f32}, 2, 0, turned);
  const Geometry found = open_frames(get_path("a.map"))->get_geometry();
  EXPECT_EQ(found.placement, turned.placement);
  EXPECT_NEAR(found.pixel_x_um + 10 * found.pixel_y_um + 100 * found.z_step_um, 421e-4, 1e-9);
}

TEST_F(FramesTest, IntegersKeepTheirValuesInEveryFormat) {
  for (const char* name : {"a.mrc", "a.spi", "a.png"}) {
    for (const PixelType type : {PixelType::u8, PixelType::u16}) {
      record(name, {9, 7, type}, 1);
      EXPECT_EQ(get_values(open_frames(get_path(name))->read(0)), get_values(make_random_image({9, 7, type}, 0)))
          << name;
    }
  }
  EXPECT_THAT(capture_error([&] { record("b.png", {9, 7}, 2); }), HasSubstr("holds one frame"));
}

TEST_F(FramesTest, ColourComesBack) {
  for (const char* name : {"a.tif", "a.png"}) {
    for (const PixelType type : {PixelType::u8, PixelType::u16}) {
      Image written = make_random_image({3 * 5, 4, type}, 1);
      const auto writer = make_rgb_writer(get_output(name), {5, 4, type}, 1);
      writer->write_rgb({written.data(), written.format().bytes()});
      writer->close();
      const auto source = open_frames(get_path(name));
      EXPECT_TRUE(source->is_colour());
      Image found(written.format());
      source->read_rgb(0, found.data());
      EXPECT_EQ(get_values(found), get_values(written)) << name;
    }
  }
  Image repeated({6, 1});
  open_frames(save("a.raw", "\1\2"), "2x1:u8")->read_rgb(0, repeated.data());
  EXPECT_THAT(get_values(repeated), ElementsAre(1, 1, 1, 2, 2, 2));
}

TEST_F(FramesTest, ImagesTakeTheirTimesFromBeadTrackersList) {
  for (unsigned frame = 0; frame < 4; ++frame) {
    record(fmt::format("img{:05}.png", 99998 + frame), {5, 4}, 1, frame);
  }
  save("camera_calib_gain.bin", "not a frame");
  EXPECT_EQ(open_frames(get_path(""))->get_time_s(1), std::nullopt);
  save("frametime.txt", "99997\t0\r\n99998\t50\r\n99999\t100\r\n100000\t200\r\n100001\t300,5\r\n");
  const auto source = open_frames(get_path(""));
  expect_recording(*source, {5, 4}, 4);
  EXPECT_EQ(source->get_time_s(0), 0);
  EXPECT_DOUBLE_EQ(*source->get_time_s(3), 0.2505);
  save("frametime.txt", "1e+05 0.02\n1e+05 0.04\n1e+05 0.06\n1e+05 0.09\n");
  EXPECT_DOUBLE_EQ(*open_frames(get_path(""))->get_time_s(3), 0.07);

  save("img100001.png", load("img100001.png").substr(0, 70));
  const auto cut = open_frames(get_path(""));
  expect_recording(*cut, {5, 4}, 3);
  EXPECT_THAT(cut->get_truncation_warning(), HasSubstr("img100001.png"));
}

TEST_F(FramesTest, WritersReportAFullDisk) {
  const FileSizeLimit limit(5000);
  for (const char* name : {"a.tif", "a.raw", "a.mrc", "a.spi"}) {
    EXPECT_THAT(capture_error([&] { record(name, {64, 64}, 2); }), HasSubstr("cannot write: File too large"));
  }
  EXPECT_EQ(get_file_count(), 0);
}

TEST_F(FramesTest, RawFramesSkipTheirHeaders) {
  save("a.dat", "hdr\x01\x02\x03\x04HDR\x03\x02\x05\x04");
  const auto source = open_frames(get_path("a.dat"), "2x1:u16:3");
  EXPECT_THAT(get_values(source->read(1)), ElementsAre(0x0203, 0x0405));
  EXPECT_THAT(compute_mean_frame(*source), ElementsAre(0x0202, 0x0404));
  EXPECT_THAT(read_error("a.dat", "2x1:u16"), HasSubstr("not a whole number of 4-byte frames"));
  EXPECT_THAT(read_error("a.dat", "0x1:u16"), HasSubstr("each side"));
  EXPECT_THAT(read_error("a.dat"), HasSubstr("--raw"));
  for (const char* bad : {"2x1", "2:u8", "2x1:u32", "2x1:u8:", "2x1:u8:-1", "2x1:u88", "99999999999x1:u8"}) {
    EXPECT_THAT(read_error("a.dat", bad), HasSubstr("is not WxH")) << bad;
  }
}

TEST_F(FramesTest, DirectoriesAndPatternsJoinInNumericOrder) {
  record("img9.tif", {5, 4}, 2, 0);
  record("img010.tif", {5, 4}, 1, 2);
  record("img100.tif", {5, 4}, 3, 3);
  save("notes.txt", "not a frame");
  save("._img9.tif", "left by macOS");
  expect_recording(*open_frames(get_path("")), {5, 4}, 6);
  record("other.tif", {6, 4}, 1);
  expect_recording(*open_frames(get_path("img*.tif")), {5, 4}, 6);
  EXPECT_THAT(read_error(""), HasSubstr("other.tif: its frames are 6 x 4"));
  save("preview.png", "?");
  EXPECT_THAT(read_error(""), HasSubstr("mixes .tif and .png"));
  EXPECT_THAT(read_error("*.jpg"), HasSubstr("no file matches"));
  EXPECT_THAT(read_error("absent.tif"), HasSubstr("No such file"));
}

TEST(NumericOrder, AgreesWithTheNumbers) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::pair left{random() % 3, random() % 1200};
    const std::pair right{random() % 3, random() % 1200};
    const auto name = [&](auto numbers) {
      return fmt::format("r{}_{:0{}}.tif", numbers.first, numbers.second, 1 + random() % 5);
    };
    if (left != right) {
      EXPECT_EQ(is_before_in_numeric_order(name(left), name(right)), left < right);
    }
  }
}

TEST_F(FramesTest, ColourPngIsAveraged) {
  write_rgb_png(get_output("a.png"), 2, 1, std::vector<std::uint8_t>{7, 7, 7, 10, 20, 62});
  EXPECT_THAT(get_values(open_frames(get_path("a.png"))->read(0)), ElementsAre(7, 31));
  expect_cuts_refused("a.png", 12);  // the end marker holds no pixels
}

TEST_F(FramesTest, GreyPngKeepsItsValues) {
  for (const ImageFormat format : {ImageFormat{9, 7, PixelType::u8}, {9, 7, PixelType::u16}}) {
    png_image header{};
    header.version = PNG_IMAGE_VERSION;
    header.width = format.width;
    header.height = format.height;
    header.format = format.type == PixelType::u8 ? PNG_FORMAT_GRAY : PNG_FORMAT_LINEAR_Y;
    ASSERT_NE(
        png_image_write_to_file(&header, get_path("a.png").c_str(), 0, make_random_image(format, 0).data(), 0, nullptr),
        0);
    expect_recording(*open_frames(get_path("a.png")), format, 1);
  }
}

TEST_F(FramesTest, JpegIsCloseToItsOriginal) {
  Image original = make_random_image({24, 16}, 3);
  const std::unique_ptr<void, int (*)(tjhandle)> encoder(tjInitCompress(), tjDestroy);
  unsigned long size = tjBufSize(24, 16, TJSAMP_GRAY);
  std::string content(size, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(content.data());
  ASSERT_EQ(tjCompress2(encoder.get(), original.pixels<unsigned char>(), 24, 0, 16, TJPF_GRAY, &bytes, &size,
                        TJSAMP_GRAY, 100, TJFLAG_NOREALLOC),
            0);
  // At the best quality only the transform's rounding is left.
  EXPECT_THAT(get_values(open_frames(save("a.jpg", content.substr(0, size)))->read(0)),
              testing::Pointwise(testing::FloatNear(2), get_values(original)));
  expect_cuts_refused("a.jpg", 2);
}

TEST_F(FramesTest, SignsAndDecimalsInNamesSetTheOrder) {
  const std::vector<std::vector<std::string>> series{{"z_-2.00.tif", "z_-1.50.tif", "z_-1.00.tif"},
                                                     {"z_-0.5.tif", "z_0.tif", "z_+0.5.tif"},
                                                     {"z-1.tif", "z0.tif", "z1.tif"},
                                                     {"z_0.1um.tif", "z_0.15um.tif", "z_0.2um.tif"},
                                                     {"z_0,1.tif", "z_0,15.tif", "z_0,2.tif"},
                                                     {"img-9.tif", "img-10.tif", "img-11.tif"},
                                                     {"v1.1.tif", "v1.2.tif", "v1.10.tif"}};
  for (const std::vector<std::string>& names : series) {
    fs::create_directory(get_path("series"));
    for (unsigned index = 0; index < 3; ++index) {
      record("series/" + names[index], {5, 4}, 1, index);
    }
    const auto source = open_frames(get_path("series"));
    for (unsigned index = 0, present = 0; index < source->get_frame_count(); ++index) {
      if (!source->is_missing(index)) {
        EXPECT_EQ(get_values(source->read(index)), get_values(make_random_image({5, 4}, present++))) << names[0];
      }
    }
    fs::remove_all(get_path("series"));
  }
}

TEST_F(FramesTest, FilesAbsentFromTheNumberingAreMissingFrames) {
  for (const unsigned number : {0, 1, 4, 5}) {
    record(fmt::format("a{:03}.png", number), {5, 4}, 1, number);
    record(fmt::format("b{}.tif", number), {5, 4}, 2, 2 * number);
  }
  for (const auto& [pattern, per_file] : {std::pair{"a*", 1U}, {"b*", 2U}}) {
    const auto source = open_frames(get_path(pattern));
    ASSERT_EQ(source->get_frame_count(), 6 * per_file);
    for (unsigned index = 0; index < 6 * per_file; ++index) {
      EXPECT_EQ(source->is_missing(index), index / per_file == 2 || index / per_file == 3);
    }
    EXPECT_EQ(get_values(source->read(4 * per_file)), get_values(make_random_image({5, 4}, 4 * per_file)));
    EXPECT_THAT(source->get_truncation_warning(), HasSubstr("files are missing"));
  }
}

TEST_F(FramesTest, TimeStampsInNamesAreNoNumbering) {
  for (const int stamp : {1000, 1033, 1067, 1100}) {
    record(fmt::format("ms{}.png", stamp), {5, 4}, 1);
  }
  for (const int stamp : {120958, 120959, 121000, 121001}) {
    record(fmt::format("clock{}.png", stamp), {5, 4}, 1);
  }
  EXPECT_EQ(open_frames(get_path("ms*"))->get_frame_count(), 4);
  EXPECT_EQ(open_frames(get_path("clock*"))->get_frame_count(), 4);
}

TEST_F(FramesTest, NoOutputReplacesAFileOfAnOpenSeries) {
  for (const char* name : {"a1.png", "a2.png", "a3.png"}) {
    record(name, {5, 4}, 1);
  }
  auto source = open_frames(get_path("a*"));
  EXPECT_THAT(capture_error([&] { return get_output("a2.png"); }), HasSubstr("also an input"));
  source.reset();
  EXPECT_NO_THROW(std::ignore = get_output("a2.png"));
}

}  // namespace
}  // namespace beadtrack
