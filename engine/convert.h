#pragma once

// From one file to another, whatever they hold. docs/converting.md has the rules.

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/progress.h"
#include "engine/table_import.h"
#include "io/frame_source.h"
#include "io/trace_export.h"

namespace beadtrack {

enum class FileKind : std::uint8_t { traces, tables, beads, frames, settings, script };
inline constexpr std::array<std::string_view, 6> file_kind_names{"traces", "tables",   "beads",
                                                                 "frames", "settings", "script"};

/// What a file holds, by its name and its first lines. An image counts as frames. Throws MissingOptionsError for a
/// table of numbers that could be anything.
FileKind get_kind_of(const std::filesystem::path& path);

struct Conversion {
  std::string table_option{};  ///< an option for lookup tables that the user typed; other kinds reject it
  std::filesystem::path input{};
  std::filesystem::path output{};
  IfExists if_exists = IfExists::refuse;
  std::optional<FileKind> kind{};  ///< without one, the input and the output's extension decide

  TraceImport traces{};
  TraceExport selection{};  ///< its `frames` applies to frames too
  TableImport tables{};
  /// Needed for raw frames, and to choose a channel; without it, `open_frames(input)`.
  std::function<std::unique_ptr<FrameSource>()> open_frames{};
  /// In frames.
  ProgressCallback progress{};
};

struct ConversionReport {
  FileKind kind = FileKind::traces;
  std::vector<std::filesystem::path> files{};
  std::uint64_t frames = 0;
  std::size_t beads = 0;
  std::vector<std::string> warnings{};  ///< one line each
};

/// Whether the name is that of traces, tables, a list or settings. A .bin may hold frames even so.
bool is_named_as_data(const std::filesystem::path& path);

ConversionReport convert_file(const Conversion& conversion);

/// From a bead list, BeadTracker's XML, or our tables or traces. Throws if there are none.
std::vector<Bead> read_any_beads(const std::filesystem::path& path);

/// As CSV, or with the extension .txt as BeadTracker's beadlist.txt, which has no ids. Commits the file.
void write_bead_list(OutputFile file, std::span<const Bead> beads);

}  // namespace beadtrack
