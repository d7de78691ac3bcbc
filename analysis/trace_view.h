#pragma once

#include <optional>

#include "analysis/figure.h"
#include "analysis/history/trace_history.h"
#include "io/trace_source.h"

namespace beadtrack {

enum class ViewKind : std::uint8_t { time, scatter, allan, spectrum };

/// Which times a view shows.
enum class ViewExtent : std::uint8_t { latest, all, fixed };

struct ViewRequest {
  ViewKind kind = ViewKind::time;
  std::vector<std::int32_t> beads{};  ///< with none, the first bead
  DriftMode drift = DriftMode::subtracted;
  std::optional<PixelSize> pixel{};
  TraceUnits units{};
  std::size_t axis = 2;  ///< of an Allan deviation or a spectrum
  ViewExtent extent = ViewExtent::latest;
  double start_s = 0;  ///< for `latest`, only the length counts
  double end_s = 30;
  int columns = 1000;
};

struct BeadSpans {
  std::int32_t bead = 0;
  /// x and y are from the bead's origin, in the view's units.
  std::vector<TraceSpan> spans{};
};

/// All that a plot needs to draw itself.
struct TraceView {
  ViewKind kind = ViewKind::time;
  bool in_seconds = true;  ///< if not, times are frame numbers, or as the file has them
  bool has_drift = false;
  double first_s = 0;  ///< of the history
  double last_s = 0;
  double start_s = 0;  ///< of the view
  double end_s = 1;
  std::array<std::string, coordinate_count> units{"px", "px", "µm"};
  std::string time_unit = "s";
  std::vector<BeadSpans> beads{};  ///< against time; a fixed view has as much again on each side, to pan into
  std::vector<Mark> marks{};       ///< within the same times, by time; at most one of a kind in a column
  Figure figure{};                 ///< for the other kinds
  std::string message{};           ///< why there is nothing, or not yet everything, to see
};

/// Where each bead was when it was first drawn.
using BeadOrigins = std::unordered_map<std::int32_t, std::array<float, 2>>;

/// `marks` are sorted by time.
TraceView make_view(const TraceHistory& history, std::span<const Mark> marks, const ViewRequest& request,
                    BeadOrigins& origins);

}  // namespace beadtrack
