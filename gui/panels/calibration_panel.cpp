#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QPushButton>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// The focus sweep, and the dark and flat frames.
class CalibrationPanel : public Panel {
 public:
  explicit CalibrationPanel(UiContext& ui) : Panel(ui) {
    QFormLayout* form = make_form(this);
    add_heading(form, "Focus sweep");
    form->addRow("Range", range_);
    form->addRow("Step", step_);
    form->addRow("Per plane", frames_per_plane_);
    form->addRow("z scale", z_scale_);
    form->addRow(plan_);
    form->addRow(make_row({sweep_all_, make_button(ui.commands.calibrate_selected, "Only selected")}));
    form->addRow(make_row(
        {make_button(ui.commands.load_tables, "Load tables…"), make_button(ui.commands.save_tables, "Save tables…")}));
    form->addRow(make_button(ui.commands.restore_stack, "Restore the stack…"));

    add_heading(form, "Dark and flat frames");
    show_number(averaged_, 100);
    form->addRow("Average", averaged_);
    add_field(form, Field::dark, "Dark", "Block the light, so that the camera sees nothing.");
    add_field(form, Field::flat, "Flat",
              "Show the camera an evenly lit field without beads: defocus far, or keep the sample moving.");
    form->addRow(clear_);
  }

  void refresh() override {
    const ControllerState& state = ui_.state;
    const SweepSettings& sweep = state.config.sweep;
    if (have_settings_changed()) {
      show_number(range_, sweep.range_um);
      show_number(step_, sweep.step_um);
      show_number(frames_per_plane_, sweep.frames_per_plane);
      show_number(z_scale_, sweep.z_scale);
    }
    const bool free = state.open && !state.is_running(Activity::job);
    range_->setEnabled(!state.player);
    sweep_all_->setText(state.player ? "Build tables" : "Sweep");
    sweep_all_->setEnabled(free && !ui_.view->beads.empty() && (state.player || state.has(Axis::focus)) &&
                           !state.is_running(Activity::protocol));
    plan_->setText(state.player
                       ? "Takes this recording as a focus stack, with its own z if it has any."
                       : QString("%1 planes around the present focus").arg(qRound(sweep.range_um / sweep.step_um) + 1));
    const CalibrationFiles& files = state.config.calibration;
    for (const FieldRow& row : fields_) {
      const std::filesystem::path& path = row.field == Field::dark ? (files.dark.empty() ? files.offset : files.dark)
                                                                   : (files.flat.empty() ? files.gain : files.flat);
      row.name->setText(path.empty() ? "none" : to_qt_path(path.filename()));
      row.capture->setEnabled(free && !state.player && !state.is_running(Activity::recording));
      row.load->setEnabled(free);
    }
    clear_->setEnabled(free && !describe(files).empty());
  }

 private:
  struct FieldRow {
    Field field;
    TextLabel* name;
    QPushButton* capture;
    QPushButton* load;
  };

  template <class Value>
  std::function<void(double)> make_setter(Value SweepSettings::* field) {
    return [this, field](double value) {
      ui_.controller.update([&](ControllerState& state) { state.config.sweep.*field = static_cast<Value>(value); });
    };
  }

  void add_field(QFormLayout* form, Field field, const QString& label, const QString& preparation) {
    const auto capture = [this, field] { capture_field(ui_.controller, field, static_cast<int>(averaged_->value())); };
    const auto prepare = [=, this] {
      if (ui_.state.simulated) {
        capture();
      } else {
        ask_to_confirm(this, preparation, "The mean of the next frames is saved beside the recordings.", "Capture",
                       capture);
      }
    };
    const auto load = [this, field](const std::filesystem::path& path) {
      set_calibration_files(ui_.controller, with_field(ui_.state.config.calibration, field, path));
    };
    const FieldRow row{
        field, (new TextLabel({}, Tone::muted))->with_elision(),
        make_button(field == Field::dark ? "capture_dark" : "capture_flat", "Capture", preparation, prepare),
        make_button("load_field", "Load…", "Use the mean of a file's frames", [=, this] {
          ask_for_file(this, FileUse::open, "Load " + label.toLower() + " frames", {},
                       ui_.state.recording_options.directory, load);
        })};
    form->addRow(label, make_row({row.capture, row.load}));
    form->addRow("", row.name);
    fields_.push_back(row);
  }

  QDoubleSpinBox* range_ = make_number("sweep_range", {0.1, 500, 0.5, 2, "µm"},
                                       "Centred on the present focus. It must cover every z that the beads will reach.",
                                       make_setter(&SweepSettings::range_um));
  QDoubleSpinBox* step_ = make_number("sweep_step", {0.001, 10, 0.025, 3, "µm"}, "From one plane to the next",
                                      make_setter(&SweepSettings::step_um));
  QDoubleSpinBox* frames_per_plane_ = make_number("frames_per_plane", {1, 1000, 1, 0, "frames"},
                                                  "More frames average out more of the beads' own movement",
                                                  make_setter(&SweepSettings::frames_per_plane));
  QDoubleSpinBox* z_scale_ =
      make_number("z_scale", {-10, 10, 0.01, 3}, "Multiplies the stage's z, once: about 0.88 for an oil objective",
                  make_setter(&SweepSettings::z_scale));
  TextLabel* plan_ = (new TextLabel({}, Tone::muted))->with_word_wrap();
  QPushButton* sweep_all_ = make_button("sweep", "Sweep", "Build every bead's table. High force keeps tethers still.",
                                        [this] { calibrate(ui_.controller); });
  QDoubleSpinBox* averaged_ = make_number("field_frames", {1, 10'000, 10, 0, "frames"}, "How many frames to average");
  std::vector<FieldRow> fields_;
  QPushButton* clear_ = make_button("clear_fields", "Use neither", "Track the raw pixels. The files stay.",
                                    [this] { set_calibration_files(ui_.controller, {}); });
};

}  // namespace

Panel* make_calibration_panel(UiContext& ui) { return new CalibrationPanel(ui); }

}  // namespace beadtrack
