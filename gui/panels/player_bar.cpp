#include <QHBoxLayout>
#include <QPushButton>
#include <QSlider>
#include <climits>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// Plays and scrubs the recording that is on show.
class PlayerBar : public Panel {
 public:
  explicit PlayerBar(UiContext& ui) : Panel(ui) {
    slider_->setObjectName("scrub");
    slider_->setToolTip(format_tip_text("Drag to scrub. The arrow keys step by one frame."));
    connect(slider_, &QSlider::valueChanged, this, [this](int index) {
      if (ui_.state.player) {
        ui_.state.player->seek(index);
      }
    });
    play_->setMinimumWidth(fontMetrics().horizontalAdvance("Pause") + 24);
    QHBoxLayout* row = make_row({play_, slider_, position_, make_button(ui.commands.go_live, "Back to live")});
    row->setContentsMargins(2, 4, 2, 2);
    row->setSpacing(8);
    setLayout(row);
  }

  void refresh() override {
    if (!ui_.state.player) {
      return;
    }
    const PlayerPosition position = ui_.state.player->get_position();
    const QSignalBlocker quiet(slider_);
    slider_->setMaximum(static_cast<int>(std::min<std::uint64_t>(position.frames - 1, INT_MAX)));
    slider_->setPageStep(std::max(slider_->maximum() / 20, 1));
    if (!slider_->isSliderDown()) {
      slider_->setValue(static_cast<int>(position.index));
    }
    play_->setText(position.playing ? "Pause" : "Play");
    const QString frames = QString("frame %1 of %2").arg(position.index).arg(position.frames);
    position_->setText(ui_.state.player->has_times() ? frames + ", " + format_number_text(position.time_s, 2) + " s"
                                                     : frames);
    position_->setMinimumWidth(std::max(position_->minimumWidth(), position_->sizeHint().width()));
  }

 private:
  QPushButton* play_ = make_button("play", "Play", "Play or pause. The frames are tracked as they are shown.", [this] {
    if (ui_.state.player) {
      ui_.state.player->play(!ui_.state.player->get_position().playing);
    }
  });
  QSlider* slider_ = new QSlider(Qt::Horizontal);
  TextLabel* position_ = new TextLabel;
};

}  // namespace

Panel* make_player_bar(UiContext& ui) { return new PlayerBar(ui); }

}  // namespace beadtrack
