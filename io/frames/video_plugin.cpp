#include "io/frames/video_plugin.h"

#include <cstdlib>
#include <memory>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/videoio.hpp>
#include <string>

namespace beadtrack {
namespace {

class OpenCvDecoder final : public VideoDecoder {
 public:
  explicit OpenCvDecoder(std::string path) : path_(std::move(path)) {
    // Headers miscount, so count the packets, which takes no decoding.
    cv::VideoCapture packets(path_, cv::CAP_FFMPEG, {cv::CAP_PROP_FORMAT, -1});
    if (!packets.isOpened()) {
      return;
    }
    packets.set(cv::CAP_PROP_ORIENTATION_AUTO, 0);
    metadata_.width = static_cast<int>(packets.get(cv::CAP_PROP_FRAME_WIDTH));
    metadata_.height = static_cast<int>(packets.get(cv::CAP_PROP_FRAME_HEIGHT));
    metadata_.stated_count = packets.get(cv::CAP_PROP_FRAME_COUNT);
    metadata_.rate_hz = packets.get(cv::CAP_PROP_FPS);
    // FFmpeg's codes for deep grey are Y, 1, 0 and the number of bits, or the same backwards.
    const auto code =
        static_cast<std::uint32_t>(static_cast<std::int64_t>(packets.get(cv::CAP_PROP_CODEC_PIXEL_FORMAT)));
    metadata_.deep = (code & 0xFFFFFFU) == 0x003159 || code >> 8U == 0x593100;
    while (packets.grab()) {
      ++metadata_.stored_count;
    }
  }

  [[nodiscard]] VideoMetadata get_metadata() const override { return metadata_; }

  const std::byte* decode(std::uint64_t index, bool steady) override {
    try {
      if (index + 1 != next_ && !advance_to(index, steady)) {
        next_ = 0;
        video_.release();
        return nullptr;
      }
      return reinterpret_cast<const std::byte*>(frame_.data);
    } catch (const std::exception&) {
      next_ = 0;
      video_.release();
      return nullptr;
    }
  }

 private:
  bool advance_to(std::uint64_t index, bool steady) {
    constexpr std::uint64_t near_frames = 64;
    const bool seek = steady && index > near_frames && (index < next_ || index - next_ > near_frames);
    if (!video_.isOpened() || (index < next_ && !seek)) {
      next_ = 0;
      video_.open(path_, cv::CAP_FFMPEG);
      video_.set(cv::CAP_PROP_ORIENTATION_AUTO, 0);
    }
    if (seek && video_.set(cv::CAP_PROP_POS_FRAMES, static_cast<double>(index))) {
      next_ = index;
    }
    for (; next_ <= index; ++next_) {
      if (!video_.grab()) {
        return false;
      }
    }
    return next_ == index + 1 && video_.retrieve(frame_) && frame_.type() == CV_8UC3 && frame_.isContinuous() &&
           frame_.cols == metadata_.width && frame_.rows == metadata_.height;
  }

  std::string path_;
  VideoMetadata metadata_;
  cv::VideoCapture video_;
  cv::Mat frame_;
  std::uint64_t next_ = 0;
};

}  // namespace

VideoDecoder* beadtrack_open_video_1(const char* path) {
  // OpenCV and FFmpeg would print their own complaints.
  [[maybe_unused]] static const auto quiet = [] {
    setenv("OPENCV_FFMPEG_LOGLEVEL", "-8", 0);
    return cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  }();
  try {
    auto decoder = std::make_unique<OpenCvDecoder>(path);
    return decoder->get_metadata().stored_count > 0 ? decoder.release() : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace beadtrack
