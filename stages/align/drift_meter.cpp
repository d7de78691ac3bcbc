#include "stages/align/drift_meter.h"

#include <algorithm>

#include "core/error.h"
#include "core/math/scalar.h"
#include "stages/align/drift_tiles.h"
#include "stages/align/landmarks.h"

namespace beadtrack {
namespace {

constexpr double ordinary_jump_px = 32;
constexpr double min_envelope_score = 0.4;
/// A longer step, or a score below this fraction of the last, may be a jump onto a like bead: the whole frame decides.
constexpr double max_smooth_step_px = 3;
constexpr double min_smooth_score_fraction = 0.8;
/// The key frame is renewed when the score falls to this fraction of its first, or the shift passes this fraction of a
/// side.
constexpr double stale_score_fraction = 0.75;
constexpr double stale_shift_fraction = 0.25;

class DriftMeter : public FrameAlignmentStage {
 public:
  DriftMeter(const ImageFormat& format, int roi_px, int threads)
      : format_(format),
        threads_(format.pixel_count() > 500'000 ? threads : 1),
        cell_px_(std::min(format.width, format.height) >= 192 ? 8 : 4),
        cpu_({.backend = BackendKind::cpu, .threads = 1}),
        symmetry_(cpu_, 32),
        landmarks_(cpu_, std::min({roi_px, format.width - 8, format.height - 8})) {}

  FrameShift measure(const ImageView& frame) override {
    validate(frame);

    backoff_frames_ = std::max(0, backoff_frames_ - 1);
    if (!key_) {
      return backoff_frames_ == 0 && adopt(frame, {0, 0}) ? key_->drift : FrameShift{};
    }

    std::optional<EnvelopePeak> match = ambiguous_ ? std::nullopt : follow(frame, last_.shift);
    if (!match || compute_length_px(match->shift - last_.shift) > max_smooth_step_px ||
        match->score < std::max(min_envelope_score, min_smooth_score_fraction * last_.score)) {
      if (backoff_frames_ > 0) {
        return {};
      }
      const std::optional<FrameShift> found = search(frame);
      match = found ? follow(frame, *found) : std::nullopt;
      if (!match) {
        back_off();
        return {};
      }
    }
    last_ = *match;
    const FrameShift drift = key_->drift + last_.shift;
    key_->first_score = key_->first_score > 0 ? key_->first_score : last_.score;
    const bool stale = landmarks_.confirm() || last_.score <= stale_score_fraction * key_->first_score ||
                       std::abs(last_.shift.x_px) > stale_shift_fraction * format_.width ||
                       std::abs(last_.shift.y_px) > stale_shift_fraction * format_.height;
    if (stale && backoff_frames_ == 0) {
      adopt(frame, drift);
    }
    return drift;
  }

 private:
  struct Key {
    Image image;
    float noise;
    Envelope envelope;
    FrameShift drift;
    double first_score = 0;
  };

  /// Work on the whole frame that has failed waits a frame for each megapixel, so as not to hold up the camera.
  void back_off() { backoff_frames_ = static_cast<int>(format_.pixel_count() / 1'000'000); }

  /// Makes it the key frame, unless it shows nothing.
  bool adopt(const ImageView& frame, FrameShift drift) {
    const float noise = compute_pixel_noise(frame);
    Envelope envelope(frame, cell_px_, noise, threads_);
    DriftTiles tiles(cpu_, frame, envelope, {});
    if (tiles.empty()) {
      back_off();
      return false;
    }
    landmarks_.replenish(frame, envelope, drift);
    key_ = Key{Image(frame), noise, std::move(envelope), drift};
    tiles_ = std::move(tiles);
    last_ = {{0, 0}, 0};
    return true;
  }

  bool position_tiles(PixelOffset offset) {
    if (!tiles_->fit(offset)) {
      DriftTiles tiles(cpu_, key_->image.view(), key_->envelope, offset);
      if (tiles.empty()) {
        return false;
      }
      tiles_ = std::move(tiles);
    }
    return true;
  }

  /// The shift from the key frame, if it lies near `expected`, and how well the tiles' envelopes match there.
  std::optional<EnvelopePeak> follow(const ImageView& frame, FrameShift expected) {
    const std::optional<FrameShift> drift = landmarks_.locate(frame, key_->drift + expected);
    const PixelOffset offset = PixelOffset::get_nearest(drift ? *drift - key_->drift : expected);
    const auto rough = position_tiles(offset) ? tiles_->match_envelopes(frame, offset) : std::nullopt;
    if (drift) {
      return EnvelopePeak{*drift - key_->drift, rough ? rough->score : 0};
    }
    if (!rough || rough->score < min_envelope_score || !position_tiles(PixelOffset::get_nearest(rough->shift))) {
      return std::nullopt;
    }
    const auto fine = tiles_->match_pixels(frame, rough->shift, symmetry_);
    return fine ? std::optional(EnvelopePeak{*fine, rough->score}) : std::nullopt;
  }

  /// The peaks within `radius` cells of `around`, from all that the frame and the key frame have in common there.
  [[nodiscard]] std::vector<EnvelopePeak> get_whole_peaks(const ImageView& frame, float noise, FrameShift around,
                                                          int radius) const {
    const PixelOffset offset = PixelOffset::get_nearest(around);
    const ImageView before = key_->image.view().crop(-offset.x, -offset.y, format_.width, format_.height);
    const ImageView after = frame.crop(offset.x, offset.y, format_.width, format_.height);
    const Envelope fixed(before, cell_px_, key_->noise, threads_);
    const Envelope moved(after, cell_px_, noise, threads_);
    std::vector<EnvelopePeak> peaks = find_peaks(fixed.correlate(moved, radius, threads_), radius, cell_px_);
    for (EnvelopePeak& peak : peaks) {
      peak.shift = offset.plus(peak.shift);
    }
    return peaks;
  }

  /// A grid of like beads matches at several shifts. Only its edges and defects tell them apart, so competing peaks are
  /// compared again with their cells in register.
  std::optional<FrameShift> search(const ImageView& frame) {
    const float noise = compute_pixel_noise(frame);
    std::vector<EnvelopePeak> competing_peaks = get_whole_peaks(frame, noise, last_.shift, max_jump_px / cell_px_ + 1);
    if (competing_peaks.empty() || competing_peaks[0].score < min_envelope_score) {
      return std::nullopt;
    }
    std::erase_if(competing_peaks,
                  [best = competing_peaks[0].score](const EnvelopePeak& peak) { return peak.score < best - 0.15; });
    if (competing_peaks.size() > 1) {
      for (EnvelopePeak& competitor : competing_peaks) {
        const std::vector<EnvelopePeak> closer = get_whole_peaks(frame, noise, competitor.shift, 1);
        competitor = closer.empty() ? competitor : closer[0];
      }
      std::ranges::stable_sort(competing_peaks, std::ranges::greater(), &EnvelopePeak::score);
      // Misfits scatter less the more beads there is space for.
      const double scatter = std::min(0.5, 256 / std::sqrt(static_cast<double>(format_.pixel_count())));
      const double tied_misfit = std::max(0.0, 1 - competing_peaks[0].score) * (1 + scatter) + 0.003;
      std::erase_if(competing_peaks, [&, best = competing_peaks[0].shift](const EnvelopePeak& peak) {
        const double apart_px = compute_length_px(peak.shift - best);
        return 1 - peak.score > tied_misfit || (apart_px > 0 && apart_px < cell_px_);
      });
    }
    if (competing_peaks.size() <= 1) {
      ambiguous_ = false;
      return competing_peaks.empty() ? std::nullopt : std::optional(competing_peaks[0].shift);
    }
    return break_tie(competing_peaks);
  }

  /// The one that stayed put, or else the only one that an ordinary jump can reach.
  std::optional<FrameShift> break_tie(std::vector<EnvelopePeak> competing_peaks) {
    const auto step_px = [&](const EnvelopePeak& peak) {
      return std::max(std::abs(peak.shift.x_px - last_.shift.x_px), std::abs(peak.shift.y_px - last_.shift.y_px));
    };
    std::ranges::sort(competing_peaks, {}, step_px);
    const bool stayed = step_px(competing_peaks[0]) <= 2 * max_smooth_step_px;
    const bool alone =
        step_px(competing_peaks[0]) <= ordinary_jump_px && step_px(competing_peaks[1]) > ordinary_jump_px;
    ambiguous_ = ambiguous_ || !(stayed || alone);
    return ambiguous_ ? std::nullopt : std::optional(competing_peaks[0].shift);
  }

  ImageFormat format_;
  int threads_;
  int cell_px_;
  Compute cpu_;
  SymmetryCentre symmetry_;
  Landmarks landmarks_;
  std::optional<Key> key_;
  std::optional<DriftTiles> tiles_;
  EnvelopePeak last_{};     ///< from the key frame
  bool ambiguous_ = false;  ///< a jump has fitted several shifts, so staying put proves nothing
  int backoff_frames_ = 0;
};

}  // namespace

std::unique_ptr<FrameAlignmentStage> make_drift_meter(const ImageFormat& format, int roi_px, int threads) {
  if (std::min(format.width, format.height) < DriftTiles::min_overlap_px) {
    throw Error("frame alignment needs frames of at least {0} x {0} pixels, and these have {1} x {2}",
                DriftTiles::min_overlap_px, format.width, format.height);
  }
  return std::make_unique<DriftMeter>(format, roi_px, threads);
}

}  // namespace beadtrack
