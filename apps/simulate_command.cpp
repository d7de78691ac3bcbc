#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"
#include "core/require_range.h"
#include "devices/experiment_files.h"

namespace beadtrack {
namespace {

class SimulateCommand : public Command {
 public:
  void declare(Options& options) override {
    output_.declare(options, "The directory for stack.tif, stack_z.csv, beads.csv, movie.tif and truth.csv");
    options.add("--raw", files_.raw, "Write the frames as .raw, without headers");
    options.add("--seed", settings_.simulator.seed, "The same seed gives the same files");
    options.add(get_setting("threads"), settings_.simulator.threads);

    options.group("Field");
    options.add("--beads", settings_.beads, "How many, in a grid");
    options.add("--roi", settings_.roi_px, "Side of the regions that the spacing and the bounds are for");
    options.add("--spacing", settings_.spacing_px, "From bead to bead, in pixels; 0 keeps their rings apart");
    options.add("--width", settings_.simulator.width, "Of the frame; 0 makes room for the beads and their drift");
    options.add("--height", settings_.simulator.height, "Likewise");

    options.group("Focus stack");
    options.add("--z-start", settings_.z_first_um, "The first plane, in micrometres from focus");
    options.add("--z-end", settings_.z_last_um, "The last plane");
    options.add("--planes", settings_.planes, "How many");
    options.add("--frames-per-plane", settings_.frames_per_plane, "Frames taken at each z");

    options.group("Movie");
    options.add("--frames", settings_.frames, "How many");
    options.add("--jitter", settings_.jitter_px, "Standard deviation of x and y, in pixels");
    options.add("--drift-x", settings_.drift_x_px, "Drift or flow, in pixels per frame");
    options.add("--drift-y", settings_.drift_y_px, "Likewise");
    declare_instrument(options);
    declare_imperfections(options);
  }

  void run() override {
    settings_.simulator.sensor.noise = !no_noise_;
    SimulatedExperiment experiment(settings_);
    files_.directory = output_.path;
    files_.if_exists = output_.overwrite ? IfExists::overwrite : IfExists::refuse;
    {
      ProgressLine progress("rendering frame", output_.quiet);
      write_experiment(experiment, files_, std::ref(progress));
    }
    if (!output_.quiet) {
      const ImageFormat format = experiment.get_simulator().format();
      fmt::print("Wrote {}: {} in {} x {} {} pixels, a stack of {} and a movie of {}\n", output_.path.string(),
                 format_count(settings_.beads, "bead"), format.width, format.height, get_name(format.type),
                 format_count(experiment.get_stack_frames(), "frame"), format_count(settings_.frames, "frame"));
      if (files_.raw) {
        constexpr std::array<std::string_view, 3> raw_types{"u8", "u16", "f32"};
        fmt::print("Read the frames with --raw {}x{}:{}\n", format.width, format.height,
                   raw_types[static_cast<std::size_t>(format.type)]);
      }
    }
  }

 private:
  void declare_instrument(Options& options) {
    Optics& optics = settings_.simulator.optics;
    options.group("Optics");
    options.add("--bead-radius", optics.bead_radius_um, "In micrometres");
    options.add("--pixel-size", optics.pixel_um, "In the sample, in micrometres");
    options.add("--wavelength", optics.wavelength_um, "In micrometres");
    options.add("--bandwidth", optics.bandwidth_um, "Of the lamp, in micrometres");
    options.add("--na", optics.numerical_aperture, "The objective's numerical aperture");

    Sensor& sensor = settings_.simulator.sensor;
    options.group("Camera");
    options.add("--bits", sensor.bits, "8 to 16, or 32 for floats");
    options.add("--level", settings_.simulator.light.level, "The background, as a share of full scale");
    options.add("--full-well", sensor.full_well_e, "Electrons at full scale");
    options.add("--read-noise", sensor.read_noise_e, "In electrons");
    options.add("--no-noise", no_noise_, "Leave out shot and read noise");
  }

  void declare_imperfections(Options& options) {
    SimulatorSettings& simulator = settings_.simulator;
    options.group("Imperfections, each a share such as 0.02");
    options.add("--ellipticity", settings_.ellipticity, "How much longer the rings are in one direction");
    options.add("--lopsidedness", settings_.lopsidedness, "How much stronger they are on one side");
    options.add("--gradient-x", simulator.light.gradient_x, "The light's change from left to right");
    options.add("--gradient-y", simulator.light.gradient_y, "From top to bottom");
    options.add("--vignetting", simulator.light.vignetting, "The light lost in the corners");
    options.add("--gain-spread", simulator.sensor.gain_spread, "Standard deviation of the pixels' sensitivity");
    options.add("--hot-pixels", simulator.sensor.hot_pixel_fraction, "The pixels that are stuck at full scale");
    options.add("--flat-frames", files_.flat_frames, "Also write flat.tif, with this many frames").with_check([this] {
      require_range("the number", files_.flat_frames, 0, 100'000);
    });
  }

  OutputOptions output_;
  ExperimentSettings settings_;
  ExperimentFiles files_;
  bool no_noise_ = false;
};

}  // namespace

std::unique_ptr<Command> make_simulate_command() { return std::make_unique<SimulateCommand>(); }

}  // namespace beadtrack
