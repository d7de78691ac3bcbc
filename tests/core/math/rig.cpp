#include "tests/core/math/rig.h"

namespace beadtrack {

Rig::Rig(const OpticsRigSettings& settings)
    : settings_(settings),
      simulator_({.width = settings.roi_px + 16,
                  .height = settings.roi_px + 16,
                  .optics = settings.optics,
                  .light = settings.light,
                  .sensor = settings.sensor,
                  .threads = 1}) {}

Region Rig::get_region() const {
  const int start = get_region_start(get_middle_px(), settings_.roi_px);
  return {0, start, start};
}

std::vector<SimulatedBead> Rig::get_beads_at(double dx_px, double dy_px, double z_um, int frame) const {
  SimulatedBead bead = settings_.bead;
  bead.x_px = get_middle_px() + dx_px;
  bead.y_px = get_middle_px() + dy_px;
  bead.z_um = z_um;
  std::vector<SimulatedBead> beads{bead};
  if (settings_.neighbour_x_px != 0 || settings_.neighbour_y_px != 0) {
    RandomStream random = RandomStream(3).fork(frame);
    beads.push_back({get_middle_px() + settings_.neighbour_x_px + random.draw_normal() / 2,
                     get_middle_px() + settings_.neighbour_y_px + random.draw_normal() / 2,
                     z_um + random.draw_normal() / 10});
  }
  return beads;
}

LookupTables Rig::build(const Disturb& disturb, const CorruptImage& corrupt) const {
  BuildSettings settings;
  settings.roi_px = settings_.roi_px;
  TableBuilder builder({{0, get_middle_px(), get_middle_px()}}, settings);
  RandomStream random(1);
  for (int frame = 0; frame < settings_.planes * settings_.frames_per_plane; ++frame) {
    const int plane = frame / settings_.frames_per_plane;
    const double z_um = std::lerp(settings_.z_first_um, settings_.z_last_um, plane / (settings_.planes - 1.0));
    const double dx_px = 0.3 * random.draw_normal();
    auto beads = get_beads_at(dx_px, 0.3 * random.draw_normal(), z_um, frame);
    if (disturb) {
      disturb(frame, beads);
    }
    Image image = simulator_.render(beads, frame);
    if (corrupt) {
      corrupt(frame, image);
    }
    builder.add_frame(image.view(), z_um);
  }
  return builder.finish();
}

std::unique_ptr<QueuedTracker> Rig::get_tracker(BackendKind backend, const LookupTables* tables, Method method) const {
  TrackerSettings settings = on_backend(backend);
  settings.roi_px = settings_.roi_px;
  settings.method = method;
  settings.threads = 1;
  auto tracker = make_tracker(settings);
  tracker->set_tables(tables);
  return tracker;
}

Result Rig::track_one(QueuedTracker& tracker, std::span<const SimulatedBead> beads, int frame,
                      const CorruptImage& corrupt) const {
  Image image = simulator_.render(beads, 1'000'000 + frame);
  if (corrupt) {
    corrupt(frame, image);
  }
  return track(tracker, get_frame(image.view(), frame), {{get_region()}}).front();
}

Score Rig::score(QueuedTracker& tracker, int frames, double wander_px, const Disturb& disturb,
                 const CorruptImage& corrupt) const {
  const auto z_at = [&](double fraction) {
    return std::lerp(settings_.z_first_um, settings_.z_last_um, 0.1 + 0.8 * fraction);
  };
  std::array<double, 3> bound_squares{};
  constexpr int knots = 12;
  for (int knot = 0; knot < knots; ++knot) {
    const auto bound =
        simulator_.compute_bound(get_beads_at(0.2, 0.1, z_at((knot + 0.5) / knots), 0).front(), settings_.roi_px);
    bound_squares = {bound_squares[0] + bound.x_px * bound.x_px / knots,
                     bound_squares[1] + bound.y_px * bound.y_px / knots,
                     bound_squares[2] + bound.z_um * bound.z_um / knots};
  }
  Score score;
  RandomStream random(2);
  int ok = 0;
  for (int frame = 0; frame < frames; ++frame) {
    const double dx_px = random.draw_uniform(-wander_px, wander_px);
    const double dy_px = random.draw_uniform(-wander_px, wander_px);
    auto beads = get_beads_at(dx_px, dy_px, z_at(random.draw_uniform()), 1'000'000 + frame);
    if (disturb) {
      disturb(frame, beads);
    }
    const Result r = track_one(tracker, beads, frame, corrupt);
    if (r.status == Status::ok) {
      ++ok;
      const std::array errors{r.x_px - beads[0].x_px, r.y_px - beads[0].y_px, r.z_um - beads[0].z_um};
      const std::array sigmas{r.sigma_x_px, r.sigma_y_px, r.sigma_z_um};
      for (int axis = 0; axis < 3; ++axis) {
        score.mean[axis] += errors[axis];
        score.over_bound[axis] += std::pow(errors[axis], 2) / bound_squares[axis];
        score.over_sigma[axis] += std::pow(errors[axis] / sigmas[axis], 2);
      }
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    score.mean[axis] /= ok;
    score.over_bound[axis] = std::sqrt(score.over_bound[axis] / ok);
    score.over_sigma[axis] = std::sqrt(score.over_sigma[axis] / ok);
  }
  score.ok_fraction = static_cast<double>(ok) / frames;
  return score;
}

const Rig& get_plain_rig() {
  static const Rig rig;
  return rig;
}

const LookupTables& get_plain_tables() {
  static const LookupTables tables = get_plain_rig().build();
  return tables;
}

void expect_right_if_ok(const Result& result, const SimulatedBead& truth) {
  if (result.status == Status::ok) {
    EXPECT_NEAR(result.x_px, truth.x_px, 0.01 + 7 * result.sigma_x_px) << "frame " << result.frame;
    EXPECT_NEAR(result.y_px, truth.y_px, 0.01 + 7 * result.sigma_y_px) << "frame " << result.frame;
    EXPECT_NEAR(result.z_um, truth.z_um, 0.005 + 7 * result.sigma_z_um) << "frame " << result.frame;
  }
}

void expect_tracks_among_debris(QueuedTracker& tracker, double min_distance_px) {
  const Rig& rig = get_plain_rig();
  const RingPattern speck({.bead_radius_um = 0.35});
  RandomStream random(8);
  // Debris on the rings, at the rim of the region, and beyond it.
  std::array<double, 3> frame_counts{};
  std::array<double, 3> ok_counts{};
  for (int frame = 0; frame < 400; ++frame) {
    auto beads = rig.get_beads_at(0.4, 0.2, random.draw_uniform(3.5, 7.5), frame);
    const double x_px = random.draw_uniform(0, 80);
    const double y_px = random.draw_uniform(0, 80);
    beads.push_back(
        {.x_px = x_px, .y_px = y_px, .z_um = random.draw_uniform(0, 6), .rings = frame % 2 == 0 ? &speck : nullptr});
    const double distance_px = std::hypot(x_px - beads[0].x_px, y_px - beads[0].y_px);
    if (distance_px < min_distance_px) {
      continue;
    }
    const Result result = rig.track_one(tracker, beads, frame);
    expect_right_if_ok(result, beads[0]);
    const int zone = distance_px < 30 ? 0 : distance_px < 40 ? 1 : 2;
    ++frame_counts[zone];
    ok_counts[zone] += result.status == Status::ok ? 1 : 0;
  }
  EXPECT_GT(ok_counts[0] / frame_counts[0], 0.25);
  EXPECT_GT(ok_counts[1] / frame_counts[1], 0.7);
  EXPECT_GT(ok_counts[2] / frame_counts[2], 0.95);
}

void expect_precise(const Score& score, double limit, int axes) {
  EXPECT_GE(score.ok_fraction, 0.99);
  for (int axis = 0; axis < axes; ++axis) {
    // The errors are RMS about the truth, so they include any bias.
    EXPECT_LT(score.over_bound[axis], limit) << "axis " << axis;
    EXPECT_NEAR(score.over_sigma[axis], 1, 0.25) << "axis " << axis;
  }
}

}  // namespace beadtrack
