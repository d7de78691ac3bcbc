#include "gui/plots/force_panel.h"

#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>
#include <QRegularExpression>
#include <QScrollArea>
#include <QSpinBox>
#include <QStackedWidget>
#include <QStyle>
#include <QTabBar>
#include <QTableView>
#include <QTimer>
#include <QVBoxLayout>
#include <atomic>
#include <future>

#include "analysis/force_figures.h"
#include "core/error.h"
#include "gui/plots/figure_plot.h"
#include "gui/plots/force_form.h"
#include "gui/plots/force_model.h"

namespace beadtrack {
namespace {

constexpr std::array bead_figures{make_force_figure, make_extension_figure, make_spectrum_figure, make_allan_figure};

/// Without the command line's options, for which the form has fields.
QString to_sentence(const std::exception& error) {
  QString text = QString::fromUtf8(error.what()).remove(QRegularExpression(" \\(--[^)]*\\)"));
  return text.replace(0, 1, text.left(1).toUpper()) + '.';
}

}  // namespace

class ForcePanel::Content : public QWidget {
 public:
  explicit Content(QWidget* parent) : QWidget(parent) {
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(2, 2, 2, 2);
    layout->addLayout(make_controls());
    layout->addLayout(make_results(), 1);
    connect(&timer_, &QTimer::timeout, this, [this] { poll(); });
    set_traces({}, {});
  }
  ~Content() override { cancelled_ = true; }

  ForceForm* form = new ForceForm;

  void set_traces(const std::filesystem::path& path, TraceOpener open) {
    path_ = path;
    open_ = std::move(open);
    cancelled_ = true;
    show_forces({});
    status_->setText(
        open_ ? QString("%1 is ready to be measured.").arg(QString::fromStdU16String(path.filename().u16string()))
              : "Record or open traces first.");
  }

  void select(std::int32_t bead) { bead_->setValue(bead); }
  [[nodiscard]] bool is_busy() const { return job_.valid(); }

 private:
  struct Outcome {
    std::shared_ptr<const Forces> forces{};
    QString status{};
  };

  QLayout* make_controls() {
    auto* scroll = new QScrollArea;
    scroll->setWidget(form);
    scroll->setWidgetResizable(true);
    scroll->setFrameShape(QFrame::NoFrame);
    scroll->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    scroll->setFixedWidth(form->minimumSizeHint().width() + style()->pixelMetric(QStyle::PM_ScrollBarExtent));
    measure_->setObjectName("Measure");
    export_->setObjectName("Export");
    measure_->setToolTip("Measure the force on every bead, at each position of the magnet");
    export_->setToolTip("Save the table as CSV, and the plots as SVG in a directory beside it");
    connect(measure_, &QPushButton::clicked, this, [this] { is_busy() ? cancel() : measure(); });
    connect(export_, &QPushButton::clicked, this, [this] { export_forces(); });
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(measure_);
    buttons->addWidget(export_);
    auto* layout = new QVBoxLayout;
    layout->addLayout(buttons);
    layout->addWidget(scroll);
    return layout;
  }

  QLayout* make_results() {
    for (const char* name : {"Table", "All", "Force", "Chain", "Spectrum", "Allan"}) {
      tabs_->addTab(name);
    }
    tabs_->setExpanding(false);
    bead_->setPrefix("Bead ");
    bead_->setRange(0, max_bead_id);
    bead_->setMaximumWidth(fontMetrics().horizontalAdvance("Bead 00000000"));
    table_->setModel(model_);
    table_->setSelectionBehavior(QAbstractItemView::SelectRows);
    table_->horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    table_->horizontalHeader()->setResizeContentsPrecision(20);
    // The first rows, which set the widths, may all be stuck beads without numbers.
    table_->horizontalHeader()->setMinimumSectionSize(fontMetrics().horizontalAdvance("000.0000"));
    table_->setSortingEnabled(true);
    table_->verticalHeader()->hide();
    table_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 4);
    pages_->addWidget(table_);
    pages_->addWidget(plot_);
    status_->setObjectName("Status");
    status_->setTextFormat(Qt::PlainText);
    status_->setWordWrap(true);
    connect(tabs_, &QTabBar::currentChanged, this, [this] { show_page(); });
    connect(bead_, &QSpinBox::valueChanged, this, [this] { show_page(); });
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& index) {
      if (index.isValid()) {
        select(model_->get_row(index.row()).bead.bead);
      }
    });
    auto* top = new QHBoxLayout;
    top->addWidget(tabs_, 1);
    top->addWidget(bead_);
    auto* layout = new QVBoxLayout;
    layout->setSpacing(2);
    layout->addLayout(top);
    layout->addWidget(pages_, 1);
    layout->addWidget(status_);
    return layout;
  }

  void start(std::function<Outcome()> work) {
    cancelled_ = false;
    done_ = 0;
    job_ = std::async(std::launch::async, std::move(work));
    timer_.start(50);
    show_buttons();
  }

  void cancel() {
    cancelled_ = true;
    status_->setText("Cancelled.");
  }

  void measure() {
    try {
      start([this, open = open_, settings = form->get_settings()] {
        auto forces = std::make_shared<const Forces>(
            measure_forces(open(), settings, [this](std::uint64_t done, std::uint64_t total) {
              done_ = static_cast<double>(done) / static_cast<double>(total);
              if (cancelled_) {
                throw Error("cancelled");
              }
            }));
        return Outcome{forces, QString::fromStdString(get_force_overview(*forces))};
      });
      show_forces({});
    } catch (const Error& error) {
      status_->setText(to_sentence(error));
    }
  }

  void export_forces() {
    const std::filesystem::path suggested = path_.parent_path() / path_.stem() += "_forces.csv";
    QFileDialog dialog(this, "Export forces", QString::fromStdU16String(suggested.u16string()), "CSV (*.csv)");
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("csv");
    if (dialog.exec() != QDialog::Accepted || !forces_) {
      return;
    }
    start([forces = forces_, traces = path_, path = std::filesystem::path(dialog.selectedFiles()[0].toStdU16String())] {
      if (std::error_code missing; std::filesystem::equivalent(traces, path, missing)) {
        throw Error("that file holds the traces; choose another name");
      }
      // The dialog has asked about the table, and the directory is named after it.
      const std::filesystem::path directory = path.parent_path() / path.stem() += "_plots";
      const IfExists plots_exist = std::filesystem::exists(path) ? IfExists::overwrite : IfExists::refuse;
      OutputFile table(path, IfExists::overwrite);
      table.write(format_force_csv(*forces));
      write_force_plots(*forces, directory, plots_exist);
      table.commit();
      return Outcome{forces, QString("Wrote %1, and plots in %2.")
                                 .arg(QString::fromStdU16String(path.filename().u16string()),
                                      QString::fromStdU16String(directory.filename().u16string()))};
    });
  }

  void poll() {
    if (job_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      if (!cancelled_) {
        status_->setText(forces_ ? "Writing…" : QString("Measuring: %1%").arg(static_cast<int>(100 * done_)));
      }
      return;
    }
    timer_.stop();
    Outcome outcome{forces_};
    try {
      outcome = job_.get();
    } catch (const std::exception& error) {
      outcome.status = to_sentence(error);
    }
    if (!cancelled_) {
      status_->setText(outcome.status);
      if (outcome.forces != forces_) {
        show_forces(outcome.forces);
      }
    }
    show_buttons();
  }

  void show_buttons() {
    measure_->setText(is_busy() ? "Cancel" : "Measure");
    measure_->setEnabled(is_busy() ? !forces_ : static_cast<bool>(open_));
    export_->setEnabled(forces_ && !is_busy());
  }

  void show_forces(std::shared_ptr<const Forces> forces) {
    forces_ = std::move(forces);
    model_->set_forces(forces_);
    table_->horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    table_->resizeColumnsToContents();
    if (forces_ && (get_shown_bead() == nullptr || !get_shown_bead()->has_force())) {
      const auto first = std::ranges::find_if(forces_->beads, &BeadForces::has_force);
      select(first == forces_->beads.end() ? forces_->beads.front().bead : first->bead);
    }
    show_page();
    show_buttons();
  }

  [[nodiscard]] const BeadForces* get_shown_bead() const {
    const auto found = std::ranges::find(forces_->beads, bead_->value(), &BeadForces::bead);
    return found == forces_->beads.end() ? nullptr : &*found;
  }

  void show_page() {
    const int tab = tabs_->currentIndex();
    pages_->setCurrentIndex(tab == 0 ? 0 : 1);
    if (tab == 0) {
      return;
    }
    if (!forces_) {
      plot_->set_figure({}, "Nothing has been measured yet.");
    } else if (tab == 1) {
      plot_->set_figure(make_all_forces_figure(*forces_));
    } else if (const BeadForces* bead = get_shown_bead()) {
      plot_->set_figure(bead_figures.at(tab - 2)(*forces_, *bead),
                        bead->has_force() ? "" : "This bead has no force; the table's status says why.");
    } else {
      plot_->set_figure({}, "This bead was not measured.");
    }
  }

  QPushButton* measure_ = new QPushButton;
  QPushButton* export_ = new QPushButton("Export…");
  QTabBar* tabs_ = new QTabBar;
  QSpinBox* bead_ = new QSpinBox;
  QStackedWidget* pages_ = new QStackedWidget;
  QTableView* table_ = new QTableView;
  ForceModel* model_ = new ForceModel(this);
  FigurePlot* plot_ = new FigurePlot;
  QLabel* status_ = new QLabel;
  QTimer timer_;

  std::filesystem::path path_;
  TraceOpener open_;
  std::shared_ptr<const Forces> forces_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<double> done_ = 0;
  std::future<Outcome> job_;  ///< its destructor waits for the work, which uses the two above
};

ForcePanel::ForcePanel(QWidget* parent) : QWidget(parent), content_(new Content(this)) {
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->addWidget(content_);
}

ForcePanel::~ForcePanel() = default;

void ForcePanel::set_traces(const std::filesystem::path& path, TraceOpener open) {
  content_->set_traces(path, std::move(open));
}

void ForcePanel::select_beads(std::span<const std::int32_t> beads) {
  if (!beads.empty()) {
    content_->select(beads.front());
  }
}

void ForcePanel::set_references(std::span<const std::int32_t> beads) { content_->form->set_references(beads); }
void ForcePanel::set_nm_per_px(std::optional<double> nm_per_px) { content_->form->set_nm_per_px(nm_per_px); }
void ForcePanel::set_exposure_s(std::optional<double> exposure_s) { content_->form->set_exposure_s(exposure_s); }
bool ForcePanel::is_busy() const { return content_->is_busy(); }

}  // namespace beadtrack
