#include "acquire/protocol.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "core/error.h"
#include "core/parse_number.h"
#include "io/input_file.h"

namespace beadtrack {
namespace {

constexpr std::uint64_t max_protocol_bytes = 16 << 20;
constexpr std::array<std::string_view, all_axes.size()> axis_words{"focus", "magnet", "rotation"};
/// A slow ramp may take all night.
constexpr std::chrono::hours move_timeout(48);

double parse_number_in(const std::string& word) {
  const auto number = parse_finite_number(word);
  if (!number) {
    throw Error("'{}' is not a number", word);
  }
  return *number;
}

MoveStep parse_move(const std::vector<std::string>& words, const Devices& devices) {
  if (words.size() != 3 && (words.size() != 5 || words[3] != "speed")) {
    throw Error("a move is `move AXIS POSITION`, or `move AXIS POSITION speed SPEED`");
  }
  const auto* word = std::ranges::find(axis_words, words[1]);
  if (word == axis_words.end()) {
    throw Error("'{}' is not focus, magnet or rotation", words[1]);
  }
  MoveStep move{all_axes.at(word - axis_words.begin()), parse_number_in(words[2])};
  if (words.size() == 5) {
    move.speed = parse_number_in(words[4]);
  }
  if (devices.get_stage(move.axis) == nullptr) {
    throw Error("there is no {} stage", get_name(move.axis));
  }
  devices.get_stage(move.axis)->check_move(move.target, move.speed);
  return move;
}

Protocol::value_type parse_step(const std::vector<std::string>& words, const Devices& devices) {
  const std::string& verb = words.front();
  if (verb == "move") {
    return parse_move(words, devices);
  }
  if (verb == "wait") {
    if (words.size() != 2 || parse_number_in(words[1]) < 0) {
      throw Error("a wait is `wait SECONDS`, with 0 or more");
    }
    return WaitStep{parse_number_in(words[1])};
  }
  if (verb != "section" && verb != "note") {
    throw Error("'{}' is not move, wait, section or note", verb);
  }
  if (words.size() == 1) {
    throw Error("the {} has no text", verb);
  }
  MarkStep mark{verb == "note" ? MarkKind::note : MarkKind::section, words[1]};
  for (const std::string& word : std::span(words).subspan(2)) {
    mark.text += " " + word;
  }
  return mark;
}

struct StepRunner {
  Acquisition& acquisition;
  const std::stop_token& cancel;

  bool operator()(const MoveStep& move) const {
    std::unique_lock lock(acquisition.get_focus_mutex(), std::defer_lock);
    if (move.axis == Axis::focus) {
      lock.lock();
    }
    Stage& stage = acquisition.get_stage(move.axis);
    stage.move_to(move.target, move.speed);
    if (!stage.wait_until_settled(cancel, move_timeout)) {
      stage.halt();
      return false;
    }
    // A section that follows must begin with a frame that shows the move's end.
    const std::uint64_t first_new_id = acquisition.get_devices().camera->get_first_unexposed_id();
    return acquisition.wait_until([&](const AcquisitionStatus& now) { return now.counts.captured >= first_new_id; },
                                  cancel);
  }

  bool operator()(const WaitStep& wait) const {
    const double end_s = acquisition.get_status().time_s + wait.seconds;
    return acquisition.wait_until([&](const AcquisitionStatus& now) { return now.time_s >= end_s; }, cancel);
  }

  bool operator()(const MarkStep& mark) const {
    acquisition.mark(mark.kind, mark.text);
    return true;
  }
};

}  // namespace

Protocol parse_protocol(const std::string& text, const Devices& devices) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  Protocol protocol;
  std::string normalized = text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  for (std::size_t index = 0; index < normalized.size(); ++index) {
    if (normalized[index] == '\r' && normalized[index + 1] != '\n') {
      normalized[index] = '\n';
    }
  }
  std::istringstream lines(normalized);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::istringstream stream(line.substr(0, line.find('#')));
    const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    try {
      if (!words.empty()) {
        protocol.push_back(parse_step(words, devices));
      }
    } catch (const Error& error) {
      throw Error("line {}: {}", number, error.what());
    }
  }
  if (protocol.empty()) {
    throw Error("the protocol has no steps");
  }
  return protocol;
}

Protocol read_protocol(const std::filesystem::path& path, const Devices& devices) {
  const std::string text = InputFile(path).read_all(max_protocol_bytes);
  try {
    return parse_protocol(text, devices);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

bool moves(const Protocol& protocol, Axis axis) {
  return std::ranges::any_of(protocol, [axis](const auto& step) {
    const auto* move = std::get_if<MoveStep>(&step);
    return move != nullptr && move->axis == axis;
  });
}

bool run_protocol(Acquisition& acquisition, const Protocol& protocol, const std::stop_token& cancel,
                  const std::function<void(std::size_t step)>& starting) {
  return std::ranges::all_of(protocol, [&](const auto& step) {
    if (starting) {
      starting(&step - protocol.data());
    }
    return !cancel.stop_requested() && std::visit(StepRunner{acquisition, cancel}, step);
  });
}

}  // namespace beadtrack
