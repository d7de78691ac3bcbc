#include <algorithm>
#include <set>

#include "io/frames/frame_formats.h"
#include "io/frames/tiff/tiff_metadata.h"

namespace beadtrack {
namespace {

StackMetadata read_stack_metadata(TiffPages& pages) {
  const std::string description = pages.get_chain().get_tag_text(0, TIFFTAG_IMAGEDESCRIPTION);
  std::optional<StackMetadata> stack = read_micro_manager_metadata(pages);
  stack = stack ? std::move(stack) : read_ome_metadata(pages, description);
  stack = stack ? std::move(stack) : read_imagej_metadata(pages, description);
  stack = stack ? std::move(stack) : read_tifffile_metadata(pages, description);
  stack = stack ? std::move(stack) : read_metamorph_metadata(pages);
  return std::move(stack).value_or(StackMetadata{});
}

/// From TIFF's own tags, unless those are a screen's or a printer's dots per inch.
double get_tagged_pixel_um(TiffChain& chain, int resolution_tag) {
  constexpr double largest_um = 20;
  const std::string stated = chain.get_tag_bytes(0, TIFFTAG_RESOLUTIONUNIT);
  const std::uint64_t unit = stated.empty() ? RESUNIT_INCH : chain.decode(stated);
  const double unit_um = unit == RESUNIT_CENTIMETER ? 1e4 : unit == RESUNIT_INCH ? 25400 : 0;
  const double side_um = get_pixel_side(chain, resolution_tag) * unit_um;
  return side_um < largest_um ? side_um : 0;
}

template <class Value>
Value for_position(const std::vector<Value>& values, std::size_t position) {
  return values.empty() ? Value{} : values[std::min(position, values.size() - 1)];
}

class TiffSource final : public FrameSource {
 public:
  TiffSource(const std::filesystem::path& path, const FrameChoice& choice) : FrameSource(path), pages_(path) {
    StackMetadata stack = read_stack_metadata(pages_);
    planes_ = std::move(stack.planes);
    const bool undescribed = planes_.empty() && pages_.get_chain().has_lost_metadata();
    interval_s_ = stack.interval_s;

    SeriesPart part;
    part.position =
        select(AmbiguousSourceError::Axis::position, &StackPlane::position, stack.position_names, choice.position);
    pages_.adopt_format(get_page(0));
    const std::vector<std::string> channel_names = for_position(stack.channel_names, part.position);
    samples_are_frames_ = stack.samples_are_frames;
    part.channel = samples_are_frames_ ? 0 : choose_channel(channel_names, choice.channel);
    part.position_name = get_name_at(stack.position_names, part.position);
    part.channel_name = get_name_at(channel_names, part.channel);
    describe(pages_.format(), samples_are_frames_ ? pages_.get_samples_per_pixel()
                              : planes_.empty()   ? pages_.count()
                                                  : planes_.size());
    set_colour(pages_.is_colour());
    adopt_geometry(for_position(stack.geometries, part.position));
    check_clock();
    if (stack.shared_clock && clocked_) {
      part.start_s = planes_.front().clock_s;
    }

    const bool lacking = get_frame_count() < stack.declared_frames;
    part.continued = stack.continued && (lacking || stack.declared_frames == 0) && !pages_.cut();
    if (part.continued) {
      set_truncation_warning(
          fmt::format("{}: it holds only {} frames of a recording in several files; open the directory for all",
                      path.string(), get_frame_count()));
    } else if (undescribed) {
      note_truncation();
      set_truncation_warning(get_truncation_warning() +
                             ", but has lost its metadata, so any channels or positions are among those");
    } else if (lacking || pages_.cut()) {
      note_truncation(stack.declared_frames);
    }
    set_part(std::move(part));
    pages_.check_format(get_page(get_frame_count() - 1));
  }

  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    if (clocked_) {
      return filter_finite(index < planes_.size() ? planes_[index].clock_s - planes_.front().clock_s : NAN);
    }
    return filter_finite(interval_s_ > 0 ? static_cast<double>(index) * interval_s_ : NAN);
  }

  [[nodiscard]] std::optional<double> get_z_um(std::uint64_t index) const override {
    return filter_finite(index < planes_.size() ? planes_[index].z_um : NAN);
  }

 private:
  static std::optional<double> filter_finite(double value) {
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  static std::string get_name_at(const std::vector<std::string>& names, std::size_t index) {
    return index < names.size() ? names[index] : "";
  }

  /// Keeps the planes of one channel or position, and gives its number.
  int select(AmbiguousSourceError::Axis axis, int StackPlane::* field, std::vector<std::string> names,
             std::optional<int> chosen) {
    std::set<int> held;
    for (const StackPlane& plane : planes_) {
      held.insert(plane.*field);
    }
    if (held.empty()) {
      held.insert(0);
    }
    if (!chosen && held.size() > 1) {
      names.resize(*held.rbegin() + 1);
      throw AmbiguousSourceError(get_path(), axis, std::move(names));
    }
    const int number = chosen.value_or(*held.begin());
    if (!held.contains(number)) {
      throw MissingSourceError(get_path(), axis, number, *held.begin(), *held.rbegin());
    }
    std::erase_if(planes_, [&](const StackPlane& plane) { return plane.*field != number; });
    return number;
  }

  /// Without explicit axes, tifffile saves a movie as one frame of so many channels. ImageJ composes seven at most.
  [[nodiscard]] bool is_mislabelled_movie(const std::vector<std::string>& channel_names) const {
    constexpr std::size_t max_channels = 7;
    int next = 0;
    const auto bare = [&](const StackPlane& plane) { return plane.channel == next++ && std::isnan(plane.clock_s); };
    return planes_.size() > max_channels && std::ranges::all_of(planes_, bare) &&
           std::ranges::all_of(channel_names, &std::string::empty);
  }

  /// Channels may be pages, samples of a page's pixels, or both.
  int choose_channel(const std::vector<std::string>& names, std::optional<int> chosen) {
    constexpr auto axis = AmbiguousSourceError::Axis::channel;
    const int per_page = pages_.get_channels_per_page();
    if (per_page == 1 && !chosen && is_mislabelled_movie(names)) {
      return 0;
    }
    if (per_page == 1) {
      return select(axis, &StackPlane::channel, names, chosen);
    }
    const int count =
        per_page * (planes_.empty() ? 1 : 1 + std::ranges::max(planes_, {}, &StackPlane::channel).channel);
    if (!chosen) {
      throw AmbiguousSourceError(get_path(), axis, std::vector<std::string>(count));
    }
    if (*chosen < 0 || *chosen >= count) {
      throw MissingSourceError(get_path(), axis, *chosen, 0, count - 1);
    }
    pages_.choose_channel(*chosen % per_page);
    select(axis, &StackPlane::channel, {}, *chosen / per_page);
    return *chosen;
  }

  void adopt_geometry(Geometry geometry) {
    if (!(geometry.pixel_x_um > 0)) {
      geometry.pixel_x_um = get_tagged_pixel_um(pages_.get_chain(), TIFFTAG_XRESOLUTION);
      geometry.pixel_y_um = get_tagged_pixel_um(pages_.get_chain(), TIFFTAG_YRESOLUTION);
    }
    if (std::isnormal(geometry.z_step_um) && !planes_.empty()) {
      settle_z(geometry.z_step_um);
    }
    geometry.z_step_um = std::abs(geometry.z_step_um);
    set_geometry(geometry);
  }

  /// The planes' own z is the better, unless it belies the stack's step: then it is a stage that did not do the
  /// sweep, or is in another unit.
  void settle_z(double step_um) {
    const auto [low, high] = std::ranges::minmax(planes_, {}, &StackPlane::slice);
    const double stepped_um = std::abs(step_um) * (high.slice - low.slice);
    const double measured_um = std::abs(high.z_um - low.z_um);
    const bool complete = std::ranges::none_of(planes_, [](const StackPlane& plane) { return std::isnan(plane.z_um); });
    if (!complete || (stepped_um > 0 && !(measured_um > stepped_um / 2 && measured_um < 2 * stepped_um))) {
      for (StackPlane& plane : planes_) {
        plane.z_um = plane.slice * step_um;
      }
    }
  }

  /// A clock that stands still was never set.
  void check_clock() {
    clocked_ = !planes_.empty() && std::isfinite(planes_.front().clock_s) &&
               (planes_.size() == 1 || std::ranges::any_of(planes_, [this](const StackPlane& plane) {
                  return plane.clock_s > planes_.front().clock_s;
                }));
  }

  [[nodiscard]] std::uint64_t get_page(std::uint64_t index) const {
    return samples_are_frames_ ? 0 : planes_.empty() ? index : planes_[index].page;
  }

  void read_frame(std::uint64_t index, std::byte* destination) override {
    if (samples_are_frames_) {
      pages_.choose_channel(static_cast<int>(index));
    }
    pages_.read(get_page(index), destination, Colours::grey);
  }

  void read_colour_frame(std::uint64_t index, std::byte* destination) override {
    pages_.read(get_page(index), destination, Colours::rgb);
  }

  TiffPages pages_;
  std::vector<StackPlane> planes_;  ///< empty if the pages are the frames
  double interval_s_ = 0;
  bool clocked_ = false;
  bool samples_are_frames_ = false;
};

}  // namespace

std::unique_ptr<FrameSource> open_tiff(const std::filesystem::path& path, const FrameChoice& choice) {
  return std::make_unique<TiffSource>(path, choice);
}

}  // namespace beadtrack
