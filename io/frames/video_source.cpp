#include <dlfcn.h>

#include <array>
#include <cmath>

#include "io/frames/frame_formats.h"
#include "io/frames/header_fields.h"
#include "io/frames/samples.h"
#include "io/frames/video_plugin.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

/// The directories of the library that holds this code, if one does, and of the program.
std::vector<fs::path> get_binary_directories() {
  std::vector<fs::path> directories;
  std::error_code ignored;
  if (Dl_info self{};
      dladdr(reinterpret_cast<void*>(&get_binary_directories), &self) != 0 && self.dli_fname[0] == '/') {
    directories.push_back(fs::canonical(self.dli_fname, ignored).parent_path());
  }
  directories.push_back(fs::read_symlink("/proc/self/exe", ignored).parent_path());
  std::erase(directories, fs::path());
  return directories;
}

/// The plugin stays loaded.
decltype(&beadtrack_open_video_1) load_video_plugin(const fs::path& video) {
  for (const fs::path& directory : get_binary_directories()) {
    for (const char* position : {".", "beadtrack", BEADTRACK_PLUGINS_FROM_BINDIR}) {
      const fs::path plugin = directory / position / BEADTRACK_VIDEO_PLUGIN;
      if (std::error_code ignored; !fs::exists(plugin, ignored)) {
        continue;
      }
      void* library = dlopen(plugin.c_str(), RTLD_LAZY | RTLD_LOCAL);
      void* entry = library != nullptr ? dlsym(library, "beadtrack_open_video_1") : nullptr;
      if (entry == nullptr) {
        throw Error("{}: cannot load the video plugin: {}", video.string(), dlerror());
      }
      return reinterpret_cast<decltype(&beadtrack_open_video_1)>(entry);
    }
  }
  throw Error("{}: video needs {}, which is built only where OpenCV is found", video.string(), BEADTRACK_VIDEO_PLUGIN);
}

/// Whether an AVI file ends where its chunks say; nothing for other containers.
std::optional<bool> is_riff_complete(InputFile& file) {
  std::uint64_t at = 0;
  while (at + 8 <= file.size()) {
    const HeaderFields chunk(file, at, 8);
    if (chunk.get<std::array<char, 4>>(0) != std::array{'R', 'I', 'F', 'F'}) {
      break;
    }
    if (chunk.get<std::uint32_t>(4) == 0) {
      return false;
    }
    at += std::uint64_t{8} + chunk.get<std::uint32_t>(4);
  }
  return at == 0 ? std::nullopt : std::optional(at <= file.size());
}

class VideoSource final : public FrameSource {
 public:
  explicit VideoSource(const fs::path& path) : FrameSource(path) {
    InputFile file(path);
    const std::optional<bool> whole = is_riff_complete(file);
    // FFmpeg would take a relative name with a colon for an address.
    decoder_.reset(load_video_plugin(path)(fs::absolute(path).c_str()));
    if (!decoder_) {
      throw Error("{}: cannot read as video: it is truncated, damaged, or in a format that FFmpeg lacks",
                  path.string());
    }
    const VideoMetadata metadata = decoder_->get_metadata();
    if (metadata.deep) {
      throw Error("{}: OpenCV would keep only 8 bits of this video's pixels; convert it to TIFF", path.string());
    }
    const auto stored = static_cast<double>(metadata.stored_count);
    const bool cut = !whole.value_or(stored + 2 > 0.98 * metadata.stated_count);
    // FFmpeg fills in a frame that is there in part.
    describe({metadata.width, metadata.height, PixelType::u8}, metadata.stored_count - (cut ? 1 : 0));
    set_colour(true);
    if (cut) {
      note_truncation(metadata.stated_count < 1e12 ? static_cast<std::uint64_t>(std::max(metadata.stated_count, 0.0))
                                                   : 0);
    }
    // Otherwise frames were dropped, or the rate varies.
    if (std::isnormal(metadata.rate_hz) && (cut || std::abs(stored - metadata.stated_count) <= 1)) {
      rate_hz_ = metadata.rate_hz;
    }
    decode(0);
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    return rate_hz_ > 0 ? std::optional(static_cast<double>(index) / rate_hz_) : std::nullopt;
  }

 private:
  const std::byte* decode(std::uint64_t index) {
    const std::byte* bgr = decoder_->decode(index, rate_hz_ > 0);
    if (bgr == nullptr) {
      throw Error("{}: cannot decode frame {}", get_path().string(), index);
    }
    return bgr;
  }

  void convert(std::uint64_t index, std::byte* destination, Colours colours) {
    const std::byte* bgr = decode(index);
    const std::size_t width = format().width;
    for (int y = 0; y < format().height; ++y) {
      const std::byte* row = bgr + 3 * width * y;
      const std::array<Channel, 3> channels{{{row, 2, 3}, {row, 1, 3}, {row, 0, 3}}};
      convert_row({}, channels, format().width, destination + static_cast<int>(colours) * width * y, colours);
    }
  }

  void read_frame(std::uint64_t index, std::byte* destination) override { convert(index, destination, Colours::grey); }
  void read_colour_frame(std::uint64_t index, std::byte* destination) override {
    convert(index, destination, Colours::rgb);
  }

  std::unique_ptr<VideoDecoder> decoder_;
  double rate_hz_ = 0;
};

}  // namespace

std::unique_ptr<FrameSource> open_video(const fs::path& path) { return std::make_unique<VideoSource>(path); }

}  // namespace beadtrack
