#pragma once

#include <optional>
#include <vector>

#include "stages/align/envelope.h"
#include "stages/align/symmetry_center.h"

namespace beadtrack {

/// Round objects, followed by their centres of symmetry. A correlation takes rings that widen with the focus for a
/// shift wherever it sees one side of a bead more than the other; a centre of symmetry does not.
class Landmarks {
 public:
  Landmarks(Compute& cpu, int roi_px);

  /// Drops those that are lost, and adds the strongest round objects of a frame that has drifted by `drift`. It adds
  /// none if few of the strongest are round. `whole` is the frame's envelope.
  void replenish(const ImageView& frame, const Envelope& whole, FrameShift drift);
  /// The drift, if most of those in view are found within a few pixels of where `expected` puts them.
  std::optional<FrameShift> locate(const ImageView& frame, FrameShift expected);
  /// Takes what `locate` last gave as true. Returns whether so many have left the frame that it needs replenishing.
  bool confirm();

 private:
  struct Landmark {
    FrameShift origin;       ///< its position without drift
    FrameShift stray{0, 0};  ///< from where the drift alone would have it
    double symmetry;
    double motion_variance_px2 = 1;        ///< a running mean of its squared steps
    std::optional<FrameShift> detected{};  ///< by the last `locate`: its own drift
  };

  [[nodiscard]] std::vector<FrameShift> find_strongest_positions(const Envelope& whole, FrameShift drift) const;
  [[nodiscard]] bool is_in_view(const ImageFormat& frame, FrameShift position) const;
  /// With the step that it has just taken.
  [[nodiscard]] double compute_motion_variance_px2(const Landmark& landmark) const;
  [[nodiscard]] FrameShift compute_consensus() const;

  int side_;
  SymmetryCentre symmetry_;
  std::vector<Landmark> landmarks_;
  std::size_t replenished_ = 0;  ///< how many there were then
  FrameShift drift_{0, 0};
  std::optional<FrameShift> located_;
};

}  // namespace beadtrack
