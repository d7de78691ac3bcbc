#include <optional>
#include <utility>

#include "apps/command.h"
#include "apps/common_options.h"
#include "apps/terminal.h"

#include "engine/track_to_file.h"
#include "stages/align/frame_stages.h"

namespace beadtrack {
namespace {

std::pair<std::int64_t, std::int64_t> parse_part(std::string_view text) {
  const std::vector<std::string_view> numbers = split(text, '/');
  if (numbers.size() != 2) {
    throw Error("'{}' is not of the form I/N", text);
  }
  constexpr std::int64_t maximum = std::numeric_limits<std::int64_t>::max();
  return {parse_integer(numbers[0], 0, maximum), parse_integer(numbers[1], 1, maximum)};
}

class TrackCommand : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options, "FRAMES", "The recording: a file, a directory or a pattern");
    options.add("--fps", replay_.frame_rate_hz, "Frames per second, for time_s; overrides the file's timestamps")
        .with_check([this] { require_positive(*replay_.frame_rate_hz); });
    options.add("--exposure-s", exposure_s_, "The camera's exposure time, which .h5 traces record for `force`")
        .with_check([this] { require_positive(*exposure_s_); });
    options.add("--nm-per-px", nm_per_px_, "The pixel's size in the sample, likewise; overrides the file's")
        .with_check([this] { require_range("the pixel size", *nm_per_px_, 1, 1e6); });
    output_.declare(options, "The traces: .csv or .h5");

    options.group("On several machines, for `merge` to join");
    options.add_parsed("--part", "I/N", "Only part I, from 0, of N equal parts of the frames",
                       [this](const std::string& text) { part_ = parse_part(text); });
    options.add("--run-up", replay_.run_up_frames, "Frames before a range that are tracked and dropped, at least");

    declare_bead_files(options, bead_files_);
    declare_tracking_options(options, tracking_);
  }

  void run() override {
    const auto source = input_.open();
    if (bead_files_.tables.empty() && (bead_files_.beads.empty() || !tracking_.roi_is_set)) {
      throw Error("--lut is required for x, y and z, or --beads and --roi for x and y alone");
    }
    TrackingSetup setup =
        load_tracking_setup(tracking_, bead_files_, source->format(), input_.raw_layout, input_.choice);
    setup.stages = make_frame_stages(tracking_.tracker, source->format(), tracking_.tracker);
    replay_.frames =
        part_ ? with_error_context("--part",
                                   [&] { return get_part_range(*source, input_.range, part_->first, part_->second); })
              : input_.range;
    const ReplaySummary summary = track(*source, setup);
    if (!output_.quiet) {
      print_summary(summary, setup.beads);
    }
  }

 private:
  ReplaySummary track(FrameSource& source, const TrackingSetup& setup) const {
    OutputFile file = output_.create();
    ProgressLine progress("tracking frame", output_.quiet);
    ReplaySettings settings = replay_;
    settings.progress = std::ref(progress);
    settings.notice = print_message;
    return track_to_file(source, tracking_.tracker, setup, settings, std::move(file),
                         {command_line, exposure_s_.value_or(not_measured), nm_per_px_});
  }

  void print_summary(const ReplaySummary& summary, const std::vector<Bead>& beads) const {
    const double regions = static_cast<double>(summary.frames) * beads.size();
    fmt::print("Wrote {}: {} in {}, by {} on {}, in {:.2f} s ({:.0f} regions/s)\n", output_.path.string(),
               format_count(beads.size(), "bead"), format_count(summary.frames, "frame"),
               get_name(tracking_.tracker.method), summary.backend, summary.elapsed_s, regions / summary.elapsed_s);
    for (std::size_t status = 0; status < status_names.size(); ++status) {
      if (const std::uint64_t count = summary.results_by_status[status]; count > 0) {
        fmt::print("  {:<14}{:>12}{:>8.2f}%\n", status_names[status], count, 100 * count / regions);
      }
    }
  }

  InputOptions input_;
  OutputOptions output_;
  std::optional<double> exposure_s_;
  std::optional<double> nm_per_px_;
  std::optional<std::pair<std::int64_t, std::int64_t>> part_;
  ReplaySettings replay_;
  BeadFiles bead_files_;
  TrackingOptions tracking_;
};

}  // namespace

std::unique_ptr<Command> make_track_command() { return std::make_unique<TrackCommand>(); }

}  // namespace beadtrack
