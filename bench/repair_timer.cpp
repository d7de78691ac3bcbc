// Times pixel repair for bench/repair_compare.py, or with the one argument `regions` the tracking pipeline's stage.

#include <cmath>
#include <fstream>

#include "bench/align_timing.h"
#include "core/statistics.h"
#include "devices/bead_simulator.h"
#include "stages/align/frame_stages.h"
#include "stages/align/pixel_repair.h"

namespace beadtrack {
namespace {

/// Prints the median time for a resident image, and writes the result over the file.
void time_image(const std::vector<std::string>& words) {
  const StillImageFormat format{
      {std::stoi(words[1]), std::stoi(words[2]), words[4] == "2" ? PixelType::u16 : PixelType::u8},
      std::stoi(words[3])};
  ComputeSettings where = parse_compute_settings(words[5]);
  where.needs_fft = false;
  const RepairSettings settings{1, words[6] == "auto" ? std::nullopt : std::optional(std::stod(words[6]))};
  const std::vector<std::byte> plane = read_whole_file(words[0]);
  if (plane.size() != format.get_byte_count()) {
    throw Error("{}: its size does not fit", words[0]);
  }
  Compute compute(where);
  const Buffer<std::byte> original(compute, plane);
  const Buffer<std::byte> pixels(compute, plane.size());
  std::vector<double> times_s(compute.is_on_gpu() ? 21 : 5);
  for (double& time_s : times_s) {
    compute.copy(pixels.data(), original.data(), plane.size());
    compute.wait();
    time_s = measure_seconds(where, [&] { repair_pixels(compute, format, pixels.data(), settings); });
  }
  fmt::print("{}\n", compute_median(times_s));
  std::ofstream(words[0], std::ios::binary)
      .write(reinterpret_cast<const char*>(pixels.download().data()), std::ssize(plane));
}

/// 400 beads in regions of 64 px, with a thousandth of the pixels hot.
void time_regions() {
  const ComputeSettings where = parse_compute_settings("cpu");
  TrackerSettings tracker;
  tracker.threads = 1;
  const RingPattern rings;
  const std::vector<SimulatedBead> beads = make_bead_grid(400, 20, 72);
  std::vector<Region> regions(400);
  for (int i = 0; i < 400; ++i) {
    regions[i] = {i, 4 + i % 20 * 72, 4 + i / 20 * 72};
  }
  for (const int bits : {8, 12}) {
    const Sensor sensor{.bits = bits, .hot_pixel_fraction = 0.001};
    const Image hot = BeadSimulator({.width = 1440, .height = 1440, .sensor = sensor}, rings).render(beads, 0);
    const auto stage = make_frame_stages({.repair_pixels = true}, hot.format(), tracker).repair;
    Image frame;
    std::vector<double> times_s(21);
    for (double& time_s : times_s) {
      frame = hot;
      time_s = measure_seconds(where, [&] { stage->repair(frame.format(), frame.data(), regions, 64); });
    }
    const auto hot_pixels = [&](const Image& image) {
      std::ptrdiff_t count = 0;
      for (const Region& region : regions) {
        count +=
            std::ranges::count(to_floats(image.view().crop(region.left, region.top, 64, 64)), sensor.get_full_scale());
      }
      return count;
    };
    fmt::print("{} bits: {:.2f} us a region; {} of {} hot pixels are left\n", bits, 1e6 * compute_median(times_s) / 400,
               hot_pixels(frame), hot_pixels(hot));
  }
}

}  // namespace
}  // namespace beadtrack

int main(int count, char** arguments) {
  using namespace beadtrack;
  return run_timer(count, arguments, [](const std::vector<std::string>& words) {
    if (words.size() == 1 && words[0] == "regions") {
      time_regions();
    } else if (words.size() == 7) {
      time_image(words);
    } else {
      throw Error("usage: repair_timer regions | FILE WIDTH HEIGHT CHANNELS SAMPLE_BYTES cpu|cpus|cuda auto|THRESHOLD");
    }
  });
}
