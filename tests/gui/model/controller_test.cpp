#include <gmock/gmock.h>

#include <random>

#include "gui/model/actions.h"
#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using RigFile = ProgramTest;

TEST_F(RigFile, ReadsWhatTheCommandLineDoesAndKeepsOtherKeys) {
  write("rig.toml",
        "roi = 48\nz-scale = 0.88\n[acquire]\nroi = 80\ncrop = \"8,16,128,96\"\nfps = 50\n[track]\nno_follow = true\n");
  RigConfig config = read_rig_config(get_path("rig.toml"));
  EXPECT_EQ(config.tracker.roi_px, 80);
  EXPECT_EQ(config.sweep.z_scale, 0.88);
  EXPECT_EQ(config.devices.camera_settings.crop, (Crop{8, 16, 128, 96}));
  config.devices.camera_settings.rate_hz.reset();
  config.devices.focus = "gcs:/dev/a \"b\"";
  config.nm_per_px = 64.6;
  write_rig_config(get_path("rig.toml"), config);

  const RigConfig again = read_rig_config(get_path("rig.toml"));
  EXPECT_EQ(again.devices.focus, config.devices.focus);
  EXPECT_EQ(again.devices.camera_settings.crop, config.devices.camera_settings.crop);
  EXPECT_FALSE(again.devices.camera_settings.rate_hz);
  EXPECT_EQ(again.nm_per_px, 64.6);
  EXPECT_THAT(read("rig.toml"), testing::HasSubstr("no_follow = true"));
}

TEST_F(RigFile, ABadValueGivesItsLine) {
  for (const char* line : {"method = \"best\"", "roi = 1.5", "crop = [1, 2]", "crop = \"a\"", "camera = 3", "roi ="}) {
    write("rig.toml", fmt::format("\n{}\n", line));
    EXPECT_THAT([&] { read_rig_config(get_path("rig.toml")); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("line 2")))
        << line;
  }
}

TEST(BeadEditing, UndoAndRedoRetraceAnyEdits) {
  Acquisition acquisition(make_simulated_devices(), {.queue_bytes = 0});
  BeadEditor editor(acquisition);
  const auto describe_beads = [&] {
    BeadSetup setup = acquisition.get_setup();
    std::string text;
    for (const Bead& bead : setup.beads) {
      text +=
          fmt::format("{} {} {} {}\n", bead.id, bead.x_px, bead.y_px, std::ranges::count(setup.references, bead.id));
    }
    return text;
  };
  std::mt19937 random(5);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  std::vector<std::string> states{describe_beads()};
  for (int edit = 0; edit < 120; ++edit) {
    const BeadIds ids{below(40), below(40), below(40)};
    const std::array centres{PointPx{100.0 + below(50), 100}, PointPx{100, 100.0 + below(50)}};
    const std::array<std::function<void()>, 4> edits{[&] { editor.add(centres); }, [&] { editor.remove(ids); },
                                                     [&] { editor.move(ids, {1, -1}); },
                                                     [&] { editor.mark_references(ids, below(3) > 0); }};
    edits.at(below(4))();
    if (describe_beads() != states.back()) {
      states.push_back(describe_beads());
    }
  }
  for (std::size_t i = states.size() - 1; i > 0; --i) {
    editor.undo();
    ASSERT_EQ(describe_beads(), states[i - 1]);
  }
  EXPECT_EQ(editor.get_labels().undo, "");
  for (std::size_t i = 1; i < states.size(); ++i) {
    editor.redo();
    ASSERT_EQ(describe_beads(), states[i]);
  }
}

TEST(BeadFigures, NoiseAndExtensionLeaveOutDriftAndGaps) {
  BeadStatistics statistics;
  std::mt19937 random(1);
  std::normal_distribution noise;
  int frame = 0;
  const auto watch = [&](double z_um, double sigma_um) {
    for (const int end = frame + 3000; frame < end; ++frame) {
      const double drift = 0.001 * frame;
      const Result result{.x_px = 4000 + drift + 0.02 * noise(random),
                          .y_px = drift + 0.02 * noise(random),
                          .z_um = frame % 7 == 0 ? not_measured : z_um + drift + sigma_um * noise(random),
                          .bead = 9};
      statistics.add({{.time_s = frame / 1000.0, .drift = {drift, drift, drift}}, {result}}, true);
    }
  };
  watch(4, 0);
  EXPECT_TRUE(std::isnan(statistics.get_of(9).extension_um));
  EXPECT_TRUE(statistics.set_surface(9));
  EXPECT_FALSE(statistics.set_surface(8));
  watch(5.25, 0.03);
  EXPECT_NEAR(statistics.get_of(9).extension_um, 1.25, 0.005);
  EXPECT_NEAR(statistics.get_of(9).noise_z_um, 0.03, 0.003);
  EXPECT_NEAR(statistics.get_of(9).noise_xy_px, 0.02, 0.002);
}

TEST(FrameDisplay, EachPixelMapsToItsCoordinates) {
  const std::array<std::uint16_t, 4> pixels{0, 510, 1020, 4095};
  const ImageView frame({2, 2, PixelType::u16}, pixels.data());
  const PixelHistogram histogram = get_histogram(frame, nullptr, 0, 12);
  EXPECT_EQ(histogram.saturated_fraction, 0.25);
  EXPECT_EQ(get_histogram(frame, nullptr, 0, 16).saturated_fraction, 0) << "4095 is not the top of 16 bits";

  const Shading shading{.range = {0, 1020}, .saturation_level = histogram.saturation_level, .outside = 7};
  std::array<std::uint32_t, 10> image{};
  render_frame(frame, nullptr, shading, {-1, 0, 2, 5, 2}, image.data());
  EXPECT_THAT(image, testing::ElementsAre(7, 0xFF000000, 0xFF000000, 0xFF808080, 0xFF808080, 7, 0xFFFFFFFF, 0xFFFFFFFF,
                                          shading.saturated, shading.saturated));
}

}  // namespace
}  // namespace beadtrack
