#include "support.h"

static uint8_t pixels[PIXELS];
static char text[100];
static int32_t number;
static int32_t ids[BEADS];
static double xy[2 * BEADS];
static bt_handle made;

static void refuses_as_tracker(bt_handle handle) {
  const bt_frame frame = frame_numbered(0);
  bt_settings settings;
  bt_counters counters;
  bt_result result;
  double row[BT_FLAT_COLUMNS];
  void* memory = NULL;
  const int32_t codes[] = {
      bt_get_settings(handle, &settings, sizeof settings),
      bt_backend_text(handle, text, sizeof text),
      bt_take_notices(handle, text, sizeof text),
      bt_set_offset_and_gain(handle, 0, 0, NULL, 0, NULL, 0, 1, 1),
      bt_set_dark_and_flat(handle, 0, 0, NULL, 0, NULL, 0),
      bt_set_radial_weights(handle, NULL, 0),
      bt_allocate_buffer(handle, 1, &made, &memory),
      bt_register_buffer(handle, pixels, PIXELS, &made),
      bt_find_beads(handle, &frame, pixels, PIXELS, NULL, 0, xy, BEADS, &number),
      bt_set_beads(handle, NULL, scene_xy, BEADS),
      bt_get_beads(handle, ids, xy, BEADS, &number),
      bt_create_builder(handle, 1, &made),
      bt_set_tables(handle, 0, -1),
      bt_get_tables(handle, &made),
      bt_submit_frame(handle, &frame, pixels, PIXELS),
      bt_submit_regions(handle, &frame, pixels, PIXELS, ids, 1),
      bt_fetch(handle, &result, 1, 0, &number),
      bt_fetch_flat(handle, row, BT_FLAT_COLUMNS, 0, &number),
      bt_flush(handle, 0),
      bt_clear_results(handle),
      bt_get_counters(handle, &counters, sizeof counters),
      bt_set_callback(handle, NULL, NULL),
      bt_record_start(handle, "never.h5", 1, NULL, 0, 0),
      bt_set_columns(handle, NULL, 0),
      bt_record_mark(handle, BT_MARK_NOTE, ""),
      bt_record_stop(handle),
  };
  for (size_t i = 0; i < sizeof codes / sizeof *codes; ++i) {
    check_code(codes[i], BT_ERROR_HANDLE, "a call on a tracker", __FILE__, (int)i);
  }
}

static void refuses_as_builder(bt_handle handle) {
  const bt_frame frame = frame_numbered(0);
  GIVES(BT_ERROR_HANDLE, bt_builder_add_frame(handle, &frame, pixels, PIXELS, 0));
  GIVES(BT_ERROR_HANDLE, bt_builder_finish(handle, &made));
  GIVES(BT_ERROR_HANDLE, bt_builder_get_progress(handle, &number, &number));
}

static void refuses_as_tables(bt_handle handle) {
  bt_table_info info;
  GIVES(BT_ERROR_HANDLE, bt_save_tables(handle, "never.h5", 1));
  GIVES(BT_ERROR_HANDLE, bt_tables_get_size(handle, &number, &number, xy));
  GIVES(BT_ERROR_HANDLE, bt_tables_get_info(handle, 0, &info, sizeof info, NULL, 0));
  GIVES(BT_ERROR_HANDLE, bt_tables_get_beads(handle, ids, xy, BEADS, &number));
  GIVES(BT_ERROR_HANDLE, bt_tables_match_beads(handle, scene_xy, ids, BEADS));
  GIVES(BT_ERROR_HANDLE, bt_tables_get_profile(handle, 0, 0, NULL, 0));
}

void test_bad_handles(void) {
  const bt_handle released = make_tracker(test_settings());
  const bt_handle released_with_all = make_tracker(test_settings());
  OK(bt_release(released));
  OK(bt_release_all());
  OK(bt_release_all());
  const bt_handle tracker = make_tracker(test_settings());
  const bt_handle dead[] = {0, 1, released, released_with_all, tracker + 1000, UINT64_MAX};
  for (int i = 0; i < 6; ++i) {
    refuses_as_tracker(dead[i]);
    refuses_as_builder(dead[i]);
    refuses_as_tables(dead[i]);
    GIVES(BT_ERROR_HANDLE, bt_release(dead[i]));
    SAYS(dead[i], "bt_release: handle");
    GIVES(dead[i] == 0 ? BT_OK : BT_ERROR_HANDLE, bt_set_tables(tracker, dead[i], -1));
  }

  bt_handle builder = 0;
  OK(bt_create_builder(tracker, 1, &builder));
  refuses_as_tracker(builder);
  refuses_as_tables(builder);
  refuses_as_builder(tracker);
  /* Each handle keeps its own text, whatever succeeds or fails elsewhere. */
  OK(bt_flush(tracker, 0));
  SAYS(tracker, "is no builder");
  SAYS(builder, "is no set of tables");

  /* A builder outlives its tracker. */
  const bt_frame frame = frame_numbered(0);
  OK(bt_release(tracker));
  OK(bt_builder_add_frame(builder, &frame, pixels, PIXELS, 0));
  GIVES(BT_ERROR_FAILED, bt_builder_finish(builder, &made));
  SAYS(builder, "1 different z");
}

static void check_bad_settings(void) {
  bt_settings settings = test_settings();
  GIVES(BT_ERROR_ARGUMENT, bt_default_settings(NULL, sizeof settings));
  GIVES(BT_ERROR_ARGUMENT, bt_default_settings(&settings, sizeof settings - 4));
  SAYS(0, "settings has 60 bytes; it must have 64");
  GIVES(BT_ERROR_ARGUMENT, bt_create_tracker(NULL, sizeof settings, NULL, 0, &made));
  GIVES(BT_ERROR_ARGUMENT, bt_create_tracker(&settings, sizeof settings, NULL, 1, &made));
  GIVES(BT_ERROR_ARGUMENT, bt_create_tracker(&settings, sizeof settings, NULL, 0, NULL));
  GIVES(BT_ERROR_FAILED, bt_create_tracker(&settings, sizeof settings, (const int32_t[]){63}, 1, &made));
  settings.method = 256;
  GIVES(BT_ERROR_ARGUMENT, bt_create_tracker(&settings, sizeof settings, NULL, 0, &made));
  SAYS(0, "method is 256");
  settings = test_settings();
  settings.roi_px = 8;
  made = 1;
  GIVES(BT_ERROR_FAILED, bt_create_tracker(&settings, sizeof settings, NULL, 0, &made));
  SAYS(0, "from 16 to 256");
  CHECK(made == 0);
}

static void check_bad_frames(bt_handle tracker) {
  const bt_frame good = frame_numbered(0);
  const bt_frame bad[] = {{.width = 0, .height = 1},
                          {.width = 1, .height = -1},
                          {.width = INT32_MAX, .height = INT32_MAX},
                          {.width = 32768, .height = 32768, .pixel_format = BT_PIXELS_F32},
                          {.width = 9, .height = 9, .pixel_format = 6},
                          {.width = 9, .height = 9, .pitch_bytes = 8},
                          {.width = 9, .height = 9, .pitch_bytes = -9},
                          {.width = 9, .height = 9, .pitch_bytes = INT32_MAX},
                          {.width = 9, .height = 9, .left = -1},
                          {.width = 9, .height = 9, .top = INT32_MAX},
                          {.width = 9, .height = 9, .borrowed = 2},
                          {.width = 9, .height = 9, .missing = -1}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, &bad[i], pixels, PIXELS));
    GIVES(BT_ERROR_ARGUMENT, bt_find_beads(tracker, &bad[i], pixels, PIXELS, NULL, 0, xy, BEADS, &number));
  }
  GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, NULL, pixels, PIXELS));
  GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, &good, NULL, PIXELS));
  GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, &good, NULL, 0));
  GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, &good, pixels, PIXELS - 1));
  SAYS(tracker, "pixel_bytes is 22589, but this frame of 251 x 90 px takes 22590");
  GIVES(BT_ERROR_ARGUMENT, bt_submit_regions(tracker, &good, pixels, PIXELS, NULL, 1));
  GIVES(BT_ERROR_ARGUMENT, bt_submit_regions(tracker, &good, pixels, PIXELS, ids, 0));
  GIVES(BT_ERROR_FAILED, bt_submit_regions(tracker, &good, pixels, PIXELS, (const int32_t[]){0, INT32_MIN, 0}, 1));
}

void test_bad_arguments(void) {
  check_bad_settings();
  const bt_handle tracker = make_tracker(test_settings());
  check_bad_frames(tracker);

  bt_result results[BEADS];
  void* memory = NULL;
  const float values[] = {1, -1};
  GIVES(BT_ERROR_ARGUMENT, bt_gpu_count(NULL));
  GIVES(BT_ERROR_ARGUMENT, bt_fetch(tracker, NULL, 1, 0, &number));
  GIVES(BT_ERROR_ARGUMENT, bt_fetch(tracker, results, 0, 0, &number));
  GIVES(BT_ERROR_ARGUMENT, bt_fetch(tracker, results, 1, 0, NULL));
  GIVES(BT_ERROR_ARGUMENT, bt_fetch_flat(tracker, xy, 6, 0, &number));
  GIVES(BT_ERROR_ARGUMENT, bt_get_beads(tracker, ids, xy, BEADS - 1, &number));
  CHECK(number == BEADS);
  GIVES(BT_ERROR_ARGUMENT, bt_set_beads(tracker, NULL, scene_xy, -1));
  GIVES(BT_ERROR_FAILED, bt_set_beads(tracker, (const int32_t[]){4, 4}, scene_xy, 2));
  GIVES(BT_ERROR_FAILED, bt_set_beads(tracker, NULL, (const double[]){1, NAN}, 1));
  GIVES(BT_ERROR_FAILED, bt_set_radial_weights(tracker, values, 2));
  GIVES(BT_ERROR_FAILED, bt_set_offset_and_gain(tracker, WIDTH, HEIGHT, values, 2, NULL, 0, 1, 1));
  GIVES(BT_ERROR_FAILED, bt_create_builder(tracker, 0, &made));
  GIVES(BT_ERROR_ARGUMENT, bt_allocate_buffer(tracker, -1, &made, &memory));
  GIVES(BT_ERROR_ARGUMENT, bt_register_buffer(tracker, NULL, 1, &made));
  GIVES(BT_ERROR_ARGUMENT, bt_record_start(tracker, NULL, 0, NULL, 0, 0));
  GIVES(BT_ERROR_ARGUMENT, bt_load_tables("", &made));

  /* Text is cut between characters, and asking badly does not replace it. */
  GIVES(BT_ERROR_FAILED, bt_load_tables("\xc2\xb5.h5", &made));
  GIVES(BT_ERROR_ARGUMENT, bt_error_text(0, NULL, 10));
  GIVES(BT_ERROR_ARGUMENT, bt_error_text(0, text, 0));
  memset(text, '#', sizeof text);
  OK(bt_error_text(0, text, 18));
  CHECK(strcmp(text, "bt_load_tables: ") == 0 && text[18] == '#');

  /* None of it has harmed the tracker. */
  CHECK(counters_of(tracker).frames_accepted == 0 && counters_of(tracker).frames_queued == 0);
  OK(submit_numbered(tracker, 0));
  fetch_exactly(tracker, results, BEADS);
  NEAR(results[2].x_px, scene_xy[4], 0.05);
  OK(bt_set_beads(tracker, NULL, NULL, 0));
  GIVES(BT_ERROR_STATE, submit_numbered(tracker, 1));
}
