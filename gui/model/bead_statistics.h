#pragma once

#include <array>
#include <unordered_map>

#include "io/recording.h"

namespace beadtrack {

/// Of one bead's last one to two seconds, less the drift. NaN where too little was measured.
struct BeadFigures {
  double z_um = not_measured;
  double noise_xy_px = not_measured;  ///< the standard deviation along one axis
  double noise_z_um = not_measured;
  double extension_um = not_measured;  ///< z above the surface, once that is set
};

/// One thread at a time.
class BeadStatistics {
 public:
  /// With `less_drift`, a coordinate whose drift is not known is left out.
  void add(const FrameRecord& frame, bool less_drift);
  [[nodiscard]] BeadFigures get_of(std::int32_t bead) const;
  /// Takes the lowest z of the last one to two seconds as where the bead touches the coverslip. False if it has none.
  bool set_surface(std::int32_t bead);

 private:
  struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;
    double lowest = std::numeric_limits<double>::infinity();

    void merge(const Moments& other);
  };
  using Block = std::array<Moments, 3>;
  struct History {
    Block earlier{};
    Block latest{};
    double surface_um = not_measured;

    [[nodiscard]] Moments get_along(std::size_t axis) const;
  };

  std::unordered_map<std::int32_t, History> beads_;
  double block_start_s_ = 0;
  int block_frames_ = 0;
};

}  // namespace beadtrack
