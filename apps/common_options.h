#pragma once

// Groups of options that several commands have.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/settings.h"
#include "engine/tracking_options.h"
#include "io/frame_range.h"
#include "io/frame_source.h"
#include "io/options.h"
#include "io/output_file.h"
#include "io/trace_sink.h"

namespace beadtrack {

/// The recording to read: the positional argument, --raw, --channel, --position and --frames.
struct InputOptions {
  std::filesystem::path path;
  std::string raw_layout;
  FrameChoice choice;
  FrameRange range;

  void declare(Options& options, const std::string& name, const std::string& help);
  /// Throws unless `range` lies within the recording. Tells the user if the recording was cut short.
  [[nodiscard]] std::unique_ptr<FrameSource> open() const;
};

/// -o, --overwrite and --quiet.
struct OutputOptions {
  std::filesystem::path path;
  bool overwrite = false;
  bool quiet = false;

  void declare(Options& options, const std::string& help);
  /// From here on, Ctrl-C waits for `check_interrupt`.
  [[nodiscard]] OutputFile create() const;
};

}  // namespace beadtrack
