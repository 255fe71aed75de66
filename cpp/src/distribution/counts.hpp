#pragma once

#include <cmath>

#include "bayesweave/distribution/empirical.hpp"

namespace bayesweave {

/// Whether it is a count, or made of counts, so that its pdf gives probabilities. Any other pdf is
/// infinite at an atom, but for the kernel estimate of draws.
inline bool has_mass_function(const Univariate& distribution) {
  if (dynamic_cast<const Empirical*>(&distribution) != nullptr) return false;
  const std::vector<double> atoms = distribution.atoms();
  return !atoms.empty() && distribution.log_pdf(atoms.front()) < HUGE_VAL;
}

}  // namespace bayesweave
