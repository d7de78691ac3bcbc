#pragma once

#include <QAbstractTableModel>
#include <memory>

#include "analysis/force_table.h"

namespace beadtrack {

/// The columns of the CSV file, as a sortable table.
class ForceModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  /// May be null.
  void set_forces(std::shared_ptr<const Forces> forces);
  [[nodiscard]] ForceRow get_row(int index) const { return get_row_at(*forces_, order_.at(index)); }

  [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
  /// What was not measured comes last, in either order.
  void sort(int column, Qt::SortOrder order) override;

 private:
  std::shared_ptr<const Forces> forces_;
  std::vector<std::size_t> order_;
};

}  // namespace beadtrack
