#include "apps/common_options.h"

#include <limits>

#include "apps/terminal.h"
#include "core/error.h"

namespace beadtrack {
namespace {

FrameRange parse_frame_range(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 2) {
    throw Error("'{}' is not of the form A:B", text);
  }
  const auto index = [](std::string_view part) {
    return parse_integer(part, 0, std::numeric_limits<std::int64_t>::max());
  };
  FrameRange range;
  if (!parts[0].empty()) {
    range.first = index(parts[0]);
  }
  if (!parts[1].empty()) {
    range.end = index(parts[1]);
  }
  return range;
}

}  // namespace

void InputOptions::declare(Options& options, const std::string& name, const std::string& help) {
  options.add(name, path, help).required();
  options.add("--raw", raw_layout, "The files are raw: WxH:u8|u16|f32[:FRAME_HEADER_BYTES]")
      .with_value_name("LAYOUT")
      .with_check([this] { parse_raw_layout(raw_layout); });
  options.add("--channel", choice.channel, "Which channel, from 0, if the files have several");
  options.add("--position", choice.position, "Which stage position or series, from 0, if the files have several");
  options.add_parsed("--frames", "A:B", "Only frames A up to but not including B, from 0; either may be left out",
                     [this](const std::string& text) { range = parse_frame_range(text); });
}

std::unique_ptr<FrameSource> InputOptions::open() const {
  auto source = open_frames(path, raw_layout, choice);
  with_error_context("--frames", [&] { return range.count_frames_in(*source); });
  if (!source->get_truncation_warning().empty()) {
    print_message(source->get_truncation_warning());
  }
  return source;
}

void OutputOptions::declare(Options& options, const std::string& help) {
  options.add("-o,--output", path, help).required();
  options.add("--overwrite", overwrite, "Replace the output if it exists");
  options.add("-q,--quiet", quiet, "Print no progress and no summary");
}

OutputFile OutputOptions::create() const {
  catch_interrupts();
  return {path, overwrite ? IfExists::overwrite : IfExists::refuse};
}

}  // namespace beadtrack
