#include "acquire/procedures.h"
#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/live_options.h"
#include "apps/terminal.h"
#include "io/frame_writer.h"

namespace beadtrack {
namespace {

class CaptureCommand : public Command {
 public:
  void declare(Options& options) override {
    output_.declare(options, "The mean frame, for --dark or --flat: .tif");
    options.add("--count", count_, "Frames to average").with_check([this] { require_positive(count_); });
    declare_camera(options, specs_);
  }

  void run() override {
    const Devices devices = open_devices(specs_);
    std::ranges::for_each(devices.warnings, print_message);
    ImageFormat format = devices.camera->get_state().format;
    format.type = PixelType::f32;
    const auto writer = make_frame_writer(output_.create(), format, 1);
    const std::vector<float> mean = compute_mean_of_first_frames(*devices.camera, count_, stop_at_interrupt);
    writer->write({format, mean.data()});
    writer->close();
    if (!output_.quiet) {
      fmt::print("Wrote {}: the mean of {}\n", output_.path.string(), format_count(count_, "frame"));
    }
  }

 private:
  OutputOptions output_;
  DeviceSpecs specs_;
  int count_ = 100;
};

}  // namespace

std::unique_ptr<Command> make_capture_command() { return std::make_unique<CaptureCommand>(); }

}  // namespace beadtrack
