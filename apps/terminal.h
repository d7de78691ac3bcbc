#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace beadtrack {

/// From now on Ctrl-C, or a request to terminate, makes `check_interrupt` throw, so that unfinished files are
/// removed. A second one ends the program at once.
void catch_interrupts();
void check_interrupt();
/// A ProgressCallback that shows nothing.
inline void stop_at_interrupt(std::uint64_t /*done*/, std::uint64_t /*total*/) { check_interrupt(); }
/// The signal that was caught, or zero.
int get_caught_signal();

/// Prints "beadtrack: TEXT" as one line on standard error, in place of any progress line.
void print_message(std::string_view text);

/// "1 bead", "2 beads".
std::string format_count(std::uint64_t count, std::string_view noun);

/// A progress line on standard error, if that is a terminal. It calls `catch_interrupts`.
class ProgressLine {
 public:
  /// `what` is a phrase such as "tracking frame".
  ProgressLine(std::string what, bool quiet);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  /// Erases the line.
  ~ProgressLine();

  /// As a ProgressCallback. Cheap enough for every frame. Throws after Ctrl-C.
  void operator()(std::uint64_t done, std::uint64_t total);
  [[nodiscard]] double get_elapsed_s() const;

 private:
  std::string what_;
  bool visible_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double shown_at_s_ = 0;
};

}  // namespace beadtrack
