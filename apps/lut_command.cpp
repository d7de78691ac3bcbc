#include <algorithm>
#include <optional>
#include <utility>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/table_report.h"
#include "apps/terminal.h"
#include "engine/focus_stack.h"
#include "io/lists.h"
#include "io/table_file.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_rows_printed = 20;

class LutCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "STACK", "The focus stack: a file, a directory or a pattern");
    options.add("--beads", beads_path_, "The beads' centres: x_px,y_px").required();
    options.add("--roi", settings_.roi_px, "Side of each bead's region, 16 to 256 px").required().with_check([this] {
      validate_roi(settings_.roi_px);
    });
    output_.declare(options, "The lookup tables: .h5");
    options.add("--nm-per-px", nm_per_px_, "The pixel's size in the sample, which `track` checks; overrides the file's")
        .with_check([this] {
          require_positive(*nm_per_px_);
          settings_.nm_per_px = *nm_per_px_;
        });
    options.add(get_setting("threads"), settings_.threads);

    options.group("Focus, from --z or from --z-step; without either, from the stack's own metadata");
    options.add("--z", z_path_, "The stage's z for each frame, in micrometres");
    options.add("--z-start", z_start_um_, "z of the first plane, in micrometres [0]");
    options.add("--z-step", z_step_um_, "From one plane to the next, in micrometres").with_check([this] {
      require_nonzero(*z_step_um_);
    });
    options.add("--frames-per-plane", frames_per_plane_, "Frames taken at each z [1]").with_check([this] {
      require_positive(*frames_per_plane_);
    });
    options.add("--z-scale", settings_.z_scale, "Multiplies the stage's z; about 0.88 for oil objectives")
        .with_check([this] { require_nonzero(settings_.z_scale); });

    declare_calibration(options, calibration_);
    options.add(get_setting("saturation_level"), settings_.saturation_level);
  }

  void run() override {
    if (!is_named_as_hdf5(output_.path)) {
      throw Error("{}: lookup tables are written as HDF5, so the name must end in .h5", output_.path.string());
    }
    const auto stack = input_.open();
    const std::vector<double> z_um = get_stage_z_um(*stack);
    std::vector<Bead> beads = read_bead_list(beads_path_).beads;
    with_error_context(beads_path_.string(), [&] { require_inside(beads, stack->format()); });
    settings_.calibration = load_calibration(calibration_, stack->format(), input_.raw_layout, input_.choice);
    settings_.calibration_description = describe(calibration_);
    OutputFile file = output_.create();

    const LookupTables tables = build(*stack, z_um, std::move(beads));
    with_error_context(input_.path.string(), [&] { require_usable_table(tables); });
    check_interrupt();
    write_lookup_tables(std::move(file), tables);

    if (!output_.quiet) {
      print_table_checks(tables, max_rows_printed);
      print_field_model(tables);
      if (z_path_.empty() && !z_step_um_) {
        fmt::print("z is the stack's own, from {:g} to {:g} um\n", z_um.front(), z_um.back());
      }
      fmt::print("Wrote {}: tables for {} of {}, from {}\n", output_.path.string(),
                 std::count_if(tables.beads.begin(), tables.beads.end(), std::mem_fn(&BeadTable::is_usable)),
                 format_count(tables.beads.size(), "bead"), format_count(z_um.size(), "frame"));
    }
  }

 private:
  static void require_nonzero(double value) {
    if (value == 0) {
      throw Error("the value must not be zero");
    }
  }

  [[nodiscard]] std::vector<double> get_stage_z_um(const FrameSource& stack) const {
    const std::uint64_t count = input_.range.count_frames_in(stack);
    if (count > max_stack_frames) {
      throw Error("{}: {} frames are more than the {} that a focus stack may have; choose some with --frames",
                  input_.path.string(), count, max_stack_frames);
    }
    if (!z_path_.empty()) {
      if (z_start_um_ || z_step_um_ || frames_per_plane_) {
        throw Error("--z cannot be combined with --z-start, --z-step or --frames-per-plane");
      }
      std::vector<double> list_um = read_z_list(z_path_);
      return with_error_context(z_path_.string(),
                                [&] { return get_listed_z_um(std::move(list_um), stack, input_.range); });
    }
    if (!z_step_um_) {
      if (z_start_um_ || frames_per_plane_) {
        throw Error("--z-start and --frames-per-plane need --z-step");
      }
      std::vector<double> own_um = get_recorded_z_um(stack, input_.range);
      if (own_um.empty()) {
        throw Error("--z or --z-step is required, since {} does not give the focus of each frame",
                    input_.path.string());
      }
      return own_um;
    }
    return with_error_context("--frames-per-plane", [&] {
      return get_stepped_z_um(z_start_um_.value_or(0), *z_step_um_, frames_per_plane_.value_or(1), count);
    });
  }

  LookupTables build(FrameSource& stack, std::span<const double> z_um, std::vector<Bead> beads) const {
    TableBuilder builder(std::move(beads), settings_);
    ProgressLine reading("reading frame", output_.quiet);
    add_stack(builder, stack, input_.range.first, z_um, std::ref(reading));
    ProgressLine fitting("building table", output_.quiet);
    return with_error_context(input_.path.string(), [&] { return builder.finish(std::ref(fitting)); });
  }

  InputOptions input_;
  OutputOptions output_;
  std::filesystem::path beads_path_;
  std::filesystem::path z_path_;
  std::optional<double> z_start_um_;
  std::optional<double> z_step_um_;
  std::optional<int> frames_per_plane_;
  std::optional<double> nm_per_px_;
  CalibrationFiles calibration_;
  BuildSettings settings_;
};

}  // namespace

std::unique_ptr<Command> make_lut_command() { return std::make_unique<LutCommand>(); }

}  // namespace beadtrack
