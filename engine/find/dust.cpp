#include "engine/find/dust.h"

#include <algorithm>

namespace beadtrack {
namespace {

/// With every other frame, for an object that does not change.
constexpr double min_static_similarity = 0.9;
// Of the typical bead's. A blob has less of both, and so neither small beads nor large ones are blobs.
constexpr double max_blob_sharpness = 0.55;
constexpr double max_blob_wavenumber = 0.4;

/// The median by the energy of the slopes, which blobs and specks have little of. Null if there is none.
const RingObject* find_typical(std::vector<const RingObject*> objects) {
  std::ranges::sort(objects, std::ranges::greater{}, &RingObject::sharpness);
  double remaining = 0;
  for (const RingObject* object : objects) {
    remaining += object->sharpness * object->sharpness / 2;
  }
  const auto typical = std::ranges::find_if(objects, [&](const RingObject* object) {
    remaining -= object->sharpness * object->sharpness;
    return remaining <= 0;
  });
  return typical != objects.end() ? *typical : nullptr;
}

}  // namespace

double compute_similarity(const RingObject& a, const RingObject& b) {
  const auto product = [](const RingObject& first, const RingObject& second) {
    double sum = 0;
    for (std::size_t r = 0; r < std::min(first.profile.size(), second.profile.size()); ++r) {
      sum += (static_cast<double>(r) + 0.25) * first.profile[r] * second.profile[r];
    }
    return sum;
  };
  return product(a, b) / std::sqrt(product(a, a) * product(b, b));
}

std::vector<RingObject> remove_dust(std::vector<RingObject>& objects, std::span<const Image> other_frames,
                                    bool is_focus_stack, int threads) {
  std::vector<bool> changes(objects.size());
  for (const Image& frame : other_frames) {
    const std::vector<RingObject> again = measure_rings_again(frame.view(), objects, threads);
    for (std::size_t i = 0; i < objects.size(); ++i) {
      changes[i] = changes[i] || !(compute_similarity(objects[i], again[i]) >= min_static_similarity);
      objects[i].roundness = std::max(objects[i].roundness, again[i].roundness);
    }
  }
  std::vector<const RingObject*> all;
  std::vector<const RingObject*> changing;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    all.push_back(&objects[i]);
    if (changes[i]) {
      changing.push_back(&objects[i]);
    }
  }
  const RingObject* typical = find_typical(all);
  const RingObject* typical_changing = find_typical(changing);
  std::vector<RingObject> kept;
  std::vector<RingObject> dust;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const RingObject& object = objects[i];
    const bool is_blob =
        object.sharpness < max_blob_sharpness * typical->sharpness &&
        object.sharpness / object.strength_px < max_blob_wavenumber * typical->sharpness / typical->strength_px;
    // In a movie a stuck bead does not change either.
    const bool is_static_dust = !changes[i] && typical_changing != nullptr &&
                                (is_focus_stack || object.sharpness < max_blob_sharpness * typical_changing->sharpness);
    (is_blob || is_static_dust ? dust : kept).push_back(object);
  }
  objects = std::move(kept);
  return dust;
}

}  // namespace beadtrack
