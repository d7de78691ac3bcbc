#include "io/interop/motor_script.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/error.h"
#include "io/input_file.h"
#include "io/paths.h"
#include "io/text/text_lines.h"

namespace beadtrack {
namespace {

using Words = std::vector<std::string_view>;

/// Calls `visit(line, words)` for each statement, until it returns false.
void for_each_statement(std::string_view text, const std::function<bool(int, const Words&)>& visit) {
  const auto take = [](std::string_view& remaining, std::string_view ends) {
    const std::string_view part = remaining.substr(0, remaining.find_first_of(ends));
    remaining.remove_prefix(
        std::min(remaining.size(), part.size() + (remaining.substr(part.size()).starts_with("\r\n") ? 2 : 1)));
    return part;
  };
  text.remove_prefix(text.starts_with("\uFEFF") ? 3 : 0);
  Words words;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = take(text, "\r\n");
    for (line = line.substr(0, line.find('%')); !line.empty();) {
      split_cells(take(line, ";"), ' ', words);
      if (!words.empty() && !visit(number, words)) {
        return;
      }
    }
  }
}

double format_script_number(std::string_view word) {
  const std::optional<double> value = parse_decimal(word);
  if (!value) {
    throw Error("'{}' is not a number", word.substr(0, 40));
  }
  return *value;
}

/// BeadTracker's moves begin at once and run on together until a `wait`. Ours end before the next step. So moves are
/// held back until time passes, and a section that is begun with them covers them.
class ScriptTranslator {
 public:
  /// Returns false at a `stop`.
  bool add(int line, const Words& words) {
    const std::string verb = get_name_key(words.front());
    if (verb == "move") {
      add_move(words);
    } else if (verb == "wait" && words.size() == 1) {
      write_moves(line);
    } else if (verb == "idle" && words.size() == 2 && format_script_number(words[1]) >= 0) {
      first_overlap_ = first_overlap_ == 0 && !moves_.empty() ? line : first_overlap_;
      write_moves(line);
      steps_ += fmt::format("wait {}\n", format_script_number(words[1]));
    } else if (verb == "section" || verb == "event") {
      add_mark(verb == "section", words);
    } else if (verb != "stop") {
      throw Error("cannot translate '{}'; move, wait, idle SECONDS, section, event and stop can be",
                  fmt::format("{}", fmt::join(words, " ")).substr(0, 60));
    }
    return verb != "stop";
  }

  Translation finish(int line) {
    write_moves(line);
    if (steps_.empty()) {
      throw Error("the script has no steps");
    }
    Translation protocol{"# From a BeadTracker script.\n" + steps_, {}};
    if (first_overlap_ > 0) {
      protocol.warnings.push_back(
          fmt::format("a move ran on during an idle or another move, first at line {}; here each move ends before the "
                      "next step, so "
                      "the protocol takes longer",
                      first_overlap_));
    }
    if (has_events_) {
      protocol.warnings.emplace_back("events became notes: they trigger nothing");
    }
    if (!speeds_.empty()) {
      protocol.warnings.emplace_back(
          "positions are as they were: check that the stages' zeros and directions are the same");
    }
    return protocol;
  }

 private:
  void add_move(const Words& words) {
    if (words.size() != 3 && (words.size() != 5 || get_name_key(words[3]) != "speed")) {
      throw Error("a move is `move AXIS POSITION`, or `move AXIS POSITION speed SPEED`");
    }
    const std::string name = get_name_key(words[1]);
    const std::string_view axis = name == "magpos"   ? "magnet"
                                  : name == "magrot" ? "rotation"
                                  : name == "pz"     ? "focus"
                                                     : "";
    if (axis.empty()) {
      throw Error("there is no stage for '{}'; magpos, magrot and pz have one", words[1].substr(0, 40));
    }
    // A speed holds until the next one is given.
    std::string& speed = speeds_[axis];
    if (words.size() == 5) {
      const double value = std::abs(format_script_number(words[4]));
      speed = value > 0 ? fmt::format(" speed {}", value) : "";
    }
    // A second move of an axis replaces the first before that has got anywhere.
    std::erase_if(moves_, [&](const auto& move) { return move.first == axis; });
    moves_.emplace_back(axis, fmt::format("move {} {}{}\n", axis, format_script_number(words[2]), speed));
  }

  void write_moves(int line) {
    first_overlap_ = first_overlap_ == 0 && moves_.size() > 1 ? line : first_overlap_;
    for (const auto& [axis, step] : moves_) {
      steps_ += step;
    }
    moves_.clear();
  }

  void add_mark(bool section, const Words& words) {
    std::string text = fmt::format("{}", fmt::join(words.begin() + (section ? 1 : 0), words.end(), " "));
    // In a protocol, # begins a comment.
    std::ranges::replace_if(text, [](unsigned char letter) { return letter == '#' || letter < ' '; }, ' ');
    steps_ += fmt::format("{} {}\n", section ? "section" : "note",
                          trim_whitespace(text).empty() ? std::to_string(sections_) : text);
    sections_ += section ? 1 : 0;
    has_events_ = has_events_ || !section;
  }

  std::string steps_;
  std::vector<std::pair<std::string_view, std::string>> moves_;
  std::map<std::string_view, std::string> speeds_;
  int sections_ = 0;
  int first_overlap_ = 0;
  bool has_events_ = false;
};

}  // namespace

bool looks_like_motor_script(std::string_view text) {
  const auto is_among = [](std::string_view word, std::initializer_list<std::string_view> choices) {
    return word.find(',') == std::string_view::npos && std::ranges::count(choices, get_name_key(word)) > 0;
  };
  bool theirs = false;
  for_each_statement(text, [&](int /*line*/, const Words& words) {
    const bool move = is_among(words[0], {"move"}) && words.size() > 1;
    theirs = is_among(words[0], {"idle", "event", "when", "stop"}) ||
             (is_among(words[0], {"wait"}) && words.size() == 1) ||
             (move && !is_among(words[1], {"focus", "magnet", "rotation"}));
    return !theirs && is_among(words[0], {"section"});
  });
  return theirs;
}

Translation to_protocol(std::string_view script) {
  ScriptTranslator translator;
  int last_line = 0;
  for_each_statement(script, [&](int line, const Words& words) {
    last_line = line;
    try {
      return translator.add(line, words);
    } catch (const Error& error) {
      throw Error("line {}: {}", line, error.what());
    }
  });
  return translator.finish(last_line);
}

Translation read_motor_script(const std::filesystem::path& path) {
  constexpr std::uint64_t max_script_bytes = 16U << 20U;
  const std::string script = get_extension(path) == ".xml" ? read_beadtracker_settings(path).script
                                                           : InputFile(path).read_all(max_script_bytes);
  try {
    return to_protocol(script);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace beadtrack
