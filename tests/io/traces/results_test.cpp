// Lookup-table and trace files.

#include <cmath>
#include <sstream>

#include "io/files/hdf5_object.h"
#include "io/table_file.h"
#include "io/trace_sink.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;

/// Beads that differ in every size; the second has failed.
LookupTables make_unlike_tables() {
  std::mt19937 random(7);
  const auto any = [&] { return std::uniform_real_distribution<float>(0.1F, 0.9F)(random); };
  LookupTables tables{.roi_px = 32, .z_scale = 0.88, .beads = {}, .lender = 30};
  for (int i = 0; i < 4; ++i) {
    BeadTable& table = tables.beads.emplace_back();
    table.bead = {30 - 7 * i, 100 * any(), 100 * any()};
    if (i == 1) {
      table.failure = "no bead within 2 \u00B5m";
      continue;
    }
    table.z_first_um = -any();
    table.z_step_um = any();
    table.radial_step_px = 0.7F + any();
    table.radial_intervals = 20 - i;
    for (int interval = 0; interval < 5 + i; ++interval) {
      table.checks.push_back({interval != i, any(), any(), any(), any()});
    }
    std::generate_n(std::back_inserter(table.coefficients), (8 + i) * (23 - i), any);
    std::generate_n(std::back_inserter(table.neighbour_weights), i == 2 ? 25 : 0, any);
    for (auto& term : table.asymmetry) {
      std::ranges::generate(term, [&] { return any() / 1000; });
    }
    table.noise_variance = any();
    table.noise_slope = any();
    table.centre_in_region_px = {15 + any(), 15 + any()};
    table.frames_used = 100 + i;
    table.frames_rejected = i;
  }
  return tables;
}

void expect_same(const LookupTables& found, const LookupTables& expected) {
  const auto fields = [](const BeadTable& t) {
    std::vector<std::tuple<bool, float, float, float, float>> checks;
    checks.reserve(t.checks.size());
    for (const IntervalCheck& c : t.checks) {
      checks.emplace_back(c.usable, c.residual_variance, c.sigma_xy_px, c.sigma_z_um, c.held_out_error_um);
    }
    return std::tuple(t.bead.id, t.bead.x_px, t.bead.y_px, t.failure, t.z_first_um, t.z_step_um, t.radial_step_px,
                      t.radial_intervals, t.coefficients, checks, t.asymmetry, t.noise_variance, t.noise_slope,
                      t.neighbour_weights, t.centre_in_region_px, t.frames_used, t.frames_rejected);
  };
  EXPECT_EQ(found.roi_px, expected.roi_px);
  EXPECT_EQ(found.z_scale, expected.z_scale);
  EXPECT_EQ(found.lender, expected.lender);
  EXPECT_TRUE(std::ranges::equal(found.beads, expected.beads, {}, fields, fields));
}

class TableFileTest : public FileTest {
 protected:
  std::string read_error() {
    return capture_error([&] { read_lookup_tables(get_path("lut.h5")); });
  }

  std::string get_error_with_attribute(const char* name, int value) {
    write_lookup_tables(get_output("lut.h5"), make_unlike_tables());
    const hid_t file = H5Fopen(get_path("lut.h5").c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
    const hid_t group = H5Gopen2(file, "lookup_table", H5P_DEFAULT);
    const hid_t attribute = H5Aopen(group, name, H5P_DEFAULT);
    H5Awrite(attribute, H5T_NATIVE_INT, &value);
    for (const hid_t id : {attribute, group, file}) {
      H5Idec_ref(id);
    }
    return read_error();
  }
};

TEST_F(TableFileTest, KeepsEveryField) {
  LookupTables tables = make_unlike_tables();
  write_lookup_tables(get_output("lut.h5"), tables);
  expect_same(read_lookup_tables(get_path("lut.h5")), tables);
  tables.beads = {tables.beads[1]};
  tables.lender.reset();
  write_lookup_tables(get_output("lut.h5"), tables);
  expect_same(read_lookup_tables(get_path("lut.h5")), tables);
}

TEST_F(TableFileTest, RefusesWhatItCannotTrust) {
  EXPECT_THAT(read_error(), HasSubstr("No such file"));
  EXPECT_THAT(get_error_with_attribute("format_version", 99), HasSubstr("format version 99"));
  EXPECT_THAT(get_error_with_attribute("roi_px", 64), HasSubstr("wrong shape"));
  EXPECT_THAT(get_error_with_attribute("lender", 12345), HasSubstr("lut.h5: "));
  save("lut.h5", load("lut.h5").substr(0, 5000));
  EXPECT_THAT(read_error(), HasSubstr("truncated"));
  save("lut.h5", "x_px,y_px\n");
  EXPECT_THAT(read_error(), HasSubstr("cannot read as HDF5"));
}

TEST_F(TableFileTest, DamagedMetadataFailsItsChecksum) {
  LookupTables tables{32, 1, std::vector<BeadTable>(1), {}};
  tables.beads[0].failure = "no bead";
  write_lookup_tables(get_output("lut.h5"), tables);
  const std::string whole = load("lut.h5");
  const std::size_t name_at = whole.find("z_scale");
  for (std::size_t at = name_at - 8; at < name_at + 40; ++at) {
    std::string damaged = whole;
    damaged.at(at) = static_cast<char>(~damaged[at]);
    save("lut.h5", damaged);
    EXPECT_THAT(read_error(), HasSubstr("checksum")) << at;
  }
}

class TracesTest : public FileTest {
 protected:
  /// Over many orders of magnitude.
  static std::vector<Result> make_random_results(int frames, int beads) {
    std::mt19937 random(8);
    std::uniform_real_distribution<float> uniform(-1, 1);
    const auto any = [&] { return std::pow(10.0F, 9 * uniform(random)); };
    std::vector<Result> results(static_cast<std::size_t>(frames) * beads);
    for (int i = 0; Result& result : results) {
      const int frame = i / beads;
      result = {5'000'000'000ULL + frame,
                frame / 58.0,
                any(),
                -any(),
                any() * uniform(random),
                any(),
                any(),
                any(),
                any(),
                3 * (i % beads),
                static_cast<Status>(random() % status_names.size())};
      ++i;
    }
    return results;
  }

  void record(std::string_view name, std::span<const Result> results, int beads, const LookupTables* tables = nullptr) {
    TraceDescription description;
    description.tables = tables != nullptr ? std::make_shared<LookupTables>(*tables) : nullptr;
    for (int bead = 0; bead < beads; ++bead) {
      description.beads.push_back({3 * bead, 1, 2});
    }
    const auto sink = make_trace_sink(get_output(name), description);
    for (; !results.empty(); results = results.subspan(beads)) {
      sink->append(FrameRecord{{results[0].frame, results[0].time_s}, {results.begin(), results.begin() + beads}});
    }
    sink->close();
  }
};

TEST_F(TracesTest, CsvRowsReadAsDocumented) {
  const float nan = std::nanf("");
  record("t.csv",
         std::vector<Result>{{7, 0.125, 9.999996, -1e-9, -0.5, 0.002F, 2.5e-7F, 0.01F, 1.25F, 0, Status::ok},
                             {7, 0.125, nan, -nan, nan, nan, nan, nan, nan, 3, Status::lost}},
         2);
  EXPECT_EQ(load("t.csv"),
            "frame,time_s,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,status,residual\n"
            "7,0.1250000,0,10.00000,0.00000,-0.500000,0.0020000,2.5e-07,0.0100000,ok,1.2500\n"
            "7,0.1250000,3,nan,nan,nan,nan,nan,nan,lost,nan\n");
}

TEST_F(TracesTest, CsvIsRightToHalfItsLastDigit) {
  const std::vector<Result> results = make_random_results(1000, 5);
  record("t.csv", results, 5);
  std::string text = load("t.csv");
  std::ranges::replace(text, ',', ' ');
  std::istringstream stream(text.substr(text.find('\n')));
  const auto next = [&] { return *std::istream_iterator<std::string>(stream); };
  const auto near = [&](double expected, double tolerance) {
    EXPECT_NEAR(std::stod(next()), expected, tolerance * 1.001);
  };
  for (const Result& result : results) {
    ASSERT_EQ(next(), std::to_string(result.frame));
    near(result.time_s, 5e-8);
    near(result.bead, 0);
    near(result.x_px, 5e-6);
    near(result.y_px, 5e-6);
    near(result.z_um, 5e-7);
    for (const double sigma : {result.sigma_x_px, result.sigma_y_px, result.sigma_z_um}) {
      near(sigma, std::min(5e-8, 5e-3 * sigma));
    }
    ASSERT_EQ(next(), get_name(result.status));
    near(result.residual, 5e-5);
  }
}

TEST_F(TracesTest, Hdf5HoldsEveryResultAtItsIndex) {
  // No frames; part of a block; whole blocks; several blocks and chunks with ragged ends.
  for (const auto& shape : {hdf5::Shape{0, 2}, {3, 1}, {8192, 2}, {500, 301}}) {
    const int beads = static_cast<int>(shape[1]);
    const std::vector<Result> results = make_random_results(static_cast<int>(shape[0]), beads);
    record("t.h5", results, beads);
    const hdf5::Object root = hdf5::Object::open_file(get_path("t.h5"));
    const auto expect = [&]<class Number>(const char* name, Number Result::* field) {
      EXPECT_TRUE(std::ranges::equal(root.read<Number>(name, shape), results, {}, {}, field)) << name;
    };
    expect("x_px", &Result::x_px);
    expect("y_px", &Result::y_px);
    expect("z_um", &Result::z_um);
    expect("sigma_x_px", &Result::sigma_x_px);
    expect("sigma_y_px", &Result::sigma_y_px);
    expect("sigma_z_um", &Result::sigma_z_um);
    expect("residual", &Result::residual);
    const auto statuses = root.read<std::uint8_t>("status", shape);
    const auto frames = root.read<std::uint64_t>("frame", {shape[0]});
    const auto times = root.read<double>("time_s", {shape[0]});
    const auto ids = root.read<std::int32_t>("bead", {shape[1]});
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Result& result = results[i];
      ASSERT_TRUE(static_cast<Status>(statuses[i]) == result.status && frames[i / beads] == result.frame &&
                  times[i / beads] == result.time_s && ids[i % beads] == result.bead)
          << i;
    }
  }
}

TEST_F(TracesTest, Hdf5CarriesItsTable) {
  const LookupTables tables = make_unlike_tables();
  record("t.h5", make_random_results(2, 2), 2, &tables);
  expect_same(read_lookup_tables(get_path("t.h5")), tables);
  record("t.h5", make_random_results(2, 2), 2);
  EXPECT_THAT(capture_error([&] { read_lookup_tables(get_path("t.h5")); }), HasSubstr("holds no lookup table"));
}

TEST_F(TracesTest, Hdf5RefusesResultsOutOfOrder) {
  EXPECT_THAT(capture_error([&] { record("t.h5", make_random_results(2, 3), 2); }), HasSubstr("got bead 6"));
}

TEST_F(TracesTest, AFullDiskLeavesTheOldFile) {
  const std::vector<Result> results = make_random_results(5000, 2);
  for (const std::string name : {"t.csv", "t.h5"}) {
    record(name, results, 2);
    const std::string before = load(name);
    for (const std::size_t capacity : {std::size_t{50}, std::size_t{3000}, before.size() / 2, before.size() - 1}) {
      const std::string error = capture_error([&] {
        const FileSizeLimit limit(capacity);
        record(name, results, 2);
      });
      EXPECT_THAT(error, HasSubstr(name + ": cannot write: File too large")) << capacity;
      EXPECT_TRUE(load(name) == before);
    }
  }
  EXPECT_EQ(get_file_count(), 2);
}

TEST_F(TracesTest, UnknownExtensionsAreRefused) {
  EXPECT_THAT(capture_error([&] { record("t.xlsx", {}, 1); }), HasSubstr(".csv or .h5"));
  EXPECT_EQ(get_file_count(), 0);
}

}  // namespace
}  // namespace beadtrack
