#include "tests/engine/lut/field_scene.h"

#include <complex>
#include <numbers>
#include <random>

#include "engine/table_builder.h"

namespace beadtrack {
namespace {

using Positions = std::vector<std::array<double, 3>>;

/// Plane waves with periods of 6 to 20 px.
std::vector<float> make_dust(const FieldScene& scene) {
  constexpr int wave_count = 40;
  std::mt19937 random(scene.dust_seed);
  std::uniform_real_distribution<double> uniform;
  std::vector<float> dust(scene.format.pixel_count(), 1);
  for (int wave = 0; wave < wave_count && scene.dust_contrast > 0; ++wave) {
    const double wavenumber = 0.3 + 0.7 * uniform(random);
    const std::complex<double> k = std::polar(wavenumber, 2 * std::numbers::pi * uniform(random));
    const double phase = 2 * std::numbers::pi * uniform(random);
    for (int i = 0; i < std::ssize(dust); ++i) {
      const std::div_t pixel = std::div(i, scene.format.width);
      dust[i] += static_cast<float>(scene.dust_contrast * std::sqrt(2.0 / wave_count) *
                                    std::cos(k.real() * pixel.rem + k.imag() * pixel.quot + phase));
    }
  }
  return dust;
}

Image render(const FieldScene& scene, const Positions& positions, double angle, std::span<const float> dust,
             std::mt19937& random) {
  std::normal_distribution<float> noise(0, 1.5F);
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  Image image(scene.format);
  for (int i = 0; i < std::ssize(dust); ++i) {
    const std::div_t pixel = std::div(i, scene.format.width);
    double value = 1;
    for (std::size_t bead = 0; const auto& [x, y, z] : positions) {
      const Bead& anchor = scene.beads[bead++];
      const double along = (pixel.rem - x) * cosine + (pixel.quot - y) * sine;
      const double across = (pixel.quot - y) * cosine - (pixel.rem - x) * sine;
      const double distance =
          std::sqrt(along * along * (1 + 2 * scene.ellipticity) + across * across * (1 - 2 * scene.ellipticity));
      const double radius = distance + scene.ring_shift * along;
      if (radius < 66 && !(scene.mosaic && std::max(std::abs(pixel.rem - anchor.x_px),
                                                    std::abs(pixel.quot - anchor.y_px)) > FieldScene::roi_px / 2.0)) {
        const double height = 9 * z;
        value += 0.45 * (1 + scene.lopsidedness * along / (distance + 1)) * std::exp(-radius * radius / 650) /
                 std::sqrt(1 + radius * radius / 60) *
                 std::cos(1.5 * (std::sqrt(radius * radius + height * height) - height) + 0.8 * z);
      }
    }
    image.pixels<float>()[i] = static_cast<float>(100 * value) * dust[i] + noise(random);
  }
  return image;
}

struct ResultSink final : RecordSink {
  void append(const Record& record) override {
    if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      results.insert(results.end(), frame->results.begin(), frame->results.end());
    }
  }
  std::vector<Result> results;
};

}  // namespace

LookupTables FieldScene::build_tables(std::size_t listed_count, int threads) const {
  constexpr int frame_count = 120;
  BuildSettings settings;
  settings.roi_px = roi_px;
  settings.threads = threads;
  TableBuilder builder({beads.begin(), beads.begin() + static_cast<int>(std::min(listed_count, beads.size()))},
                       settings);
  std::mt19937 random(5);
  std::normal_distribution<double> normal;
  const std::vector<float> dust = make_dust(*this);
  for (int frame = 0; frame < frame_count; ++frame) {
    const double z_um = 2.5 + 3.0 * frame / (frame_count - 1);
    const double true_z_um = z_um + stage_error_um * normal(random);
    Positions positions;
    for (const Bead& bead : beads) {
      positions.push_back({bead.x_px + 0.4 * normal(random), bead.y_px + 0.4 * normal(random), true_z_um});
    }
    builder.add_frame(render(*this, positions, 0.4, dust, random).view(), z_um);
  }
  return builder.finish();
}

FieldScene::Score FieldScene::track(const LookupTables& tables, TrackerSettings settings, std::size_t tracked_count,
                                    bool turning) const {
  constexpr int frame_count = 100;
  tracked_count = std::min(tracked_count, beads.size());
  settings.roi_px = roi_px;
  ResultSink sink;
  TrackingPipeline pipeline(settings,
                            {.beads = {beads.begin(), beads.begin() + static_cast<int>(tracked_count)},
                             .tables = std::make_shared<LookupTables>(tables)},
                            sink);
  std::mt19937 random(6);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const std::vector<float> dust = make_dust(*this);
  std::vector<Positions> truth(frame_count);
  for (std::uint64_t frame = 0; frame < frame_count; ++frame) {
    for (const Bead& bead : beads) {
      truth[frame].push_back({bead.x_px + 2 * uniform(random), bead.y_px + 2 * uniform(random), 4 + uniform(random)});
    }
    const double angle = 0.4 + (turning ? 2 * std::numbers::pi * static_cast<double>(frame) / frame_count : 0);
    const Image image = render(*this, truth[frame], angle, dust, random);
    pipeline.submit_frame({.info = {.number = frame}, .image = image.view()});
  }
  pipeline.flush_frames();

  Score score{.results = sink.results, .notices = pipeline.get_tracker().take_notices()};
  EXPECT_EQ(score.results.size(), frame_count * tracked_count);
  std::erase_if(sink.results, [](const Result& result) { return result.status != Status::ok; });
  const auto count = static_cast<double>(sink.results.size());
  score.ok_fraction = count / static_cast<double>(score.results.size());
  for (int axis = 0; axis < 3; ++axis) {
    const auto get_error = [&](const Result& r) {
      return std::array{r.x_px, r.y_px, r.z_um}.at(axis) - truth[r.frame][r.bead].at(axis);
    };
    std::vector<double> means(tracked_count);
    for (const Result& result : sink.results) {
      means[result.bead] += get_error(result) * static_cast<double>(tracked_count) / count;
    }
    for (const Result& r : sink.results) {
      const double error = get_error(r) - means[r.bead];
      score.error.at(axis) += error * error / count;
      score.error_over_sigma.at(axis) +=
          std::pow(error / std::array{r.sigma_x_px, r.sigma_y_px, r.sigma_z_um}.at(axis), 2) / count;
    }
    score.error.at(axis) = std::sqrt(score.error.at(axis));
    score.error_over_sigma.at(axis) = std::sqrt(score.error_over_sigma.at(axis));
  }
  return score;
}

}  // namespace beadtrack
