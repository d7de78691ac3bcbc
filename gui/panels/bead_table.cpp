#include <QHeaderView>
#include <QMenu>
#include <QPushButton>
#include <QTableView>
#include <QVBoxLayout>
#include <numeric>

#include "gui/ui_context.h"
#include "gui/widgets/widgets.h"

namespace beadtrack {
namespace {

enum BeadColumn {
  id_column,
  reference_column,
  status_column,
  z_column,
  extension_column,
  xy_noise_column,
  z_noise_column,
  bead_columns
};

/// The rows keep their order until the user sorts or the beads change, so that they hold still under the mouse.
class BeadModel : public QAbstractTableModel {
 public:
  BeadModel(UiContext& ui, QWidget* parent) : QAbstractTableModel(parent), ui_(ui), widget_(parent), view_(ui.view) {}

  [[nodiscard]] bool has_ui_beads() const {
    return std::ranges::equal(view_->beads, ui_.view->beads, {}, &Bead::id, &Bead::id);
  }

  void take_view() {
    if (!has_ui_beads()) {
      sort(sort_column_, sort_order_);
      return;
    }
    view_ = ui_.view;
    if (!order_.empty()) {
      Q_EMIT dataChanged(index(0, 0), index(rowCount({}) - 1, bead_columns - 1));
    }
    if (std::exchange(nm_per_px_, ui_.state.get_nm_per_px()) != ui_.state.get_nm_per_px()) {
      Q_EMIT headerDataChanged(Qt::Horizontal, xy_noise_column, xy_noise_column);
    }
  }

  [[nodiscard]] const BeadRow& get_bead_in(int row) const { return view_->beads[order_[row]]; }

  [[nodiscard]] int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(order_.size());
  }
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : bead_columns;
  }

  [[nodiscard]] QVariant headerData(int column, Qt::Orientation orientation, int role) const override {
    static constexpr std::array<std::array<const char*, 2>, bead_columns> headers{{
        {"Id", "A bead keeps its id for life"},
        {"Ref", "Whether it is a stuck bead that measures the drift"},
        {"Status", "In the frame on show"},
        {"z\nµm", "The mean z of the last two seconds, less the drift"},
        {"Ext.\nµm", "The extension: z above the surface. Move the magnet away and press Set surface to measure that."},
        {"σ xy\n%1", "The standard deviation of x and y over the last two seconds, less the drift"},
        {"σ z\nnm", "The standard deviation of z over the last two seconds, less the drift"},
    }};
    if (orientation != Qt::Horizontal || (role != Qt::DisplayRole && role != Qt::ToolTipRole)) {
      return {};
    }
    return role == Qt::ToolTipRole ? format_tip_text(headers.at(column)[1])
                                   : QString(headers.at(column)[0]).replace("%1", nm_per_px_ ? "nm" : "px");
  }

  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
    const BeadRow& bead = get_bead_in(index.row());
    const int column = index.column();
    if (role == Qt::DisplayRole && column != reference_column) {
      const bool in_nm = column == z_noise_column || (column == xy_noise_column && nm_per_px_);
      return column == status_column ? format_status_text(bead.status)
                                     : format_number_text(get_value_of(bead, column), column == id_column ? 0
                                                                                      : in_nm             ? 1
                                                                                                          : 3);
    }
    if (role == Qt::CheckStateRole && column == reference_column) {
      return bead.reference ? Qt::Checked : Qt::Unchecked;
    }
    if (role == Qt::ForegroundRole && column == status_column) {
      return get_colour(bead.status, get_theme(widget_->palette()));
    }
    if (role == Qt::TextAlignmentRole) {
      return static_cast<int>(Qt::AlignVCenter | (column == status_column ? Qt::AlignLeft : Qt::AlignRight));
    }
    return {};
  }

  [[nodiscard]] Qt::ItemFlags flags(const QModelIndex& index) const override {
    return QAbstractTableModel::flags(index).setFlag(Qt::ItemIsUserCheckable, index.column() == reference_column);
  }

  bool setData(const QModelIndex& index, const QVariant& value, int role) override {
    if (role == Qt::CheckStateRole) {
      mark_references(ui_.controller, {get_bead_in(index.row()).id}, value.toInt() == Qt::Checked);
    }
    return role == Qt::CheckStateRole;
  }

  void sort(int column, Qt::SortOrder order) override {
    sort_column_ = column;
    sort_order_ = order;
    beginResetModel();
    view_ = ui_.view;
    order_.resize(view_->beads.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int index) {
      const double value = get_value_of(view_->beads[index], column);
      return std::isnan(value) ? INFINITY : order == Qt::AscendingOrder ? value : -value;
    });
    endResetModel();
  }

 private:
  [[nodiscard]] double get_value_of(const BeadRow& bead, int column) const {
    const std::array<double, bead_columns> values{static_cast<double>(bead.id),
                                                  bead.reference ? 0.0 : 1.0,
                                                  static_cast<double>(bead.status),
                                                  bead.z_um,
                                                  bead.extension_um,
                                                  bead.noise_xy_px * nm_per_px_.value_or(1),
                                                  bead.noise_z_um * 1000};
    return values.at(std::max(column, 0));
  }

  UiContext& ui_;
  QWidget* widget_;
  std::shared_ptr<const View> view_;
  std::optional<double> nm_per_px_;
  std::vector<int> order_;
  int sort_column_ = id_column;
  Qt::SortOrder sort_order_ = Qt::AscendingOrder;
};

class BeadTablePanel : public Panel {
 public:
  explicit BeadTablePanel(UiContext& ui) : Panel(ui) {
    table_->setObjectName("bead_table");
    table_->setModel(model_);
    table_->setSelectionBehavior(QAbstractItemView::SelectRows);
    table_->setAlternatingRowColors(true);
    table_->setShowGrid(false);
    table_->setWordWrap(false);
    table_->setTabKeyNavigation(false);
    table_->setSortingEnabled(true);
    table_->sortByColumn(id_column, Qt::AscendingOrder);
    table_->setContextMenuPolicy(Qt::ActionsContextMenu);
    table_->addActions(ui.commands.on_selection);
    table_->verticalHeader()->hide();
    table_->verticalHeader()->setMinimumSectionSize(0);
    table_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
    QHeaderView* header = table_->horizontalHeader();
    header->setHighlightSections(false);
    header->setMinimumSectionSize(0);
    header->setSectionResizeMode(QHeaderView::Stretch);
    for (const auto& [column, widest] :
         {std::pair(id_column, "00000"), {reference_column, "Ref "}, {status_column, "out of range"}}) {
      header->setSectionResizeMode(column, QHeaderView::Fixed);
      header->resizeSection(column, fontMetrics().horizontalAdvance(widest) + 12);
    }
    connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] { read_selection(); });
    connect(model_, &QAbstractItemModel::modelReset, this, [this] { show_selection(); });

    QPushButton* select = make_button("select", "Select  ", "Select many beads at once", [] {});
    select->setMenu(new QMenu(select));
    select->menu()->addActions(ui.commands.selecting);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(4, 2, 4, 2);
    column->setSpacing(4);
    column->addWidget(table_);
    column->addLayout(make_row({select, make_button(ui.commands.toggle_reference, "Reference"),
                                make_button(ui.commands.set_surface, "Set surface"),
                                make_button(ui.commands.delete_beads, "Delete")}));
  }

  void refresh() override {
    if (is_refresh_due(250) || !model_->has_ui_beads()) {
      model_->take_view();
    }
    if (shown_selection_ != ui_.get_selection()) {
      show_selection();
    }
  }

 private:
  void read_selection() {
    if (showing_) {
      return;
    }
    BeadIds beads;
    for (const QItemSelectionRange& range : table_->selectionModel()->selection()) {
      for (int row = range.top(); row <= range.bottom(); ++row) {
        beads.push_back(model_->get_bead_in(row).id);
      }
    }
    ui_.select(std::move(beads));
    shown_selection_ = ui_.get_selection();
  }

  void show_selection() {
    shown_selection_ = ui_.get_selection();
    QItemSelection rows;
    for (int row = 0; row < model_->rowCount({}); ++row) {
      if (ui_.is_selected(model_->get_bead_in(row).id)) {
        const int first = !rows.empty() && rows.back().bottom() == row - 1 ? rows.takeLast().top() : row;
        rows.append({model_->index(first, 0), model_->index(row, bead_columns - 1)});
      }
    }
    showing_ = true;
    table_->selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect);
    if (shown_selection_.size() == 1 && !rows.empty()) {
      table_->selectionModel()->setCurrentIndex(rows.front().topLeft(), QItemSelectionModel::NoUpdate);
    }
    showing_ = false;
  }

  BeadModel* model_ = new BeadModel(ui_, this);
  QTableView* table_ = new QTableView;
  BeadIds shown_selection_;
  bool showing_ = false;
};

}  // namespace

Panel* make_bead_table(UiContext& ui) { return new BeadTablePanel(ui); }

}  // namespace beadtrack
