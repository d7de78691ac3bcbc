#include <algorithm>
#include <optional>
#include <utility>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "core/require_range.h"
#include "engine/finder_files.h"
#include "io/paths.h"

namespace beadtrack {
namespace {

std::size_t get_count_of(std::span<const FoundObject> objects, ObjectClass classification) {
  return std::ranges::count(objects, classification, &FoundObject::classification);
}

/// Such as "; left out: 2 at the edge, 5 crowded".
std::string describe_rejects(std::span<const FoundObject> objects) {
  std::string text;
  for (std::size_t classification = 1; classification < classification_names.size(); ++classification) {
    if (const std::size_t count = get_count_of(objects, static_cast<ObjectClass>(classification)); count > 0) {
      text += fmt::format("{} {} {}", text.empty() ? "; left out:" : ",", count, classification_names[classification]);
    }
  }
  return text;
}

class FindCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "FRAMES",
                   "A file, a directory or a pattern; the first frame, or that of --frames, is searched");
    options
        .add("--roi", roi_px_, "Side of each bead's region, 16 to 256 px; proposed from the beads' size if not given")
        .with_check([this] { validate_roi(*roi_px_); });
    output_.declare(options, "The usable beads, the best first: .csv");
    options.add("--picture", image_path_, "Also draw what was chosen and what was left out: .png").with_check([this] {
      if (get_extension(image_path_) != ".png") {
        throw Error("the name must end in .png");
      }
    });
    options.add(get_setting("threads"), settings_.threads);

    options.group("Which beads");
    options.add_parsed("--example", "X,Y", "Only beads that look like the one at this pixel",
                       [this](const std::string& text) {
                         const std::vector<std::string_view> parts = split(text, ',');
                         if (parts.size() != 2) {
                           throw Error("'{}' is not of the form X,Y", text);
                         }
                         settings_.example = PointPx{parse_real(parts[0]), parse_real(parts[1])};
                       });
    options.add("--min-strength", settings_.min_strength, "As a share of the typical bead's; weaker objects are debris")
        .with_check([this] { require_range("the share", settings_.min_strength, 0, 1); });
    options.add("--min-roundness", settings_.min_roundness, "The share of a bead's image that circles must explain")
        .with_check([this] { require_range("the share", settings_.min_roundness, 0, 1); });
    options.add("--focus-stack", settings_.is_focus_stack,
                "The frames sweep the focus, so whatever does not change is dust");

    declare_calibration(options, calibration_);
  }

  void run() override {
    const auto source = input_.open();
    const auto calibration = load_calibration(calibration_, source->format(), input_.raw_layout, input_.choice);
    const FinderFrames frames = read_finder_frames(*source, input_.range, calibration.get());
    const Image& frame = frames.searched;
    settings_.is_focus_stack |= frames.is_focus_stack;
    OutputFile list = output_.create();
    std::optional<OutputFile> image;
    if (!image_path_.empty()) {
      if (weakly_canonical(absolute(image_path_)) == weakly_canonical(absolute(output_.path))) {
        throw Error("--picture and --output name the same file");
      }
      image.emplace(OutputOptions{image_path_, output_.overwrite}.create());
    }

    const std::vector<FoundObject> objects = with_error_context(input_.path.string(), [&] {
      settings_.roi_px = roi_px_ ? *roi_px_ : propose_roi_px(frame.view(), settings_);
      return find_beads(frame.view(), settings_, frames.others);
    });
    check_interrupt();
    if (image) {
      write_finder_image(std::move(*image), frame.view(), objects, settings_.roi_px);
    }
    write_found_beads(std::move(list), objects);
    if (!output_.quiet) {
      fmt::print("Wrote {}: {}{}\n", output_.path.string(),
                 format_count(get_count_of(objects, ObjectClass::chosen), "bead"), describe_rejects(objects));
      if (get_count_of(objects, ObjectClass::chosen) == 0) {
        fmt::print("There is no usable bead: {}\n", explain_no_beads(objects, settings_));
      } else if (!roi_px_) {
        fmt::print("These beads suit --roi {}\n", settings_.roi_px);
      }
    }
  }

 private:
  InputOptions input_;
  OutputOptions output_;
  std::filesystem::path image_path_;
  std::optional<int> roi_px_;
  CalibrationFiles calibration_;
  FinderSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_find_command() { return std::make_unique<FindCommand>(); }

}  // namespace beadtrack
