#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/input_file.h"

namespace beadtrack {

/// Just enough of a directory to tell that its page is stored like another.
struct PageSketch {
  std::vector<std::byte> storage;  ///< the entries that say how the pixels are stored, but not where
  std::uint64_t strip_offset = 0;  ///< zero unless there is exactly one strip
};

/// Where the pages of a TIFF file are. libtiff would walk the chain of directories from its start for every seek,
/// remember each of them, and take a broken chain for a short file.
class TiffChain {
 public:
  /// Walks the whole chain, leaving out thumbnails. Throws if it loops or has no page.
  explicit TiffChain(InputFile& file);

  [[nodiscard]] std::uint64_t get_page_count() const { return page_count_; }
  /// Whether the chain ends in a link to nowhere.
  [[nodiscard]] bool is_broken() const { return broken_; }
  /// Whether a tag that was asked for lay beyond the end of the file.
  [[nodiscard]] bool has_lost_metadata() const { return lost_metadata_; }
  [[nodiscard]] bool has_thumbnails() const { return has_thumbnails_; }
  [[nodiscard]] bool is_big_endian() const { return big_endian_; }
  /// Whether the file has these bytes.
  [[nodiscard]] bool holds(std::uint64_t offset, std::uint64_t bytes) const;
  /// The offset of the page's directory.
  std::uint64_t locate(std::uint64_t page);
  /// What the page's directory links to, be it nowhere.
  std::uint64_t get_link_after(std::uint64_t page) { return read_next_directory_offset(locate(page)); }
  /// The header of a file that would start with this page.
  std::vector<std::byte> get_header_for(std::uint64_t page);
  /// Valid until the next call.
  const PageSketch& summarise_page(std::uint64_t page);
  /// The value's bytes as they are stored. Empty if the page has no such tag, or the file ends before its value does.
  /// `item_bytes` overrides the size that the tag's type implies.
  std::string get_tag_bytes(std::uint64_t page, int tag, int item_bytes = 0);
  /// The same, up to the first NUL.
  std::string get_tag_text(std::uint64_t page, int tag);
  /// An unsigned number in the file's byte order.
  [[nodiscard]] std::uint64_t decode(std::span<const std::byte> digits) const;
  [[nodiscard]] std::uint64_t decode(std::string_view digits) const { return decode(std::as_bytes(std::span(digits))); }

 private:
  static constexpr std::uint64_t pages_per_checkpoint = 256;

  [[nodiscard]] int count_bytes() const { return offset_bytes_ == 8 ? 8 : 2; }
  [[nodiscard]] int get_entry_bytes() const { return 4 + 2 * offset_bytes_; }
  /// Zero unless a directory is there with all its entries.
  std::uint64_t get_entry_count(std::uint64_t directory);
  void load_entries(std::uint64_t page);
  bool is_thumbnail(std::uint64_t directory);
  std::uint64_t read_number(std::uint64_t offset, int bytes);
  std::uint64_t read_next_directory_offset(std::uint64_t directory);

  InputFile* file_;
  bool big_endian_ = false;
  int offset_bytes_ = 4;  ///< 8 in BigTIFF
  bool broken_ = false;
  bool lost_metadata_ = false;
  bool has_thumbnails_ = false;
  std::uint64_t page_count_ = 0;
  std::vector<std::uint64_t> checkpoints_;
  std::uint64_t cursor_page_ = 0;
  std::uint64_t cursor_directory_ = 0;
  std::vector<std::byte> entries_;
  PageSketch sketch_;
};

}  // namespace beadtrack
