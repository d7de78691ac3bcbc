#include "bindings/python/frame_stream.h"

#include "core/error.h"

namespace beadtrack::python {

FrameStream::FrameStream(const TrackerSettings& settings, const TrackingSetup& setup, std::size_t capacity_results)
    : beads_(setup.beads),
      calibration_(setup.calibration),
      finished_(capacity_results),
      pipeline_(settings, setup, *this) {}

void FrameStream::require_format(const ImageView& image) {
  if (!format_) {
    require_inside(beads_, image);
    require_matching_size(calibration_, image);
  } else if (*format_ != static_cast<const ImageFormat&>(image)) {
    throw Error("a frame of {} x {} {} pixels follows frames of {} x {} {}", image.width, image.height,
                get_name(image.type), format_->width, format_->height, get_name(format_->type));
  }
}

bool FrameStream::submit(SourceFrame frame, std::optional<std::uint64_t> number, Deadline deadline) {
  const std::scoped_lock lock(submit_mutex_);
  const bool missing = frame.image.data == nullptr;
  if (!missing) {
    require_format(frame.image);
  }
  frame.info.number = number.value_or(next_number_);
  if (!finished_.wait_for_capacity(deadline) || !pipeline_.submit_frame(frame, deadline)) {
    return false;
  }
  format_ = missing ? format_ : static_cast<const ImageFormat&>(frame.image);
  next_number_ = frame.info.number + 1;
  return true;
}

void FrameStream::fetch(RecordSink& sink) {
  const std::scoped_lock lock(fetch_mutex_);
  pipeline_.wait_for_frames(get_submitted_count(), no_wait);
  for (; const std::optional<Record> record = finished_.pop(no_wait); ++fetched_count_) {
    sink.append(*record);
  }
}

}  // namespace beadtrack::python
