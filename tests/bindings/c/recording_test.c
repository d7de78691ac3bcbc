/* The files are read with HDF5 itself. */

#include <hdf5.h>
#include <pthread.h>

#include "support.h"

enum { MAX_VALUES = 400 };

/* Checks how many values the dataset has, and gives them until the next call. */
static const double* dataset(const char* path, const char* name, int count) {
  static double values[MAX_VALUES];
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t data = H5Dopen2(file, name, H5P_DEFAULT);
  const hid_t space = H5Dget_space(data);
  CHECK(space >= 0 && count <= MAX_VALUES);
  NEAR((double)H5Sget_simple_extent_npoints(space), count, 0);
  CHECK(H5Dread(data, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  CHECK(H5Sclose(space) >= 0 && H5Dclose(data) >= 0 && H5Fclose(file) >= 0);
  return values;
}

static double attribute(const char* path, const char* object, const char* name) {
  double value = NAN;
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t found = H5Aopen_by_name(file, object, name, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Aread(found, H5T_NATIVE_DOUBLE, &value) >= 0 && H5Aclose(found) >= 0 && H5Fclose(file) >= 0);
  return value;
}

static void check_dataset(const char* path, const char* name, const double* expected, int count) {
  const double* values = dataset(path, name, count);
  for (int i = 0; i < count; ++i) {
    if (!isnan(expected[i]) || !isnan(values[i])) {
      check_near(values[i], expected[i], 0, name, __FILE__, i);
    }
  }
}

#define HOLDS(path, name, ...) \
  check_dataset(path, name, (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

static int file_holds(const char* path, const char* text) {
  static char content[1 << 20];
  FILE* file = fopen(path, "rb");
  CHECK(file != NULL);
  const size_t size = fread(content, 1, sizeof content, file);
  fclose(file);
  for (size_t at = 0; at + strlen(text) <= size; ++at) {
    if (memcmp(content + at, text, strlen(text)) == 0) {
      return 1;
    }
  }
  return 0;
}

void test_recording(void) {
  static const char path[] = "run \xc2\xb5.h5";
  const bt_handle tracker = make_tracker(test_settings());
  OK(bt_set_tables(tracker, build_tables(tracker), -1));
  OK(submit_numbered(tracker, 500));
  OK(bt_record_start(tracker, path, 1, " coil current , magnet_turns,flow \xc2\xb5l\r\n", 0.004, 125));
  OK(bt_record_mark(tracker, BT_MARK_SECTION, "first"));
  OK(submit_numbered(tracker, 10));
  OK(bt_set_columns(tracker, (const double[]){1, 2, 3}, 3));
  OK(submit_numbered(tracker, 11));
  OK(bt_record_mark(tracker, BT_MARK_NOTE, "protein added"));
  OK(bt_set_columns(tracker, (const double[]){4, 5, 6}, 3));
  const bt_frame lost = {.number = 12, .time_s = 0.5, .missing = 1};
  OK(bt_submit_frame(tracker, &lost, NULL, 0));
  OK(bt_set_beads(tracker, (const int32_t[]){2, 0}, (const double[]){181.5, 43.4, 36.3, 44.8}, 2));
  OK(submit_numbered(tracker, 14));
  OK(bt_flush(tracker, -1));
  CHECK(counters_of(tracker).frames_recorded == 4);
  OK(bt_record_stop(tracker));
  OK(submit_numbered(tracker, 15));

  HOLDS(path, "frame", 10, 11, 12, 13, 14);
  HOLDS(path, "time_s", frame_numbered(10).time_s, frame_numbered(11).time_s, 0.5, NAN, frame_numbered(14).time_s);
  HOLDS(path, "bead", 0, 1, 2);
  HOLDS(path, "status", 0, 0, 0, 0, 0, 0, 6, 6, 6, 6, 8, 6, 0, 8, 0);
  HOLDS(path, "acquisition/frame_status", 0, 0, 1, 1, 0);
  HOLDS(path, "acquisition/columns/coil current", NAN, 1, 4, NAN, 4);
  HOLDS(path, "acquisition/magnet_turns", NAN, 2, 5, NAN, 5);
  HOLDS(path, "acquisition/columns/flow \xc2\xb5l", NAN, 3, 6, NAN, 6);
  HOLDS(path, "acquisition/sections/frame", 10);
  HOLDS(path, "acquisition/notes/frame", 12);
  CHECK(attribute(path, "settings", "exposure_s") == 0.004 && attribute(path, ".", "nm_per_px_x") == 125);

  bt_result results[4 * BEADS + 2];
  fetch_exactly(tracker, results, 4 * BEADS + 2);
  const double* z_um = dataset(path, "z_um", 5 * BEADS);
  NEAR(z_um[0], 0.25, 0.01);
  CHECK(z_um[4] == results[2 * BEADS + 1].z_um && z_um[14] == results[4 * BEADS].z_um && isnan(z_um[13]));

  bt_handle tables = 0;
  OK(bt_load_tables(path, &tables));
}

/* A camera that reads out each bead's region by itself, in a program that never fetches. */
void test_recording_by_regions(void) {
  static const char path[] = "regions.h5";
  static const int32_t regions[BEADS][3] = {{0, 13, 21}, {1, 85, 22}, {2, 158, 20}};
  static const int steps[][2] = {{0, 2}, {0, 0}, {0, 1}, {1, 1}, {2, 0}, {2, 2}};
  bt_settings settings = test_settings();
  settings.keep_results = 0;
  settings.queue_capacity_frames = 2;
  const bt_handle tracker = make_tracker(settings);
  uint8_t pixels[PIXELS];
  paint(pixels, 0, 0, 1);
  OK(bt_record_start(tracker, path, 1, NULL, 0, 0));
  for (int i = 0; i < 6; ++i) {
    const bt_frame frame = frame_numbered(steps[i][0]);
    OK(bt_submit_regions(tracker, &frame, pixels, PIXELS, regions[steps[i][1]], 1));
    GIVES(BT_ERROR_FAILED, bt_submit_regions(tracker, &frame, pixels, PIXELS, regions[steps[i][1]], 1));
    SAYS(tracker, "given twice");
  }
  const bt_frame frame = frame_numbered(3);
  GIVES(BT_ERROR_FAILED, bt_submit_regions(tracker, &frame, pixels, PIXELS, (const int32_t[]){9, 0, 0}, 1));
  SAYS(tracker, "bead 9 is not among");
  bt_result result;
  int32_t count = 0;
  GIVES(BT_ERROR_STATE, bt_fetch(tracker, &result, 1, -1, &count));
  OK(bt_release_all());

  HOLDS(path, "status", 0, 0, 0, 6, 0, 6, 0, 6, 0);
  NEAR(dataset(path, "x_px", 9)[4], scene_xy[2], 0.05);
}

void test_recording_refusals(void) {
  static const char path[] = "refusals.h5";
  bt_settings settings = test_settings();
  settings.queue_capacity_frames = 2;
  settings.submit_timeout_ms = 0;
  const bt_handle other = make_tracker(settings);
  const bt_handle tracker = make_tracker(settings);
  GIVES(BT_ERROR_STATE, bt_record_stop(tracker));
  GIVES(BT_ERROR_STATE, bt_record_mark(tracker, BT_MARK_NOTE, "early"));
  GIVES(BT_ERROR_FAILED, bt_record_start(tracker, "refusals.csv", 1, NULL, 0, 0));
  GIVES(BT_ERROR_FAILED, bt_record_start(tracker, "no directory/refusals.h5", 1, NULL, 0, 0));
  SAYS(tracker, "no directory/refusals.h5");
  static const char* const bad_names[] = {"a,a", "a,,b", "um/s", ".", "a\tb"};
  for (int i = 0; i < 5; ++i) {
    GIVES(BT_ERROR_FAILED, bt_record_start(tracker, path, 1, bad_names[i], 0, 0));
    SAYS(tracker, "column");
  }

  OK(bt_record_start(tracker, path, 1, "a", 0, 0));
  GIVES(BT_ERROR_STATE, bt_record_start(tracker, "second.h5", 1, NULL, 0, 0));
  GIVES(BT_ERROR_ARGUMENT, bt_set_columns(tracker, (const double[]){1, 2}, 2));
  OK(submit_numbered(tracker, 65535));
  GIVES(BT_ERROR_FAILED, submit_numbered(tracker, 1));
  SAYS(tracker, "frame 1 follows frame 65535");
  GIVES(BT_ERROR_FAILED, submit_numbered(tracker, 4000000000U));
  OK(submit_numbered(tracker, 65536));
  GIVES(BT_ERROR_QUEUE_FULL, submit_numbered(tracker, 65537));
  GIVES(BT_ERROR_QUEUE_FULL, submit_numbered(tracker, 65538));

  /* Nothing else may touch it meanwhile. */
  uint64_t frames = 0;
  int32_t damaged = 0;
  const bt_handle tables = build_tables(other);
  GIVES(BT_ERROR_FAILED, bt_record_start(other, path, 1, NULL, 0, 0));
  SAYS(other, "still being recorded");
  GIVES(BT_ERROR_FAILED, bt_save_tables(tables, path, 1));
  SAYS(tables, "still being recorded");
  GIVES(BT_ERROR_FAILED, bt_recover_recording(path, &frames, &damaged));
  SAYS(0, "still being recorded");

  OK(bt_record_stop(tracker));
  GIVES(BT_ERROR_FAILED, bt_record_start(tracker, path, 0, NULL, 0, 0));
  HOLDS(path, "acquisition/frame_status", 0, 0, 1, 1);
}

/* It was written on 64-bit Linux, before there were columns. */
void test_journal_of_version_1(void) {
  static char content[1 << 16];
  FILE* original = fopen(BEADTRACK_TESTS "/acquire/version_1.journal", "rb");
  FILE* copy = fopen("version 1.h5", "wb");
  CHECK(original != NULL && copy != NULL);
  CHECK(fwrite(content, fread(content, 1, sizeof content, original), 1, copy) == 1);
  CHECK(fclose(original) == 0 && fclose(copy) == 0);

  uint64_t frames = 0;
  int32_t damaged = 1;
  OK(bt_recover_recording("version 1.h5", &frames, &damaged));
  CHECK(frames == 42 && damaged == 0);
  NEAR(dataset("version 1.h5", "x_px", 42)[1], 48.228515625, 0);
}

typedef struct {
  bt_handle tables;
  char path[32];
} Filer;

static void* save_and_load(void* argument) {
  const Filer* filer = argument;
  for (int i = 0; i < 10; ++i) {
    bt_handle loaded = 0;
    float profiles[2][10];
    OK(bt_save_tables(filer->tables, filer->path, 1));
    OK(bt_load_tables(filer->path, &loaded));
    OK(bt_tables_get_profile(filer->tables, 2, 0, profiles[0], 10));
    OK(bt_tables_get_profile(loaded, 2, 0, profiles[1], 10));
    for (int radius = 0; radius < 10; ++radius) {
      CHECK(profiles[0][radius] == profiles[1][radius]);
    }
  }
  return NULL;
}

/* Not every build of HDF5 is thread-safe. */
void test_files_from_many_threads(void) {
  const bt_handle tables = build_tables(make_tracker(test_settings()));
  Filer filers[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) {
    filers[i].tables = tables;
    snprintf(filers[i].path, sizeof filers[i].path, "thread %d.h5", i);
    CHECK(pthread_create(&threads[i], NULL, save_and_load, &filers[i]) == 0);
  }
  for (int i = 0; i < 4; ++i) {
    CHECK(pthread_join(threads[i], NULL) == 0);
  }
}

static void record_without_stopping(const char* path) {
  const bt_handle tracker = make_tracker(test_settings());
  OK(bt_record_start(tracker, path, 1, "count", 0, 0));
  for (int n = 0; n < 30; ++n) {
    OK(bt_set_columns(tracker, (const double[]){n}, 1));
    OK(submit_numbered(tracker, n));
  }
  OK(bt_flush(tracker, -1));
  OK(bt_record_mark(tracker, BT_MARK_NOTE, "the last words"));
  while (!file_holds(path, "the last words")) {
    sleep_ms(5);
  }
}

void test_crash(void) {
  record_without_stopping("crashed.h5");
  _Exit(EXIT_SUCCESS);
}

void test_exit_without_release(void) {
  record_without_stopping("abandoned.h5");
  exit(EXIT_SUCCESS);
}

void test_recovery(void) {
  static const char* const paths[] = {"crashed.h5", "abandoned.h5", "crashed.h5"};
  for (int i = 0; i < 3; ++i) {
    uint64_t frames = 0;
    int32_t damaged = 1;
    OK(bt_recover_recording(paths[i], &frames, &damaged));
    CHECK(frames == 30 && damaged == 0);
    CHECK(dataset(paths[i], "acquisition/columns/count", 30)[29] == 29);
    NEAR(dataset(paths[i], "x_px", 30 * BEADS)[29 * BEADS], scene_xy[0], 0.05);
  }
}
