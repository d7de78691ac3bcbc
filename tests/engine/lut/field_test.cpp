#include "io/table_file.h"
#include "tests/engine/lut/field_scene.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::Lt;

const std::vector<Bead>& get_cluster() {
  static const std::vector<Bead> beads{{0, 50.3, 49.6}, {1, 74.2, 36.4}, {2, 77.7, 64.1}};
  return beads;
}

class FieldModel : public testing::TestWithParam<BackendKind> {
 protected:
  void SetUp() override {
    if (GetParam() == BackendKind::cuda) {
      require_gpu();
    }
  }

  /// Every result is ok, sigma is honest, and the error is within a factor of that of a clean, lone bead.
  static void expect_precise(const FieldScene::Score& score, double max_ratio) {
    static const auto lone = FieldScene{}.track(FieldScene{}.build_tables(), on_backend(BackendKind::cpu)).error;
    EXPECT_EQ(score.ok_fraction, 1);
    EXPECT_THAT(score.error, ElementsAre(Lt(max_ratio * lone[0]), Lt(max_ratio * lone[1]), Lt(max_ratio * lone[2])));
    EXPECT_THAT(score.error_over_sigma, Each(AllOf(Gt(0.7), Lt(1.4))));
  }
};
INSTANTIATE_TEST_SUITE_P(Backends, FieldModel, testing::Values(BackendKind::cpu, BackendKind::cuda),
                         [](const auto& test) { return test.param == BackendKind::cpu ? "cpu" : "cuda"; });

TEST_P(FieldModel, OverlappingBeadsAreAsPreciseAsLoneOnes) {
  const FieldScene scene{.beads = get_cluster()};
  const LookupTables tables = scene.build_tables();
  EXPECT_TRUE(tables.unlisted.empty());
  const auto score = scene.track(tables, on_backend(GetParam()));
  expect_precise(score, 1.35);
  // A bead that is dropped from the list is still subtracted.
  expect_precise(scene.track(tables, on_backend(GetParam()), 1), 1.35);

  const auto reference = scene.track(tables, on_backend(BackendKind::reference)).results;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    EXPECT_NEAR(score.results[i].x_px, reference[i].x_px, reference[i].sigma_x_px / 20);
    EXPECT_NEAR(score.results[i].z_um, reference[i].z_um, reference[i].sigma_z_um / 20);
  }
}

TEST_P(FieldModel, BeadsThatWereNotListedAreSubtracted) {
  const FieldScene scene{.beads = get_cluster()};
  const LookupTables tables = scene.build_tables(1);
  EXPECT_EQ(tables.unlisted.size(), 2);
  expect_precise(scene.track(tables, on_backend(GetParam()), 1), 1.35);
}

TEST_P(FieldModel, DustIsDividedOutUntilItsMapIsStale) {
  FieldScene scene{.dust_contrast = 0.02};
  const LookupTables tables = scene.build_tables();
  const auto score = scene.track(tables, on_backend(GetParam()));
  expect_precise(score, 1.4);
  EXPECT_TRUE(score.notices.empty());

  scene.dust_contrast = 0;
  const auto cleaned = scene.track(tables, on_backend(GetParam()));
  expect_precise(cleaned, 1.4);
  EXPECT_THAT(cleaned.notices, ElementsAre(HasSubstr("gain map of the lookup tables is stale")));

  scene.dust_contrast = 0.02;
  scene.dust_seed = 2;
  const auto moved = scene.track(tables, on_backend(GetParam()));
  EXPECT_EQ(moved.notices.size(), 1);
  EXPECT_THAT(moved.error_over_sigma, Each(testing::Not(Gt(1.5))));
}

TEST_P(FieldModel, AnAsymmetricBeadIsMeasuredThroughAWholeTurn) {
  for (const FieldScene& scene : {FieldScene{.ellipticity = 0.02}, FieldScene{.lopsidedness = 0.3},
                                  FieldScene{.ellipticity = 0.02, .lopsidedness = 0.2, .ring_shift = 0.03}}) {
    SCOPED_TRACE(fmt::format("{} {} {}", scene.ellipticity, scene.lopsidedness, scene.ring_shift));
    // The centre of rings that shift with their radius is extrapolated in each frame.
    expect_precise(scene.track(scene.build_tables(), on_backend(GetParam()), 1, true), scene.ring_shift > 0 ? 4 : 1.35);
  }
}

TEST(FieldTables, ACleanFieldAndAMosaicNeedNoFieldModel) {
  const FieldScene mosaic{
      .format = {96, 48, PixelType::f32}, .beads = {{0, 23.5, 23.5}, {1, 71.5, 23.5}}, .mosaic = true};
  for (const FieldScene& scene : {FieldScene{}, mosaic}) {
    const LookupTables tables = scene.build_tables();
    EXPECT_EQ(tables.gain_map, nullptr);
    EXPECT_TRUE(tables.beads[0].is_usable());
    EXPECT_FALSE(is_joint(tables.beads[0], tables.roi_px));
  }
}

TEST(FieldTables, SigmaCoversWhatTheTableInheritsFromTheStage) {
  const FieldScene scene{.stage_error_um = 0.04};
  const auto score = scene.track(scene.build_tables(), on_backend(BackendKind::cpu));
  EXPECT_EQ(score.ok_fraction, 1);
  EXPECT_THAT(score.error_over_sigma[2], AllOf(Gt(0.4), Lt(1.5)));
}

using FieldFile = FileTest;

TEST_F(FieldFile, ResultsDependNeitherOnThreadsNorOnSavingTheTables) {
  const FieldScene scene{.beads = get_cluster(), .dust_contrast = 0.02};
  const LookupTables tables = scene.build_tables(2, 1);
  ASSERT_TRUE(tables.gain_map && tables.unlisted.size() == 1);
  write_lookup_tables({get_path("lut.h5"), IfExists::refuse}, scene.build_tables(2, 3));
  TrackerSettings settings = on_backend(BackendKind::cpu);
  settings.threads = 1;
  const auto expected = scene.track(tables, settings, 2);
  EXPECT_EQ(expected.ok_fraction, 1);
  settings.threads = 5;
  expect_identical(scene.track(read_lookup_tables(get_path("lut.h5")), settings, 2).results, expected.results);
}

}  // namespace
}  // namespace beadtrack
