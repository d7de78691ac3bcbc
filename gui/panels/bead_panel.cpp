#include "gui/panels/pixel_image.h"
#include "gui/ui_context.h"
#include "gui/widgets/chart.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// The residual's colours reach this many times its RMS.
constexpr double residual_radius = 3;

QString get_advice(Status status) {
  switch (status) {
    case Status::lost:
      return "drag its region onto it, or delete it";
    case Status::ambiguous_z:
      return "sweep a shorter range, or use more light";
    case Status::out_of_range:
      return "refocus, or sweep a wider range";
    case Status::edge:
      return "move the sample or widen the crop";
    case Status::saturated:
      return "lower the exposure or the gain";
    case Status::poor_fit:
      return "look for debris or a neighbour";
    case Status::no_table:
      return "calibrate it to get z";
    default:
      return {};
  }
}

/// The current bead beside the model that is fitted to it.
class BeadPanel : public Panel {
 public:
  explicit BeadPanel(UiContext& ui) : Panel(ui) {
    title_->setObjectName("bead_title");
    profile_->setObjectName("radial_profile");
    measured_->setName("image");
    measured_->setLineStyle(QCPGraph::lsNone);
    measured_->setScatterStyle({QCPScatterStyle::ssDisc, 4});
    modelled_->setName("table");
    profile_->legend->setVisible(true);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(4, 2, 4, 2);
    column->setSpacing(3);
    column->addWidget(title_);
    column->addLayout(make_row({image_, model_, residual_}), 3);
    column->addWidget(profile_, 4);
  }

  void refresh() override {
    if (!is_refresh_due(120)) {
      return;
    }
    const View& view = *ui_.view;
    static const BeadInspection none;
    const BeadInspection& bead = view.inspection ? *view.inspection : none;
    const BeadRow* row = view.inspection ? view.get_bead(bead.bead) : nullptr;
    const QString advice = row != nullptr ? get_advice(row->status) : QString();
    title_->setText(row == nullptr ? "Select a bead to see how well it fits."
                    : !advice.isEmpty()
                        ? QString("Bead %1, %2: %3").arg(row->id).arg(format_status_text(row->status), advice)
                        : QString("Bead %1 at x %2, y %3 px")
                              .arg(row->id)
                              .arg(format_number_text(row->x_px, 2), format_number_text(row->y_px, 2)));
    title_->setToolTip(format_tip_text(title_->text()));
    title_->set_tone(row == nullptr ? Tone::muted : advice.isEmpty() ? std::nullopt : std::optional(Tone::caution));

    const ValueRange range = get_range_of(bead.pixels);
    std::vector<float> residuals(bead.model.size());
    std::ranges::transform(bead.pixels, bead.model, residuals.begin(), std::minus{});
    const auto radius = static_cast<float>(residual_radius * bead.residual_rms);
    image_->show_values(bead.pixels, bead.roi_px, range, "Image");
    model_->show_values(bead.model, bead.roi_px, range, row != nullptr && !row->has_table ? "No table yet" : "Model");
    residual_->show_values(residuals, bead.roi_px, {-radius, radius},
                           residuals.empty() ? "Residual" : QString("Residual ±%1").arg(radius, 0, 'g', 3));
    show_profiles(bead);
  }

 private:
  void show_profiles(const BeadInspection& bead) {
    const auto list = [](const std::vector<double>& values) { return QVector<double>(values.begin(), values.end()); };
    measured_->setData(list(bead.radius_px), list(bead.measured_profile), true);
    modelled_->setData(bead.model_profile.empty() ? QVector<double>() : list(bead.radius_px), list(bead.model_profile),
                       true);
    profile_->xAxis->setRange(0, std::max(ui_.view->roi_px, min_roi_px) / 2.0);
    // The axis holds still while the profile stays within it.
    bool found = false;
    const QCPRange values = measured_->getValueRange(found);
    const QCPRange shown = profile_->yAxis->range();
    if (found && (values.lower < shown.lower || values.upper > shown.upper || values.size() < shown.size() / 2)) {
      profile_->yAxis->setRange(values.lower - 0.1 * values.size(), values.upper + 0.3 * values.size());
    }
    profile_->redraw();
  }

  TextLabel* title_ = (new TextLabel)->with_elision();
  PixelImage* image_ = new PixelImage;
  PixelImage* model_ = new PixelImage;
  PixelImage* residual_ = new PixelImage(PixelImage::Colours::blue_to_red);
  Chart* profile_ = new Chart("radius (px)", "counts");
  QCPGraph* measured_ = profile_->add_line(Tone::muted, 1);
  QCPGraph* modelled_ = profile_->add_line(Tone::accent, 1.5);
};

}  // namespace

Panel* make_bead_panel(UiContext& ui) { return new BeadPanel(ui); }

}  // namespace beadtrack
