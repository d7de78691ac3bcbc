#include "support.h"

/* The scene's noise allows about 0.002 px and 0.001 um. */
static const double xy_tolerance_px = 0.02;
static const double z_tolerance_um = 0.01;

static void check_truth(const bt_result* result, int bead, double drift_x_px, double z_um) {
  CHECK(result->status == BT_STATUS_OK);
  NEAR(result->x_px, scene_xy[2 * bead] + drift_x_px, xy_tolerance_px);
  NEAR(result->y_px, scene_xy[2 * bead + 1], xy_tolerance_px);
  NEAR(result->z_um, z_um, z_tolerance_um);
}

static int scene_bead_at(double x_px) { return (int)(x_px / 72); }

static bt_handle fixed_tracker(void) {
  bt_settings settings = test_settings();
  settings.follow_beads = 0;
  return make_tracker(settings);
}

static void track_one(bt_handle tracker, const bt_frame* frame, const void* pixels, int64_t bytes, bt_result* results) {
  OK(bt_submit_frame(tracker, frame, pixels, bytes));
  fetch_exactly(tracker, results, BEADS);
}

void test_whole_job(void) {
  static const char path[] = "tables \xc2\xb5\xe7\x8f\xa0.h5";
  uint8_t pixels[PIXELS];
  char text[200];
  int32_t count = 0;
  CHECK(bt_abi_version() == BT_ABI_VERSION);
  OK(bt_version_text(text, sizeof text));
  CHECK(strcmp(text, BEADTRACK_VERSION) == 0);

  const bt_handle tracker = make_tracker(test_settings());
  OK(bt_gpu_count(&count));
  OK(bt_backend_text(tracker, text, sizeof text));
  printf("on %s\n", text);
  CHECK(strncmp(text, count > 0 ? "cuda" : "cpu ", 4) == 0);
  CHECK(count > 0 || getenv("BEADTRACK_REQUIRE_GPU") == NULL);

  bt_frame frame = frame_numbered(0);
  double xy[2 * 10];
  paint(pixels, 0, 0, 1);
  OK(bt_find_beads(tracker, &frame, pixels, PIXELS, NULL, 0, xy, 2, &count));
  CHECK(count == 2);
  OK(bt_find_beads(tracker, &frame, pixels, PIXELS, &scene_xy[2], 2, xy, 10, &count));
  CHECK(count >= 1);
  NEAR(xy[0], scene_xy[2], 0.5);
  OK(bt_find_beads(tracker, &frame, pixels, PIXELS, NULL, 0, xy, 10, &count));
  CHECK(count == BEADS);
  OK(bt_set_beads(tracker, NULL, xy, count));

  bt_handle tables = build_tables(tracker);
  OK(bt_save_tables(tables, path, 1));
  GIVES(BT_ERROR_FAILED, bt_save_tables(tables, path, 0));
  SAYS(tables, path);
  SAYS(tables, "set overwrite");
  OK(bt_release(tables));
  OK(bt_load_tables(path, &tables));
  OK(bt_set_tables(tracker, tables, -1));
  OK(bt_release(tables));

  /* The beads drift further than half a region, and nothing is fetched meanwhile. */
  enum { FRAMES = 80 };
  for (int n = 0; n < FRAMES; ++n) {
    frame = frame_numbered(n);
    paint(pixels, 0.4 * n, 0.8 * sin(n), n);
    OK(bt_submit_frame(tracker, &frame, pixels, PIXELS));
  }
  for (int n = 0; n < FRAMES; ++n) {
    bt_result results[BEADS];
    fetch_exactly(tracker, results, BEADS);
    for (int i = 0; i < BEADS; ++i) {
      CHECK(results[i].frame == (uint64_t)n && results[i].bead == i && results[i].time_s == frame_numbered(n).time_s);
      check_truth(&results[i], scene_bead_at(xy[2 * i]), 0.4 * n, 0.8 * sin(n));
      CHECK(results[i].sigma_x_px > 0 && results[i].sigma_z_um > 0 && results[i].sigma_z_um < z_tolerance_um);
    }
  }
  int32_t ids[BEADS];
  double followed[2 * BEADS];
  OK(bt_get_beads(tracker, ids, followed, BEADS, &count));
  CHECK(count == BEADS && ids[2] == 2);
  NEAR(followed[0], xy[0] + 0.4 * FRAMES, 3);
  OK(bt_take_notices(tracker, text, sizeof text));
  CHECK(text[0] == '\0');
}

/* Positions and the calibration stay in the full frame's pixels when the camera sends a part of it. */
void test_cropped_camera(void) {
  enum { LEFT = 71, TOP = 9, START = TOP * WIDTH + LEFT };
  static float offset[PIXELS];
  uint8_t pixels[PIXELS];
  const bt_frame frame = {.width = WIDTH - LEFT, .height = 75, .pitch_bytes = WIDTH, .left = LEFT, .top = TOP};
  const bt_handle tracker = make_tracker(test_settings());
  double xy[2 * BEADS];
  int32_t count = 0;
  paint(pixels, 0, 0, 1);
  OK(bt_find_beads(tracker, &frame, pixels + START, PIXELS - START, NULL, 0, xy, BEADS, &count));
  CHECK(count == 2);
  NEAR(fmin(xy[0], xy[2]), scene_xy[2], 0.5);
  OK(bt_set_beads(tracker, NULL, &scene_xy[2], 2));

  uint64_t seed = 5;
  for (int i = 0; i < PIXELS; ++i) {
    offset[i] = -(float)draw(&seed, 40);
  }
  OK(bt_set_offset_and_gain(tracker, WIDTH, HEIGHT, offset, PIXELS, NULL, 0, 1, 1));
  bt_handle builder = 0;
  bt_handle tables = 0;
  OK(bt_create_builder(tracker, 0.5, &builder));
  for (int n = 0; n < 80; ++n) {
    const int in_stack = n <= 40;
    const double drift_px = in_stack ? 0 : 0.7 * (n - 40);
    paint(pixels, drift_px, in_stack ? 0.05 * n - 1 : 0.6, n);
    for (int i = 0; i < PIXELS; ++i) {
      pixels[i] -= (int)offset[i];
    }
    if (in_stack) {
      OK(bt_builder_add_frame(builder, &frame, pixels + START, PIXELS - START, 0.05 * n - 1));
    } else {
      bt_result results[2];
      OK(bt_submit_frame(tracker, &frame, pixels + START, PIXELS - START));
      fetch_exactly(tracker, results, 2);
      check_truth(&results[0], 1, drift_px, 0.3);
      check_truth(&results[1], 2, drift_px, 0.3);
    }
    if (n == 40) {
      int32_t ids[2];
      OK(bt_builder_finish(builder, &tables));
      OK(bt_tables_get_beads(tables, ids, xy, 2, &count));
      NEAR(xy[2], scene_xy[4], 0.1);
      OK(bt_set_tables(tracker, tables, -1));
    }
  }
}

/* The sample jumps by two spacings, which puts the first bead in the last one's region. */
void test_stage_jump(void) {
  const bt_handle tracker = make_tracker(test_settings());
  for (int n = 0; n < 20; ++n) {
    uint8_t pixels[PIXELS];
    bt_result results[BEADS];
    const bt_frame frame = frame_numbered(n);
    const int jumped = n >= 10;
    paint(pixels, jumped ? scene_xy[4] - scene_xy[0] : 0, 0, n);
    track_one(tracker, &frame, pixels, PIXELS, results);
    if (jumped) {
      CHECK(results[2].status == BT_STATUS_LOST && isnan(results[2].x_px));
    } else {
      NEAR(results[2].x_px, scene_xy[4], xy_tolerance_px);
    }
  }
}

void test_table_contents(void) {
  const bt_handle tracker = make_tracker(test_settings());
  const int32_t ids[] = {7, 3};
  const double bead_and_nothing[] = {scene_xy[0], scene_xy[1], 240, 80};
  bt_handle tables = 1;
  OK(bt_get_tables(tracker, &tables));
  CHECK(tables == 0);
  OK(bt_set_beads(tracker, ids, bead_and_nothing, 2));
  OK(bt_set_tables(tracker, build_tables(tracker), -1));
  OK(bt_get_tables(tracker, &tables));

  int32_t count = 0;
  int32_t roi_px = 0;
  double z_scale = 0;
  OK(bt_tables_get_size(tables, &count, &roi_px, &z_scale));
  CHECK(count == 2 && roi_px == ROI && z_scale == 1);
  bt_table_info info;
  char failure[200];
  OK(bt_tables_get_info(tables, 0, &info, sizeof info, failure, sizeof failure));
  CHECK(info.bead == 7 && info.usable == 1 && failure[0] == '\0' && info.frames_used + info.frames_rejected == 41);
  NEAR(info.z_low_um, -1, 0.2);
  NEAR(info.z_high_um, 1, 0.2);
  CHECK(info.sigma_z_um > 0 && info.sigma_z_um < z_tolerance_um);
  OK(bt_tables_get_info(tables, 1, &info, sizeof info, failure, sizeof failure));
  CHECK(info.bead == 3 && info.usable == 0 && failure[0] != '\0' && isnan(info.z_low_um));
  GIVES(BT_ERROR_ARGUMENT, bt_tables_get_info(tables, 2, &info, sizeof info, NULL, 0));

  float profile[ROI];
  OK(bt_tables_get_profile(tables, 0, 0.33, profile, ROI));
  for (int radius = 1; radius < 20; ++radius) {
    NEAR(profile[radius] - profile[20], rings(0, radius, 0.33) - rings(0, 20, 0.33), 1.5);
  }
  CHECK(isnan(profile[ROI - 1]));
  OK(bt_tables_get_profile(tables, 0, 1.5, profile, 1));
  CHECK(isnan(profile[0]));
  OK(bt_tables_get_profile(tables, 1, 0, profile, 1));
  CHECK(isnan(profile[0]));
}

void test_tables_of_other_beads(void) {
  const bt_handle tracker = fixed_tracker();
  const bt_handle tables = build_tables(tracker);
  bt_result results[BEADS];
  OK(bt_set_tables(tracker, tables, -1));

  /* The middle bead is deleted, and the others are found again in another order. */
  const double xy[] = {scene_xy[4] + 1, scene_xy[5], scene_xy[0], scene_xy[1] - 1};
  int32_t ids[2];
  OK(bt_tables_match_beads(tables, xy, ids, 2));
  CHECK(ids[0] == 2 && ids[1] == 0);
  OK(bt_set_beads(tracker, ids, xy, 2));
  OK(submit_numbered(tracker, 0));
  fetch_exactly(tracker, results, 2);
  check_truth(&results[0], 2, 0, 0.25);
  check_truth(&results[1], 0, 0, 0.25);

  const int32_t unknown_bead = 50;
  OK(bt_set_beads(tracker, &unknown_bead, scene_xy, 1));
  OK(submit_numbered(tracker, 1));
  GIVES(BT_ERROR_FAILED, bt_set_tables(tracker, tables, 9));
  SAYS(tracker, "bead 9 has no usable table");
  OK(bt_set_tables(tracker, tables, 0));
  OK(submit_numbered(tracker, 2));
  OK(bt_set_tables(tracker, 0, -1));
  OK(submit_numbered(tracker, 3));
  fetch_exactly(tracker, results, 3);
  CHECK(results[0].status == BT_STATUS_NO_TABLE && isnan(results[0].z_um));
  NEAR(results[1].z_um, 0.25, z_tolerance_um);
  CHECK(results[2].status == BT_STATUS_OK && isnan(results[2].z_um));
}

static void put_bits(uint8_t* bytes, size_t first_bit, int bits, unsigned value) {
  for (int bit = 0; bit < bits; ++bit) {
    bytes[(first_bit + bit) / 8] |= (value >> bit & 1) << (first_bit + bit) % 8;
  }
}

/* Into zeroed memory. `row` is where a run of pixels starts. */
static void put_pixel(int32_t format, uint8_t* row, size_t index, unsigned value) {
  if (format == BT_PIXELS_F32) {
    const float real = (float)value;
    memcpy(row + 4 * index, &real, 4);
  } else if (format == BT_PIXELS_MONO12PACKED) {
    row[index / 2 * 3 + index % 2 * 2] = (uint8_t)(value >> 4);
    row[index / 2 * 3 + 1] |= (value & 15) << index % 2 * 4;
  } else {
    const int bits = format == BT_PIXELS_U16 ? 16 : format == BT_PIXELS_MONO10P ? 10 : 12;
    put_bits(row, index * bits, bits, value);
  }
}

/* The width is odd, so packed rows end within a byte. */
void test_pixel_formats(void) {
  static const int bits[] = {8, 16, 32, 10, 12, 12};
  const bt_handle tracker = fixed_tracker();
  uint8_t pixels[PIXELS];
  bt_result expected[BEADS];
  paint(pixels, 0, 0, 1);
  for (int32_t format = BT_PIXELS_U16; format <= BT_PIXELS_MONO12PACKED; ++format) {
    const int32_t row_bytes = (WIDTH * bits[format] + 7) / 8;
    const int32_t pitches[] = {0, row_bytes, row_bytes + 13};
    for (int p = 0; p < 3; ++p) {
      const int32_t pitch = pitches[p];
      const int32_t bytes = pitch == 0 ? (PIXELS * bits[format] + 7) / 8 : (HEIGHT - 1) * pitch + row_bytes;
      uint8_t* sent = calloc(bytes, 1);
      for (int i = 0; i < PIXELS; ++i) {
        put_pixel(format, sent + i / WIDTH * pitch, pitch == 0 ? i : i % WIDTH, 4 * pixels[i] + i % 3);
      }
      bt_frame frame = frame_numbered(0);
      frame.pixel_format = format;
      frame.pitch_bytes = pitch;
      frame.borrowed = p == 1;
      bt_result results[BEADS];
      GIVES(BT_ERROR_ARGUMENT, bt_submit_frame(tracker, &frame, sent, bytes - 1));
      track_one(tracker, &frame, sent, bytes, results);
      free(sent);
      if (format == BT_PIXELS_U16 && p == 0) {
        memcpy(expected, results, sizeof expected);
      }
      for (int i = 0; i < BEADS; ++i) {
        NEAR(results[i].x_px, scene_xy[2 * i], xy_tolerance_px);
        NEAR(results[i].x_px, expected[i].x_px, format == BT_PIXELS_F32 ? 1e-4 : 0);
        NEAR(results[i].y_px, expected[i].y_px, format == BT_PIXELS_F32 ? 1e-4 : 0);
      }
    }
  }
}

void test_cut_out_regions(void) {
  const bt_handle tracker = fixed_tracker();
  const int32_t regions[] = {2, 158, 20, 0, 13, 21};
  uint8_t pixels[PIXELS];
  uint8_t cut[ROI * ROI];
  OK(bt_set_tables(tracker, build_tables(tracker), -1));
  paint(pixels, 0, -0.4, 1);
  for (int y = 0; y < ROI; ++y) {
    memcpy(&cut[y * ROI], &pixels[(21 + y) * WIDTH + 13], ROI);
  }
  const bt_frame whole = frame_numbered(8);
  const bt_frame part = {.number = 8, .time_s = whole.time_s, .width = ROI, .height = ROI, .left = 13, .top = 21};
  OK(bt_submit_regions(tracker, &whole, pixels, PIXELS, regions, 2));
  OK(bt_submit_regions(tracker, &part, cut, sizeof cut, &regions[3], 1));
  bt_result results[2];
  fetch_exactly(tracker, results, 2);
  check_truth(&results[0], 2, 0, -0.4);
  check_truth(&results[1], 0, 0, -0.4);

  double rows[2][BT_FLAT_COLUMNS];
  int32_t count = 0;
  OK(bt_fetch_flat(tracker, &rows[0][0], 2 * BT_FLAT_COLUMNS, -1, &count));
  CHECK(count == 1);
  const bt_result* r = &results[1];
  const double expected[BT_FLAT_COLUMNS] = {
      8, whole.time_s, r->x_px, r->y_px, r->z_um, r->sigma_x_px, r->sigma_y_px, r->sigma_z_um, r->residual,
      0, BT_STATUS_OK};
  for (int column = 0; column < BT_FLAT_COLUMNS; ++column) {
    NEAR(rows[0][column], expected[column], 0);
  }
}

void test_borrowed_frames(void) {
  enum { FRAMES = 40 };
  const bt_handle tracker = fixed_tracker();
  bt_result results[FRAMES * BEADS];
  uint8_t* own = malloc(FRAMES * PIXELS);
  for (int registered = 0; registered < 2; ++registered) {
    bt_handle buffer = 0;
    void* memory = own;
    OK(registered ? bt_register_buffer(tracker, own, FRAMES * PIXELS, &buffer)
                  : bt_allocate_buffer(tracker, FRAMES * PIXELS, &buffer, &memory));
    for (int n = 0; n < FRAMES; ++n) {
      paint((uint8_t*)memory + n * PIXELS, 0.05 * n, 0, n);
    }
    for (int n = 0; n < FRAMES; ++n) {
      bt_frame frame = frame_numbered(n);
      frame.borrowed = 1;
      OK(bt_submit_frame(tracker, &frame, (uint8_t*)memory + n * PIXELS, PIXELS));
    }
    /* The frames on their way keep the memory. */
    OK(bt_release(buffer));
    fetch_exactly(tracker, results, FRAMES * BEADS);
    for (int n = 0; n < FRAMES; ++n) {
      NEAR(results[n * BEADS].x_px, scene_xy[0] + 0.05 * n, xy_tolerance_px);
    }
  }
  /* Nothing reads them after the tracker's release. */
  for (int n = 0; n < FRAMES; ++n) {
    bt_frame frame = frame_numbered(n);
    frame.borrowed = 1;
    OK(bt_submit_frame(tracker, &frame, own + n * PIXELS, PIXELS));
  }
  OK(bt_release(tracker));
  free(own);
}

void test_calibration(void) {
  static float raw[PIXELS], dark[PIXELS], flat[PIXELS], offset[PIXELS], gain[PIXELS];
  const bt_handle tracker = fixed_tracker();
  uint8_t pixels[PIXELS];
  bt_result results[BEADS];
  OK(bt_set_tables(tracker, build_tables(tracker), -1));
  paint(pixels, 0, 0.5, 1);
  uint64_t seed = 2;
  for (int i = 0; i < PIXELS; ++i) {
    const float response = 0.6F + 0.01F * (float)draw(&seed, 81);
    dark[i] = (float)draw(&seed, 100);
    flat[i] = dark[i] + 200 * response;
    raw[i] = dark[i] + pixels[i] * response;
    offset[i] = dark[i] / 2;
    gain[i] = 4 / response;
  }
  bt_frame frame = frame_numbered(0);
  frame.pixel_format = BT_PIXELS_F32;

  OK(bt_set_offset_and_gain(tracker, WIDTH, HEIGHT, offset, PIXELS, gain, PIXELS, -2, 0.25F));
  track_one(tracker, &frame, raw, sizeof raw, results);
  check_truth(&results[1], 1, 0, 0.5);
  const float calibrated_sigma_px = results[1].sigma_x_px;
  OK(bt_set_offset_and_gain(tracker, 0, 0, NULL, 0, NULL, 0, 1, 1));
  track_one(tracker, &frame, raw, sizeof raw, results);
  CHECK(results[1].sigma_x_px > 5 * calibrated_sigma_px);
  OK(bt_set_dark_and_flat(tracker, WIDTH, HEIGHT, dark, PIXELS, flat, PIXELS));
  track_one(tracker, &frame, raw, sizeof raw, results);
  check_truth(&results[1], 1, 0, 0.5);

  /* Without the inner rings the position is less certain. */
  const float outer_rings[] = {0, 0, 0, 0, 0, 1, 1, 1, 1};
  const float sigma_px = results[1].sigma_x_px;
  OK(bt_set_radial_weights(tracker, outer_rings, 9));
  track_one(tracker, &frame, raw, sizeof raw, results);
  CHECK(results[1].sigma_x_px > 1.5 * sigma_px);
  OK(bt_set_radial_weights(tracker, NULL, 0));
  track_one(tracker, &frame, raw, sizeof raw, results);
  CHECK(results[1].sigma_x_px == sigma_px);

  /* A frame that the calibration does not cover is refused, and the tracker goes on. */
  frame.left = 1;
  GIVES(BT_ERROR_FAILED, bt_submit_frame(tracker, &frame, raw, sizeof raw));
  SAYS(tracker, "does not cover");
  frame.left = 0;
  track_one(tracker, &frame, raw, sizeof raw, results);
  check_truth(&results[1], 1, 0, 0.5);
  CHECK(counters_of(tracker).frames_queued == 0);
}

/* On the fastest backend and on the reference, which agree far better than either meets the truth. */
void test_every_method(void) {
  const bt_handle tables = build_tables(fixed_tracker());
  for (int32_t method = BT_METHOD_FIT; method <= BT_METHOD_COM; ++method) {
    bt_result results[2][BEADS];
    for (int reference = 0; reference < 2; ++reference) {
      bt_settings settings = test_settings();
      bt_settings read_back;
      settings.method = method;
      settings.backend = reference ? BT_BACKEND_REFERENCE : BT_BACKEND_AUTO;
      const bt_handle tracker = make_tracker(settings);
      OK(bt_get_settings(tracker, &read_back, sizeof read_back));
      /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding, and must come back bit for bit */
      CHECK(memcmp(&settings, &read_back, sizeof settings) == 0);
      OK(bt_set_tables(tracker, tables, -1));
      OK(submit_numbered(tracker, 0));
      fetch_exactly(tracker, results[reference], BEADS);
    }
    for (int i = 0; i < BEADS; ++i) {
      NEAR(results[0][i].x_px, scene_xy[2 * i], 0.2);
      NEAR(results[0][i].z_um, 0.25, 0.02);
      NEAR(results[0][i].x_px, results[1][i].x_px, 5e-4);
      NEAR(results[0][i].z_um, results[1][i].z_um, 1e-4);
    }
  }
}
