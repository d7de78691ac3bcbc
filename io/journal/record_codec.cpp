#include "io/journal/record_codec.h"

#include <bit>
#include <concepts>
#include <cstring>
#include <random>

#include "core/error.h"
#include "core/setting_declarations.h"
#include "io/input_file.h"
#include "io/table_file.h"

namespace beadtrack {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Value, class Plain>
concept Is = std::same_as<std::remove_const_t<Value>, Plain>;
template <class Value>
concept Scalar = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

// Each record's fields, listed once for both directions. `if_present` fields end a record, and older files lack them.
void visit_fields(auto& io, Is<Bead> auto& v) { io(v.id, v.x_px, v.y_px); }
void visit_fields(auto& io, Is<Region> auto& v) { io(v.bead, v.left, v.top); }
void visit_fields(auto& io, Is<Result> auto& v) {
  io(v.bead, v.status, v.x_px, v.y_px, v.z_um, v.sigma_x_px, v.sigma_y_px, v.sigma_z_um, v.residual);
}
void visit_fields(auto& io, Is<MethodSettings> auto& v) {
  for_each_method_setting(v, [&](const Setting&, auto& field) { io(field); });
}
void visit_fields(auto& io, Is<RecordingHeader> auto& v) {
  io(v.settings, v.format.width, v.format.height, v.format.type, v.source, v.backend, v.command, v.started_utc,
     v.has_pixels, v.beads);
  io.if_present(v.exposure_s, v.column_names, v.nm_per_px);
  io.if_present(v.follow);
}
void visit_fields(auto& io, Is<FrameInfo> auto& v) {
  io(v.number, v.time_s, v.status, v.focus_um, v.magnet_height_mm, v.magnet_turns, v.drift.x_px, v.drift.y_px,
     v.drift.z_um, v.drift.references);
}
void visit_fields(auto& io, Is<FrameRecord> auto& v) {
  io(v.info, v.results);
  io.if_present(v.info.shift.x_px, v.info.shift.y_px, v.columns);
}
void visit_fields(auto& io, Is<PixelRecord> auto& v) { io(v.regions, v.pixels); }
void visit_fields(auto& io, Is<BeadListRecord> auto& v) { io(v.beads); }
void visit_fields(auto& io, Is<TablesRecord> auto& v) { io(v.tables); }
void visit_fields(auto& io, Is<CalibrationRecord> auto& v) { io(v.description, v.calibration); }
void visit_fields(auto& io, Is<Mark> auto& v) { io(v.kind, v.frame, v.time_s, v.text); }
void visit_fields(auto& io, Is<ProcessingRecord> auto& v) {
  io(v.radial_weights, v.stages.repair_pixels, v.stages.align_frames);
}

// How many values each one-byte code has.
constexpr std::size_t get_choices_of(bool /*kind*/) { return 2; }
constexpr std::size_t get_choices_of(Status /*kind*/) { return status_names.size(); }
constexpr std::size_t get_choices_of(FrameStatus /*kind*/) { return frame_status_names.size(); }
constexpr std::size_t get_choices_of(Method /*kind*/) { return method_names.size(); }
constexpr std::size_t get_choices_of(MarkKind /*kind*/) { return static_cast<std::size_t>(MarkKind::event) + 1; }
constexpr std::size_t get_choices_of(PixelType /*kind*/) { return static_cast<std::size_t>(PixelType::f32) + 1; }

/// Tables are embedded as a whole table file, which HDF5 reads and writes by name.
struct ScratchFile {
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("beadtrack-tables-{:08x}.h5", std::random_device{}());
};

class Encoder {
 public:
  explicit Encoder(std::vector<std::byte>& bytes) : bytes_(bytes) {}
  void operator()(const auto&... values) { (put(values), ...); }
  void if_present(const auto&... values) { (put(values), ...); }

 private:
  void put_bytes(const void* data, std::size_t count) {
    const auto* first = static_cast<const std::byte*>(data);
    bytes_.insert(bytes_.end(), first, first + count);
  }

  template <class Value>
  void put(const Value& value) {
    if constexpr (Scalar<Value>) {
      put_bytes(&value, sizeof value);
    } else if constexpr (!std::ranges::range<Value>) {
      visit_fields(*this, value);
    } else {
      put(std::uint64_t{value.size()});
      if constexpr (Scalar<typename Value::value_type>) {
        put_bytes(value.data(), std::span(value).size_bytes());
      } else {
        for (const auto& item : value) {
          put(item);
        }
      }
    }
  }

  void put(const std::shared_ptr<const LookupTables>& tables) {
    const ScratchFile file;
    write_lookup_tables({file.path, IfExists::refuse}, *tables);
    put(InputFile(file.path).read_all(std::numeric_limits<std::uint64_t>::max()));
  }

  void put(const std::shared_ptr<const PixelCalibration>& calibration) {
    put(calibration != nullptr);
    if (calibration) {
      const std::size_t count = ImageFormat{calibration->get_width(), calibration->get_height()}.pixel_count();
      (*this)(calibration->get_width(), calibration->get_height(), std::span(calibration->get_offset(), count),
              std::span(calibration->get_gain(), count));
    }
  }

  std::vector<std::byte>& bytes_;
};

class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : bytes_(bytes) {}
  void operator()(auto&... values) { (get(values), ...); }
  void if_present(auto&... values) {
    if (!bytes_.empty()) {
      (get(values), ...);
    }
  }

 private:
  void require(std::uint64_t count) const {
    if (count > bytes_.size()) {
      throw Error("a record is shorter than its contents");
    }
  }

  void read_bytes(void* data, std::size_t count) {
    require(count);
    if (count > 0) {
      std::memcpy(data, bytes_.data(), count);
    }
    bytes_ = bytes_.subspan(count);
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_enum_v<Value> || std::is_same_v<Value, bool>) {
      static_assert(sizeof value == 1);
      std::uint8_t code = 0;
      get(code);
      if (code >= get_choices_of(Value{})) {
        throw Error("a record holds the unknown code {}", code);
      }
      value = static_cast<Value>(code);
    } else if constexpr (Scalar<Value>) {
      read_bytes(&value, sizeof value);
    } else if constexpr (!std::ranges::range<Value>) {
      visit_fields(*this, value);
    } else {
      std::uint64_t count = 0;
      get(count);
      require(count);
      value.resize(count);
      if constexpr (Scalar<typename Value::value_type>) {
        read_bytes(value.data(), std::span(value).size_bytes());
      } else {
        for (auto& item : value) {
          get(item);
        }
      }
    }
  }

  void get(std::shared_ptr<const LookupTables>& tables) {
    std::string content;
    get(content);
    const ScratchFile file;
    OutputFile output(file.path, IfExists::refuse);
    output.write(content);
    output.commit();
    tables = std::make_shared<LookupTables>(read_lookup_tables(file.path));
  }

  void get(std::shared_ptr<const PixelCalibration>& calibration) {
    bool present = false;
    get(present);
    if (present) {
      ImageFormat format;
      std::vector<float> offset;
      std::vector<float> gain;
      (*this)(format.width, format.height, offset, gain);
      calibration = std::make_shared<PixelCalibration>(format.width, format.height, offset, gain);
    }
  }

  std::span<const std::byte> bytes_;
};

template <std::size_t index = 0>
Record make_empty_record(std::size_t kind) {
  if constexpr (index == std::variant_size_v<Record>) {
    throw Error("a record is of the unknown kind {}", kind);
  } else {
    return kind == index ? Record(std::in_place_index<index>) : make_empty_record<index + 1>(kind);
  }
}

}  // namespace

void encode(const Record& record, std::vector<std::byte>& bytes) { std::visit(Encoder(bytes), record); }

Record decode(std::size_t kind, std::span<const std::byte> bytes) {
  Record record = make_empty_record(kind);
  std::visit(Decoder(bytes), record);
  if (auto* frame = std::get_if<FrameRecord>(&record)) {
    for (Result& result : frame->results) {
      result.frame = frame->info.number;
      result.time_s = frame->info.time_s;
    }
  }
  return record;
}

}  // namespace beadtrack
