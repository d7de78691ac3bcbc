#include "io/frames/tiff/tiff_pages.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "core/error.h"

namespace beadtrack {
namespace {

template <class Value>
Value get_tiff_field(TIFF* tiff, std::uint32_t tag) {
  Value value{};
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

int get_length_field(TIFF* tiff, std::uint32_t tag) {
  return static_cast<int>(std::min<std::uint32_t>(get_tiff_field<std::uint32_t>(tiff, tag), INT_MAX / 2));
}

int get_alpha_samples(TIFF* tiff) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return count - static_cast<int>(std::count(kinds, kinds + count, EXTRASAMPLE_UNSPECIFIED));
}

/// The most bytes that one stored byte can stand for.
std::uint64_t compute_best_ratio(int compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
      return 64;
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_DEFLATE:
      return 1032;
    case COMPRESSION_LZW:
    case COMPRESSION_JPEG:
      return 2731;
    default:
      return 32768;  // Zstandard's
  }
}

}  // namespace

tmsize_t TiffPages::Stream::read(thandle_t handle, void* destination, tmsize_t count) {
  auto& stream = *static_cast<Stream*>(handle);
  try {
    stream.file.read(stream.position + stream.shift,
                     {static_cast<std::byte*>(destination), static_cast<std::size_t>(count)});
  } catch (const Error& error) {
    stream.fault = std::string(error.what()).substr(stream.file.get_path().string().size() + 2);
    return 0;
  }
  if (stream.position < stream.header.size()) {
    const auto remaining = std::span(stream.header).subspan(stream.position);
    std::memcpy(destination, remaining.data(), std::min(count, std::ssize(remaining)));
  }
  stream.position += count;
  return count;
}

toff_t TiffPages::Stream::seek(thandle_t handle, toff_t offset, int origin) {
  auto& stream = *static_cast<Stream*>(handle);
  const std::uint64_t base = origin == SEEK_END ? stream.file.size() : stream.position;
  stream.position = offset + (origin == SEEK_SET ? 0 : base);
  return stream.position;
}

TiffHandle TiffPages::Stream::open() {
  constexpr std::uint64_t spare_bytes = 1U << 28U;
  position = 0;
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t { return static_cast<Stream*>(handle)->file.size(); };
  const TiffOptions options = make_quiet_tiff_options(fault);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), static_cast<tmsize_t>(file.size() + spare_bytes));
  return {TIFFClientOpenExt("TIFF", "rmc", this, read, write, seek, close, size, nullptr, nullptr, options.get()),
          TIFFClose};
}

TiffPages::TiffPages(const std::filesystem::path& path) : stream_{InputFile(path)}, chain_(stream_.file) {
  adopt_format(0);
  count_whole_pages();
  if (chain_.is_broken() && first_.compression == COMPRESSION_NONE && !first_.tiled) {
    // The lost directories lay behind the stack, so the link to them tells its length.
    constexpr std::uint64_t alignment_bytes = 16;
    select(0);
    const std::uint64_t span_bytes = chain_.get_link_after(0) - TIFFGetStrileOffset(get_tiff(), 0);
    if (get_page_bytes() > 16 * alignment_bytes && span_bytes % get_page_bytes() < alignment_bytes) {
      expect(span_bytes / get_page_bytes());
    }
  }
}

void TiffPages::adopt_format(std::uint64_t page) {
  first_ = select(get_directory(page));
  // So that a cut or absurd file fails when it is opened, not after an hour of tracking or on asking for memory.
  if (!are_blocks_in_file()) {
    fail("the file is truncated, or damaged: it has no whole frame");
  }
  std::uint64_t stored_bytes = 0;
  for (std::uint32_t block = 0; block < get_block_count(); ++block) {
    stored_bytes += TIFFGetStrileByteCount(get_tiff(), block);
  }
  check_plausible(
      first_, format().pixel_count() * first_.coding.bits / 8,
      first_.compression == COMPRESSION_NONE ? get_file().size() : std::min(stored_bytes, get_file().size()));
}

bool TiffPages::split_colour_planes() {
  splits_colours_ = is_colour() && first_.separate_planes;
  adopt_format(0);
  return splits_colours_;
}

void TiffPages::count_whole_pages() {
  const auto whole = [this](std::uint64_t page) { return visit(page) && are_blocks_in_file(); };
  count_ = chain_.get_page_count();
  if (count_ > 1 && !whole(count_ - 1)) {
    std::uint64_t good = 0;
    for (--count_; count_ - good > 1;) {
      const std::uint64_t middle = good + (count_ - good) / 2;
      (whole(middle) ? good : count_) = middle;
    }
  }
  cut_ = chain_.is_broken() || count_ < chain_.get_page_count();
}

void TiffPages::expect(std::uint64_t declared_count) {
  if (declared_count <= count_) {
    return;
  }
  if (stack_stride_bytes_ == 0 && (cut_ || count_ == 1) && first_.compression == COMPRESSION_NONE && !first_.tiled) {
    const std::uint64_t second_offset = count_ > 1 && visit(1) ? TIFFGetStrileOffset(get_tiff(), 0) : 0;
    select(0);
    const std::uint64_t offset = TIFFGetStrileOffset(get_tiff(), 0);
    const std::uint64_t bytes = get_page_bytes();
    const auto clear_of_stack = [&](std::uint64_t directory) {
      return directory < offset || (directory - offset) / bytes >= declared_count;
    };
    const bool last_in_file = chain_.get_page_count() == 1 && !chain_.is_broken();
    // MetaMorph puts its one directory behind the stack.
    if (clear_of_stack(chain_.locate(0)) && (last_in_file || clear_of_stack(chain_.get_link_after(0))) &&
        (count_ == 1 || second_offset == offset + bytes) && chain_.holds(offset, bytes)) {
      stack_stride_bytes_ = bytes;
      count_ = std::min(declared_count, (get_file().size() - offset) / bytes);
    }
  }
  cut_ = cut_ || count_ < declared_count;
}

void TiffPages::fail(std::string_view cause) const {
  throw Error("{}: page {}: {}", stream_.file.get_path().string(), page_, cause);
}

void TiffPages::check(bool succeeded) const {
  if (!succeeded) {
    fail(stream_.fault.empty() ? "the file is damaged" : stream_.fault);
  }
}

bool TiffPages::visit(std::uint64_t page) {
  // libtiff remembers every directory that a handle has seen.
  constexpr int pages_per_handle = 1024;
  const bool there = handle_ && page == page_;
  const bool follows = handle_ && page == page_ + 1 && page % pages_per_handle != 0 && !chain_.has_thumbnails();
  page_ = page;
  stream_.shift = 0;
  stream_.fault.clear();
  if (follows && TIFFReadDirectory(get_tiff()) == 0) {
    handle_.reset();
  } else if (!follows && !there) {
    stream_.header = chain_.get_header_for(page);
    handle_ = stream_.open();
  }
  return handle_ != nullptr;
}

TiffPages::Layout TiffPages::select(std::uint64_t page) {
  check(visit(page));
  stream_.fault.clear();  // of tags that libtiff could do without
  return read_layout();
}

TiffPages::Layout TiffPages::select_matching(std::uint64_t page) {
  const Layout layout = select(page);
  if (layout.format != format() || layout.samples <= channel_ || (is_colour() && layout.channels != 3)) {
    fail(fmt::format("it is {} x {} {}{}, but the first page is {} x {} {}", layout.format.width, layout.format.height,
                     get_name(layout.format.type), layout.samples != first_.samples ? " with other channels" : "",
                     format().width, format().height, get_name(format().type)));
  }
  return layout;
}

TiffPages::Layout TiffPages::read_layout() {
  Layout layout;
  layout.compression = get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(layout.compression) == 0) {
    fail(fmt::format("compression {} is not one that libtiff reads", layout.compression));
  }
  auto photometric = get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_PHOTOMETRIC);
  if (photometric == PHOTOMETRIC_YCBCR && layout.compression == COMPRESSION_JPEG) {
    TIFFSetField(get_tiff(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    photometric = PHOTOMETRIC_RGB;
  }
  layout.samples = get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_SAMPLESPERPIXEL);
  layout.channels = photometric == PHOTOMETRIC_RGB && !splits_colours_ ? 3 : 1;
  if (photometric > PHOTOMETRIC_PALETTE || layout.samples < layout.channels || layout.samples > 16) {
    fail("only grey and RGB pages are supported");
  }
  layout.separate_channels =
      layout.channels == 1 ? std::max(layout.samples - (splits_colours_ ? 0 : get_alpha_samples(get_tiff())), 1) : 1;
  int sample_format = get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_SAMPLEFORMAT);
  sample_format = sample_format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : sample_format;
  layout.coding = {static_cast<SampleKind>(sample_format - SAMPLEFORMAT_UINT),
                   get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_BITSPERSAMPLE)};
  if (sample_format > SAMPLEFORMAT_IEEEFP || !layout.coding.is_supported()) {
    fail(fmt::format("{}-bit samples of format {} are not supported", layout.coding.bits, sample_format));
  }
  if (get_tiff_field<std::uint32_t>(get_tiff(), TIFFTAG_IMAGEDEPTH) > 1) {
    fail("pages with depth are not supported");
  }
  layout.format = {get_length_field(get_tiff(), TIFFTAG_IMAGEWIDTH), get_length_field(get_tiff(), TIFFTAG_IMAGELENGTH),
                   layout.coding.get_pixel_type()};
  try {
    validate(layout.format);
  } catch (const Error& error) {
    fail(error.what());
  }
  layout.separate_planes = get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  layout.tiled = TIFFIsTiled(get_tiff()) != 0;
  layout.block_width = get_length_field(get_tiff(), layout.tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH);
  layout.block_height = get_length_field(get_tiff(), layout.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  check(layout.block_width > 0 && layout.block_height > 0);
  constexpr int tile_overhang_px = 2048;
  if (layout.tiled && (layout.block_width > layout.format.width + tile_overhang_px ||
                       layout.block_height > layout.format.height + tile_overhang_px)) {
    fail(fmt::format("the file is damaged: its tiles are {} x {} px", layout.block_width, layout.block_height));
  }
  check_plausible(layout, get_block_bytes(), get_file().size());
  return layout;
}

void TiffPages::check_plausible(const Layout& layout, std::uint64_t pixel_bytes, std::uint64_t stored_bytes) const {
  // LERC and the fax codes store a blank page in a few bytes, so small claims pass.
  constexpr std::uint64_t ignorable_bytes = 1U << 24U;
  const bool ignorable = layout.compression != COMPRESSION_NONE && pixel_bytes <= ignorable_bytes;
  if (!ignorable && pixel_bytes / compute_best_ratio(layout.compression) > stored_bytes) {
    fail(fmt::format("the file is truncated: {} bytes cannot hold {} x {} px", stored_bytes, layout.format.width,
                     layout.format.height));
  }
}

std::uint32_t TiffPages::get_block_count() const {
  return TIFFIsTiled(get_tiff()) != 0 ? TIFFNumberOfTiles(get_tiff()) : TIFFNumberOfStrips(get_tiff());
}

std::size_t TiffPages::get_block_bytes() const {
  return TIFFIsTiled(get_tiff()) != 0 ? TIFFTileSize(get_tiff()) : TIFFStripSize(get_tiff());
}

std::uint64_t TiffPages::get_page_bytes() const {
  return TIFFScanlineSize64(get_tiff()) * format().height * (first_.separate_planes ? first_.samples : 1);
}

bool TiffPages::are_blocks_in_file() const {
  const std::uint32_t blocks = get_block_count();
  for (std::uint32_t block = 0; block < blocks; ++block) {
    const std::uint64_t offset = TIFFGetStrileOffset(get_tiff(), block);
    if (offset == 0 || !chain_.holds(offset, TIFFGetStrileByteCount(get_tiff(), block))) {
      return false;
    }
  }
  return true;
}

void TiffPages::read(std::uint64_t page, std::byte* destination, Colours colours) {
  const std::uint64_t shift = page * stack_stride_bytes_;
  page = get_directory(page);
  // libtiff takes several times longer over a directory than a small page takes to read.
  const PageSketch& sketch = chain_.summarise_page(page);
  if (sketch.strip_offset != 0 && sketch.storage == plain_storage_) {
    read_plain(sketch.strip_offset + shift, destination);
    return;
  }
  const Layout layout = select_matching(page);
  if (!layout.tiled && layout.samples == 1 && layout.coding.is_native() && layout.compression == COMPRESSION_NONE &&
      layout.block_height >= format().height &&
      get_tiff_field<std::uint16_t>(get_tiff(), TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB) {
    plain_storage_ = sketch.storage;
  }
  stream_.shift = shift;
  read_blocks(layout, destination, colours);
}

/// Pixels that need at most their bytes swapped.
void TiffPages::read_plain(std::uint64_t offset, std::byte* destination) {
  const std::span pixels(destination, format().bytes());
  get_file().read(offset, pixels);
  if (chain_.is_big_endian()) {
    reverse_byte_order(pixels, get_bytes_per_pixel(format().type));
  }
}

void TiffPages::read_blocks(const Layout& layout, std::byte* destination, Colours colours) {
  const bool in_place = !layout.tiled && layout.samples == 1 && layout.coding.is_native();
  for (int top = 0; top < format().height; top += layout.block_height) {
    const int rows = std::min(layout.block_height, format().height - top);
    std::byte* const band = destination + top * format().row_bytes() * static_cast<int>(colours);
    if (in_place) {
      decode_block(layout, 0, top, 0, {band, rows * format().row_bytes()});
    } else {
      convert_band(layout, top, rows, band, colours);
    }
  }
}

void TiffPages::decode_block(const Layout& layout, int left, int top, int plane, std::span<std::byte> block) {
  const std::uint32_t index =
      layout.tiled ? TIFFComputeTile(get_tiff(), left, top, 0, plane) : TIFFComputeStrip(get_tiff(), top, plane);
  check(TIFFGetStrileOffset(get_tiff(), index) != 0);  // or libtiff would take the file's header for pixels
  const auto decode = layout.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  check(decode(get_tiff(), index, block.data(), std::ssize(block)) == std::ssize(block));
}

/// One row of blocks.
void TiffPages::convert_band(const Layout& layout, int top, int rows, std::byte* band, Colours colours) {
  const std::size_t row_bytes = layout.tiled ? TIFFTileRowSize(get_tiff()) : TIFFScanlineSize(get_tiff());
  const std::size_t plane_bytes = layout.tiled ? get_block_bytes() : rows * row_bytes;
  const int planes = layout.separate_planes ? layout.channels : 1;
  const int first_sample = layout.channels == 1 ? channel_ : 0;
  const std::size_t pixel_bytes = get_bytes_per_pixel(format().type) * static_cast<std::size_t>(colours);
  check(plane_bytes > 0);
  blocks_.resize(planes * plane_bytes);
  for (int left = 0; left < format().width; left += layout.block_width) {
    for (int plane = 0; plane < planes; ++plane) {
      decode_block(layout, left, top, layout.separate_planes ? first_sample + plane : 0,
                   std::span(blocks_).subspan(plane * plane_bytes, plane_bytes));
    }
    for (int y = 0; y < rows; ++y) {
      std::array<Channel, 3> channels;
      const std::byte* row = blocks_.data() + y * row_bytes;
      for (int c = 0; c < layout.channels; ++c) {
        channels[c] =
            layout.separate_planes ? Channel{row + c * plane_bytes} : Channel{row, first_sample + c, layout.samples};
      }
      convert_row(layout.coding, std::span(channels).first(layout.channels),
                  std::min(layout.block_width, format().width - left),
                  band + (static_cast<std::size_t>(y) * format().width + left) * pixel_bytes, colours);
    }
  }
}

}  // namespace beadtrack
