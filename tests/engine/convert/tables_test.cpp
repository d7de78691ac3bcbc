#include <numbers>
#include <numeric>

#include "engine/table_import.h"
#include "io/frame_writer.h"
#include "io/table_file.h"
#include "tests/core/math/rig.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

using RingValues = std::vector<double>;
constexpr int peer_planes = 101;

/// QTrk's: the mean of bilinear samples on each circle, with the mean 0 and the RMS 1 over the radii.
RingValues make_qtrk_profile(const Image& image, const SimulatedBead& bead, double min_radius_px, int radii) {
  const std::vector<float> pixels = get_values(image);
  const auto at = [&](double x, double y) {
    return pixels[static_cast<int>(y) * image.format().width + static_cast<int>(x)];
  };
  RingValues profile(radii);
  constexpr int angles = 140;
  for (int i = 0; i < radii; ++i) {
    const double radius = min_radius_px + (32 - min_radius_px) * i / radii;
    for (int a = 0; a < angles; ++a) {
      const double x = bead.x_px + radius * std::cos(2 * std::numbers::pi * a / angles);
      const double y = bead.y_px + radius * std::sin(2 * std::numbers::pi * a / angles);
      const auto row = [&](double at_y) {
        return std::lerp(double{at(x, at_y)}, double{at(x + 1, at_y)}, x - std::floor(x));
      };
      profile[i] += std::lerp(row(y), row(y + 1), y - std::floor(y));
    }
  }
  const double mean = std::reduce(profile.begin(), profile.end()) / radii;
  const double rms =
      std::sqrt(std::inner_product(profile.begin(), profile.end(), profile.begin(), 0.0) / radii - mean * mean);
  std::ranges::transform(profile, profile.begin(), [&](double value) { return (value - mean) / rms; });
  return profile;
}

/// MagScope's: the mean of the pixels whose distance rounds to each bin. An empty bin is NaN.
RingValues make_magscope_profile(const Image& image, const SimulatedBead& bead, int oversample) {
  RingValues sums(32 * oversample);
  RingValues counts(sums.size());
  for (int i = 0; const float value : get_values(image)) {
    const auto [y, x] = std::div(i++, image.format().width);
    if (const std::size_t bin = std::lround(std::hypot(x - bead.x_px, y - bead.y_px) * oversample); bin < sums.size()) {
      sums[bin] += value;
      ++counts[bin];
    }
  }
  std::ranges::transform(sums, counts, sums.begin(), std::divides{});
  return sums;
}

class PeerTables : public FileTest {
 protected:
  /// A frame for each plane, from z = 3 to 8 um. The bead wanders over a pixel.
  static std::vector<RingValues> sweep(
      const Rig& rig, const std::function<RingValues(const Image&, const SimulatedBead&)>& profile_of) {
    std::vector<RingValues> planes;
    RandomStream random(5);
    for (int plane = 0; plane < peer_planes; ++plane) {
      const double dx_px = random.draw_uniform(-0.5, 0.5);
      const SimulatedBead bead =
          rig.get_beads_at(dx_px, random.draw_uniform(-0.5, 0.5), 3 + 0.05 * plane, plane).front();
      planes.push_back(profile_of(rig.get_simulator().render(bead, plane), bead));
    }
    return planes;
  }
  static std::vector<RingValues> make_qtrk_sweep(const Rig& rig, double min_radius_px = 4) {
    return sweep(rig, [&](const Image& image, const SimulatedBead& bead) {
      return make_qtrk_profile(image, bead, min_radius_px, static_cast<int>(2 * (32 - min_radius_px)));
    });
  }
  static TableImport make_qtrk_settings(double min_radius_px = 4) {
    return {.roi = 64, .z_step = 0.05, .z_start = 3, .min_radius = min_radius_px};
  }

  fs::path save_radialzlut(const std::vector<std::vector<RingValues>>& tables) {
    OutputFile file = get_output("t.radialzlut");
    const std::array sizes{static_cast<int>(tables.size()), static_cast<int>(tables[0].size()),
                           static_cast<int>(tables[0][0].size())};
    file.write(std::as_bytes(std::span(sizes)));
    for (const auto& table : tables) {
      for (const RingValues& plane : table) {
        const std::vector<float> values(plane.begin(), plane.end());
        file.write(std::as_bytes(std::span(values)));
      }
    }
    file.commit();
    return file.get_path();
  }

  /// Through a table file, as `convert` and `track` pass it.
  void expect_tracks(const Rig& rig, const LookupTables& imported, double limit, double sigma_limit = 1.25) {
    write_lookup_tables(get_output("t.h5"), imported);
    const LookupTables tables = read_lookup_tables(get_path("t.h5"));
    const auto tracker = rig.get_tracker(BackendKind::cpu, &tables);
    const Score score = rig.score(*tracker, 400);
    RecordProperty(fmt::format("score_{}", scores_++),
                   fmt::format("ok {:.3f}, over the bound {:.2f} {:.2f} {:.2f}, over sigma {:.2f} {:.2f} {:.2f}",
                               score.ok_fraction, score.over_bound[0], score.over_bound[1], score.over_bound[2],
                               score.over_sigma[0], score.over_sigma[1], score.over_sigma[2]));
    expect_precise(score, 1.3, 2);
    // The table's own errors go into z: a frame's noise, an image's rounding, and where the pixels fell in a bin.
    EXPECT_LT(score.over_bound[2], limit);
    EXPECT_THAT(score.over_sigma[2], AllOf(testing::Gt(0.8), testing::Lt(sigma_limit)));
    for (const double z_um : {1.0, 2.0, 2.6, 8.4, 9.0, 11.0}) {
      const Result beyond = rig.track_one(*tracker, rig.get_beads_at(0.2, 0.1, z_um, 0), 0);
      EXPECT_EQ(beyond.status, Status::out_of_range) << z_um << " um gave " << beyond.z_um;
    }
    EXPECT_EQ(rig.track_one(*tracker, {}, 0).status, Status::lost);
  }

 private:
  int scores_ = 0;
};

TEST_F(PeerTables, ARadialzlutTracks) {
  expect_tracks(get_plain_rig(),
                open_any_tables(save_radialzlut({make_qtrk_sweep(get_plain_rig())}), make_qtrk_settings()).tables, 1.3);
}

TEST_F(PeerTables, ARadialzlutOfALargeBeadTracksDownwardsAndScaled) {
  const Rig rig({.optics = {.bead_radius_um = 1.4, .pixel_um = 0.124}, .sensor = {.bits = 12}});
  std::vector<RingValues> planes = make_qtrk_sweep(rig, 2);
  std::ranges::reverse(planes);
  const TableImport import{.roi = 64, .z_step = -0.1, .z_start = 16, .z_scale = 0.5, .min_radius = 2};
  // One frame for each plane, of rings that change slowly with z: its noise adds a third to the bound.
  expect_tracks(rig, open_any_tables(save_radialzlut({planes}), import).tables, 1.4);
}

TEST_F(PeerTables, AnImageTracks) {
  const std::vector<RingValues> planes = make_qtrk_sweep(get_plain_rig());
  std::vector<std::uint8_t> rgb;
  for (const RingValues& plane : planes) {
    for (const double value : plane) {
      rgb.insert(rgb.end(), 3, static_cast<std::uint8_t>(std::clamp(128 + 30 * value, 0.0, 255.0)));
    }
  }
  write_rgb_png(get_output("lut000.png"), 56, peer_planes, rgb);
  // The image rounds each profile to 8 bits, which adds 0.2 to the error of the same table in floats.
  expect_tracks(get_plain_rig(), open_any_tables(get_path("lut000.png"), make_qtrk_settings()).tables, 1.5);
}

TEST_F(PeerTables, AMagScopeZlutTracks) {
  for (const int oversample : {1, 4}) {
    const auto planes = sweep(get_plain_rig(), [&](const Image& image, const SimulatedBead& bead) {
      return make_magscope_profile(image, bead, oversample);
    });
    std::string text;
    for (int row = -1; row < 32 * oversample; ++row) {
      for (int plane = 0; plane < peer_planes; ++plane) {
        text += fmt::format("{:.18e}{}", row < 0 ? 3000 + 50.0 * plane : planes[plane][row],
                            plane + 1 < peer_planes ? ' ' : '\n');
      }
    }
    const fs::path file = save("zlut.txt", text);
    EXPECT_THAT(capture_error([&] { open_any_tables(file); }), HasSubstr("give --roi or --oversample"));
    EXPECT_THAT(capture_error([&] { open_any_tables(file, {.roi = 50}); }), HasSubstr("not half of --roi 50"));
    // Without oversampling, a bin's mean radius changes with the bead's subpixel position, which the file does not
    // record.
    expect_tracks(get_plain_rig(), open_any_tables(file, {.roi = 64}).tables, oversample == 1 ? 1.8 : 1.3,
                  oversample == 1 ? 1.5 : 1.25);
  }
}

class PeerTablesOnEachBackend : public PeerTables, public testing::WithParamInterface<BackendKind> {
 protected:
  std::unique_ptr<QueuedTracker> make_tracker_for(const Rig& rig) {
    const LookupTables tables = open_any_tables(save_radialzlut({make_qtrk_sweep(rig)}), make_qtrk_settings()).tables;
    return rig.get_tracker(GetParam(), &tables);
  }

  void SetUp() override {
    if (GetParam() == BackendKind::cuda) {
      require_gpu();
    }
  }
};
ON_EACH_BACKEND(PeerTablesOnEachBackend);

TEST_P(PeerTablesOnEachBackend, AnOvalLopsidedBeadKeepsItsZ) {
  for (const double ellipticity : {0.02, 0.05}) {
    const Rig rig({.bead = {.ellipticity = ellipticity, .ellipse_angle_rad = 1, .lopsidedness = 6 * ellipticity}});
    const auto tracker = make_tracker_for(rig);
    const Score score = rig.score(*tracker, 200);
    RecordProperty(fmt::format("oval_{:.0f}", 100 * ellipticity),
                   fmt::format("ok {:.3f}, z over the bound {:.2f}, over sigma {:.2f}", score.ok_fraction,
                               score.over_bound[2], score.over_sigma[2]));
    EXPECT_GE(score.ok_fraction, 0.99) << ellipticity;
    EXPECT_LT(score.over_sigma[2], 1.5) << ellipticity;
    for (const double z_um : {0.5, 1.0, 2.0, 2.6, 8.4, 9.0, 11.0}) {
      EXPECT_NE(rig.track_one(*tracker, rig.get_beads_at(0.2, 0.1, z_um, 0), 0).status, Status::ok) << z_um;
    }
  }
}

TEST_P(PeerTablesOnEachBackend, DebrisIsNotTakenForAsymmetry) {
  // These tables have no core, so a second bead within the first one's radius merges with it.
  expect_tracks_among_debris(*make_tracker_for(get_plain_rig()), 5);
}

TEST_F(PeerTables, OurTablesGoOutAsQtrkWouldHaveMadeThem) {
  const Rig oval({.bead = {.ellipticity = 0.04, .ellipse_angle_rad = 1}});
  for (const Rig* rig : {&oval, &get_plain_rig()}) {
    fs::remove(get_path("out.radialzlut"));
    const auto warnings = export_radialzlut(get_output("out.radialzlut"), rig->build());
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("--roi 64 --min-radius 4 --max-radius 32 --z-start 3 --z-step 0.05")));
    const std::string ours = load("out.radialzlut");
    save_radialzlut({make_qtrk_sweep(*rig)});
    const std::string theirs = load("t.radialzlut");
    ASSERT_EQ(ours.size(), theirs.size());
    EXPECT_EQ(ours.substr(0, 12), theirs.substr(0, 12));
    double squares = 0;
    for (std::size_t at = 12; at < ours.size(); at += 4) {
      const auto value = [&](const std::string& bytes) {
        return read_pixel<float>(std::as_bytes(std::span(bytes)).data() + at, 0);
      };
      squares += std::pow(value(ours) - value(theirs), 2);
    }
    EXPECT_LT(std::sqrt(squares / (peer_planes * 56)), 0.04);  // the noise of their one frame a plane
  }
  expect_tracks(get_plain_rig(), open_any_tables(get_path("out.radialzlut"), make_qtrk_settings()).tables, 1.3);
}

TEST_F(PeerTables, RuinedPlanesAndTablesAreNotTrusted) {
  const std::vector<RingValues> good = make_qtrk_sweep(get_plain_rig());
  std::vector<RingValues> holed = good;
  std::fill_n(holed.begin() + 70, 10, RingValues(56, NAN));
  std::ranges::reverse(holed[20]);
  std::vector<RingValues> mirrored = good;
  std::copy_n(good.begin(), 50, mirrored.rbegin());
  std::vector<RingValues> noise = good;
  std::mt19937 random(3);
  for (RingValues& plane : noise) {
    std::ranges::shuffle(plane, random);
  }
  const std::vector still(peer_planes, good[9]);
  const ImportedTables imported = open_any_tables(
      save_radialzlut({holed, mirrored, noise, still, {peer_planes, RingValues(56)}}), make_qtrk_settings());
  const std::vector<BeadTable>& tables = imported.tables.beads;
  EXPECT_EQ(tables[0].frames_rejected, 11);
  EXPECT_THAT(tables[0].get_usable_range_um(), ElementsAre(3, DoubleNear(6.3, 0.2)));
  EXPECT_EQ(std::ranges::count_if(tables, &BeadTable::is_usable), 1);
  EXPECT_THAT(imported.warnings, testing::Contains(HasSubstr("4 of the 5 tables")));
}

TEST_F(PeerTables, BeadsGetTheirTablesInOrderOrBorrowOne) {
  const std::vector<RingValues> planes = make_qtrk_sweep(get_plain_rig());
  const fs::path file = save_radialzlut({planes, planes});
  TableImport import = make_qtrk_settings();
  import.beads = save("beadlist.txt", "636,0000\t616,0000\r\n70,0000\t80,0000\r\n");
  EXPECT_THAT(open_any_tables(file, import).tables.beads.at(1).bead, testing::FieldsAre(1, 70, 80));
  const LookupTables lent = open_any_tables(file.string() + "#1", import).tables;
  EXPECT_EQ(lent.lender, 1);
  EXPECT_FALSE(lent.beads.at(0).is_usable());
  EXPECT_THAT(capture_error([&] { open_any_tables(file.string() + "#2", import); }), HasSubstr("tables 0 to 1"));
  import.beads = save("beadlist.txt", "1\t2\n");
  EXPECT_THAT(capture_error([&] { open_any_tables(file, import); }),
              HasSubstr("lists 1 beads, but there are 2 tables"));
  EXPECT_THAT(capture_error([&] { open_any_tables(file, {.roi = 64}); }), HasSubstr("give --z-step, --min-radius"));
}

TEST_F(PeerTables, AbsurdSizesAreRefused) {
  for (const std::array<int, 3>& sizes :
       {std::array{1 << 30, 1 << 30, 1 << 30}, {-1, 100, 100}, {100'000, 4000, 2000}, {1, 0, 50}}) {
    const fs::path file = save("t.radialzlut", {reinterpret_cast<const char*>(sizes.data()), 12});
    EXPECT_THAT(capture_error([&] { open_any_tables(file, make_qtrk_settings()); }), HasSubstr("t.radialzlut: "));
  }
}

}  // namespace
}  // namespace beadtrack
