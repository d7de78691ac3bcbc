#include <tiffio.h>

#include <map>

#include "io/frame_source.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

struct Tag {
  int type;
  std::size_t count;
  std::string bytes;
};

using Tags = std::map<int, Tag>;

std::string encode_little_endian(std::initializer_list<std::size_t> numbers, int bytes = 4) {
  std::string text;
  for (const std::size_t number : numbers) {
    text.append(reinterpret_cast<const char*>(&number), bytes);
  }
  return text;
}

Tag make_text_tag(const std::string& text) { return {2, text.size() + 1, text + '\0'}; }
Tag make_long_tag(std::size_t value) { return {4, 1, encode_little_endian({value})}; }
Tag make_fraction_tag(std::size_t above, std::size_t below) { return {5, 1, encode_little_endian({above, below})}; }

/// ImageJ's private tags, with texts of a kind that is spelt backwards, as in little-endian files.
Tags make_imagej_tags(const std::string& description, const std::string& kind, const std::vector<std::string>& texts) {
  std::string sizes = encode_little_endian({12});
  std::string content = "JIJI" + kind + encode_little_endian({texts.size()});
  for (const std::string& text : texts) {
    sizes += encode_little_endian({2 * text.size()});
    for (const char letter : text) {
      content += {letter, '\0'};
    }
  }
  return {
      {270, make_text_tag(description)}, {50838, {4, 1 + texts.size(), sizes}}, {50839, {1, content.size(), content}}};
}

class TiffMetadataTest : public FileTest {
 protected:
  /// Each page is one pixel, which counts up from `first_value`. A directory is followed by its pixel and its values.
  fs::path save_pages(std::string_view name, std::vector<Tags> pages, int first_value = 0,
                      const std::string& preamble = "") {
    std::string file = "II" + encode_little_endian({42}, 2) + encode_little_endian({8 + preamble.size()}) + preamble;
    for (Tags& tags : pages) {
      tags.insert({{256, make_long_tag(1)},
                   {257, make_long_tag(1)},
                   {258, make_long_tag(8)},
                   {262, make_long_tag(1)},
                   {273, {}},
                   {279, make_long_tag(1)}});
      const std::size_t end = file.size() + 2 + 12 * tags.size() + 4;
      tags[273] = make_long_tag(end);
      std::string remaining{static_cast<char>(first_value++), 100};
      file += encode_little_endian({tags.size()}, 2);
      for (const auto& [number, tag] : tags) {
        file += encode_little_endian({static_cast<std::size_t>(number), static_cast<std::size_t>(tag.type)}, 2) +
                encode_little_endian({tag.count});
        file += tag.bytes.size() <= 4 ? (tag.bytes + std::string(4, '\0')).substr(0, 4)
                                      : encode_little_endian({end + remaining.size()});
        remaining += tag.bytes.size() <= 4 ? "" : tag.bytes;
      }
      file += encode_little_endian({&tags == &pages.back() ? 0 : end + remaining.size()}) + remaining;
    }
    return save(name, file);
  }

  fs::path save_stack(std::string_view name, Tags first, int pages, int first_value = 0) {
    std::vector<Tags> all(pages);
    all.front() = std::move(first);
    return save_pages(name, all, first_value);
  }

  static std::string make_ome_xml(const std::string& images, const std::string& uuid = "") {
    return "<?xml version='1.0'?><OME UUID='" + uuid + "'>" + images + "</OME>";
  }

  static std::vector<double> for_each_frame(const fs::path& path, const FrameChoice& choice, const auto& value_of) {
    const auto source = open_frames(path, {}, choice);
    std::vector<double> values;
    for (std::uint64_t index = 0; index < source->get_frame_count(); ++index) {
      values.push_back(value_of(*source, index));
    }
    return values;
  }
  static std::vector<double> get_pages(const fs::path& path, const FrameChoice& choice = {}) {
    return for_each_frame(path, choice,
                          [](FrameSource& source, auto index) { return get_values(source.read(index))[0]; });
  }
  static std::vector<double> get_times(const fs::path& path, const FrameChoice& choice = {}) {
    return for_each_frame(path, choice,
                          [](FrameSource& source, auto index) { return source.get_time_s(index).value_or(-99); });
  }
  static std::vector<double> get_z(const fs::path& path, const FrameChoice& choice = {}) {
    return for_each_frame(path, choice,
                          [](FrameSource& source, auto index) { return source.get_z_um(index).value_or(-99); });
  }
  static auto is_near_all(const std::vector<double>& values) { return Pointwise(DoubleNear(1e-6), values); }

  static std::vector<std::string> get_choices_of(const fs::path& path, AmbiguousSourceError::Axis axis,
                                                 const FrameChoice& choice = {}) {
    try {
      open_frames(path, {}, choice);
    } catch (const AmbiguousSourceError& question) {
      EXPECT_EQ(question.get_axis(), axis);
      return question.get_names();
    }
    return {};
  }
};

TEST_F(TiffMetadataTest, ImageJGivesChannelsZAndUnits) {
  const fs::path file = save_stack(
      "a.tif",
      {{270, make_text_tag("ImageJ=1.54\nimages=6\nchannels=2\nslices=3\nunit=\\u00B5m\nzunit=nm\nspacing=-50\n")},
       {282, make_fraction_tag(8, 1)},
       {283, make_fraction_tag(4, 1)}},
      6);
  EXPECT_THAT(capture_error([&] { open_frames(file); }), HasSubstr("2 channels; choose one with --channel 0 to 1"));
  EXPECT_THAT(capture_error([&] { open_frames(file, {}, {.channel = 2}); }), HasSubstr("no channel 2; it has 0 to 1"));
  EXPECT_THAT(get_pages(file, {.channel = 1}), ElementsAre(1, 3, 5));
  EXPECT_THAT(get_z(file, {.channel = 1}), is_near_all({0, -0.05, -0.1}));
  EXPECT_EQ(open_frames(file, {}, {.channel = 0})->get_geometry(), (Geometry{0.125, 0.25, 0.05, true}));

  const fs::path movie = save_stack("b.tif",
                                    {{270, make_text_tag("ImageJ=1.54\nimages=2\nslices=2\nfinterval=20\ntunit=ms\n")},
                                     {282, make_fraction_tag(72, 1)},
                                     {283, make_fraction_tag(72, 1)}},
                                    2);
  EXPECT_THAT(get_times(movie), is_near_all({0, 0.02}));
  EXPECT_THAT(get_z(movie), testing::Each(-99));
  EXPECT_EQ(open_frames(movie)->get_geometry(), Geometry{});
  EXPECT_EQ(get_pages(save_stack("c.tif", {{270, make_text_tag("ImageJ=1.11a\nimages=9\nchannels=9\n")}}, 9)).size(),
            9);
}

TEST_F(TiffMetadataTest, MagScopesBatchesJoinInOrderOfTime) {
  const std::string description = "ImageJ=1.11a\nimages=4\nchannels=2\nframes=2\nunit=nm\n";
  save_stack("Video 2026-01-02 23-59-59.750.tiff",
             make_imagej_tags(description, "lbal", {"1767329999.75", "1767329999.875"}), 4);
  save_stack("Video 2026-01-02 00-00-00.250.tiff",
             make_imagej_tags(description, "lbal", {"1767330000.25", "1767330000.5"}), 4, 10);
  EXPECT_EQ(get_choices_of(get_path(""), AmbiguousSourceError::Axis::channel).size(), 2);
  EXPECT_THAT(get_pages(get_path(""), {.channel = 1}), ElementsAre(1, 3, 11, 13));
  EXPECT_THAT(get_times(get_path(""), {.channel = 1}), ElementsAre(0, 0.125, 0.5, 0.75));
  EXPECT_THAT(get_times(save_stack("a.tif", make_imagej_tags("ImageJ=1.54\nimages=2\n", "lbal", {"1", "2"}), 2)),
              testing::Each(-99));
}

TEST_F(TiffMetadataTest, OmeGivesPositionsChannelsTimesAndZ) {
  const std::string xml = make_ome_xml(R"(
      <Image Name="left"><Pixels DimensionOrder="XYCZT" SizeC="2" SizeZ="2" SizeT="1" PhysicalSizeX="65"
          PhysicalSizeXUnit="nm" PhysicalSizeY="0.065" PhysicalSizeZ="0.5">
        <Channel Name="GFP"/><Channel Name="bright field"/><TiffData IFD="0" PlaneCount="4"/>
        <Plane TheC="1" TheZ="0" TheT="0" DeltaT="100" DeltaTUnit="ms" PositionZ="7"/>
        <Plane TheC="1" TheZ="1" TheT="0" DeltaT="0.35" PositionZ="6.4"/>
        <Plane TheC="0" TheZ="0" TheT="0" PositionZ="3"/><Plane TheC="0" TheZ="1" TheT="0" PositionZ="3"/>
      </Pixels></Image>
      <Image Name="right"><Pixels DimensionOrder="XYZTC" SizeC="2" SizeZ="1" SizeT="2" TimeIncrement="2">
        <TiffData IFD="4" PlaneCount="2"/><TiffData IFD="7" FirstC="1"/><TiffData IFD="6" FirstC="1" FirstT="1"/>
      </Pixels></Image>)");
  const fs::path file = save_stack("a.ome.tif", {{270, make_text_tag(xml)}}, 8);
  EXPECT_THAT(get_choices_of(file, AmbiguousSourceError::Axis::position), ElementsAre("left", "right"));
  EXPECT_THAT(capture_error([&] { open_frames(file, {}, {.position = 0}); }),
              HasSubstr("--channel 0 (GFP), 1 (bright field)"));
  EXPECT_THAT(get_pages(file, {1, 0}), ElementsAre(1, 3));
  EXPECT_THAT(get_times(file, {1, 0}), is_near_all({0, 0.25}));
  EXPECT_THAT(get_z(file, {1, 0}), is_near_all({7, 6.4}));
  EXPECT_THAT(get_z(file, {0, 0}), is_near_all({0, 0.5}));  // the stage that is recorded stood still
  EXPECT_DOUBLE_EQ(open_frames(file, {}, {0, 0})->get_geometry().pixel_x_um, 0.065);
  EXPECT_THAT(get_pages(file, {1, 1}), ElementsAre(7, 6));
  EXPECT_THAT(get_times(file, {1, 1}), ElementsAre(0, 2));
}

TEST_F(TiffMetadataTest, OmeMaySpanFiles) {
  const std::string image = R"(<Image><Pixels SizeT="4" TimeIncrement="0.5">
      <TiffData IFD="0" PlaneCount="2"><UUID FileName="old_a.tif">a</UUID></TiffData>
      <TiffData IFD="0" PlaneCount="2" FirstT="2"><UUID FileName="old_b.tif">b</UUID></TiffData></Pixels></Image>)";
  save_stack("1.tif", {{270, make_text_tag(make_ome_xml(image, "a"))}}, 2);
  save_stack("2.tif", {{270, make_text_tag(make_ome_xml("<BinaryOnly MetadataFile='1.tif'/>", "b"))}}, 2, 2);
  EXPECT_THAT(open_frames(get_path("1.tif"))->get_truncation_warning(), HasSubstr("open the directory"));
  EXPECT_EQ(open_frames(get_path(""))->get_truncation_warning(), "");
  EXPECT_THAT(get_pages(get_path("")), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_times(get_path("")), ElementsAre(0, 0.5, 1, 1.5));
}

TEST_F(TiffMetadataTest, MetadataAreNeverTakenForFrames) {
  save_stack("a.tif", {{270, make_text_tag(make_ome_xml("<Image><Pixels SizeT='4'/></Image>"))}}, 1);
  EXPECT_THAT(open_frames(get_path("a.tif"))->get_truncation_warning(), HasSubstr("1 whole frame of 4"));
  const std::string whole = load("a.tif");
  EXPECT_THAT(open_frames(save("a.tif", whole.substr(0, whole.size() - 5)))->get_truncation_warning(),
              HasSubstr("lost its metadata"));
}

TEST_F(TiffMetadataTest, MicroManagerDescribesEachPage) {
  const std::string summary = R"({"z-step_um": 0.25, "ChNames": ["DAPI", "DIC"]})";
  const std::string preamble = std::string(24, '\0') + encode_little_endian({2355492, summary.size()}) + summary;
  for (const int position : {0, 1}) {
    std::vector<Tags> pages;
    for (int page = 0; page < 6; ++page) {
      const int slice = page / 2;
      pages.push_back(
          {{51123,
            make_text_tag(fmt::format(
                R"({{"UserData": {{"ChannelIndex": 9}}, "ChannelIndex": {}, "SliceIndex": {}, "FrameIndex": 0, "PositionIndex": {},
               "PositionName": "Pos{}", "ElapsedTime-ms": "{}", "ZPositionUm": {}, "PixelSizeUm": 0.11}})",
                page % 2, slice, position, position, 500 + 10 * page, position == 0 ? 40 - 0.3 * slice : 40))}});
    }
    save_pages(fmt::format("a_MMStack_Pos{}.ome.tif", position), pages, 10 * position, preamble);
  }
  EXPECT_THAT(get_choices_of(get_path(""), AmbiguousSourceError::Axis::channel), ElementsAre("DAPI", "DIC"));
  EXPECT_THAT(get_choices_of(get_path(""), AmbiguousSourceError::Axis::position, {.channel = 1}),
              ElementsAre("Pos0", "Pos1"));
  EXPECT_THAT(get_pages(get_path(""), {1, 1}), ElementsAre(11, 13, 15));
  EXPECT_THAT(get_times(get_path(""), {1, 1}), is_near_all({0, 0.02, 0.04}));
  EXPECT_THAT(get_z(get_path(""), {1, 0}), is_near_all({40, 39.7, 39.4}));
  EXPECT_THAT(get_z(get_path(""), {1, 1}), is_near_all({0, 0.25, 0.5}));
  EXPECT_EQ(open_frames(get_path("a_MMStack_Pos1.ome.tif"), {}, {.channel = 0})->get_geometry().pixel_y_um, 0.11);

  const std::string whole = load("a_MMStack_Pos0.ome.tif");
  EXPECT_THAT(
      open_frames(save("cut.tif", whole.substr(0, whole.size() - 9)), {}, {.channel = 1})->get_truncation_warning(),
      HasSubstr("2 whole frames"));
}

TEST_F(TiffMetadataTest, MicroManagersSeparateImagesJoin) {
  for (int file = 0; file < 4; ++file) {
    const std::string info =
        fmt::format(R"({{"ChannelIndex": {}, "Channel": "c{}", "ElapsedTime-ms": {}, "ZPositionUm": {}}})", file / 2,
                    file / 2, 100 * file, file);
    save_stack(fmt::format("img_channel{}_z{}.tif", file / 2, file % 2),
               make_imagej_tags("ImageJ=1.51\n", "ofni", {info}), 1, file);
  }
  EXPECT_THAT(get_choices_of(get_path(""), AmbiguousSourceError::Axis::channel), ElementsAre("c0", "c1"));
  EXPECT_THAT(get_z(get_path(""), {.channel = 1}), ElementsAre(2, 3));
  EXPECT_THAT(get_times(get_path(""), {.channel = 1}), is_near_all({0, 0.1}));
}

TEST_F(TiffMetadataTest, ChannelsMayBeAnAxisOrSamples) {
  const fs::path shaped = save_stack("a.tif", {{270, make_text_tag(R"({"shape": [2, 3, 1, 1], "axes": "CTYX"})")}}, 6);
  EXPECT_THAT(get_pages(shaped, {.channel = 1}), ElementsAre(3, 4, 5));
  const fs::path paired = save_pages("b.tif", {{{277, make_long_tag(2)}, {279, make_long_tag(2)}}}, 7);
  EXPECT_EQ(get_choices_of(paired, AmbiguousSourceError::Axis::channel).size(), 2);
  EXPECT_THAT(get_pages(paired, {.channel = 1}), ElementsAre(100));
  EXPECT_THAT(
      get_pages(save_pages("c.tif", {{{277, make_long_tag(2)}, {279, make_long_tag(2)}, {338, make_long_tag(2)}}}, 7)),
      ElementsAre(7));
}

TEST_F(TiffMetadataTest, ThumbnailsAreNoFrames) {
  const Tags thumbnail{{254, make_long_tag(1)}};
  EXPECT_THAT(get_pages(save_pages("a.tif", {{}, thumbnail, {}, thumbnail, thumbnail, {}, thumbnail})),
              ElementsAre(0, 2, 5));
  EXPECT_THAT(get_pages(save_pages("a.tif", {thumbnail, thumbnail})), ElementsAre(0, 1));
}

TEST_F(TiffMetadataTest, MetaMorphStacksHaveOneDirectory) {
  const std::string planes = encode_little_endian({0, 1, 2460000, 86'399'900, 0, 0, 0, 1, 2460001, 150, 0, 0});
  const fs::path file = save_stack("a.stk", {{33629, {5, 2, planes}}}, 1, 7);
  EXPECT_THAT(get_pages(file), ElementsAre(7, 100));
  EXPECT_THAT(get_times(file), is_near_all({0, 0.25}));
}

TEST_F(TiffMetadataTest, AMetaMorphStackMayHoldMorePlanesThanItLists) {
  const Tag planes{5, 1, encode_little_endian({0, 1, 2460000, 0, 0, 0})};
  save_pages("a.stk", {{{256, make_long_tag(300)}, {279, make_long_tag(300)}, {33629, planes}}});
  // The link behind its seven tags points to a directory that was cut off, three planes on.
  constexpr std::size_t pixels_at = 8 + 2 + 7 * 12 + 4;
  std::string file = load("a.stk");
  file.replace(pixels_at - 4, 4, encode_little_endian({pixels_at + 900})).resize(pixels_at + 900);
  EXPECT_EQ(open_frames(save("a.stk", file))->get_frame_count(), 3);
}

TEST_F(TiffMetadataTest, TifffilesDefaultForAFewGreyFramesIsNotColour) {
  for (const int frames : {3, 4}) {
    TIFF* tiff = TIFFOpen(get_path("a.tif").c_str(), "w");
    for (const auto& [tag, value] : {std::pair{TIFFTAG_IMAGEWIDTH, 1},
                                     {TIFFTAG_IMAGELENGTH, 1},
                                     {TIFFTAG_BITSPERSAMPLE, 8},
                                     {TIFFTAG_SAMPLESPERPIXEL, frames},
                                     {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB},
                                     {TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE}}) {
      TIFFSetField(tiff, tag, value);
    }
    const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, frames - 3, &alpha);
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, fmt::format(R"({{"shape": [{}, 1, 1]}})", frames).c_str());
    std::vector<double> expected;
    for (int frame = 0; frame < frames; ++frame) {
      auto pixel = static_cast<std::uint8_t>(expected.emplace_back(10 * frame));
      TIFFWriteEncodedStrip(tiff, frame, &pixel, 1);
    }
    TIFFClose(tiff);
    EXPECT_EQ(get_pages(get_path("a.tif")), expected);
  }
}

}  // namespace
}  // namespace beadtrack
