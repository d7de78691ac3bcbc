#include "devices/motion/gcs_controller.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/parse_number.h"
#include "core/require_range.h"

namespace beadtrack {
namespace {

std::chrono::milliseconds get_timeout(const GcsLink& link) {
  require_range("timeout_s", link.timeout_s, 0.001, 60);
  return std::chrono::milliseconds(std::lround(1000 * link.timeout_s));
}

std::string describe_error(int code) {
  switch (code) {
    case 1:
      return "error 1 (bad syntax)";
    case GcsController::unknown_command:
      return "error 2 (unknown command)";
    case 5:
      return "error 5 (the axis is not referenced, or its servo is off)";
    case 7:
      return "error 7 (position out of limits)";
    case 8:
      return "error 8 (velocity out of limits)";
    case GcsController::stopped:
      return "error 10 (stopped)";
    default:
      return fmt::format("error {}", code);
  }
}

}  // namespace

GcsAxis::GcsAxis(std::string name) : name_(std::move(name)) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  if (name_.empty() || name_.size() > 16 || name_.find_first_not_of(letters) != std::string::npos) {
    throw Error("the axis name {:?} is not 1 to 16 letters, digits and underscores", name_);
  }
}

GcsController::GcsController(const GcsLink& link) : timeout_(get_timeout(link)), port_(link.port, link.baud) {
  identity_ = exchange("*IDN?");
  parse_number_in_reply("ERR?", "");  // clears what an earlier program left
  std::istringstream names(exchange("SAI?"));
  for (std::string name; names >> name;) {
    axes_.push_back(name);
  }
}

GcsAxis GcsController::claim(const std::optional<GcsAxis>& axis) {
  const std::lock_guard lock(mutex_);
  if (axis ? std::count(axes_.begin(), axes_.end(), axis->get_display_name()) == 0 : axes_.size() != 1) {
    throw Error("{}: choose one of the controller's axes with axis=NAME: {}", get_port(), fmt::join(axes_, ", "));
  }
  GcsAxis chosen = axis ? *axis : GcsAxis(axes_.front());
  if (!claimed_.insert(chosen.get_display_name()).second) {
    throw Error("{}: axis {} is given for two stages", get_port(), chosen.get_display_name());
  }
  return chosen;
}

Deadline GcsController::get_deadline() const { return std::chrono::steady_clock::now() + timeout_; }

/// Lines that end in a space have more to follow.
std::string GcsController::read_reply(std::string_view query, Deadline deadline) {
  std::string reply;
  do {
    const std::optional<std::string> line = port_.read_line(deadline);
    if (!line) {
      throw Error("{}: the controller did not answer {} within {} ms", get_port(), query, timeout_.count());
    }
    reply += *line;
  } while (reply.ends_with(' '));
  return reply;
}

/// Replies come in order, so none that is older can follow the controller's name.
void GcsController::resynchronize_replies() {
  if (in_step_) {
    return;
  }
  const Deadline limit = get_deadline();
  port_.discard_input();
  port_.write_line("*IDN?", limit);
  while (!read_reply("*IDN?", limit).ends_with(identity_)) {
  }
  in_step_ = true;
}

std::string GcsController::exchange(std::string_view query) {
  resynchronize_replies();
  in_step_ = false;
  const Deadline limit = get_deadline();
  port_.write_line(query, limit);
  std::string reply = read_reply(query, limit);
  while (reply == identity_) {  // from earlier attempts to get in step
    reply = read_reply(query, limit);
  }
  in_step_ = true;
  return reply;
}

double GcsController::parse_number_in_reply(std::string_view query, std::string_view prefix) {
  const std::string reply = exchange(query);
  const std::size_t start = std::min(reply.find_first_not_of(' ', prefix.size()), reply.size());
  const auto number = parse_finite_number(reply.starts_with(prefix) ? reply.substr(start) : "");
  if (!number) {
    in_step_ = false;
    throw Error("{}: the controller answered {} with {:?}", get_port(), query, reply);
  }
  return *number;
}

/// Without a command, this only asks.
int GcsController::get_error_after(std::string_view command) {
  if (!command.empty()) {
    resynchronize_replies();
    port_.write_line(command, get_deadline());
  }
  return static_cast<int>(std::clamp(parse_number_in_reply("ERR?", ""), -1e9, 1e9));
}

double GcsController::ask(std::string_view query, const GcsAxis& axis) {
  const std::lock_guard lock(mutex_);
  return parse_number_in_reply(fmt::format("{} {}", query, axis.get_display_name()), axis.get_display_name() + "=");
}

void GcsController::set(std::string_view command, const GcsAxis& axis, double value) {
  const std::string line =
      fmt::format("{} {} {:.{}f}", command, axis.get_display_name(), value, value == std::floor(value) ? 0 : 7);
  const std::lock_guard lock(mutex_);
  if (const int code = get_error_after(line); code != 0) {
    throw Error("{}: the controller refused {}: {}", get_port(), line, describe_error(code));
  }
}

void GcsController::halt(const GcsAxis& axis) {
  const std::lock_guard lock(mutex_);
  int code = get_error_after("HLT " + axis.get_display_name());
  if (code == unknown_command) {
    code = get_error_after("STP");
  }
  if (code != 0 && code != stopped) {
    throw Error("{}: the controller did not stop: {}", get_port(), describe_error(code));
  }
}

void GcsController::check_error() {
  const std::lock_guard lock(mutex_);
  if (const int code = get_error_after(""); code != 0) {
    throw Error("{}: the controller reports {}", get_port(), describe_error(code));
  }
}

}  // namespace beadtrack
