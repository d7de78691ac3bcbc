#include "stages/repair/region_repair.h"

#include "stages/repair/contamination.h"

namespace beadtrack {
namespace {

template <class Sample>
class RegionRepair {
 public:
  /// Nothing is written until all is read, so that regions that overlap do not depend on each other.
  void repair(Compute& compute, const ImageFormat& format, std::byte* frame, std::span<const Region> regions,
              int roi_px) {
    const Grey whole{reinterpret_cast<Sample*>(frame), format.width, format.height, format.width};
    const std::size_t groups = (regions.size() + regions_per_group - 1) / regions_per_group;
    // A region with more than this cannot be tracked.
    const std::size_t max_fixes = square(roi_px) / 8;
    fixes_.resize(std::max(groups, fixes_.size()));
    for (std::vector<Fix>& fixes : fixes_) {
      fixes.clear();
      fixes.reserve(max_fixes * regions_per_group);
    }
    const Blocks blocks{.count = groups, .scratch_bytes = static_cast<std::size_t>(square(roi_px + 2))};
    for_each_block(compute, blocks, [&](const Block& block) {
      const auto remaining = regions.subspan(block.get_index() * regions_per_group);
      for (const Region& region : remaining.first(std::min(remaining.size(), regions_per_group))) {
        find_fixes(block, with_border(whole, region, roi_px), max_fixes, fixes_[block.get_index()]);
      }
    });
    for (const std::vector<Fix>& fixes : fixes_) {
      for (const Fix& fix : fixes) {
        *fix.pixel = fix.value;
      }
    }
  }

 private:
  using Grey = PixelPlane<Sample, 1>;
  struct Fix {
    Sample* pixel;
    Sample value;
  };
  static constexpr std::size_t regions_per_group = 32;
  static constexpr int windows_across = 8;

  static Grey with_border(const Grey& whole, const Region& region, int roi_px) {
    const auto within = [](std::int64_t position, int side) {
      return static_cast<int>(std::clamp<std::int64_t>(position, 0, side));
    };
    const int left = within(region.left - 1LL, whole.width);
    const int top = within(region.top - 1LL, whole.height);
    const int width = within(region.left + 1LL + roi_px, whole.width) - left;
    const int height = within(region.top + 1LL + roi_px, whole.height) - top;
    return width < 3 || height < 3 ? Grey{} : Grey{whole.at(left, top), width, height, whole.stride};
  }

  static void find_fixes(const Block& block, const Grey& part, std::size_t max_fixes, std::vector<Fix>& fixes) {
    if (part.samples == nullptr) {
      return;
    }
    std::array<float, windows_across * windows_across> roughness;
    for (int i = 0; i < windows_across * windows_across; ++i) {
      roughness[i] = part.sample_roughness(i % windows_across, i / windows_across, windows_across, 0);
    }
    const auto rule = ContaminationRule<Grey>::for_noise(1, estimate_noise(roughness));

    auto* flags = block.get_scratch<std::uint8_t>();
    std::fill_n(flags, part.width * part.height, 0);
    const std::size_t first = fixes.size();
    for (int y = 1; y < part.height - 1; ++y) {
      rule.flag_row(block, part, y, flags + y * part.width, [&](int x) {
        if (fixes.size() - first < max_fixes) {
          fixes.push_back({part.at(x, y), *part.at(x, y)});
        }
      });
    }
    for (Fix& fix : std::span(fixes).subspan(first)) {
      const std::ptrdiff_t position = fix.pixel - part.samples;
      rule.compute_mean_of_donors(part, flags, static_cast<int>(position % part.stride),
                                  static_cast<int>(position / part.stride), &fix.value);
    }
  }

  std::vector<std::vector<Fix>> fixes_;  ///< by group
};

class RegionRepairStage final : public PixelRepairStage {
 public:
  explicit RegionRepairStage(int threads) : compute_({.backend = BackendKind::cpu, .threads = threads}) {}

  void repair(const ImageFormat& format, std::byte* frame, std::span<const Region> regions, int roi_px) override {
    validate_roi(roi_px);
    with_pixel_type(format.type, [&]<class Sample>(Sample) {
      std::get<RegionRepair<Sample>>(repairs_).repair(compute_, format, frame, regions, roi_px);
    });
  }

 private:
  Compute compute_;
  std::tuple<RegionRepair<std::uint8_t>, RegionRepair<std::uint16_t>, RegionRepair<float>> repairs_;
};

}  // namespace

std::unique_ptr<PixelRepairStage> make_region_repair(int threads) {
  return std::make_unique<RegionRepairStage>(threads);
}

}  // namespace beadtrack
