#include <algorithm>

#include "apps/command.h"
#include "apps/compute_options.h"
#include "io/frame_writer.h"
#include "stages/align/pixel_repair.h"

namespace beadtrack {
namespace {

void read_image(FrameSource& source, std::uint64_t index, const StillImageFormat& format, std::byte* pixels) {
  if (format.channels == 3) {
    source.read_rgb(index, pixels);
  } else {
    source.read(index, pixels);
  }
}

class RepairCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "FRAMES", "A file, a directory or a pattern, grey or in colour");
    output_.declare(options, "The repaired frames");
    options.add("--flags", flags_path_, "Also write frames that are 255 at the contaminated pixels");
    options.add("--original", original_path_, "Clean frames, against which to print the mean squared error");

    options.group("What is contaminated");
    options.add("--radius", settings_.radius_px, "Windows are 2 * radius + 1 px wide; a border this wide is left")
        .with_check([this] { validate(RepairSettings{settings_.radius_px, 0}); });
    options.add("--threshold", settings_.threshold,
                "A pixel needs two others within this squared distance; by default it comes from the noise");
    compute_.declare(options);
  }

  void run() override {
    with_error_context("--radius", [this] { validate(settings_); });
    const auto source = input_.open();
    const auto original = original_path_.empty() ? nullptr : open_original(*source);
    const StillImageFormat format{source->format(), source->is_colour() ? 3 : 1};
    const ImageFormat flag_format{format.plane.width, format.plane.height, PixelType::u8};
    const std::uint64_t count = input_.range.count_frames_in(*source);

    const auto create = [&](const std::filesystem::path& path) {
      return OutputOptions{path, output_.overwrite}.create();
    };
    const Geometry& geometry = source->get_geometry();
    const auto colour =
        source->is_colour() ? make_rgb_writer(create(output_.path), format.plane, count, geometry) : nullptr;
    const auto grey = colour ? nullptr : make_frame_writer(create(output_.path), format.plane, count, geometry);
    if (!flags_path_.empty() && weakly_canonical(absolute(flags_path_)) == weakly_canonical(absolute(output_.path))) {
      throw Error("{}: --flags and --output need names of their own", flags_path_.string());
    }
    const auto marks =
        flags_path_.empty() ? nullptr : make_frame_writer(create(flags_path_), flag_format, count, geometry);

    // Carrying a frame to a GPU and back takes longer than repairing it where it is.
    ComputeSettings where = compute_.settings;
    where.needs_fft = false;
    where.backend = where.backend == BackendKind::automatic && where.device == 0 ? BackendKind::cpu : where.backend;
    Compute compute(where);

    std::vector<std::byte> pixels(format.get_byte_count());
    std::vector<std::byte> clean(original ? format.get_byte_count() : 0);
    std::vector<std::uint8_t> flags(flag_format.bytes());
    const auto error = [&] {
      return original ? mean_squared_error(compute, format, clean.data(), pixels.data(), settings_.radius_px) / count
                      : 0;
    };
    ProgressLine progress("repairing frame", output_.quiet);
    for (std::uint64_t i = 0; i < count; ++i) {
      read_image(*source, input_.range.first + i, format, pixels.data());
      if (original) {
        read_image(*original, input_.range.first + i, format, clean.data());
      }
      error_before_ += error();
      const RepairReport frame = repair_pixels(compute, format, pixels.data(), settings_, flags.data());
      error_after_ += error();
      total_ = {total_.flagged + frame.flagged, total_.repaired + frame.repaired,
                total_.threshold + frame.threshold / count};
      colour ? colour->write_rgb(pixels) : grey->write({format.plane, pixels.data()});
      if (marks) {
        std::ranges::replace(flags, 1, 255);
        marks->write({flag_format, flags.data()});
      }
      progress(i + 1, count);
    }
    if (marks) {
      marks->close();
    }
    colour ? colour->close() : grey->close();
    report(count);
  }

 private:
  [[nodiscard]] std::unique_ptr<FrameSource> open_original(const FrameSource& frames) const {
    auto source =
        open_frames(original_path_, is_named_as_frames(original_path_) ? "" : input_.raw_layout, input_.choice);
    if (source->format() != frames.format() || source->is_colour() != frames.is_colour() ||
        source->get_frame_count() != frames.get_frame_count()) {
      throw Error("{} differs from {} in size, pixel type or number of frames", original_path_.string(),
                  input_.path.string());
    }
    return source;
  }

  void report(std::uint64_t count) const {
    if (!output_.quiet) {
      const std::uint64_t left = total_.flagged - total_.repaired;
      fmt::print("Wrote {}: repaired {} in {}, at a {}threshold of {:.4g}{}\n", output_.path.string(),
                 format_count(total_.repaired, "pixel"), format_count(count, "frame"),
                 count > 1 && !settings_.threshold ? "mean " : "", total_.threshold,
                 left > 0 ? fmt::format("; left {} without a clean neighbour", left) : "");
    }
    if (!original_path_.empty()) {
      fmt::print("Mean squared error: {:.10g} before, {:.10g} after\n", error_before_, error_after_);
    }
  }

  InputOptions input_;
  OutputOptions output_;
  ComputeOptions compute_;
  RepairSettings settings_;
  std::filesystem::path flags_path_;
  std::filesystem::path original_path_;
  RepairReport total_;
  double error_before_ = 0;
  double error_after_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_repair_command() { return std::make_unique<RepairCommand>(); }

}  // namespace beadtrack
