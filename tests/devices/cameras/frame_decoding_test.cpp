#include "core/pixel_format.h"
#include "devices/cameras/stamped_counter.h"
#include "tests/devices/cameras/camera_support.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Empty if the frame is refused.
std::vector<float> unpack_pixels(std::string_view name, int width, int height, const std::vector<std::byte>& sent,
                                 std::size_t padding_bytes = 0) {
  const PixelFormat format = get_pixel_format_named(name);
  Image image({width, height, format.get_type()});
  return unpack_frame(format, width, height, padding_bytes, sent, image.data()) ? get_values(image)
                                                                                : std::vector<float>();
}

TEST(PixelFormat, PackedPixelsKeepTheirValuesAndOrder) {
  EXPECT_THAT(unpack_pixels("Mono10p", 4, 1, get_bytes_of({0x00, 0x04, 0x00, 0xE0, 0xFF})),
              ElementsAre(0, 1, 512, 1023));
  EXPECT_THAT(unpack_pixels("Mono12p", 2, 1, get_bytes_of({0xBC, 0x3A, 0x12})), ElementsAre(0xABC, 0x123));
  EXPECT_THAT(unpack_pixels("Mono12Packed", 2, 1, get_bytes_of({0xAB, 0x3C, 0x12})), ElementsAre(0xABC, 0x123));
  EXPECT_THAT(unpack_pixels("Mono12", 2, 1, get_bytes_of({0xBC, 0x0A, 0x23, 0x01})), ElementsAre(0xABC, 0x123));
}

TEST(PixelFormat, RowsMayEndInsideAByte) {
  for (const int bits : {10, 12}) {
    constexpr int width = 7;
    constexpr int height = 5;
    std::mt19937 random(bits);
    std::vector<float> values;
    std::vector<std::byte> sent((width * height * bits + 7) / 8);
    for (int bit = 0; bit < width * height * bits; ++bit) {
      values.resize(bit / bits + 1);
      if (random() % 2 == 1) {
        values.back() += static_cast<float>(1 << bit % bits);
        sent[bit / 8] |= std::byte{1} << bit % 8;
      }
    }
    EXPECT_EQ(unpack_pixels(fmt::format("Mono{}p", bits), width, height, sent), values);
  }
}

TEST(PixelFormat, SkipsRowPadding) {
  EXPECT_THAT(unpack_pixels("Mono8", 2, 2, get_bytes_of({1, 2, 9, 9, 3, 4}), 2), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(unpack_pixels("Mono12Packed", 1, 2, get_bytes_of({0xAB, 0x0C, 9, 0x12, 0x03, 9}), 1),
              ElementsAre(0xABC, 0x123));
}

TEST(PixelFormat, RefusesShortFramesAndUnknownNames) {
  EXPECT_TRUE(unpack_pixels("Mono10p", 4, 1, get_bytes_of({0, 0, 0, 0})).empty());
  EXPECT_TRUE(unpack_pixels("Mono8", 2, 2, get_bytes_of({1, 2, 9, 3}), 1).empty());
  EXPECT_THAT(capture_error([] { get_pixel_format_named("RGB8"); }), HasSubstr("Mono12p"));
}

/// Each pair is a camera's id and its time in milliseconds.
std::vector<std::uint64_t> get_ids(std::initializer_list<std::pair<std::uint64_t, std::uint64_t>> frames,
                                   IdRange range = transport_ids) {
  FrameSequence sequence(range);
  std::vector<std::uint64_t> ids;
  double time_s = 0;
  for (const auto& [id, time_ms] : frames) {
    const GrabbedFrame frame = sequence.add(id, time_ms * 1'000'000);
    EXPECT_GE(frame.time_s, time_s);
    time_s = frame.time_s;
    ids.push_back(frame.id);
  }
  return ids;
}

TEST(FrameSequence, WrappingIdsMakeNoGap) {
  EXPECT_THAT(get_ids({{65534, 0}, {65535, 10}, {1, 20}, {2, 30}}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_ids({{65534, 0}, {65535, 10}, {0, 20}, {1, 30}}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_ids({{65534, 0}, {65535, 10}, {65536, 20}}), ElementsAre(0, 1, 2));
  EXPECT_THAT(get_ids({{254, 0}, {255, 10}, {0, 20}}, {0, 255}), ElementsAre(0, 1, 2));
}

TEST(FrameSequence, RestartingIdsMakeNoGap) {
  EXPECT_THAT(get_ids({{900, 0}, {901, 10}}), ElementsAre(0, 1));
  EXPECT_THAT(get_ids({{899, 0}, {900, 10}, {1, 2000}, {2, 2010}}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_ids({{1, 0}, {2, 10}, {900, 20}, {901, 30}}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_ids({{65000, 0}, {65001, 10}, {1, 20}}), ElementsAre(0, 1, 2));
  EXPECT_THAT(get_ids({{5, 1000}, {6, 1010}, {900, 0}, {901, 10}}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(get_ids({{70000, 0}, {70001, 10}, {1, 20}}), ElementsAre(0, 1, 2));
}

TEST(FrameSequence, LostFramesMakeAGap) {
  EXPECT_THAT(get_ids({{1, 0}, {2, 10}, {900, 8990}}), ElementsAre(0, 1, 899));
  EXPECT_THAT(get_ids({{65533, 0}, {65534, 10}, {2, 40}}), ElementsAre(0, 1, 4));
  EXPECT_THAT(get_ids({{65534, 0}, {2, 30}}), ElementsAre(0, 3));
  EXPECT_THAT(get_ids({{254, 0}, {255, 10}, {1, 30}}, {0, 255}), ElementsAre(0, 1, 3));
}

TEST(FrameSequence, TimeGoesOnWhenTheCamerasClockRestarts) {
  FrameSequence sequence(transport_ids);
  sequence.add(7, 5'000'000'000);
  EXPECT_DOUBLE_EQ(sequence.add(8, 5'010'000'000).time_s, 0.01);
  EXPECT_DOUBLE_EQ(sequence.add(1, 0).time_s, 0.02);
  EXPECT_DOUBLE_EQ(sequence.add(2, 10'000'000).time_s, 0.03);
}

TEST(FrameSequence, IncompleteFramesAreCountedOnce) {
  FrameSequence sequence(transport_ids);
  sequence.add(10, {});
  const GrabbedFrame broken = sequence.add_incomplete();
  EXPECT_FALSE(broken.complete);
  EXPECT_EQ(broken.id, 1);
  EXPECT_EQ(sequence.add(12, {}).id, 2);
  sequence.add_incomplete();
  EXPECT_EQ(sequence.add(16, {}).id, 6);
}

TEST(StampedCounter, IsReadInEitherOrderAndHidden) {
  for (const bool big_endian : {false, true}) {
    std::vector<std::byte> frame = get_bytes_of({1, 2, 3, 4, 77, 78});
    const StampedCounter counter{.bytes = 4, .big_endian = big_endian};
    EXPECT_EQ(counter.take(frame.data(), 8, PixelType::u8, frame.data()), big_endian ? 0x01020304 : 0x04030201);
    EXPECT_EQ(frame, get_bytes_of({77, 77, 77, 77, 77, 78}));
    EXPECT_EQ(counter.get_range().last, 0xFFFFFFFF);
  }
}

}  // namespace
}  // namespace beadtrack
