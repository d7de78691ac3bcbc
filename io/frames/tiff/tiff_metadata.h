#pragma once

// What the pages of a TIFF file are, in the conventions of the programs that write them.

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/frames/tiff/tiff_pages.h"
#include "io/geometry.h"

namespace beadtrack {

/// Channels and positions are numbered below this.
inline constexpr int max_choices = 100'000;
inline constexpr std::uint64_t max_listed_planes = 1U << 23U;

struct StackPlane {
  std::uint64_t page = 0;
  int channel = 0;
  int position = 0;
  int slice = 0;
  double clock_s = NAN;
  double z_um = NAN;
};

struct StackMetadata {
  /// In the order of the recording. Empty if the pages are the frames, and nothing is known of each.
  std::vector<StackPlane> planes;
  std::vector<std::string> position_names;  ///< any list of names may be short
  // These two go by position, and the last serves those beyond it.
  std::vector<std::vector<std::string>> channel_names;
  std::vector<Geometry> geometries;  ///< z_step_um may be negative
  double interval_s = 0;             ///< from frame to frame, for planes without a clock
  bool shared_clock = false;         ///< with the other files of the recording
  /// Of one channel and position; zero if unknown.
  std::uint64_t declared_frames = 0;
  bool samples_are_frames = false;  ///< whether the samples of the only page are the frames
  bool continued = false;           ///< whether the recording goes on in other files
};

// Each gives nothing unless the file follows its convention. `description` is the first page's.
std::optional<StackMetadata> read_micro_manager_metadata(TiffPages& pages);
std::optional<StackMetadata> read_ome_metadata(TiffPages& pages, const std::string& description);
std::optional<StackMetadata> read_imagej_metadata(TiffPages& pages, std::string_view description);
std::optional<StackMetadata> read_tifffile_metadata(TiffPages& pages, const std::string& description);
std::optional<StackMetadata> read_metamorph_metadata(TiffPages& pages);

/// The texts of one kind, such as "info" or "labl", in ImageJ's private tags. Letters beyond ASCII become '?'.
std::vector<std::string> make_imagej_texts(TiffChain& chain, std::string_view kind);

/// A plane for each whole page, in order. Throws if they are more than max_listed_planes.
std::vector<StackPlane> list_planes(TiffPages& pages);

/// From the resolution tags, in the unit that ResolutionUnit or the description names; zero if absent.
double get_pixel_side(TiffChain& chain, int resolution_tag);

/// In micrometres and in seconds; NaN for a unit that is not known.
double get_length_unit_um(std::string_view unit);
double get_time_unit_s(std::string_view unit);

/// NaN unless the whole text is a finite number.
double parse_number_or_nan(std::string_view text);

}  // namespace beadtrack
