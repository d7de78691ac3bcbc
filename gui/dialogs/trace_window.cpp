#include <QDialog>
#include <QListWidget>
#include <QPushButton>
#include <QSplitter>
#include <QTabWidget>
#include <QVBoxLayout>

#include "gui/dialogs/dialogs.h"
#include "gui/plots/force_panel.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

/// Saved traces have a window of their own, so that the camera and a recording go on behind it.
class TraceWindow : public QDialog {
 public:
  TraceWindow(QWidget* parent, SavedTraces traces) : QDialog(parent, Qt::Window), traces_(std::move(traces)) {
    setObjectName("trace_window");
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(to_qt_path(traces_.path.filename()));
    if (traces_.contents.description.pixel) {
      traces_.nm_per_px = traces_.contents.description.pixel->x_nm;
    }
    fill_list();
    lay_out();
    resize(parent->size() * 0.88);

    const TraceOpener open = [path = traces_.path, import = traces_.import] { return open_any_traces(path, import); };
    plots_->set_nm_per_px(traces_.nm_per_px);
    force_->set_nm_per_px(traces_.nm_per_px);
    plots_->show_traces(open);
    force_->set_traces(traces_.path, open);
    force_->set_references(traces_.references);
    // A live recording's own drift has left out any reference that came loose.
    if (!traces_.contents.live) {
      plots_->set_references(traces_.references);
    }
    const std::vector<Bead>& beads = traces_.contents.description.beads;
    const auto tethered = std::ranges::find_if(
        beads, [&](const Bead& bead) { return std::ranges::count(traces_.references, bead.id) == 0; });
    list_->setCurrentRow(static_cast<int>(tethered - beads.begin()));
  }

 private:
  [[nodiscard]] std::int32_t get_bead_of(const QListWidgetItem* item) const {
    return traces_.contents.description.beads[list_->row(item)].id;
  }

  [[nodiscard]] BeadIds get_selection() const {
    BeadIds beads;
    for (const QModelIndex& index : list_->selectionModel()->selectedIndexes()) {
      beads.push_back(traces_.contents.description.beads[index.row()].id);
    }
    std::ranges::sort(beads);
    return beads;
  }

  void fill_list() {
    list_->setObjectName("trace_beads");
    list_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    list_->setUniformItemSizes(true);
    for (const Bead& bead : traces_.contents.description.beads) {
      auto* item = new QListWidgetItem(QString("Bead %1").arg(bead.id), list_);
      item->setCheckState(std::ranges::count(traces_.references, bead.id) > 0 ? Qt::Checked : Qt::Unchecked);
    }
    connect(list_, &QListWidget::itemSelectionChanged, this, [this] {
      plots_->select_beads(get_selection());
      force_->select_beads(get_selection());
    });
    connect(list_, &QListWidget::itemChanged, this, [this](const QListWidgetItem* item) {
      std::erase(traces_.references, get_bead_of(item));
      if (item->checkState() == Qt::Checked) {
        traces_.references.push_back(get_bead_of(item));
      }
      apply_references();
    });
  }

  void apply_references() {
    plots_->set_references(traces_.references);
    force_->set_references(traces_.references);
  }

  void lay_out() {
    auto* side = new QWidget;
    auto* beads = new QVBoxLayout(side);
    beads->setContentsMargins(0, 0, 0, 0);
    beads->addWidget((new TextLabel("Select beads to plot. Tick the references.", Tone::muted))->with_word_wrap());
    beads->addWidget(list_, 1);
    beads->addWidget(make_button("export", "Export…", "Write some or all of these traces in another format or unit",
                                 [this] { show_export_dialog(this, traces_, get_selection()); }));
    auto* tabs = new QTabWidget;
    tabs->setDocumentMode(true);
    tabs->addTab(plots_, "Plots");
    tabs->addTab(force_, "Force");
    auto* splitter = new QSplitter;
    splitter->addWidget(side);
    splitter->addWidget(tabs);
    splitter->setStretchFactor(1, 1);
    splitter->setSizes({160, 1000});

    const TraceContents& contents = traces_.contents;
    auto* column = new QVBoxLayout(this);
    column->addWidget(splitter, 1);
    for (const std::string& warning : contents.warnings) {
      column->addWidget((new TextLabel(to_qt_text(warning), Tone::caution))->with_word_wrap());
    }
    column->addWidget((new TextLabel(QString("%1 in %2 frames: %3")
                                         .arg(to_qt_text(format_bead_count(contents.description.beads.size())),
                                              QString::number(contents.frames), to_qt_path(traces_.path)),
                                     Tone::muted))
                          ->with_elision());
  }

  SavedTraces traces_;
  QListWidget* list_ = new QListWidget;
  PlotsPanel* plots_ = new PlotsPanel;
  ForcePanel* force_ = new ForcePanel;
};

}  // namespace

void show_trace_window(QWidget* parent, SavedTraces traces) { (new TraceWindow(parent, std::move(traces)))->show(); }

}  // namespace beadtrack
