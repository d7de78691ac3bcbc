#include "gui/ui_context.h"
#include "gui/widgets/chart.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// The current bead's lookup table as an image, beside the precision that it gives along z.
class TablePanel : public Panel {
 public:
  explicit TablePanel(UiContext& ui) : Panel(ui) {
    title_->setObjectName("table_title");
    image_->setGradient(QCPColorGradient::gpGrayscale);
    image_->setTightBoundary(true);
    chart_->plotLayout()->addElement(0, 1, precision_area_);
    chart_->plotLayout()->setColumnStretchFactors({3, 2});
    chart_->plotLayout()->setColumnSpacing(0);
    precision_area_->setMinimumMargins({4, 8, 10, 4});
    QCPAxis* z_axis = precision_area_->axis(QCPAxis::atLeft);
    QCPAxis* sigma_axis = precision_area_->axis(QCPAxis::atBottom);
    z_axis->setTickLabels(false);
    sigma_axis->setLabel("σ z (nm)");
    for (QCPAxis* axis : {z_axis, sigma_axis}) {
      axis->grid()->setLayer("grid");
    }
    precision_ = chart_->add_line(Tone::accent, 1.5, z_axis, sigma_axis);
    for (QCPItemRect* band : unusable_) {
      band->setPen(Qt::NoPen);
      band->setBrush(QColor(230, 60, 60, 80));
      band->setClipToAxisRect(false);
      for (QCPItemPosition* corner : band->positions()) {
        corner->setTypeX(QCPItemPosition::ptAbsolute);
      }
    }
    now_->setPen(QPen(get_colour(Tone::caution, Theme::dark), 1.5, Qt::DashLine));
    now_->setClipToAxisRect(false);
    for (QCPItemPosition* end : now_->positions()) {
      end->setTypeX(QCPItemPosition::ptAbsolute);
    }
    connect(chart_, &QCustomPlot::afterLayout, this, [this] { position_overlays(); });
    chart_->setToolTip(
        format_tip_text("The bead's rings at each z, and the precision to expect of one frame there. Red is "
                        "outside the usable range. The dashed line is where the bead is now."));
    QSizePolicy policy = chart_->sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    chart_->setSizePolicy(policy);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(4, 2, 4, 2);
    column->setSpacing(3);
    column->addWidget(title_);
    column->addWidget(chart_, 1);
  }

  void refresh() override {
    if (!is_refresh_due(200)) {
      return;
    }
    const BeadRow* bead = ui_.get_current_bead();
    const std::shared_ptr<const LookupTables>& tables = ui_.view->tables;
    const BeadTable* table = bead != nullptr ? get_table_for(tables.get(), bead->id) : nullptr;
    chart_->setVisible(table != nullptr);
    title_->set_tone(table == nullptr ? std::optional(Tone::muted) : std::nullopt);
    if (table == nullptr) {
      title_->setText(bead == nullptr || !tables ? "Calibrate, then select a bead to see its lookup table."
                                                 : describe_absence(*tables, bead->id));
      return;
    }
    if (table != shown_.get()) {
      shown_ = {tables, table};
      show_table(*table, tables->roi_px);
    }
    usable_um_ = table->get_usable_range_um();
    title_->setText(QString("Bead %1%2: usable from %3 to %4 µm, σ z %5 nm")
                        .arg(bead->id)
                        .arg(table->bead.id != bead->id ? " (borrowed table)" : "",
                             format_number_text(usable_um_[0], 2), format_number_text(usable_um_[1], 2),
                             format_number_text(1000 * table->compute_rms_check(&IntervalCheck::sigma_z_um), 1)));
    now_um_ = bead->table_z_um;
    now_->setVisible(std::isfinite(now_um_));
    chart_->redraw();
  }

 private:
  static QString describe_absence(const LookupTables& tables, std::int32_t bead) {
    const auto found = std::ranges::find(tables.beads, bead, [](const BeadTable& table) { return table.bead.id; });
    return QString("Bead %1 has no table: %2.")
        .arg(bead)
        .arg(found != tables.beads.end() ? to_qt_text(found->failure) : "it was not in the sweep");
  }

  void show_table(const BeadTable& table, int roi_px) {
    const TableImage image = get_image_of(table, roi_px);
    const QCPRange z_um(table.z_first_um, table.z_first_um + table.z_step_um * table.get_z_intervals());
    image_->data()->setSize(image.radii, image.planes);
    image_->data()->setRange({0, roi_px / 2.0}, z_um);
    for (int i = 0; i < std::ssize(image.values); ++i) {
      image_->data()->setCell(i % image.radii, i / image.radii, std::isnan(image.values[i]) ? 0 : image.values[i]);
    }
    image_->rescaleDataRange(true);
    precision_->data()->clear();
    double worst_nm = 0;
    for (int i = 0; i < table.get_z_intervals(); ++i) {
      const double sigma_nm = 1000 * table.checks[i].sigma_z_um;
      precision_->addData(table.z_first_um + (i + 0.5) * table.z_step_um, sigma_nm);
      worst_nm = table.checks[i].usable ? std::fmax(worst_nm, sigma_nm) : worst_nm;
    }
    chart_->xAxis->setRange(0, roi_px / 2.0);
    chart_->yAxis->setRange(z_um);
    precision_->keyAxis()->setRange(z_um);
    precision_->valueAxis()->setRange(0, 1.25 * worst_nm);
    precision_->valueAxis()->ticker()->setTickCount(3);
  }

  /// They span both plots.
  void position_overlays() {
    const double left = chart_->axisRect(0)->left();
    const double right = precision_area_->right();
    const QCPRange z_um = chart_->yAxis->range();
    unusable_[0]->topLeft->setCoords(left, usable_um_[0]);
    unusable_[0]->bottomRight->setCoords(right, z_um.lower);
    unusable_[1]->topLeft->setCoords(left, z_um.upper);
    unusable_[1]->bottomRight->setCoords(right, usable_um_[1]);
    if (std::isfinite(now_um_)) {
      now_->start->setCoords(left, now_um_);
      now_->end->setCoords(right, now_um_);
    }
  }

  TextLabel* title_ = (new TextLabel)->with_word_wrap();
  Chart* chart_ = new Chart("radius (px)", "z (µm)");
  QCPColorMap* image_ = new QCPColorMap(chart_->xAxis, chart_->yAxis);
  QCPAxisRect* precision_area_ = new QCPAxisRect(chart_);
  QCPGraph* precision_ = nullptr;
  std::array<QCPItemRect*, 2> unusable_{new QCPItemRect(chart_), new QCPItemRect(chart_)};
  QCPItemLine* now_ = new QCPItemLine(chart_);
  std::shared_ptr<const BeadTable> shown_;
  std::array<double, 2> usable_um_{};
  double now_um_ = not_measured;
};

}  // namespace

Panel* make_table_panel(UiContext& ui) { return new TablePanel(ui); }

}  // namespace beadtrack
