#include "gui/plots/force_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace beadtrack {

void ForceModel::set_forces(std::shared_ptr<const Forces> forces) {
  beginResetModel();
  forces_ = std::move(forces);
  order_.resize(forces_ ? get_row_count(*forces_) : 0);
  std::iota(order_.begin(), order_.end(), 0);
  endResetModel();
}

int ForceModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(order_.size());
}

int ForceModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(get_force_columns().size());
}

QVariant ForceModel::data(const QModelIndex& index, int role) const {
  if (role == Qt::TextAlignmentRole) {
    return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
  }
  if (role != Qt::DisplayRole) {
    return {};
  }
  const ForceColumn& column = get_force_columns()[index.column()];
  const ForceCell cell = column.cell(get_row(index.row()));
  if (const double* number = std::get_if<double>(&cell)) {
    return std::isfinite(*number) ? QString::number(*number, 'f', column.decimals) : "–";
  }
  return QString::fromStdString(std::string(std::get<std::string_view>(cell)));
}

QVariant ForceModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || role != Qt::DisplayRole) {
    return {};
  }
  return QString::fromStdString(std::string(get_force_columns()[section].heading));
}

void ForceModel::sort(int column, Qt::SortOrder order) {
  if (column < 0) {
    return;
  }
  std::vector<ForceCell> cells;
  for (std::size_t index = 0; index < order_.size(); ++index) {
    cells.push_back(get_force_columns()[column].cell(get_row_at(*forces_, index)));
  }
  beginResetModel();
  const auto end = std::stable_partition(order_.begin(), order_.end(), [&](std::size_t index) {
    const double* number = std::get_if<double>(&cells[index]);
    return number == nullptr || !std::isnan(*number);
  });
  std::stable_sort(order_.begin(), end, [&](std::size_t left, std::size_t right) {
    return order == Qt::AscendingOrder ? cells[left] < cells[right] : cells[right] < cells[left];
  });
  endResetModel();
}

}  // namespace beadtrack
