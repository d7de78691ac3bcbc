#include "io/files/hdf5_object.h"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/error.h"
#include "io/input_file.h"
#include "io/paths.h"

namespace beadtrack::hdf5 {
namespace {

/// Stores without compressing, for zlib's Adler-32 checksum. Fletcher-32 would accept a chunk that is all zeros.
constexpr int deflate_level = 0;
constexpr hsize_t target_chunk_bytes = 1U << 20U;

/// Never destroyed, since other threads may still write at exit.
std::recursive_mutex& get_library_mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

/// The innermost message on the error stack, or just the system's part of it.
std::string get_last_cause() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) {
      *static_cast<std::string*>(text) = error->desc;
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  constexpr std::string_view marker = "error message = '";
  if (const std::size_t at = cause.find(marker); at != std::string::npos) {
    cause.erase(0, at + marker.size());
    return cause.substr(0, cause.find('\''));
  }
  return cause.substr(0, cause.find('\n'));
}

}  // namespace

Guard::Guard() : lock_(get_library_mutex()) {
  // HDF5's exit handler crashes on a file that failed to close, as on a full disk.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Object Object::create_file(const OutputFile& file, std::string_view format, int format_version) {
  const Guard guard;
  const Object named(H5I_INVALID_HID, to_utf8(file.get_path()));
  const Object access = named.get_file_access();
  // The oldest layout with checksums on its metadata, without which HDF5 can crash on a damaged file.
  named.check(H5Pset_libver_bounds(access.id_, H5F_LIBVER_V18, H5F_LIBVER_V18), "write");
  Object root = named.adopt(
      H5Fcreate(to_utf8(file.get_temporary_path()).c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id_), "write");
  root.set_text("format", format);
  root.set_number("format_version", format_version);
  root.set_text("beadtrack_version", BEADTRACK_VERSION);
  return root;
}

Object Object::open_file(const std::filesystem::path& path) {
  const Guard guard;
  const InputFile readable(path);
  const Object named(H5I_INVALID_HID, to_utf8(path));
  const Object access = named.get_file_access();
  return named.adopt(H5Fopen(to_utf8(path).c_str(), H5F_ACC_RDONLY, access.id_), "read as HDF5");
}

Object::~Object() {
  if (id_ >= 0) {
    const Guard guard;
    H5Idec_ref(id_);
  }
}

void Object::close() {
  const Guard guard;
  check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), "write");
}

bool Object::has_child(const char* name) const {
  const Guard guard;
  return H5Lexists(id_, name, H5P_DEFAULT) > 0;
}

Object Object::get_child(const char* name) const {
  const Guard guard;
  return adopt(H5Oopen(id_, name, H5P_DEFAULT), fmt::format("read {}", name));
}

std::vector<std::string> Object::get_child_names() const {
  const Guard guard;
  constexpr std::size_t max_children = 100'000;
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    auto& so_far = *static_cast<std::vector<std::string>*>(list);
    so_far.emplace_back(name);
    return so_far.size() <= max_children ? 0 : -1;
  };
  check(H5Literate(id_, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names), "list a group");
  return names;
}

Object Object::create_group(const char* name) const {
  const Guard guard;
  return adopt(H5Gcreate2(id_, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), "write");
}

bool Object::has_attribute(const char* name) const {
  const Guard guard;
  return H5Aexists(id_, name) > 0;
}

void Object::set_text(const char* name, std::string_view text) const {
  const std::string terminated(text);
  const char* pointer = terminated.c_str();
  write_attribute(name, get_text_type(H5T_VARIABLE).id_, {}, static_cast<const void*>(&pointer));
}

void Object::set_texts(const char* name, std::span<const std::string_view> texts) const {
  const std::vector<std::string> terminated(texts.begin(), texts.end());
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(terminated, pointers.begin(), [](const std::string& text) { return text.c_str(); });
  write_attribute(name, get_text_type(H5T_VARIABLE).id_, {texts.size()}, static_cast<const void*>(pointers.data()));
}

void Object::write_texts(const char* name, const std::vector<std::string>& texts) const {
  std::size_t width = 1;
  for (const std::string& text : texts) {
    width = std::max(width, text.size() + 1);
  }
  std::string padded(width * texts.size(), '\0');
  for (std::size_t i = 0; i < texts.size(); ++i) {
    padded.replace(i * width, texts[i].size(), texts[i]);
  }
  write_dataset(name, "", get_text_type(width).id_, {texts.size()}, padded.data());
}

std::vector<std::string> Object::read_texts(const char* name, hsize_t count) const {
  const Guard guard;
  const std::size_t max_width = std::max<hsize_t>(1024, (256U << 20U) / std::max<hsize_t>(count, 1));
  const Object dataset = get_child(name);
  const std::size_t width = std::min(H5Tget_size(adopt(H5Dget_type(dataset.id_), "read").id_), max_width) + 1;
  std::vector<std::string> texts(dataset.get_count_of(name, {count}));
  std::string padded(width * count, '\0');
  dataset.read_dataset(name, get_text_type(width).id_, padded.data());
  for (std::size_t i = 0; i < count; ++i) {
    texts[i] = &padded[i * width];
  }
  return texts;
}

Shape Object::get_shape() const {
  const Guard guard;
  const Object extent = adopt(H5Dget_space(id_), "read");
  Shape result(H5S_MAX_RANK);
  const int rank = H5Sget_simple_extent_dims(extent.id_, result.data(), nullptr);
  check(rank, "read");
  result.resize(rank);
  return result;
}

Object Object::create_growing(const char* name, std::string_view units, hid_t type, const Shape& row,
                              const Shape& chunk) const {
  const Guard guard;
  Shape empty{0};
  empty.insert(empty.end(), row.begin(), row.end());
  Shape limit = empty;
  limit.front() = H5S_UNLIMITED;
  const int rank = static_cast<int>(empty.size());
  return create_dataset(name, units, type, adopt(H5Screate_simple(rank, empty.data(), limit.data()), "write"), chunk);
}

void Object::resize(const Shape& shape) const {
  const Guard guard;
  check(H5Dset_extent(id_, shape.data()), "write");
}

void Object::write_chunk(const Shape& corner, std::span<const std::byte> chunk) const {
  uLongf bytes = compressBound(chunk.size());
  const auto stream = std::make_unique_for_overwrite<Bytef[]>(bytes);
  if (compress2(stream.get(), &bytes, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size(), deflate_level) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  const Guard guard;
  check(H5Dwrite_chunk(id_, H5P_DEFAULT, 0, corner.data(), bytes, stream.get()), "write");
}

void Object::check(std::int64_t result, std::string_view action) const {
  if (result < 0) {
    const std::string cause = get_last_cause();
    throw Error("{}: cannot {}: {}", file_, action,
                cause.starts_with("inflate") ? "the file is damaged: a checksum has failed" : cause);
  }
}

Object Object::adopt(hid_t id, std::string_view action) const {
  check(id, action);
  return {id, file_};
}

Object Object::get_space(const Shape& shape) const {
  const Guard guard;
  return adopt(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr), "write");
}

Object Object::get_text_type(std::size_t bytes) const {
  const Guard guard;
  Object type = adopt(H5Tcopy(H5T_C_S1), "handle text");
  check(H5Tset_size(type.id_, bytes), "handle text");
  check(H5Tset_cset(type.id_, H5T_CSET_UTF8), "handle text");
  return type;
}

Object Object::get_file_access() const {
  const Guard guard;
  Object access = adopt(H5Pcreate(H5P_FILE_ACCESS), "open");
  // Locks fail on many network drives, and no file of ours changes once it has its name.
  check(H5Pset_file_locking(access.id_, false, true), "open");
  // The cache would otherwise fill with the chunk index of a long recording.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(access.id_, &cache), "open");
  cache.initial_size = cache.min_size = cache.max_size = 256U << 10U;
  check(H5Pset_mdc_config(access.id_, &cache), "open");
  return access;
}

Object Object::create_dataset(const char* name, std::string_view units, hid_t type, const Object& space,
                              const Shape& chunk) const {
  const Guard guard;
  const Object properties = adopt(H5Pcreate(H5P_DATASET_CREATE), "write");
  if (std::ranges::count(chunk, 0) == 0) {
    check(H5Pset_chunk(properties.id_, static_cast<int>(chunk.size()), chunk.data()), "write");
    check(H5Pset_deflate(properties.id_, deflate_level), "write");
  }
  // For other readers: a lost chunk gives NaN, or no valid status.
  if (const std::int64_t all_ones = -1; H5Tget_class(type) != H5T_STRING) {
    check(H5Pset_fill_value(properties.id_, type, &all_ones), "write");
  }
  Object dataset = adopt(H5Dcreate2(id_, name, type, space.id_, H5P_DEFAULT, properties.id_, H5P_DEFAULT), "write");
  if (!units.empty()) {
    dataset.set_text("units", units);
  }
  return dataset;
}

std::size_t Object::get_count_of(const char* name, const Shape& expected) const {
  if (get_shape() != expected) {
    throw Error("{}: the file is damaged: {} has the wrong shape", file_, name);
  }
  return std::accumulate(expected.begin(), expected.end(), hsize_t{1}, std::multiplies{});
}

void Object::write_attribute(const char* name, hid_t type, const Shape& shape, const void* data) const {
  const Guard guard;
  const Object extent = get_space(shape);
  Object attribute = adopt(H5Acreate2(id_, name, type, extent.id_, H5P_DEFAULT, H5P_DEFAULT), "write");
  check(H5Awrite(attribute.id_, type, data), "write");
  attribute.close();
}

void Object::read_attribute(const char* name, hid_t type, void* value) const {
  const Guard guard;
  const std::string action = fmt::format("read {}", name);
  const Object attribute = adopt(H5Aopen(id_, name, H5P_DEFAULT), action);
  if (H5Sget_simple_extent_npoints(adopt(H5Aget_space(attribute.id_), action).id_) != 1) {
    throw Error("{}: the file is damaged: {} is not one number", file_, name);
  }
  check(H5Aread(attribute.id_, type, value), action);
}

void Object::write_dataset(const char* name, std::string_view units, hid_t type, const Shape& shape,
                           const void* data) const {
  const Guard guard;
  Shape chunk = shape;
  const hsize_t row_bytes =
      std::accumulate(shape.begin() + 1, shape.end(), hsize_t{H5Tget_size(type)}, std::multiplies{});
  chunk.front() = std::min(shape.front(), 1 + target_chunk_bytes / std::max<hsize_t>(row_bytes, 1));
  Object dataset = create_dataset(name, units, type, get_space(shape), chunk);
  check(H5Dwrite(dataset.id_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), "write");
  dataset.close();
}

bool Object::has_filters() const {
  const Guard guard;
  return H5Pget_nfilters(adopt(H5Dget_create_plist(id_), "read").id_) > 0;
}

void Object::require_chunks(const Shape& corner, const Shape& shape) const {
  const Object properties = adopt(H5Dget_create_plist(id_), "read");
  Shape chunk(shape.size());
  if (H5Pget_layout(properties.id_) != H5D_CHUNKED || std::ranges::count(shape, 0) > 0) {
    return;
  }
  check(H5Pget_chunk(properties.id_, static_cast<int>(chunk.size()), chunk.data()), "read");
  Shape first(shape.size());
  std::ranges::transform(corner, chunk, first.begin(), [](hsize_t start, hsize_t size) { return start / size * size; });
  for (Shape offset = first; offset[0] < corner[0] + shape[0];) {
    if (hsize_t bytes = 0; H5Dget_chunk_storage_size(id_, offset.data(), &bytes) < 0 || bytes == 0) {
      throw Error("{}: the file is damaged: a dataset has lost its chunk at row {}", file_, offset[0]);
    }
    std::size_t axis = shape.size() - 1;
    while ((offset[axis] += chunk[axis]) >= corner[axis] + shape[axis] && axis > 0) {
      offset[axis] = first[axis];
      --axis;
    }
  }
}

void Object::read_dataset(const char* name, hid_t type, void* data) const {
  const Guard guard;
  const Shape shape = get_shape();
  require_chunks(Shape(shape.size()), shape);
  check(H5Dread(id_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), fmt::format("read {}", name));
}

void Object::read_block(const Shape& corner, const Shape& shape, hid_t type, void* data) const {
  const Guard guard;
  require_chunks(corner, shape);
  const Object extent = adopt(H5Dget_space(id_), "read");
  check(H5Sselect_hyperslab(extent.id_, H5S_SELECT_SET, corner.data(), nullptr, shape.data(), nullptr), "read");
  check(H5Dread(id_, type, get_space(shape).id_, extent.id_, H5P_DEFAULT, data), "read");
}

}  // namespace beadtrack::hdf5
