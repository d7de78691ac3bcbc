#define _POSIX_C_SOURCE 200809L

#include "support.h"

#include <pthread.h>
#include <time.h>

const double scene_xy[2 * BEADS] = {36.3, 44.8, 108.9, 46.1, 181.5, 43.4};

/* The last tracker of make_tracker, whose error text is the likeliest to explain a failure. */
static bt_handle last_tracker = 0;

static void fail(void) {
  fflush(NULL);
  _Exit(EXIT_FAILURE);
}

void check_true(int holds, const char* text, const char* file, int line) {
  if (!holds) {
    printf("%s:%d: false: %s\n", file, line, text);
    fail();
  }
}

void check_near(double value, double expected, double tolerance, const char* text, const char* file, int line) {
  if (!(fabs(value - expected) <= tolerance)) {
    printf("%s:%d: %s is %.9g, not %.9g within %g\n", file, line, text, value, expected, tolerance);
    fail();
  }
}

void check_code(int32_t code, int32_t expected, const char* text, const char* file, int line) {
  if (code != expected) {
    char of_tracker[512];
    char of_none[512];
    bt_error_text(last_tracker, of_tracker, sizeof of_tracker);
    bt_error_text(0, of_none, sizeof of_none);
    printf("%s:%d: %s gave %d, not %d\n  tracker: %s\n  no handle: %s\n", file, line, text, (int)code, (int)expected,
           of_tracker, of_none);
    fail();
  }
}

void check_text(bt_handle handle, const char* words, const char* file, int line) {
  char text[1024];
  OK(bt_error_text(handle, text, sizeof text));
  if (strstr(text, words) == NULL) {
    printf("%s:%d: \"%s\" lacks \"%s\"\n", file, line, text, words);
    fail();
  }
}

uint32_t draw(uint64_t* state, uint32_t count) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*state >> 33) % count;
}

double rings(int bead, double radius_px, double z_um) {
  return 80 * exp(-radius_px * radius_px / 120) * cos((0.85 + 0.05 * bead + 0.15 * z_um) * radius_px);
}

void paint(uint8_t* pixels, double drift_x_px, double z_um, uint64_t seed) {
  for (int i = 0; i < PIXELS; ++i) {
    const int x = i % WIDTH;
    const int y = i / WIDTH;
    double value = 118.5 + draw(&seed, 5);
    for (int bead = 0; bead < BEADS; ++bead) {
      const double dx = x - scene_xy[2 * bead] - drift_x_px;
      const double dy = y - scene_xy[2 * bead + 1];
      value += dx * dx + dy * dy < 30 * 30 ? rings(bead, sqrt(dx * dx + dy * dy), z_um) : 0;
    }
    pixels[i] = (uint8_t)value;
  }
}

bt_frame frame_numbered(uint64_t number) {
  return (bt_frame){.number = number, .time_s = 0.01 * (double)number, .width = WIDTH, .height = HEIGHT};
}

bt_settings test_settings(void) {
  bt_settings settings;
  OK(bt_default_settings(&settings, sizeof settings));
  settings.roi_px = ROI;
  settings.threads = 2;
  settings.submit_timeout_ms = -1; /* The machine may be loaded. */
  return settings;
}

bt_handle make_tracker(bt_settings settings) {
  bt_handle tracker = 0;
  OK(bt_create_tracker(&settings, sizeof settings, NULL, 0, &tracker));
  last_tracker = tracker;
  OK(bt_set_beads(tracker, NULL, scene_xy, BEADS));
  return tracker;
}

bt_handle build_tables(bt_handle tracker) {
  bt_handle builder = 0;
  bt_handle tables = 0;
  OK(bt_create_builder(tracker, 1, &builder));
  for (int plane = 0; plane <= 40; ++plane) {
    uint8_t pixels[PIXELS];
    const bt_frame frame = frame_numbered(0);
    paint(pixels, 0, 0.05 * plane - 1, 1000 + plane);
    OK(bt_builder_add_frame(builder, &frame, pixels, PIXELS, 0.05 * plane - 1));
  }
  OK(bt_builder_finish(builder, &tables));
  OK(bt_release(builder));
  return tables;
}

int32_t submit_numbered(bt_handle tracker, uint64_t number) {
  uint8_t pixels[PIXELS];
  const bt_frame frame = frame_numbered(number);
  paint(pixels, 0, 0.25, number);
  return bt_submit_frame(tracker, &frame, pixels, PIXELS);
}

void fetch_exactly(bt_handle tracker, bt_result* results, int32_t count) {
  for (int32_t done = 0, got = 0; done < count; done += got) {
    OK(bt_fetch(tracker, results + done, count - done, 60000, &got));
    CHECK(got > 0);
  }
}

bt_counters counters_of(bt_handle tracker) {
  bt_counters counters;
  OK(bt_get_counters(tracker, &counters, sizeof counters));
  return counters;
}

void sleep_ms(int milliseconds) {
  const struct timespec duration = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  nanosleep(&duration, NULL);
}
