#include <pthread.h>

#include "support.h"

void test_full_queue(void) {
  bt_settings settings = test_settings();
  settings.queue_capacity_frames = 4;
  settings.submit_timeout_ms = 0;
  const bt_handle tracker = make_tracker(settings);
  bt_result results[4 * BEADS];
  int32_t count = -1;
  OK(bt_fetch(tracker, results, 1, 5, &count));
  CHECK(count == 0);

  for (int n = 0; n < 10; ++n) {
    GIVES(n < 4 ? BT_OK : BT_ERROR_QUEUE_FULL, submit_numbered(tracker, n));
  }
  SAYS(tracker, "frame 9 rejected");
  OK(bt_flush(tracker, -1));
  bt_counters counters = counters_of(tracker);
  CHECK(counters.frames_accepted == 4 && counters.frames_refused == 6 && counters.frames_tracked == 4);
  CHECK(counters.frames_queued == 4 && counters.results_ready == 4 * BEADS);

  /* A frame keeps its slot until its last result is out. */
  fetch_exactly(tracker, results, BEADS - 1);
  GIVES(BT_ERROR_QUEUE_FULL, submit_numbered(tracker, 10));
  fetch_exactly(tracker, results, 2);
  CHECK(results[0].frame == 0 && results[0].bead == BEADS - 1 && results[1].frame == 1 && results[1].bead == 0);
  OK(submit_numbered(tracker, 11));

  OK(bt_clear_results(tracker));
  counters = counters_of(tracker);
  CHECK(counters.frames_queued == 0 && counters.results_ready == 0);
  const bt_frame lost = {.number = 12, .time_s = 3, .missing = 1};
  OK(bt_submit_frame(tracker, &lost, NULL, 0));
  OK(submit_numbered(tracker, 13));
  fetch_exactly(tracker, results, 2 * BEADS);
  CHECK(results[0].frame == 12 && results[0].bead == 0 && results[0].status == BT_STATUS_FRAME_MISSING);
  CHECK(isnan(results[0].x_px) && results[BEADS].frame == 13 && results[BEADS].status == BT_STATUS_OK);
}

typedef struct {
  bt_handle tracker;
  uint64_t frames;
  pthread_mutex_t gate;
} Feedback;

static void BT_CALL on_results(void* context, const bt_result* results, int32_t count) {
  Feedback* feedback = context;
  pthread_mutex_lock(&feedback->gate);
  pthread_mutex_unlock(&feedback->gate);
  CHECK(count == BEADS && results[0].frame == feedback->frames++);
  NEAR(results[2].x_px, scene_xy[4], 0.05);
  OK(bt_set_columns(feedback->tracker, &results[0].x_px, 1));
  /* These would wait for this very thread. */
  GIVES(BT_ERROR_STATE, bt_flush(feedback->tracker, -1));
  GIVES(BT_ERROR_STATE, bt_release(feedback->tracker));
  GIVES(BT_ERROR_STATE, bt_release_all());
  SAYS(0, "may not be called from a bt_callback");
}

void test_callback(void) {
  bt_settings settings = test_settings();
  settings.queue_capacity_frames = 2;
  Feedback feedback = {.tracker = make_tracker(settings)};
  const bt_handle tracker = feedback.tracker;
  pthread_mutex_init(&feedback.gate, NULL);
  OK(bt_set_callback(tracker, on_results, &feedback));

  pthread_mutex_lock(&feedback.gate);
  OK(submit_numbered(tracker, 0));
  GIVES(BT_ERROR_TIMEOUT, bt_flush(tracker, 10));
  pthread_mutex_unlock(&feedback.gate);
  for (int n = 1; n < 20; ++n) {
    OK(submit_numbered(tracker, n));
  }
  OK(bt_set_callback(tracker, NULL, NULL));
  CHECK(feedback.frames == 20 && counters_of(tracker).results_ready == 0);

  bt_result results[BEADS];
  OK(submit_numbered(tracker, 20));
  fetch_exactly(tracker, results, BEADS);
  CHECK(results[0].frame == 20 && feedback.frames == 20);
  pthread_mutex_destroy(&feedback.gate);
}

static void* fetch_for_ever(void* tracker) {
  bt_result result;
  int32_t count = 0;
  GIVES(BT_ERROR_HANDLE, bt_fetch(*(bt_handle*)tracker, &result, 1, -1, &count));
  return NULL;
}

static void* submit_for_ever(void* tracker) {
  GIVES(BT_ERROR_HANDLE, submit_numbered(*(bt_handle*)tracker, 1));
  return NULL;
}

static void* finish_building(void* builder) {
  bt_handle tables = 1;
  GIVES(BT_ERROR_HANDLE, bt_builder_finish(*(bt_handle*)builder, &tables));
  CHECK(tables == 0);
  return NULL;
}

/* As when a LabVIEW program is aborted, and the next run cleans up. */
void test_release_ends_waits(void) {
  bt_settings settings = test_settings();
  settings.queue_capacity_frames = 1;
  bt_handle empty = make_tracker(settings);
  bt_handle full = make_tracker(settings);
  OK(submit_numbered(full, 0));

  /* Enough copies of one bead that the build takes many seconds, and the stack goes to a temporary file. */
  enum { COPIES = 2000 };
  static double xy[2 * COPIES];
  for (int i = 0; i < 2 * COPIES; ++i) {
    xy[i] = scene_xy[i % 2];
  }
  bt_handle builder = 0;
  OK(bt_set_beads(empty, NULL, xy, COPIES));
  OK(bt_create_builder(empty, 1, &builder));
  for (int plane = 0; plane < 60; ++plane) {
    uint8_t pixels[PIXELS];
    const bt_frame frame = frame_numbered(0);
    paint(pixels, 0, 0.02 * plane, plane);
    OK(bt_builder_add_frame(builder, &frame, pixels, PIXELS, 0.02 * plane));
  }

  pthread_t threads[3];
  CHECK(pthread_create(&threads[0], NULL, fetch_for_ever, &empty) == 0);
  CHECK(pthread_create(&threads[1], NULL, submit_for_ever, &full) == 0);
  CHECK(pthread_create(&threads[2], NULL, finish_building, &builder) == 0);
  for (int32_t done = 0, beads = 0; done < 3; sleep_ms(1)) {
    OK(bt_builder_get_progress(builder, &done, &beads));
    CHECK(beads == COPIES);
  }
  /* A submit that waits for a slot does not hold up the setters. */
  OK(bt_set_radial_weights(full, NULL, 0));
  OK(bt_release_all());
  for (int i = 0; i < 3; ++i) {
    CHECK(pthread_join(threads[i], NULL) == 0);
  }
}
