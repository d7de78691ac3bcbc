#include "gui/ui_context.h"
#include "gui/widgets/chart.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

constexpr std::size_t drawn_weights = 33;

/// The radial weights, drawn with the mouse over the current bead's profile.
class WeightsPanel : public Panel {
 public:
  explicit WeightsPanel(UiContext& ui) : Panel(ui) {
    chart_->setObjectName("weights_chart");
    chart_->setCursor(Qt::CrossCursor);
    chart_->yAxis->setRange(-0.05, 1.1);
    curve_->setScatterStyle({QCPScatterStyle::ssDisc, 5});
    connect(chart_, &QCustomPlot::mousePress, this, [this](QMouseEvent* event) { draw_to(*event); });
    connect(chart_, &QCustomPlot::mouseMove, this, [this](QMouseEvent* event) { draw_to(*event); });
    connect(chart_, &QCustomPlot::mouseRelease, this, [this] {
      if (std::exchange(pen_, std::nullopt)) {
        set_radial_weights(ui_.controller, weights_);
      }
    });
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(4, 2, 4, 2);
    column->setSpacing(3);
    column->addWidget(
        (new TextLabel("Draw how much each radius counts, for all beads.", Tone::muted))->with_word_wrap());
    column->addWidget(chart_, 1);
    column->addLayout(make_row(
        {make_button("even_weights", "Even",
                     "Let every radius count by its noise alone, which is the most precise for clean beads",
                     [this] { set_radial_weights(ui_.controller, {}); }),
         make_button("load_weights", "Load…", "Read weights, evenly spaced from the centre to half the region", [this] {
           ask_for_file(this, FileUse::open, "Load radial weights", {}, {},
                        [this](const std::filesystem::path& path) { load_radial_weights(ui_.controller, path); });
         })}));
  }

  void refresh() override {
    if (pen_ || ui_.state.commands_waiting || !is_refresh_due(200)) {
      return;
    }
    weights_ = ui_.state.config.radial_weights;
    if (weights_.size() < 2) {
      weights_.assign(drawn_weights, 1);
    }
    const float largest = std::max(std::ranges::max(weights_), 1.0F);
    std::ranges::for_each(weights_, [&](float& weight) { weight /= largest; });
    backdrop_->data()->clear();
    if (const auto& bead = ui_.view->inspection; bead && !bead->radius_px.empty()) {
      const auto [low, high] = std::ranges::minmax(bead->measured_profile);
      for (std::size_t i = 0; i < bead->radius_px.size(); ++i) {
        backdrop_->addData(bead->radius_px[i], 0.9 * (bead->measured_profile[i] - low) / (high - low));
      }
    }
    show_weights();
  }

 private:
  [[nodiscard]] double get_step_px() const { return ui_.state.config.tracker.roi_px / 2.0 / (weights_.size() - 1.0); }

  /// A fast stroke skips points, so all since the last are set.
  void draw_to(const QMouseEvent& event) {
    if (!event.buttons().testFlag(Qt::LeftButton) || weights_.empty()) {
      return;
    }
    const int last = static_cast<int>(weights_.size()) - 1;
    const int index = std::clamp(qRound(chart_->xAxis->pixelToCoord(event.position().x()) / get_step_px()), 0, last);
    const auto weight = static_cast<float>(std::clamp(chart_->yAxis->pixelToCoord(event.position().y()), 0.0, 1.0));
    const int from = std::exchange(pen_, index).value_or(index);
    const float before = weights_[from];
    for (int i = std::min(from, index); i <= std::max(from, index); ++i) {
      weights_[i] = from == index
                        ? weight
                        : std::lerp(before, weight, static_cast<float>(i - from) / static_cast<float>(index - from));
    }
    show_weights();
  }

  void show_weights() {
    curve_->data()->clear();
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      curve_->addData(static_cast<double>(i) * get_step_px(), weights_[i]);
    }
    chart_->xAxis->setRange(-0.5, ui_.state.config.tracker.roi_px / 2.0 + 0.5);
    chart_->redraw();
  }

  Chart* chart_ = new Chart("radius (px)", "weight");
  QCPGraph* backdrop_ = chart_->add_line(Tone::muted, 1);
  QCPGraph* curve_ = chart_->add_line(Tone::accent, 1.5);
  std::vector<float> weights_;
  std::optional<int> pen_;  ///< the last point of the stroke that is being drawn
};

}  // namespace

Panel* make_weights_panel(UiContext& ui) { return new WeightsPanel(ui); }

}  // namespace beadtrack
