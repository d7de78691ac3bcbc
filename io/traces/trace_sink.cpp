#include "io/trace_sink.h"

#include "core/error.h"
#include "io/input_file.h"
#include "io/paths.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {

bool is_named_as_hdf5(const std::filesystem::path& path) {
  const std::string extension = get_extension(path);
  return extension == ".h5" || extension == ".hdf5";
}

bool is_hdf5_file(const std::filesystem::path& path) {
  InputFile file(path);
  std::string start(std::min<std::uint64_t>(file.size(), 4), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start == "\x89HDF" || is_named_as_hdf5(path);
}

std::unique_ptr<RecordSink> make_trace_sink(OutputFile file, const TraceDescription& description) {
  if (get_extension(file.get_path()) == ".csv") {
    return make_csv_sink(std::move(file), {.with_shifts = description.stages.align_frames});
  }
  if (is_named_as_hdf5(file.get_path())) {
    return make_hdf5_sink(std::move(file), description);
  }
  throw Error("{}: traces are written as .csv or .h5", to_utf8(file.get_path()));
}

}  // namespace beadtrack
