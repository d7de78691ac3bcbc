#pragma once

#include "core/point_grid.h"
#include "engine/lut/bead_model.h"

namespace beadtrack {

/// The beads of a focus stack, to be looked up by position.
class StackField {
 public:
  StackField(std::span<const Bead> beads, int roi_px, const ImageFormat& format)
      : roi_px_(roi_px), grid_(format, roi_px) {
    for (const Bead& bead : beads) {
      add({bead});
    }
  }

  void add(BeadModel model) {
    grid_.add({model.bead.x_px, model.bead.y_px});
    models_.push_back(std::move(model));
  }

  [[nodiscard]] std::vector<BeadModel>& get_models() { return models_; }
  [[nodiscard]] const std::vector<BeadModel>& get_models() const { return models_; }

  /// The indices of the other beads that are near enough to disturb one. One that is listed twice is no neighbour.
  [[nodiscard]] std::vector<int> find_neighbours(int index) const {
    std::vector<int> neighbours;
    grid_.for_each_point_near(get_centre(index), get_max_neighbour_distance_px(roi_px_), [&](int other) {
      if (!is_same_bead(index, other)) {
        neighbours.push_back(other);
      }
    });
    return neighbours;
  }

  /// The beads with tables whose rings may reach into a square, but for bead `excluded`.
  [[nodiscard]] std::vector<const BeadModel*> find_rings_in(SquarePx square, int excluded = -1) const {
    const PointPx centre{square.left + square.side / 2.0, square.top + square.side / 2.0};
    std::vector<int> indices;
    grid_.for_each_point_near(centre, 0.6 * square.side + get_max_neighbour_distance_px(roi_px_), [&](int index) {
      if (!models_[index].poses.empty() && (excluded < 0 || !is_same_bead(index, excluded)) &&
          std::ranges::none_of(indices, [&](int other) { return is_same_bead(index, other); })) {
        indices.push_back(index);
      }
    });
    std::vector<const BeadModel*> models;
    for (const int index : indices) {
      models.push_back(&models_[index]);
    }
    return models;
  }

 private:
  [[nodiscard]] PointPx get_centre(int index) const { return {models_[index].bead.x_px, models_[index].bead.y_px}; }
  [[nodiscard]] bool is_same_bead(int first, int second) const {
    return get_centre(first).within(roi_px_ / 8.0, get_centre(second));
  }

  int roi_px_;
  PointGrid grid_;
  std::vector<BeadModel> models_;
};

}  // namespace beadtrack
