#include "stages/align/layout.h"

#include <bit>
#include <cmath>

#include "core/error.h"
#include "core/math/scalar.h"
#include "core/require_range.h"

namespace beadtrack {
namespace {

constexpr double mask_radius_per_side = 0.48;
/// The search is binned by two if that leaves the mask this wide, and further to keep within the largest extent.
constexpr int min_search_extent = 44;
constexpr int largest_search_extent = 1024;
constexpr int largest_turning_extent = 384;
/// The cost of trying every centre grows as the fourth power of the radius.
constexpr double largest_grid_radius = 20;

std::vector<std::uint8_t> make_mask_for(const ImageFormat& format, const ImageView& input) {
  std::vector<std::uint8_t> mask(format.pixel_count());
  if (input.data == nullptr && input.width == 0) {
    for (int y = 0; y < format.height; ++y) {
      const double capacity = square(mask_radius_per_side) - square((y - (format.height - 1) / 2.0) / format.height);
      for (int x = 0; x < format.width; ++x) {
        mask[static_cast<std::size_t>(y) * format.width + x] =
            square(x - (format.width - 1) / 2.0) <= capacity * square(format.width) ? 1 : 0;
      }
    }
    return mask;
  }
  validate(input);
  if (input.width != format.width || input.height != format.height) {
    throw Error("the mask has {} x {} pixels, but the references have {} x {}", input.width, input.height, format.width,
                format.height);
  }
  std::ranges::transform(to_floats(input), mask.begin(), [](float value) { return std::abs(value) > 0 ? 1 : 0; });
  return mask;
}

/// Cuts away the empty rows and columns around it.
Support trim_whitespace(const Support& whole) {
  int left = whole.width;
  int top = whole.height;
  int right = -1;
  int bottom = -1;
  for (int y = 0; y < whole.height; ++y) {
    for (int x = 0; x < whole.width; ++x) {
      if (whole.inside[static_cast<std::size_t>(y) * whole.width + x] != 0) {
        left = std::min(left, x);
        right = std::max(right, x);
        top = std::min(top, y);
        bottom = y;
      }
    }
  }
  Support part{whole.left + left, whole.top + top, std::max(0, right + 1 - left), std::max(0, bottom + 1 - top), {}};
  for (int y = top; y <= bottom; ++y) {
    const std::uint8_t* row = &whole.inside[static_cast<std::size_t>(y) * whole.width + left];
    part.inside.insert(part.inside.end(), row, row + part.width);
  }
  return part;
}

double find_farthest_from_centre(const Support& support, const Level& level) {
  double farthest = 0;
  for (int y = 0; y < support.height; ++y) {
    for (int x = 0; x < support.width; ++x) {
      if (support.inside[static_cast<std::size_t>(y) * support.width + x] != 0) {
        farthest = std::max<double>(farthest, square(static_cast<float>(support.left + x) - level.centre_x) +
                                                  square(static_cast<float>(support.top + y) - level.centre_y));
      }
    }
  }
  return std::sqrt(farthest);
}

}  // namespace

void validate(const AlignSettings& settings) {
  require_range("the longest shift", settings.max_shift_px.value_or(0), 0, max_frame_side_px);
  require_range("the least overlap", settings.min_overlap, 0.05, 1);
  require_range("the number of poses to keep", settings.keep_best, 1, 1e6);
  if (const int binning = settings.search_binning;
      binning != 0 && (binning < 0 || binning > 1024 || !std::has_single_bit(static_cast<unsigned>(binning)))) {
    throw Error("the search's binning is {}; it must be 0, or a power of two up to 1024", binning);
  }
}

AlignLayout::AlignLayout(const ImageFormat& format, const ImageView& supplied_mask, const AlignSettings& align_settings)
    : settings(align_settings),
      width(format.width),
      height(format.height),
      max_shift_px(settings.max_shift_px.value_or(std::max(10, std::min(width, height) / 4))) {
  validate(settings);
  if (std::min(width, height) < min_aligned_side_px || std::max(width, height) > max_aligned_side_px) {
    throw Error("images of {} x {} pixels cannot be aligned; each side must be {} to {} px", width, height,
                min_aligned_side_px, max_aligned_side_px);
  }
  mask = make_mask_for(format, supplied_mask);
  add_level();
  support = get_cells_in_mask(levels[0]);
  const int narrow = std::min(support.width, support.height);
  if (narrow == 0) {
    throw Error("the mask is empty");
  }
  if (narrow < min_aligned_side_px - 2) {
    throw Error("the mask spans {} x {} pixels, which is too few to align by", support.width, support.height);
  }
  radius_px = std::min<double>(find_farthest_from_centre(support, levels[0]), std::min(width, height));

  int binning = settings.search_binning;
  if (binning == 0) {
    const double wide = settings.rotation ? 2 * radius_px : std::max(support.width, support.height);
    const int largest = settings.rotation ? largest_turning_extent : largest_search_extent;
    binning = 1;
    while (narrow >= 2 * binning * min_search_extent && (binning == 1 || wide > binning * largest)) {
      binning *= 2;
    }
  } else if (binning > 1 && narrow / binning < min_aligned_side_px) {
    throw Error("binning by {} leaves too little of a mask that is {} px across", binning, narrow);
  }
  const auto area = std::ranges::count(support.inside, 1);
  while (levels.back().binning < binning) {
    add_level();
    Support cells = get_cells_in_mask(levels.back());
    // Binning would lose a mask of thin lines.
    if (2 * std::ranges::count(cells.inside, 1) * square(levels.back().binning) < area) {
      break;
    }
    support = std::move(cells);
    ++search_level;
  }
  if (settings.rotation) {
    support = get_cells_in_disc(search());
    while (radius_px / levels.back().binning >= largest_grid_radius) {
      add_level();
    }
  }
}

void AlignLayout::add_level() {
  const int binning = 1 << levels.size();
  const int columns = (width + binning - 1) / binning;
  const int rows = (height + binning - 1) / binning;
  const int stride = round_up(columns, row_multiple) + 2 * Level::border_columns;
  const auto centre = [&](int side) { return static_cast<float>(side - binning) / static_cast<float>(2 * binning); };
  levels.push_back({binning, columns, rows, stride,
                    pyramid_floats + Level::border_rows * stride + Level::border_columns, centre(width), centre(height),
                    Bands(columns, rows)});
  pyramid_floats += static_cast<std::size_t>(stride) * (rows + 2 * Level::border_rows);
}

/// Those that are at least half in the mask, or in its mirror image if that is tried too.
Support AlignLayout::get_cells_in_mask(const Level& level) const {
  Support cells{0, 0, level.width, level.height, {}};
  const int halvings = std::countr_zero(static_cast<unsigned>(level.binning));
  for (int row = 0; row < level.height; ++row) {
    std::vector<int> counts(level.width);
    for (int y = row * level.binning; y < std::min(height, (row + 1) * level.binning); ++y) {
      const std::uint8_t* line = &mask[static_cast<std::size_t>(y) * width];
      for (int x = 0; x < width; ++x) {
        counts[x >> halvings] += line[x] | (settings.mirror ? line[width - 1 - x] : 0);
      }
    }
    for (const int count : counts) {
      cells.inside.push_back(2 * count >= square(level.binning) ? 1 : 0);
    }
  }
  return trim_whitespace(cells);
}

Support AlignLayout::get_cells_in_disc(const Level& level) const {
  const double radius = radius_px / level.binning;
  const int side = static_cast<int>(2 * radius) + 3;
  Support cells{static_cast<int>(std::floor(level.centre_x - radius)),
                static_cast<int>(std::floor(level.centre_y - radius)),
                side,
                side,
                {}};
  for (int y = cells.top; y < cells.top + side; ++y) {
    for (int x = cells.left; x < cells.left + side; ++x) {
      cells.inside.push_back(std::hypot(x - double{level.centre_x}, y - double{level.centre_y}) <= radius ? 1 : 0);
    }
  }
  return trim_whitespace(cells);
}

std::vector<float> AlignLayout::mask_level(bool mirrored) const {
  const Level& level = levels[0];
  std::vector<float> values(level.origin + static_cast<std::size_t>(level.stride) * height);
  for (std::size_t y = 0; y < static_cast<std::size_t>(height); ++y) {
    for (int x = 0; x < width; ++x) {
      values[level.origin + y * level.stride + x] =
          mask[y * width + (mirrored ? width - 1 - x : x)] != 0 ? 0 : not_a_number<float>;
    }
  }
  return values;
}

}  // namespace beadtrack
