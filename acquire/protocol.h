#pragma once

// A protocol is a text file of moves, waits, sections and notes; docs/acquisition.md has the syntax.

#include <filesystem>
#include <variant>

#include "acquire/acquisition.h"

namespace beadtrack {

struct MoveStep {
  Axis axis = Axis::focus;
  double target = 0;
  std::optional<double> speed{};
};

struct WaitStep {
  double seconds = 0;  ///< by the camera's clock
};

struct MarkStep {
  MarkKind kind = MarkKind::note;
  std::string text{};
};

using Protocol = std::vector<std::variant<MoveStep, WaitStep, MarkStep>>;

/// Checks every move against the devices, and moves nothing. An error starts with "line N".
Protocol parse_protocol(const std::string& text, const Devices& devices);
Protocol read_protocol(const std::filesystem::path& path, const Devices& devices);

bool moves(const Protocol& protocol, Axis axis);

/// Each move ends before the next step. Returns false if cancelled, or if the frames end; a move under way is halted.
bool run_protocol(Acquisition& acquisition, const Protocol& protocol, const std::stop_token& cancel = {},
                  const std::function<void(std::size_t step)>& starting = {});

}  // namespace beadtrack
