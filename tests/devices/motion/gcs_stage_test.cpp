#include <cmath>

#include "devices/motion/gcs_controller.h"
#include "devices/open_devices.h"
#include "tests/devices/motion/gcs_mock.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int never = 1'000'000'000;

bool wait_until(const auto& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  return condition();
}

class GcsStage : public FileTest {
 protected:
  [[nodiscard]] std::string get_spec(const std::string& options, double timeout_s = 20) const {
    return fmt::format("gcs:{},timeout_s={}{}", mock_.get_port(), timeout_s, options);
  }
  Devices open(DeviceSpecs specs) {
    specs.camera = "file:" + save("frame.raw", "a").string();
    specs.raw_layout = "1x1:u8";
    return open_devices(specs);
  }
  std::shared_ptr<Stage> get_focus(const std::string& options = ",axis=A", double timeout_s = 20) {
    return open({.focus = get_spec(options, timeout_s)}).stages[0];
  }

  GcsMock mock_;
};

TEST_F(GcsStage, OpensWithoutMovingThenMovesAndSettles) {
  const auto stage = get_focus();
  EXPECT_THAT(stage->get_description(), HasSubstr("Mock controller"));
  EXPECT_EQ(stage->get_position(), 10);
  EXPECT_THAT(mock_.get_commands(), IsEmpty());
  for (const double target : {12.5, 3.0}) {
    stage->move_to(target);
    EXPECT_TRUE(stage->wait_until_settled());
    EXPECT_EQ(stage->get_position(), target);
  }
  EXPECT_THAT(mock_.get_commands(), ElementsAre("MOV A 12.5000000", "MOV A 3"));
}

TEST_F(GcsStage, SendsNoMoveBeyondTheLimits) {
  const auto stage = get_focus(",axis=A,min=2,max=1000");
  EXPECT_THAT(capture_error([&] { stage->move_to(1.9); }), HasSubstr("limits are 2 to 720"));
  EXPECT_THAT(capture_error([&] { stage->move_to(721, 5); }), HasSubstr("limits are 2 to 720"));
  EXPECT_THAT(mock_.get_commands(), IsEmpty());
}

TEST_F(GcsStage, TwoAxesShareAPortEachInItsOwnUnits) {
  const Devices devices =
      open({.magnet_height = get_spec(",axis=A,scale=-1,offset=20"), .magnet_rotation = get_spec(",axis=B")});
  Stage& height = *devices.get_stage(Axis::magnet_height);
  Stage& rotation = *devices.get_stage(Axis::magnet_rotation);
  EXPECT_EQ(height.get_limits().high, 20);
  EXPECT_EQ(rotation.get_limits().high, 2);
  height.move_to(4);
  rotation.move_to(1.5);
  EXPECT_TRUE(height.wait_until_settled() && rotation.wait_until_settled());
  EXPECT_EQ(height.get_position(), 4);
  EXPECT_EQ(rotation.get_position(), 1.5);
  EXPECT_THAT(mock_.get_commands(), ElementsAre("MOV A 16", "MOV B 540"));
}

TEST_F(GcsStage, ASpeedLastsForOneMove) {
  auto stage = get_focus(",axis=A,scale=-2");
  stage->move_to(-1, 3);
  stage->move_to(-2);
  stage->move_to(-3, 4);
  stage->wait_until_settled();
  stage.reset();
  EXPECT_THAT(mock_.get_commands(),
              ElementsAre("VEL A 6", "MOV A 2", "VEL A 50", "MOV A 4", "VEL A 8", "MOV A 6", "VEL A 50"));
}

TEST_F(GcsStage, AWaitEndsByCancellingTimeoutOrHalting) {
  const auto stage = get_focus();
  mock_.settling_queries = never;
  mock_.knows_halt = false;
  stage->move_to(700);
  EXPECT_FALSE(stage->is_settled());
  EXPECT_THAT(capture_error([&] { stage->wait_until_settled({}, 5ms); }), HasSubstr("did not settle"));
  {
    const std::jthread waiter([&](const std::stop_token& cancel) { EXPECT_FALSE(stage->wait_until_settled(cancel)); });
  }
  stage->halt();
  EXPECT_TRUE(stage->wait_until_settled());
  EXPECT_THAT(mock_.get_commands(), ElementsAre("MOV A 700", "HLT A", "STP"));
}

TEST_F(GcsStage, ReportsTheControllersErrorsAndGoesOn) {
  const auto stage = get_focus();
  mock_.move_error = 5;
  EXPECT_THAT(capture_error([&] { stage->move_to(1); }),
              HasSubstr("refused MOV A 1: error 5 (the axis is not referenced"));
  mock_.move_error = 0;
  mock_.arrival_error = -1024;
  stage->move_to(2);
  EXPECT_THAT(capture_error([&] { stage->wait_until_settled(); }), HasSubstr("error -1024"));
  EXPECT_FALSE(stage->is_settled());
  mock_.arrival_error = 0;
  stage->move_to(3);
  EXPECT_TRUE(stage->wait_until_settled());
}

TEST_F(GcsStage, SilenceIsReportedAndLateRepliesAreNotMistaken) {
  const auto stage = get_focus(",axis=A", 0.5);
  mock_.silent = true;
  EXPECT_TRUE(wait_until([&] { return std::isnan(stage->get_position()); }));
  EXPECT_THAT(capture_error([&] { stage->wait_until_settled(); }), HasSubstr("did not answer"));
  EXPECT_THAT(capture_error([&] { stage->move_to(1); }), HasSubstr("did not answer"));
  mock_.silent = false;
  EXPECT_TRUE(wait_until([&] { return stage->is_settled(); }));
  EXPECT_EQ(stage->get_position(), 10);
  EXPECT_THAT(mock_.get_commands(), IsEmpty());
}

TEST_F(GcsStage, NonsenseAndAnUnpluggedPortGiveNoPosition) {
  const auto stage = get_focus();
  mock_.garbled = true;
  EXPECT_TRUE(wait_until([&] { return std::isnan(stage->get_position()); }));
  EXPECT_THAT(capture_error([&] { stage->wait_until_settled(); }), HasSubstr("answered POS? A with"));
  mock_.garbled = false;
  EXPECT_TRUE(wait_until([&] { return stage->is_settled(); }));
  mock_.unplug();
  EXPECT_TRUE(wait_until([&] { return std::isnan(stage->get_position()); }));
  EXPECT_THAT(capture_error([&] { stage->move_to(1); }), HasSubstr(mock_.get_port()));
}

TEST_F(GcsStage, SwitchesTheServoOnOnlyIfAsked) {
  mock_.servo_on = false;
  EXPECT_THAT(capture_error([&] { get_focus(); }), HasSubstr("servo=1"));
  get_focus(",axis=A,servo=1");
  EXPECT_THAT(mock_.get_commands(), ElementsAre("SVO A 1"));
}

TEST_F(GcsStage, AnAxisNameCannotCarryACommand) {
  for (const std::string name : {"A\nMOV A 0", "A 0 B", "A;STP", "A\x18", "", "A\r"}) {
    EXPECT_THAT(capture_error([&] { return GcsAxis(name); }), HasSubstr("axis name"));
    EXPECT_THAT(capture_error([&] { get_focus(",axis=" + name); }),
                testing::ContainsRegex("axis name|control character"));
  }
  EXPECT_THAT(mock_.get_commands(), IsEmpty());
}

TEST_F(GcsStage, NamesWhatKeepsItFromOpening) {
  EXPECT_THAT(capture_error([&] { get_focus(""); }), HasSubstr("axis=NAME: A, B"));
  EXPECT_THAT(capture_error([&] { get_focus(",axis=C"); }), HasSubstr("axis=NAME: A, B"));
  EXPECT_THAT(capture_error([&] { get_focus(",axis=A,min=800"); }), HasSubstr("no travel"));
  EXPECT_THAT(capture_error([&] { get_focus(",axis=A,scale=0"); }), HasSubstr("scale"));
  EXPECT_THAT(capture_error([&] { get_focus(",axis=A,baud=5"); }), HasSubstr("baud is 5"));
  EXPECT_THAT(capture_error([&] { open({.focus = get_spec(",axis=A"), .magnet_height = get_spec(",axis=A")}); }),
              HasSubstr("two stages"));
  EXPECT_THAT(capture_error([&] { open({.focus = "gcs:" + get_path("absent").string()}); }), HasSubstr("cannot open"));
  EXPECT_THAT(capture_error([&] { open({.focus = "gcs:" + save("notes", "text").string()}); }),
              HasSubstr("not a serial"));
  EXPECT_EQ(load("notes"), "text");
  {
    const auto first = get_focus();
    EXPECT_THAT(capture_error([&] { get_focus(",axis=B"); }), HasSubstr("in use"));
  }
  mock_.silent = true;
  EXPECT_THAT(capture_error([&] { get_focus(",axis=A", 0.01); }), HasSubstr("did not answer *IDN?"));
}

}  // namespace
}  // namespace beadtrack
