#include "engine/bead_finder.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "core/error.h"
#include "core/kernel_data.h"
#include "core/point_grid.h"
#include "core/settings.h"
#include "core/statistics.h"
#include "engine/find/dust.h"

namespace beadtrack {
namespace {

constexpr double min_similarity = 0.6;
/// A bead of 1 um, at 0.1 um a pixel, has a strength of about 11 px.
constexpr double max_dust_strength_px = 4;
/// RMS, as a fraction of the background. Small beads are weak too, but numerous and not faint.
constexpr double max_dust_contrast = 0.1;
/// Of the region's side. Beads that are further apart are fitted jointly.
constexpr double min_separation_fraction = 0.4;
/// Neighbours within three quarters of a region, or optics that spoil every bead, excuse this much roundness.
constexpr double excused_roundness = 0.25;
constexpr double min_clear_signal_to_noise = 40;
/// One of a clump is weaker and less round than a lone bead, but not by more than this.
constexpr double min_neighbour_strength = 0.4;
constexpr double min_neighbour_roundness = 0.45;

/// The strengths of the objects that are round enough to be beads.
class Population {
 public:
  /// `objects` has the strongest first.
  Population(const std::vector<RingObject>& objects, double min_roundness) {
    double energy = 0;
    for (const RingObject& object : objects) {
      if (object.roundness >= min_roundness) {
        strengths_.push_back(object.strength_px);
        energy += object.strength_px * object.strength_px;
      }
    }
    // The median by energy: specks may outnumber the beads, but they scatter little light.
    double remaining = energy / 2;
    for (const double strength : strengths_) {
      typical_px_ = strength;
      remaining -= strength * strength;
      if (remaining <= 0) {
        break;
      }
    }
  }

  [[nodiscard]] double get_typical_px() const { return typical_px_; }

  /// Beads of one kind are all alike, and debris is not. So a smaller kind shows as a crowd of equal strengths.
  [[nodiscard]] bool is_second_kind(double strength_px) const {
    // With so few beads in view, one may be all there is of its kind.
    const bool few = count_like(typical_px_) < 3 && strength_px > max_dust_strength_px;
    return strength_px >= 0.25 * typical_px_ &&
           (few || count_like(strength_px) >= std::max<std::ptrdiff_t>(3, count_like(typical_px_) / 5));
  }

  /// Whether the strongest objects are merely the top of a spread of all strengths, as in a field with only dust.
  [[nodiscard]] bool has_no_kind() const {
    const auto notable = std::ranges::count_if(strengths_, [&](double value) { return value > 0.25 * typical_px_; });
    return 2 * count_like(typical_px_) < notable;
  }

  [[nodiscard]] bool is_numerous() const { return count_like(typical_px_) >= 20; }

 private:
  [[nodiscard]] std::ptrdiff_t count_like(double strength_px) const {
    const auto position = [&](double value) { return std::lower_bound(strengths_.rbegin(), strengths_.rend(), value); };
    return position(1.12 * strength_px) - position(strength_px / 1.12);
  }

  std::vector<double> strengths_;
  double typical_px_ = 0;
};

/// Whether the region sticks out by more than a bead may wander. A frame cut to fit one bead gets more slack.
bool is_at_edge(double centre_px, int roi_px, int side_px) {
  const double slack = side_px < 1.5 * roi_px ? 1.0 / 5 : 1.0 / 16;
  return std::min(centre_px, side_px - 1 - centre_px) + 0.5 < (0.5 - slack) * std::min(roi_px, side_px);
}

const RingObject* get_example_among(const std::vector<RingObject>& objects, const FinderSettings& settings) {
  if (!settings.example) {
    return nullptr;
  }
  const auto example = std::ranges::find_if(objects, [&](const RingObject& object) {
    return object.centre.within(std::max(object.radius_px, 5.0), *settings.example);
  });
  if (example == objects.end()) {
    throw Error("there is no bead at ({:g}, {:g}) to take as the example", settings.example->x, settings.example->y);
  }
  return &*example;
}

/// The default yields where not one of the strong objects reaches it: then the optics are the cause.
double choose_min_roundness(const std::vector<RingObject>& objects, const FinderSettings& settings) {
  double best = 0;
  for (const RingObject& object : objects) {
    best = object.strength_px >= settings.min_strength * objects.front().strength_px ? std::max(best, object.roundness)
                                                                                     : best;
  }
  const bool yields = settings.min_roundness == FinderSettings{}.min_roundness && best > 0 &&
                      best < settings.min_roundness && objects.front().signal_to_noise > min_clear_signal_to_noise;
  return settings.min_roundness - (yields ? excused_roundness : 0);
}

/// Whether the objects of at least this strength have little contrast, in the median.
bool is_faint(const std::vector<RingObject>& objects, double strength_px) {
  std::vector<double> contrasts;
  for (const RingObject& object : objects) {
    if (object.strength_px >= strength_px) {
      contrasts.push_back(object.strength_px / (std::sqrt(std::numbers::pi) * object.radius_px));
    }
  }
  return !(compute_median(contrasts) > max_dust_contrast);
}

class ObjectClassifier {
 public:
  ObjectClassifier(const std::vector<RingObject>& objects, const ImageFormat& format, const FinderSettings& settings)
      : objects_(objects),
        format_(format),
        settings_(settings),
        min_roundness_(choose_min_roundness(objects, settings)),
        population_(objects, min_roundness_),
        example_(get_example_among(objects, settings)),
        only_dust_(settings.min_strength > 0 && population_.get_typical_px() < max_dust_strength_px &&
                   population_.has_no_kind() &&
                   (!population_.is_numerous() || is_faint(objects, population_.get_typical_px()))),
        grid_(format, settings.roi_px) {
    for (const RingObject& object : objects) {
      grid_.add(object.centre);
    }
  }

  [[nodiscard]] ObjectClass get_classification(const RingObject& object) const {
    if (is_too_weak(object)) {
      return ObjectClass::debris;
    }
    if (is_at_edge(object.centre.x, settings_.roi_px, format_.width) ||
        is_at_edge(object.centre.y, settings_.roi_px, format_.height)) {
      return ObjectClass::edge;
    }
    if (has_neighbour(object, min_separation_fraction * settings_.roi_px)) {
      return ObjectClass::crowded;
    }
    // An object that is weaker than the others must be the rounder for it.
    const double weakness = std::max(1 - object.strength_px / get_usual_strength_px(), 0.0);
    const double excuse = weakness < 0.3 && has_neighbour(object, 0.75 * settings_.roi_px) ? excused_roundness : 0;
    if (min_roundness_ > 0 && object.roundness + excuse < std::lerp(min_roundness_, 1, weakness)) {
      return ObjectClass::not_round;
    }
    const bool unlike = example_ != nullptr && (compute_similarity(object, *example_) < min_similarity ||
                                                object.strength_px * settings_.min_strength > example_->strength_px);
    return unlike ? ObjectClass::unlike_example : ObjectClass::chosen;
  }

  /// In arbitrary units.
  [[nodiscard]] double get_quality(const RingObject& object) const {
    return object.roundness * std::sqrt(object.signal_to_noise) *
           (example_ != nullptr ? compute_similarity(object, *example_) : 1);
  }

 private:
  [[nodiscard]] double get_usual_strength_px() const {
    return example_ != nullptr ? example_->strength_px : population_.get_typical_px();
  }

  [[nodiscard]] bool is_too_weak(const RingObject& object) const {
    const bool weak = object.strength_px < settings_.min_strength * get_usual_strength_px();
    return example_ != nullptr ? weak : only_dust_ || (weak && !population_.is_second_kind(object.strength_px));
  }

  [[nodiscard]] bool has_neighbour(const RingObject& object, double distance_px) const {
    return grid_.has_point_near(object.centre, distance_px, [&](int index) {
      const RingObject& other = objects_[index];
      return &other != &object && other.strength_px >= min_neighbour_strength * object.strength_px &&
             other.roundness >= min_neighbour_roundness;
    });
  }

  const std::vector<RingObject>& objects_;
  ImageFormat format_;
  FinderSettings settings_;
  double min_roundness_;
  Population population_;
  const RingObject* example_;
  bool only_dust_;
  PointGrid grid_;
};

}  // namespace

std::vector<FoundObject> find_beads(const ImageView& frame, const FinderSettings& settings,
                                    std::span<const Image> other_frames) {
  validate(frame);
  validate_roi(settings.roi_px);
  std::vector<RingObject> objects = detect_rings(frame, settings.roi_px, settings.threads);
  // An example, or a strength of zero, says what the user takes for a bead.
  const std::vector<RingObject> dust =
      settings.example || settings.min_strength == 0
          ? std::vector<RingObject>{}
          : remove_dust(objects, other_frames, settings.is_focus_stack, settings.threads);
  const ObjectClassifier classifier(objects, frame, settings);
  std::vector<FoundObject> found;
  for (const RingObject& object : objects) {
    const ObjectClass classification = classifier.get_classification(object);
    found.push_back(
        {object, classification, classification == ObjectClass::chosen ? classifier.get_quality(object) : 0});
  }
  for (const RingObject& object : dust) {
    found.push_back({object, ObjectClass::debris});
  }
  std::ranges::stable_sort(found, std::ranges::greater{}, &FoundObject::quality);
  const double best = found.empty() ? 0 : found.front().quality;
  for (FoundObject& object : found) {
    object.quality = best > 0 ? object.quality / best : 0;
  }
  return found;
}

int propose_roi_px(const ImageView& frame, FinderSettings settings) {
  constexpr double side_per_radius = 5;
  const int fallback_px = settings.roi_px;
  const int largest_px = std::clamp(std::min(frame.width, frame.height) / 8 * 8, min_roi_px, max_roi_px);
  // A region cuts off the rings that it measures, so the proposal is tried in turn.
  for (int round = 0; round < 4; ++round) {
    std::vector<double> radii_px;
    for (const FoundObject& object : find_beads(frame, settings)) {
      if (object.classification <= ObjectClass::crowded) {
        radii_px.push_back(object.radius_px);
      }
    }
    if (radii_px.empty() && settings.roi_px >= largest_px) {
      return fallback_px;
    }
    const int proposal_px = radii_px.empty()
                                ? largest_px
                                : std::clamp(round_up(static_cast<int>(side_per_radius * compute_median(radii_px)), 8),
                                             min_roi_px, largest_px);
    if (std::abs(std::exchange(settings.roi_px, proposal_px) - proposal_px) <= 8 && !radii_px.empty()) {
      break;
    }
  }
  return settings.roi_px;
}

std::string explain_no_beads(std::span<const FoundObject> objects, const FinderSettings& settings) {
  if (objects.empty()) {
    return fmt::format(
        "nothing round stands out of the noise within a region of {} px; check the focus, the light and the region's "
        "size",
        settings.roi_px);
  }
  const FoundObject& strongest = *std::ranges::max_element(objects, {}, &FoundObject::strength_px);
  const std::array<std::string, classification_names.size()> reasons{
      "",
      fmt::format("is too near the frame's edge for a region of {} px", settings.roi_px),
      fmt::format("has another within {:.0f} px; a smaller region allows closer beads",
                  min_separation_fraction * settings.roi_px),
      fmt::format("has a roundness of {:.2f}, and the minimum is {:.2f}", strongest.roundness, settings.min_roundness),
      "is unlike the example",
      "looks like dust; give an example, or a minimum strength of 0, to keep it"};
  return fmt::format("the strongest object, at ({:.0f}, {:.0f}), {}", strongest.centre.x, strongest.centre.y,
                     reasons.at(static_cast<std::size_t>(strongest.classification)));
}

}  // namespace beadtrack
