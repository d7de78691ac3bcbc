#include "apps/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <utility>

#include "core/error.h"

namespace beadtrack {
namespace {

constexpr double refresh_interval_s = 0.2;

std::atomic<int> signal_number = 0;
std::atomic<bool> progress_shown = false;

void note_signal(int number) {
  signal_number = number;
  std::signal(number, SIG_DFL);
}

void erase_progress() {
  if (progress_shown.exchange(false)) {
    std::fputs("\r\033[K", stderr);
  }
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an ordinary write error
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, the hang-up must stay ignored.
    if (std::signal(number, note_signal) == SIG_IGN && number == SIGHUP) {
      std::signal(number, SIG_IGN);
    }
  }
}

void check_interrupt() {
  if (signal_number != 0) {
    throw Error("interrupted; nothing was written");
  }
}

int get_caught_signal() { return signal_number; }

void print_message(std::string_view text) {
  std::string line(text);
  std::replace_if(line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, ' ');
  erase_progress();
  std::fprintf(stderr, "beadtrack: %s\n", line.c_str());
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

ProgressLine::ProgressLine(std::string what, bool quiet)
    : what_(std::move(what)), visible_(!quiet && isatty(STDERR_FILENO) != 0) {
  catch_interrupts();
}

ProgressLine::~ProgressLine() { erase_progress(); }

void ProgressLine::operator()(std::uint64_t done, std::uint64_t total) {
  check_interrupt();
  if (!visible_ || done == 0) {
    return;
  }
  const double now_s = get_elapsed_s();
  if (now_s - shown_at_s_ >= refresh_interval_s) {
    shown_at_s_ = now_s;
    const double fraction = static_cast<double>(done) / std::max(total, done);
    progress_shown = true;
    fmt::print(stderr, "\r{} {} of {} ({:.0f}%), {:.0f} s left\033[K", what_, done, total, 100 * fraction,
               now_s / fraction - now_s);
  }
}

double ProgressLine::get_elapsed_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace beadtrack
