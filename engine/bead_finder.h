#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/find/ring_object.h"

namespace beadtrack {

struct FinderSettings {
  int roi_px = 64;
  /// Keep only the beads that look like the one at this position.
  std::optional<PointPx> example = std::nullopt;
  /// Objects weaker than this fraction of the typical bead, or of the example, are debris.
  double min_strength = 0.55;
  double min_roundness = 0.78;
  /// The other frames are known to be at other focus positions, so that whatever they show alike is dust.
  bool is_focus_stack = false;
  int threads = 0;  ///< zero uses every core
};

enum class ObjectClass : std::uint8_t { chosen, edge, crowded, not_round, unlike_example, debris };
inline constexpr std::array<std::string_view, 6> classification_names{"chosen",    "at the edge",        "crowded",
                                                                      "not round", "unlike the example", "debris"};

struct FoundObject : RingObject {
  ObjectClass classification = ObjectClass::chosen;
  double quality = 0;  ///< 0 to 1 for those chosen
};

/// Every round object of the frame: first the chosen beads, the best first, then the rest. docs/finding-beads.md has
/// the rules. Throws if there is nothing at the example's position. `other_frames` are of the same field.
std::vector<FoundObject> find_beads(const ImageView& frame, const FinderSettings& settings,
                                    std::span<const Image> other_frames = {});

/// A region that holds the rings of the typical bead, with room for them to grow. `settings.roi_px` if there is none.
int propose_roi_px(const ImageView& frame, FinderSettings settings);

/// Why none of the objects was chosen, and what to change.
std::string explain_no_beads(std::span<const FoundObject> objects, const FinderSettings& settings);

}  // namespace beadtrack
