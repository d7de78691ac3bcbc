#include <fmt/ranges.h>

#include <QCheckBox>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpressionValidator>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// Cameras take crops in steps; most take these.
constexpr int crop_step_px = 16;

QComboBox* make_device_box(const char* name, std::initializer_list<std::string_view> examples, const QString& tip) {
  QComboBox* box = make_choice(name, {examples.begin(), examples.size()}, tip);
  box->setEditable(true);
  box->setInsertPolicy(QComboBox::NoInsert);
  box->setCompleter(nullptr);
  return box;
}

void show_device(QComboBox* box, const std::string& text) {
  box->setEditText(to_qt_text(text));
  box->lineEdit()->setCursorPosition(0);
}

bool is_stage_setting(std::string_view name) {
  const FrameStageSettings stages;
  bool found = false;
  for_each_stage_setting(stages, [&](const Setting& setting, bool) { found = found || setting.name == name; });
  return found;
}

/// The camera's settings, the tracker's, and which devices to use.
class SetupPanel : public Panel {
 public:
  explicit SetupPanel(UiContext& ui) : Panel(ui) {
    QFormLayout* form = make_form(this);
    add_camera(form);
    add_tracking(form);
    add_devices(form);
  }

  void refresh() override {
    const ControllerState& state = ui_.state;
    const bool free = state.can_reopen();
    for (const auto& [name, editor] : editors_) {
      editor->setEnabled(free || is_stage_setting(name));
    }
    connect_->setEnabled(free);
    const bool live = free && state.open && !state.player;
    for (QWidget* control : std::initializer_list<QWidget*>{crop_, crop_to_view_, crop_whole_}) {
      control->setEnabled(live);
    }
    rate_->setEnabled(live || (free && state.player && !state.player->has_times()));
    pixel_format_->setEnabled(live && std::isfinite(state.camera.exposure_s));
    exposure_->setEnabled(pixel_format_->isEnabled() || (free && state.player));
    gain_->setEnabled(live && std::isfinite(state.camera.gain_db));
    if (have_settings_changed()) {
      show_settings();
    }
  }

 private:
  template <class Change>
  void change(const Change& apply) {
    ui_.controller.reconfigure([apply](RigConfig config) {
      apply(config);
      return config;
    });
  }

  void add_camera(QFormLayout* form) {
    add_heading(form, "Camera");
    exposure_ = make_number("exposure", {0, 60'000, 0.5, 3, "ms"},
                            "Keep it below a quarter of the tether's relaxation time, or blur inflates the force.",
                            [this](double ms) { set_timing(&CameraSettings::exposure_s, ms / 1000); });
    rate_ = make_number("rate", {0, 1e6, 10, 1, "Hz"}, "Frames a second",
                        [this](double hz) { set_timing(&CameraSettings::rate_hz, hz); });
    gain_ = make_number("gain", {-100, 100, 1, 1, "dB"}, "In the camera's own unit, which is usually dB",
                        [this](double db) { change([=](RigConfig& c) { c.devices.camera_settings.gain_db = db; }); });
    for (QDoubleSpinBox* box : {exposure_, rate_, gain_}) {
      box->setSpecialValueText("–");
    }
    static constexpr std::array<std::string_view, 8> formats{"Mono8",   "Mono10",       "Mono10p", "Mono12",
                                                             "Mono12p", "Mono12Packed", "Mono14",  "Mono16"};
    pixel_format_ = make_choice("pixel_format", formats, "How the camera sends its pixels", [this](int index) {
      change([=](RigConfig& c) { c.devices.camera_settings.pixel_format = formats.at(index); });
    });
    crop_->setObjectName("crop");
    crop_->setToolTip(format_tip_text("The part of the sensor to read: left, top, width and height, in pixels"));
    crop_->setValidator(new QRegularExpressionValidator(QRegularExpression(R"((\d{1,5}, ?){3}\d{1,5})"), crop_));
    connect(crop_, &QLineEdit::editingFinished, this, [this] {
      const QStringList parts = crop_->text().split(',');
      if (crop_->isModified()) {
        crop_->setModified(false);
        set_crop({parts[0].toInt(), parts[1].toInt(), parts[2].toInt(), parts[3].toInt()});
      }
    });
    crop_to_view_ = make_button("crop_to_view", "To view", "Read only the part that is on the screen", [this] {
      const auto stepped = [](int px) { return px / crop_step_px * crop_step_px; };
      const Crop detected = ui_.visible_crop;
      set_crop({stepped(ui_.state.camera.left + detected.left), stepped(ui_.state.camera.top + detected.top),
                stepped(detected.width), stepped(detected.height)});
    });
    crop_whole_ = make_button("crop_whole", "Whole", "Read all that the camera gave when it was connected",
                              [this] { set_crop(ui_.state.widest_crop); });
    form->addRow("Exposure", exposure_);
    form->addRow("Rate", rate_);
    form->addRow("Gain", gain_);
    form->addRow("Pixels", pixel_format_);
    form->addRow("Crop", crop_);
    form->addRow("", make_row({crop_to_view_, crop_whole_}));
  }

  /// A recording's rate and exposure are its own, and no part of the rig.
  void set_timing(std::optional<double> CameraSettings::* field, double value) {
    change([field, value, player = ui_.state.player](RigConfig& c) {
      CameraSettings recording;
      (player ? recording : c.devices.camera_settings).*field = value;
      if (player) {
        player->configure(recording);
      }
    });
  }

  void set_crop(Crop crop) {
    change([crop](RigConfig& c) { c.devices.camera_settings.crop = crop; });
  }

  void add_tracking(QFormLayout* form) {
    add_heading(form, "Tracking");
    for_each_setting(ui_.state.config.tracker, [&]<class Value>(const Setting& setting, const Value&) {
      QWidget* editor = editors_[setting.name] = make_editor<Value>(setting);
      if (std::is_same_v<Value, bool>) {
        form->addRow(editor);
      } else {
        form->addRow(setting.label, editor);
      }
    });
    pixel_size_ = make_number(
        "pixel_size", {0, 100'000, 1, 2, "nm"}, "In the sample. Without it, x and y are in pixels.", [this](double nm) {
          ui_.controller.update(
              [=](ControllerState& state) { state.config.nm_per_px = nm > 0 ? std::optional(nm) : std::nullopt; });
        });
    pixel_size_->setSpecialValueText("not known");
    form->addRow("Pixel size", pixel_size_);
  }

  template <class Value>
  QWidget* make_editor(const Setting& setting) {
    const auto set = [this, name = setting.name](const Value& value) { set_setting(name, value); };
    QString tip = setting.help;
    tip[0] = tip.contains(':') ? tip[0] : tip[0].toUpper();
    if constexpr (std::is_same_v<Value, bool>) {
      return make_check(setting.name, setting.label, tip, set);
    } else if constexpr (std::is_enum_v<Value>) {
      return make_choice(setting.name, get_choices(Value{}), tip, [set](int index) { set(static_cast<Value>(index)); });
    } else if constexpr (std::is_arithmetic_v<Value>) {
      // A spin box is as wide as its maximum.
      const NumberRange range{setting.zero_is_automatic ? 0 : setting.min, std::min(setting.max, 1e6), 1,
                              std::is_integral_v<Value> ? 0 : 2};
      return make_number(setting.name, range, tip, [set](double value) { set(static_cast<Value>(value)); });
    } else {
      auto* list = new QLineEdit;
      list->setObjectName(setting.name);
      list->setToolTip(format_tip_text(tip));
      list->setPlaceholderText("all");
      list->setValidator(new QRegularExpressionValidator(QRegularExpression(R"((\d{1,3}(, ?\d{1,3})*)?)"), list));
      connect(list, &QLineEdit::editingFinished, this, [list, set] {
        if (list->isModified()) {
          list->setModified(false);
          Value numbers;
          for (const QString& part : list->text().split(',', Qt::SkipEmptyParts)) {
            numbers.push_back(part.toInt());
          }
          set(numbers);
        }
      });
      return list;
    }
  }

  template <class Value>
  static void show_value(QWidget* editor, const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      static_cast<QCheckBox*>(editor)->setChecked(value);
    } else if constexpr (std::is_enum_v<Value>) {
      static_cast<QComboBox*>(editor)->setCurrentIndex(static_cast<int>(value));
    } else if constexpr (std::is_arithmetic_v<Value>) {
      show_number(static_cast<QDoubleSpinBox*>(editor), value);
    } else {
      static_cast<QLineEdit*>(editor)->setText(to_qt_text(fmt::format("{}", fmt::join(value, ", "))));
    }
  }

  /// The stages can be switched during a recording; the other settings restart the tracker.
  template <class Value>
  void set_setting(std::string_view name, const Value& value) {
    const auto assign = [name, value](TrackingSettings& settings) {
      for_each_setting(settings, [&]<class Field>(const Setting& setting, Field& field) {
        if constexpr (std::is_same_v<Field, Value>) {
          field = setting.name == name ? value : field;
        }
      });
    };
    if (is_stage_setting(name)) {
      FrameStageSettings stages;
      for_each_stage_setting(stages, [&](const Setting& setting, bool& enabled) {
        enabled = static_cast<QCheckBox*>(editors_.at(setting.name))->isChecked();
      });
      set_frame_stages(ui_.controller, stages);
    } else {
      change([assign](RigConfig& config) { assign(config.tracker); });
    }
  }

  void add_devices(QFormLayout* form) {
    add_heading(form, "Devices");
    camera_ = make_device_box("camera", {"genicam:first", "sim", RigConfig{}.devices.camera},
                              "genicam:ID for a GigE Vision or USB3 Vision camera, where ID is its name, its address "
                              "or first; sim for the simulated rig");
    form->addRow("Camera", camera_);
    for (const auto& [name, label] :
         {std::pair("focus_device", "Focus"), {"magnet_device", "Magnet"}, {"rotation_device", "Rotation"}}) {
      QComboBox* box = make_device_box(name, {"", "gcs:/dev/ttyUSB0", "sim", "none"},
                                       "gcs:PORT[,axis=A][,min=X] for a PI controller, sim or none. Give the magnet a "
                                       "min that keeps it off the coverslip.");
      box->lineEdit()->setPlaceholderText("the simulator's, or none");
      form->addRow(label, stages_.emplace_back(box));
    }
    connect_ = make_button("connect", "Connect", "Open these devices. Nothing moves.", [this] { connect_devices(); });
    form->addRow("", connect_);
  }

  void connect_devices() {
    const auto text = [](const QComboBox* box) { return box->currentText().trimmed().toStdString(); };
    DeviceSpecs specs{.camera = text(camera_),
                      .focus = text(stages_[0]),
                      .magnet_height = text(stages_[1]),
                      .magnet_rotation = text(stages_[2])};
    ui_.controller.connect_devices_and_start([specs](RigConfig config) mutable {
      if (specs.camera == config.devices.camera) {
        specs.camera_settings = config.devices.camera_settings;
        specs.raw_layout = config.devices.raw_layout;
      } else {
        config.calibration = {};
      }
      config.devices = specs;
      return config;
    });
  }

  void show_settings() {
    const RigConfig& config = ui_.state.config;
    const CameraState& camera = ui_.state.camera;
    show_number(exposure_, camera.exposure_s * 1000);
    show_number(rate_, camera.rate_hz);
    show_number(gain_, camera.gain_db);
    pixel_format_->setCurrentIndex(pixel_format_->findText(to_qt_text(camera.pixel_format)));
    crop_->setText(
        QString::asprintf("%d, %d, %d, %d", camera.left, camera.top, camera.format.width, camera.format.height));
    for_each_setting(config.tracker,
                     [&](const Setting& setting, const auto& value) { show_value(editors_.at(setting.name), value); });
    show_number(pixel_size_, ui_.state.get_nm_per_px().value_or(0));
    pixel_size_->setEnabled(!ui_.state.known_nm_per_px);

    // After a failed attempt the user's words stay, to be corrected.
    const std::array names{config.devices.camera, config.devices.focus, config.devices.magnet_height,
                           config.devices.magnet_rotation};
    if (std::exchange(shown_devices_, names) != names) {
      show_device(camera_, names[0]);
      for (std::size_t i = 0; i < stages_.size(); ++i) {
        show_device(stages_[i], names.at(i + 1));
      }
    }
  }

  QDoubleSpinBox* exposure_ = nullptr;
  QDoubleSpinBox* rate_ = nullptr;
  QDoubleSpinBox* gain_ = nullptr;
  QComboBox* pixel_format_ = nullptr;
  QLineEdit* crop_ = new QLineEdit;
  QPushButton* crop_to_view_ = nullptr;
  QPushButton* crop_whole_ = nullptr;
  std::map<std::string_view, QWidget*> editors_;  ///< by the name of their setting
  QDoubleSpinBox* pixel_size_ = nullptr;

  QComboBox* camera_ = nullptr;
  std::vector<QComboBox*> stages_;
  QPushButton* connect_ = nullptr;
  std::array<std::string, 4> shown_devices_;
};

}  // namespace

Panel* make_setup_panel(UiContext& ui) { return new SetupPanel(ui); }

}  // namespace beadtrack
