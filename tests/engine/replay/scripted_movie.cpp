#include "tests/engine/replay/scripted_movie.h"

#include <bit>
#include <random>
#include <tuple>
#include <utility>

#include "engine/table_builder.h"

namespace beadtrack {
namespace {

constexpr std::array<std::array<double, 2>, 4> starts{{{24.3, 26.6}, {66.5, 22.4}, {40.7, 68.2}, {91.4, 61.5}}};

const RingPattern& get_small_rings() {
  static const RingPattern pattern({.pixel_um = 0.2, .z_min_um = 3, .z_max_um = 5});
  return pattern;
}

class KeepingSink : public RecordSink {
 public:
  void append(const Record& record) override {
    const auto& frame = std::get<FrameRecord>(record);
    results.insert(results.end(), frame.results.begin(), frame.results.end());
  }

  std::vector<Result> results;
};

auto get_bits_of(const Result& result) {
  const auto bits = [](double value) { return std::isnan(value) ? 0 : std::bit_cast<std::uint64_t>(value); };
  return std::tuple(result.frame, result.bead, result.status, bits(result.time_s), bits(result.x_px), bits(result.y_px),
                    bits(result.z_um), bits(result.sigma_x_px), bits(result.sigma_y_px), bits(result.sigma_z_um),
                    bits(result.residual));
}

}  // namespace

ScriptedMovie::ScriptedMovie(std::uint64_t frames, double jitter_px, Script script, std::uint64_t seed)
    : FrameSource("movie"),
      simulator_({.width = 224, .height = 112, .seed = seed, .threads = 1}, get_small_rings()),
      jitter_px_(jitter_px),
      script_(std::move(script)) {
  describe(simulator_.format(), frames);
}

ScriptedMovie::Beads ScriptedMovie::get_truth(std::uint64_t frame) const {
  std::mt19937 random(frame);
  const auto spread = [&] { return 2 * static_cast<double>(random()) / std::mt19937::max() - 1; };
  Beads beads;
  for (const auto& [x_px, y_px] : starts) {
    beads.push_back({.x_px = x_px + jitter_px_ * spread(), .y_px = y_px + jitter_px_ * spread(), .z_um = 4});
  }
  script_(static_cast<double>(frame), beads);
  return beads;
}

std::vector<Bead> ScriptedMovie::get_listed_beads(std::uint64_t frame) const {
  std::vector<Bead> beads;
  for (const SimulatedBead& bead : get_truth(frame)) {
    beads.push_back({static_cast<std::int32_t>(beads.size()), bead.x_px, bead.y_px});
  }
  beads.resize(starts.size());
  return beads;
}

const LookupTables& ScriptedMovie::get_tables() {
  static const LookupTables built = [] {
    const BeadSimulator simulator({.width = 48, .height = 48, .seed = 9}, get_small_rings());
    TableBuilder builder({{0, 24, 24}}, {.roi_px = roi_px, .calibration = nullptr});
    for (int plane = 0; plane <= 80; ++plane) {
      const SimulatedBead bead{.x_px = 23.7, .y_px = 23.4, .z_um = 3 + plane * 0.025};
      builder.add_frame(simulator.render(bead, plane).view(), bead.z_um);
    }
    LookupTables result = builder.finish();
    result.lender = 0;
    return result;
  }();
  return built;
}

TrackerSettings ScriptedMovie::get_tracker_settings() {
  TrackerSettings settings;
  settings.roi_px = roi_px;
  settings.backend = BackendKind::cpu;
  settings.threads = 1;
  return settings;
}

TrackingSetup ScriptedMovie::make_setup(std::uint64_t listed_frame) const {
  return {.beads = get_listed_beads(listed_frame), .tables = std::make_shared<LookupTables>(get_tables())};
}

ReplaySettings ScriptedMovie::make_settings_for(const FrameRange& range) {
  ReplaySettings settings;
  settings.frames = range;
  settings.frame_rate_hz = 100;
  return settings;
}

std::vector<Result> ScriptedMovie::track(const ReplaySettings& settings, const TrackingSetup& setup, Method method) {
  TrackerSettings tracker = get_tracker_settings();
  tracker.method = method;
  KeepingSink sink;
  Replay(*this, tracker, setup, settings).run(sink);
  return std::move(sink.results);
}

void ScriptedMovie::read_frame(std::uint64_t index, std::byte* destination) {
  ++reads;
  simulator_.render_into(get_truth(index), index, destination);
}

void move_all(ScriptedMovie::Beads& beads, double x_px, double y_px) {
  for (SimulatedBead& bead : beads) {
    bead.x_px += x_px;
    bead.y_px += y_px;
  }
}

std::size_t count_differences(std::span<const Result> whole, std::span<const Result> part) {
  const std::size_t first = part.front().frame * starts.size();
  std::size_t differences = 0;
  for (std::size_t i = 0; i < part.size(); ++i) {
    differences += first + i < whole.size() && get_bits_of(whole[first + i]) == get_bits_of(part[i]) ? 0 : 1;
  }
  return differences;
}

}  // namespace beadtrack
