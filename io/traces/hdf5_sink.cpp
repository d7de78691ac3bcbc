#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/setting_declarations.h"
#include "io/paths.h"
#include "io/tables/table_group.h"
#include "io/traces/acquisition_group.h"
#include "io/traces/trace_formats.h"

namespace beadtrack {
namespace {

constexpr int traces_version = 1;

/// A block is the frames that are held before they are written. It is cut by bead into chunks, so that one bead's
/// trace can be read without the others.
struct BlockShape {
  static constexpr std::size_t target_results = 1U << 16U;
  static constexpr std::size_t max_frames = 4096;
  static constexpr std::size_t max_chunk_beads = 128;

  explicit BlockShape(std::size_t bead_count)
      : beads(bead_count),
        frames(std::clamp<std::size_t>(target_results / beads, 16, max_frames)),
        chunks((beads + max_chunk_beads - 1) / max_chunk_beads),
        chunk_beads((beads + chunks - 1) / chunks) {}

  std::size_t beads;
  std::size_t frames;
  std::size_t chunks;
  std::size_t chunk_beads;
};

enum class Per : bool { frame, frame_and_bead };

/// One dataset, and its part of the block laid out as the file's chunks are.
template <class Number>
class Column {
 public:
  Column(const char* name, std::string_view units, const BlockShape& block, Per per = Per::frame_and_bead)
      : name_(name),
        units_(units),
        block_(per == Per::frame ? BlockShape(1) : block),
        rank_(per == Per::frame ? 1 : 2) {
    block_.frames = block.frames;
    values_.resize(block_.chunks * block_.frames * block_.chunk_beads);
  }

  Number& operator[](std::size_t index) { return values_[index]; }

  /// The first call sets the chunks' height, which keeps a short recording's file small.
  void append(const hdf5::Object& root, std::size_t first_frame, std::size_t frames) {
    if (!dataset_) {
      chunk_frames_ = std::max<std::size_t>(frames, 1);
      dataset_.emplace(root.create_growing(name_, units_, hdf5::get_type_of<Number>(),
                                           hdf5::Shape(rank_ - 1, block_.beads),
                                           get_shape(chunk_frames_, block_.chunk_beads)));
    }
    dataset_->resize(get_shape(first_frame + frames, block_.beads));
    for (std::size_t chunk = 0; frames > 0 && chunk < block_.chunks; ++chunk) {
      const std::span values(&values_[chunk * block_.frames * block_.chunk_beads], chunk_frames_ * block_.chunk_beads);
      dataset_->write_chunk(get_shape(first_frame, chunk * block_.chunk_beads), std::as_bytes(values));
    }
  }

  void close() {
    if (dataset_) {
      dataset_->close();
    }
  }

 private:
  [[nodiscard]] hdf5::Shape get_shape(hsize_t frames, hsize_t beads) const {
    return rank_ == 1 ? hdf5::Shape{frames} : hdf5::Shape{frames, beads};
  }

  const char* name_;
  std::string_view units_;
  BlockShape block_;
  std::size_t rank_;
  std::size_t chunk_frames_ = 0;
  std::vector<Number> values_;
  std::optional<hdf5::Object> dataset_;
};

void write_settings(const hdf5::Object& root, const TraceDescription& description) {
  const hdf5::Object group = root.create_group("settings");
  const auto write_setting = [&]<class Value>(const Setting& setting, Value value) {
    if constexpr (std::is_enum_v<Value>) {
      group.set_text(setting.name, get_name(value));
    } else {
      group.set_number(setting.name, +value);  // a bool is stored as an int
    }
  };
  for_each_method_setting(description.settings, write_setting);
  for_each_stage_setting(description.stages, write_setting);
  group.set_number("exposure_s", description.exposure_s);
  group.set_text("backend", description.backend);
  group.set_text("calibration", description.calibration);
  if (!description.radial_weights.empty()) {
    group.write("radial_weights", "", {description.radial_weights.size()}, description.radial_weights);
  }
}

template <class Number>
std::vector<Number> collect(const std::vector<Bead>& beads, Number Bead::* field) {
  std::vector<Number> values(beads.size());
  std::ranges::transform(beads, values.begin(), field);
  return values;
}

class Hdf5Sink final : public Hdf5TraceSink {
 public:
  Hdf5Sink(OutputFile file, const TraceDescription& description, const RecordingHeader* acquisition)
      : file_(std::move(file)),
        root_(hdf5::Object::create_file(file_, "beadtrack traces", traces_version)),
        ids_(collect(description.beads, &Bead::id)),
        block_(ids_.size()),
        with_shifts_(description.stages.align_frames),
        tables_(description.tables) {
    root_.set_text("source", description.source);
    root_.set_text("command", description.command);
    if (description.pixel) {
      root_.set_number("nm_per_px_x", description.pixel->x_nm);
      root_.set_number("nm_per_px_y", description.pixel->y_nm);
    }
    root_.set_texts("status_names", status_names);
    root_.write("bead", "", {ids_.size()}, ids_);
    root_.write("start_x_px", "px", {ids_.size()}, collect(description.beads, &Bead::x_px));
    root_.write("start_y_px", "px", {ids_.size()}, collect(description.beads, &Bead::y_px));
    write_settings(root_, description);
    if (acquisition != nullptr) {
      acquisition_.emplace(root_, *acquisition);
    }
  }

  void append(const Record& record) override {
    if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      append_frame(*frame);
    } else if (const auto* mark = std::get_if<Mark>(&record); mark != nullptr && acquisition_) {
      acquisition_->add(*mark);
    } else if (const auto* replacement = std::get_if<TablesRecord>(&record)) {
      if (tables_ && acquisition_) {
        acquisition_->add_replaced(*tables_, next_frame_);
      }
      tables_ = replacement->tables;
    }
  }

  [[nodiscard]] const hdf5::Object& get_root() const override { return root_; }

  void copy_tables(const std::filesystem::path& path) override {
    const hdf5::Object source = hdf5::Object::open_file(path);
    if (source.has_child(table_group_name)) {
      tables_ = std::make_shared<LookupTables>(read_table_group(source, path));
    }
    if (acquisition_ && source.has_child(acquisition_group_name)) {
      acquisition_->copy_replaced(source.get_child(acquisition_group_name), path);
    }
  }

  void close() override {
    write_block();
    for_each_column([](auto& column) { column.close(); });
    if (acquisition_) {
      acquisition_->close();
    }
    if (tables_) {
      write_table_group(root_, *tables_);
    }
    root_.close();
    file_.commit();
  }

 private:
  void append_frame(const FrameRecord& frame) {
    if (frame.results.size() != ids_.size()) {
      throw Error("{}: frame {} has {} results for {} beads", to_utf8(file_.get_path()), frame.info.number,
                  frame.results.size(), ids_.size());
    }
    frame_[row_] = frame.info.number;
    time_[row_] = frame.info.time_s;
    shift_x_[row_] = frame.info.shift.x_px;
    shift_y_[row_] = frame.info.shift.y_px;
    for (std::size_t chunk = 0, first = 0; first < block_.beads; ++chunk, first += block_.chunk_beads) {
      store(std::span(frame.results).subspan(first, std::min(block_.chunk_beads, block_.beads - first)), &ids_[first],
            (chunk * block_.frames + row_) * block_.chunk_beads);
    }
    if (acquisition_) {
      acquisition_->add(frame.info, frame.columns);
    }
    next_frame_ = frame.info.number + 1;
    if (++row_ == block_.frames) {
      write_block();
    }
  }

  /// Adjacent beads of one frame, within one chunk. `id` points to the first one's expected id.
  void store(std::span<const Result> results, const std::int32_t* id, std::size_t index) {
    for (const Result& result : results) {
      if (result.bead != *id || result.frame != frame_[row_]) {
        throw Error("{}: got bead {} of frame {} where bead {} of frame {} was expected", to_utf8(file_.get_path()),
                    result.bead, result.frame, *id, frame_[row_]);
      }
      x_[index] = result.x_px;
      y_[index] = result.y_px;
      z_[index] = result.z_um;
      sigma_x_[index] = result.sigma_x_px;
      sigma_y_[index] = result.sigma_y_px;
      sigma_z_[index] = result.sigma_z_um;
      residual_[index] = result.residual;
      status_[index] = static_cast<std::uint8_t>(result.status);
      ++index;
      ++id;
    }
  }

  void for_each_column(const auto& visit) {
    [&](auto&... columns) { (visit(columns), ...); }(frame_, time_, x_, y_, z_, sigma_x_, sigma_y_, sigma_z_, residual_,
                                                     status_);
    if (with_shifts_) {
      visit(shift_x_);
      visit(shift_y_);
    }
  }

  void write_block() {
    const std::size_t frames = std::exchange(row_, 0);
    for_each_column([&](auto& column) { column.append(root_, frames_written_, frames); });
    frames_written_ += frames;
  }

  OutputFile file_;
  hdf5::Object root_;
  std::vector<std::int32_t> ids_;
  BlockShape block_;
  bool with_shifts_;
  std::shared_ptr<const LookupTables> tables_;
  std::optional<AcquisitionGroup> acquisition_;
  Column<std::uint64_t> frame_{"frame", "", block_, Per::frame};
  Column<double> time_{"time_s", "s", block_, Per::frame};
  Column<double> shift_x_{"shift_x_px", "px", block_, Per::frame};
  Column<double> shift_y_{"shift_y_px", "px", block_, Per::frame};
  Column<double> x_{"x_px", "px", block_};
  Column<double> y_{"y_px", "px", block_};
  Column<double> z_{"z_um", "um", block_};
  Column<float> sigma_x_{"sigma_x_px", "px", block_};
  Column<float> sigma_y_{"sigma_y_px", "px", block_};
  Column<float> sigma_z_{"sigma_z_um", "um", block_};
  Column<float> residual_{"residual", "", block_};
  Column<std::uint8_t> status_{"status", "", block_};
  std::size_t frames_written_ = 0;
  std::size_t row_ = 0;  ///< within the block
  std::uint64_t next_frame_ = 0;
};

}  // namespace

std::unique_ptr<Hdf5TraceSink> make_hdf5_sink(OutputFile file, const TraceDescription& description,
                                              const RecordingHeader* acquisition) {
  if (description.beads.empty()) {
    throw Error("{}: there are no beads to record", to_utf8(file.get_path()));
  }
  return std::make_unique<Hdf5Sink>(std::move(file), description, acquisition);
}

}  // namespace beadtrack
