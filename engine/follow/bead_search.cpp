#include "engine/follow/bead_search.h"

#include <algorithm>

#include "engine/find/ring_object.h"

namespace beadtrack {
namespace {

/// The window reaches this many regions from its centre. Beads in its outer half region may go unseen.
constexpr double window_regions = 2.5;
/// Objects weaker than this fraction of the lost bead are specks.
constexpr double min_strength_fraction = 0.3;
constexpr std::size_t max_objects = 48;

std::vector<RingObject> get_objects_around(const ImageView& frame, PointPx centre, int roi_px) {
  const int half = static_cast<int>(window_regions * roi_px);
  const int left = static_cast<int>(std::clamp<double>(centre.x - half, -2 * half, frame.width));
  const int top = static_cast<int>(std::clamp<double>(centre.y - half, -2 * half, frame.height));
  const ImageView window = frame.crop(left, top, 2 * half, 2 * half);
  if (window.width == 0) {
    return {};
  }
  std::vector<RingObject> objects = detect_rings(window, roi_px, 1);
  objects.resize(std::min(objects.size(), max_objects));
  for (RingObject& object : objects) {
    object.centre += {std::max<double>(left, 0), std::max<double>(top, 0)};
  }
  return objects;
}

std::vector<PointPx> get_beads_among(const std::vector<RingObject>& objects, double strength_px) {
  std::vector<PointPx> beads;
  for (const RingObject& object : objects) {
    if (object.strength_px >= min_strength_fraction * strength_px) {
      beads.push_back(object.centre);
    }
  }
  return beads;
}

bool has_any_within(const std::vector<PointPx>& points, double distance_px, PointPx position) {
  return std::ranges::any_of(points, [&](PointPx point) { return point.within(distance_px, position); });
}

}  // namespace

BeadSearch::BeadSearch(const ImageView& reference, PointPx position, int roi_px)
    : roi_px_(roi_px),
      format_(static_cast<const ImageFormat&>(reference)),
      tolerance_px_(roi_px / 4.0),
      position_(position),
      view_centre_(position) {
  std::vector<RingObject> objects = get_objects_around(reference, position, roi_px);
  const auto own = std::ranges::find_if(
      objects, [&](const RingObject& object) { return object.centre.within(tolerance_px_ / 2, position); });
  if (own != objects.end()) {
    strength_px_ = own->strength_px;
    objects.erase(own);
  }
  others_ = get_beads_among(objects, strength_px_);
}

bool BeadSearch::is_in_view(PointPx position, PointPx view_centre) const {
  const PointPx offset = position - view_centre;
  const double to_edge_px =
      std::min({position.x, position.y, format_.width - 1 - position.x, format_.height - 1 - position.y});
  return std::max(std::abs(offset.x), std::abs(offset.y)) <= (window_regions - 0.5) * roi_px_ &&
         to_edge_px >= tolerance_px_;
}

BeadSearch::Reading BeadSearch::read(const std::vector<PointPx>& beads, PointPx expected, PointPx shift) const {
  Reading reading;
  reading.shift = shift;
  const PointPx moved = expected + shift - position_;
  for (const PointPx other : others_) {
    if (has_any_within(beads, tolerance_px_, other + moved)) {
      ++reading.matches;
    } else if (is_in_view(other + moved, expected)) {
      reading.missing.push_back(other + moved);
    }
  }
  for (const PointPx bead : beads) {
    if (has_any_within(others_, tolerance_px_, bead - moved)) {
      continue;
    }
    if (!reading.own && bead.within(tolerance_px_, expected + shift)) {
      reading.own = bead;
    } else if (is_in_view(bead - moved, view_centre_)) {
      reading.new_objects.push_back(bead);
    }
  }
  return reading;
}

std::optional<BeadSearch::Reading> BeadSearch::get_best_reading(const std::vector<PointPx>& beads,
                                                                PointPx expected) const {
  Reading best = read(beads, expected, {});
  // One bead gone or one come is likelier than everything having moved.
  if (best.get_faults() <= 1) {
    return best;
  }
  std::vector<PointPx> known = others_;
  known.push_back(position_);
  bool shifted = false;
  bool ambiguous = false;
  for (const PointPx bead : beads) {
    for (const PointPx before : known) {
      const PointPx shift = (bead - before) - (expected - position_);
      if (shift.length() <= tolerance_px_ || shift.length() > radius_regions * roi_px_) {
        continue;
      }
      Reading reading = read(beads, expected, shift);
      if (reading.matches + (reading.own ? 1 : 0) < 2) {
        continue;  // one bead may have moved by itself
      }
      if (reading.get_faults() < best.get_faults() - (shifted ? 0 : 1)) {
        best = std::move(reading);
        shifted = true;
        ambiguous = false;
      } else if (shifted && reading.get_faults() == best.get_faults() && !shift.within(2 * tolerance_px_, best.shift)) {
        ambiguous = true;  // as in a regular array
      }
    }
  }
  return ambiguous ? std::nullopt : std::optional(best);
}

void BeadSearch::recount(std::vector<PointPx> beads, std::vector<PointPx> missing,
                         const std::vector<PointPx>& suspects) {
  for (const PointPx suspect : suspects) {
    const auto nearest = std::ranges::min_element(missing, {}, [&](PointPx gap) { return (gap - suspect).length(); });
    if (nearest != missing.end()) {
      missing.erase(nearest);  // it has moved here
    } else {
      std::erase_if(beads, [&](PointPx bead) { return bead.within(0, suspect); });
    }
  }
  others_ = std::move(beads);
  others_.insert(others_.end(), missing.begin(), missing.end());
  others_.resize(std::min(others_.size(), 2 * max_objects));
}

BeadSearch::Outcome BeadSearch::search_near(const ImageView& frame, PointPx expected, double radius_px,
                                            bool contested) {
  Outcome outcome;
  outcome.others = get_beads_among(get_objects_around(frame, expected, roi_px_), strength_px_);
  const std::optional<Reading> reading = get_best_reading(outcome.others, expected);
  if (!reading) {
    return outcome;
  }
  outcome.shift = reading->shift;
  const PointPx position = expected + reading->shift;
  std::vector<PointPx> suspects = reading->new_objects;
  std::erase_if(suspects, [&](PointPx bead) { return !bead.within(radius_px, position); });
  // While another bead is missing too, a newcomer could be either.
  if (reading->own && contested && has_any_within(reading->missing, radius_regions * roi_px_, position)) {
    suspects.insert(suspects.begin(), *reading->own);
  } else if (reading->own) {
    outcome.found = reading->own;
  } else if (suspects.size() == 1 && reading->missing.empty() && strength_px_ > 0) {
    outcome.found = suspects.front();
  }
  if (outcome.found) {
    std::erase_if(outcome.others, [&](PointPx bead) { return bead.within(0, *outcome.found); });
  } else if (!outcome.others.empty()) {
    recount(outcome.others, reading->missing, suspects);
    position_ = position;
    view_centre_ = expected;
  }
  return outcome;
}

}  // namespace beadtrack
