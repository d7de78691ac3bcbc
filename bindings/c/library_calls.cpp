// The calls that concern no one kind of handle.

#include <cstddef>

#include "bindings/c/boundary.h"
#include "core/result.h"
#include "core/settings.h"
#include "cudatrack/cuda_backend.h"
#include "io/journal.h"
#include "io/recording_file.h"

using namespace beadtrack;
using namespace beadtrack::capi;

// The sizes are the sums of the fields', so there is no padding.
static_assert(sizeof(bt_settings) == 64 && offsetof(bt_settings, find_min_roundness) == 60);
static_assert(sizeof(bt_frame) == 48 && offsetof(bt_frame, width) == 16 && offsetof(bt_frame, missing) == 44);
static_assert(sizeof(bt_result) == 64 && offsetof(bt_result, sigma_x_px) == 40 && offsetof(bt_result, status) == 60);
static_assert(sizeof(bt_table_info) == 72 && offsetof(bt_table_info, x_px) == 8);
static_assert(sizeof(bt_counters) == 48);

// The constants are the C++ enumerations' values.
static_assert(BT_METHOD_COM == static_cast<int>(Method::com) && BT_METHOD_COM + 1 == method_names.size());
static_assert(BT_BACKEND_CUDA == static_cast<int>(BackendKind::cuda) && BT_BACKEND_CUDA + 1 == backend_names.size());
static_assert(BT_STATUS_AMBIGUOUS_Z + 1 == status_names.size());
static_assert(BT_PIXELS_F32 == static_cast<int>(PixelType::f32));
static_assert(BT_MARK_SECTION == static_cast<int>(MarkKind::section));

int32_t bt_abi_version() { return BT_ABI_VERSION; }

int32_t bt_version_text(char* text, int32_t text_bytes) {
  return guarded(__func__, 0, [&] { copy_text(BEADTRACK_VERSION, to_text_buffer(text, text_bytes)); });
}

int32_t bt_error_text(bt_handle handle, char* text, int32_t text_bytes) {
  // Its own failure must not replace the text that was asked for.
  if (text == nullptr || text_bytes < 1) {
    return BT_ERROR_ARGUMENT;
  }
  const auto copy = [&] {
    const auto resource = find_resource(handle);
    (resource ? *resource : get_null_resource()).copy_error(to_text_buffer(text, text_bytes));
  };
  return guarded(__func__, 0, copy, InCallback::allowed);
}

int32_t bt_gpu_count(int32_t* count) {
  return guarded(__func__, 0, [&] { required(count, "count") = get_cuda_device_count(); });
}

int32_t bt_release(bt_handle handle) {
  return guarded(__func__, handle, [&] { release_handle(handle); });
}

int32_t bt_release_all() { return guarded(__func__, 0, release_all_handles); }

int32_t bt_recover_recording(const char* path, uint64_t* frames, int32_t* damaged) {
  return guarded(__func__, 0, [&] {
    required(frames, "frames") = 0;
    required(damaged, "damaged") = 0;
    const std::filesystem::path file = get_path_of(path);
    const RecordingSummary summary = is_journal(file) ? finish_recording(file) : read_recording_summary(file);
    *frames = summary.counts.captured;
    *damaged = summary.damaged ? 1 : 0;
  });
}
