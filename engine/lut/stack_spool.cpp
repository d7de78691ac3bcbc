#include "engine/lut/stack_spool.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/error.h"
#include "engine/lut/scratch_file.h"

namespace beadtrack {
namespace {

void require(bool succeeded) {
  if (!succeeded) {
    throw Error("cannot keep the focus stack's regions in a temporary file: {}",
                std::generic_category().message(errno));
  }
}

/// Into the first rows and columns of `destination`.
void copy_rows(const ImageView& source, std::byte* destination, std::size_t pitch_bytes) {
  for (int y = 0; y < source.height && source.width > 0; ++y) {
    std::copy_n(source.address(0, y), source.row_bytes(), destination + y * pitch_bytes);
  }
}

}  // namespace

StackSpool::StackSpool(std::span<const Bead> beads, int roi_px, const ImageFormat& format, std::size_t block_bytes)
    : format_(format),
      tile_format_{roi_px, roi_px, format.type},
      grid_columns_((format.width + roi_px - 1) / roi_px),
      tile_indices_(static_cast<std::size_t>(grid_columns_) * ((format.height + roi_px - 1) / roi_px), -1) {
  const int side_px = 4 * roi_px + 2;
  for (const Bead& bead : beads) {
    for (const int cell :
         get_cells({get_region_start(bead.x_px, side_px), get_region_start(bead.y_px, side_px), side_px})) {
      if (tile_indices_[cell] < 0) {
        tile_indices_[cell] = static_cast<int>(tiles_.size());
        tiles_.push_back({cell % grid_columns_ * roi_px, cell / grid_columns_ * roi_px, roi_px});
      }
    }
  }
  block_frames_ = static_cast<int>(std::max<std::size_t>(block_bytes / (tile_format_.bytes() * tiles_.size()), 1));
  open_block_.resize(tiles_.size());
}

std::vector<int> StackSpool::get_cells(SquarePx square) const {
  const int tile_px = tile_format_.width;
  std::vector<int> cells;
  for (int row = std::max(square.top, 0) / tile_px; row * tile_px < std::min(square.top + square.side, format_.height);
       ++row) {
    for (int column = std::max(square.left, 0) / tile_px;
         column * tile_px < std::min(square.left + square.side, format_.width); ++column) {
      cells.push_back(row * grid_columns_ + column);
    }
  }
  return cells;
}

RectanglePx StackSpool::get_bounds() const {
  const auto [leftmost, rightmost] = std::ranges::minmax(tiles_, {}, &SquarePx::left);
  const auto [topmost, bottommost] = std::ranges::minmax(tiles_, {}, &SquarePx::top);
  return {leftmost.left, topmost.top, std::min(rightmost.left + rightmost.side, format_.width) - leftmost.left,
          std::min(bottommost.top + bottommost.side, format_.height) - topmost.top};
}

bool StackSpool::contains(SquarePx square) const {
  return std::ranges::all_of(get_cells(square), [&](int cell) { return tile_indices_[cell] >= 0; });
}

void StackSpool::add(const ImageView& frame) {
  if (frames_ == (spilled_blocks_ + 1) * block_frames_) {
    spill();
  }
  const std::size_t offset = frames_ % block_frames_ * tile_format_.bytes();
  for (std::size_t i = 0; i < tiles_.size(); ++i) {
    open_block_[i].resize(offset + tile_format_.bytes());
    copy_rows(frame.crop(tiles_[i].left, tiles_[i].top, tiles_[i].side, tiles_[i].side), &open_block_[i][offset],
              tile_format_.row_bytes());
  }
  ++frames_;
}

void StackSpool::spill() {
  if (!file_) {
    file_.reset(open_scratch_file());
  }
  require(file_ &&
          seek_to(file_.get(), std::uint64_t{tile_format_.bytes()} * block_frames_ * tiles_.size() * spilled_blocks_));
  for (const auto& tile : open_block_) {
    require(std::fwrite(tile.data(), tile.size(), 1, file_.get()) == 1);
  }
  require(std::fflush(file_.get()) == 0);
  ++spilled_blocks_;
}

void StackSpool::replay(SquarePx square, const std::function<void(int, const Part&)>& visit) const {
  const int left = std::max(square.left, 0);
  const int top = std::max(square.top, 0);
  Image image(ImageFormat{std::min(square.left + square.side, format_.width) - left,
                          std::min(square.top + square.side, format_.height) - top, format_.type});
  std::fill_n(image.data(), image.format().bytes(), std::byte{});
  const Part part{image.view(), left, top};
  std::vector<int> indices = get_cells(square);
  std::ranges::transform(indices, indices.begin(), [&](int cell) { return tile_indices_[cell]; });
  std::erase(indices, -1);

  const std::size_t block_bytes = tile_format_.bytes() * block_frames_;
  std::vector<std::byte> spilled(spilled_blocks_ > 0 ? block_bytes * indices.size() : 0);
  for (int frame = 0; frame < frames_; ++frame) {
    const int block = frame / block_frames_;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (block < spilled_blocks_ && frame % block_frames_ == 0) {
        const std::scoped_lock lock(file_mutex_);
        require(seek_to(file_.get(), std::uint64_t{block_bytes} * (block * tiles_.size() + indices[i])) &&
                std::fread(&spilled[i * block_bytes], block_bytes, 1, file_.get()) == 1);
      }
      const std::byte* frames = block < spilled_blocks_ ? &spilled[i * block_bytes] : open_block_[indices[i]].data();
      const SquarePx tile = tiles_[indices[i]];
      const ImageView source = ImageView(tile_format_, frames + frame % block_frames_ * tile_format_.bytes())
                                   .crop(left - tile.left, top - tile.top, part.image.width, part.image.height);
      const std::byte* corner = part.image.address(std::max(tile.left - left, 0), std::max(tile.top - top, 0));
      copy_rows(source, image.data() + (corner - part.image.data), part.image.pitch_bytes);
    }
    visit(frame, part);
  }
}

}  // namespace beadtrack
