#include "engine/bead_matching.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "core/error.h"
#include "core/point_grid.h"
#include "core/statistics.h"
#include "engine/find/constellation.h"

namespace beadtrack {
namespace {

constexpr int unmatched = -1;

std::vector<PointPx> get_bead_positions(std::span<const Bead> beads) {
  std::vector<PointPx> positions;
  for (const Bead& bead : beads) {
    positions.push_back({bead.x_px, bead.y_px});
  }
  return positions;
}

/// For each bead, the index of the nearest owner within the radius. Of beads that share one, the nearer wins.
std::vector<int> find_nearest_owners(std::span<const PointPx> beads, std::span<const PointPx> owners, PointPx shift,
                                     double radius_px) {
  const PointGrid grid(owners, 2 * radius_px);
  std::vector<int> owner_of(beads.size(), unmatched);
  std::vector<int> claimed_by(owners.size(), unmatched);
  const auto get_distance_px = [&](int bead, int owner) { return (beads[bead] + shift - owners[owner]).length(); };
  for (int bead = 0; bead < std::ssize(beads); ++bead) {
    int nearest = unmatched;
    std::ignore = grid.has_point_near(beads[bead] + shift, radius_px, [&](int owner) {
      nearest = nearest == unmatched || get_distance_px(bead, owner) < get_distance_px(bead, nearest) ? owner : nearest;
      return false;
    });
    if (nearest == unmatched) {
      continue;
    }
    if (const int competitor = claimed_by[nearest]; competitor != unmatched) {
      if (get_distance_px(competitor, nearest) <= get_distance_px(bead, nearest)) {
        continue;
      }
      owner_of[competitor] = unmatched;
    }
    claimed_by[nearest] = bead;
    owner_of[bead] = nearest;
  }
  return owner_of;
}

std::vector<int> match_constellations(std::span<const PointPx> beads, std::span<const PointPx> owners,
                                      const LookupTables& tables) {
  const double radius_px = tables.roi_px / 2.0;
  const auto [shift, match_count, second_best_count] = register_constellation(beads, owners, radius_px / 2);
  const int common_count = static_cast<int>(std::min(beads.size(), owners.size()));
  const bool in_place = shift.length() <= radius_px;
  // Two beads match some pair of a large field by chance.
  const bool distinct = match_count > second_best_count && match_count >= (owners.size() == 2 ? 2 : 3) &&
                        (match_count == common_count || match_count >= second_best_count + 2);
  if (2 * match_count > common_count && (in_place || distinct)) {
    return find_nearest_owners(beads, owners, shift, radius_px);
  }
  if (tables.lender || common_count < 3) {
    return find_nearest_owners(beads, owners, {}, radius_px);
  }
  if (2 * match_count > common_count) {
    throw Error(
        "the beads match those of the tables at more than one shift of the sample; give their ids in a column `bead`");
  }
  throw Error("the beads are not arranged as those of the tables: at best {} of {} match, at any shift of the sample",
              match_count, beads.size());
}

/// Ids from another field, or from another search of this one, show in shifts that do not agree.
void require_common_shift(std::span<const Bead> beads, std::span<const Bead> owners, double radius_px) {
  std::unordered_map<std::int32_t, PointPx> built_at;
  for (const Bead& owner : owners) {
    built_at[owner.id] = {owner.x_px, owner.y_px};
  }
  std::vector<double> x_px;
  std::vector<double> y_px;
  for (const Bead& bead : beads) {
    if (const auto found = built_at.find(bead.id); found != built_at.end()) {
      x_px.push_back(bead.x_px - found->second.x);
      y_px.push_back(bead.y_px - found->second.y);
    }
  }
  const PointPx shift{compute_median(x_px), compute_median(y_px)};
  std::size_t agreeing_count = 0;
  for (std::size_t i = 0; i < x_px.size(); ++i) {
    agreeing_count += shift.within(radius_px, {x_px[i], y_px[i]}) ? 1 : 0;
  }
  if (x_px.size() > 2 && 2 * agreeing_count <= x_px.size()) {
    throw Error(
        "only {} of {} beads are arranged as the tables with their ids; without the column of ids, beads are matched "
        "by their arrangement",
        agreeing_count, x_px.size());
  }
}

std::vector<Bead> number_by_position(std::span<const Bead> beads, std::span<const Bead> owners,
                                     const LookupTables& tables) {
  std::vector<int> owner_of = find_table_indices(beads, tables);
  if (!tables.lender && beads.size() == owners.size() && (!has_positions(tables) || beads.size() == 1)) {
    std::iota(owner_of.begin(), owner_of.end(), 0);
  }

  std::int32_t next_id = 0;
  for (const Bead& owner : owners) {
    next_id = std::max(next_id, owner.id + 1);
  }
  std::vector<Bead> numbered(beads.begin(), beads.end());
  for (std::size_t i = 0; i < numbered.size(); ++i) {
    numbered[i].id = owner_of[i] != unmatched ? owners[owner_of[i]].id : next_id++;
  }
  return numbered;
}

}  // namespace

bool has_positions(const LookupTables& tables) {
  return std::ranges::any_of(tables.beads,
                             [](const BeadTable& table) { return table.bead.x_px != unknown_position_px; });
}

std::vector<int> find_table_indices(std::span<const Bead> beads, const LookupTables& tables) {
  return has_positions(tables)
             ? match_constellations(get_bead_positions(beads), get_bead_positions(beads_of(tables)), tables)
             : std::vector(beads.size(), unmatched);
}

std::vector<Bead> beads_of(const LookupTables& tables) {
  std::vector<Bead> beads;
  beads.reserve(tables.beads.size());
  for (const BeadTable& table : tables.beads) {
    beads.push_back(table.bead);
  }
  return beads;
}

const BeadTable& get_table_of(const LookupTables& tables, std::int32_t id) {
  const auto found = std::ranges::find(tables.beads, id, [](const BeadTable& table) { return table.bead.id; });
  if (found == tables.beads.end()) {
    throw Error("there is no bead {}", id);
  }
  if (!found->is_usable()) {
    throw Error("bead {} has no table: {}", id, found->failure);
  }
  return *found;
}

std::vector<Bead> match_beads(std::span<const Bead> beads, bool has_ids, LookupTables& tables) {
  const std::vector<Bead> owners = beads_of(tables);
  if (has_ids && !tables.lender && has_positions(tables)) {
    require_common_shift(beads, owners, tables.roi_px / 4.0);
  }
  std::vector<Bead> matched =
      has_ids ? std::vector<Bead>(beads.begin(), beads.end()) : number_by_position(beads, owners, tables);
  if (!tables.lender && owners.size() == 1) {
    tables.lender = get_table_of(tables, owners.front().id).bead.id;
  }
  if (tables.lender) {
    return matched;
  }

  std::unordered_set<std::int32_t> known;
  for (const Bead& owner : owners) {
    known.insert(owner.id);
  }
  for (const Bead& bead : matched) {
    if (known.contains(bead.id)) {
      continue;
    }
    if (has_ids) {
      throw Error("none of the {} tables is for bead {}", owners.size(), bead.id);
    }
    throw Error("none of the {} tables was built within {:g} px of the bead at ({:g}, {:g})", owners.size(),
                tables.roi_px / 2.0, bead.x_px, bead.y_px);
  }
  return matched;
}

}  // namespace beadtrack
