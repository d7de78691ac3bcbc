#include "gui/plots/force_form.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QRegularExpression>

#include "core/error.h"
#include "io/text/text_lines.h"

namespace beadtrack {
namespace {

enum SurfaceKind : std::uint8_t { surface_in_section, surface_at_magnet, surface_at_z };

/// With a decimal point or comma. Empty for an empty field.
std::optional<double> parse_number_in(const QLineEdit& field, double factor = 1) {
  const QString text = field.text().trimmed();
  if (text.isEmpty()) {
    return {};
  }
  const std::optional<double> value = parse_decimal(text.toStdString());
  if (!value) {
    throw Error("{}: '{}' is not a number", field.objectName().toStdString(), text.toStdString());
  }
  return *value * factor;
}

std::vector<std::int32_t> get_beads_in(const QLineEdit& field) {
  std::vector<std::int32_t> beads;
  for (const QString& word : field.text().split(QRegularExpression("[\\s,;]+"), Qt::SkipEmptyParts)) {
    bool valid = false;
    beads.push_back(word.toInt(&valid));
    if (!valid) {
      throw Error("{}: '{}' is not a bead's id", field.objectName().toStdString(), word.toStdString());
    }
  }
  return beads;
}

}  // namespace

ForceForm::ForceForm(QWidget* parent) : QWidget(parent), layout_(new QFormLayout(this)) {
  layout_->setContentsMargins(4, 2, 4, 2);
  layout_->setVerticalSpacing(2);
  const ForceSettings defaults;
  surface_kind_ = add_choice("Surface", {"in section", "at magnet (mm)", "at z (µm)"},
                             "Each bead's lowest z in a section or at a magnet height where the tethers are slack; or "
                             "one z for all, less the references'");
  surface_ = add_field("Where", QString::fromStdString(defaults.surface_section), surface_kind_->toolTip());
  connect(surface_kind_, &QComboBox::currentIndexChanged, this, [this](int kind) {
    surface_->clear();
    surface_->setPlaceholderText(kind == surface_in_section ? QString::fromStdString(ForceSettings{}.surface_section)
                                                            : "");
  });
  pixel_ = add_field("Pixel (nm)", "as recorded", "The pixel's size in the sample, if the traces do not record it");
  exposure_ = add_field("Exposure (ms)", "as recorded", "The camera's exposure time when the traces were recorded");
  fps_ = add_field("Rate (Hz)", "as recorded", "Frames a second, instead of the traces' times");
  references_ = add_field("References", "as recorded", "The ids of stuck beads, instead of a live recording's drift");
  temperature_ = add_field("Sample (°C)", QString::number(defaults.temperature_c), "The sample's temperature");
  axis_ = add_choice("Axis", {"x", "y", "automatic"}, "The one along the field, where the variance is smaller");
  axis_->setCurrentIndex(static_cast<int>(defaults.axis));
  z_scale_ = add_field("z scale", QString::number(defaults.z_scale),
                       "Multiplies z, if the traces lack the refractive factor; negative if pulling lowers z");
  settle_ = add_field("Settling (s)", QString::number(defaults.settle_s), "Left out after each move of the magnet");
  drag_ = add_field("Drag (pN s/µm)", "measured", "For where a bead is too fast for the camera to show its drag");
  noise_ = add_field("Noise (nm)", "measured", "Tracking noise, instead of what the sigmas or the references imply");
  chain_ = add_choice("Chain", {"Marko–Siggia", "Bouchiat"}, "The worm-like chain that is fitted, up to 10 pN");
}

QLineEdit* ForceForm::add_field(const QString& label, const QString& placeholder, const QString& tip) {
  auto* field = new QLineEdit(this);
  field->setObjectName(label);
  field->setPlaceholderText(placeholder);
  field->setToolTip(tip);
  layout_->addRow(label, field);
  return field;
}

QComboBox* ForceForm::add_choice(const QString& label, const QStringList& choices, const QString& tip) {
  auto* choice = new QComboBox(this);
  choice->setObjectName(label);
  choice->addItems(choices);
  choice->setToolTip(tip);
  layout_->addRow(label, choice);
  return choice;
}

ForceSettings ForceForm::get_settings() const {
  ForceSettings settings{.exposure_s = parse_number_in(*exposure_, 1e-3),
                         .fps = parse_number_in(*fps_),
                         .references = get_beads_in(*references_),
                         .axis = static_cast<ForceAxis>(axis_->currentIndex()),
                         .drag_pn_s_per_um = parse_number_in(*drag_),
                         .noise_nm = parse_number_in(*noise_),
                         .chain = static_cast<ChainModel>(chain_->currentIndex())};
  if (const std::optional<double> nm_per_px = parse_number_in(*pixel_)) {
    settings.pixel = PixelSize{*nm_per_px, *nm_per_px};
  }
  settings.temperature_c = parse_number_in(*temperature_).value_or(settings.temperature_c);
  settings.z_scale = parse_number_in(*z_scale_).value_or(settings.z_scale);
  settings.settle_s = parse_number_in(*settle_).value_or(settings.settle_s);
  const int kind = surface_kind_->currentIndex();
  if (surface_->text().trimmed().isEmpty()) {
    if (kind != surface_in_section) {
      throw Error("Where: give the surface's {}", kind == surface_at_z ? "z" : "magnet height");
    }
  } else if (kind == surface_in_section) {
    settings.surface_section = surface_->text().trimmed().toStdString();
  } else if (kind == surface_at_magnet) {
    settings.surface_magnet_mm = parse_number_in(*surface_);
  } else {
    settings.surface_z_um = {*parse_number_in(*surface_)};
  }
  return settings;
}

void ForceForm::set_references(std::span<const std::int32_t> beads) {
  QStringList ids;
  for (const std::int32_t bead : beads) {
    ids << QString::number(bead);
  }
  references_->setText(ids.join(", "));
}

void ForceForm::set_nm_per_px(std::optional<double> nm_per_px) {
  pixel_->setText(nm_per_px > 0 ? QString::number(*nm_per_px) : "");
}

void ForceForm::set_exposure_s(std::optional<double> exposure_s) {
  exposure_->setText(exposure_s > 0 ? QString::number(*exposure_s * 1000) : "");
}

}  // namespace beadtrack
