#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "acquire/rig_config.h"
#include "io/trace_source.h"
#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using SettingsFile = ProgramTest;

/// The first words of the indented lines of a help text, from `heading` on.
std::vector<std::string> list_entries(const std::string& help, const std::string& heading) {
  std::istringstream lines(help.substr(help.find(heading)));
  std::vector<std::string> entries;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  ") && line[2] != ' ') {
      entries.push_back(line.substr(2, line.find(' ', 2) - 2));
    }
  }
  return entries;
}

TEST_F(SettingsFile, TheLiveViewAcceptsEveryKeyOfEveryCommand) {
  const std::vector<std::string> commands = list_entries(run("--help"), "Commands:");
  ASSERT_GT(commands.size(), 15);
  for (const std::string& command : commands) {
    for (const std::string& entry : list_entries(run(command + " --help"), "Options:")) {
      if (entry.contains("--") && entry != "-h,--help" && entry != "--config") {
        const std::string text =
            fmt::format("{0} = ''\n[{1}]\n{0} = ''\n", entry.substr(entry.find("--") + 2), command);
        try {
          with_settings({}, text);
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), testing::HasSubstr("the value is empty")) << text;
        }
      }
    }
  }
}

TEST_F(SettingsFile, TheLiveViewRejectsAMisspeltKeyOrSection) {
  for (const char* text : {"\nz_scael = 0.88", "[acquire]\nzscale = 0.88", "\n[aquire]\nz_scale = 0.88"}) {
    EXPECT_THAT([&] { with_settings({}, text); }, testing::ThrowsMessage<Error>(testing::HasSubstr("line 2"))) << text;
  }
}

TEST_F(SettingsFile, EverySettingGoesFromTheLiveViewThroughAcquireIntoTheRecording) {
  RigConfig config;
  config.devices.camera = "sim:paced=0,beads=2";
  config.tracker = {{{48, Method::qi, 250, 3, 1.5, 2.5, 20, false}, BackendKind::cpu, 2, {}}, {true, true}, false};
  write_rig_config(get_path("rig.toml"), config);
  const auto to_text = [](const TrackingSettings& settings) {
    std::string text;
    for_each_setting(settings, [&]<class Value>(const Setting& setting, const Value& value) {
      if constexpr (!std::ranges::range<Value>) {
        text += fmt::format("{}={} ", setting.name, static_cast<double>(value));
      }
    });
    return text;
  };
  EXPECT_EQ(to_text(read_rig_config(get_path("rig.toml")).tracker), to_text(config.tracker));

  run("acquire --config rig.toml --references 0 --seconds 0.1 -o run.h5");
  const TraceDescription recorded = open_traces(get_path("run.h5"))->get_contents().description;
  EXPECT_EQ(to_text({{recorded.settings, BackendKind::cpu, 2, {}}, recorded.stages, false}), to_text(config.tracker));
}

TEST_F(SettingsFile, SavingKeepsCommentsAndOtherSections) {
  write("rig.toml",
        "# Rig 2, 60× objective\r\n[track]\r\nroi = 32\r\n\r\n[acquire]  # live\r\ncamera = 'sïm' # old\r\nfps = 50  # "
        "µs\r\nz-scale = 0.88 # oil\r\n# end");
  RigConfig config;
  config.devices.camera = "sim";
  config.sweep.z_scale = 0.85;
  write_rig_config(get_path("rig.toml"), config);
  for (const char* line : {"# Rig 2, 60× objective", "[track]\r\nroi = 32", "# live", "camera = 'sim' # old", "# µs",
                           "z-scale = 0.85 # oil", "# end"}) {
    EXPECT_THAT(read("rig.toml"), testing::HasSubstr(line));
  }
  const RigConfig saved = read_rig_config(get_path("rig.toml"));
  EXPECT_EQ(saved.sweep.z_scale, 0.85);
  EXPECT_FALSE(saved.devices.camera_settings.rate_hz);
}

}  // namespace
}  // namespace beadtrack
