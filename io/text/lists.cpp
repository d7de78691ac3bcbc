#include "io/lists.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "core/error.h"
#include "core/image.h"
#include "io/text/text_table.h"

namespace beadtrack {
namespace {

std::array<ColumnSpec, 3> get_bead_list_columns() {
  return {
      {{{{"x_px"}, {"x_pixels"}, {"x"}}}, {{{"y_px"}, {"y_pixels"}, {"y"}}}, {{{"bead"}, {"bead_id"}, {"id"}}, false}}};
}

}  // namespace

bool has_bead_list_header(const std::filesystem::path& path) { return has_table_header(path, get_bead_list_columns()); }

BeadList read_bead_list(const std::filesystem::path& path) {
  const TextTable table = read_text_table(path, get_bead_list_columns());
  if (table.lines.size() > max_beads) {
    throw Error("{}: {} beads are more than the limit of {}", path.string(), table.lines.size(), max_beads);
  }
  BeadList list{{}, !table.columns[2].empty()};
  std::unordered_set<double> detected;
  for (std::size_t row = 0; row < table.lines.size(); ++row) {
    const double id = list.has_ids ? table.columns[2][row] : static_cast<double>(row);
    if (id < 0 || id > max_bead_id || id != std::floor(id)) {
      throw Error("{}: line {}: bead {} is not a whole number from 0 to {}", path.string(), table.lines[row], id,
                  max_bead_id);
    }
    if (!detected.insert(id).second) {
      throw Error("{}: line {}: bead {} is listed twice", path.string(), table.lines[row], id);
    }
    const Bead bead{static_cast<std::int32_t>(id), table.columns[0][row], table.columns[1][row]};
    if (std::max(std::abs(bead.x_px), std::abs(bead.y_px)) > max_frame_side_px) {
      throw Error("{}: line {}: ({}, {}) is outside any frame", path.string(), table.lines[row], bead.x_px, bead.y_px);
    }
    list.beads.push_back(bead);
  }
  return list;
}

std::vector<double> read_z_list(const std::filesystem::path& path) {
  const std::array<ColumnSpec, 2> requested{
      {{{{"z_um"}, {"focus_um"}, {"stage_z_um"}, {"piezo_um"}, {"z_nm", 1e-3}, {"focus_nm", 1e-3}, {"z"}, {"focus"}}},
       {{{"frame"}}, false}}};
  const TextTable table = read_text_table(path, requested);
  const std::vector<double>& frames = table.columns[1];
  if (const auto before = std::ranges::adjacent_find(frames, std::greater_equal{}); before != frames.end()) {
    throw Error("{}: line {}: frame {} comes after frame {}; the rows must be in the order of the frames",
                path.string(), table.lines[before - frames.begin() + 1], before[1], before[0]);
  }
  return table.columns[0];
}

std::vector<float> read_radial_weights(const std::filesystem::path& path) {
  const std::array<ColumnSpec, 1> requested{{{{{"weight"}, {"weights"}, {"radial_weight"}, {"radial_weights"}}}}};
  const TextTable table = read_text_table(path, requested);
  const std::vector<double>& weights = table.columns[0];
  if (const auto minimum = std::ranges::min_element(weights); *minimum < 0) {
    throw Error("{}: line {}: the weight {} is negative", path.string(), table.lines[minimum - weights.begin()],
                *minimum);
  }
  if (std::ranges::max(weights) == 0) {
    throw Error("{}: every weight is zero", path.string());
  }
  return {weights.begin(), weights.end()};
}

}  // namespace beadtrack
