#include "stages/align/frame_stages.h"

#include "stages/align/drift_meter.h"
#include "stages/repair/region_repair.h"

namespace beadtrack {
namespace {

/// Starts a new drift meter for each new format.
class FrameAligner final : public FrameAlignmentStage {
 public:
  FrameAligner(int roi_px, int threads) : roi_px_(roi_px), threads_(threads) {}

  void set_format(const ImageFormat& format) {
    validate(format);
    meter_ = make_drift_meter(format, roi_px_, threads_);
    format_ = format;
  }

  FrameShift measure(const ImageView& frame) override {
    if (!meter_ || format_ != frame) {
      set_format(frame);
    }
    return meter_->measure(frame);
  }

 private:
  int roi_px_;
  int threads_;
  ImageFormat format_;
  std::unique_ptr<FrameAlignmentStage> meter_;
};

}  // namespace

FrameStages make_frame_stages(const FrameStageSettings& settings, const ImageFormat& format,
                              const TrackerSettings& tracker) {
  FrameStages stages;
  if (settings.repair_pixels) {
    stages.repair = make_region_repair(tracker.threads);
  }
  if (settings.align_frames) {
    const auto aligner = std::make_shared<FrameAligner>(tracker.roi_px, tracker.threads);
    if (format != ImageFormat{}) {
      aligner->set_format(format);
    }
    stages.alignment = aligner;
  }
  return stages;
}

}  // namespace beadtrack
