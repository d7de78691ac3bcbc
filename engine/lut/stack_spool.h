#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/image.h"
#include "core/lookup_table.h"

namespace beadtrack {

/// A square in the frame. It may stick out.
struct SquarePx {
  int left;
  int top;
  int side;
};

struct RectanglePx {
  int left;
  int top;
  int width;
  int height;
};

/// Keeps the tiles around the beads of every frame, in blocks of frames. Full blocks go to a temporary file.
class StackSpool {
 public:
  /// The part of a square that lies in one frame, with its corner at (left, top).
  struct Part {
    ImageView image;
    int left;
    int top;
  };

  /// Tiles have a side of `roi_px`, and reach at least twice that from each bead.
  StackSpool(std::span<const Bead> beads, int roi_px, const ImageFormat& format,
             std::size_t block_bytes = std::size_t{256} << 20U);

  [[nodiscard]] const ImageFormat& format() const { return format_; }
  [[nodiscard]] const std::vector<SquarePx>& get_tiles() const { return tiles_; }
  /// Of the tiles, within the frame.
  [[nodiscard]] RectanglePx get_bounds() const;
  /// Whether every pixel of the square that is in the frame is kept.
  [[nodiscard]] bool contains(SquarePx square) const;
  void add(const ImageView& frame);
  /// Calls `visit` for each frame, in order. Pixels that are not kept are zero. Threads may call this together once
  /// all frames are added.
  void replay(SquarePx square, const std::function<void(int frame, const Part&)>& visit) const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  /// The indices into `tile_indices_` of the tiles that the square touches.
  [[nodiscard]] std::vector<int> get_cells(SquarePx square) const;
  void spill();

  ImageFormat format_;
  ImageFormat tile_format_;
  int grid_columns_;
  std::vector<int> tile_indices_;  ///< per cell of the frame's grid: into `tiles_`, or -1
  std::vector<SquarePx> tiles_;
  int block_frames_ = 1;
  std::vector<std::vector<std::byte>> open_block_;  ///< per tile
  int frames_ = 0;
  int spilled_blocks_ = 0;
  std::unique_ptr<std::FILE, Close> file_;
  mutable std::mutex file_mutex_;
};

}  // namespace beadtrack
