#pragma once

#include <QWidget>

#include "analysis/force.h"

class QComboBox;
class QFormLayout;
class QLineEdit;

namespace beadtrack {

/// ForceSettings, as fields. Each has its label as its object name.
class ForceForm : public QWidget {
 public:
  explicit ForceForm(QWidget* parent = nullptr);

  /// Throws if a field cannot be read.
  [[nodiscard]] ForceSettings get_settings() const;

  void set_references(std::span<const std::int32_t> beads);
  void set_nm_per_px(std::optional<double> nm_per_px);
  void set_exposure_s(std::optional<double> exposure_s);

 private:
  QLineEdit* add_field(const QString& label, const QString& placeholder, const QString& tip);
  QComboBox* add_choice(const QString& label, const QStringList& choices, const QString& tip);

  QFormLayout* layout_;
  QComboBox* surface_kind_;
  QLineEdit* surface_;
  QLineEdit* pixel_;
  QLineEdit* exposure_;
  QLineEdit* fps_;
  QLineEdit* references_;
  QLineEdit* temperature_;
  QComboBox* axis_;
  QLineEdit* z_scale_;
  QLineEdit* settle_;
  QLineEdit* drag_;
  QLineEdit* noise_;
  QComboBox* chain_;
};

}  // namespace beadtrack
