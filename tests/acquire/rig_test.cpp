#include "acquire/experiment.h"
#include "core/statistics.h"
#include "engine/retrack.h"
#include "tests/acquire/saved_traces.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Three stuck beads and a tether, on a rig whose time passes only as frames are taken.
class RigTest : public FileTest {
 protected:
  RigTest() {
    rig.beads = 4;
    rig.references = 3;
    rig.paced = false;
    rig.drift_x_um_per_s = rig.drift_y_um_per_s = rig.drift_z_um_per_s = 0;
  }

  void open() {
    devices = make_simulated_devices(rig);
    plan.beads = find_beads_before_start(*devices.camera, {});
    AcquisitionSettings settings;
    settings.tracker.backend = BackendKind::cpu;
    settings.history_frames = 10'000;
    live.emplace(devices, settings);
  }
  void prepare() {
    open();
    ASSERT_TRUE(prepare_experiment(*live, plan));
  }
  LiveFrame get_after_frames(int count) {
    return *live->wait_for_next_frame(devices.camera->get_first_unexposed_id() + count, Pixels::omit);
  }
  [[nodiscard]] Stage& get_focus() const { return live->get_stage(Axis::focus); }
  [[nodiscard]] RecorderSettings get_recording() { return {live->make_journal(get_output("run.h5"))}; }

  /// Of the first bead, over some frames.
  double get_z_um() {
    std::vector<double> values(15);
    std::ranges::generate(values, [&] { return get_after_frames(0).results.at(0).z_um; });
    return compute_median(values);
  }

  RigSettings rig;
  Devices devices;
  ExperimentPlan plan;
  std::optional<Acquisition> live;
  fs::path run = get_path("run.h5");
};

/// A fifth of the sweep's step, and several times the noise of one frame.
constexpr double z_tolerance_um = 0.025;

TEST_F(RigTest, FindsTheBeadsAndTheStuckOnesAndMeasuresTheFocus) {
  prepare();
  EXPECT_EQ(live->get_setup().beads.size(), 4);
  EXPECT_THAT(live->get_setup().references, ElementsAre(0, 1, 2));
  EXPECT_NEAR(get_focus().get_position(), 5, 0.01);
  get_focus().move_to(5.56);
  get_focus().wait_until_settled();
  EXPECT_NEAR(get_z_um(), 5.56, z_tolerance_um);
  EXPECT_NEAR(get_after_frames(0).info.drift.z_um, 0.56, z_tolerance_um);
}

TEST_F(RigTest, BeadsAreNumberedInRowsWhereverTheRowsLie) {
  rig.beads = 15;
  rig.width = 416;
  open();
  ASSERT_EQ(plan.beads.size(), 15);
  for (const Bead& bead : plan.beads) {
    const BeadTruth truth = devices.rig->get_truth().beads.at(bead.id);
    EXPECT_LT(std::hypot(bead.x_px - truth.x_px, bead.y_px - truth.y_px), 3) << bead.id;
  }
}

TEST_F(RigTest, ASweepWaitsForASlowStageAndDiscardsStaleFrames) {
  rig.focus_speed_um_per_s = 10;
  rig.pipeline_frames = 3;
  plan.sweep.frames_per_plane = 1;
  prepare();
  EXPECT_EQ(live->get_setup().tables->beads.at(0).frames_rejected, 0);
  for (const double true_um : {3.3, 6.44}) {
    get_focus().move_to(true_um);
    get_focus().wait_until_settled();
    EXPECT_NEAR(get_z_um(), true_um, z_tolerance_um);
  }
}

TEST_F(RigTest, CancellingASweepAtPlaneThreeKeepsTheOldTables) {
  prepare();
  const auto before = live->get_setup().tables;
  std::stop_source cancel;
  int planes_done = 0;
  plan.sweep.progress = [&](std::uint64_t done, std::uint64_t /*planes*/) {
    if (planes_done = done; done == 3) {
      cancel.request_stop();
    }
  };
  EXPECT_FALSE(sweep_tables(*live, plan.sweep, cancel.get_token()));
  EXPECT_EQ(planes_done, 3);
  EXPECT_EQ(live->get_setup().tables, before);
  EXPECT_NEAR(get_z_um(), 5, z_tolerance_um);
  EXPECT_THAT(live->get_setup().references, ElementsAre(0, 1, 2));
}

TEST_F(RigTest, ASweepPastTheLimitsMovesNothing) {
  open();
  plan.sweep.range_um = 11;
  EXPECT_THAT(capture_error([&] { prepare_experiment(*live, plan); }), HasSubstr("does not fit"));
  EXPECT_EQ(get_focus().get_position(), 5);
}

TEST_F(RigTest, PixelsReplayBitForBitThroughChangesOfBeadsTablesAndCalibration) {
  rig.drift_x_um_per_s = 0.05;
  prepare();
  RecorderSettings settings = get_recording();
  settings.pixels = live->make_journal(get_output("run.pixels"), Pixels::copy);
  live->start_recording(std::move(settings));
  get_after_frames(10);
  const Bead removed = live->get_setup().beads.at(1);
  live->remove_beads({&removed.id, 1});
  get_after_frames(10);
  EXPECT_EQ(live->add_bead({removed.x_px, removed.y_px}), 4);
  plan.sweep.beads = {4};
  ASSERT_TRUE(sweep_tables(*live, plan.sweep));
  live->add_bead({2, 2});
  const ImageFormat format = live->get_camera().format;
  const std::vector<float> offset(format.pixel_count(), -1.5);
  live->set_calibration(
      {"test", std::make_shared<PixelCalibration>(format.width, format.height, offset, std::span<float>())});
  get_after_frames(5);
  live->set_radial_weights(std::array{0.0F, 1.0F, 1.0F, 0.5F});
  const LiveFrame last = get_after_frames(10);
  EXPECT_EQ(last.results.at(0).status, Status::ok);
  EXPECT_EQ(last.results.at(3).status, Status::ok);
  live->stop_recording();

  const FrameCounts counts = finish_recording(run).counts;
  EXPECT_THAT(read_saved(run, "bead"), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_EQ(read_saved(run, "acquisition/earlier_tables_0/lookup_table/bead").size(), 4);
  EXPECT_THAT(read_saved(run, "settings/radial_weights"), ElementsAre(0, 1, 1, 0.5));
  EXPECT_EQ(retrack(get_path("run.pixels"), get_output("again.h5"), live->get_settings().tracker).counts, counts);
  for (const char* name : {"x_px", "y_px", "z_um", "sigma_z_um", "residual", "status", "time_s"}) {
    EXPECT_TRUE(read_saved_bits(run, name) == read_saved_bits(get_path("again.h5"), name)) << name;
  }
  EXPECT_THAT(capture_error([&] { finish_recording(get_path("run.pixels")); }), HasSubstr("holds pixels"));
}

TEST_F(RigTest, AFrameHasTheStagesPositionAtItsExposureAndNotAtItsArrival) {
  rig.pipeline_frames = 6;
  prepare();
  live->take_history();
  get_focus().move_to(6, 5);  // 25 nm a frame
  get_focus().wait_until_settled();
  get_after_frames(0);
  int moving = 0;
  for (const FrameRecord& frame : live->take_history()) {
    EXPECT_NEAR(frame.info.focus_um, frame.results.at(0).z_um, 0.025 + z_tolerance_um);
    moving += frame.info.focus_um > 5.1 && frame.info.focus_um < 5.9 ? 1 : 0;
  }
  EXPECT_NEAR(moving, 32, 1);
}

TEST_F(RigTest, ARemovedBeadComesBackWithItsIdAndTable) {
  prepare();
  const Bead bead = live->get_setup().beads.at(1);
  EXPECT_THAT(capture_error([&] { live->restore_beads({&bead, 1}); }), HasSubstr("bead 1 was not removed"));
  live->remove_beads({&bead.id, 1});
  live->restore_beads({&bead, 1});
  const Result result = get_after_frames(1).results.at(1);
  EXPECT_EQ(result.bead, 1);
  EXPECT_NEAR(result.z_um, 5, z_tolerance_um);
}

TEST_F(RigTest, MovingTheOnlyReferenceOntoAnotherBeadMakesNoStepInTheDrift) {
  plan.references = {0};
  prepare();
  get_after_frames(5);
  const Bead other = live->get_setup().beads.at(1);
  live->remove_beads({&other.id, 1});
  live->move_bead(0, {other.x_px, other.y_px});
  const LiveFrame frame = get_after_frames(5);
  EXPECT_NEAR(frame.results.at(0).x_px, other.x_px, 0.1);
  EXPECT_NEAR(frame.info.drift.x_px, 0, 0.1);
  EXPECT_THAT(live->take_marks().back().text, HasSubstr("bead 0 was moved"));
}

TEST_F(RigTest, AJournalOfVersionOneOpens) {
  fs::copy_file(BEADTRACK_TESTS "/acquire/version_1.journal", run);
  EXPECT_EQ(finish_recording(run).counts, (FrameCounts{.captured = 42, .tracked = 42}));
  EXPECT_EQ(read_saved(run, "x_px").at(1), 48.228515625);
  EXPECT_THAT(read_saved_texts(run, "acquisition/notes/text"), ElementsAre("first"));
}

TEST_F(RigTest, AReferenceThatComesLooseIsReported) {
  prepare();
  devices.rig->loosen(1);
  EXPECT_NEAR(get_after_frames(300).info.drift.x_px, 0, 0.1);
  EXPECT_THAT(live->get_setup().references, ElementsAre(0, 2));
  EXPECT_THAT(live->take_notices(), Contains(HasSubstr("bead 1 has come loose")));
}

TEST_F(RigTest, TheFocusLockUndoesAShiftAndHoldsStillWithoutReferences) {
  prepare();
  const std::jthread lock([&](const std::stop_token& stop) { hold_focus(*live, {.frames_per_step = 3}, stop); });
  const auto until = [&](const auto& done) {
    for (int attempt = 0; attempt < 5000 && !done(); ++attempt) {
      get_after_frames(0);
    }
    return done();
  };
  const double start_um = get_focus().get_position();
  ASSERT_TRUE(until([&] { return get_focus().get_position() != start_um; }));
  {
    const std::scoped_lock own(live->get_focus_mutex());
    get_focus().move_to(5.4);
    get_focus().wait_until_settled();
  }
  EXPECT_TRUE(until([&] { return std::abs(get_focus().get_position() - 5) < z_tolerance_um; }));

  devices.rig->set_scene(RigScene::flat);
  bool holding = false;
  ASSERT_TRUE(until([&] {
    for (const std::string& notice : live->take_notices()) {
      holding = notice.find("holds still") != std::string::npos;
    }
    return holding;
  }));
  get_after_frames(20);
  const double held_um = get_focus().get_position();
  get_after_frames(200);
  EXPECT_NEAR(get_focus().get_position(), held_um, 1e-6);
}

TEST(FocusLock, StepsAreBoundedAndFollowTheZScale) {
  const FocusLockSettings settings{.gain = 0.5, .max_step_um = 0.05};
  EXPECT_DOUBLE_EQ(get_focus_step_um(0.02, 1, settings), -0.01);
  EXPECT_DOUBLE_EQ(get_focus_step_um(0.02, -0.5, settings), 0.02);
  EXPECT_EQ(get_focus_step_um(-3, 1, settings), 0.05);
  EXPECT_EQ(get_focus_step_um(NAN, 1, settings), 0);
}

TEST_F(RigTest, DarksAndFlatsAreMeansOfFreshFrames) {
  open();
  live->start();
  devices.rig->set_scene(RigScene::dark);
  const std::vector<float> dark = compute_mean_of_next_frames(*live, 16);
  devices.rig->set_scene(RigScene::flat);
  const std::vector<float> flat = compute_mean_of_next_frames(*live, 16);
  const std::vector<float> one = compute_mean_of_next_frames(*live, 1);
  EXPECT_LT(std::ranges::max(dark), std::ranges::min(flat) / 2);
  EXPECT_NEAR(compute_median(flat), compute_median(one), 0.02 * compute_median(one));
}

TEST_F(RigTest, AProtocolsSectionsBeginAfterItsMoves) {
  prepare();
  plan.protocol = parse_protocol(
      "section high force\r\nwait 0.1 # seconds\n\nmove magnet 3 speed 20\nmove rotation -0.5\n"
      "section low force\nnote done\nwait 0.1\n",
      devices);
  record_experiment(*live, plan, get_recording());
  finish_recording(run);
  EXPECT_THAT(read_saved_texts(run, "acquisition/sections/text"), ElementsAre("high force", "low force"));
  EXPECT_THAT(read_saved_texts(run, "acquisition/notes/text"), ElementsAre("done"));
  const auto row =
      static_cast<std::size_t>(read_saved(run, "acquisition/sections/frame").at(1) - read_saved(run, "frame").at(0));
  EXPECT_NEAR(read_saved(run, "acquisition/magnet_height_mm").at(0), 1, 0.01);
  EXPECT_NEAR(read_saved(run, "acquisition/magnet_height_mm").at(row), 3, 0.01);
  EXPECT_NEAR(read_saved(run, "acquisition/magnet_turns").at(row), -0.5, 0.01);
}

TEST_F(RigTest, AProtocolIsCheckedToItsLastLine) {
  devices = make_simulated_devices(rig);
  devices.stages.back() = nullptr;
  for (const std::string line : {"move magnet -1", "move magnet 1 speed 0", "move magnet 1,5", "move magnet nan",
                                 "move x 1", "move rotation 1", "move magnet", "wait -1", "wait", "section", "jump"}) {
    EXPECT_THAT(capture_error([&] { parse_protocol("move magnet 2\n" + line, devices); }),
                testing::StartsWith("line 2: "))
        << line;
  }
}

TEST_F(RigTest, AProtocolMayHaveAnyLineEnds) {
  devices = make_simulated_devices(rig);
  for (const char* end : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(parse_protocol(fmt::format("section a{0}move magnet 3{0}# x{0}wait 1{0}", end), devices).size(), 3);
  }
}

}  // namespace
}  // namespace beadtrack
