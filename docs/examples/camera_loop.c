/* A whole experiment through the C API: find the beads, sweep the focus, then track and record from a camera loop.
 *
 *   cc camera_loop.c $(pkg-config --cflags --libs beadtrack) -lm -o camera_loop && ./camera_loop run.h5
 *
 * Replace the first section with your camera and stage. */

#include <beadtrack.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- A pretend rig ---- */

enum { WIDTH = 256, HEIGHT = 96, FRAME_BYTES = WIDTH * HEIGHT };
static const double frame_time_s = 0.01;
static const double nm_per_px = 100;
static double focus_um = 0;
static double magnet_mm = 5;

/* Lowering the magnet lifts the beads. */
static double bead_height_um(void) { return 0.2 * (5 - magnet_mm); }

static void camera_grab(uint8_t* pixels, bt_frame* frame) {
  static uint64_t count = 0;
  const double ring_frequency = 0.9 + 0.15 * (focus_um + bead_height_um());
  for (int y = 0; y < HEIGHT; ++y) {
    for (int x = 0; x < WIDTH; ++x) {
      const int bead = x * 3 / WIDTH;
      const double radius = hypot(x - 43.2 - 85.3 * bead, y - 47.6);
      const double rings = 80 * exp(-radius * radius / 160) * cos(ring_frequency * radius);
      pixels[y * WIDTH + x] = (uint8_t)(118 + rings + rand() % 5);
    }
  }
  *frame = (bt_frame){.number = count,
                      .time_s = (double)count * frame_time_s,
                      .width = WIDTH,
                      .height = HEIGHT,
                      .pixel_format = BT_PIXELS_U8};
  ++count;
}

/* ---- The experiment ---- */

enum { MAX_BEADS = 100, BUFFERS = 8, PLANES = 61, FRAMES = 200 };

/* `handle` is the first argument of the call, or 0 if it takes none. */
static void check(int32_t code, bt_handle handle) {
  if (code != BT_OK) {
    char text[1024];
    bt_error_text(handle, text, sizeof text);
    fprintf(stderr, "error %d: %s\n", (int)code, text);
    bt_release_all();
    exit(EXIT_FAILURE);
  }
}

static int32_t choose_beads(bt_handle tracker, uint8_t* pixels) {
  bt_frame frame;
  double xy_px[2 * MAX_BEADS];
  int32_t beads = 0;
  camera_grab(pixels, &frame);
  check(bt_find_beads(tracker, &frame, pixels, FRAME_BYTES, NULL, 0, xy_px, MAX_BEADS, &beads), tracker);
  check(bt_set_beads(tracker, NULL, xy_px, beads), tracker);
  return beads;
}

static void build_tables(bt_handle tracker, uint8_t* pixels) {
  bt_handle builder = 0;
  bt_handle tables = 0;
  check(bt_create_builder(tracker, 1.0, &builder), tracker);
  for (int plane = 0; plane < PLANES; ++plane) {
    bt_frame frame;
    focus_um = -1.5 + 0.05 * plane; /* A real stage must settle, and the frames exposed meanwhile be discarded. */
    camera_grab(pixels, &frame);
    check(bt_builder_add_frame(builder, &frame, pixels, FRAME_BYTES, focus_um), builder);
  }
  focus_um = 0;
  check(bt_builder_finish(builder, &tables), builder);
  check(bt_set_tables(tracker, tables, -1), tracker);
  check(bt_release(builder), builder);
  check(bt_release(tables), tables);
}

/* Takes one frame's results, and returns whether there were any. */
static int show_next(bt_handle tracker, int32_t beads, int32_t timeout_ms, double* z_um) {
  bt_result results[MAX_BEADS];
  int32_t count = 0;
  check(bt_fetch(tracker, results, beads, timeout_ms, &count), tracker);
  if (count > 0) {
    *z_um = results[0].z_um;
    if (results[0].frame % 50 == 0) {
      printf("%.2f s: bead 0 at x %.3f px, y %.3f px, z %.4f um, status %d\n", results[0].time_s, results[0].x_px,
             results[0].y_px, results[0].z_um, (int)results[0].status);
    }
  }
  return count > 0;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: camera_loop RECORDING.h5 (which it replaces)\n");
    return EXIT_FAILURE;
  }
  if (bt_abi_version() != BT_ABI_VERSION) {
    fprintf(stderr, "this program needs a beadtrack library of ABI version %d\n", BT_ABI_VERSION);
    return EXIT_FAILURE;
  }
  bt_settings settings;
  bt_handle tracker = 0;
  check(bt_default_settings(&settings, sizeof settings), 0);
  check(bt_create_tracker(&settings, sizeof settings, NULL, 0, &tracker), 0);

  /* The camera fills a ring of buffers, which the tracker reads in place. */
  bt_handle buffer = 0;
  void* ring = NULL;
  check(bt_allocate_buffer(tracker, (int64_t)BUFFERS * FRAME_BYTES, &buffer, &ring), tracker);

  const int32_t beads = choose_beads(tracker, ring);
  build_tables(tracker, ring);

  check(bt_record_start(tracker, argv[1], 1, "magnet_height_mm, flow_ul_per_min", frame_time_s, nm_per_px), tracker);
  check(bt_record_mark(tracker, BT_MARK_SECTION, "force ramp"), tracker);
  double z_um = NAN;
  int fetched = 0;
  for (int submitted = 0; submitted < FRAMES; ++submitted) {
    /* A buffer is free once its frame's results are out, so wait only if all are in use. */
    while (show_next(tracker, beads, submitted - fetched == BUFFERS ? -1 : 0, &z_um)) {
      ++fetched;
    }
    magnet_mm = 5 - 4.0 * submitted / FRAMES;
    const double columns[] = {magnet_mm, 0};
    check(bt_set_columns(tracker, columns, 2), tracker);

    bt_frame frame;
    uint8_t* pixels = (uint8_t*)ring + submitted % BUFFERS * FRAME_BYTES;
    camera_grab(pixels, &frame);
    frame.borrowed = 1;
    check(bt_submit_frame(tracker, &frame, pixels, FRAME_BYTES), tracker);
  }
  while (fetched < FRAMES) {
    fetched += show_next(tracker, beads, -1, &z_um);
  }
  check(bt_record_stop(tracker), tracker);
  check(bt_release_all(), 0);

  printf("%d beads in %d frames; the last z is %.4f um, and truly %.4f um\n", (int)beads, FRAMES, z_um,
         bead_height_um());
  return beads == 3 && fabs(z_um - bead_height_um()) < 0.01 ? EXIT_SUCCESS : EXIT_FAILURE;
}
