/* beadtrack's C API, in C99. docs/c-api.md is the manual.
 *
 * Every function but bt_abi_version returns BT_OK or a negative BT_ERROR_ code, and bt_error_text gives the cause.
 * Any thread may call any function. The caller owns all memory that it passes, and states its length; a pointer may
 * be null where its length is 0. Text is UTF-8 and ends with a zero. No struct has padding or pointers, so all are
 * alike in 32 and 64 bits. A negative timeout waits indefinitely.
 *
 * x is the column and y the row of the full frame; the first pixel's centre is (0, 0). */

#ifndef BEADTRACK_H
#define BEADTRACK_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */

#include <stdint.h>

#ifdef _WIN32
#define BT_CALL __cdecl
#ifdef BT_BUILDING_LIBRARY
#define BT_API __declspec(dllexport)
#else
#define BT_API __declspec(dllimport)
#endif
#else
#define BT_CALL
#define BT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Within one ABI version, functions and constants are only added. */
#define BT_ABI_VERSION 1

/* A tracker, a table builder, a set of tables or a buffer. It is never 0, and never used again once released. */
typedef uint64_t bt_handle;

enum {
  BT_OK = 0,
  BT_ERROR_HANDLE = -1,     /* 0, released, or of another kind */
  BT_ERROR_ARGUMENT = -2,   /* a null pointer, a wrong length or an unknown constant */
  BT_ERROR_FAILED = -3,     /* a value out of range, or a fault of a file or a device */
  BT_ERROR_STATE = -4,      /* not now: there are no beads, nothing is being recorded, or this is a callback */
  BT_ERROR_QUEUE_FULL = -5, /* the frame was refused, and counted */
  BT_ERROR_TIMEOUT = -6,
  BT_ERROR_MEMORY = -7
};

/* ---- The library ---- */

BT_API int32_t BT_CALL bt_abi_version(void);
/* Like all text, it is cut to fit. */
BT_API int32_t BT_CALL bt_version_text(char* text, int32_t text_bytes);
/* Of the last call that failed on this handle. For 0 or a released one, of the last that failed without a live handle.
 */
BT_API int32_t BT_CALL bt_error_text(bt_handle handle, char* text, int32_t text_bytes);
/* 0 without an NVIDIA driver, and in a build without CUDA. */
BT_API int32_t BT_CALL bt_gpu_count(int32_t* count);

/* Calls that wait on the handle return BT_ERROR_HANDLE. A tracker finishes its recording, and afterwards reads no
 * borrowed pixels and calls no callback. The handle is gone even if that fails. */
BT_API int32_t BT_CALL bt_release(bt_handle handle);
/* Every handle of the process. */
BT_API int32_t BT_CALL bt_release_all(void);

/* ---- Trackers ---- */

enum { BT_METHOD_FIT, BT_METHOD_QI, BT_METHOD_QI_ALIGN, BT_METHOD_XCOR, BT_METHOD_GAUSS, BT_METHOD_COM };
enum { BT_BACKEND_AUTO, BT_BACKEND_CPU, BT_BACKEND_REFERENCE, BT_BACKEND_CUDA };

/* 64 bytes. The defaults are in brackets. */
typedef struct bt_settings {
  int32_t roi_px;                /* [64] the side of a bead's region, 16 to 256 */
  int32_t method;                /* [BT_METHOD_FIT] */
  int32_t backend;               /* [BT_BACKEND_AUTO] the GPUs if there are any, or else the CPU */
  int32_t threads;               /* [0] 0 uses every core */
  int32_t queue_capacity_frames; /* [256] a frame holds a slot until its last result is fetched */
  int32_t submit_timeout_ms;     /* [2000] how long a frame waits for a slot before it is refused */
  int32_t follow_beads;          /* [1] bt_submit_frame moves the regions with the beads */
  int32_t keep_results;          /* [1] 0 is for programs that record and never fetch */
  float saturation_level;        /* [0] raw values from here up are ignored; 0 recognises a camera's full scale */
  int32_t qi_iterations;         /* [2] */
  float com_threshold;           /* [1] in standard deviations from the mean */
  float gauss_sigma_px;          /* [0] 0 takes the best for each image */
  int32_t xcor_band_px;          /* [32] */
  int32_t correct_z_bias;        /* [1] */
  float find_min_strength;       /* [0.55] weaker objects, as a fraction of the typical bead, are debris */
  float find_min_roundness;      /* [0.78] */
} bt_settings;

BT_API int32_t BT_CALL bt_default_settings(bt_settings* settings, int32_t settings_bytes);
/* `gpus` lists CUDA device numbers; none means all. */
BT_API int32_t BT_CALL bt_create_tracker(const bt_settings* settings, int32_t settings_bytes, const int32_t* gpus,
                                         int32_t gpu_count, bt_handle* tracker);
BT_API int32_t BT_CALL bt_get_settings(bt_handle tracker, bt_settings* settings, int32_t settings_bytes);
/* What does the work, such as "cpu (AVX2, 16 threads)". */
BT_API int32_t BT_CALL bt_backend_text(bt_handle tracker, char* text, int32_t text_bytes);
/* Messages for the user since the last call, such as a GPU that failed: a line each, or nothing. */
BT_API int32_t BT_CALL bt_take_notices(bt_handle tracker, char* text, int32_t text_bytes);

/* Each setter waits until the frames submitted so far are tracked, and applies to those that follow. */

/* value = (raw + offset * offset_factor) * gain * gain_factor, per pixel of the full frame. Either array may be
 * empty, and two empty ones remove the calibration. A gain that is NaN or not positive marks a defective pixel. */
BT_API int32_t BT_CALL bt_set_offset_and_gain(bt_handle tracker, int32_t width, int32_t height, const float* offset,
                                              int32_t offset_count, const float* gain, int32_t gain_count,
                                              float offset_factor, float gain_factor);
/* The same, from the means of dark and flat frames. Dead and hot pixels are marked. */
BT_API int32_t BT_CALL bt_set_dark_and_flat(bt_handle tracker, int32_t width, int32_t height, const float* dark,
                                            int32_t dark_count, const float* flat, int32_t flat_count);
/* Evenly spaced from the bead's centre to half the region. None removes them. */
BT_API int32_t BT_CALL bt_set_radial_weights(bt_handle tracker, const float* weights, int32_t count);
/* Each is 0 or 1. Repair replaces hot and dead pixels, in a copy. Alignment measures the sample's shift in the frames
 * of bt_submit_frame, records it, and moves the regions after a stage jump; it starts anew with each call. */
BT_API int32_t BT_CALL bt_set_frame_stages(bt_handle tracker, int32_t repair_pixels, int32_t align_frames);
/* The sample's shift in the last frame that was tracked; NaN if it was not measured. */
BT_API int32_t BT_CALL bt_get_frame_shift(bt_handle tracker, double* x_px, double* y_px);

/* ---- Frames ---- */

enum {
  BT_PIXELS_U8,
  BT_PIXELS_U16, /* also Mono10, Mono12 and Mono14 */
  BT_PIXELS_F32,
  BT_PIXELS_MONO10P,
  BT_PIXELS_MONO12P,
  BT_PIXELS_MONO12PACKED
};

/* 48 bytes. Start from zeros. */
typedef struct bt_frame {
  uint64_t number;
  double time_s;
  int32_t width;
  int32_t height;
  int32_t pixel_format;
  int32_t pitch_bytes; /* from one row to the next; 0 if there is no gap, not even of bits between packed rows */
  int32_t left;        /* where the first pixel lies in the full frame */
  int32_t top;
  int32_t borrowed; /* 1: the pixels are read in place, and must stay as they are until the frame is tracked */
  int32_t missing;  /* 1: the camera lost this frame; only its number and time are read */
} bt_frame;

/* Memory that the tracker reads fastest: pinned, for a GPU. It is valid until `buffer` is released, and frames that
 * were borrowed from it are safe even then. */
BT_API int32_t BT_CALL bt_allocate_buffer(bt_handle tracker, int64_t bytes, bt_handle* buffer, void** memory);
/* Makes the caller's memory as fast. Release `buffer`, once its frames are tracked, before freeing the memory. */
BT_API int32_t BT_CALL bt_register_buffer(bt_handle tracker, void* memory, int64_t bytes, bt_handle* buffer);

/* ---- Beads: `ids` has one element for each, and `xy_px` two, for its centre ---- */

/* The best `capacity` usable beads, the best first. With an example (x and y, so `example_count` is 2 and not 0), only
 * those that look like the bead there. The tracker is left as it was. */
BT_API int32_t BT_CALL bt_find_beads(bt_handle tracker, const bt_frame* frame, const void* pixels, int64_t pixel_bytes,
                                     const double* example_xy_px, int32_t example_count, double* xy_px,
                                     int32_t capacity, int32_t* count);
/* The beads of bt_submit_frame, of new builders and of recordings. A bead uses the table with its id. Null `ids`
 * count from 0. A bead that keeps its id and its position of bt_get_beads is followed without interruption. */
BT_API int32_t BT_CALL bt_set_beads(bt_handle tracker, const int32_t* ids, const double* xy_px, int32_t count);
/* Where they were set, or last followed to. `count` is set even if `capacity` is too small, which is an error. */
BT_API int32_t BT_CALL bt_get_beads(bt_handle tracker, int32_t* ids, double* xy_px, int32_t capacity, int32_t* count);

/* ---- Lookup tables ---- */

/* For the tracker's beads, region size and calibration as they are now. z is the stage's times `z_scale`. */
BT_API int32_t BT_CALL bt_create_builder(bt_handle tracker, double z_scale, bt_handle* builder);
/* `stage_z_um` may come in any order, and repeat. The pixels are copied. */
BT_API int32_t BT_CALL bt_builder_add_frame(bt_handle builder, const bt_frame* frame, const void* pixels,
                                            int64_t pixel_bytes, double stage_z_um);
/* A bead whose table cannot be built does not stop the others: see bt_tables_get_info. Releasing the builder from
 * another thread cancels this. */
BT_API int32_t BT_CALL bt_builder_finish(bt_handle builder, bt_handle* tables);
/* For another thread to watch bt_builder_finish. */
BT_API int32_t BT_CALL bt_builder_get_progress(bt_handle builder, int32_t* beads_done, int32_t* beads);

/* From a table file or from traces. */
BT_API int32_t BT_CALL bt_load_tables(const char* path, bt_handle* tables);
BT_API int32_t BT_CALL bt_save_tables(bt_handle tables, const char* path, int32_t overwrite);
/* 0 removes them. `lender` is the bead whose table serves those without a usable one, or -1 to leave that as the tables
 * say. The tracker does not need the handle afterwards. */
BT_API int32_t BT_CALL bt_set_tables(bt_handle tracker, bt_handle tables, int32_t lender);
/* A new handle to the tables in use, or 0 if there are none. */
BT_API int32_t BT_CALL bt_get_tables(bt_handle tracker, bt_handle* tables);

/* 72 bytes. Where `usable` is 0, z and the errors are NaN. */
typedef struct bt_table_info {
  int32_t bead;
  int32_t usable;
  double x_px; /* in the focus stack */
  double y_px;
  double z_low_um; /* the range that can be trusted */
  double z_high_um;
  double sigma_xy_px; /* the precision to expect of one frame */
  double sigma_z_um;
  double held_out_error_um;
  int32_t frames_used;
  int32_t frames_rejected;
} bt_table_info;

BT_API int32_t BT_CALL bt_tables_get_size(bt_handle tables, int32_t* count, int32_t* roi_px, double* z_scale);
/* `index` is from 0 to count - 1. `failure` says why the table is not usable. */
BT_API int32_t BT_CALL bt_tables_get_info(bt_handle tables, int32_t index, bt_table_info* info, int32_t info_bytes,
                                          char* failure, int32_t failure_bytes);
/* As bt_get_beads: the beads that the tables were built for. */
BT_API int32_t BT_CALL bt_tables_get_beads(bt_handle tables, int32_t* ids, double* xy_px, int32_t capacity,
                                           int32_t* count);
/* For beads that were found anew: the id of each one's table, by position. */
BT_API int32_t BT_CALL bt_tables_match_beads(bt_handle tables, const double* xy_px, int32_t* ids, int32_t count);
/* The rings at one z, in pixel values less the stack's mean level, at radii of 0, 1, 2 ... px. NaN beyond the table. */
BT_API int32_t BT_CALL bt_tables_get_profile(bt_handle tables, int32_t index, double z_um, float* values,
                                             int32_t count);

/* ---- Tracking ---- */

enum {
  BT_STATUS_OK,
  BT_STATUS_LOST,          /* no bead in the region */
  BT_STATUS_OUT_OF_RANGE,  /* at no z that the table can be trusted for; x and y hold */
  BT_STATUS_EDGE,          /* the frame's edge cuts into the bead */
  BT_STATUS_SATURATED,     /* much of the bead is clipped by the camera */
  BT_STATUS_POOR_FIT,      /* something is there that the model does not explain */
  BT_STATUS_FRAME_MISSING, /* the frame never arrived */
  BT_STATUS_NO_TABLE,      /* other beads have tables but this one has none; x and y hold */
  BT_STATUS_NOT_TRACKED,   /* in recordings: before the bead was added, or after it was removed */
  BT_STATUS_AMBIGUOUS_Z    /* two different z fit about equally well; x and y hold */
};

/* 64 bytes. What could not be measured is NaN, and `status` says why. Without tables z is NaN. */
typedef struct bt_result {
  uint64_t frame;
  double time_s;
  double x_px;
  double y_px;
  double z_um;
  float sigma_x_px;
  float sigma_y_px;
  float sigma_z_um;
  float residual;
  int32_t bead;
  int32_t status;
} bt_result;

/* The columns of bt_fetch_flat. */
enum {
  BT_FLAT_FRAME,
  BT_FLAT_TIME_S,
  BT_FLAT_X_PX,
  BT_FLAT_Y_PX,
  BT_FLAT_Z_UM,
  BT_FLAT_SIGMA_X_PX,
  BT_FLAT_SIGMA_Y_PX,
  BT_FLAT_SIGMA_Z_UM,
  BT_FLAT_RESIDUAL,
  BT_FLAT_BEAD,
  BT_FLAT_STATUS,
  BT_FLAT_COLUMNS
};

/* 48 bytes. Each call that submits counts as a frame. */
typedef struct bt_counters {
  uint64_t frames_accepted;
  uint64_t frames_refused;
  uint64_t frames_tracked; /* the first so many that were accepted are done with their pixels */
  uint64_t frames_queued;  /* that hold a slot now */
  uint64_t results_ready;
  uint64_t frames_recorded; /* of the recording under way */
} bt_counters;

/* Gives a result for each bead of bt_set_beads, in their order. */
BT_API int32_t BT_CALL bt_submit_frame(bt_handle tracker, const bt_frame* frame, const void* pixels,
                                       int64_t pixel_bytes);
/* Gives a result for each region. `regions` has three elements for each: the bead's id, and the left and top of its
 * square in the full frame. The image may be as small as one region, and several calls may share a frame number. */
BT_API int32_t BT_CALL bt_submit_regions(bt_handle tracker, const bt_frame* frame, const void* pixels,
                                         int64_t pixel_bytes, const int32_t* regions, int32_t region_count);

/* Waits for a result, then takes those that are ready, in the order of submission. A timeout is no error: `count` is 0.
 * A frame's results become ready together. */
BT_API int32_t BT_CALL bt_fetch(bt_handle tracker, bt_result* results, int32_t capacity, int32_t timeout_ms,
                                int32_t* count);
/* The same, as rows of BT_FLAT_COLUMNS values. */
BT_API int32_t BT_CALL bt_fetch_flat(bt_handle tracker, double* values, int32_t value_count, int32_t timeout_ms,
                                     int32_t* rows);
/* Waits until everything submitted so far is tracked. Nothing needs this to make progress. */
BT_API int32_t BT_CALL bt_flush(bt_handle tracker, int32_t timeout_ms);
/* Drops the results of everything submitted so far. They are still recorded. */
BT_API int32_t BT_CALL bt_clear_results(bt_handle tracker);
BT_API int32_t BT_CALL bt_get_counters(bt_handle tracker, bt_counters* counters, int32_t counters_bytes);

/* Gets each frame's results, in order, on a thread of the tracker's; they are valid until it returns. Of this API it
 * may call bt_set_columns, bt_record_mark, bt_get_counters, bt_error_text and bt_abi_version. */
typedef void(BT_CALL* bt_callback)(void* context, const bt_result* results, int32_t count);
/* While one is set, results go to it instead of bt_fetch. Null removes it. The old one is not called afterwards. */
BT_API int32_t BT_CALL bt_set_callback(bt_handle tracker, bt_callback callback, void* context);

/* ---- Recording ---- */

enum { BT_MARK_NOTE, BT_MARK_SECTION };

/* Records the frames submitted from now on, whose numbers must rise. `path` ends in .h5. `column_names` are separated
 * by commas, and may be null. `exposure_s` and `nm_per_px` are stored for the force analysis; 0 is unknown. */
BT_API int32_t BT_CALL bt_record_start(bt_handle tracker, const char* path, int32_t overwrite, const char* column_names,
                                       double exposure_s, double nm_per_px);
/* A value for each column name, recorded with the frames submitted after this returns. Until then they are NaN. */
BT_API int32_t BT_CALL bt_set_columns(bt_handle tracker, const double* values, int32_t count);
BT_API int32_t BT_CALL bt_record_mark(bt_handle tracker, int32_t kind, const char* text);
/* Waits for the frames submitted so far, and turns the file into HDF5. Other threads may go on tracking meanwhile. */
BT_API int32_t BT_CALL bt_record_stop(bt_handle tracker);
/* Turns a recording that a crash cut short into HDF5. A finished one is left alone. `damaged` is 1 if parts of it
 * failed their checksums. */
BT_API int32_t BT_CALL bt_recover_recording(const char* path, uint64_t* frames, int32_t* damaged);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
