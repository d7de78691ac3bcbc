#pragma once

// What the readers of traces share; open_traces chooses among ours.

#include <cmath>

#include "io/trace_source.h"

namespace beadtrack {

/// See TraceUnits::nominal_pixels.
inline constexpr PixelSize nominal_pixel{1000, 1000};

/// For a file that has only positions.
inline Status get_status_of_position(const Result& result) {
  return std::isfinite(result.x_px) && std::isfinite(result.y_px) ? Status::ok : Status::lost;
}

/// Multiplies x, y and z, and their sigmas.
inline void scale_position(Result& result, const std::array<double, 3>& factors) {
  result.x_px *= factors[0];
  result.y_px *= factors[1];
  result.z_um *= factors[2];
  result.sigma_x_px *= static_cast<float>(factors[0]);
  result.sigma_y_px *= static_cast<float>(factors[1]);
  result.sigma_z_um *= static_cast<float>(factors[2]);
}

/// Checks what `read` is asked for, and what a reader gives.
class TraceFile : public TraceSource {
 public:
  [[nodiscard]] const TraceContents& get_contents() const final { return contents_; }
  std::vector<FrameRecord> read(std::uint64_t first, std::size_t count, std::span<const int> columns) final;

  /// For whoever opens the file, to add what other files say.
  TraceContents& get_contents() { return contents_; }

 protected:
  explicit TraceFile(std::filesystem::path path);
  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

 private:
  /// `frames` are at least one, all within the file, and come with a result for each of `columns`, which are valid.
  /// The results' frame, time and bead are set afterwards; they start as `not_tracked`, and the frames as `tracked`.
  virtual void fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) = 0;

  std::filesystem::path path_;
  TraceContents contents_;
};

std::unique_ptr<TraceFile> open_hdf5_traces(const std::filesystem::path& path);

/// Whether a text file has a header that names a frame, a bead, x and y.
bool has_trace_header(const std::filesystem::path& path);
/// A row for each frame and bead, in any order. The header decides the contents' `units`.
std::unique_ptr<TraceFile> open_csv_traces(const std::filesystem::path& path);

}  // namespace beadtrack
