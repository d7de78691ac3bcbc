#ifndef BEADTRACK_TESTS_CAPI_SUPPORT_H
#define BEADTRACK_TESTS_CAPI_SUPPORT_H

/* Checks that end the program, and a scene of known truth that owes nothing to the library. */

#include <beadtrack.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check_true((condition) != 0, #condition, __FILE__, __LINE__)
#define NEAR(value, expected, tolerance) check_near(value, expected, tolerance, #value, __FILE__, __LINE__)
#define GIVES(code, call) check_code(call, code, #call, __FILE__, __LINE__)
#define OK(call) GIVES(BT_OK, call)
/* The handle's error text holds `words`. */
#define SAYS(handle, words) check_text(handle, words, __FILE__, __LINE__)

void check_true(int holds, const char* text, const char* file, int line);
void check_near(double value, double expected, double tolerance, const char* text, const char* file, int line);
void check_code(int32_t code, int32_t expected, const char* text, const char* file, int line);
void check_text(bt_handle handle, const char* words, const char* file, int line);

enum { WIDTH = 251, HEIGHT = 90, PIXELS = WIDTH * HEIGHT, BEADS = 3, ROI = 48 };

/* Where the beads are without drift. */
extern const double scene_xy[2 * BEADS];

/* From 0 to below `count`. */
uint32_t draw(uint64_t* state, uint32_t count);
/* Without noise, less the background. Beads differ, so that the wrong table gives the wrong z. */
double rings(int bead, double radius_px, double z_um);
/* PIXELS of them, with noise that depends on `seed` alone. */
void paint(uint8_t* pixels, double drift_x_px, double z_um, uint64_t seed);
bt_frame frame_numbered(uint64_t number);

bt_settings test_settings(void);
/* With the scene's beads. */
bt_handle make_tracker(bt_settings settings);
/* For the tracker's beads, from -1 to 1 um. */
bt_handle build_tables(bt_handle tracker);
/* Paints frame `number` at a z of 0.25 um, and submits it. */
int32_t submit_numbered(bt_handle tracker, uint64_t number);
void fetch_exactly(bt_handle tracker, bt_result* results, int32_t count);
bt_counters counters_of(bt_handle tracker);

void sleep_ms(int milliseconds);

#endif
