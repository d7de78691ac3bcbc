#pragma once

// Aligns many images to many references. docs/alignment.md has the method.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/image.h"
#include "stages/align/pose.h"
#include "stages/compute.h"

namespace beadtrack {

inline constexpr int min_aligned_side_px = 8;
inline constexpr int max_aligned_side_px = 16384;

struct AlignSettings {
  bool rotation = false;
  bool mirror = false;
  /// The longest shift. By default a quarter of the shorter side, and at least 10 px.
  std::optional<double> max_shift_px{};
  /// The fraction of the mask that must still overlap after the shift.
  double min_overlap = 0.45;
  /// Poses to keep for each image. A reference and its mirror image give one each.
  int keep_best = 1;
  /// The search runs on images binned by this power of two; zero chooses it from their size. The poses are always
  /// refined and scored on all pixels.
  int search_binning = 0;
};

/// Throws an Error that names the field and its range.
void validate(const AlignSettings& settings);

enum class MatchStatus : std::uint8_t { ok, featureless, out_of_range };
inline constexpr std::array<std::string_view, 3> match_status_names{"ok", "featureless", "out_of_range"};

/// Unless the status is ok, the reference is -1 and the pose and the score are NaN.
struct Match {
  std::size_t image = 0;
  int reference = -1;
  Pose pose{};       ///< its angle lies in (-180, 180]
  double score = 0;  ///< the normalised cross-correlation at the pose, -1 to 1
  MatchStatus status = MatchStatus::ok;
};

/// One thread at a time. Pixels that are not finite count as masked out.
class Aligner {
 public:
  /// The references and the mask are on the host, all of one size, and are copied. The mask counts where it is not
  /// zero; without one it is the centred ellipse whose axes are 96% of the sides. Throws if the mask is empty or a
  /// reference is constant within it.
  explicit Aligner(std::span<const ImageView> references, const AlignSettings& settings = {},
                   const ComputeSettings& compute = {}, const ImageView& mask = {});
  Aligner(Aligner&& other) noexcept;
  Aligner& operator=(Aligner&& other) noexcept;
  ~Aligner();

  /// The images have the references' size and any pixel type, and lie on the host or on the GPU in use. Returns one
  /// to `keep_best` matches for each, in order and the best first. They do not depend on the other images.
  [[nodiscard]] std::vector<Match> align(std::span<const ImageView> images);

  /// So many images in a call keep the hardware busy.
  [[nodiscard]] std::size_t get_batch_images() const;
  /// The setting, or its default.
  [[nodiscard]] double get_max_shift_px() const;
  /// The GPU's model, or "CPU, 8 threads".
  [[nodiscard]] std::string get_description() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace beadtrack
