#include <algorithm>

#include "stages/stack_restoration.h"
#include "tests/stages/restore/reference_restoration.h"

namespace beadtrack {
namespace {

constexpr std::array every_map{&AllMaps::half1,       &AllMaps::half2,     &AllMaps::mean,       &AllMaps::signal,
                               &AllMaps::deconvolved, &AllMaps::convolved, &AllMaps::filter_bank};

RestoreSettings get_all_stages() {
  return {.denoise_iterations = 1, .deconvolve_iterations = 1, .band_step = 0.1F, .difference_iterations = 2};
}

class Restore : public ComputeTest {
 protected:
  Restore() { make_scene({14, 15, 18}); }

  void make_scene(const Grid& size) {
    job = {size, {}};
    truth = make_blobs(size, 1);
    first = add_gaussian_noise(truth, 2, 0.2);
    second = add_gaussian_noise(truth, 3, 0.2);
  }

  void add_mask() {
    job.mask.resize(truth.size());
    // Any value but zero is inside.
    std::ranges::transform(truth, job.mask.begin(), [](double value) { return value > 1e-3 ? 255 : 0; });
  }

  template <class Real>
  AllMaps run(const RestoreSettings& settings, Compute* other = nullptr) {
    const auto a = convert_value<Real>(first);
    const auto b = convert_value<Real>(second);
    std::vector maps(every_map.size(), std::vector<Real>(a.size()));
    report = restore<Real>(
        other != nullptr ? *other : compute(),
        {{job.size, a.data()}, {job.size, b.data()}, {job.size, job.mask.empty() ? nullptr : job.mask.data()}},
        settings,
        {maps[0].data(), maps[1].data(), maps[2].data(), maps[3].data(), maps[4].data(), maps[5].data(),
         maps[6].data()});
    AllMaps all;
    for (std::size_t i = 0; i < maps.size(); ++i) {
      all.*every_map[i] = convert_value<double>(maps[i]);
    }
    return all;
  }

  static void expect_same(const AllMaps& found, const AllMaps& expected, double tolerance) {
    for (std::size_t i = 0; i < every_map.size(); ++i) {
      EXPECT_LE(compute_relative_error(found.*every_map[i], expected.*every_map[i]), tolerance) << "map " << i;
    }
  }

  void expect_definition(const RestoreSettings& settings) {
    const AllMaps expected = job.run(first, second, settings);
    // Rounding is magnified where two knots of a distribution nearly meet.
    expect_same(run<double>(settings), expected, 1e-9);
    expect_same(run<float>(settings), expected, 1e-3);
  }

  SlowRestoration job;
  Doubles truth;
  Doubles first;
  Doubles second;
  RestoreReport report;
};
BEADTRACK_ON_EACH_BACKEND(Restore);

TEST_P(Restore, EachStageMatchesItsDefinition) {
  for (const bool masked : {false, true}) {
    if (masked) {
      add_mask();
    }
    expect_definition({});
    expect_definition({.denoise_iterations = 2});
    expect_definition({.denoise_iterations = 1, .signed_signal = true});
    expect_definition({.deconvolve_iterations = 2, .regularisation = 0.01F, .fixed_sigmas = {{0.2, 0.3}, {1.5, 0.4}}});
    expect_definition({.difference_iterations = 3, .difference_width = 0.8F});
  }
  expect_definition({.band_step = 0.05F});
  expect_definition({.band_step = 0.11F, .band_overlap = 0.25F, .band_weight = BandWeight::mean, .band_power = 1.5F});
}

TEST_P(Restore, AllStagesMatchTheDefinitionAtAnySize) {
  RestoreSettings settings = get_all_stages();
  settings.fixed_sigmas = {{0.3, 0.35}};
  for (const Grid size : {Grid{20, 20, 20}, Grid{1, 37, 41}, Grid{13, 17, 11}}) {
    SCOPED_TRACE(to_string(size));
    make_scene(size);
    add_mask();
    expect_definition(settings);
  }
}

TEST_P(Restore, BringsTheHalvesNearerTheTruth) {
  const double before = compute_relative_error(first, truth);
  EXPECT_LT(compute_relative_error(run<float>({.band_step = 0.05F}).half1, truth), 0.6 * before);
  EXPECT_LT(compute_relative_error(run<float>({.difference_iterations = 2}).half1, truth), 0.9 * before);
  add_mask();
  EXPECT_LT(compute_relative_error(run<float>({.denoise_iterations = 1}).half1, truth), 0.8 * before);
}

TEST_P(Restore, TheSearchEndsAtAMinimumOfTheMisfit) {
  first = job.apply_filter(first, [](double q) { return std::exp(-q / (2 * 0.15 * 0.15)); });
  for (const float start : {0.05F, 0.2F, 2.0F}) {
    run<double>({.deconvolve_iterations = 1, .start_sigma = start});
    const SigmaPair sigmas = report.sigmas.at(0);
    for (const double factor : {0.999, 1.001}) {
      EXPECT_LT(job.compute_misfit(first, second, sigmas[0]), job.compute_misfit(first, second, factor * sigmas[0]));
    }
    EXPECT_LT(sigmas[0], 0.3);
    // The sharper half has more detail than the mean of both.
    EXPECT_EQ(sigmas[1], 2);
    run<float>({.deconvolve_iterations = 1, .start_sigma = start});
    EXPECT_NEAR(report.sigmas.at(0)[0], sigmas[0], 1e-5);
  }
}

TEST_P(Restore, TheDeconvolvedMapUndoesAKnownBlur) {
  first = second = job.apply_filter(truth, [](double q) { return std::exp(-q / (2 * 0.15 * 0.15)); });
  const AllMaps maps =
      run<float>({.deconvolve_iterations = 1, .regularisation = 1e-6F, .fixed_sigmas = {{0.15, 0.15}}});
  EXPECT_GT(compute_relative_error(maps.signal, truth), 0.2);
  EXPECT_LT(compute_relative_error(maps.deconvolved, truth), 0.02);
  EXPECT_LT(compute_relative_error(maps.convolved, first), 1e-3);
}

TEST_P(Restore, GivesTheSameBitsInPlaceAndWithAnyThreads) {
  make_scene({40, 56, 64});
  const AllMaps expected = run<float>(get_all_stages());
  Compute other({.backend = GetParam(), .threads = 1});
  expect_same(run<float>(get_all_stages(), &other), expected, 0);

  // In the backend's own memory, and the second not aligned.
  const Buffer<float> a(compute(), convert_value<float>(first));
  const Buffer<float> b(compute(), second.size() + 1);
  b.upload(convert_value<float>(second), 1);
  restore<float>(compute(), {{job.size, a.data()}, {job.size, b.data() + 1}}, get_all_stages(),
                 {a.data(), b.data() + 1});
  std::vector<float> found(second.size());
  b.download(found, 1);
  EXPECT_EQ(compute_relative_error(a.download(), expected.half1), 0);
  EXPECT_EQ(compute_relative_error(found, expected.half2), 0);
}

TEST_P(Restore, TheMapsScaleWithTheHalves) {
  const AllMaps expected = run<float>(get_all_stages());
  for (const int exponent : {-100, 200}) {
    for (Doubles* half : {&first, &second}) {
      std::ranges::for_each(*half, [&](double& value) { value = std::ldexp(value, exponent); });
    }
    AllMaps found = run<float>(get_all_stages());
    for (const auto map : every_map) {
      std::ranges::for_each(found.*map, [&](double& value) { value = std::ldexp(value, exponent < 0 ? 100 : -100); });
    }
    expect_same(found, expected, 1e-5);
  }
}

TEST_P(Restore, ConstantHalvesStayConstant) {
  for (const double level : {0.0, 3.7, -3.7}) {
    first = second = Doubles(truth.size(), level);
    const AllMaps maps = run<float>({.deconvolve_iterations = 3, .difference_iterations = 2});
    EXPECT_LT(compute_relative_error(maps.half1, first), 1e-3);
    EXPECT_LT(compute_relative_error(maps.deconvolved, first), 1e-3);
  }
  first.assign(truth.size(), 5);
  EXPECT_EQ(run<double>({.difference_iterations = 2}).half1, first);
}

TEST_P(Restore, DegenerateHalvesGiveFiniteMaps) {
  const auto expect_finite = [&](const RestoreSettings& settings) {
    const AllMaps maps = run<float>(settings);
    for (const auto map : every_map) {
      EXPECT_TRUE(std::ranges::all_of(maps.*map, [](double value) { return std::isfinite(value); }));
    }
  };
  expect_finite({.deconvolve_iterations = 1, .regularisation = 0, .fixed_sigmas = {{0.005, 0.005}}, .band_step = 0.2F});
  second = first;
  expect_finite(get_all_stages());
  EXPECT_EQ(run<float>({.difference_iterations = 2}).half2, first);
  for (const double level : {0.0, 1.0}) {
    first = second = Doubles(truth.size(), level);
    expect_finite(get_all_stages());
  }
  for (const Grid size : {Grid{1, 1, 1}, Grid{2, 1, 1}, Grid{3, 4, 5}}) {
    make_scene(size);
    expect_finite(get_all_stages());
  }
}

TEST_P(Restore, RefusesBadInput) {
  const auto refuses = [&](const RestoreSettings& settings, const std::string& words) {
    expect_refusal([&] { run<float>(settings); }, words);
  };
  refuses({.denoise_iterations = -1}, "denoising iterations is -1");
  refuses({.start_sigma = 0}, "starting sigma is 0");
  refuses({.deconvolve_iterations = 3, .fixed_sigmas = {{1, 1}, {1, 1}}}, "2 pairs");
  refuses({.band_step = 0.01F, .band_overlap = 1}, "overlap is 1");
  refuses({.band_step = 1e-6F}, "at most 10000");
  refuses({.band_step = std::nanf("")}, "step is nan");
  refuses({.deconvolve_iterations = 9, .fixed_sigmas = {{0.05, 0.05}}}, "diverged");
  job.mask.assign(truth.size(), 0);
  refuses({}, "the mask is empty");
  job.mask[5] = 1;
  refuses({}, "the mask has one voxel");
  job.mask.clear();
  second[7] = std::nan("");
  second[9] = -HUGE_VAL;
  refuses({}, "the second half is NaN or infinite at 2 of its 3780 voxels");

  const auto with_sizes = [&](const Grid& one, const Grid& two, const Grid& mask_size, const std::string& words) {
    const std::uint8_t mask = 1;
    const HalfMaps<double> input{{one, first.data()}, {two, second.data()}, {mask_size, &mask}};
    expect_refusal([&] { restore<double>(compute(), input, get_all_stages(), {first.data(), second.data()}); }, words);
  };
  with_sizes({2, 3, 4}, {4, 3, 2}, {2, 3, 4}, "differ in size: 4 x 3 x 2 and 2 x 3 x 4");
  with_sizes({2, 3, 4}, {2, 3, 4}, {1, 1, 1}, "the mask's size");
  with_sizes({0, 3, 4}, {0, 3, 4}, {0, 3, 4}, "is empty");
  with_sizes({2048, 2048, 2048}, {2048, 2048, 2048}, {2048, 2048, 2048}, "more than the");
  if (const Grid huge{1280, 1280, 1280}; compute().get_available_bytes() < 5 * sizeof(double) * huge.count()) {
    with_sizes(huge, huge, huge, "restoring 1280 x 1280 x 1280 voxels needs");
  }
}

TEST_P(Restore, ReportsProgressAndCanBeStopped) {
  Doubles fractions;
  const HalfMaps<double> input{{job.size, first.data()}, {job.size, second.data()}};
  Doubles a(first.size());
  Doubles b(first.size());
  restore<double>(compute(), input, get_all_stages(), {a.data(), b.data()},
                  [&](std::uint64_t done, std::uint64_t total) { fractions.push_back(1.0 * done / total); });
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_GT(fractions.size(), 10);
  EXPECT_EQ(fractions.back(), 1);
  const ProgressCallback stop = [](auto...) { throw Error("stopped"); };
  expect_refusal([&] { restore<double>(compute(), input, get_all_stages(), {a.data(), b.data()}, stop); }, "stopped");
}

TEST_P(Restore, AStackKeepsItsFramesAndLevelAndLosesNoise) {
  // Rings that widen with the frame, on a bright background. The last frame has no partner.
  const Grid size{41, 48, 48};
  Doubles clean;
  for (int z = 0; z < size.depth; ++z) {
    for (int i = 0; i < 48 * 48; ++i) {
      const double radius = std::hypot(i % 48 - 23.5, std::floor(i / 48.0) - 23.5);
      clean.push_back(100 + 30 * std::cos(radius * (0.9 - 0.005 * z)) * std::exp(-radius * radius / 200));
    }
  }
  const auto noisy = convert_value<float>(add_gaussian_noise(clean, 1, 5));
  const Volume<float> restored = restore_stack(compute(), {size, noisy.data()}).frames;
  EXPECT_EQ(restored.size, size);
  // The last frame's rings must not show in the first.
  const auto first_frame = [](const auto& frames) { return Doubles(frames.begin(), frames.begin() + 48 * 48); };
  EXPECT_LT(compute_relative_error(first_frame(restored.voxels), first_frame(clean)),
            0.5 * compute_relative_error(first_frame(noisy), first_frame(clean)));
  EXPECT_LT(compute_relative_error(restored.voxels, clean), 0.5 * compute_relative_error(noisy, clean));
  EXPECT_LT(compute_relative_error(restore_stack(compute(), {size, noisy.data()}, {}).frames.voxels,
                                   convert_value<double>(noisy)),
            1e-6);
  expect_refusal([&] { restore_stack(compute(), {{1, 48, 48}, noisy.data()}); }, "one frame");
}

}  // namespace
}  // namespace beadtrack
