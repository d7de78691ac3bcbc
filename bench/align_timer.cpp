// Times alignment for bench/align_compare.py, or with the one argument `drift` the tracking pipeline's stage.

#include <cmath>

#include "bench/align_timing.h"
#include "core/statistics.h"
#include "devices/bead_simulator.h"
#include "stages/align/aligner.h"
#include "stages/align/frame_stages.h"

namespace beadtrack {
namespace {

std::vector<ImageView> get_squares_at(const std::byte* pixels, std::size_t bytes, int side) {
  const ImageFormat format{side, side, PixelType::f32};
  std::vector<ImageView> images;
  for (std::size_t offset = 0; offset < bytes; offset += format.bytes()) {
    images.emplace_back(format, pixels + offset);
  }
  return images;
}

/// Prints the best time with the images on the host, that with them resident, and then each image's match.
void time_alignment(const std::vector<std::string>& words) {
  const int side = std::stoi(words[2]);
  const ComputeSettings where = parse_compute_settings(words[3]);
  const bool turning = words[4] == "turn";
  const AlignSettings settings{.rotation = turning, .mirror = turning, .search_binning = std::stoi(words[5])};
  const std::vector<std::byte> references = read_whole_file(words[0]);
  const std::vector<std::byte> images = read_whole_file(words[1]);
  Aligner aligner(get_squares_at(references.data(), references.size(), side), settings, where);
  Compute compute(where);
  const Buffer<std::byte> resident(compute, images);
  compute.wait();

  std::vector<Match> matches;
  for (const std::byte* pixels : {images.data(), static_cast<const std::byte*>(resident.data())}) {
    const std::vector<ImageView> views = get_squares_at(pixels, images.size(), side);
    double best_s = INFINITY;
    for (int turn = 0; turn < (compute.is_on_gpu() ? 4 : 2); ++turn) {
      best_s = std::min(best_s, measure_seconds(where, [&] { matches = aligner.align(views); }));
    }
    fmt::print("{}\n", best_s);
  }
  for (const Match& match : matches) {
    fmt::print("{} {} {} {} {:d}\n", match.reference, match.pose.dx_px, match.pose.dy_px, match.pose.angle_deg,
               match.pose.mirrored);
  }
}

/// A grid of beads with a pitch of 70 px that drifts, and is jolted by 30 px.
void time_drift() {
  const ComputeSettings where = parse_compute_settings("cpu");
  TrackerSettings tracker;
  tracker.threads = 1;
  const RingPattern rings;
  fmt::print("{:>12}{:>12}{:>12}{:>12}{:>16}\n", "frame", "first, ms", "calm, ms", "jump, ms", "worst error, px");
  for (const int side : {140, 1050, 5040}) {
    const BeadSimulator simulator({.width = side, .height = side, .sensor = {.gain_spread = 0.01}}, rings);
    const auto stage = make_frame_stages({.align_frames = true}, simulator.format(), tracker).alignment;
    std::vector<double> times_ms;
    double worst_px = 0;
    constexpr int frames = 8;
    for (int frame = 0; frame < frames; ++frame) {
      const double x_px = 0.07 * frame + (frame + 1 == frames ? 30 : 0);
      std::vector<SimulatedBead> beads = make_bead_grid(side * side / 4900, side / 70, 70);
      for (SimulatedBead& bead : beads) {
        bead.x_px += x_px;
      }
      const Image image = simulator.render(beads, frame);
      FrameShift found;
      times_ms.push_back(1e3 * measure_seconds(where, [&] { found = stage->measure(image.view()); }));
      const double error_px = std::hypot(found.x_px - x_px, found.y_px);
      worst_px = std::isnan(error_px) ? error_px : std::max(worst_px, error_px);
    }
    fmt::print("{:>12}{:12.2f}{:12.2f}{:12.2f}{:16.4f}\n", fmt::format("{0} x {0}", side), times_ms.front(),
               compute_median(times_ms), times_ms.back(), worst_px);
  }
}

}  // namespace
}  // namespace beadtrack

int main(int count, char** arguments) {
  using namespace beadtrack;
  return run_timer(count, arguments, [](const std::vector<std::string>& words) {
    if (words.size() == 1 && words[0] == "drift") {
      time_drift();
    } else if (words.size() == 6) {
      time_alignment(words);
    } else {
      throw Error("usage: align_timer drift | REFERENCES.f32 IMAGES.f32 SIDE cpu|cpus|cuda shift|turn BINNING");
    }
  });
}
