#pragma once

#include <cmath>

namespace beadtrack {

/// A position, or a step, in a frame.
struct PointPx {
  double x = 0;
  double y = 0;

  PointPx& operator+=(PointPx step) { return *this = *this + step; }
  friend PointPx operator+(PointPx a, PointPx b) { return {a.x + b.x, a.y + b.y}; }
  friend PointPx operator-(PointPx a, PointPx b) { return {a.x - b.x, a.y - b.y}; }
  friend PointPx operator*(double factor, PointPx a) { return {factor * a.x, factor * a.y}; }

  [[nodiscard]] double get_squared_length() const { return x * x + y * y; }
  [[nodiscard]] double length() const { return std::sqrt(get_squared_length()); }
  [[nodiscard]] bool within(double distance, PointPx other) const {
    return (*this - other).get_squared_length() <= distance * distance;
  }
};

}  // namespace beadtrack
