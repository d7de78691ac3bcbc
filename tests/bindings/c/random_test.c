/* Seeded sequences of calls, with a bad argument now and then. Each array is allocated at exactly the length that the
 * call is told, so that a sanitizer sees any access beyond it. BEADTRACK_SEEDS=N runs N seeds. */

#include <pthread.h>

#include "support.h"

enum { TRACKER, BUILDER, TABLES, BUFFER, KINDS };
enum { SLOTS = 2, MAX_BLOCKS = 8, THREADS = 4 };

static const char stock_tables[] = "random stock %d.h5";
static uint8_t scene[PIXELS];

/* The handles that the callers share. Released ones stay until they are replaced. */
static bt_handle pool[KINDS][SLOTS];
static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t next_number;

typedef struct {
  uint64_t state;
  int threads;
  void* blocks[MAX_BLOCKS];
  int block_count;
  long results_checked;
  long succeeded;
} Caller;

static uint32_t any(Caller* c, uint32_t count) { return draw(&c->state, count); }
static int rarely(Caller* c) { return any(c, 25) == 0; }

static int32_t number_like(Caller* c, int32_t usual) {
  static const int32_t odd[] = {0, -1, 1, 2, 7, 100, INT32_MAX, INT32_MIN};
  return rarely(c) ? odd[any(c, 8)] : usual;
}

static double real_like(Caller* c, double usual) {
  static const double odd[] = {0, -1, NAN, INFINITY, 1e300, -300, 40000};
  return rarely(c) ? odd[any(c, 7)] : usual;
}

/* One that can be allocated. */
static int32_t length_like(Caller* c, int32_t usual) { return rarely(c) ? (int32_t)any(c, usual + 3) - 1 : usual; }

/* Zeroed, or rarely null. It is freed after the call. */
static void* block(Caller* c, int64_t count, size_t size) {
  CHECK(c->block_count < MAX_BLOCKS);
  return c->blocks[c->block_count++] = any(c, 60) == 0 ? NULL : calloc(count > 0 ? (size_t)count * size : 1, 1);
}

static bt_handle handle_like(Caller* c, int kind) {
  pthread_mutex_lock(&pool_mutex);
  const int chosen = rarely(c) ? (int)any(c, KINDS) : kind;
  const bt_handle handle = pool[chosen][any(c, SLOTS)];
  pthread_mutex_unlock(&pool_mutex);
  return handle;
}

static int32_t keep(Caller* c, int kind, int32_t code, const bt_handle* made) {
  if (code == BT_OK) {
    pthread_mutex_lock(&pool_mutex);
    bt_handle* slot = &pool[kind][any(c, SLOTS)];
    const bt_handle replaced = *slot;
    *slot = *made;
    pthread_mutex_unlock(&pool_mutex);
    bt_release(replaced);
  }
  return code;
}

static const char* path_like(Caller* c) {
  static const char* const paths[2][5] = {{"random a.h5", "random b.h5", "random c.h5", "nowhere/a.h5", ""},
                                          {"random d.h5", "random e.h5", "random f.h5", "random.txt", NULL}};
  return paths[c->threads > 1][any(c, rarely(c) ? 5 : 3)];
}

static double* is_layout_equal(Caller* c, int32_t count) {
  double* xy = block(c, 2 * count, sizeof *xy);
  for (int i = 0; xy != NULL && i < 2 * count; ++i) {
    xy[i] = real_like(c, scene_xy[i % (2 * BEADS)]);
  }
  return xy;
}

static float* floats_like(Caller* c, int32_t count, double usual) {
  float* values = block(c, count, sizeof *values);
  for (int i = 0; values != NULL && i < count; ++i) {
    values[i] = (float)(i < 5 ? fmin(real_like(c, usual), 1e30) : usual);
  }
  return values;
}

typedef struct {
  bt_frame frame;
  const void* pixels;
  int64_t bytes;
} PixelPlane;

/* Its time is 1 if it is the scene as painted. */
static PixelPlane image_like(Caller* c) {
  pthread_mutex_lock(&pool_mutex);
  const uint64_t number = next_number += any(c, 8) != 0;
  pthread_mutex_unlock(&pool_mutex);
  PixelPlane p = {frame_numbered(rarely(c) ? UINT64_MAX - any(c, 2) : number), scene, PIXELS};
  p.frame.borrowed = (int32_t)any(c, 2);
  p.frame.time_s = 1;
  if (any(c, 4) == 0) {
    p.frame = (bt_frame){.number = number,
                         .width = number_like(c, 1 + any(c, 70)),
                         .height = number_like(c, 1 + any(c, 70)),
                         .pixel_format = number_like(c, any(c, 6)),
                         .pitch_bytes = number_like(c, 0),
                         .left = number_like(c, any(c, 2) * 11),
                         .top = number_like(c, 0),
                         .missing = number_like(c, any(c, 5) == 0)};
    p.bytes = length_like(c, PIXELS);
    uint8_t* noise = block(c, p.bytes, 1);
    for (int i = 0; noise != NULL && i < p.bytes; ++i) {
      noise[i] = (uint8_t)any(c, 256);
    }
    p.pixels = noise;
  }
  return p;
}

/* Whatever came before, a position that is called good is at a bead. */
static int check_result(const bt_result* result) {
  CHECK(result->status >= BT_STATUS_OK && result->status <= BT_STATUS_NO_TABLE);
  if (result->status != BT_STATUS_OK || result->time_s != 1) {
    return 0;
  }
  double nearest_px = INFINITY;
  for (int bead = 0; bead < BEADS; ++bead) {
    nearest_px = fmin(nearest_px, hypot(result->x_px - scene_xy[2 * bead], result->y_px - scene_xy[2 * bead + 1]));
  }
  NEAR(nearest_px, 0, 1);
  return 1;
}

static void BT_CALL check_results(void* context, const bt_result* results, int32_t count) {
  (void)context;
  for (int i = 0; i < count; ++i) {
    check_result(&results[i]);
  }
}

static int32_t create_tracker(Caller* c) {
  bt_settings settings = test_settings();
  bt_handle tracker = 0;
  settings.backend = number_like(c, any(c, 10) == 0 ? BT_BACKEND_AUTO : BT_BACKEND_CPU);
  settings.roi_px = number_like(c, ROI);
  settings.queue_capacity_frames = number_like(c, 1 + any(c, 12));
  settings.submit_timeout_ms = (int32_t)any(c, 2);
  settings.follow_beads = number_like(c, any(c, 3) != 0);
  settings.keep_results = number_like(c, 1);
  const int32_t code = bt_create_tracker(&settings, number_like(c, sizeof settings), NULL, 0, &tracker);
  bt_set_beads(tracker, NULL, scene_xy, BEADS);
  return keep(c, TRACKER, code, &tracker);
}

static int32_t stream_call(Caller* c, bt_handle tracker) {
  const int32_t length = length_like(c, 1 + any(c, 12));
  int32_t count = 0;
  int32_t code = BT_OK;
  switch (any(c, 6)) {
    case 0:
    case 1: {
      const PixelPlane p = image_like(c);
      return bt_submit_frame(tracker, &p.frame, p.pixels, p.bytes);
    }
    case 2: {
      const PixelPlane p = image_like(c);
      const int32_t regions = length_like(c, 1 + any(c, 2));
      int32_t* squares = block(c, 3 * regions, sizeof *squares);
      for (int i = 0; squares != NULL && i < regions; ++i) {
        const int bead = (int)any(c, BEADS);
        squares[3 * i] = number_like(c, bead);
        squares[3 * i + 1] = number_like(c, (int)scene_xy[2 * bead] - ROI / 2);
        squares[3 * i + 2] = number_like(c, 21);
      }
      return bt_submit_regions(tracker, &p.frame, p.pixels, p.bytes, squares, regions);
    }
    case 3:
    case 4: {
      bt_result* results = block(c, length, sizeof *results);
      code = bt_fetch(tracker, results, length, (int32_t)any(c, 2), &count);
      CHECK(count == 0 || (code == BT_OK && count <= length));
      for (int i = 0; i < count; ++i) {
        c->results_checked += check_result(&results[i]);
      }
      return code;
    }
    default: {
      const int32_t values = length_like(c, BT_FLAT_COLUMNS * (1 + any(c, 4)));
      return bt_fetch_flat(tracker, block(c, values, sizeof(double)), values, 0, &count);
    }
  }
}

static int32_t tracker_call(Caller* c, bt_handle tracker) {
  const int32_t length = length_like(c, BEADS);
  const int32_t image_length = any(c, 2) ? 0 : length_like(c, PIXELS);
  bt_handle made = 0;
  int32_t count = 0;
  switch (any(c, 18)) {
    case 0:
      return bt_set_beads(tracker, rarely(c) ? block(c, length, 4) : NULL, is_layout_equal(c, length), length);
    case 1:
      return bt_get_beads(tracker, block(c, length, 4), block(c, length, 16), length, block(c, 1, 4));
    case 2:
      return bt_set_tables(tracker, handle_like(c, TABLES), number_like(c, -1));
    case 3:
      return keep(c, TABLES, bt_get_tables(tracker, &made), &made);
    case 4:
      return bt_set_offset_and_gain(tracker, number_like(c, WIDTH), HEIGHT, floats_like(c, image_length, 3),
                                    image_length, floats_like(c, image_length, 2), image_length, 1, 1);
    case 5:
      return bt_set_dark_and_flat(tracker, WIDTH, number_like(c, HEIGHT), NULL, 0, floats_like(c, image_length, 200),
                                  image_length);
    case 6:
      return bt_set_radial_weights(tracker, floats_like(c, length, 1), length);
    case 7:
      return bt_set_callback(tracker, any(c, 4) == 0 ? check_results : NULL, NULL);
    case 8:
      return any(c, 2) ? bt_flush(tracker, number_like(c, -1)) : bt_clear_results(tracker);
    case 9:
      return any(c, 2) ? bt_backend_text(tracker, block(c, length, 1), length)
                       : bt_take_notices(tracker, block(c, length, 1), length);
    case 10:
      return bt_record_start(tracker, path_like(c), number_like(c, 1), "a, focus_um, b", real_like(c, 0.01), 0);
    case 11:
      return bt_set_columns(tracker, block(c, length, sizeof(double)), length);
    case 12:
      return bt_record_mark(tracker, number_like(c, any(c, 2)), rarely(c) ? NULL : "a mark");
    case 13:
      return any(c, 2) ? bt_record_stop(tracker) : bt_get_settings(tracker, block(c, 1, sizeof(bt_settings)), 64);
    case 14:
      return keep(c, BUILDER, bt_create_builder(tracker, real_like(c, 0.88), &made), &made);
    case 15:
      return keep(c, BUFFER, bt_allocate_buffer(tracker, length, &made, block(c, 1, sizeof(void*))), &made);
    case 16: {
      const PixelPlane p = image_like(c);
      const int32_t examples = length_like(c, 2 * any(c, 2));
      return bt_find_beads(tracker, &p.frame, p.pixels, p.bytes, is_layout_equal(c, (examples + 1) / 2), examples,
                           block(c, length, 16), length, &count);
    }
    default: {
      bt_counters counters = {0};
      const int32_t code = bt_get_counters(tracker, &counters, number_like(c, sizeof counters));
      CHECK(counters.frames_tracked <= counters.frames_accepted && counters.frames_queued <= 100);
      CHECK(counters.frames_queued >= counters.frames_accepted - counters.frames_tracked);
      return code;
    }
  }
}

static int32_t table_call(Caller* c) {
  const bt_handle tables = handle_like(c, TABLES);
  const bt_handle builder = handle_like(c, BUILDER);
  const int32_t length = length_like(c, BEADS);
  char stock[40];
  bt_handle made = 0;
  int32_t code = BT_OK;
  switch (any(c, 10)) {
    case 0:
      for (int i = 0; i < 4 && code == BT_OK && c->block_count < MAX_BLOCKS; ++i) {
        const PixelPlane p = image_like(c);
        code = bt_builder_add_frame(builder, &p.frame, p.pixels, p.bytes, real_like(c, 0.01 * any(c, 100)));
      }
      return code;
    case 1:
      return keep(c, TABLES, bt_builder_finish(builder, &made), &made);
    case 2:
      snprintf(stock, sizeof stock, stock_tables, c->threads);
      return keep(c, TABLES, bt_load_tables(any(c, 2) ? stock : path_like(c), &made), &made);
    case 3:
      return bt_save_tables(tables, path_like(c), number_like(c, 1));
    case 4:
      return bt_tables_get_info(tables, number_like(c, 0), block(c, 1, sizeof(bt_table_info)), number_like(c, 72),
                                block(c, length, 1), length);
    case 5:
      return bt_tables_get_beads(tables, block(c, length, 4), block(c, length, 16), length, block(c, 1, 4));
    case 6:
      return bt_tables_match_beads(tables, is_layout_equal(c, length), block(c, length, 4), length);
    case 7:
      return bt_tables_get_profile(tables, number_like(c, 1), real_like(c, 1), block(c, 20 * length, 4), 20 * length);
    case 8:
      return any(c, 2) ? bt_tables_get_size(tables, block(c, 1, 4), block(c, 1, 4), block(c, 1, 8))
                       : bt_builder_get_progress(builder, block(c, 1, 4), block(c, 1, 4));
    default:
      return bt_recover_recording(path_like(c), block(c, 1, 8), block(c, 1, 4));
  }
}

static void* make_calls(void* argument) {
  Caller* c = argument;
  for (int step = 0; step < 2000 / c->threads; ++step) {
    const bt_handle tracker = handle_like(c, TRACKER);
    const uint32_t choice = any(c, 1000);
    const int32_t code = choice < 2     ? bt_release_all()
                         : choice < 10  ? bt_release(handle_like(c, (int)any(c, KINDS)))
                         : choice < 30  ? create_tracker(c)
                         : choice < 130 ? table_call(c)
                         : choice < 330 ? tracker_call(c, tracker)
                                        : stream_call(c, tracker);
    CHECK(code <= BT_OK && code > BT_ERROR_MEMORY);
    c->succeeded += code == BT_OK;
    const int32_t length = 1 + (int32_t)any(c, 80);
    char* text = malloc(length);
    OK(bt_error_text(tracker, text, length));
    CHECK(strlen(text) < (size_t)length);
    free(text);
    while (c->block_count > 0) {
      free(c->blocks[--c->block_count]);
    }
  }
  return NULL;
}

static void run_seeds(int threads) {
  char stock[40];
  snprintf(stock, sizeof stock, stock_tables, threads);
  OK(bt_save_tables(build_tables(make_tracker(test_settings())), stock, 1));
  paint(scene, 0, 0, 1);
  const char* seed_count = getenv("BEADTRACK_SEEDS");
  const int seeds = seed_count != NULL ? (int)strtol(seed_count, NULL, 10) : 3;
  long succeeded = 0;
  long results_checked = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Caller callers[THREADS];
    pthread_t running[THREADS];
    printf("seed %d\n", seed);
    for (int i = 0; i < threads; ++i) {
      callers[i] = (Caller){.state = (uint64_t)seed * 100 + threads * 10 + i, .threads = threads};
      CHECK(pthread_create(&running[i], NULL, make_calls, &callers[i]) == 0);
    }
    for (int i = 0; i < threads; ++i) {
      CHECK(pthread_join(running[i], NULL) == 0);
      succeeded += callers[i].succeeded;
      results_checked += callers[i].results_checked;
    }
    /* Two threads may have replaced each other's recordings. */
    CHECK(bt_release_all() == BT_OK || threads > 1);
  }
  /* The sequences must get past the checks of the arguments. */
  printf("%ld of %d calls succeeded, and %ld positions were checked\n", succeeded, 2000 * seeds, results_checked);
  CHECK(succeeded > 500L * seeds && results_checked > 20L * seeds);
}

void test_random_calls(void) { run_seeds(1); }

void test_random_calls_from_threads(void) { run_seeds(THREADS); }
