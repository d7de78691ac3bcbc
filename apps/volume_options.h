#pragma once

// What the commands on volumes share.

#include <cmath>

#include "apps/compute_options.h"
#include "core/thread_pool.h"
#include "io/format_table.h"
#include "io/frame_writer.h"
#include "io/paths.h"
#include "stages/volume_file.h"

namespace beadtrack {

/// A file of slices, opened but not yet read.
class VolumeInput {
 public:
  /// The file at `path`, with the layout and the choices in `options`.
  VolumeInput(const InputOptions& options, const std::filesystem::path& path)
      : source_(open_frames(path, is_named_as_frames(path) && path != options.path ? "" : options.raw_layout,
                            options.choice)),
        first_(options.range.first),
        count_(with_error_context("--frames", [&] { return options.range.count_frames_in(*source_); })) {
    if (!source_->get_truncation_warning().empty() && !options.range.end) {
      throw Error("{}; to use its whole frames, give --frames :{}", source_->get_truncation_warning(),
                  source_->get_frame_count());
    }
  }

  [[nodiscard]] std::string get_display_name() const { return source_->get_path().string(); }
  [[nodiscard]] Grid size() const { return get_size_of_frames(*source_, count_); }
  [[nodiscard]] Geometry get_geometry() const {
    Geometry geometry = source_->get_geometry();
    geometry.placement.start[2] += static_cast<std::int32_t>(first_);
    return geometry;
  }

  template <class Real>
  [[nodiscard]] Volume<Real> read() const {
    if constexpr (!std::is_same_v<Real, float>) {
      with_error_context(get_display_name(),
                         [&] { require_memory(size(), sizeof(float) + sizeof(Real), "reading it"); });
    }
    return run_in_precision<Real>(read_volume(*source_, first_, count_));
  }

  /// Throws unless the sizes agree, and compares the voxels.
  void require_like(const VolumeInput& other) const {
    if (size() != other.size()) {
      throw Error("{}: its size is {}, but that of {} is {}", get_display_name(), to_string(size()),
                  other.get_display_name(), to_string(other.size()));
    }
    compare_voxels(other);
  }

  /// Tells the user if both files give a voxel size, and the two differ.
  void compare_voxels(const VolumeInput& other) const {
    for (const auto side : {&Geometry::pixel_x_um, &Geometry::pixel_y_um, &Geometry::z_step_um}) {
      const double own_um = get_geometry().*side;
      const double other_um = other.get_geometry().*side;
      if (own_um > 0 && other_um > 0 && std::abs(own_um / other_um - 1) > 0.01) {
        print_message(fmt::format("{}: a side of its voxels is {:g} um, but {:g} um in {}; nothing is resampled",
                                  get_display_name(), own_um, other_um, other.get_display_name()));
        return;
      }
    }
  }

 private:
  std::unique_ptr<FrameSource> source_;
  std::uint64_t first_;
  std::uint64_t count_;
};

/// Calls `job`, and puts the names of its files, of which some may be empty, before an Error about their contents.
template <class Job>
auto with_file_context(const std::vector<std::filesystem::path>& paths, const Job& job) {
  try {
    return job();
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const Error& error) {
    check_interrupt();
    std::string names;
    for (const std::filesystem::path& path : paths) {
      names += (names.empty() || path.empty() ? "" : ", ") + path.string();
    }
    throw Error("{}: {}", names, error.what());
  }
}

/// Whether the extension is that of a format that holds volumes of floats.
inline bool is_named_as_volume(const std::filesystem::path& path) {
  const FileFormat format = format_named(path).format;
  return format == FileFormat::tiff || format == FileFormat::mrc || format == FileFormat::spider ||
         get_extension(path) == ".raw";
}

/// Opens the output, with `suffix` added to its name. If the name gives no format, it gets the first input's, or TIFF.
inline std::unique_ptr<FrameWriter> create_volume(OutputOptions output, const std::string& suffix,
                                                  const std::vector<std::filesystem::path>& inputs,
                                                  const VolumeInput& like, std::vector<std::string>& names) {
  std::filesystem::path extension = is_named_as_volume(inputs.front()) ? inputs.front().extension() : ".tif";
  if (is_named_as_volume(output.path)) {
    extension = output.path.extension();
    output.path.replace_extension();
  } else if (is_named_as_frames(output.path)) {
    throw Error("{}: volumes are written as TIFF, MRC, SPIDER or raw", output.path.string());
  }
  output.path += suffix;
  output.path += extension;
  names.push_back(output.path.string());
  return make_volume_writer(output.create(), like.size(), like.get_geometry());
}

/// Adds --precision to where it runs.
struct VolumeComputeOptions : ComputeOptions {
  enum class Precision : std::uint8_t { single, twice };
  static constexpr std::array<std::string_view, 2> precision_names{"float", "double"};
  Precision precision = Precision::single;

  void declare_with_precision(Options& options) {
    declare(options);
    options.add_choice("--precision", precision, precision_names, "Of the arithmetic; files hold floats");
  }

  /// Returns `job(Compute&, ProgressCallback)`, which makes about `passes` pairs of transforms of that size.
  template <class Job>
  auto run_with_progress(const Grid& size, double passes, const std::string& what, bool quiet, const Job& job) const {
    // A core takes about 20 ns a voxel for each, and a GPU about a second to start.
    const bool quick = 20e-9 * passes * size.count() < get_thread_count(settings.threads);
    ProgressLine progress(what + ", step", quiet);
    const ProgressCallback update = std::ref(progress);
    return run([&](Compute& compute) { return job(compute, update); }, quick);
  }
};

}  // namespace beadtrack
