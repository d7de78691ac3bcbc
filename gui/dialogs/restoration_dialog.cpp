#include <QComboBox>
#include <QDialog>
#include <QDoubleSpinBox>
#include <QGridLayout>
#include <QPushButton>
#include <QSlider>

#include "gui/dialogs/dialogs.h"
#include "gui/model/sweep_stacks.h"
#include "gui/panels/pixel_image.h"
#include "gui/widgets/background.h"
#include "gui/widgets/widgets.h"
#include "io/frame_writer.h"

namespace beadtrack {
namespace {

constexpr std::array<std::string_view, 2> treatment_names{"Restore from odd and even frames",
                                                          "Deconvolve a Gaussian blur"};

std::span<const float> get_frame(const Volume<float>& stack, int frame) {
  const std::size_t count = static_cast<std::size_t>(stack.size.width) * stack.size.height;
  return stack.voxels.empty() ? std::span<const float>() : std::span(stack.voxels).subspan(frame * count, count);
}

/// The middle row of every frame, the last at the top.
std::vector<float> get_section(const Volume<float>& stack) {
  std::vector<float> rows;
  for (int frame = stack.size.depth - 1; frame >= 0 && !stack.voxels.empty(); --frame) {
    const auto row = get_frame(stack, frame).subspan(stack.size.height / 2 * stack.size.width, stack.size.width);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

class RestorationDialog : public QDialog {
 public:
  RestorationDialog(QWidget* parent, std::shared_ptr<const SweepStacks> stacks, std::int32_t bead)
      : QDialog(parent),
        stacks_(std::move(stacks)),
        before_(stacks_->beads.at(bead)),
        range_(get_range_of(before_.voxels)) {
    setObjectName("restoration_dialog");
    setWindowTitle(QString("The focus stack of bead %1").arg(bead));
    setAttribute(Qt::WA_DeleteOnClose);
    warning_->setObjectName("restoration_remark");
    kind_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    show_number(sigma_xy_, StackTreatment{}.sigma_xy_px);
    sigma_xy_->setPrefix("σ xy ");
    sigma_z_->setPrefix("σ z ");
    slider_->setMaximum(before_.size.depth - 1);
    slider_->setValue(before_.size.depth / 2);
    slider_->setToolTip("Which frame to show");
    connect(slider_, &QSlider::valueChanged, this, [this] { show_images(); });
    auto* grid = new QGridLayout(this);
    grid->addLayout(make_row({kind_, sigma_xy_, sigma_z_}), 0, 0, 1, 3);
    for (int i = 0; i < std::ssize(images_); ++i) {
      images_.at(i) = new PixelImage(i % 3 == 2 ? PixelImage::Colours::blue_to_red : PixelImage::Colours::grey);
      grid->addWidget(images_.at(i), 1 + i / 3 * 2, i % 3);
    }
    grid->addWidget(slider_, 2, 0, 1, 3);
    grid->addWidget(warning_, 4, 0, 1, 2);
    grid->addWidget(save_, 4, 2);
    resize(700, 620);
    treat();
  }

 private:
  void treat() {
    const StackTreatment treatment{static_cast<StackTreatment::Kind>(kind_->currentIndex()), sigma_xy_->value(),
                                   sigma_z_->value()};
    for (QDoubleSpinBox* box : {sigma_xy_, sigma_z_}) {
      box->setEnabled(treatment.kind == StackTreatment::Kind::deconvolve);
    }
    const auto result = std::make_shared<TreatedStack>();
    const auto work = [=, this](Task& task) {
      *result = treat_stack(before_, treatment, [&](auto...) { task.end_if_cancelled(); });
    };
    after_ = std::make_shared<TreatedStack>();
    tell("Working…", Tone::muted);
    worker_.start("Restoring", work, [=, this](const std::exception_ptr& failure) {
      after_ = result;
      tell(failure ? ErrorContext{"restore the stack"}.format_failure(get_cause(failure)) : result->warning,
           failure ? Tone::bad : Tone::muted);
    });
  }

  void tell(const std::string& text, Tone tone) {
    warning_->setText(to_qt_text(text));
    warning_->set_tone(tone);
    save_->setEnabled(!after_->frames.voxels.empty());
    show_images();
  }

  void show_images() {
    const int frame = slider_->value();
    show_row(0, get_frame(before_, frame), get_frame(after_->frames, frame),
             QString("at %1 µm").arg(format_number_text(stacks_->z_um[frame], 2)));
    show_row(3, get_section(before_), get_section(after_->frames), "along z");
  }

  void show_row(int first, std::span<const float> before, std::span<const float> after, const QString& position) {
    std::vector<float> change(after.size());
    std::ranges::transform(after, before, change.begin(), std::minus{});
    const ValueRange changes = get_range_of(change);
    const float radius = std::max(-changes.low, changes.high);
    const int width = before_.size.width;
    images_.at(first)->show_values(before, width, range_, "Before, " + position);
    images_.at(first + 1)->show_values(after, width, range_, "After");
    images_.at(first + 2)->show_values(change, width, {-radius, radius},
                                       change.empty() ? "Change" : QString("Change ±%1").arg(radius, 0, 'g', 3));
  }

  void save(const std::filesystem::path& path) {
    const auto work = [path, after = after_](Task&) {
      const Grid size = after->frames.size;
      const ImageFormat format{size.width, size.height, PixelType::f32};
      const auto writer = make_frame_writer(OutputFile(path, IfExists::overwrite), format, size.depth);
      for (int frame = 0; frame < size.depth; ++frame) {
        writer->write({format, get_frame(after->frames, frame).data()});
      }
      writer->close();
    };
    worker_.start("Saving", work, [=, this](const std::exception_ptr& failure) {
      tell(failure ? ErrorContext{"save the stack"}.format_failure(get_cause(failure)) : "Saved " + path.string(),
           failure ? Tone::bad : Tone::good);
    });
  }

  std::shared_ptr<const SweepStacks> stacks_;
  const Volume<float>& before_;
  ValueRange range_;
  std::shared_ptr<const TreatedStack> after_;
  QComboBox* kind_ = make_choice("treatment", treatment_names, "The tables stay as they are", [this](int) { treat(); });
  QDoubleSpinBox* sigma_xy_ =
      make_number("blur_xy", {0, 10, 0.1, 1, "px"}, "The blur to undo, across the image", [this](double) { treat(); });
  QDoubleSpinBox* sigma_z_ = make_number("blur_z", {0, 10, 0.5, 1, "frames"}, "The blur to undo, along the stack",
                                         [this](double) { treat(); });
  std::array<PixelImage*, 6> images_{};
  QSlider* slider_ = new QSlider(Qt::Horizontal);
  TextLabel* warning_ = (new TextLabel)->with_word_wrap();
  QPushButton* save_ = make_button("save_stack", "Save the result…", "As a TIFF stack of floats", [this] {
    ask_for_file(this, FileUse::save, "Save the stack", "TIFF (*.tif)", "restored.tif",
                 [this](const std::filesystem::path& path) { save(path); });
  });
  Background worker_;
};

}  // namespace

void show_restoration_dialog(QWidget* parent, std::shared_ptr<const SweepStacks> stacks, std::int32_t bead) {
  (new RestorationDialog(parent, std::move(stacks), bead))->show();
}

}  // namespace beadtrack
