#include <gmock/gmock.h>

#include "io/frame_writer.h"
#include "stages/deconvolve.h"
#include "stages/stack_restoration.h"
#include "stages/volume_file.h"
#include "tests/apps/program.h"
#include "tests/stages/support.h"

namespace beadtrack {
namespace {

class VolumeCommands : public ProgramTest {
 protected:
  void SetUp() override {
    save("a.tif", first);
    save("b.tif", second);
  }

  [[nodiscard]] Volume<float> get_volume(const Doubles& values) const {
    Volume<float> volume(size);
    volume.voxels = convert_value<float>(values);
    return volume;
  }

  void save(const std::string& name, const Volume<float>& volume) const {
    const auto writer = make_volume_writer({get_path(name), IfExists::overwrite}, volume.size, geometry);
    write_volume(*writer, volume.view());
    writer->close();
  }

  void expect_file(const std::string& name, const Volume<float>& expected) const {
    SCOPED_TRACE(name);
    const auto source = open_frames(get_path(name));
    EXPECT_NEAR(source->get_geometry().pixel_x_um, geometry.pixel_x_um, 1e-6);
    EXPECT_NEAR(source->get_geometry().z_step_um, geometry.z_step_um, 1e-6);
    const Volume<float> found = read_volume(*source);
    EXPECT_EQ(found.size, expected.size);
    EXPECT_LT(compute_relative_error(found.voxels, convert_value<double>(expected.voxels)), 1e-4);
  }

  Grid size{12, 14, 17};
  Geometry geometry{0.125, 0.125, 0.125, true};
  Volume<float> first = get_volume(add_gaussian_noise(make_blobs(size, 1), 2, 0.1));
  Volume<float> second = get_volume(add_gaussian_noise(make_blobs(size, 1), 3, 0.1));
  Compute compute{{.backend = BackendKind::cpu}};
};

TEST_F(VolumeCommands, RestoreWritesEachMapInTheFormatOfTheHalves) {
  Volume<float> mask(size);
  std::fill_n(mask.voxels.begin() + 300, 2000, 0.5F);
  save("mask.tif", mask);
  const std::array names{"half1", "half2", "mean", "signal", "deconvolved", "convolved", "filter_bank"};
  std::vector maps(names.size(), Volume<float>(size));
  const auto map = [&](int index) { return maps[index].voxels.data(); };
  restore<float>(compute, {first.view(), second.view(), make_mask_from(mask).view()},
                 {1, 1, 0.2F, 0.01F, {{0.3, 0.4}}, 0.1F, 0.25F, BandWeight::mean, 2, 1, 2, true},
                 {map(0), map(1), map(2), map(3), map(4), map(5), map(6)});
  for (const std::string extension : {".tif", ".mrc", ".vol"}) {
    save("a" + extension, first);
    save("b" + extension, second);
    EXPECT_THAT(run(fmt::format("restore a{0} b{0} --mask mask.tif --denoise 1 --deconvolve 1 --sigma 0.3,0.4 "
                                "--regularisation 0.01 --filter-bank 0.1 --overlap 0.25 --weight mean --power 2 "
                                "--difference 1 --kappa 2 --signed -o out",
                                extension)),
                testing::HasSubstr("sigmas 0.3 and 0.4"));
    for (std::size_t i = 0; i < names.size(); ++i) {
      expect_file(fmt::format("out_{}{}", names[i], extension), maps[i]);
    }
  }
}

TEST_F(VolumeCommands, RestoreTakesItsFormatFromTheOutputIfThatHasOne) {
  EXPECT_EQ(run("restore a.tif b.tif --difference 1 --precision double -o v1.2.mrc -q"), "");
  restore<float>(compute, {first.view(), second.view()}, {.difference_iterations = 1},
                 {first.voxels.data(), second.voxels.data()});
  expect_file("v1.2_half2.mrc", second);
  EXPECT_FALSE(std::filesystem::exists(get_path("v1.2_deconvolved.mrc")));
}

TEST_F(VolumeCommands, RestoreTakesAFocusStack) {
  run("restore a.tif --stack -o restored.tif");
  expect_file("restored.tif", restore_stack(compute, first.view()).frames);
}

TEST_F(VolumeCommands, RestoreRefusesBadInputAndLeavesNothing) {
  save("small.tif", Volume<float>({3, 4, 5}));
  save("zeros.tif", Volume<float>(size));
  second.voxels[3] = std::nanf("");
  save("nan.tif", second);
  write("taken_mean.tif", "");
  expect_failure("restore a.tif -o out", {"HALF2", "--stack"});
  expect_failure("restore a.tif small.tif -o out", {"small.tif", "5 x 4 x 3", "17 x 14 x 12"});
  expect_failure("restore a.tif b.tif --mask small.tif -o out", {"small.tif", "5 x 4 x 3"});
  expect_failure("restore a.tif b.tif --mask zeros.tif --denoise 1 -o out", {"zeros.tif", "mask is empty"});
  expect_failure("restore a.tif b.tif --mask nan.tif -o out", {"nan.tif", "NaN"});
  expect_failure("restore a.tif nan.tif --denoise 1 -o out", {"nan.tif", "NaN"});
  expect_failure("restore a.tif b.tif --filter-bank 0.01 --overlap 1 -o out", {"--overlap", "0.999"});
  expect_failure("restore a.tif b.tif --denoise 1 -o taken", {"taken_mean.tif", "exists"});
  expect_failure("restore a.tif b.tif --denoise 1 -o out.png", {"out.png", "TIFF"});
  expect_failure("restore a.tif --stack -o a.tif --overwrite", {"also an input"});
}

TEST_F(VolumeCommands, DeconvolveReportsItsConvergence) {
  const Volume<float> psf = make_gaussian_psf(1, 0.5, 0.8, size);
  save("psf.mrc", psf);
  Volume<float> expected(size);
  const DeconvolveReport report = deconvolve(compute, first.view(), psf.view(), {}, expected.voxels.data());
  EXPECT_THAT(run("deconvolve a.tif --psf psf.mrc -o out.mrc"),
              testing::HasSubstr(fmt::format("Converged after {} iterations", report.iterations)));
  expect_file("out.mrc", expected);
  run("deconvolve a.tif --gaussian 1,0.5,0.8 -o out");
  expect_file("out.tif", expected);

  const Outcome capped = finish(start("deconvolve a.tif --psf psf.mrc --iterations 1 -o capped.tif -q"));
  EXPECT_EQ(capped.exit_code, 0);
  EXPECT_THAT(capped.err, testing::HasSubstr("not converged after 1 iteration,"));
}

TEST_F(VolumeCommands, DeconvolveRefusesBadInputAndLeavesNothing) {
  save("zeros.tif", Volume<float>({3, 3, 3}));
  expect_failure("deconvolve a.tif -o out.tif", {"--psf"});
  expect_failure("deconvolve a.tif --psf zeros.tif -o out.tif", {"zeros.tif", "sums to 0"});
  expect_failure("deconvolve zeros.tif --psf a.tif -o out.tif", {"a.tif", "larger"});
  expect_failure("deconvolve a.tif --gaussian 1,1 -o out.tif", {"--gaussian", "three"});
  expect_failure("deconvolve a.tif --gaussian 1,1,1 --tolerance -1 -o out.tif", {"--tolerance", "from 0 to 1"});
}

}  // namespace
}  // namespace beadtrack
