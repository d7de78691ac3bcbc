#pragma once

#include <vector>

#include "core/queued_tracker.h"
#include "devices/bead_simulator.h"

namespace beadtrack {

struct SceneSettings {
  int roi_px = 64;
  PixelType type = PixelType::u8;
  int beads = 1000;
  /// At random positions in a frame of at least 4096 x 3072 px, instead of side by side.
  bool scattered = false;
  double light_level = 0.4;  ///< in full wells
};

/// Frames of many beads with known truth, quick to make: they are tiled from a few dozen simulated regions.
class Scene {
 public:
  /// Frames repeat after this many.
  static constexpr int period = 61;

  explicit Scene(const SceneSettings& settings);

  [[nodiscard]] const SceneSettings& get_settings() const { return settings_; }
  [[nodiscard]] const ImageFormat& format() const { return format_; }
  /// The beads' ids count from zero.
  [[nodiscard]] const std::vector<Region>& get_regions() const { return regions_; }
  [[nodiscard]] std::vector<Bead> get_beads() const;

  /// Into `format().bytes()` bytes.
  void paint(std::uint64_t frame, std::byte* pixels) const;
  [[nodiscard]] Image render(std::uint64_t frame) const;
  /// x and y in the frame's pixels, and z in micrometres.
  [[nodiscard]] std::array<double, 3> get_truth(std::uint64_t frame, int bead) const {
    const auto& position = positions_[get_tile(frame, bead)];
    return {regions_[bead].left + position[0], regions_[bead].top + position[1], position[2]};
  }

  /// One frame of a focus stack. Returns its z.
  double paint_stack(int plane, int planes, std::byte* pixels) const;
  /// Built from a stack of one bead, and copied, so that each bead's table has memory of its own.
  [[nodiscard]] LookupTables make_tables(int planes = 100) const;

 private:
  static std::size_t get_tile(std::uint64_t frame, int bead) { return (7 * frame + bead) % period; }
  void position_regions();
  void paste(const Image& tile, const Region& region, std::byte* pixels) const;
  [[nodiscard]] Image get_stack_tile(int plane, int planes, int variant) const;

  SceneSettings settings_;
  BeadSimulator simulator_;
  ImageFormat format_;
  std::vector<Region> regions_;
  std::vector<Image> tiles_;
  std::vector<std::array<double, 3>> positions_;  ///< of the beads in their tiles
};

}  // namespace beadtrack
