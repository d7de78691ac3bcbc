// Variable-length strings lie in HDF5's global heap, which has no checksum, and HDF5 crashes or hangs on a damaged one.
// So HDF5 supplies only the string's heap id, and the heap is read here.

#include <cstring>
#include <optional>

#include "io/files/hdf5_object.h"
#include "io/input_file.h"
#include "io/paths.h"

namespace beadtrack::hdf5 {
namespace {

constexpr const char* heap_id_tag = "beadtrack heap id";
constexpr std::size_t heap_id_bytes = 16;      ///< length (4), collection address (8), object index (4)
constexpr std::size_t heap_header_bytes = 16;  ///< of a collection, and of each object; both end with a size (8)
constexpr std::uint64_t max_collection_bytes = 64U << 20U;

/// A conversion that leaves the stored bytes as they are.
herr_t keep_heap_id(hid_t source, hid_t target, H5T_cdata_t* call, std::size_t /*count*/, std::size_t /*stride*/,
                    std::size_t /*background_stride*/, void* /*buffer*/, void* /*background*/, hid_t /*transfer*/) {
  if (call->command != H5T_CONV_INIT) {
    return 0;
  }
  char* tag = H5Tget_tag(target);
  const bool is_ours = tag != nullptr && std::strcmp(tag, heap_id_tag) == 0;
  H5free_memory(tag);
  call->need_bkg = H5T_BKG_NO;
  return is_ours && H5Tget_size(source) == heap_id_bytes ? 0 : -1;
}

template <class Number>
Number load_heap_number(std::string_view bytes, std::size_t offset) {
  Number value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::optional<std::string> read_heap_text(InputFile& file, std::string_view heap_id) {
  const auto length = load_heap_number<std::uint32_t>(heap_id, 0);
  const auto address = load_heap_number<std::uint64_t>(heap_id, 4);
  if (length == 0) {
    return "";
  }
  std::string heap(heap_header_bytes, '\0');
  file.read(address, std::as_writable_bytes(std::span(heap)));
  const auto heap_bytes = load_heap_number<std::uint64_t>(heap, 8);
  if (!heap.starts_with("GCOL") || heap_bytes > max_collection_bytes) {
    return {};
  }
  heap.resize(heap_bytes);
  file.read(address, std::as_writable_bytes(std::span(heap)));
  for (std::size_t offset = heap_header_bytes; offset + heap_header_bytes <= heap.size();) {
    const auto index = load_heap_number<std::uint16_t>(heap, offset);
    const auto bytes = load_heap_number<std::uint64_t>(heap, offset + 8);
    offset += heap_header_bytes;
    if (index == 0 || bytes > heap.size() - offset) {
      break;
    }
    if (index == load_heap_number<std::uint32_t>(heap_id, 12)) {
      const std::string text = heap.substr(offset, bytes);
      return bytes == length && !text.contains('\0') ? std::optional(text) : std::nullopt;
    }
    offset += (bytes + 7) / 8 * 8;
  }
  return {};
}

}  // namespace

std::string Object::get_text(const char* name) const {
  const Guard guard;
  const Object type = adopt(H5Tcreate(H5T_OPAQUE, heap_id_bytes), "handle text");
  check(H5Tset_tag(type.id_, heap_id_tag), "handle text");
  static const herr_t registered =
      H5Tregister(H5T_PERS_SOFT, heap_id_tag, get_text_type(H5T_VARIABLE).id_, type.id_, keep_heap_id);
  check(registered, "handle text");
  std::string heap_id(heap_id_bytes, '\0');
  read_attribute(name, type.id_, heap_id.data());
  InputFile file(from_utf8(file_));
  std::optional<std::string> text = read_heap_text(file, heap_id);
  if (!text) {
    throw Error("{}: the file is damaged: the text of {} is unreadable", file_, name);
  }
  return std::move(*text);
}

}  // namespace beadtrack::hdf5
