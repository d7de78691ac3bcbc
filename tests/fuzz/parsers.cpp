#include "tests/fuzz/parsers.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "acquire/protocol.h"
#include "devices/registry/device_spec.h"
#include "engine/convert.h"
#include "engine/table_import.h"
#include "io/frame_source.h"
#include "io/interop/motor_script.h"
#include "io/journal.h"
#include "io/lists.h"
#include "io/recording_file.h"
#include "io/table_file.h"
#include "io/trace_import.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

std::string get_content(const fs::path& input) { return InputFile(input).read_all(1U << 20U); }

/// For one of several things to try on an input.
void ignore_errors(const auto& action) {
  try {
    action();
  } catch (const Error&) {
  }
}

void read_some_frames(const fs::path& path, std::string_view raw_layout = {}) {
  FrameChoice choice;
  std::unique_ptr<FrameSource> source;
  while (!source) {
    try {
      source = open_frames(path, raw_layout, choice);
    } catch (const AmbiguousSourceError& question) {
      (question.get_axis() == AmbiguousSourceError::Axis::channel ? choice.channel : choice.position) =
          question.get_names().size() - 1;
    }
  }
  // Compression lets a small file hold a large frame, which would only slow the search.
  constexpr std::size_t max_bytes = 1U << 22U;
  if (source->format().bytes() > max_bytes) {
    return;
  }
  std::vector<std::byte> pixels(source->format().bytes());
  std::vector<std::byte> rgb(3 * pixels.size());
  const std::uint64_t last = source->get_frame_count() - 1;
  for (const std::uint64_t index : {std::uint64_t{0}, std::min<std::uint64_t>(last, 1), last, last / 2}) {
    source->read(index, pixels.data());
    static_cast<void>(source->get_time_s(index));
    static_cast<void>(source->get_z_um(index));
  }
  source->read_rgb(last, rgb.data());
}

void parse_frames(const fs::path& input) { read_some_frames(input); }

void parse_raw(const fs::path& input) {
  const std::string content = get_content(input);
  read_some_frames(input, content.substr(0, content.find('\n')));
}

void parse_frame_times(const fs::path& input) {
  const fs::path directory = input.parent_path() / "pictures";
  if (fs::create_directory(directory)) {
    for (const char* name : {"img1.raw", "img2.raw", "last.raw"}) {
      std::ofstream(directory / name) << 'p';
    }
  }
  fs::rename(input, directory / "frametime.txt");
  read_some_frames(directory, "1x1:u8");
}

void parse_lists(const fs::path& input) {
  ignore_errors([&] { read_bead_list(input); });
  ignore_errors([&] { read_z_list(input); });
  ignore_errors([&] { read_radial_weights(input); });
}

LookupTables make_example_tables() {
  BeadTable table{.bead = {3, 20, 20}, .z_step_um = 0.2, .radial_intervals = 20, .noise_variance = 1};
  table.checks.assign(2, {true, 1, 1, 1, 1});
  table.coefficients.assign(5 * 23, 1);
  return {.roi_px = 32, .beads = {table, {.bead = {5, 40, 20}, .failure = "no bead"}}};
}

void parse_journal(const fs::path& input) {
  for (JournalReader reader(input); reader.read_next();) {
  }
  // Skipped frames are filled in, so a short journal may stand for any number of rows.
  const auto soon_enough = [](std::uint64_t frames, std::uint64_t /*total*/) {
    if (frames > 1000) {
      throw Error("enough");
    }
  };
  convert_journal(input, {fs::path(input).replace_extension(".csv"), IfExists::overwrite}, soon_enough);
}

void write_journal(const fs::path& file) {
  const std::vector<Bead> beads{{.id = 3}, {.id = 5}};
  JournalWriter writer({file, IfExists::overwrite},
                       {.format = {4, 2}, .source = "sim", .has_pixels = true, .beads = beads});
  const std::vector<float> ones(8, 1);
  writer.append(BeadListRecord{beads});
  writer.append(CalibrationRecord{"flat", std::make_shared<PixelCalibration>(4, 2, ones, ones)});
  writer.append(TablesRecord{std::make_shared<LookupTables>(make_example_tables())});
  writer.append(Mark{MarkKind::section, 0, 0, "start"});
  for (const std::uint64_t frame : {0, 1, 4}) {
    writer.append(PixelRecord{std::vector<Region>(2), std::vector<std::byte>(16)});
    writer.append(FrameRecord{{.number = frame, .status = FrameStatus::tracked}, {{.bead = 3}, {.bead = 5}}});
  }
  writer.flush();
}

class IdleStage final : public Stage {
 public:
  explicit IdleStage(Axis axis) : Stage(axis, {0, 100}) {}

  [[nodiscard]] std::string get_description() const override { return {}; }
  void halt() override {}
  [[nodiscard]] double get_position() const override { return 0; }
  [[nodiscard]] bool is_settled() const override { return true; }

 private:
  void start_move(double /*target*/, std::optional<double> /*speed*/) override {}
  bool await_settled(const std::stop_token& /*cancel*/, std::chrono::steady_clock::time_point /*deadline*/) override {
    return true;
  }
};

void parse_protocol_file(const fs::path& input) {
  read_protocol(
      input, {.stages = {std::make_shared<IdleStage>(Axis::focus), std::make_shared<IdleStage>(Axis::magnet_height)}});
}

/// Only the words are parsed: no device is opened.
void parse_device_spec(const fs::path& input) {
  DeviceSpec spec(get_content(input));
  double real = 0;
  int whole = 0;
  bool flag = false;
  spec.take("axis");
  spec.read("min", real);
  spec.read("baud", whole);
  spec.read("servo", flag);
  spec.finish();
}

void read_some_traces(const fs::path& input, const std::string& columns = {}) {
  const auto traces = open_any_traces(input, {.columns = columns, .allow_unknown_units = true});
  traces->read(0, 100);
  traces->read(traces->get_contents().frames / 2, 2);
}

void parse_traces(const fs::path& input) {
  ignore_errors([&] { get_kind_of(input); });
  read_some_traces(input);
}

/// Under each name that chooses a parser, the last as the companions of a good file.
void parse_text_traces(const fs::path& input) {
  ignore_errors([&] { parse_traces(input); });
  ignore_errors([&] { read_some_traces(input, "skip,magnet,x,y,z"); });
  const fs::path directory = input.parent_path();
  fs::rename(input, directory / "Bead Positions 1.txt");
  ignore_errors([&] { read_some_traces(directory / "Bead Positions 1.txt"); });
  std::ofstream(directory / "run.txt") << "0\t0.0\t1\t2\t3\t\n1\t0.1\t1\t2\t3\t\n";
  for (const char* name : {"run_motors.txt", "run_sections.txt"}) {
    fs::rename(directory / "Bead Positions 1.txt", directory / name);
    ignore_errors([&] { read_some_traces(directory / "run.txt"); });
    fs::rename(directory / name, directory / "Bead Positions 1.txt");
  }
}

void write_settings(const fs::path& file) {
  std::ofstream xml(file);
  xml << "<Cluster><Array><Name>Bead locations</Name><Dimsize>1</Dimsize><Cluster><SGL><Val>4</Val></SGL>"
         "<SGL><Val>5,5</Val></SGL></Cluster></Array>";
  for (const char* name : {"ROI", "Pixel size (nm)", "Framerate (Hz)", "Number of steps", "ZLUT stepsize (um)",
                           "ZLUT Building\r\nimages per frame", "QI Iterations", "Exposure time (us)",
                           "2D Localization Type", "Experiment Script"}) {
    xml << "<SGL><Name>" << name << "</Name><Val>2</Val></SGL>";
  }
  xml << "</Cluster>";
}

void parse_foreign_tables(const fs::path& input) {
  open_any_tables(input, {.roi = 32, .z_step = 0.1, .min_radius = 2});
}

constexpr auto parser_table = std::to_array<FuzzedParser>({
    {"tiff", ".tif", parse_frames},
    {"png", ".png", parse_frames},
    {"jpeg", ".jpg", parse_frames},
    {"bmp", ".bmp", parse_frames},
    {"mrc", ".mrc", parse_frames},
    {"spider", ".stk", parse_frames},
    {"norpix", ".seq", parse_frames},
    {"labview", ".bin", parse_frames},
    {"raw", ".raw", parse_raw,
     [](const fs::path& file) { std::ofstream(file) << "3x2:u16:1\n"
                                                    << std::string(50, 'p'); }},
    {"frame_times", ".txt", parse_frame_times},
    {"lists", ".csv", parse_lists},
    {"journal", ".journal", parse_journal, write_journal},
    {"tables", ".lut", [](const fs::path& input) { read_lookup_tables(input); },
     [](const fs::path& file) { write_lookup_tables({file, IfExists::overwrite}, make_example_tables()); }},
    {"hdf5_traces", ".h5", parse_traces},
    {"csv_traces", ".csv", parse_traces},
    {"binary_traces", ".bin", parse_traces},
    {"text_traces", ".txt", parse_text_traces},
    {"radialzlut", ".radialzlut", parse_foreign_tables},
    {"magscope_zlut", ".txt", [](const fs::path& input) { open_any_tables(input, {.roi = 32}); }},
    {"settings", ".xml", [](const fs::path& input) { to_toml(read_beadtracker_settings(input)); }, write_settings},
    {"motor_script", ".script", [](const fs::path& input) { to_protocol(get_content(input)); },
     [](const fs::path& file) {
       std::ofstream(file) << "% a\nmove magpos 10 speed 2; wait; section;\nmove magrot -5; idle 3;";
     }},
    {"protocol", ".protocol", parse_protocol_file,
     [](const fs::path& file) {
       std::ofstream(file) << "# a\nsection b\nmove magnet 2 speed 0.5\nmove focus +1\nwait 3\nnote c d\n";
     }},
    {"device_spec", ".spec", parse_device_spec,
     [](const fs::path& file) { std::ofstream(file) << "gcs:port,axis=1,min=-2.5e1,baud=9600,servo=1"; }},
});

}  // namespace

std::span<const FuzzedParser> get_fuzzed_parsers() { return parser_table; }

}  // namespace beadtrack
