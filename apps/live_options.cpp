#include "apps/live_options.h"

#include "apps/terminal.h"

namespace beadtrack {

void supervise(Acquisition& acquisition, const std::function<void(const std::stop_token&)>& work,
               const std::function<void()>& tick) {
  constexpr std::chrono::milliseconds tick_interval(100);
  std::packaged_task<void(const std::stop_token&)> task(work);
  std::future<void> result = task.get_future();
  std::jthread thread(std::move(task));
  for (bool done = false; !done;) {
    done = result.wait_for(tick_interval) == std::future_status::ready;
    if (get_caught_signal() != 0) {
      thread.request_stop();
    }
    for (const std::string& notice : acquisition.take_notices()) {
      print_message(notice);
    }
    if (tick) {
      tick();
    }
  }
  thread.join();
  result.get();
}

}  // namespace beadtrack
