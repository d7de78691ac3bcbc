// OME-XML: an Image for each position, whose TiffData put its planes on pages, and whose Planes give times and z.

#include <algorithm>
#include <array>
#include <map>
#include <pugixml.hpp>
#include <set>

#include "core/error.h"
#include "io/format_table.h"
#include "io/frames/tiff/tiff_metadata.h"

namespace beadtrack {
namespace {

/// Whatever their namespace prefix.
std::vector<pugi::xml_node> get_ome_children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent.children()) {
    if (const std::string_view full = child.name(); full.substr(full.find(':') + 1) == name) {
      found.push_back(child);
    }
  }
  return found;
}

pugi::xml_node get_ome_child(pugi::xml_node parent, std::string_view name) {
  const std::vector<pugi::xml_node> found = get_ome_children(parent, name);
  return found.empty() ? pugi::xml_node() : found.front();
}

double get_ome_length_um(pugi::xml_node node, const std::string& name) {
  return parse_number_or_nan(node.attribute(name.c_str()).value()) *
         get_length_unit_um(node.attribute((name + "Unit").c_str()).as_string("um"));
}

double get_ome_time_s(pugi::xml_node node, const std::string& name) {
  return parse_number_or_nan(node.attribute(name.c_str()).value()) *
         get_time_unit_s(node.attribute((name + "Unit").c_str()).as_string("s"));
}

/// Numbers an Image's planes in its DimensionOrder.
class OmeRaster {
 public:
  enum Axis : std::uint8_t { z, c, t };

  OmeRaster(pugi::xml_node pixels, int samples_per_pixel) {
    const auto size = [&](const char* name, int maximum) {
      return std::clamp(pixels.attribute(name).as_int(), 1, maximum);
    };
    sizes_ = {size("SizeZ", max_choices), std::max(size("SizeC", max_choices) / samples_per_pixel, 1),
              size("SizeT", 1 << 28)};
    const std::string_view order = pixels.attribute("DimensionOrder").as_string("XYZCT");
    std::array axes{z, c, t};
    std::ranges::stable_sort(axes, {}, [&](Axis axis) { return order.find(std::string_view("ZCT")[axis]); });
    for (const Axis axis : axes) {
      strides_[axis] = count_;
      count_ *= sizes_[axis];
    }
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] int size(Axis axis) const { return sizes_[axis]; }
  [[nodiscard]] int get_along(Axis axis, std::uint64_t plane) const {
    return static_cast<int>(plane / strides_[axis] % sizes_[axis]);
  }

  /// From attributes such as FirstZ or TheZ; count() if they lie outside.
  [[nodiscard]] std::uint64_t get_plane_at(pugi::xml_node node, const std::string& prefix) const {
    std::uint64_t plane = 0;
    for (const Axis axis : {z, c, t}) {
      const int index = node.attribute((prefix + std::string_view("ZCT")[axis]).c_str()).as_int();
      if (index < 0 || index >= sizes_[axis]) {
        return count_;
      }
      plane += index * strides_[axis];
    }
    return plane;
  }

 private:
  std::array<int, 3> sizes_{};
  std::array<std::uint64_t, 3> strides_{};
  std::uint64_t count_ = 1;
};

class OmeReader {
 public:
  OmeReader(TiffPages& pages, pugi::xml_node root, std::string uuid)
      : pages_(&pages), uuid_(std::move(uuid)), images_(get_ome_children(root, "Image")) {
    images_.resize(std::min<std::size_t>(images_.size(), max_choices));
    std::set<std::string_view> files;
    for (const pugi::xml_node image : images_) {
      for (const pugi::xml_node data : get_ome_children(get_ome_child(image, "Pixels"), "TiffData")) {
        files.insert(get_ome_child(data, "UUID").attribute("FileName").value());
      }
    }
    one_file_ = files.size() <= 1;
  }

  std::optional<StackMetadata> read() {
    std::uint64_t declared_pages = 0;
    for (const pugi::xml_node image : images_) {
      declared_pages += std::min<std::uint64_t>(get_raster(image).count(), UINT32_MAX);
    }
    if (one_file_ && pages_->cut()) {
      pages_->expect(declared_pages);
    }
    unclaimed_ = list_planes(*pages_).size();
    for (const pugi::xml_node image : images_) {
      add_image(image);
    }
    stack_.shared_clock = true;
    return stack_.planes.empty() ? std::nullopt : std::optional(std::move(stack_));
  }

 private:
  [[nodiscard]] OmeRaster get_raster(pugi::xml_node image) const {
    const pugi::xml_node pixels = get_ome_child(image, "Pixels");
    const int usual = pages_->is_colour() ? pages_->get_samples_per_pixel() : pages_->get_channels_per_page();
    return {pixels, std::max(get_ome_child(pixels, "Channel").attribute("SamplesPerPixel").as_int(usual), 1)};
  }

  [[nodiscard]] bool is_in_this_file(pugi::xml_node data) const {
    const pugi::xml_node file = get_ome_child(data, "UUID");
    return one_file_ || file.empty() || (!uuid_.empty() && uuid_ == file.child_value()) ||
           pages_->get_file().get_path().filename() == file.attribute("FileName").value();
  }

  /// The page of each plane that this file holds.
  std::map<std::uint64_t, std::uint64_t> position_planes(pugi::xml_node pixels, const OmeRaster& raster,
                                                         bool& continued) {
    std::vector<pugi::xml_node> runs = get_ome_children(pixels, "TiffData");
    if (runs.empty() && images_.size() == 1) {
      runs.emplace_back();
    }
    std::map<std::uint64_t, std::uint64_t> page_of;
    for (const pugi::xml_node run : runs) {
      if (!is_in_this_file(run)) {
        continued = true;
        continue;
      }
      std::uint64_t plane = raster.get_plane_at(run, "First");
      std::uint64_t page = run.attribute("IFD").as_ullong();
      const std::uint64_t usual = run.attribute("IFD").empty() ? raster.count() : 1;
      std::uint64_t left = run.attribute("PlaneCount").as_ullong(run.attribute("NumPlanes").as_ullong(usual));
      for (; left > 0 && unclaimed_ > 0 && plane < raster.count() && page < pages_->count(); --left, --unclaimed_) {
        page_of[plane++] = page++;
      }
    }
    return page_of;
  }

  void add_image(pugi::xml_node image) {
    const pugi::xml_node pixels = get_ome_child(image, "Pixels");
    const OmeRaster raster = get_raster(image);
    const int position = static_cast<int>(stack_.position_names.size());
    const bool sliced = raster.size(OmeRaster::z) > 1;
    stack_.position_names.emplace_back(image.attribute("Name").value());
    stack_.geometries.push_back({get_ome_length_um(pixels, "PhysicalSizeX"), get_ome_length_um(pixels, "PhysicalSizeY"),
                                 sliced ? get_ome_length_um(pixels, "PhysicalSizeZ") : 0,
                                 sliced && raster.size(OmeRaster::t) == 1});
    std::vector<std::string>& channel_names = stack_.channel_names.emplace_back();
    for (const pugi::xml_node channel : get_ome_children(pixels, "Channel")) {
      channel_names.emplace_back(channel.attribute("Name").value());
    }
    bool continued = false;
    const std::map<std::uint64_t, std::uint64_t> page_of = position_planes(pixels, raster, continued);
    if (page_of.empty()) {
      return;
    }
    // Images may differ in length, and only the shortest is sure to be promised.
    const std::uint64_t frames = raster.count() / raster.size(OmeRaster::c);
    stack_.declared_frames = stack_.planes.empty() ? frames : std::min(stack_.declared_frames, frames);
    stack_.continued = stack_.continued || continued;

    std::map<std::uint64_t, pugi::xml_node> notes;
    for (const pugi::xml_node note : get_ome_children(pixels, "Plane")) {
      notes[raster.get_plane_at(note, "The")] = note;
    }
    const double increment_s = sliced ? NAN : get_ome_time_s(pixels, "TimeIncrement");
    const bool stamped = std::ranges::any_of(
        notes, [](const auto& note) { return std::isnormal(get_ome_time_s(note.second, "DeltaT")); });
    for (const auto& [plane, page] : page_of) {
      const auto found = notes.find(plane);
      const pugi::xml_node note = found != notes.end() ? found->second : pugi::xml_node();
      stack_.planes.push_back(
          {.page = page,
           .channel = raster.get_along(OmeRaster::c, plane),
           .position = position,
           .slice = raster.get_along(OmeRaster::z, plane),
           .clock_s = stamped ? get_ome_time_s(note, "DeltaT") : raster.get_along(OmeRaster::t, plane) * increment_s,
           .z_um = get_ome_length_um(note, "PositionZ")});
    }
  }

  TiffPages* pages_;
  std::string uuid_;
  std::vector<pugi::xml_node> images_;
  bool one_file_ = true;
  std::uint64_t unclaimed_ = 0;  ///< pages; it bounds the work, however many runs claim them
  StackMetadata stack_;
};

/// The XML that a file marked BinaryOnly leaves to another in its directory. Empty if that is gone.
std::string make_companion_xml(const std::filesystem::path& tiff, const std::filesystem::path& name) {
  constexpr std::uint64_t max_bytes = 1U << 28U;
  const std::filesystem::path path = tiff.parent_path() / name.filename();
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    return {};
  }
  InputFile file(path);
  return format_named(path).format == FileFormat::tiff ? TiffChain(file).get_tag_text(0, TIFFTAG_IMAGEDESCRIPTION)
                                                       : file.read_all(max_bytes);
}

}  // namespace

std::optional<StackMetadata> read_ome_metadata(TiffPages& pages, const std::string& description) {
  if (description.find("<OME") == std::string::npos && description.find(":OME") == std::string::npos) {
    return std::nullopt;
  }
  pugi::xml_document document;
  const auto load = [&](const std::string& xml) {
    if (const pugi::xml_parse_result result = document.load_string(xml.c_str()); !result) {
      // Without it, channels could not be distinguished.
      throw Error("{}: its OME-XML is damaged: {}", pages.get_file().get_path().string(), result.description());
    }
    return get_ome_child(document, "OME");
  };
  pugi::xml_node root = load(description);
  std::string uuid = root.attribute("UUID").value();
  if (const pugi::xml_node elsewhere = get_ome_child(root, "BinaryOnly")) {
    const std::string xml =
        make_companion_xml(pages.get_file().get_path(), elsewhere.attribute("MetadataFile").value());
    if (xml.empty()) {
      return std::nullopt;
    }
    root = load(xml);
  }
  return OmeReader(pages, root, std::move(uuid)).read();
}

}  // namespace beadtrack
