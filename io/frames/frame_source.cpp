#include "io/frame_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace beadtrack {
namespace {

std::string format_question(AmbiguousSourceError::Axis axis, const std::vector<std::string>& names) {
  constexpr std::size_t max_listed = 12;
  const std::string_view word = axis == AmbiguousSourceError::Axis::channel ? "channel" : "position";
  std::string text = fmt::format("it has {} {}s; choose one with --{}", names.size(), word, word);
  if (std::ranges::all_of(names, &std::string::empty)) {
    return fmt::format("{} 0 to {}", text, names.size() - 1);
  }
  for (std::size_t i = 0; i < std::min(names.size(), max_listed); ++i) {
    text += fmt::format("{} {} ({:.40})", i == 0 ? "" : ",", i, names[i]);
  }
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return names.size() > max_listed ? text + ", ..." : text;
}

}  // namespace

AmbiguousSourceError::AmbiguousSourceError(const std::filesystem::path& path, Axis axis, std::vector<std::string> names)
    : Error("{}: {}", path.string(), format_question(axis, names)),
      axis_(axis),
      names_(std::make_shared<const std::vector<std::string>>(std::move(names))) {}

void FrameSource::describe(const ImageFormat& format, std::uint64_t frame_count) {
  try {
    validate(format);
  } catch (const Error& error) {
    throw Error("{}: {}", path_.string(), error.what());
  }
  if (frame_count == 0) {
    throw Error("{}: there are no frames", path_.string());
  }
  format_ = format;
  frame_count_ = frame_count;
}

void FrameSource::set_geometry(const Geometry& geometry) {
  geometry_ = geometry;
  for (double* length : {&geometry_.pixel_x_um, &geometry_.pixel_y_um, &geometry_.z_step_um}) {
    *length = std::isfinite(*length) && *length > 0 ? *length : 0;
  }
}

void FrameSource::note_truncation(std::uint64_t declared_count) {
  truncation_warning_ = fmt::format("{}: the recording is truncated; it has {} whole frame{}{}", path_.string(),
                                    frame_count_, frame_count_ == 1 ? "" : "s",
                                    declared_count > frame_count_ ? fmt::format(" of {}", declared_count) : "");
}

std::optional<double> FrameSource::get_z_um(std::uint64_t index) const {
  const bool known = geometry_.volume && geometry_.z_step_um > 0;
  return known ? std::optional(static_cast<double>(index) * geometry_.z_step_um) : std::nullopt;
}

void FrameSource::require_frame(std::uint64_t index) const {
  if (index >= frame_count_) {
    throw Error("{}: there is no frame {}; the last is {}", path_.string(), index, frame_count_ - 1);
  }
}

void FrameSource::read(std::uint64_t index, std::byte* destination) {
  require_frame(index);
  read_frame(index, destination);
}

void FrameSource::read_rgb(std::uint64_t index, std::byte* destination) {
  require_frame(index);
  if (colour_) {
    read_colour_frame(index, destination);
  } else {
    FrameSource::read_colour_frame(index, destination);
  }
}

void FrameSource::read_colour_frame(std::uint64_t index, std::byte* destination) {
  read_frame(index, destination);
  const std::size_t bytes = get_bytes_per_pixel(format_.type);
  for (std::size_t sample = 3 * format_.pixel_count() - 1; sample > 0; --sample) {
    std::memcpy(destination + sample * bytes, destination + sample / 3 * bytes, bytes);
  }
}

Image FrameSource::read(std::uint64_t index) {
  Image image(format_);
  read(index, image.data());
  return image;
}

std::vector<float> compute_mean_frame(FrameSource& frames) {
  Image image(frames.format());
  double count = 0;
  std::vector<double> sums(frames.format().pixel_count());
  for (std::uint64_t index = 0; index < frames.get_frame_count(); ++index) {
    count += frames.is_missing(index) ? 0 : 1;
    frames.read(index, image.data());
    with_pixel_type(frames.format().type, [&]<class Pixel>(Pixel) {
      std::transform(sums.begin(), sums.end(), image.pixels<Pixel>(), sums.begin(), std::plus{});
    });
  }
  std::vector<float> means(sums.size());
  std::ranges::transform(sums, means.begin(), [&](double sum) { return static_cast<float>(sum / count); });
  return means;
}

}  // namespace beadtrack
