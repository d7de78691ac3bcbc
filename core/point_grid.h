#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/image.h"
#include "core/point_px.h"

namespace beadtrack {

/// Finds the points near a position without looking at all of them. Points may lie outside the frame.
class PointGrid {
 public:
  PointGrid(const ImageFormat& frame, double cell_px)
      : cell_px_(cell_px),
        columns_(static_cast<int>(frame.width / cell_px) + 1),
        rows_(static_cast<int>(frame.height / cell_px) + 1),
        newest_(static_cast<std::size_t>(columns_) * rows_, -1) {}

  /// With these points, of which those that are NaN are near nothing.
  PointGrid(std::span<const PointPx> points, double cell_px) : PointGrid(get_extent(points), cell_px) {
    entries_.reserve(points.size());
    for (const PointPx point : points) {
      if (std::isnan(point.x + point.y)) {
        entries_.push_back({{}, -1});
      } else {
        add(point);
      }
    }
  }

  /// Points are numbered from zero as they are added.
  void add(PointPx point) {
    int& newest = newest_[get_cell_of(point)];
    entries_.push_back({point, newest});
    newest = static_cast<int>(entries_.size()) - 1;
  }

  void clear() {
    for (const Entry& entry : entries_) {
      newest_[get_cell_of(entry.point)] = -1;
    }
    entries_.clear();
  }

  /// Whether `test(number)` holds for any point within `distance_px` of `position`.
  template <class Test>
  [[nodiscard]] bool has_point_near(PointPx position, double distance_px, const Test& test) const {
    const int last_column = get_index(position.x + distance_px, columns_);
    const int last_row = get_index(position.y + distance_px, rows_);
    for (int row = get_index(position.y - distance_px, rows_); row <= last_row; ++row) {
      for (int column = get_index(position.x - distance_px, columns_); column <= last_column; ++column) {
        for (int i = newest_[row * columns_ + column]; i >= 0; i = entries_[i].older) {
          if (entries_[i].point.within(distance_px, position) && test(i)) {
            return true;
          }
        }
      }
    }
    return false;
  }
  [[nodiscard]] bool has_point_near(PointPx position, double distance_px) const {
    return has_point_near(position, distance_px, [](int /*number*/) { return true; });
  }

  template <class Visit>
  void for_each_point_near(PointPx position, double distance_px, const Visit& visit) const {
    static_cast<void>(has_point_near(position, distance_px, [&](int number) {
      visit(number);
      return false;
    }));
  }

 private:
  struct Entry {
    PointPx point;
    int older;  ///< the previous entry of the same cell, or -1
  };

  static ImageFormat get_extent(std::span<const PointPx> points) {
    constexpr double max_side_px = 16384;  // the last cells take what lies beyond
    PointPx corner;
    for (const PointPx point : points) {
      corner = {std::max(corner.x, point.x), std::max(corner.y, point.y)};
    }
    return {static_cast<int>(std::min(corner.x, max_side_px)), static_cast<int>(std::min(corner.y, max_side_px))};
  }

  [[nodiscard]] int get_index(double position_px, int count) const {
    return static_cast<int>(std::clamp(position_px / cell_px_, 0.0, count - 1.0));
  }
  [[nodiscard]] int get_cell_of(PointPx point) const {
    return get_index(point.y, rows_) * columns_ + get_index(point.x, columns_);
  }

  double cell_px_;
  int columns_;
  int rows_;
  std::vector<int> newest_;
  std::vector<Entry> entries_;
};

}  // namespace beadtrack
