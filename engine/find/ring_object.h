#pragma once

#include <span>
#include <vector>

#include "core/image.h"
#include "core/point_px.h"

namespace beadtrack {

/// Something round in a frame: a bead, one of a clump, or a speck.
struct RingObject {
  PointPx centre;
  double radius_px = 0;  ///< holds most of the rings' energy
  /// The root of the sum, over pixels, of the squared change in brightness, as a fraction of the background. It changes
  /// little with focus and grows with the object's size.
  double strength_px = 0;
  double sharpness = 0;        ///< the same for the change in brightness from one pixel to the next
  double signal_to_noise = 0;  ///< the same sum, in units of a pixel's noise
  /// The fraction of the structure around the centre, beyond noise, that circles explain.
  double roundness = 0;
  std::vector<float> profile;  ///< brightness less the background, at each whole pixel of radius
};

/// The round objects of an image that are no larger than a region, the strongest first.
std::vector<RingObject> detect_rings(const ImageView& image, int roi_px, int threads);

/// The `profile` and `roundness` that another frame has where each of `objects` is.
std::vector<RingObject> measure_rings_again(const ImageView& image, std::span<const RingObject> objects, int threads);

}  // namespace beadtrack
