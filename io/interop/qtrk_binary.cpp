#include <algorithm>

#include "io/input_file.h"
#include "io/interop/foreign_traces.h"
#include "io/interop/qtrk_files.h"
#include "io/text/text_lines.h"

namespace beadtrack {
namespace {

constexpr std::size_t max_binary_header_bytes = 64U << 10U;
constexpr std::size_t binary_block_bytes = 1U << 20U;
/// The writer puts this where the data's offset belongs, and for a while mended the wrong field afterwards.
constexpr std::int32_t offset_placeholder = 1234;
/// The frame's number and its time.
constexpr std::size_t record_start_bytes = 12;

struct BinaryHeader {
  QtrkLayout layout = QtrkLayout::v2;
  std::size_t beads = 0;
  std::vector<std::string> motors{};
  std::uint64_t offset = 0;

  [[nodiscard]] std::size_t get_positions_at() const { return record_start_bytes + 4 * motors.size(); }
  [[nodiscard]] std::size_t get_errors_at() const { return get_positions_at() + 12 * beads; }
  [[nodiscard]] std::size_t get_record_bytes() const {
    return get_errors_at() + beads * (layout == QtrkLayout::unversioned ? 0 : layout == QtrkLayout::v3 ? 8 : 4);
  }
};

/// The header, if the file's `start` can be read in this layout.
std::optional<BinaryHeader> parse_header_as(QtrkLayout layout, std::string_view start, std::uint64_t file_bytes) {
  const std::size_t fields = layout == QtrkLayout::unversioned ? 3 : 4;
  const auto field = [&](std::size_t index) { return load_unaligned<std::int32_t>(&start[4 * index]); };
  if (start.size() < 4 * fields || (fields == 4 && field(0) != (layout == QtrkLayout::v3 ? 3 : 2))) {
    return std::nullopt;
  }
  const std::int64_t beads = field(fields - 3);
  std::int64_t motors = field(fields - 2);
  std::int64_t offset = field(fields - 1);
  std::string_view names = start.substr(4 * fields);
  if (layout == QtrkLayout::damaged_v2) {
    if (offset != offset_placeholder || motors < 16 || motors > std::ssize(start)) {
      return std::nullopt;
    }
    offset = motors;
    motors = std::ranges::count(names.substr(0, offset - 16), '\0');
  }
  if (beads < 1 || beads > max_beads || motors < 0) {
    return std::nullopt;
  }
  BinaryHeader header{layout, static_cast<std::size_t>(beads)};
  while (std::ssize(header.motors) < motors) {
    const std::size_t end = names.find('\0');
    if (end == std::string_view::npos ||
        std::ranges::any_of(names.substr(0, end), [](unsigned char letter) { return letter < '\t'; })) {
      return std::nullopt;
    }
    header.motors.emplace_back(names.substr(0, end));
    names.remove_prefix(end + 1);
  }
  const std::int64_t names_end = std::ssize(start) - std::ssize(names);
  if (offset == offset_placeholder && fields == 4 && std::ranges::count(header.motors, "") == 0) {
    offset = names_end;
  }
  // Only padding may lie between the names and the data.
  if (offset < names_end || static_cast<std::uint64_t>(offset) > file_bytes ||
      names.substr(0, offset - names_end).find_first_not_of('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  header.offset = offset;
  return header;
}

template <class Number>
Number read_number_at(InputFile& file, std::uint64_t offset) {
  Number value;
  file.read(offset, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

/// Without those at the end that are only zeros, as a crash leaves them.
std::uint64_t get_whole_records(InputFile& file, const BinaryHeader& header) {
  std::uint64_t count = (file.size() - header.offset) / header.get_record_bytes();
  while (count > 1 &&
         read_number_at<std::array<char, record_start_bytes>>(
             file, header.offset + (count - 1) * header.get_record_bytes()) == std::array<char, record_start_bytes>{}) {
    --count;
  }
  return count;
}

bool do_first_frames_rise(InputFile& file, const BinaryHeader& header) {
  const std::uint64_t count = std::min<std::uint64_t>(get_whole_records(file, header), 8);
  const auto frame = [&](std::uint64_t row) {
    return read_number_at<std::uint32_t>(file, header.offset + row * header.get_record_bytes());
  };
  for (std::uint64_t row = 1; row < count; ++row) {
    if (frame(row) <= frame(row - 1)) {
      return false;
    }
  }
  return true;
}

/// There is no magic number, so each layout is tried: its names must end where its data begin.
BinaryHeader read_binary_header(InputFile& file, std::optional<QtrkLayout> input) {
  std::string start(std::min<std::uint64_t>(file.size(), max_binary_header_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  std::vector<BinaryHeader> fitting;
  for (const QtrkLayout layout : {QtrkLayout::unversioned, QtrkLayout::v2, QtrkLayout::v3, QtrkLayout::damaged_v2}) {
    const std::optional<BinaryHeader> header = parse_header_as(layout, start, file.size());
    if (header && input.value_or(layout) == layout && do_first_frames_rise(file, *header)) {
      fitting.push_back(*header);
    }
  }
  const auto name = [](QtrkLayout layout) { return qtrk_layout_names.at(static_cast<std::size_t>(layout)); };
  if (fitting.empty()) {
    throw Error("{}: not a QTrk binary trace: its header and first frames {}; raw frames need --raw",
                file.get_path().string(),
                input ? fmt::format("do not fit --layout {}", name(*input)) : "fit none of the four layouts");
  }
  if (fitting.size() > 1) {
    throw MissingOptionsError({"--layout"},
                              fmt::format("{}: it could be {} or {}; choose with --layout", file.get_path().string(),
                                          name(fitting[0].layout), name(fitting[1].layout)));
  }
  return fitting.front();
}

class QtrkBinary final : public TraceFile {
 public:
  QtrkBinary(const std::filesystem::path& path, std::optional<QtrkLayout> layout)
      : TraceFile(path), file_(path), header_(read_binary_header(file_, layout)) {
    get_contents().frames = get_whole_records(file_, header_);
    if (get_contents().frames == 0) {
      throw Error("{}: it ends before its first frame does, which has {} beads", path.string(), header_.beads);
    }
    if (const std::uint64_t remaining =
            file_.size() - header_.offset - get_contents().frames * header_.get_record_bytes();
        remaining > 0) {
      get_contents().warnings.push_back(fmt::format(
          "{} was cut short: the {} bytes after its last whole frame are left out", path.string(), remaining));
    }
    get_contents().description.beads = make_numbered_beads(header_.beads);
    get_contents().description.backend = "QTrk";
    get_contents().units = {.xy_known = false, .z_known = false, .time_known = false};
    find_motors();
    classify_errors();
  }

 private:
  void find_motors() {
    for (const MotorColumn& motor : motor_columns) {
      // "Magnet R" stands for "Magnet rotation" too.
      const auto found = std::ranges::find_if(header_.motors, [&](const std::string& name) {
        return get_name_key(name).starts_with(get_name_key(motor.name));
      });
      if (motor.field != nullptr && found != header_.motors.end()) {
        motors_.emplace_back(record_start_bytes + 4 * (found - header_.motors.begin()), motor.field);
      }
    }
    get_contents().live = !motors_.empty();
    if (motors_.empty() && !header_.motors.empty()) {
      get_contents().warnings.push_back(
          fmt::format("none of its {} motor columns is named Magnet Z, Magnet R or Piezo Z, so they are left out",
                      header_.motors.size()));
    }
  }

  /// QTrk flags a bead whose profile touches the region's border. With the default radius every bead's does.
  void classify_errors() {
    constexpr std::size_t sample_results = 100'000;
    use_errors_ = header_.layout != QtrkLayout::unversioned;
    std::size_t flagged = 0;
    for (const FrameRecord& frame : read(0, std::max<std::size_t>(sample_results / header_.beads, 1), {})) {
      for (const Result& result : frame.results) {
        if (result.status == Status::ok) {
          return;
        }
        flagged += result.status == Status::edge ? 1 : 0;
      }
    }
    if (flagged > 0 && !has_our_codes_) {
      use_errors_ = false;
      get_contents().warnings.emplace_back(
          "QTrk has flagged every result, as it does when its profiles reach the region's border; the flags are "
          "ignored");
    }
  }

  void fill(std::uint64_t first, std::span<const int> columns, std::span<FrameRecord> frames) override {
    const std::size_t bytes = header_.get_record_bytes();
    const std::size_t block = std::max<std::size_t>(binary_block_bytes / bytes, 1);
    for (std::size_t row = 0; row < frames.size(); ++row) {
      if (row % block == 0) {
        buffer_.resize(std::min(block, frames.size() - row) * bytes);
        file_.read(header_.offset + (first + row) * bytes, buffer_);
      }
      const std::byte* record = &buffer_[row % block * bytes];
      FrameInfo& info = frames[row].info;
      info.number = load_unaligned<std::uint32_t>(record);
      info.time_s = load_unaligned<double>(record + 4);
      for (const auto& [at, field] : motors_) {
        info.*field = load_unaligned<float>(record + at);
      }
      for (std::size_t position = 0; position < columns.size(); ++position) {
        read_result(record, columns[position], frames[row].results[position]);
      }
    }
  }

  void read_result(const std::byte* record, std::size_t bead, Result& result) {
    const auto xyz = load_unaligned<std::array<float, 3>>(record + header_.get_positions_at() + 12 * bead);
    const auto finite = [](float value) { return std::isfinite(value) ? value : not_measured; };
    result.x_px = finite(xyz[0]);
    result.y_px = finite(xyz[1]);
    result.z_um = finite(xyz[2]);
    result.status = get_status_of_position(result);
    if (const auto error = use_errors_ ? load_unaligned<std::int32_t>(record + header_.get_errors_at() + 4 * bead) : 0;
        error != 0) {
      // QTrk's only code is 1. The others are our statuses, from an export.
      const bool ours = error > 1 && error < std::ssize(status_names);
      result.status = ours ? static_cast<Status>(error) : result.status == Status::ok ? Status::edge : Status::lost;
      has_our_codes_ = has_our_codes_ || error != 1;
    }
    mark_if_lost_by_qtrk(result);
  }

  InputFile file_;
  BinaryHeader header_;
  std::vector<std::pair<std::size_t, double FrameInfo::*>> motors_;  ///< by their index in a record
  bool use_errors_ = false;
  bool has_our_codes_ = false;  ///< whether a code was read that QTrk does not write
  std::vector<std::byte> buffer_;
};

}  // namespace

std::unique_ptr<TraceFile> open_qtrk_binary(const std::filesystem::path& path, std::optional<QtrkLayout> layout) {
  return std::make_unique<QtrkBinary>(path, layout);
}

}  // namespace beadtrack
