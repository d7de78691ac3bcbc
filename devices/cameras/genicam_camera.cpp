#include "devices/cameras/genicam_camera.h"

#include <atomic>
#include <cmath>
#include <mutex>

#include "core/pixel_format.h"
#include "core/require_range.h"
#include "devices/cameras/aravis_call.h"

namespace beadtrack {
namespace {

constexpr double max_buffer_bytes = 512e6;
constexpr double min_buffer_frames = 8;

/// One of the camera's numbers, and Aravis's functions for it.
struct Feature {
  std::string_view name;
  double camera_units;  ///< in one of ours
  gboolean (*available)(ArvCamera*, GError**);
  double (*get)(ArvCamera*, GError**);
  void (*bounds)(ArvCamera*, double*, double*, GError**);
  void (*set)(ArvCamera*, double, GError**);
};

constexpr Feature exposure{"exposure_s",
                           1e6,
                           arv_camera_is_exposure_time_available,
                           arv_camera_get_exposure_time,
                           arv_camera_get_exposure_time_bounds,
                           arv_camera_set_exposure_time};
constexpr Feature rate{"rate_hz",
                       1,
                       arv_camera_is_frame_rate_available,
                       arv_camera_get_frame_rate,
                       arv_camera_get_frame_rate_bounds,
                       arv_camera_set_frame_rate};
constexpr Feature gain{
    "gain_db", 1, arv_camera_is_gain_available, arv_camera_get_gain, arv_camera_get_gain_bounds, arv_camera_set_gain};

std::string get_text_of(const char* text) { return text != nullptr ? text : ""; }

class GenicamCamera final : public Camera {
 public:
  GenicamCamera(ArvDevice* device, const GenicamSettings& settings)
      : settings_(settings), camera_(call_aravis("genicam", "open the camera", arv_camera_new_with_device, device)) {
    require_range("buffer_frames", settings.buffer_frames, 0, 1e6);
    require_range("pipeline_frames", settings.pipeline_frames, 0, 1000);
    name_ = get_text_of(arv_camera_get_vendor_name(camera_.get(), nullptr)) + " " +
            get_text_of(arv_camera_get_model_name(camera_.get(), nullptr));
    g_signal_connect(device, "control-lost", G_CALLBACK(on_control_lost), this);
  }

  ~GenicamCamera() override {
    g_signal_handlers_disconnect_by_data(arv_camera_get_device(camera_.get()), this);
    if (is_running()) {
      arv_camera_stop_acquisition(camera_.get(), nullptr);
    }
  }

  [[nodiscard]] std::string get_description() const override { return name_; }
  [[nodiscard]] CameraState get_state() const override { return is_running() ? state_ : read_state(); }

  void configure(const CameraSettings& requested) override {
    require_stopped(is_running());
    int sensor_width = 0;
    int sensor_height = 0;
    if (requested.crop) {
      call("read the sensor's size", arv_camera_get_sensor_size, &sensor_width, &sensor_height);
    }
    validate(requested, sensor_width, sensor_height);
    // In this order, because each limits the next.
    if (requested.pixel_format) {
      const std::string name(get_pixel_format_named(*requested.pixel_format).name);
      call("set the pixel format " + name, arv_camera_set_pixel_format_from_string, name.c_str());
    }
    if (const auto& crop = requested.crop) {
      call("crop", arv_camera_set_region, crop->left, crop->top, crop->width, crop->height);
    }
    if (requested.exposure_s && arv_camera_is_exposure_auto_available(camera_.get(), nullptr)) {
      call("switch automatic exposure off", arv_camera_set_exposure_time_auto, ARV_AUTO_OFF);
    }
    if (requested.gain_db && arv_camera_is_gain_auto_available(camera_.get(), nullptr)) {
      call("switch automatic gain off", arv_camera_set_gain_auto, ARV_AUTO_OFF);
    }
    set(exposure, requested.exposure_s);
    set(rate, requested.rate_hz);
    set(gain, requested.gain_db);
  }

  void start() override {
    require_stopped(is_running());
    state_ = read_state();
    format_ = get_pixel_format_named(state_.pixel_format);
    validate(settings_.counter, state_.format);
    sequence_ = FrameSequence(settings_.counter.bytes > 0 ? settings_.counter.get_range() : transport_ids);
    latest_ = {0, g_get_real_time()};

    call("set continuous acquisition", arv_camera_set_acquisition_mode, ARV_ACQUISITION_MODE_CONTINUOUS);
    const std::size_t payload_bytes = call("read the frame's size", arv_camera_get_payload);
    Referenced<ArvStream> stream(call("open the stream", arv_camera_create_stream, nullptr, nullptr));
    if (!stream) {
      throw Error("{}: cannot open the stream", name_);
    }
    const double usual_frames =
        std::max(std::fmin(state_.rate_hz, max_buffer_bytes / static_cast<double>(payload_bytes)), min_buffer_frames);
    const int frames = settings_.buffer_frames > 0 ? settings_.buffer_frames : static_cast<int>(usual_frames);
    for (int i = 0; i < frames; ++i) {
      // GLib would abort if it ran out of memory.
      void* const memory = g_try_malloc0(payload_bytes);
      if (memory == nullptr) {
        throw Error("{}: there is no memory for {} buffers of {} bytes", name_, frames, payload_bytes);
      }
      arv_stream_push_buffer(stream.get(), arv_buffer_new_full(payload_bytes, memory, memory, g_free));
    }
    call("start", arv_camera_start_acquisition);
    stream_ = std::move(stream);
  }

  void stop() override {
    const Referenced<ArvStream> stream = std::move(stream_);
    if (stream && !lost_) {
      call("stop", arv_camera_stop_acquisition);
    }
  }

  std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds timeout) override {
    require_running(is_running());
    ArvBuffer* const buffer = arv_stream_timeout_pop_buffer(stream_.get(), std::max<gint64>(timeout.count(), 0));
    if (buffer == nullptr) {
      if (lost_) {
        throw Error("{}: the connection to the camera was lost", name_);
      }
      return std::nullopt;
    }
    const GrabbedFrame frame = read_frame(buffer, pixels);
    const auto arrived_us = static_cast<gint64>(arv_buffer_get_system_timestamp(buffer) / 1000);
    arv_stream_push_buffer(stream_.get(), buffer);
    const std::lock_guard lock(latest_mutex_);
    latest_ = {frame.id + 1, frame.complete && arrived_us > 0 ? arrived_us : g_get_real_time()};
    return frame;
  }

  [[nodiscard]] std::uint64_t get_first_unexposed_id() const override {
    int empty_buffers = 0;
    int waiting_frames = 0;
    if (is_running()) {
      arv_stream_get_n_buffers(stream_.get(), &empty_buffers, &waiting_frames);
    }
    const std::lock_guard lock(latest_mutex_);
    // Frames that found no buffer show only in the time that has passed.
    const double elapsed_s = static_cast<double>(g_get_real_time() - latest_.arrived_us) / 1e6;
    const double since_frames = std::fmax(waiting_frames, is_running() ? elapsed_s * state_.rate_hz : 0);
    constexpr int being_grabbed = 1;
    return latest_.next_id + being_grabbed + static_cast<std::uint64_t>(since_frames) + settings_.pipeline_frames;
  }

 private:
  struct LatestValue {
    std::uint64_t next_id = 0;
    gint64 arrived_us = 0;
  };

  static void on_control_lost(ArvDevice* /*device*/, void* self) { static_cast<GenicamCamera*>(self)->lost_ = true; }

  [[nodiscard]] bool is_running() const { return stream_ != nullptr; }

  template <class Function, class... Args>
  std::invoke_result_t<Function, ArvCamera*, Args..., GError**> call(std::string_view action, Function function,
                                                                     Args... args) const {
    return call_aravis(name_, action, function, camera_.get(), args...);
  }

  [[nodiscard]] double get(const Feature& feature) const {
    return feature.available(camera_.get(), nullptr)
               ? call(fmt::format("read {}", feature.name), feature.get) / feature.camera_units
               : NAN;
  }

  void set(const Feature& feature, std::optional<double> value) {
    if (!value) {
      return;
    }
    const std::string action = fmt::format("set {}", feature.name);
    double low = 0;
    double high = 0;
    call(action, feature.bounds, &low, &high);
    require_range(fmt::format("{}: {}", name_, feature.name), *value, low / feature.camera_units,
                  high / feature.camera_units);
    call(action, feature.set, *value * feature.camera_units);
  }

  [[nodiscard]] CameraState read_state() const {
    CameraState state{.exposure_s = get(exposure), .rate_hz = get(rate), .gain_db = get(gain)};
    state.pixel_format = get_text_of(call("read the pixel format", arv_camera_get_pixel_format_as_string));
    state.format.type = get_pixel_format_named(state.pixel_format).get_type();
    call("read the crop", arv_camera_get_region, &state.left, &state.top, &state.format.width, &state.format.height);
    validate(state.format);
    return state;
  }

  [[nodiscard]] bool holds_our_image(ArvBuffer* buffer) const {
    const ArvBufferPayloadType payload = arv_buffer_get_payload_type(buffer);
    return arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS &&
           (payload == ARV_BUFFER_PAYLOAD_TYPE_IMAGE || payload == ARV_BUFFER_PAYLOAD_TYPE_EXTENDED_CHUNK_DATA ||
            payload == ARV_BUFFER_PAYLOAD_TYPE_MULTIPART) &&
           arv_buffer_get_image_width(buffer) == state_.format.width &&
           arv_buffer_get_image_height(buffer) == state_.format.height;
  }

  GrabbedFrame read_frame(ArvBuffer* buffer, std::byte* pixels) {
    if (!holds_our_image(buffer)) {
      return sequence_.add_incomplete();
    }
    // A buffer can claim success and still be short.
    std::size_t bytes = 0;
    const auto* const sent = static_cast<const std::byte*>(arv_buffer_get_image_data(buffer, &bytes));
    int row_padding_bytes = 0;
    arv_buffer_get_image_padding(buffer, &row_padding_bytes, nullptr);
    if (!unpack_frame(format_, state_.format.width, state_.format.height, row_padding_bytes, {sent, bytes}, pixels)) {
      return sequence_.add_incomplete();
    }
    const std::uint64_t id = settings_.counter.bytes > 0 ? settings_.counter.take(sent, format_.get_bits_per_pixel(),
                                                                                  format_.get_type(), pixels)
                                                         : arv_buffer_get_frame_id(buffer);
    const std::uint64_t time_ns = arv_buffer_get_timestamp(buffer);
    return sequence_.add(id, time_ns != 0 ? time_ns : arv_buffer_get_system_timestamp(buffer));
  }

  GenicamSettings settings_;
  std::atomic<bool> lost_ = false;
  Referenced<ArvCamera> camera_;
  std::string name_;

  // From `start` to `stop`.
  Referenced<ArvStream> stream_;
  CameraState state_;
  PixelFormat format_{};
  FrameSequence sequence_{transport_ids};
  mutable std::mutex latest_mutex_;
  LatestValue latest_;
};

}  // namespace

std::shared_ptr<Camera> make_genicam_camera(ArvDevice* device, const GenicamSettings& settings) {
  if (device == nullptr) {
    throw Error("genicam: there is no device");
  }
  return std::make_shared<GenicamCamera>(device, settings);
}

std::shared_ptr<Camera> open_genicam_camera(const std::string& id, const GenicamSettings& settings) {
  const std::string name = "genicam:" + id;
  const Referenced<ArvDevice> device(
      id == "fake" ? call_aravis(name, "open the camera", arv_fake_device_new, "1")
                   : call_aravis(name, "open the camera", arv_open_device, id == "first" ? nullptr : id.c_str()));
  return make_genicam_camera(device.get(), settings);
}

}  // namespace beadtrack
