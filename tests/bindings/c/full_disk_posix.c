#define _XOPEN_SOURCE 700

#include <signal.h>
#include <sys/resource.h>

#include "support.h"

void test_full_disk(void) {
  bt_settings settings = test_settings();
  settings.keep_results = 0;
  const bt_handle tracker = make_tracker(settings);
  struct rlimit before;
  CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
  const struct rlimit small = {5000, before.rlim_max};
  CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &small) == 0);

  OK(bt_record_start(tracker, "full.h5", 1, NULL, 0, 0));
  uint64_t number = 0;
  int32_t code = BT_OK;
  while (code == BT_OK && number < 20000) {
    code = submit_numbered(tracker, number++);
  }
  CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
  GIVES(BT_ERROR_FAILED, code);
  SAYS(tracker, "the recording has failed (");
  GIVES(BT_ERROR_FAILED, bt_record_stop(tracker));
  SAYS(tracker, "bt_recover_recording");
  OK(submit_numbered(tracker, number));

  uint64_t frames = 0;
  int32_t damaged = 1;
  OK(bt_recover_recording("full.h5", &frames, &damaged));
  CHECK(frames >= 15 && damaged == 0);
}
