#include "engine/bead_matching.h"

#include <gmock/gmock.h>

#include <random>

#include "core/error.h"
#include "core/point_px.h"
#include "devices/simulator/random_stream.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

LookupTables get_tables_for(const std::vector<Bead>& beads) {
  LookupTables tables;
  tables.roi_px = 40;
  for (const Bead& bead : beads) {
    tables.beads.emplace_back().bead = bead;
  }
  return tables;
}

class BeadMatching : public testing::Test {
 protected:
  std::vector<std::int32_t> get_ids(const std::vector<Bead>& beads, bool has_ids = false) {
    std::vector<std::int32_t> ids;
    for (const Bead& bead : match_beads(beads, has_ids, tables_)) {
      ids.push_back(bead.id);
    }
    return ids;
  }

  LookupTables tables_ = get_tables_for({{4, 50, 50}, {7, 150, 50}, {9, 250, 50}});
};

TEST_F(BeadMatching, ListedIdsOverridePositions) {
  EXPECT_THAT(get_ids({{9, 50, 50}, {4, 400, 400}}, true), ElementsAre(9, 4));
}

TEST_F(BeadMatching, AnUnknownIdIsNamed) {
  EXPECT_THAT([&] { get_ids({{5, 50, 50}}, true); }, ThrowsMessage<Error>(HasSubstr("bead 5")));
}

TEST_F(BeadMatching, DeletingTheMiddleBeadLeavesTheOthersTheirTables) {
  EXPECT_THAT(get_ids({{0, 255, 42}, {1, 47, 53}}), ElementsAre(9, 4));
  EXPECT_FALSE(tables_.lender);
}

TEST_F(BeadMatching, ARowThatMovedByItsPitchKeepsItsTables) {
  EXPECT_THAT(get_ids({{0, 50, 120}, {1, 150, 120}, {2, 250, 120}}), ElementsAre(4, 7, 9));
  EXPECT_THAT(get_ids({{0, 150, 50}, {1, 250, 50}, {2, 350, 50}}), ElementsAre(4, 7, 9));
}

TEST_F(BeadMatching, OrderIsNotUsedAgainstThePositions) {
  const std::vector<Bead> one_replaced{{0, 50, 50}, {1, 250, 50}, {2, 90, 300}};
  EXPECT_THAT([&] { get_ids(one_replaced); }, ThrowsMessage<Error>(HasSubstr("(90, 300)")));
}

TEST_F(BeadMatching, TheNearerOfTwoBeadsGetsTheTableAndTheOtherBorrows) {
  tables_.lender = 7;
  EXPECT_THAT(get_ids({{0, 65, 50}, {1, 48, 50}, {2, 500, 500}}), ElementsAre(10, 4, 11));
}

TEST_F(BeadMatching, TheOnlyTableServesEveryBead) {
  tables_ = get_tables_for({{3, 50, 50}});
  EXPECT_THAT(get_ids({{0, 200, 200}, {1, 50, 50}}), ElementsAre(4, 3));
  EXPECT_EQ(tables_.lender, 3);
}

TEST_F(BeadMatching, AFailedTableIsRefusedWithItsReason) {
  tables_.beads[1].failure = "it left its region";
  EXPECT_THAT([&] { get_table_of(tables_, 7); }, ThrowsMessage<Error>(HasSubstr("it left its region")));
  EXPECT_THAT([&] { get_table_of(tables_, 8); }, ThrowsMessage<Error>(HasSubstr("no bead 8")));
}

std::vector<Bead> make_random_field(RandomStream& random, int count) {
  std::vector<Bead> beads;
  for (int id = 0; id < count; ++id) {
    const std::div_t cell = std::div(id, 8);
    beads.push_back({id, 100 * cell.rem + random.draw_uniform(0, 70), 100 * cell.quot + random.draw_uniform(0, 70)});
  }
  return beads;
}

TEST_F(BeadMatching, AMovedSampleKeepsItsTablesInAnyOrderAndWithBeadsMissing) {
  for (int seed = 0; seed < 20; ++seed) {
    RandomStream random(seed);
    std::vector<Bead> beads = make_random_field(random, 12 + 10 * seed);
    tables_ = get_tables_for(beads);
    const PointPx shift{random.draw_uniform(-300, 300), random.draw_uniform(-300, 300)};
    std::ranges::shuffle(beads, std::mt19937(seed));
    beads.resize(beads.size() * 2 / 3);
    std::vector<std::int32_t> expected;
    for (Bead& bead : beads) {
      expected.push_back(bead.id);
      bead = {0, bead.x_px + shift.x + random.draw_normal(), bead.y_px + shift.y + random.draw_normal()};
    }
    EXPECT_EQ(get_ids(beads), expected) << seed;
  }
}

TEST_F(BeadMatching, AnUnrelatedFieldIsRejectedWithOrWithoutIds) {
  for (int seed = 0; seed < 20; ++seed) {
    RandomStream random(seed);
    tables_ = get_tables_for(make_random_field(random, 12 + seed));
    const std::vector<Bead> other = make_random_field(random, 12 + seed);
    EXPECT_THROW(get_ids(other), Error) << seed;
    EXPECT_THROW(get_ids(other, true), Error) << seed;
  }
}

TEST_F(BeadMatching, TablesWithoutPositionsPairUpInOrder) {
  tables_ =
      get_tables_for({{0, unknown_position_px, unknown_position_px}, {1, unknown_position_px, unknown_position_px}});
  EXPECT_THAT(get_ids({{0, 300, 20}, {0, 50, 120}}), ElementsAre(0, 1));
}

}  // namespace
}  // namespace beadtrack
