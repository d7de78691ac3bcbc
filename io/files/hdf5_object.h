#pragma once

// The little of HDF5 that our files need. Every failure is an Error that names the file.

#include <hdf5.h>

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "io/output_file.h"

namespace beadtrack::hdf5 {

using Shape = std::vector<hsize_t>;

/// Every call of HDF5 needs one, since not every build of it is thread-safe. It also stops HDF5 from printing its
/// errors, a setting that belongs to the calling thread. `Object` takes its own.
class Guard {
 public:
  Guard();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
};

template <class Number>
hid_t get_type_of() {
  const Guard guard;  // The constants call the library.
  if constexpr (std::is_same_v<Number, double>) {
    return H5T_NATIVE_DOUBLE;
  } else if constexpr (std::is_same_v<Number, float>) {
    return H5T_NATIVE_FLOAT;
  } else if constexpr (std::is_same_v<Number, std::int32_t>) {
    return H5T_NATIVE_INT32;
  } else if constexpr (std::is_same_v<Number, std::uint64_t>) {
    return H5T_NATIVE_UINT64;
  } else {
    static_assert(std::is_same_v<Number, std::uint8_t>);
    return H5T_NATIVE_UINT8;
  }
}

/// Owns any HDF5 identifier. Each function applies to the kinds of object that its name suggests.
class Object {
 public:
  /// Records `format` and `format_version`, and our own version.
  static Object create_file(const OutputFile& file, std::string_view format, int format_version);
  static Object open_file(const std::filesystem::path& path);

  Object(Object&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)), file_(std::move(other.file_)) {}
  Object& operator=(Object&&) = delete;
  ~Object();
  /// Close a file after everything in it.
  void close();

  [[nodiscard]] bool has_child(const char* name) const;
  [[nodiscard]] Object get_child(const char* name) const;
  /// In alphabetical order.
  [[nodiscard]] std::vector<std::string> get_child_names() const;
  [[nodiscard]] Object create_group(const char* name) const;

  [[nodiscard]] bool has_attribute(const char* name) const;
  void set_text(const char* name, std::string_view text) const;
  void set_texts(const char* name, std::span<const std::string_view> texts) const;
  template <class Number>
  void set_number(const char* name, Number value) const {
    write_attribute(name, get_type_of<Number>(), {}, &value);
  }
  template <class Number>
  [[nodiscard]] Number get_number(const char* name) const {
    Number value{};
    read_attribute(name, get_type_of<Number>(), &value);
    return value;
  }
  [[nodiscard]] std::string get_text(const char* name) const;

  /// `units` may be empty. Every dataset is stored in checksummed chunks.
  template <class Number>
  void write(const char* name, std::string_view units, const Shape& shape, const std::vector<Number>& values) const {
    write_dataset(name, units, get_type_of<Number>(), shape, values.data());
  }
  /// Throws unless the dataset has this shape.
  template <class Number>
  [[nodiscard]] std::vector<Number> read(const char* name, const Shape& shape) const {
    const Object dataset = get_child(name);
    std::vector<Number> values(dataset.get_count_of(name, shape));
    dataset.read_dataset(name, get_type_of<Number>(), values.data());
    return values;
  }
  /// A part of this dataset.
  template <class Number>
  void read_block(const Shape& corner, const Shape& shape, Number* values) const {
    read_block(corner, shape, get_type_of<Number>(), values);
  }
  /// As strings of one fixed length.
  void write_texts(const char* name, const std::vector<std::string>& texts) const;
  [[nodiscard]] std::vector<std::string> read_texts(const char* name, hsize_t count) const;
  [[nodiscard]] Shape get_shape() const;
  [[nodiscard]] bool has_filters() const;

  /// A dataset with no rows yet; `row` is the shape of one.
  [[nodiscard]] Object create_growing(const char* name, std::string_view units, hid_t type, const Shape& row,
                                      const Shape& chunk) const;
  void resize(const Shape& shape) const;
  void write_chunk(const Shape& corner, std::span<const std::byte> chunk) const;

 private:
  Object(hid_t id, std::string file) : id_(id), file_(std::move(file)) {}

  void check(std::int64_t result, std::string_view action) const;
  [[nodiscard]] Object adopt(hid_t id, std::string_view action) const;
  [[nodiscard]] Object get_space(const Shape& shape) const;
  [[nodiscard]] Object get_text_type(std::size_t bytes) const;
  [[nodiscard]] Object get_file_access() const;
  [[nodiscard]] Object create_dataset(const char* name, std::string_view units, hid_t type, const Object& space,
                                      const Shape& chunk) const;
  /// HDF5 gives the fill value for a chunk that its index has lost.
  void require_chunks(const Shape& corner, const Shape& shape) const;
  [[nodiscard]] std::size_t get_count_of(const char* name, const Shape& expected) const;
  void write_attribute(const char* name, hid_t type, const Shape& shape, const void* data) const;
  void read_attribute(const char* name, hid_t type, void* value) const;
  void write_dataset(const char* name, std::string_view units, hid_t type, const Shape& shape, const void* data) const;
  void read_dataset(const char* name, hid_t type, void* data) const;
  void read_block(const Shape& corner, const Shape& shape, hid_t type, void* data) const;

  hid_t id_;
  std::string file_;
};

}  // namespace beadtrack::hdf5
