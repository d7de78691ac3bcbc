#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/image.h"
#include "io/geometry.h"
#include "io/input_claim.h"

namespace beadtrack {

/// How a file fits among the others of one recording.
struct SeriesPart {
  int channel = 0;
  int position = 0;
  std::string channel_name{};
  std::string position_name{};
  std::optional<double> start_s{};  ///< of the first frame, on a clock that the files share
  bool continued = false;           ///< the frames that this file lacks are in the others
};

/// Recorded frames of one format. Reading in order is fastest. One thread at a time.
class FrameSource {
 public:
  FrameSource(const FrameSource&) = delete;
  FrameSource& operator=(const FrameSource&) = delete;
  virtual ~FrameSource() = default;

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }
  [[nodiscard]] const ImageFormat& format() const { return format_; }
  /// At least one.
  [[nodiscard]] std::uint64_t get_frame_count() const { return frame_count_; }
  [[nodiscard]] const Geometry& get_geometry() const { return geometry_; }
  /// Whether the file holds red, green and blue. `read` gives grey all the same.
  [[nodiscard]] bool is_colour() const { return colour_; }
  /// Empty, unless the recording was cut short or lacks files: then a line for the user, and the frames are its whole
  /// ones.
  [[nodiscard]] const std::string& get_truncation_warning() const { return truncation_warning_; }
  [[nodiscard]] const SeriesPart& get_part() const { return part_; }

  /// Fills `format().bytes()` bytes at `destination`, in rows without padding.
  void read(std::uint64_t index, std::byte* destination);
  [[nodiscard]] Image read(std::uint64_t index);
  /// The frame where it already lies in memory, for as long as the source lives; null pixels if it must be read.
  [[nodiscard]] virtual ImageView view(std::uint64_t /*index*/) const { return {}; }
  /// Fills `3 * format().bytes()` bytes: each pixel's red, green and blue, which in a grey file are equal.
  void read_rgb(std::uint64_t index, std::byte* destination);
  /// When the frame was taken, after the first, if the file says.
  [[nodiscard]] virtual std::optional<double> get_time_s(std::uint64_t /*index*/) const { return std::nullopt; }
  /// Whether the frame's file is absent from a numbered series. Such a frame reads as zeros.
  [[nodiscard]] virtual bool is_missing(std::uint64_t /*index*/) const { return false; }
  /// Where the focus was, if the file says.
  [[nodiscard]] virtual std::optional<double> get_z_um(std::uint64_t index) const;

 protected:
  explicit FrameSource(std::filesystem::path path) : path_(std::move(path)) {}
  /// Each constructor calls this once. Throws if the format is absurd or there are no frames.
  void describe(const ImageFormat& format, std::uint64_t frame_count);
  /// Lengths that are not finite and positive become zero.
  void set_geometry(const Geometry& geometry);
  void set_colour(bool colour) { colour_ = colour; }
  void set_truncation_warning(std::string text) { truncation_warning_ = std::move(text); }
  /// Sets the usual truncation warning, after `describe`. `declared_count` is zero if the file does not say.
  void note_truncation(std::uint64_t declared_count = 0);
  void set_part(SeriesPart part) { part_ = std::move(part); }

 private:
  void require_frame(std::uint64_t index) const;
  virtual void read_frame(std::uint64_t index, std::byte* destination) = 0;
  /// A source of colour frames overrides this, which repeats the grey.
  virtual void read_colour_frame(std::uint64_t index, std::byte* destination);

  std::filesystem::path path_;
  InputClaim claim_{{path_}};
  ImageFormat format_;
  std::uint64_t frame_count_ = 0;
  Geometry geometry_;
  bool colour_ = false;
  std::string truncation_warning_;
  SeriesPart part_;
};

/// Frames back to back, each a header to skip and then little-endian pixels.
struct RawLayout {
  ImageFormat format;
  std::uint64_t frame_header_bytes = 0;
};

/// From "WxH:u8|u16|f32[:FRAME_HEADER_BYTES]".
RawLayout parse_raw_layout(std::string_view text);

/// Which frames to take from a file with several channels or stage positions. Both count from 0.
struct FrameChoice {
  std::optional<int> channel{};
  std::optional<int> position{};
};

/// The file has several channels or positions, and none was chosen. Ask the user, and open it again.
class AmbiguousSourceError : public Error {
 public:
  enum class Axis : std::uint8_t { channel, position };

  AmbiguousSourceError(const std::filesystem::path& path, Axis axis, std::vector<std::string> names);

  [[nodiscard]] Axis get_axis() const { return axis_; }
  /// One for each choice, in order: the file's own text, which may be empty.
  [[nodiscard]] const std::vector<std::string>& get_names() const { return *names_; }

 private:
  Axis axis_;
  std::shared_ptr<const std::vector<std::string>> names_;  ///< shared, since copying an exception must not throw
};

/// Opens a file in a format of docs/frames.md, a directory of them, or a pattern with * and ? in its last part. Several
/// files are joined in numeric order. A file with another extension is raw and needs `raw_layout`; see
/// parse_raw_layout. Throws AmbiguousSourceError if `choice` leaves a question open.
std::unique_ptr<FrameSource> open_frames(const std::filesystem::path& path, std::string_view raw_layout = {},
                                         const FrameChoice& choice = {});

/// The extensions that open_frames knows without a raw layout, in lower case and with the dot.
std::vector<std::string_view> get_frame_extensions();
/// Whether the name ends in one of them.
bool is_named_as_frames(const std::filesystem::path& path);

/// The mean of the frames that are not missing, row by row.
std::vector<float> compute_mean_frame(FrameSource& frames);

}  // namespace beadtrack
