#pragma once

#include "io/files/hdf5_object.h"

namespace beadtrack {

/// A whole dataset, row by row.
template <class Number = double>
std::vector<Number> read_saved(const std::filesystem::path& file, const char* name) {
  const hdf5::Object root = hdf5::Object::open_file(file);
  return root.read<Number>(name, root.get_child(name).get_shape());
}

/// To compare exactly, NaN included.
inline std::string read_saved_bits(const std::filesystem::path& file, const char* name) {
  const std::vector<double> values = read_saved(file, name);
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

inline std::vector<std::string> read_saved_texts(const std::filesystem::path& file, const char* name) {
  const hdf5::Object root = hdf5::Object::open_file(file);
  return root.read_texts(name, root.get_child(name).get_shape().at(0));
}

}  // namespace beadtrack
