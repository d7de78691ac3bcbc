#include "io/frames/tiff/tiff_chain.h"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.h"

namespace beadtrack {

TiffChain::TiffChain(InputFile& file) : file_(&file) {
  constexpr std::uint64_t intel = 0x4949;
  constexpr std::uint64_t motorola = 0x4D4D;
  const std::uint64_t order = read_number(0, 2);
  big_endian_ = order == motorola;
  const std::uint64_t version = read_number(2, 2);
  if ((order != intel && order != motorola) || (version != 42 && version != 43)) {
    throw Error("{}: not a TIFF file", file.get_path().string());
  }
  offset_bytes_ = version == 43 ? 8 : 4;
  cursor_directory_ = read_number(offset_bytes_, offset_bytes_);

  std::uint64_t landmark = 0;  // Brent's test for a loop
  std::uint64_t directories = 0;
  bool all_count = false;  // some programs call every page a thumbnail
  for (std::uint64_t directory = cursor_directory_; directory != 0; directory = read_next_directory_offset(directory)) {
    if (directory == landmark) {
      throw Error("{}: the file is damaged: its pages form a loop", file.get_path().string());
    }
    if (get_entry_count(directory) == 0) {
      broken_ = true;
      break;
    }
    if (std::has_single_bit(++directories)) {
      landmark = directory;
    }
    if (!all_count && is_thumbnail(directory)) {
      all_count = page_count_ == 0;
      has_thumbnails_ = !all_count;
      if (has_thumbnails_) {
        continue;
      }
    }
    if (page_count_++ % pages_per_checkpoint == 0) {
      checkpoints_.push_back(directory);
    }
  }
  if (page_count_ == 0) {
    throw Error("{}: the file has no pages: it is truncated, or its writer did not close it", file.get_path().string());
  }
}

std::uint64_t TiffChain::locate(std::uint64_t page) {
  const std::uint64_t checkpoint = page / pages_per_checkpoint;
  if (page < cursor_page_ || checkpoint != cursor_page_ / pages_per_checkpoint) {
    cursor_page_ = checkpoint * pages_per_checkpoint;
    cursor_directory_ = checkpoints_.at(checkpoint);
  }
  for (; cursor_page_ < page; ++cursor_page_) {
    do {
      cursor_directory_ = read_next_directory_offset(cursor_directory_);
    } while (has_thumbnails_ && is_thumbnail(cursor_directory_));
  }
  return cursor_directory_;
}

std::vector<std::byte> TiffChain::get_header_for(std::uint64_t page) {
  std::vector<std::byte> header(2 * offset_bytes_);
  file_->read(0, header);
  const std::uint64_t directory = locate(page);
  for (int i = 0; i < offset_bytes_; ++i) {
    header[offset_bytes_ + (big_endian_ ? offset_bytes_ - 1 - i : i)] = static_cast<std::byte>(directory >> (8 * i));
  }
  return header;
}

const PageSketch& TiffChain::summarise_page(std::uint64_t page) {
  constexpr std::array storage_tags{TIFFTAG_IMAGEWIDTH,      TIFFTAG_IMAGELENGTH,  TIFFTAG_BITSPERSAMPLE,
                                    TIFFTAG_COMPRESSION,     TIFFTAG_PHOTOMETRIC,  TIFFTAG_FILLORDER,
                                    TIFFTAG_SAMPLESPERPIXEL, TIFFTAG_ROWSPERSTRIP, TIFFTAG_STRIPBYTECOUNTS,
                                    TIFFTAG_TILEWIDTH,       TIFFTAG_SAMPLEFORMAT};
  load_entries(page);
  sketch_.storage.clear();
  sketch_.strip_offset = 0;
  for (std::size_t at = 0; at < entries_.size(); at += get_entry_bytes()) {
    const auto entry = std::span(entries_).subspan(at, get_entry_bytes());
    const int tag = static_cast<int>(decode(entry.first(2)));
    if (std::ranges::find(storage_tags, tag) != storage_tags.end()) {
      sketch_.storage.insert(sketch_.storage.end(), entry.begin(), entry.end());
    } else if (tag == TIFFTAG_STRIPOFFSETS && decode(entry.subspan(4, offset_bytes_)) == 1) {
      const int bytes = TIFFDataWidth(static_cast<TIFFDataType>(decode(entry.subspan(2, 2)) % 32));
      sketch_.strip_offset = bytes <= offset_bytes_ ? decode(entry.subspan(4 + offset_bytes_, bytes)) : 0;
    }
  }
  return sketch_;
}

std::string TiffChain::get_tag_bytes(std::uint64_t page, int tag, int item_bytes) {
  constexpr std::uint64_t max_bytes = 1U << 28U;
  load_entries(page);
  for (std::size_t at = 0; at < entries_.size(); at += get_entry_bytes()) {
    const auto entry = std::span(entries_).subspan(at, get_entry_bytes());
    if (static_cast<int>(decode(entry.first(2))) != tag) {
      continue;
    }
    const auto type = static_cast<TIFFDataType>(decode(entry.subspan(2, 2)) % 32);
    const std::uint64_t count = std::min(decode(entry.subspan(4, offset_bytes_)), max_bytes + 1);
    const std::uint64_t bytes = count * (item_bytes != 0 ? item_bytes : TIFFDataWidth(type));
    const auto value = entry.last(offset_bytes_);
    if (bytes <= value.size()) {
      return {reinterpret_cast<const char*>(value.data()), bytes};
    }
    if (!holds(decode(value), bytes)) {
      lost_metadata_ = true;
      break;
    }
    if (bytes > max_bytes) {
      throw Error("{}: tag {} has more than {} bytes of metadata", file_->get_path().string(), tag, max_bytes);
    }
    std::string content(bytes, '\0');
    file_->read(decode(value), std::as_writable_bytes(std::span(content)));
    return content;
  }
  return {};
}

std::string TiffChain::get_tag_text(std::uint64_t page, int tag) {
  std::string text = get_tag_bytes(page, tag);
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

std::uint64_t TiffChain::decode(std::span<const std::byte> digits) const {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    number = number << 8U | std::to_integer<std::uint64_t>(digits[big_endian_ ? i : digits.size() - 1 - i]);
  }
  return number;
}

std::uint64_t TiffChain::read_number(std::uint64_t offset, int bytes) {
  std::array<std::byte, 8> capacity{};
  const std::span digits = std::span(capacity).first(bytes);
  file_->read(offset, digits);
  return decode(digits);
}

bool TiffChain::holds(std::uint64_t offset, std::uint64_t bytes) const {
  return offset <= file_->size() && bytes <= file_->size() - offset;
}

std::uint64_t TiffChain::get_entry_count(std::uint64_t directory) {
  const std::uint64_t entries = holds(directory, count_bytes()) ? read_number(directory, count_bytes()) : 0;
  return entries <= UINT16_MAX && holds(directory, count_bytes() + entries * get_entry_bytes()) ? entries : 0;
}

void TiffChain::load_entries(std::uint64_t page) {
  const std::uint64_t directory = locate(page);
  entries_.resize(get_entry_count(directory) * get_entry_bytes());
  file_->read(directory + count_bytes(), entries_);
}

bool TiffChain::is_thumbnail(std::uint64_t directory) {
  // Entries are sorted, and this tag is the lowest.
  const std::uint64_t entry = directory + count_bytes();
  return read_number(entry, 2) == TIFFTAG_SUBFILETYPE && read_number(entry + 2, 2) == TIFF_LONG &&
         (read_number(entry + 4 + offset_bytes_, 4) & FILETYPE_REDUCEDIMAGE) != 0;
}

std::uint64_t TiffChain::read_next_directory_offset(std::uint64_t directory) {
  const std::uint64_t link = directory + count_bytes() + get_entry_count(directory) * get_entry_bytes();
  return holds(link, offset_bytes_) ? read_number(link, offset_bytes_) : file_->size();
}

}  // namespace beadtrack
