#include "io/frame_source.h"
#include "io/frame_writer.h"
#include "tests/apps/program.h"
#include "tests/stages/align/patterns.h"

namespace beadtrack {
namespace {

class ImageCommand : public ProgramTest {
 protected:
  void save(const std::string& name, const std::vector<Image>& frames, const Geometry& geometry = {}) {
    const auto writer =
        make_frame_writer({get_path(name), IfExists::refuse}, frames[0].format(), frames.size(), geometry);
    for (const Image& frame : frames) {
      writer->write(frame.view());
    }
    writer->close();
  }

  [[nodiscard]] std::vector<float> load(const std::string& name, int frame) const {
    return to_floats(open_frames(get_path(name))->read(frame).view());
  }
};

Pose get_pose_in(const CsvRow& row) {
  return {row.get_number("dx_px"), row.get_number("dy_px"), row.get_number("angle_deg"), row.at("mirrored") == "1"};
}

TEST_F(ImageCommand, AlignWritesPosesAlignedFramesAndAverages) {
  const std::array kinds{Blobs(1, 100, 60, 3), Blobs(2, 100, 60, 3)};
  const std::array poses{Pose{1.5, -2.25, 40}, Pose{-6, 3.5, -170, true}, Pose{0, 9.1, 0}};
  save("references.tif", {kinds[0].render(72, 64), kinds[1].render(72, 64)});
  save("frames.mrcs",
       {kinds[0].render(72, 64, poses[0]), kinds[1].render(72, 64, poses[1]), kinds[0].render(72, 64, poses[2])},
       {0.1, 0.1});
  run("align frames.mrcs --reference references.tif --rotation --mirror -o poses.csv --aligned aligned.tif "
      "--averages averages.mrcs");
  EXPECT_TRUE(read("poses.csv").starts_with("frame,reference,dx_px,dy_px,angle_deg,mirrored,score\n"));
  const std::vector<CsvRow> rows = read_csv("poses.csv");
  ASSERT_EQ(rows.size(), 3);
  constexpr int middle = 32 * 72 + 30;
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(rows[i].get_number("frame"), i);
    EXPECT_EQ(rows[i].get_number("reference"), i % 2);
    expect_pose(get_pose_in(rows[i]), poses[i], 0.02, 0.1);
    EXPECT_NEAR(load("aligned.tif", i)[middle], load("references.tif", i % 2)[middle], 0.03);
    EXPECT_NEAR(load("averages.mrcs", i % 2)[middle], load("references.tif", i % 2)[middle], 0.03);
  }
  EXPECT_NEAR(open_frames(get_path("aligned.tif"))->get_geometry().pixel_x_um, 0.1, 1e-6);
  EXPECT_NEAR(open_frames(get_path("averages.mrcs"))->get_geometry().pixel_y_um, 0.1, 1e-6);

  run("align frames.mrcs --frames 1:2 --reference references.tif --rotation --mirror --keep-best 2 -o two.csv");
  EXPECT_EQ(read_csv("two.csv").size(), 2);
  EXPECT_EQ(read_csv("two.csv")[0], rows[1]);
}

TEST_F(ImageCommand, AlignSaysWhyAFrameHasNoPose) {
  const Blobs blobs(1, 100, 60, 3);
  save("movie.tif", {blobs.render(64, 64, {2, 1}), blobs.render(64, 64), Image({64, 64, PixelType::f32})});
  const Outcome outcome = finish(start("align movie.tif --reference movie.tif --reference-frame 1 -o poses.csv"));
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_NE(outcome.err.find("no pose for 1 frame: constant"), std::string::npos);
  const std::vector<CsvRow> rows = read_csv("poses.csv");
  expect_pose(get_pose_in(rows.at(0)), {2, 1}, 0.02, 0);
  EXPECT_EQ(rows[0].at("reference"), "1");
  EXPECT_TRUE(read("poses.csv").ends_with("\n2,-1,nan,nan,nan,0,nan\n"));
}

TEST_F(ImageCommand, AlignRefusesBadInput) {
  const Blobs blobs(1, 100, 60, 3);
  save("a.tif", {blobs.render(64, 64)});
  save("small.tif", {blobs.render(32, 64)});
  save("blank.tif", {Image({64, 64, PixelType::u8})});
  expect_failure("align a.tif --reference small.tif -o p.csv", {"small.tif", "32 x 64", "a.tif"});
  expect_failure("align a.tif --reference blank.tif -o p.csv", {"blank.tif", "constant"});
  expect_failure("align a.tif --reference a.tif --mask blank.tif -o p.csv", {"blank.tif", "empty"});
  expect_failure("align a.tif --reference a.tif --reference-frame 1 -o p.csv", {"--reference-frame", "1 frame"});
  expect_failure("align a.tif --reference a.tif --max-shift -1 -o p.csv", {"--max-shift"});
  expect_failure("align a.tif --reference a.tif -o p.tif", {"p.tif", ".csv"});
  expect_failure("align a.tif --reference a.tif -o p.csv --aligned x.tif --averages ./x.tif", {"x.tif"});
  expect_failure("align a.tif --reference a.tif -o p.csv --aligned a.tif --overwrite", {"a.tif", "also an input"});
}

TEST_F(ImageCommand, RepairKeepsGreyFramesAndTheirPixelSize) {
  Image clean({20, 10, PixelType::u16});
  std::fill_n(clean.pixels<std::uint16_t>(), 200, 500);
  Image hot = clean;
  hot.pixels<std::uint16_t>()[105] = 620;
  save("clean.tif", {clean, clean});
  save("hot.mrc", {clean, hot}, {0.05, 0.05});
  const std::string summary = run("repair hot.mrc -o fixed.mrc --flags flags.tif --original clean.tif");
  EXPECT_NE(summary.find("repaired 1 pixel in 2 frames"), std::string::npos) << summary;
  // 120 squared, over two interiors of 18 x 8.
  EXPECT_NE(summary.find("50 before, 0 after"), std::string::npos) << summary;
  EXPECT_EQ(load("fixed.mrc", 1), load("clean.tif", 1));
  EXPECT_EQ(load("flags.tif", 1)[105], 255);
  EXPECT_EQ(open_frames(get_path("fixed.mrc"))->format(), clean.format());
  EXPECT_NEAR(open_frames(get_path("fixed.mrc"))->get_geometry().pixel_x_um, 0.05, 1e-6);

  run("repair hot.mrc --threshold 14401 -o spared.tif");
  EXPECT_EQ(load("spared.tif", 1), load("hot.mrc", 1));
  expect_failure("repair hot.mrc --radius 0 -o x.tif", {"--radius"});
  expect_failure("repair hot.mrc --original flags.tif -o x.tif", {"flags.tif", "pixel type"});
  expect_failure("repair hot.mrc -o fixed.mrc", {"fixed.mrc", "--overwrite"});
}

TEST_F(ImageCommand, RepairKeepsColour) {
  std::vector<std::uint8_t> clean(3 * 12 * 9);
  for (std::size_t i = 0; i < clean.size(); ++i) {
    clean[i] = 50 * (i % 3);
  }
  std::vector<std::uint8_t> pixels = clean;
  pixels[3 * 40 + 1] = 200;
  write_rgb_png({get_path("in.png"), IfExists::refuse}, 12, 9, pixels);
  run("repair in.png --radius 2 --threshold 400 -o out.png");
  const auto result = open_frames(get_path("out.png"));
  ASSERT_TRUE(result->is_colour());
  result->read_rgb(0, reinterpret_cast<std::byte*>(pixels.data()));
  EXPECT_EQ(pixels, clean);
}

}  // namespace
}  // namespace beadtrack
