#pragma once

// The inextensible worm-like chain.

#include <array>
#include <cstdint>
#include <string_view>

#include "analysis/force/trap_fit.h"

namespace beadtrack {

/// Marko and Siggia's interpolation, or that with the corrections of Bouchiat and others.
enum class ChainModel : std::uint8_t { marko_siggia, bouchiat };
inline constexpr std::array<std::string_view, 2> chain_model_names{"marko-siggia", "bouchiat"};

/// In kT over the persistence length. `stretch` is the extension as a fraction of the contour length, below 1.
double compute_chain_tension(ChainModel model, double stretch);

struct ChainPoint {
  double extension_nm = 0;
  Estimate force_pn{};
};

struct ChainFit {
  Estimate contour_length_nm{};
  Estimate persistence_length_nm{};
};

/// NaN with fewer than three points, or if they leave either length uncertain by half.
ChainFit fit_chain(std::span<const ChainPoint> points, ChainModel model, double kt_pn_nm);

}  // namespace beadtrack
