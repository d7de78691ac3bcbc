#include "stages/repair/repair_kernels.h"

#include "stages/repair/contamination.h"

namespace beadtrack {
inline namespace BT_ISA {

using PixelCount = unsigned long long;
inline constexpr int noise_windows_across = 48;

template <class Pixels>
struct SampleNoise {
  Pixels image;
  float* roughness;

  BT_INLINE void operator()(int channel, int row, int column, std::size_t i) const {
    roughness[i] = image.sample_roughness(column, row, noise_windows_across, channel);
  }
};

/// A block for each interior row.
template <class Pixels>
struct FlagRows {
  Pixels image;
  ContaminationRule<Pixels> rule;
  int radius_px;
  std::uint8_t* flags;
  int* flagged_in_row;
  PixelCount* total;

  BT_INLINE void operator()(const Block& block) const {
    const int y = static_cast<int>(block.get_index()) + radius_px;
    int count = 0;
    rule.flag_row(block, image, y, flags + static_cast<std::size_t>(y) * image.width,
                  [&](int /*x*/) BT_LAMBDA { ++count; });
    count = block.sum(count);
    if (block.is_first_thread()) {
      flagged_in_row[block.get_index()] = count;
      add_atomically<PixelCount>(total, count);
    }
  }
};

template <class Pixels>
struct ReplaceRows {
  FlagRows<Pixels> rows;
  bool replace;
  PixelCount* total;

  BT_INLINE void operator()(const Block& block) const {
    if (rows.flagged_in_row[block.get_index()] == 0) {
      return;
    }
    const int y = static_cast<int>(block.get_index()) + rows.radius_px;
    const int width = rows.image.width;
    int count = 0;
    rows.rule.for_each_flag(block, rows.flags + static_cast<std::size_t>(y) * width, width, [&](int x) BT_LAMBDA {
      typename Pixels::Colour unused;
      auto* colour = replace ? rows.image.at(x, y) : unused.data();
      count += rows.rule.compute_mean_of_donors(rows.image, rows.flags, x, y, colour) ? 1 : 0;
    });
    count = block.sum(count);
    if (block.is_first_thread()) {
      add_atomically<PixelCount>(total, count);
    }
  }
};

template <class Pixels>
RepairReport repair_image(Compute& compute, const Pixels& image, const RepairSettings& settings, std::uint8_t* flags,
                          bool replace) {
  using Rule = ContaminationRule<Pixels>;
  const int radius_px = settings.radius_px;
  compute.zero(flags, static_cast<std::size_t>(image.width) * image.height);
  if (std::min(image.width, image.height) <= 2 * radius_px) {
    return {.threshold = settings.threshold.value_or(0)};
  }
  const auto noise = [&] {
    const Grid windows{Pixels::channels, noise_windows_across, noise_windows_across};
    const Buffer<float> roughness(compute, windows.count());
    for_each(compute, windows, SampleNoise<Pixels>{image, roughness.data()});
    std::vector<float> values = roughness.download();
    return estimate_noise(values);
  };
  const Rule rule =
      settings.threshold ? Rule::with_threshold(radius_px, *settings.threshold) : Rule::for_noise(radius_px, noise());

  const Blocks blocks{static_cast<std::size_t>(image.height - 2 * radius_px)};
  const Buffer<int> flagged_in_row(compute, blocks.count);
  const Buffer<PixelCount> totals(compute, 2);
  totals.zero();
  const FlagRows<Pixels> rows{image, rule, radius_px, flags, flagged_in_row.data(), totals.data()};
  for_each_block(compute, blocks, rows);
  for_each_block(compute, blocks, ReplaceRows<Pixels>{rows, replace, totals.data() + 1});
  const std::vector<PixelCount> counts = totals.download();
  return {counts[0], counts[1], rule.get_threshold()};
}

/// A block for each row. Integers are summed exactly.
template <class Sample>
struct SumRowErrors {
  using Sum = std::conditional_t<std::is_integral_v<Sample>, std::int64_t, double>;

  const Sample* first;
  const Sample* second;
  std::size_t stride;
  int count;
  Sum* sums;

  BT_INLINE void operator()(const Block& block) const {
    using Difference = std::conditional_t<sizeof(Sample) == 1, int, Sum>;
    const std::size_t row = block.get_index() * stride;
    Sum total = 0;
    block.for_each(count, [&](int i) BT_LAMBDA {
      total += square(static_cast<Difference>(first[row + i]) - static_cast<Difference>(second[row + i]));
    });
    total = block.sum(total);
    if (block.is_first_thread()) {
      sums[block.get_index()] = total;
    }
  }
};

template <class Sample>
double sum_errors(Compute& compute, const StillImageFormat& format, const void* first, const void* second,
                  int border_px) {
  using Kernel = SumRowErrors<Sample>;
  const std::size_t stride = static_cast<std::size_t>(format.plane.width) * format.channels;
  const std::size_t corner = border_px * (stride + format.channels);
  const Buffer<typename Kernel::Sum> sums(compute, format.plane.height - 2 * border_px);
  for_each_block(compute, {sums.size()},
                 Kernel{static_cast<const Sample*>(first) + corner, static_cast<const Sample*>(second) + corner, stride,
                        (format.plane.width - 2 * border_px) * format.channels, sums.data()});
  std::conditional_t<std::is_integral_v<Sample>, std::uint64_t, double> total = 0;
  for (const auto row : sums.download()) {
    total += row;
  }
  return static_cast<double>(total);
}

template <class Sample>
RepairReport repair_samples(Compute& compute, const StillImageFormat& format, void* pixels,
                            const RepairSettings& settings, std::uint8_t* flags, bool replace) {
  auto* samples = static_cast<Sample*>(pixels);
  const int width = format.plane.width;
  const int height = format.plane.height;
  return format.channels == 1
             ? repair_image(compute, PixelPlane<Sample, 1>{samples, width, height, width}, settings, flags, replace)
             : repair_image(compute, PixelPlane<Sample, 3>{samples, width, height, 3 * width}, settings, flags,
                            replace);
}

}  // namespace BT_ISA

template <class Side>
RepairReport flag_and_replace(Side, Compute& compute, const StillImageFormat& format, void* pixels,
                              const RepairSettings& settings, std::uint8_t* flags, bool replace) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  constexpr std::array by_type{repair_samples<std::uint8_t>, repair_samples<std::uint16_t>, repair_samples<float>};
  return by_type.at(static_cast<std::size_t>(format.plane.type))(compute, format, pixels, settings, flags, replace);
}

template <class Side>
double sum_squared_error(Side, Compute& compute, const StillImageFormat& format, const void* first, const void* second,
                         int border_px) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  constexpr std::array by_type{sum_errors<std::uint8_t>, sum_errors<std::uint16_t>, sum_errors<float>};
  return by_type.at(static_cast<std::size_t>(format.plane.type))(compute, format, first, second, border_px);
}

template RepairReport flag_and_replace(CurrentBackend, Compute&, const StillImageFormat&, void*, const RepairSettings&,
                                       std::uint8_t*, bool);
template double sum_squared_error(CurrentBackend, Compute&, const StillImageFormat&, const void*, const void*, int);

}  // namespace beadtrack
