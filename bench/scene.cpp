#include "bench/scene.h"

#include <cmath>
#include <cstring>
#include <random>

#include "core/error.h"
#include "engine/table_builder.h"

namespace beadtrack {
namespace {

constexpr double stack_first_um = 2;
constexpr double stack_last_um = 8;
constexpr int stack_variants = 4;

/// Small regions get less magnification, so that they still hold the rings.
const RingPattern& get_rings_for(int roi_px) {
  if (roi_px < 32) {
    static const RingPattern coarse({.pixel_um = 0.25});
    return coarse;
  }
  static const RingPattern fine;
  return fine;
}

BeadSimulator make_simulator(const SceneSettings& settings) {
  validate_roi(settings.roi_px);
  constexpr std::array bits{8, 12, 32};
  return {{.width = settings.roi_px,
           .height = settings.roi_px,
           .light = {.level = settings.light_level},
           .sensor = {.bits = bits.at(static_cast<std::size_t>(settings.type))},
           .threads = 1},
          get_rings_for(settings.roi_px)};
}

/// From -1 to 1; the standard's distributions differ between libraries.
double draw_uniform(std::mt19937& random) { return 2 * static_cast<double>(random()) / std::mt19937::max() - 1; }

double get_stack_z_um(int plane, int planes) {
  return stack_first_um + (stack_last_um - stack_first_um) * plane / (planes - 1);
}

/// A grid about as wide as high, without empty cells if the count allows.
int get_dense_columns(int beads) {
  const int side = static_cast<int>(std::ceil(std::sqrt(beads)));
  for (int columns = side; columns <= 2 * side; ++columns) {
    if (beads % columns == 0) {
      return columns;
    }
  }
  return side;
}

}  // namespace

Scene::Scene(const SceneSettings& settings) : settings_(settings), simulator_(make_simulator(settings)) {
  if (settings.beads < 1 || settings.beads > max_beads) {
    throw Error("the number of beads is {}; it must be from 1 to {}", settings.beads, max_beads);
  }
  position_regions();
  std::mt19937 random(1);
  const double middle = (settings.roi_px - 1) / 2.0;
  for (int tile = 0; tile < period; ++tile) {
    const SimulatedBead bead{.x_px = middle + 1.5 * draw_uniform(random),
                             .y_px = middle + 1.5 * draw_uniform(random),
                             .z_um = 5 + 2 * draw_uniform(random)};
    positions_.push_back({bead.x_px, bead.y_px, bead.z_um});
    tiles_.push_back(simulator_.render(bead, tile));
  }
}

void Scene::position_regions() {
  const int roi = settings_.roi_px;
  const int beads = settings_.beads;
  const bool scattered = settings_.scattered;
  const int columns = scattered ? static_cast<int>(std::ceil(std::sqrt(beads * 4.0 / 3))) : get_dense_columns(beads);
  const int rows = (beads + columns - 1) / columns;
  format_ = {std::max(columns * roi, scattered ? 4096 : 0), std::max(rows * roi, scattered ? 3072 : 0), settings_.type};
  validate(format_);
  std::mt19937 random(2);
  const auto position = [&](int cell, int cell_px) {
    return cell * cell_px + static_cast<int>(random() % static_cast<unsigned>(cell_px - roi + 1));
  };
  for (int bead = 0; bead < beads; ++bead) {
    regions_.push_back(
        {bead, position(bead % columns, format_.width / columns), position(bead / columns, format_.height / rows)});
  }
}

std::vector<Bead> Scene::get_beads() const {
  const double middle = (settings_.roi_px - 1) / 2.0;
  std::vector<Bead> beads;
  beads.reserve(regions_.size());
  for (const Region& region : regions_) {
    beads.push_back({region.bead, region.left + middle, region.top + middle});
  }
  return beads;
}

void Scene::paste(const Image& tile, const Region& region, std::byte* pixels) const {
  const ImageView source = tile.view();
  std::byte* corner = pixels + region.top * format_.row_bytes() + region.left * get_bytes_per_pixel(format_.type);
  for (int y = 0; y < source.height; ++y) {
    std::memcpy(corner + y * format_.row_bytes(), source.address(0, y), source.row_bytes());
  }
}

void Scene::paint(std::uint64_t frame, std::byte* pixels) const {
  std::memset(pixels, 0, format_.bytes());
  for (const Region& region : regions_) {
    paste(tiles_[get_tile(frame, region.bead)], region, pixels);
  }
}

Image Scene::render(std::uint64_t frame) const {
  Image image(format_);
  paint(frame, image.data());
  return image;
}

Image Scene::get_stack_tile(int plane, int planes, int variant) const {
  const int frame = period + plane * stack_variants + variant;
  std::mt19937 random(frame);
  const double middle = (settings_.roi_px - 1) / 2.0;
  return simulator_.render({.x_px = middle + 0.5 * draw_uniform(random),
                            .y_px = middle + 0.5 * draw_uniform(random),
                            .z_um = get_stack_z_um(plane, planes)},
                           frame);
}

double Scene::paint_stack(int plane, int planes, std::byte* pixels) const {
  for (int variant = 0; variant < stack_variants; ++variant) {
    const Image tile = get_stack_tile(plane, planes, variant);
    for (std::size_t bead = variant; bead < regions_.size(); bead += stack_variants) {
      paste(tile, regions_[bead], pixels);
    }
  }
  return get_stack_z_um(plane, planes);
}

LookupTables Scene::make_tables(int planes) const {
  const double middle = (settings_.roi_px - 1) / 2.0;
  BuildSettings build;
  build.roi_px = settings_.roi_px;
  TableBuilder builder({{0, middle, middle}}, build);
  for (int plane = 0; plane < planes; ++plane) {
    builder.add_frame(get_stack_tile(plane, planes, 0).view(), get_stack_z_um(plane, planes));
  }
  LookupTables tables = builder.finish();
  BeadTable table = tables.beads.front();
  if (!table.is_usable()) {
    throw Error("the simulated bead's table could not be built: {}", table.failure);
  }
  tables.lender.reset();
  tables.beads.clear();
  for (const Bead& bead : get_beads()) {
    table.bead = bead;
    tables.beads.push_back(table);
  }
  return tables;
}

}  // namespace beadtrack
