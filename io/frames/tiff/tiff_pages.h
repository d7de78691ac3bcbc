#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/image.h"
#include "io/frames/samples.h"
#include "io/frames/tiff/tiff_chain.h"
#include "io/frames/tiff/tiff_handle.h"

namespace beadtrack {

/// The pixels of a TIFF file's pages, which must be of one format. What the pages mean is left to tiff_metadata.h.
class TiffPages {
 public:
  /// Throws unless the first page is whole.
  explicit TiffPages(const std::filesystem::path& path);

  [[nodiscard]] InputFile& get_file() { return stream_.file; }
  [[nodiscard]] TiffChain& get_chain() { return chain_; }
  /// Of the pages that are whole.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// Whether pages are missing at the end.
  [[nodiscard]] bool cut() const { return cut_; }
  [[nodiscard]] const ImageFormat& format() const { return first_.format; }
  [[nodiscard]] bool is_colour() const { return first_.channels == 3; }
  [[nodiscard]] int get_samples_per_pixel() const { return first_.samples; }
  /// More than one if a page that is not RGB has several samples a pixel, alpha aside.
  [[nodiscard]] int get_channels_per_page() const { return first_.separate_channels; }

  /// The metadata speak of this many pages. Those that the chain lacks may lie back to back behind the first, as in
  /// ImageJ's stacks beyond 4 GB, and in such a stack of any size that lost its directories with its end.
  void expect(std::uint64_t declared_count);
  /// For a last page that turns out not to be whole.
  void drop_last() {
    --count_;
    cut_ = true;
  }
  /// From now on the format is this page's, not the first's.
  void adopt_format(std::uint64_t page);
  /// Throws if the page has another format.
  void check_format(std::uint64_t page) { select_matching(get_directory(page)); }
  /// Takes the planes of an RGB page as grey channels. False, with no change, unless the page is stored by plane.
  bool split_colour_planes();
  /// Of the get_channels_per_page().
  void choose_channel(int channel) { channel_ = channel; }
  void read(std::uint64_t page, std::byte* destination, Colours colours);

 private:
  /// The file as libtiff sees it: with a header that points at the requested page, since libtiff's own seeking walks
  /// the chain from its start.
  struct Stream {
    InputFile file;
    std::uint64_t position = 0;
    std::uint64_t shift = 0;  ///< added to the position, to reach a page that has no directory
    std::string fault{};
    std::vector<std::byte> header{};

    static tmsize_t read(thandle_t handle, void* destination, tmsize_t count);
    static toff_t seek(thandle_t handle, toff_t offset, int origin);
    TiffHandle open();
  };

  /// How a page is stored. A block is a strip or a tile.
  struct Layout {
    ImageFormat format;
    SampleCoding coding;
    int channels = 1;  ///< 3 for RGB
    int separate_channels = 1;
    int samples = 1;  ///< with alpha and the like
    bool separate_planes = false;
    bool tiled = false;
    int compression = COMPRESSION_NONE;
    int block_width = 0;
    int block_height = 0;
  };

  [[nodiscard]] TIFF* get_tiff() const { return handle_.get(); }
  [[noreturn]] void fail(std::string_view cause) const;
  void check(bool succeeded) const;
  /// Points libtiff at the page, and says whether it could read the directory.
  bool visit(std::uint64_t page);
  Layout select(std::uint64_t page);
  Layout select_matching(std::uint64_t page);
  [[nodiscard]] std::uint64_t get_directory(std::uint64_t page) const { return stack_stride_bytes_ != 0 ? 0 : page; }
  Layout read_layout();
  void check_plausible(const Layout& layout, std::uint64_t pixel_bytes, std::uint64_t stored_bytes) const;
  // These four are of the page that libtiff is at.
  [[nodiscard]] std::uint32_t get_block_count() const;
  [[nodiscard]] std::size_t get_block_bytes() const;
  /// Without compression.
  [[nodiscard]] std::uint64_t get_page_bytes() const;
  [[nodiscard]] bool are_blocks_in_file() const;
  void count_whole_pages();
  void read_plain(std::uint64_t offset, std::byte* destination);
  void read_blocks(const Layout& layout, std::byte* destination, Colours colours);
  void decode_block(const Layout& layout, int left, int top, int plane, std::span<std::byte> block);
  void convert_band(const Layout& layout, int top, int rows, std::byte* band, Colours colours);

  Stream stream_;
  TiffChain chain_;
  TiffHandle handle_{nullptr, TIFFClose};
  std::uint64_t page_ = 0;
  Layout first_;
  std::uint64_t count_ = 0;
  bool cut_ = false;
  bool splits_colours_ = false;
  int channel_ = 0;
  std::uint64_t stack_stride_bytes_ = 0;                 ///< zero unless the pages lie back to back
  std::optional<std::vector<std::byte>> plain_storage_;  ///< of a page that read_plain suits
  std::vector<std::byte> blocks_;
};

}  // namespace beadtrack
