#pragma once

#include <QColor>
#include <QIcon>
#include <QPalette>

#include "core/result.h"

namespace beadtrack {

enum class Theme : bool { light, dark };

/// For the whole application.
void apply_theme(Theme theme);
Theme get_theme(const QPalette& palette);

/// Colours with a meaning, which can be read on the theme's background.
enum class Tone : std::uint8_t { good, caution, bad, accent, muted };
QColor get_colour(Tone tone, Theme theme);
QColor get_colour(Status status, Theme theme);
QColor get_reference_colour(Theme theme);

/// `fraction` of the way from one to the other.
QColor blend(const QColor& from, const QColor& to, double fraction);

QIcon make_application_icon();

}  // namespace beadtrack
